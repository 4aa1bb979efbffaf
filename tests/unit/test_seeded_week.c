/* A seeded week of 800 workspaces and 25 teams, a bad provider release included, through
 * conf/examples/large-estate.yaml. It prints the figures that docs/performance.md quotes. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "tfbell/base/table.h"
#include "tfbell/base/timestamp.h"
#include "tfbell/gateway/config.h"
#include "tfbell/rules/simulation.h"
#include "unit.h"

#define WORKSPACES 800
#define MONDAY INT64_C(1742774400000) /* 2025-03-24; the clocks go forward on Sunday */
#define BAD_RELEASE (MONDAY + 2 * DAY + 10 * HOUR)

/* The example lets a failure wait for a storm. */
#define PATIENCE MINUTE

/* A production failure. One of an apply must page, and reach its team's channel. */
struct failure {
    struct tf_event event;
    bool lacks_page, lacks_post, in_storm;
};

struct week {
    struct arena *arena;
    uint64_t seed;
    struct tf_events events;
    const struct config *config;

    size_t messages, audits, digests, pages, storm_pages, resolves;
    struct table failures; /* those in production, by run */
    size_t singly, in_storms;
    struct table alerts;      /* "destination key" of each that is open */
    struct table outage_told; /* destinations that know of the open outage */
    struct strings awaiting;  /* destinations that must know of it by the next event */
};

static int64_t below(struct week *week, int64_t limit)
{
    week->seed = week->seed * UINT64_C(6364136223846793005) + UINT64_C(1442695040888963407);
    return (int64_t)(week->seed >> 33) % limit;
}

static bool percent(struct week *week, int64_t share)
{
    return below(week, 100) < share;
}

/* Every fourth is production. They are owned by tag, by project, by name, and one in 20 not. */
static struct tf_event workspace(const struct week *week, int number)
{
    const struct teams *teams = &week->config->ruleset.teams;
    const struct team *team = &teams->items[(size_t)number % teams->count];
    const char *names = node_get(team->entry, "workspaces")->text;
    int way = number / 4 % 20;

    struct tf_event event = tf_event_of(KIND_OTHER);
    event.organization = "acme";
    names = way >= 15 && way < 19 ? names : "svc-*";
    event.workspace = arena_printf(week->arena, "%.*s%d-%s", (int)strcspn(names, "*"), names,
                                   number, number % 4 ? "dev" : "prod");
    if (way < 10)
        strings_add(week->arena, &event.tags, arena_printf(week->arena, "team:%s", team->name));
    else if (way < 15)
        event.project = node_get(team->entry, "projects")->text;
    return event;
}

static struct tf_event *happen(struct week *week, const struct tf_event *place, enum kind kind,
                               int64_t time)
{
    const char *identity = arena_printf(week->arena, "%zu", week->events.count);
    struct tf_event *event = ARRAY_ADD(week->arena, &week->events);
    *event = *place;
    event->kind = kind;
    event->severity = kind_severity(kind);
    event->time = time;
    tf_event_admit(week->arena, event, "tfc", identity, time);
    return event;
}

enum ending {
    WORKS,
    PLAN_FAILS,
    APPLY_FAILS,
};

/* Gives the time at which the run ends. */
static int64_t run(struct week *week, struct tf_event place, int64_t time, enum ending ending,
                   int64_t wait)
{
    place.run_id = arena_printf(week->arena, "run-%zu", week->events.count);
    happen(week, &place, KIND_RUN_CREATED, time);
    happen(week, &place, KIND_RUN_PLANNING, time += 5 * SECOND);
    if (ending != PLAN_FAILS && wait) {
        happen(week, &place, KIND_RUN_NEEDS_ATTENTION, time += MINUTE)->counts[COUNT_DESTROY] =
            percent(week, 3);
        time += wait;
    }
    if (ending != PLAN_FAILS)
        happen(week, &place, KIND_RUN_APPLYING, time += 20 * SECOND);
    happen(week, &place, ending == WORKS ? KIND_RUN_APPLIED : KIND_RUN_FAILED, time += 30 * SECOND);
    return time;
}

