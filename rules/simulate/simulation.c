/* Records in a hash table, wake-ups in a heap, and the same `decide` as the server's. */
#include "tfbell/rules/simulation.h"

#include <stdlib.h>
#include <string.h>

#include "tfbell/base/table.h"
#include "tfbell/base/timestamp.h"
#include "tfbell/rules/problem.h"
#include "tfbell/rules/silence.h"

struct record {
    int64_t expires;
    char value[];
};

struct alarm {
    int64_t time;
    uint64_t order;
    char *body;
};

struct simulation {
    const struct ruleset *ruleset;
    int64_t now;
    bool explain;
    simulation_observer *observer;
    void *context;

    struct table records, claims;
    struct silence_cache *silences;
    struct alarm *alarms; /* a heap, the earliest first */
    size_t alarm_count;
    uint64_t alarms_set;
    struct arena *arena; /* of the ledger in hand */
};

struct simulation *simulation_new(const struct ruleset *ruleset, int64_t now, bool explain,
                                  simulation_observer *observer, void *context)
{
    struct simulation *simulation = xmalloc(sizeof *simulation);
    *simulation = (struct simulation){
        .ruleset = ruleset,
        .now = now,
        .explain = explain,
        .observer = observer,
        .context = context,
        .silences = silence_cache_new(),
    };
    return simulation;
}

void simulation_free(struct simulation *simulation)
{
    table_clear(&simulation->records, free);
    table_clear(&simulation->claims, free);
    silence_cache_free(simulation->silences);
    for (size_t i = 0; i < simulation->alarm_count; i++)
        free(simulation->alarms[i].body);
    free(simulation->alarms);
    free(simulation);
}

static const char *get(const struct table *table, const char *key, int64_t now)
{
    const struct record *record = table_get(table, key);
    return record && record->expires > now ? record->value : NULL;
}

static void put(struct table *table, const struct ledger_write *write, int64_t now)
{
    if (!write->value) {
        free(table_remove(table, write->key));
        return;
    }
    size_t size = strlen(write->value) + 1;
    struct record *record = xmalloc(sizeof *record + size);
    record->expires = write->lifetime ? now + write->lifetime : NEVER;
    memcpy(record->value, write->value, size);
    free(table_put(table, write->key, record));
}

struct key_search {
    struct arena *arena;
    const char *prefix, *after;
    int64_t now;
    struct strings keys;
};

static void collect_key(const char *key, void *value, void *context)
{
    struct key_search *search = context;
    const struct record *record = value;
    if (text_starts_with(key, search->prefix) && record->expires > search->now &&
        (!search->after || strcmp(key, search->after) > 0))
        strings_add(search->arena, &search->keys, arena_strdup(search->arena, key));
}

static struct strings keys_under(struct arena *arena, const struct simulation *simulation,
                                 const char *prefix, const char *after)
{
    struct key_search search = {arena, prefix, after, simulation->now, {0}};
    table_each(&simulation->records, collect_key, &search);
    strings_sort(&search.keys);
    return search.keys;
}

static bool read_record(void *context, const char *key, const char **value)
{
    const struct simulation *simulation = context;
    *value = get(&simulation->records, key, simulation->now);
    return true;
}

static bool list_records(void *context, const char *prefix, const char *after, size_t limit,
                         struct pairs *records)
{
    const struct simulation *simulation = context;
    struct strings keys = keys_under(simulation->arena, simulation, prefix, after);
    for (size_t i = 0; i < keys.count && i < limit; i++)
        *ARRAY_ADD(simulation->arena, records) =
            (struct pair){keys.items[i], get(&simulation->records, keys.items[i], simulation->now)};
    return true;
}

static bool is_earlier(const struct alarm *a, const struct alarm *b)
{
    return a->time != b->time ? a->time < b->time : a->order < b->order;
}

static void set_alarm(struct simulation *simulation, const struct wakeup *wakeup)
{
    size_t at = simulation->alarm_count++;
    if ((at & (at - 1)) == 0)
        simulation->alarms = xrealloc(simulation->alarms, (2 * at + 1) * sizeof(struct alarm));

    struct alarm alarm = {wakeup->time, simulation->alarms_set++, xstrdup(wakeup->body)};
    for (; at > 0 && is_earlier(&alarm, &simulation->alarms[(at - 1) / 2]); at = (at - 1) / 2)
        simulation->alarms[at] = simulation->alarms[(at - 1) / 2];
    simulation->alarms[at] = alarm;
}

