/* The beginning of a diff, and its dealings with the notes. */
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

const cJSON *diff_recall(struct arena *scratch, const struct diff *diff, const char *kind,
                         const char *id)
{
    return json_parse_stored(scratch, notes_get(diff->notes, key_of(kind, id).text));
}

void diff_note(struct diff *diff, const char *kind, const char *id, struct buffer *text)
{
    notes_put(diff->notes, key_of(kind, id).text, text ? buffer_text(text) : NULL);
    if (text)
        buffer_free(text);
}

struct finding *diff_yield(struct diff *diff, const struct tf_event *event, const char *identity)
{
    struct finding *finding = ARRAY_ADD(diff->arena, &diff->findings);
    finding->number = diff->findings.count;
    finding->event = tf_event_copy(diff->arena, event);
    tf_event_admit(diff->arena, &finding->event, diff->source, identity, diff->now);
    return finding;
}

static void clear_tables(void *resource)
{
    struct diff *diff = resource;
    table_clear(&diff->seen, NULL);
    table_clear(&diff->listed, NULL);
    table_clear(&diff->formerly, NULL);
    table_clear(&diff->newcomers, NULL);
    table_clear(&diff->backlogs, NULL);
}

struct diff *diff_begin(struct arena *arena, struct notes *notes, const char *source,
                        const char *organization, const struct tfc_settings *settings, int64_t now)
{
    const cJSON *cursor = json_parse_stored(arena, notes_get(notes, NOTE_CURSOR));
    struct diff *diff = ARENA_NEW(arena, struct diff);
    *diff = (struct diff){.arena = arena,
                          .notes = notes,
                          .source = source,
                          .organization = organization,
                          .settings = settings,
                          .began = now,
                          .now = now,
                          .baseline = !cursor,
                          .horizon = json_int(cursor, "horizon", 0)};
    arena_defer(arena, clear_tables, diff);
    return diff;
}
