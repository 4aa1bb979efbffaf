/* Lists the index of open problems, then gets the records that it points to. */
#include "subjects.h"

#include <string.h>

struct subject_reading {
    struct admin *admin;
    struct arena *arena;
    const char *index;
    bool with_answers;
    size_t limit;
    subjects_done *done;
    void *context;
    struct strings keys;
    struct subject_page page;
};

static void finish(struct subject_reading *reading, const struct store_reply *reply)
{
    reading->done(reply, &reading->page, reading->context);
    arena_free(reading->arena);
}

static size_t records_in(const struct subject_reading *reading, const struct store_reply *reply)
{
    return reply->status == STORE_OK && !reading->admin->stopped ? reply->records.count : 0;
}

static void on_records(const struct store_reply *reply, void *context)
{
    struct subject_reading *reading = context;
    for (size_t i = 0; i < records_in(reading, reply); i++) {
        const char *key = reading->keys.items[i] + strlen(SUBJECT_PREFIX);
        struct subject *subject = ARRAY_ADD(reading->arena, &reading->page.subjects);
        *subject = *subject_decode(reading->arena, key, reply->records.items[i].value);
        if (reading->with_answers)
            subject->answers = answers_decode(reading->arena, reply->records.items[++i].value);
        if (reading->page.subjects.count == reading->limit)
            reading->page.next = key;
    }
    finish(reading, reply);
}

static void on_index(const struct store_reply *reply, void *context)
{
    struct subject_reading *reading = context;
    struct arena *arena = reading->arena;
    for (size_t i = 0; i < records_in(reading, reply); i++) {
        const char *key = reply->records.items[i].key + strlen(reading->index);
        strings_add(arena, &reading->keys, subject_record_key(arena, key));
        if (reading->with_answers)
            strings_add(arena, &reading->keys, arena_printf(arena, ANSWERS_PREFIX "%s", key));
    }
    if (reading->keys.count == 0)
        finish(reading, reply);
    else
        store_get(pipeline_db(reading->admin->pipeline)->store, &reading->keys, on_records,
                  reading);
}

void subjects_read(struct admin *admin, enum subject_set set, const char *after, size_t limit,
                   subjects_done *done, void *context)
{
    struct arena *arena = arena_new();
    const char *index = set == SUBJECTS_ANSWERED ? ANSWERS_PREFIX : PROBLEM_INDEX;
    struct subject_reading *reading = ARENA_NEW(arena, struct subject_reading);
    *reading = (struct subject_reading){.admin = admin,
                                        .arena = arena,
                                        .index = index,
                                        .with_answers = set != SUBJECTS_OPEN,
                                        .limit = limit,
                                        .done = done,
                                        .context = context};
    store_list(pipeline_db(admin->pipeline)->store, index,
               after ? arena_printf(arena, "%s%s", index, after) : NULL, limit, on_index, reading);
}
