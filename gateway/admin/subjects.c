/* Lists the index of open problems, then gets the records that it points to. */
#include "subjects.h"

#include <string.h>

struct subject_reading {
    struct admin *admin;
    struct arena *arena;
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
        *ARRAY_ADD(reading->arena, &reading->page.subjects) =
            *subject_decode(reading->arena, key, reply->records.items[i].value);
        if (i + 1 == reading->limit)
            reading->page.next = key;
    }
    finish(reading);
}

static void on_index(const struct store_reply *reply, void *context)
{
    struct subject_reading *reading = context;
    if (failed(reading, reply))
        return;
    for (size_t i = 0; i < reply->records.count; i++)
        strings_add(reading->arena, &reading->keys,
                    arena_printf(reading->arena, SUBJECT_PREFIX "%s",
                                 reply->records.items[i].key + strlen(PROBLEM_INDEX)));
    if (reading->keys.count == 0)
        finish(reading);
    else
        store_get(pipeline_db(reading->admin->pipeline)->store, &reading->keys, on_records,
                  reading);
}

void subjects_read(struct admin *admin, const char *after, size_t limit, subjects_done *done,
                   void *context)
{
    struct arena *arena = arena_new();
    struct subject_reading *reading = ARENA_NEW(arena, struct subject_reading);
    *reading = (struct subject_reading){
        .admin = admin, .arena = arena, .limit = limit, .done = done, .context = context};
    store_list(pipeline_db(admin->pipeline)->store, PROBLEM_INDEX,
               after ? arena_printf(arena, PROBLEM_INDEX "%s", after) : NULL, limit, on_index,
               reading);
}
