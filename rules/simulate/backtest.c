/* Both sides are counted from history entries, the stored ones and those that the simulation would
 * have written, so that the same rules give the same figures. Only differences are kept. */
#include "tfbell/rules/backtest.h"

#include <stdlib.h>
#include <string.h>

#include "tfbell/base/table.h"
#include "tfbell/rules/answer.h"
#include "tfbell/rules/history.h"
#include "tfbell/rules/simulation.h"

/* On the shelf, beside the simulation's records. */
#define DIFFERENCES "backtest/difference/"
#define MISSES "backtest/miss/"       /* by event id */
#define PROBLEMS "backtest/problem/"  /* those whose events were replayed */
#define FINDINGS "backtest/found/%d/" /* of each list, by time */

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
    const char *destination;
    enum item item;
    int64_t count;
    bool was_line;
};

struct backtest {
    struct arena *arena;
    const struct ruleset *ruleset;
    int64_t since;
    struct simulation *simulation;
    struct backtest_result result;
    struct table destinations;
    struct shelf *shelf;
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
    bool made_up = text_equal(event->source, OWN_SOURCE) || event->kind == KIND_PROBLEM_EXPIRED;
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

static const cJSON *recall(struct backtest *backtest, struct arena *arena, const char *key)
{
    return json_parse_stored(arena, backtest->shelf->get(backtest->shelf, arena, key));
}

/* Ends the object in `out`, with the outline of `event` if there is one, and puts it away. */
static void keep(struct backtest *backtest, const char *key, struct buffer *out,
                 const struct tf_event *event)
{
    if (event) {
        struct tf_event outline = outline_of(event);
        tf_event_write_brief(out, "event", &outline);
    }
    json_close(out, '}');
    backtest->shelf->put(backtest->shelf, key, buffer_text(out));
    buffer_free(out);
}

/* Adds `change`, whose count is its side, to the difference under `key`. */
static void add_difference(struct backtest *backtest, struct arena *arena, const char *key,
                           struct difference change, const struct tf_event *event)
{
    key = arena_printf(arena, DIFFERENCES "%d %s", (int)change.item, key);
    const cJSON *known = recall(backtest, arena, key);
    int64_t count = json_int(known, "count", 0) + change.count;
    if (count == 0) {
        backtest->shelf->put(backtest->shelf, key, NULL);
        return;
    }
    struct buffer out = {0};
    json_open(&out, NULL, '{');
    json_put_string(&out, "to", change.destination);
    json_put_int(&out, "item", change.item);
    json_put_int(&out, "count", count);
    json_put_bool(&out, "was_line", change.was_line || json_bool(known, "was_line", false));
    keep(backtest, key, &out, change.item == ITEM_PAGE && count < 0 ? event : NULL);
}

/* `hearers` have had a word of this entry already: a second one tells them nothing more. */
static void count_delivery(struct backtest *backtest, struct arena *arena, enum side side,
                           const char *key, const cJSON *delivery, const struct tf_event *event,
                           struct strings *hearers)
{
    const char *handling = json_string(delivery, "handling");
    bool is_line = text_equal(handling, handling_names[HANDLING_DIGEST]) ||
                   text_equal(handling, handling_names[HANDLING_STORM]);
    if (!is_line && !text_equal(handling, handling_names[HANDLING_QUEUED]))
        return;
    struct backtest_destination *destination =
        destination_named(backtest, json_string(delivery, "destination"));
    struct difference change = {destination->name, ITEM_WORD, side, is_line && side == BEFORE};
    if (!strings_contain(hearers, destination->name))
        add_difference(backtest, arena, key, change, event);
    strings_add(arena, hearers, destination->name);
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
    return TEXT_IS_ONE_OF(handling, handling_names[HANDLING_QUEUED],
                          handling_names[HANDLING_DIGEST], handling_names[HANDLING_STORM],
                          handling_names[HANDLING_REPEAT], handling_names[HANDLING_ACKNOWLEDGED]);
}

static bool read_event(struct arena *arena, const cJSON *json, struct tf_event *event)
{
    struct error ignored;
    *event = tf_event_of(KIND_OTHER);
    return tf_event_read(arena, json, event, &ignored) && event->id && event->source;
}

/* An event is counted on the side AFTER first, so its record under MISSES is there by the time that
 * BEFORE says whether it reached somebody. */
static void note_reach(struct backtest *backtest, struct arena *arena, enum side side, bool arrived,
                       bool reached, const struct tf_event *event)
{
    const char *key = arena_printf(arena, MISSES "%s", event->id);
    if (side == AFTER && reached) {
        backtest->shelf->put(backtest->shelf, key, NULL);
    } else if (side == AFTER ? arrived && event->problem
                             : reached && recall(backtest, arena, key)) {
        struct buffer out = {0};
        json_open(&out, NULL, '{');
        json_put_bool(&out, "reached_before", side == BEFORE);
        keep(backtest, key, &out, event);
    }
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
    if (history_is_occasion(entry, OCCASION_TIMER) && event.problem && side == BEFORE &&
        !recall(backtest, arena, arena_printf(arena, PROBLEMS "%s", event.problem)))
        return;

    bool reached = false, silenced = false;
    struct strings hearers = {0};
    const cJSON *deliveries = json_array(entry, "deliveries"), *delivery;
    cJSON_ArrayForEach (delivery, deliveries) {
        const char *handling = json_string(delivery, "handling"),
                   *destination = json_string(delivery, "destination");
        if (text_equal(json_string(delivery, "reason"), REASON_STORM_WAITS))
            continue;
        reached |= reaches_somebody(handling);
        silenced |= text_equal(handling, handling_names[HANDLING_SILENCED]);
        if (destination)
            count_delivery(backtest, arena, side,
                           message_key(arena, destination, json_string(entry, "occasion"), &event),
                           delivery, &event, &hearers);
    }
    bool arrived = history_is_occasion(entry, OCCASION_EVENT);
    note_reach(backtest, arena, side, arrived, reached, &event);
    backtest->result.events += side == BEFORE && arrived;
    backtest->result.silenced += side == BEFORE && arrived && silenced;
}

static void observe(const struct decision *decision, int64_t now, void *context)
{
    struct backtest *backtest = context;
    struct arena *arena = arena_new();
    if (decision->event.problem)
        backtest->shelf->put(backtest->shelf,
                             arena_printf(arena, PROBLEMS "%s", decision->event.problem), "{}");
    if (now >= backtest->since)
        count_entry(backtest, arena, AFTER,
                    json_parse_stored(arena, history_entry(arena, decision)));
    arena_free(arena);
}

struct backtest *backtest_new(const struct ruleset *ruleset, int64_t since, struct shelf *shelf)
{
    struct backtest *backtest = xmalloc(sizeof *backtest);
    *backtest =
        (struct backtest){.arena = arena_new(), .ruleset = ruleset, .since = since, .shelf = shelf};
    backtest->simulation = simulation_new(ruleset, 0, false, observe, backtest);
    simulation_keep_on(backtest->simulation, shelf);
    for (size_t i = 0; i < ruleset->targets.count; i++)
        destination_named(backtest, ruleset->targets.items[i].name);
    return backtest;
}

void backtest_free(struct backtest *backtest)
{
    simulation_free(backtest->simulation);
    table_clear(&backtest->destinations, NULL);
    arena_free(backtest->arena);
    free(backtest);
}

/* Repeats an entry's acknowledgement or acceptance, so the same rules give the same figures. */
static void answer_again(struct ledger *ledger, void *entry)
{
    static answer_action *const actions[KIND_COUNT] = {
        [KIND_PROBLEM_ACKNOWLEDGED] = answer_acknowledge,
        [KIND_PROBLEM_UNACKNOWLEDGED] = answer_unacknowledge,
        [KIND_PROBLEM_ACCEPTED] = answer_accept,
        [KIND_PROBLEM_UNACCEPTED] = answer_unaccept,
    };
    struct tf_event said;
    if (!read_event(ledger->arena, json_get(entry, "event"), &said) || !said.problem ||
        !actions[said.kind])
        return;
    int64_t end = ledger->now;
    timestamp_parse(text_or(pairs_get(&said.labels, LABEL_UNTIL), ""), &end);
    struct answer answer = {.problem = said.problem,
                            .actor = said.actor,
                            .note = said.message,
                            .span = end - ledger->now};
    for (size_t i = 0; i < said.resources.count; i++)
        strings_add(ledger->arena, &answer.addresses, said.resources.items[i].address);
    struct error ignored;
    actions[said.kind](ledger, &answer, &ignored);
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
    if (history_is_occasion(json, OCCASION_ANSWER))
        simulation_run(backtest->simulation, answer_again, (void *)json);
    if (time >= backtest->since)
        count_entry(backtest, arena, BEFORE, json);
    arena_free(arena);
}

/* `item` is a difference or a miss, and has an event. */
static void add_finding(struct backtest *backtest, struct arena *arena, enum backtest_list list,
                        struct pair item)
{
    const cJSON *json = json_parse_stored(arena, item.value);
    struct tf_event event;
    read_event(arena, json_get(json, "event"), &event);
    backtest->shelf->put(backtest->shelf,
                         arena_printf(arena, FINDINGS "%s %s %s", (int)list,
                                      timestamp_format_fixed(event.time).text, event.id, item.name),
                         item.value);
    backtest->result.found[list]++;
}

static void settle_difference(struct arena *arena, struct pair difference, void *context)
{
    struct backtest *backtest = context;
    const cJSON *json = json_parse_stored(arena, difference.value);
    struct backtest_destination *destination = destination_named(backtest, json_string(json, "to"));
    int64_t item = json_int(json, "item", 0), count = json_int(json, "count", 0);
    int64_t lost = count < 0 ? -count : 0;
    if (item == ITEM_MESSAGE) {
        destination->gained += count + lost;
        destination->lost += lost;
    } else if (item == ITEM_WORD) {
        destination->lost_lines += lost && json_bool(json, "was_line", false);
    } else if (lost) {
        add_finding(backtest, arena, BACKTEST_LOST_PAGES, difference);
        destination->lost_pages += lost;
    }
}

static void settle_miss(struct arena *arena, struct pair miss, void *backtest)
{
    bool is_new = json_bool(json_parse_stored(arena, miss.value), "reached_before", false);
    add_finding(backtest, arena, is_new ? BACKTEST_NEW_MISSES : BACKTEST_OLD_MISSES, miss);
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

static int compare_destinations(const void *a, const void *b)
{
    return strcmp(((const struct backtest_destination *)a)->name,
                  ((const struct backtest_destination *)b)->name);
}

struct backtest_result backtest_finish(struct backtest *backtest, int64_t now)
{
    struct backtest_result *result = &backtest->result;
    simulation_advance(backtest->simulation, now);
    shelf_each(backtest->shelf, DIFFERENCES, settle_difference, backtest);
    table_each(&backtest->destinations, list_destination, backtest);
    shelf_each(backtest->shelf, MISSES, settle_miss, backtest);
    if (result->destinations.count > 1)
        qsort(result->destinations.items, result->destinations.count,
              sizeof *result->destinations.items, compare_destinations);
    result->shelf = backtest->shelf;
    return *result;
}

struct finding_walk {
    enum backtest_list list;
    backtest_visitor *visit;
    int64_t place;
};

static void visit_finding(struct arena *arena, struct pair item, void *context)
{
    struct finding_walk *walk = context;
    const cJSON *json = json_parse_stored(arena, item.value);
    struct backtest_finding finding = {.list = walk->list, .destination = json_string(json, "to")};
    read_event(arena, json_get(json, "event"), &finding.event);
    walk->visit(&finding, walk->place++);
}

void backtest_each(const struct backtest_result *result, enum backtest_list list,
                   backtest_visitor *visit)
{
    struct arena *arena = arena_new();
    shelf_each(result->shelf, arena_printf(arena, FINDINGS, (int)list), visit_finding,
               &(struct finding_walk){list, visit, 0});
    arena_free(arena);
}
