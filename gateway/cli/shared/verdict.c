/* Pages come first, since that is what people ask about. */
#include "verdict.h"

const char *verdict_line(struct arena *arena, const cJSON *deliveries)
{
    struct strings paged = {0}, sent = {0}, others = {0}, sentences = {0};
    bool may_have_paged = false;
    const cJSON *delivery;
    cJSON_ArrayForEach (delivery, deliveries) {
        const char *name = text_or(json_string(delivery, "destination"), "");
        const char *state =
            text_or(json_string(delivery, "state"), json_string(delivery, "handling"));
        bool went = text_equal(state, "sent") || text_equal(state, "queued");
        /* Release 0.1.0 did not record which were pages. */
        may_have_paged |= went && !cJSON_IsBool(json_get(delivery, "page"));
        if (went)
            strings_add_once(arena, json_bool(delivery, "page", false) ? &paged : &sent, name);
        else
            strings_add_once(arena, &others,
                             arena_printf(arena, "%s (%s)", name, text_or(state, "")));
    }
    if (paged.count > 0)
        strings_add(arena, &sentences,
                    arena_printf(arena, "A page to %s.", strings_join(arena, &paged, ", ")));
    else if (!may_have_paged)
        strings_add(arena, &sentences, sent.count ? "No page." : "No page, and no message.");
    if (sent.count > 0)
        strings_add(arena, &sentences,
                    arena_printf(arena, "A message to %s.", strings_join(arena, &sent, ", ")));
    if (others.count > 0)
        strings_add(arena, &sentences,
                    arena_printf(arena, "Not sent to %s.", strings_join(arena, &others, ", ")));
    return text_one_line(arena, strings_join(arena, &sentences, " "));
}
