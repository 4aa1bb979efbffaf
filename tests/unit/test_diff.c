/* The poller's comparison of what it sees with what it has noted. */
#include <string.h>

#include "gateway/tfc/poll/diff.h"
#include "tfbell/base/timestamp.h"
#include "unit.h"

#define START (20000 * DAY)

struct rig {
    struct arena *arena;
    struct notes notes;
    struct tfc_settings settings;
    struct diff *diff;
    struct tf_events events;
    size_t writes;
};

static int set_up(void **state)
{
    struct arena *arena = arena_new();
    struct rig *rig = *state = ARENA_NEW(arena, struct rig);
    rig->arena = arena;
    rig->settings = (struct tfc_settings){
        .url = "https://tfe.test", .stale_after = 2 * DAY, .starved_after = 10 * MINUTE};
    return 0;
}

static int tear_down(void **state)
{
    struct rig *rig = *state;
    notes_clear(&rig->notes);
    arena_free(rig->arena);
    return 0;
}

/* Times are minutes from the start. */
static const char *at(struct rig *rig, int64_t minute)
{
    return arena_strdup(rig->arena, timestamp_format(START + minute * MINUTE).text);
}

/* Apostrophes stand for quotes. */
static const struct tfc_reply *reply_of(struct rig *rig, char *text)
{
    for (char *c = text; (c = strchr(c, '\''));)
        *c = '"';
    struct tfc_reply *reply = ARENA_NEW(rig->arena, struct tfc_reply);
    reply->arena = rig->arena;
    tfc_reply_adopt(reply, json_parse_stored(rig->arena, text));
    assert_non_null(reply->data);
    return reply;
}

static void begin(struct rig *rig, int64_t minute)
{
    rig->diff =
        diff_begin(rig->arena, &rig->notes, "tfc", "acme", &rig->settings, START + minute * MINUTE);
}

/* Gives the kinds of the events. */
static const char *finish(struct rig *rig)
{
    rig->events = diff_finish(rig->diff, true);
    rig->writes = notes_take_changes(rig->arena, &rig->notes).count;
    struct strings kinds = {0};
    for (size_t i = 0; i < rig->events.count; i++)
        strings_add(rig->arena, &kinds, kind_names[rig->events.items[i].kind]);
    return strings_join(rig->arena, &kinds, " ");
}

static void see_named(struct rig *rig, const char *id, const char *name, int64_t created,
                      bool assessed)
{
    const struct tfc_reply *reply =
        reply_of(rig, arena_printf(rig->arena,
                                   "{'data':{'id':'%s','attributes':{'name':'%s','created-at':'%s',"
                                   "'assessments-enabled':%s},'relationships':{"
                                   "'agent-pool':{'data':{'id':'apool-1'}},"
                                   "'current-assessment-result':{'data':null},"
                                   "'current-run':{'data':{'id':'run-0'}}}}}",
                                   id, name, at(rig, created), assessed ? "true" : "false"));
    diff_workspace(rig->diff, reply, reply->data);
}

/* Begins a diff that has seen the one workspace. */
static void poll_at(struct rig *rig, int64_t minute)
{
    begin(rig, minute);
    see_named(rig, "ws-1", "db", -1000, true);
}

static void see_run(struct rig *rig, const char *id, const char *status, int64_t created,
                    const char *more)
{
    const struct tfc_reply *reply =
        reply_of(rig, arena_printf(rig->arena,
                                   "{'data':{'id':'%s','attributes':{'status':'%s',"
                                   "'created-at':'%s'%s},"
                                   "'relationships':{'workspace':{'data':{'id':'ws-1'}}}}}",
                                   id, status, at(rig, created), more));
    diff_run(rig->diff, reply, reply->data);
}

static void see_assessment(struct rig *rig, const char *id, int64_t created, bool drifted)
{
    diff_assessment(rig->diff, "ws-1",
                    reply_of(rig, arena_printf(rig->arena,
                                               "{'data':{'id':'%s','attributes':{'succeeded':true,"
                                               "'drifted':%s,'created-at':'%s'}}}",
                                               id, drifted ? "true" : "false", at(rig, created)))
                        ->data);
}