static void ordinary_run(struct week *week, const struct tf_event *place, int64_t time)
{
    int64_t wait = percent(week, 70)   ? 0
                   : percent(week, 85) ? MINUTE + below(week, 20 * MINUTE)
                                       : below(week, 7 * HOUR) + 1;
    enum ending ending = percent(week, 95) ? WORKS : percent(week, 70) ? PLAN_FAILS : APPLY_FAILS;
    time = run(week, *place, time, ending, wait);
    if (ending != WORKS && percent(week, 90))
        run(week, *place, time + 10 * MINUTE + below(week, 2 * HOUR), WORKS, 0);
}

static void assess_daily(struct week *week, const struct tf_event *place)
{
    static const struct {
        const char *type, *attribute;
    } drifts[] = {{"aws_instance", "tags"},
                  {"aws_instance", "tags"},
                  {"aws_instance", "tags"},
                  {"aws_s3_bucket", "acl"},
                  {"aws_db_instance", "engine_version"},
                  {"aws_lambda_function", "memory_size"},
                  {"aws_iam_role", "policy"}};
    int64_t from = percent(week, 12) ? below(week, 7) : 7, until = from + 1 + below(week, 6),
            hour = below(week, DAY);
    size_t which = (size_t)below(week, COUNT_OF(drifts));
    for (int64_t day = from; day < 7 && day <= until; day++) {
        struct tf_event event = *place;
        if (day < until) {
            struct resource *resource = ARRAY_ADD(week->arena, &event.resources);
            *resource = (struct resource){
                .address = arena_printf(week->arena, "%s.main", drifts[which].type),
                .type = drifts[which].type,
                .action = "update"};
            strings_add(week->arena, &resource->attributes, drifts[which].attribute);
        }
        happen(week, &event, day < until ? KIND_DRIFT_DETECTED : KIND_DRIFT_CLEARED,
               MONDAY + day * DAY + hour);
    }
    if (percent(week, 2))
        happen(week, place, KIND_CHECK_FAILED, MONDAY + below(week, 7 * DAY));
}

static int by_time(const void *left, const void *right)
{
    const struct tf_event *a = left, *b = right;
    return a->time != b->time ? (a->time < b->time ? -1 : 1) : strcmp(a->id, b->id);
}

static void invent_week(struct week *week)
{
    for (int number = 0; number < WORKSPACES; number++) {
        struct tf_event place = workspace(week, number);
        for (int64_t day = 0; day < 5; day++)
            if (percent(week, 60))
                ordinary_run(week, &place, MONDAY + day * DAY + 7 * HOUR + below(week, 10 * HOUR));
        assess_daily(week, &place);
        if (percent(week, 75)) {
            run(week, place, BAD_RELEASE + below(week, 4 * MINUTE), APPLY_FAILS, 0);
            run(week, place, BAD_RELEASE + HOUR + below(week, HOUR), WORKS, 0);
        }
    }
    qsort(week->events.items, week->events.count, sizeof *week->events.items, by_time);
}

static void count_page(struct week *week, const char *destination, const struct notice *notice)
{
    for (size_t i = 0; i < notice->closes.count; i++) {
        assert_non_null(table_remove(&week->alerts, arena_printf(week->arena, "%s %s", destination,
                                                                 notice->closes.items[i].key)));
        week->resolves++;
    }
    if (notice->opens &&
        !table_put(&week->alerts, arena_printf(week->arena, "%s %s", destination, notice->opens),
                   week)) {
        week->pages++;
        week->storm_pages += notice->event.kind == KIND_STORM_STARTED;
    }
}

static void count_message(struct week *week, const char *destination, const struct notice *notice)
{
    bool of_outage = text_equal(pairs_get(&notice->event.labels, "storm"), "outage");
    if (of_outage && notice->event.kind == KIND_STORM_STARTED)
        table_put(&week->outage_told, destination, week);
    if (of_outage && notice->event.kind == KIND_STORM_ENDED)
        table_remove(&week->outage_told, destination);

    if (ruleset_target(&week->config->ruleset, destination)->pages)
        count_page(week, destination, notice);
    else if (strcmp(destination, "audit") == 0)
        week->audits++;
    else if (notice->form == NOTICE_DIGEST)
        week->digests++;
    else
        week->messages++;
}

