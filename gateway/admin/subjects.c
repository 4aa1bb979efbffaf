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

static void finish(struct subject_reading *reading)
{
    reading->done(&reading->page, reading->context);
    arena_free(reading->arena);
}

static bool failed(struct subject_reading *reading, const struct store_reply *reply)
{
    if (!reading->admin->stopped && reply->status == STORE_OK)
        return false;
    reading->page = (struct subject_page){.error = text_or(reply->error, "the store is closing")};
    finish(reading);
    return true;
}

static void on_records(const struct store_reply *reply, void *context)
{
    struct subject_reading *reading = context;
    if (failed(reading, reply))
        return;
    for (size_t i = 0; i < reply->records.count; i++) {
        const char *key = reading->keys.items[i] + strlen(SUBJECT_PREFIX);
        struct subject *subject = ARRAY_ADD(reading->arena, &reading->page.subjects);
        *subject = *subject_decode(reading->arena, key, reply->records.items[i].value);
        if (reading->with_answers)
            subject->answers = answers_decode(reading->arena, reply->records.items[++i].value);
        if (reading->page.subjects.count == reading->limit)
            reading->page.next = key;
    }
    finish(reading);
}

static void on_index(const struct store_reply *reply, void *context)
{
    struct subject_reading *reading = context;
    if (failed(reading, reply))
        return;
    struct arena *arena = reading->arena;
    for (size_t i = 0; i < reply->records.count; i++) {
        const char *key = reply->records.items[i].key + strlen(reading->index);
        strings_add(arena, &reading->keys, subject_record_key(arena, key));
        if (reading->with_answers)
            strings_add(arena, &reading->keys, arena_printf(arena, ANSWERS_PREFIX "%s", key));
    }
    if (reading->keys.count == 0)
        finish(reading);
    else
        store_get(pipeline_db(reading->admin->pipeline)->store, &reading->keys, on_records,
                  reading);
}

static void start(struct subject_reading plan, const char *after)
{
    struct arena *arena = plan.arena = arena_new();
    struct subject_reading *reading = ARENA_NEW(arena, struct subject_reading);
    *reading = plan;
    store_list(pipeline_db(plan.admin->pipeline)->store, plan.index,
               after ? arena_printf(arena, "%s%s", plan.index, after) : NULL, plan.limit, on_index,
               reading);
}

void subjects_read(struct admin *admin, const char *after, size_t limit, subjects_done *done,
                   void *context)
{
    start((struct subject_reading){.admin = admin,
                                   .index = PROBLEM_INDEX,
                                   .limit = limit,
                                   .done = done,
                                   .context = context},
          after);
}

void subjects_read_with_answers(struct admin *admin, const char *index, const char *after,
                                size_t limit, subjects_done *done, void *context)
{
    start((struct subject_reading){.admin = admin,
                                   .index = index,
                                   .with_answers = true,
                                   .limit = limit,
                                   .done = done,
                                   .context = context},
          after);
}