static void see_agents(struct rig *rig, const struct diff_agent *agents, size_t count)
{
    struct diff_pool pool = diff_pool(
        rig->diff, reply_of(rig, arena_strdup(rig->arena, "{'data':{'id':'apool-1'}}"))->data);
    for (size_t i = 0; i < count; i++)
        *ARRAY_ADD(rig->arena, &pool.agents) = agents[i];
    diff_judge_pool(rig->diff, &pool);
}

static struct rig *after_first_poll(void **state)
{
    struct rig *rig = *state;
    poll_at(rig, 0);
    see_run(rig, "run-0", "errored", -5, "");
    see_agents(rig, NULL, 0);
    assert_string_equal(finish(rig), "");
    return rig;
}

static void a_quiet_poll_yields_and_writes_nothing(void **state)
{
    struct rig *rig = after_first_poll(state);
    poll_at(rig, 1);
    see_run(rig, "run-0", "errored", -5, "");
    see_agents(rig, NULL, 0);
    assert_string_equal(finish(rig), "");
    assert_int_equal(rig->writes, 0);
}

static void a_run_is_told_once_even_after_its_note_is_gone(void **state)
{
    struct rig *rig = after_first_poll(state);
    const char *expected[] = {"run.created run.failed run.created run.canceled", "", ""};
    for (size_t i = 0; i < COUNT_OF(expected); i++) {
        poll_at(rig, 100 + (int64_t)i);
        see_run(rig, "run-2", "canceled", 90, "");
        see_run(rig, "run-1", "errored", 10, "");
        assert_string_equal(finish(rig), expected[i]);
    }
    assert_null(notes_get(&rig->notes, "run/run-1"));
}

static void a_run_that_shows_late_is_not_skipped(void **state)
{
    struct rig *rig = after_first_poll(state);
    poll_at(rig, 100);
    see_run(rig, "run-2", "pending", 99, "");
    finish(rig);
    poll_at(rig, 101);
    see_run(rig, "run-1", "errored", 98, "");
    assert_string_equal(diff_missing_runs(rig->diff).items[0], "run-2");
    assert_string_equal(finish(rig), "run.created run.failed");
}

static void a_run_that_applies_by_itself_is_given_a_moment(void **state)
{
    struct rig *rig = after_first_poll(state);
    const char *expected[] = {"run.created", "run.needs_attention", ""};
    for (size_t i = 0; i < COUNT_OF(expected); i++) {
        poll_at(rig, 1 + (int64_t)i);
        see_run(rig, "run-1", "planned", 1, ",'auto-apply':true,'actions':{'is-confirmable':true}");
        assert_string_equal(finish(rig), expected[i]);
    }
}

static void a_refresh_only_run_is_flagged(void **state)
{
    struct rig *rig = after_first_poll(state);
    poll_at(rig, 2);
    see_run(rig, "run-1", "applied", 1, ",'refresh-only':true,'target-addrs':[]");
    assert_string_equal(finish(rig), "run.created run.applied");
    assert_true(tf_event_has_flag(&rig->events.items[1], LABEL_REFRESH_ONLY));
    assert_false(tf_event_has_flag(&rig->events.items[1], LABEL_TARGETED));
    assert_string_equal(rig->events.items[1].url,
                        "https://tfe.test/app/acme/workspaces/db/runs/run-1");
}

static void an_old_assessment_does_not_clear_newer_drift(void **state)
{
    struct rig *rig = after_first_poll(state);
    struct problem problem = {.type = PROBLEM_DRIFT,
                              .event = {.workspace = "db", .time = START + 5 * MINUTE}};
    poll_at(rig, 6);
    see_assessment(rig, "asmtres-1", 1, false);
    diff_problem(rig->diff, &problem);
    assert_string_equal(finish(rig), "");

    poll_at(rig, 8);
    see_assessment(rig, "asmtres-3", 7, false);
    diff_problem(rig->diff, &problem);
    assert_string_equal(finish(rig), "drift.cleared");
    poll_at(rig, 9);
    diff_problem(rig->diff, &problem);
    assert_string_equal(finish(rig), "");
}

