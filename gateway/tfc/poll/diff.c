/* The beginning of a census, and its dealings with the notes. */
#include "diff_internal.h"

#include <stdio.h>

struct note_key {
    char text[128];
};

static struct note_key key_of(const char *kind, const char *id)
{
    struct note_key key;
    snprintf(key.text, sizeof key.text, "%s%s", kind, text_or(id, ""));
    return key;
}

const cJSON *census_recall(struct arena *scratch, const struct census *census, const char *kind,
                           const char *id)
{
    return json_parse_stored(scratch, notes_get(census->notes, key_of(kind, id).text));
}

void census_note(struct census *census, const char *kind, const char *id, struct buffer *text)
{
    notes_put(census->notes, key_of(kind, id).text, text ? buffer_text(text) : NULL);
    if (text)
        buffer_free(text);
}

struct finding *census_yield(struct census *census, const struct tf_event *event,
                             const char *identity)
{
    struct finding *finding = ARRAY_ADD(census->arena, &census->findings);
    finding->number = census->findings.count;
    finding->event = tf_event_copy(census->arena, event);
    tf_event_admit(census->arena, &finding->event, census->source, identity, census->now);
    return finding;
}

static void clear_tables(void *resource)
{
    struct census *census = resource;
    table_clear(&census->seen, NULL);
    table_clear(&census->listed, NULL);
    table_clear(&census->formerly, NULL);
    table_clear(&census->newcomers, NULL);
    table_clear(&census->backlogs, NULL);
}

struct census *census_begin(struct arena *arena, struct notes *notes, const char *source,
                            const char *organization, const struct tfc_settings *settings,
                            int64_t now)
{
    const cJSON *cursor = json_parse_stored(arena, notes_get(notes, NOTE_CURSOR));
    struct census *census = ARENA_NEW(arena, struct census);
    *census = (struct census){.arena = arena,
                              .notes = notes,
                              .source = source,
                              .organization = organization,
                              .settings = settings,
                              .began = now,
                              .now = now,
                              .baseline = !cursor,
                              .horizon = json_int(cursor, "horizon", 0)};
    arena_defer(arena, clear_tables, census);
    return census;
}