/* The audit trail does not count: nobody watches that. */
static void follow_failure(struct week *week, struct failure *failure, const struct disposition *to)
{
    const struct target *target = ruleset_target(&week->config->ruleset, to->destination);
    /* The list of a storm that still waits has reached nobody, and so reports nothing yet. */
    bool in_storm = to->handling == HANDLING_STORM && !text_equal(to->reason, REASON_STORM_WAITS);
    bool is_owned_apply = failure->event.team && text_equal(failure->event.phase, "apply");
    if (text_equal(target->name, "audit") || !(in_storm || (to->notice && to->notice->opens)) ||
        (is_owned_apply && !text_equal(target->team, failure->event.team)))
        return;
    *(target->pages ? &failure->lacks_page : &failure->lacks_post) = false;
    failure->in_storm |= in_storm;
    if (in_storm)
        strings_add(week->arena, &week->awaiting,
                    is_owned_apply && !target->pages ? target->name : "platform");
}

static void observe(const struct decision *decision, int64_t now, void *context)
{
    struct week *week = context;
    const struct tf_event *event = &decision->event;
    if (decision->occasion == OCCASION_EVENT && event->kind == KIND_RUN_FAILED &&
        text_ends_with(event->workspace, "-prod")) {
        struct failure *failure = ARENA_NEW(week->arena, struct failure);
        *failure = (struct failure){.event = tf_event_copy(week->arena, event),
                                    .lacks_page = event->team && text_equal(event->phase, "apply"),
                                    .lacks_post = true};
        table_put(&week->failures, event->run_id, failure);
    }

    struct failure *failure =
        event->kind == KIND_RUN_FAILED ? table_get(&week->failures, event->run_id) : NULL;
    for (size_t i = 0; i < decision->dispositions.count; i++) {
        const struct disposition *to = &decision->dispositions.items[i];
        if (to->notice)
            count_message(week, to->destination, to->notice);
        if (failure && now <= failure->event.time + PATIENCE)
            follow_failure(week, failure, to);
    }
}

static void require_report(const char *run, void *value, void *context)
{
    const struct failure *failure = value;
    struct week *week = context;
    if (failure->lacks_page || failure->lacks_post)
        fail_msg("unreported: %s, %s", failure->event.title, run);
    ++*(failure->in_storm ? &week->in_storms : &week->singly);
}

static void a_week_is_few_pages_and_no_production_failure_goes_unreported(void **state)
{
    struct buffer report = {0};
    struct config *config =
        config_load("conf/examples/large-estate.yaml", CONFIG_TO_INSPECT, &report);
    assert_non_null(config);
    struct week week = {.arena = arena_new(), .seed = 2025, .config = config};
    assert_int_equal(config->ruleset.teams.count, 25);
    invent_week(&week);

    struct simulation *simulation = simulation_new(&config->ruleset, MONDAY, false, observe, &week);
    for (size_t i = 0; i < week.events.count; i++) {
        simulation_advance(simulation, week.events.items[i].time);
        assert_true(
            simulation_submit(simulation, &(struct arrival){.event = week.events.items[i]}));
        while (week.awaiting.count > 0)
            assert_non_null(
                table_get(&week.outage_told, week.awaiting.items[--week.awaiting.count]));
    }
    simulation_advance(simulation, MONDAY + 7 * DAY + 8 * HOUR);
    table_each(&week.failures, require_report, &week);

    printf("events %zu, chat messages %zu, digests %zu, audit mails %zu, pages %zu (%zu for a "
           "storm), resolved %zu\n"
           "production failures %zu: sent singly %zu, in a storm %zu\n",
           week.events.count, week.messages, week.digests, week.audits, week.pages,
           week.storm_pages, week.resolves, week.failures.count, week.singly, week.in_storms);
    assert_true(week.in_storms > 100);
    assert_int_equal(week.storm_pages, 1);
    assert_true(week.pages < week.failures.count / 4);
    assert_in_range(week.digests, 25, 25 * 6);

    table_clear(&week.alerts, NULL);
    table_clear(&week.outage_told, NULL);
    table_clear(&week.failures, NULL);
    simulation_free(simulation);
    arena_free(week.arena);
    config_release(config);
    buffer_free(&report);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_week_is_few_pages_and_no_production_failure_goes_unreported)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
