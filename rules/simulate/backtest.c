/* Both sides are counted from history entries, the stored ones and those that the simulation would
 * have written, so that the same rules give the same figures. Only differences are kept. */
#include "tfbell/rules/backtest.h"

#include <stdlib.h>
#include <string.h>

#include "tfbell/base/table.h"
#include "tfbell/rules/history.h"
#include "tfbell/rules/simulation.h"

enum side {
    BEFORE = -1,
    AFTER = 1,
};

/* How many more of one message the new rules would have sent. */
struct difference {
    struct backtest_destination *destination;
    int64_t count;
};

struct backtest {
    struct arena *arena;
    const struct ruleset *ruleset;
    int64_t since;
    struct simulation *simulation;
    struct backtest_result result;
    struct table destinations, differences;
    struct table misses; /* by event id */
};

static struct backtest_destination *destination_named(struct backtest *backtest, const char *name)
{
    struct backtest_destination *destination = table_get(&backtest->destinations, name);
    if (!destination) {
        destination = ARENA_NEW(backtest->arena, struct backtest_destination);
        destination->name = arena_strdup(backtest->arena, name);
        table_put(&backtest->destinations, name, destination);
    }
    return destination;
}

/* What makes a message the same on both sides. Events that tfbell makes up have ids that follow
 * from the millisecond, so those are known by what they are about. */
static const char *message_key(struct arena *arena, const char *destination, const char *occasion,
                               const struct tf_event *event)
{
    bool made_up = text_equal(event->source, "tfbell") || event->kind == KIND_PROBLEM_EXPIRED;
    if (!made_up)
        return arena_printf(arena, "%s %s", destination, event->id);
    return arena_printf(arena, "%s %s %s %s", destination, occasion, text_or(event->problem, ""),
                        strings_join(arena, &event->resolves, ","));
}

static void count_message(struct backtest *backtest, enum side side, const char *key,
                          const cJSON *delivery, const struct tf_event *event)
{
    struct backtest_destination *destination =
        destination_named(backtest, json_string(delivery, "destination"));
    const struct target *target = ruleset_target(backtest->ruleset, destination->name);
    bool is_page = target && target->pages && json_string(delivery, "rule") &&
                   (event->problem || event->severity > SEVERITY_INFO);
    *(side == BEFORE ? &destination->before : &destination->after) += 1;
    *(side == BEFORE ? &destination->pages_before : &destination->pages_after) += is_page;

    struct difference *difference = table_get(&backtest->differences, key);
    if (!difference) {
        difference = xmalloc(sizeof *difference);
        *difference = (struct difference){destination, 0};
        table_put(&backtest->differences, key, difference);
    }
    if ((difference->count += side) == 0)
        free(table_remove(&backtest->differences, key));
}

static bool reaches_somebody(const char *handling)
{
    static const enum handling reaching[] = {HANDLING_QUEUED, HANDLING_DIGEST, HANDLING_STORM,
                                             HANDLING_REPEAT};
    for (size_t i = 0; i < COUNT_OF(reaching); i++)
        if (text_equal(handling, handling_names[reaching[i]]))
            return true;
    return false;
}

static void add_miss(struct backtest *backtest, const struct tf_event *event)
{
    struct tf_event brief = {.id = event->id,
                             .kind = event->kind,
                             .organization = event->organization,
                             .workspace = event->workspace,
                             .run_id = event->run_id,
                             .title = event->title,
                             .url = event->url,
                             .time = event->time,
                             .problem = event->problem};
    struct backtest_miss *miss = ARENA_NEW(backtest->arena, struct backtest_miss);
    miss->event = tf_event_copy(backtest->arena, &brief);
    table_put(&backtest->misses, event->id, miss);
}

/* The simulation counts an event before the history does, so a miss under the new rules is known by
 * then. */
static void note_reach(struct backtest *backtest, enum side side, bool arrived, bool reached,
                       const struct tf_event *event)
{
    struct backtest_miss *miss = table_get(&backtest->misses, event->id);
    if (side == BEFORE && miss)
        miss->reached_before |= reached;
    else if (side == AFTER && reached)
        table_remove(&backtest->misses, event->id);
    else if (side == AFTER && arrived && event->problem)
        add_miss(backtest, event);
}

static bool is_occasion(const cJSON *entry, enum occasion occasion)
{
    return text_equal(json_string(entry, "occasion"), occasion_names[occasion]);
}

static bool read_event(struct arena *arena, const cJSON *json, struct tf_event *event)
{
    struct error ignored;
    *event = tf_event_of(KIND_OTHER);
    return tf_event_read(arena, json, event, &ignored) && event->id && event->source;
}