static struct alarm take_alarm(struct simulation *simulation)
{
    struct alarm *heap = simulation->alarms;
    struct alarm first = heap[0], last = heap[--simulation->alarm_count];
    size_t at = 0;
    for (size_t child; (child = 2 * at + 1) < simulation->alarm_count; at = child) {
        if (child + 1 < simulation->alarm_count && is_earlier(&heap[child + 1], &heap[child]))
            child++;
        if (!is_earlier(&heap[child], &last))
            break;
        heap[at] = heap[child];
    }
    heap[at] = last;
    return first;
}

void simulation_run(struct simulation *simulation, void (*function)(struct ledger *, void *),
                    void *context)
{
    struct ledger ledger = {
        .arena = simulation->arena = arena_new(),
        .ruleset = simulation->ruleset,
        .now = simulation->now,
        .reader = {read_record, list_records, simulation},
        .silences = simulation->silences,
        .max_unmatched = simulation->explain ? SIZE_MAX : 0,
    };
    function(&ledger, context);
    for (size_t i = 0; i < ledger.decisions.count && simulation->observer; i++)
        simulation->observer(ledger.decisions.items[i], simulation->now, simulation->context);
    for (size_t i = 0; i < ledger.writes.count; i++)
        put(&simulation->records, &ledger.writes.items[i], simulation->now);
    for (size_t i = 0; i < ledger.wakeups.count; i++)
        set_alarm(simulation, &ledger.wakeups.items[i]);
    arena_free(ledger.arena);
}

static void wake(struct ledger *ledger, void *body)
{
    decide_wakeup(ledger, body);
}

void simulation_advance(struct simulation *simulation, int64_t time)
{
    while (simulation->alarm_count > 0 && simulation->alarms[0].time <= time) {
        struct alarm alarm = take_alarm(simulation);
        if (simulation->now < alarm.time)
            simulation->now = alarm.time;
        simulation_run(simulation, wake, alarm.body);
        free(alarm.body);
    }
    if (simulation->now < time)
        simulation->now = time;
}

struct simulated_arrival {
    struct simulation *simulation;
    const struct arrival *arrival;
    bool is_new;
};

static void arrive(struct ledger *ledger, void *context)
{
    struct simulated_arrival *submission = context;
    struct table *claims = &submission->simulation->claims;
    struct claim claim = decide_claim(ledger, submission->arrival);
    submission->is_new = !claim.key || !get(claims, claim.key, ledger->now);
    if (!submission->is_new) {
        ledger->writes.count = ledger->wakeups.count = 0;
        return;
    }
    if (claim.key)
        put(claims, &(struct ledger_write){claim.key, "", claim.lifetime}, ledger->now);
    decide_event(ledger, submission->arrival);
}

bool simulation_submit(struct simulation *simulation, const struct arrival *arrival)
{
    struct simulated_arrival submission = {simulation, arrival, false};
    simulation_run(simulation, arrive, &submission);
    return submission.is_new;
}

static void arrive_again(struct ledger *ledger, void *context)
{
    struct arrival *arrival = context;
    const char *key = arena_printf(ledger->arena, "served/%s", arrival->event.id);
    if (arrival->again)
        arrival->served = json_strings(
            ledger->arena, json_parse_stored(ledger->arena, ledger_get(ledger, key)), "to");
    struct strings served =
        decision_destinations(ledger->arena, decide_event(ledger, arrival), true);
    if (served.count == 0 || arrival->again)
        return;

    struct buffer record = {0};
    json_open(&record, NULL, '{');
    json_put_strings(&record, "to", &served);
    json_close(&record, '}');
    ledger_put(ledger, key, buffer_finish(&record, ledger->arena), DAY);
}

void simulation_replay(struct simulation *simulation, const struct arrival *arrival)
{
    struct arrival own = *arrival;
    simulation_run(simulation, arrive_again, &own);
}

struct strings simulation_problems(struct arena *arena, const struct simulation *simulation)
{
    struct strings index = keys_under(arena, simulation, PROBLEM_INDEX, NULL), keys = {0};
    for (size_t i = 0; i < index.count; i++) {
        const char *key = index.items[i] + strlen(PROBLEM_INDEX);
        const char *record = get(&simulation->records,
                                 arena_printf(arena, SUBJECT_PREFIX "%s", key), simulation->now);
        const struct subject *subject = subject_decode(arena, key, record);
        for (size_t j = 0; j < subject->problems.count; j++)
            strings_add(arena, &keys, subject->problems.items[j].key);
    }
    strings_sort(&keys);
    return keys;
}
