/* Records on a shelf, wake-ups in a heap, and the same `decide` as the server's. */
#include "tfbell/rules/simulation.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "tfbell/base/timestamp.h"
#include "tfbell/rules/problem.h"
#include "tfbell/rules/silence.h"

#define CLAIM_PREFIX "claim/"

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

    struct shelf *records; /* each value starts with when it expires, and a space */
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
        .records = shelf_in_memory(),
        .silences = silence_cache_new(),
    };
    return simulation;
}

void simulation_free(struct simulation *simulation)
{
    simulation->records->close(simulation->records);
    silence_cache_free(simulation->silences);
    for (size_t i = 0; i < simulation->alarm_count; i++)
        free(simulation->alarms[i].body);
    free(simulation->alarms);
    free(simulation);
}

void simulation_keep_on(struct simulation *simulation, struct shelf *shelf)
{
    simulation->records->close(simulation->records);
    simulation->records = shelf;
}

/* NULL if there is none, or it has expired. */
static const char *value_of(const char *record, int64_t now)
{
    char *space;
    return record && strtoll(record, &space, 10) > now ? space + 1 : NULL;
}

static const char *get(struct arena *arena, const struct simulation *simulation, const char *key)
{
    return value_of(simulation->records->get(simulation->records, arena, key), simulation->now);
}

static void put(struct simulation *simulation, const struct ledger_write *write)
{
    int64_t expires = write->lifetime ? simulation->now + write->lifetime : NEVER;
    simulation->records->put(
        simulation->records, write->key,
        write->value ? arena_printf(simulation->arena, "%" PRId64 " %s", expires, write->value)
                     : NULL);
}

static bool read_record(void *context, const char *key, const char **value)
{
    const struct simulation *simulation = context;
    *value = get(simulation->arena, simulation, key);
    return true;
}

static bool list_records(void *context, const char *prefix, const char *after, size_t limit,
                         struct pairs *records)
{
    const struct simulation *simulation = context;
    for (size_t wanted = limit; wanted > 0;) {
        struct pairs page = simulation->records->list(simulation->records, simulation->arena,
                                                      prefix, after, wanted);
        for (size_t i = 0; i < page.count; i++) {
            const char *value = value_of(page.items[i].value, simulation->now);
            after = page.items[i].name;
            if (value)
                *ARRAY_ADD(simulation->arena, records) = (struct pair){after, value};
        }
        wanted = page.count < wanted ? 0 : limit - records->count;
    }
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
        put(simulation, &ledger.writes.items[i]);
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
    struct claim claim = decide_claim(ledger, submission->arrival);
    const char *key = claim.key ? arena_printf(ledger->arena, CLAIM_PREFIX "%s", claim.key) : NULL;
    submission->is_new = !key || !ledger_get(ledger, key);
    if (!submission->is_new) {
        ledger->writes.count = ledger->wakeups.count = 0;
        return;
    }
    if (key)
        ledger_put(ledger, key, "", claim.lifetime);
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
    struct pairs index =
        simulation->records->list(simulation->records, arena, PROBLEM_INDEX, NULL, INT32_MAX);
    struct strings keys = {0};
    for (size_t i = 0; i < index.count; i++) {
        const char *key = index.items[i].name + strlen(PROBLEM_INDEX);
        const char *record = get(arena, simulation, subject_record_key(arena, key));
        const struct subject *subject = subject_decode(arena, key, record);
        for (size_t j = 0; j < subject->problems.count; j++)
            strings_add(arena, &keys, subject->problems.items[j].key);
    }
    strings_sort(&keys);
    return keys;
}