static void count_entry(struct backtest *backtest, struct arena *arena, enum side side,
                        const cJSON *entry)
{
    /* Fallback copies and replays come of faults, which no rule file causes. A storm's updates
     * wake nobody. */
    struct tf_event event;
    if (is_occasion(entry, OCCASION_FALLBACK) || is_occasion(entry, OCCASION_REJOIN) ||
        is_occasion(entry, OCCASION_UPDATE) || is_occasion(entry, OCCASION_ANSWER) ||
        !read_event(arena, json_get(entry, "event"), &event))
        return;

    bool reached = false, silenced = false;
    const cJSON *deliveries = json_array(entry, "deliveries"), *delivery;
    cJSON_ArrayForEach (delivery, deliveries) {
        const char *handling = json_string(delivery, "handling"),
                   *destination = json_string(delivery, "destination");
        reached |= reaches_somebody(handling);
        silenced |= text_equal(handling, handling_names[HANDLING_SILENCED]);
        if (destination && text_equal(handling, handling_names[HANDLING_QUEUED]))
            count_message(backtest, side,
                          message_key(arena, destination, json_string(entry, "occasion"), &event),
                          delivery, &event);
    }
    bool arrived = is_occasion(entry, OCCASION_EVENT);
    note_reach(backtest, side, arrived, reached, &event);
    backtest->result.events += side == BEFORE && arrived;
    backtest->result.silenced += side == BEFORE && arrived && silenced;
}

static void observe(const struct decision *decision, int64_t now, void *context)
{
    struct backtest *backtest = context;
    if (now < backtest->since)
        return;
    struct arena *arena = arena_new();
    count_entry(backtest, arena, AFTER, json_parse_stored(arena, history_entry(arena, decision)));
    arena_free(arena);
}

struct backtest *backtest_new(const struct ruleset *ruleset, int64_t since)
{
    struct backtest *backtest = xmalloc(sizeof *backtest);
    *backtest = (struct backtest){.arena = arena_new(), .ruleset = ruleset, .since = since};
    backtest->simulation = simulation_new(ruleset, 0, false, observe, backtest);
    for (size_t i = 0; i < ruleset->targets.count; i++)
        destination_named(backtest, ruleset->targets.items[i].name);
    return backtest;
}

void backtest_free(struct backtest *backtest)
{
    simulation_free(backtest->simulation);
    table_clear(&backtest->destinations, NULL);
    table_clear(&backtest->differences, free);
    table_clear(&backtest->misses, NULL);
    arena_free(backtest->arena);
    free(backtest);
}

void backtest_add(struct backtest *backtest, int64_t time, const char *entry)
{
    struct arena *arena = arena_new();
    const cJSON *json = json_parse_stored(arena, entry), *original = json_get(json, "original");
    struct arrival arrival = {.again = is_occasion(json, OCCASION_REROUTE)};
    simulation_advance(backtest->simulation, time);
    if ((arrival.again || is_occasion(json, OCCASION_EVENT)) &&
        read_event(arena, original ? original : json_get(json, "event"), &arrival.event))
        simulation_replay(backtest->simulation, &arrival);
    if (time >= backtest->since)
        count_entry(backtest, arena, BEFORE, json);
    arena_free(arena);
}

static void settle_difference(const char *key, void *value, void *context)
{
    (void)key, (void)context;
    const struct difference *difference = value;
    if (difference->count > 0)
        difference->destination->gained += difference->count;
    else
        difference->destination->lost -= difference->count;
}

static void list_destination(const char *name, void *value, void *context)
{
    (void)name;
    struct backtest *backtest = context;
    const struct backtest_destination *destination = value;
    *ARRAY_ADD(backtest->arena, &backtest->result.destinations) = *destination;
    backtest->result.pages_before += destination->pages_before;
    backtest->result.pages_after += destination->pages_after;
}

static void list_miss(const char *id, void *miss, void *context)
{
    (void)id;
    struct backtest *backtest = context;
    *ARRAY_ADD(backtest->arena, &backtest->result.misses) = *(struct backtest_miss *)miss;
}

static int compare_destinations(const void *a, const void *b)
{
    return strcmp(((const struct backtest_destination *)a)->name,
                  ((const struct backtest_destination *)b)->name);
}

static int compare_misses(const void *left, const void *right)
{
    const struct backtest_miss *a = left, *b = right;
    if (a->reached_before != b->reached_before)
        return a->reached_before ? -1 : 1;
    return a->event.time != b->event.time ? (a->event.time < b->event.time ? -1 : 1)
                                          : strcmp(a->event.id, b->event.id);
}

struct backtest_result backtest_finish(struct backtest *backtest, int64_t now)
{
    struct backtest_result *result = &backtest->result;
    simulation_advance(backtest->simulation, now);
    table_each(&backtest->differences, settle_difference, NULL);
    table_each(&backtest->destinations, list_destination, backtest);
    table_each(&backtest->misses, list_miss, backtest);
    if (result->destinations.count > 1)
        qsort(result->destinations.items, result->destinations.count,
              sizeof *result->destinations.items, compare_destinations);
    if (result->misses.count > 1)
        qsort(result->misses.items, result->misses.count, sizeof *result->misses.items,
              compare_misses);
    return *result;
}
