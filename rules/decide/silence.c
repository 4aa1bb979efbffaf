/* Silences. A silence that cannot be sure that it matches holds nothing back. */
#include "tfbell/rules/silence.h"

#include <stdlib.h>
#include <string.h>

#include "tfbell/base/hash.h"
#include "tfbell/base/timestamp.h"

#define MAX_SILENCES 500
#define MAX_CONDITIONS 4096
#define MAX_REASON 500

struct compiled {
    struct silence silence;
    const struct match *match;
};

struct silence_cache {
    struct arena *arena;
    const char *record; /* that `list` was compiled from */
    ARRAY(struct compiled) list;
};

struct silence_cache *silence_cache_new(void)
{
    return xcalloc(1, sizeof(struct silence_cache));
}

void silence_cache_free(struct silence_cache *cache)
{
    arena_free(cache->arena);
    free(cache);
}

struct silences silences_decode(struct arena *arena, const char *record, int64_t now)
{
    struct silences silences = {0};
    const cJSON *list = json_parse_stored(arena, record), *item;
    cJSON_ArrayForEach (item, list) {
        struct silence silence = {
            .id = json_string(item, "id"),
            .conditions = json_string(item, "match"),
            .reason = text_or(json_string(item, "reason"), ""),
            .by = json_string(item, "by"),
            .start = json_int(item, "start", 0),
            .end = json_int(item, "end", 0),
        };
        if (silence.id && silence.conditions && silence.end > now)
            *ARRAY_ADD(arena, &silences) = silence;
    }
    return silences;
}

static struct silences load(struct ledger *ledger)
{
    return silences_decode(ledger->arena, ledger_get(ledger, SILENCES_KEY), ledger->now);
}

static void save(struct ledger *ledger, const struct silences *silences)
{
    struct buffer out = {0};
    json_open(&out, NULL, '[');
    for (size_t i = 0; i < silences->count; i++) {
        const struct silence *silence = &silences->items[i];
        json_open(&out, NULL, '{');
        json_put_string(&out, "id", silence->id);
        json_put_string(&out, "match", silence->conditions);
        json_put_string(&out, "reason", silence->reason);
        json_put_optional(&out, "by", silence->by);
        json_put_int(&out, "start", silence->start);
        json_put_int(&out, "end", silence->end);
        json_close(&out, '}');
    }
    json_close(&out, ']');
    const char *record = buffer_finish(&out, ledger->arena);
    ledger_put(ledger, SILENCES_KEY, silences->count ? record : NULL, 0);
}

/* A silence outlives any one rule file, so it knows none of that file's windows. */
const struct match *silence_compile(struct arena *arena, const char *conditions,
                                    struct error *error)
{
    struct diagnostics diagnostics = {.arena = arena, .file = "match"};
    struct option_reader reader = {.arena = arena, .diagnostics = &diagnostics};
    const struct node *node = document_parse(arena, conditions, strlen(conditions), &diagnostics);
    const struct match *match = node ? match_read(&reader, node) : NULL;
    for (size_t i = 0; i < diagnostics.list.count; i++) {
        if (!diagnostics.list.items[i].warning) {
            error_set(error, "match: %s", diagnostics.list.items[i].text);
            return NULL;
        }
    }
    if (!match)
        error_set(error, "match: it has no conditions");
    return match;
}

struct strings silence_warnings(struct arena *arena, const struct ruleset *ruleset,
                                const char *conditions)
{
    struct diagnostics diagnostics = {.arena = arena};
    struct option_reader reader = {
        .arena = arena, .diagnostics = &diagnostics, .vocabulary = &ruleset->vocabulary};
    const struct node *node = document_parse(arena, conditions, strlen(conditions), &diagnostics);
    struct strings warnings = {0};
    if (node && match_read(&reader, node))
        teams_check_conditions(&reader, &ruleset->teams, node);
    for (size_t i = 0; i < diagnostics.list.count; i++)
        strings_add(arena, &warnings, diagnostics.list.items[i].text);
    return warnings;
}

bool silence_add(struct ledger *ledger, struct silence *silence, struct error *error)
{
    if (strlen(silence->conditions) > MAX_CONDITIONS)
        return error_set(error, "match: it is longer than %d bytes", MAX_CONDITIONS);
    if (!silence_compile(ledger->arena, silence->conditions, error))
        return false;
    struct silences silences = load(ledger);
    if (silences.count >= MAX_SILENCES)
        return error_set(error, "there are %d silences already", MAX_SILENCES);

    const char *last = silences.count ? silences.items[silences.count - 1].id : NULL;
    struct hash_text hash = HASH_OF(last, silence->conditions, timestamp_format(ledger->now).text);
    silence->id = arena_printf(ledger->arena, "sil_%.12s", hash.text);
    silence->reason =
        text_shorten(ledger->arena, text_one_line(ledger->arena, silence->reason), MAX_REASON);
    *ARRAY_ADD(ledger->arena, &silences) = *silence;
    save(ledger, &silences);
    return true;
}

const struct silence *silence_find(struct ledger *ledger, const char *id)
{
    struct silences silences = load(ledger);
    for (size_t i = 0; i < silences.count; i++)
        if (strcmp(silences.items[i].id, id) == 0)
            return &silences.items[i];
    return NULL;
}

bool silence_remove(struct ledger *ledger, const char *id)
{
    struct silences silences = load(ledger), kept = {0};
    for (size_t i = 0; i < silences.count; i++)
        if (strcmp(silences.items[i].id, id) != 0)
            *ARRAY_ADD(ledger->arena, &kept) = silences.items[i];
    if (kept.count == silences.count)
        return false;
    save(ledger, &kept);
    return true;
}

void silences_merge(struct ledger *ledger, const char *record)
{
    struct silences all = load(ledger), more = silences_decode(ledger->arena, record, ledger->now);
    size_t known = all.count;
    for (size_t i = 0; i < more.count; i++) {
        bool is_known = false;
        for (size_t j = 0; j < known; j++)
            is_known |= strcmp(all.items[j].id, more.items[i].id) == 0;
        if (!is_known)
            *ARRAY_ADD(ledger->arena, &all) = more.items[i];
    }
    if (all.count > known)
        save(ledger, &all);
}

static void refresh(struct silence_cache *cache, const char *record)
{
    if (text_equal(cache->record, record))
        return;
    arena_free(cache->arena);
    *cache = (struct silence_cache){.arena = arena_new()};
    cache->record = arena_strdup(cache->arena, record);

    struct silences silences = silences_decode(cache->arena, record, 0);
    for (size_t i = 0; i < silences.count; i++) {
        struct error ignored;
        const struct match *match =
            silence_compile(cache->arena, silences.items[i].conditions, &ignored);
        if (match)
            *ARRAY_ADD(cache->arena, &cache->list) = (struct compiled){silences.items[i], match};
    }
}

const struct silence *silence_covering(struct ledger *ledger, const struct tf_event *event,
                                       int64_t time)
{
    const char *record = ledger_get(ledger, SILENCES_KEY);
    if (ledger->incomplete)
        return NULL;
    refresh(ledger->silences, record);
    const struct silence *longest = NULL;
    for (size_t i = 0; i < ledger->silences->list.count; i++) {
        const struct compiled *candidate = &ledger->silences->list.items[i];
        if (candidate->silence.end > (longest ? longest->end : time) &&
            match_test(candidate->match, event, time, NULL) == MATCH_YES)
            longest = &candidate->silence;
    }
    return longest;
}
