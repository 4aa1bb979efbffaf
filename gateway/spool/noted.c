/* Only the latest version of each record is kept. */
#include "noted.h"

#include <stdlib.h>
#include <string.h>

#include "tfbell/rules/outage.h"
#include "tfbell/rules/problem.h"

struct noted {
    int64_t version;
    bool is_own, is_flushed;
    char *value;
};

static void free_noted(void *noted)
{
    free(((struct noted *)noted)->value);
    free(noted);
}

void noted_clear(struct noted_records *all)
{
    table_clear(&all->by_key, free_noted);
    all->bytes = 0;
}

bool noted_add(struct noted_records *all, const struct store_record *record, int64_t replaced,
               bool is_own)
{
    struct noted *noted = table_get(&all->by_key, record->key);
    if (noted && noted->value && replaced < noted->version &&
        text_starts_with(record->key, SUBJECT_PREFIX))
        return false;
    if (!noted)
        table_put(&all->by_key, record->key, noted = xcalloc(1, sizeof *noted));
    all->bytes -= strlen(text_or(noted->value, ""));
    free(noted->value);
    *noted =
        (struct noted){record->version, noted->is_own || is_own, false, xstrdup(record->value)};
    all->has_unflushed = true;
    all->bytes += strlen(text_or(record->value, ""));
    return true;
}

struct flush {
    struct arena *arena;
    struct store_commit *commit;
    bool is_lost;
};

static void flush_noted(const char *key, void *value, void *context)
{
    struct noted *noted = value;
    const struct flush *flush = context;
    if (flush->is_lost && noted->value)
        store_commit_put(flush->arena, flush->commit,
                         arena_printf(flush->arena, UNFLUSHED_PREFIX "%s", key), noted->value,
                         MINUTE);
    if (flush->is_lost || noted->is_flushed)
        return;
    noted->is_flushed = true;
    struct ledger ledger = {.arena = arena_new()};
    outage_copy(&ledger, key, noted->value);
    for (size_t i = 0; i < ledger.writes.count; i++)
        store_commit_put(flush->arena, flush->commit, ledger.writes.items[i].key,
                         ledger.writes.items[i].value, ledger.writes.items[i].lifetime);
    arena_free(ledger.arena);
}

void noted_write(struct noted_records *all, struct store *local, bool is_lost)
{
    struct arena *arena = arena_new();
    struct flush flush = {arena, ARENA_NEW(arena, struct store_commit), is_lost};
    table_each(&all->by_key, flush_noted, &flush);
    store_commit_unheeded(local, arena, flush.commit); /* the next full copy mends a failure */
}

struct subject_list {
    struct arena *arena;
    struct strings *keys;
    size_t limit;
};

static void list_subject(const char *key, void *noted, void *context)
{
    const struct subject_list *list = context;
    if (list->keys->count < list->limit && ((const struct noted *)noted)->value &&
        text_starts_with(key, SUBJECT_PREFIX))
        strings_add(list->arena, list->keys, arena_strdup(list->arena, key));
}

void noted_list_subjects(const struct noted_records *all, struct arena *arena, struct strings *keys,
                         size_t limit)
{
    table_each(&all->by_key, list_subject, &(struct subject_list){arena, keys, limit});
}

bool noted_is_ahead_of(const struct noted_records *all, const struct store_record *record)
{
    const struct noted *noted = table_get(&all->by_key, record->key);
    return noted && record->version < noted->version;
}

static void put_own_key(const char *key, void *noted, void *out)
{
    if (((const struct noted *)noted)->is_own)
        json_put_string(out, NULL, key);
}

const char *noted_own_keys(const struct noted_records *all, struct arena *arena)
{
    struct buffer out = {0};
    json_open(&out, NULL, '{');
    json_open(&out, "keys", '[');
    table_each(&all->by_key, put_own_key, &out);
    json_close(&out, ']');
    json_close(&out, '}');
    return buffer_finish(&out, arena);
}