static void staleness_is_said_once_and_ends_with_the_setting(void **state)
{
    struct rig *rig = after_first_poll(state);
    const char *expected[] = {"", "assessment.stale", ""};
    for (size_t i = 0; i < COUNT_OF(expected); i++) {
        poll_at(rig, 48 * 60 - 1 + (int64_t)i);
        assert_string_equal(finish(rig), expected[i]);
    }
    begin(rig, 5000);
    see_named(rig, "ws-1", "db", -1000, false);
    assert_string_equal(finish(rig), "assessment.recovered");
    poll_at(rig, 50000);
    assert_string_equal(finish(rig), "");
}

static void a_deletion_precedes_a_successor_of_the_same_name(void **state)
{
    struct rig *rig = after_first_poll(state);
    size_t hidden;
    begin(rig, 10);
    see_named(rig, "ws-2", "db", 5, true);
    diff_workspace_gone(rig->diff, diff_missing_workspaces(rig->diff, &hidden).items[0]);
    assert_string_equal(finish(rig), "workspace.deleted");
    assert_true(rig->events.items[0].time < START + 5 * MINUTE);
}

static void most_workspaces_vanishing_is_no_deletion(void **state)
{
    struct rig *rig = *state;
    begin(rig, 0);
    for (int i = 0; i < 30; i++) {
        const char *name = arena_printf(rig->arena, "ws-%d", i);
        see_named(rig, name, name, 0, true);
    }
    finish(rig);
    poll_at(rig, 1);
    size_t hidden;
    assert_int_equal(diff_missing_workspaces(rig->diff, &hidden).count, 0);
    assert_int_equal(hidden, 29);
}

static void a_pool_starves_from_when_its_last_agent_left(void **state)
{
    struct rig *rig = after_first_poll(state);
    struct diff_agent agent = {"agent-1", "a", "exited", START + 30 * MINUTE, false};
    poll_at(rig, 39);
    see_run(rig, "run-1", "plan_queued", 1, "");
    see_agents(rig, &agent, 1);
    assert_string_equal(finish(rig), "run.created");

    const char *expected[] = {"pool.starved", "", "pool.recovered", ""};
    for (size_t i = 0; i < COUNT_OF(expected); i++) {
        agent.status = i < 2 ? "exited" : "idle";
        poll_at(rig, 40 + (int64_t)i);
        see_agents(rig, &agent, 1);
        assert_string_equal(finish(rig), expected[i]);
    }
}

static void an_agent_that_was_replaced_in_time_is_not_lost(void **state)
{
    struct rig *rig = after_first_poll(state);
    struct diff_agent agents[] = {{"agent-1", "a", "errored", START, false},
                                  {"agent-2", "a", "idle", START + 9 * MINUTE, false}};
    poll_at(rig, 9);
    see_agents(rig, agents, 2);
    assert_string_equal(finish(rig), "");
    agents[1].status = "exited";
    poll_at(rig, 10);
    see_agents(rig, agents, 2);
    assert_string_equal(finish(rig), "");
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(a_quiet_poll_yields_and_writes_nothing),
        TEST(a_run_is_told_once_even_after_its_note_is_gone),
        TEST(a_run_that_shows_late_is_not_skipped),
        TEST(a_run_that_applies_by_itself_is_given_a_moment),
        TEST(a_refresh_only_run_is_flagged),
        TEST(an_old_assessment_does_not_clear_newer_drift),
        TEST(staleness_is_said_once_and_ends_with_the_setting),
        TEST(a_deletion_precedes_a_successor_of_the_same_name),
        TEST(most_workspaces_vanishing_is_no_deletion),
        TEST(a_pool_starves_from_when_its_last_agent_left),
        TEST(an_agent_that_was_replaced_in_time_is_not_lost),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
