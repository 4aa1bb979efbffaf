/* Writing the history. */
#include "tfbell/rules/history.h"

void history_write_verdicts(struct buffer *out, const struct decision *decision)
{
    json_open(out, "rules", '[');
    for (size_t i = 0; i < decision->verdicts.count; i++) {
        const struct rule_verdict *verdict = &decision->verdicts.items[i];
        json_open(out, NULL, '{');
        json_put_string(out, "name", verdict->rule);
        json_put_bool(out, "matched", verdict->matched);
        json_put_string(out, "reason", verdict->reason);
        if (verdict->pages)
            json_put_bool(out, "pages", true);
        json_close(out, '}');
    }
    json_close(out, ']');
}

/* What a pager gets of an event that is good news is a resolve. */
static bool is_page(const struct decision *decision, const struct disposition *disposition)
{
    const struct notice *notice = disposition->notice;
    const struct tf_event *event = notice ? &notice->event : &decision->event;
    return strings_contain(&decision->pagers, disposition->destination) &&
           (notice ? notice->rule : disposition->rule) &&
           (event->problem || event->severity > SEVERITY_INFO);
}

void history_write_deliveries(struct buffer *out, const struct decision *decision)
{
    json_open(out, "deliveries", '[');
    for (size_t i = 0; i < decision->dispositions.count; i++) {
        const struct disposition *disposition = &decision->dispositions.items[i];
        const struct notice *notice = disposition->notice;
        json_open(out, NULL, '{');
        json_put_string(out, "destination", disposition->destination);
        json_put_optional(out, "rule", notice ? notice->rule : disposition->rule);
        json_put_string(out, "handling", handling_names[disposition->handling]);
        json_put_bool(out, "page", is_page(decision, disposition));
        json_put_optional(out, "reason", disposition->reason);
        if (notice && notice->mentions.count > 0)
            json_put_strings(out, "mentions", &notice->mentions);
        json_put_optional(out, "id", notice ? notice->id : NULL);
        json_close(out, '}');
    }
    json_close(out, ']');
}

static void write_remarks(struct buffer *out, const struct decision *decision)
{
    json_open(out, "remarks", '[');
    for (size_t i = 0; i < decision->remarks.count; i++)
        json_put_string(out, NULL, decision->remarks.items[i]);
    for (size_t i = 0; i < decision->warnings.count; i++)
        json_put_string(out, NULL, decision->warnings.items[i]);
    json_close(out, ']');
}

const char *history_entry(struct arena *arena, const struct decision *decision)
{
    struct buffer out = {0};
    json_open(&out, NULL, '{');
    json_put_string(&out, "occasion", occasion_names[decision->occasion]);
    tf_event_write_brief(&out, "event", &decision->event);
    if (decision->original)
        tf_event_write_brief(&out, "original", decision->original);
    history_write_verdicts(&out, decision);
    if (decision->unexplained)
        json_put_int(&out, "unexplained", (int64_t)decision->unexplained);
    if (decision->remarks.count || decision->warnings.count)
        write_remarks(&out, decision);
    history_write_deliveries(&out, decision);
    json_close(&out, '}');
    return buffer_finish(&out, arena);
}

struct strings history_terms(struct arena *arena, const struct decision *decision)
{
    const struct tf_event *event = &decision->event;
    struct strings terms = {0};
    strings_add(arena, &terms, arena_printf(arena, HISTORY_KIND "%s", kind_names[event->kind]));
    if (event->workspace)
        strings_add(arena, &terms, arena_printf(arena, HISTORY_WORKSPACE "%s", event->workspace));
    if (event->team)
        strings_add(arena, &terms, arena_printf(arena, HISTORY_TEAM "%s", event->team));
    if (event->run_id)
        strings_add(arena, &terms, arena_printf(arena, HISTORY_RUN "%s", event->run_id));
    return terms;
}

const char *history_note(struct arena *arena, const char *notice_id, int64_t time, int64_t attempt,
                         const char *outcome, const char *reason)
{
    struct buffer out = {0};
    json_open(&out, NULL, '{');
    json_put_string(&out, "id", notice_id);
    json_put_time(&out, "time", time);
    json_put_int(&out, "attempt", attempt);
    json_put_string(&out, "outcome", outcome);
    json_put_optional(&out, "reason", text_or(reason, NULL));
    json_close(&out, '}');
    return buffer_finish(&out, arena);
}

bool history_is_occasion(const cJSON *entry, enum occasion occasion)
{
    return text_equal(json_string(entry, "occasion"), occasion_names[occasion]);
}

/* Release 0.1.0 did not record it. A destination that is gone may then have been a pager. */
bool history_is_page(const struct ruleset *ruleset, const cJSON *delivery,
                     const struct tf_event *event)
{
    const struct target *target =
        ruleset_target(ruleset, text_or(json_string(delivery, "destination"), ""));
    return json_bool(delivery, "page",
                     (!target || target->pages) && json_string(delivery, "rule") &&
                         (event->problem || event->severity > SEVERITY_INFO));
}
