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

/* What is compared, for each destination and event. */
enum item {
    ITEM_MESSAGE,
    ITEM_PAGE,
    ITEM_WORD, /* a message, or a line in a digest or in a storm's list */
};

/* How many more of one item the new rules would have sent. */
struct difference {
    struct backtest_destination *destination;
    enum item item;
    int64_t count;
    bool was_line;
    char *event; /* of a page, as JSON */
};

struct backtest {
    struct arena *arena;
    const struct ruleset *ruleset;
    int64_t since;
    struct simulation *simulation;
    struct backtest_result result;
    struct table destinations, differences;
    struct table misses;   /* by event id */
    struct table problems; /* the keys of those whose events were replayed */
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

static struct tf_event outline_of(const struct tf_event *event)
{
    struct tf_event outline = tf_event_of(event->kind);
    outline.id = event->id;
    outline.source = event->source;
    outline.organization = event->organization;
    outline.workspace = event->workspace;
    outline.team = event->team;
    outline.run_id = event->run_id;
    outline.title = event->title;
    outline.url = event->url;
    outline.time = event->time;
    outline.problem = event->problem;
    return outline;
}

static void free_difference(void *difference)
{
    free(((struct difference *)difference)->event);
    free(difference);
}

/* Adds `change`, whose count is its side, to the difference under `key`. */
static void add_difference(struct backtest *backtest, struct arena *arena, const char *key,
                           struct difference change, const struct tf_event *event)
{
    key = arena_printf(arena, "%d %s", (int)change.item, key);
    struct difference *difference = table_get(&backtest->differences, key);
    if (!difference) {
        difference = xmalloc(sizeof *difference);
        *difference = (struct difference){.destination = change.destination, .item = change.item};
        table_put(&backtest->differences, key, difference);
    }
    difference->was_line |= change.was_line;
    difference->count += change.count;
    if (difference->count == 0) {
        free_difference(table_remove(&backtest->differences, key));
    } else if (change.item == ITEM_PAGE && difference->count < 0 && !difference->event) {
        struct buffer json = {0};
        struct tf_event outline = outline_of(event);
        tf_event_write_brief(&json, NULL, &outline);
        difference->event = json.data;
    }
}

static void count_delivery(struct backtest *backtest, struct arena *arena, enum side side,
                           const char *key, const cJSON *delivery, const struct tf_event *event)
{
    const char *handling = json_string(delivery, "handling");
    bool is_line = text_equal(handling, handling_names[HANDLING_DIGEST]) ||
                   text_equal(handling, handling_names[HANDLING_STORM]);
    if (!is_line && !text_equal(handling, handling_names[HANDLING_QUEUED]))
        return;
    struct backtest_destination *destination =
        destination_named(backtest, json_string(delivery, "destination"));
    struct difference change = {destination, ITEM_WORD, side, is_line && side == BEFORE, NULL};
    add_difference(backtest, arena, key, change, event);
    if (is_line)
        return;

    *(side == BEFORE ? &destination->before : &destination->after) += 1;
    change.item = ITEM_MESSAGE;
    add_difference(backtest, arena, key, change, event);
    if (!history_is_page(backtest->ruleset, delivery, event))
        return;
    *(side == BEFORE ? &destination->pages_before : &destination->pages_after) += 1;
    change.item = ITEM_PAGE;
    add_difference(backtest, arena, key, change, event);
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
    struct tf_event brief = outline_of(event);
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
    if (history_is_occasion(entry, OCCASION_FALLBACK) ||
        history_is_occasion(entry, OCCASION_REJOIN) ||
        history_is_occasion(entry, OCCASION_UPDATE) ||
        history_is_occasion(entry, OCCASION_ANSWER) ||
        !read_event(arena, json_get(entry, "event"), &event))
        return;

    /* The replay cannot remind of a problem that opened before the history begins. */
    if (history_is_occasion(entry, OCCASION_TIMER) && event.problem &&
        !table_get(&backtest->problems, event.problem) && side == BEFORE)
        return;

    bool reached = false, silenced = false;
    const cJSON *deliveries = json_array(entry, "deliveries"), *delivery;
    cJSON_ArrayForEach (delivery, deliveries) {
        const char *handling = json_string(delivery, "handling"),
                   *destination = json_string(delivery, "destination");
        reached |= reaches_somebody(handling);
        silenced |= text_equal(handling, handling_names[HANDLING_SILENCED]);
        if (destination)
            count_delivery(backtest, arena, side,
                           message_key(arena, destination, json_string(entry, "occasion"), &event),
                           delivery, &event);
    }
    bool arrived = history_is_occasion(entry, OCCASION_EVENT);
    note_reach(backtest, side, arrived, reached, &event);
    backtest->result.events += side == BEFORE && arrived;
    backtest->result.silenced += side == BEFORE && arrived && silenced;
}

static void observe(const struct decision *decision, int64_t now, void *context)
{
    struct backtest *backtest = context;
    if (decision->event.problem)
        table_put(&backtest->problems, decision->event.problem, backtest);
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
    table_clear(&backtest->differences, free_difference);
    table_clear(&backtest->problems, NULL);
    table_clear(&backtest->misses, NULL);
    arena_free(backtest->arena);
    free(backtest);
}

void backtest_add(struct backtest *backtest, int64_t time, const char *entry)
{
    struct arena *arena = arena_new();
    const cJSON *json = json_parse_stored(arena, entry), *original = json_get(json, "original");
    struct arrival arrival = {.again = history_is_occasion(json, OCCASION_REROUTE)};
    simulation_advance(backtest->simulation, time);
    if ((arrival.again || history_is_occasion(json, OCCASION_EVENT)) &&
        read_event(arena, original ? original : json_get(json, "event"), &arrival.event))
        simulation_replay(backtest->simulation, &arrival);
    if (time >= backtest->since)
        count_entry(backtest, arena, BEFORE, json);
    arena_free(arena);
}

static void settle_difference(const char *key, void *value, void *context)
{
    (void)key;
    struct backtest *backtest = context;
    const struct difference *difference = value;
    struct backtest_destination *destination = difference->destination;
    int64_t lost = difference->count < 0 ? -difference->count : 0;
    if (difference->item == ITEM_MESSAGE) {
        destination->gained += difference->count + lost;
        destination->lost += lost;
    } else if (difference->item == ITEM_WORD) {
        destination->lost_lines += lost && difference->was_line;
    } else if (lost) {
        struct backtest_lost_page *page = ARRAY_ADD(backtest->arena, &backtest->result.lost_pages);
        page->destination = destination->name;
        read_event(backtest->arena, json_parse_stored(backtest->arena, difference->event),
                   &page->event);
        destination->lost_pages += lost;
    }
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

static int compare_events(const struct tf_event *a, const struct tf_event *b)
{
    return a->time != b->time ? (a->time < b->time ? -1 : 1) : strcmp(a->id, b->id);
}

static int compare_lost_pages(const void *left, const void *right)
{
    const struct backtest_lost_page *a = left, *b = right;
    int order = compare_events(&a->event, &b->event);
    return order ? order : strcmp(a->destination, b->destination);
}

static int compare_misses(const void *left, const void *right)
{
    const struct backtest_miss *a = left, *b = right;
    if (a->reached_before != b->reached_before)
        return a->reached_before ? -1 : 1;
    return compare_events(&a->event, &b->event);
}

struct backtest_result backtest_finish(struct backtest *backtest, int64_t now)
{
    struct backtest_result *result = &backtest->result;
    simulation_advance(backtest->simulation, now);
    table_each(&backtest->differences, settle_difference, backtest);
    table_each(&backtest->destinations, list_destination, backtest);
    table_each(&backtest->misses, list_miss, backtest);
    if (result->destinations.count > 1)
        qsort(result->destinations.items, result->destinations.count,
              sizeof *result->destinations.items, compare_destinations);
    if (result->lost_pages.count > 1)
        qsort(result->lost_pages.items, result->lost_pages.count, sizeof *result->lost_pages.items,
              compare_lost_pages);
    if (result->misses.count > 1)
        qsort(result->misses.items, result->misses.count, sizeof *result->misses.items,
              compare_misses);
    return *result;
}
