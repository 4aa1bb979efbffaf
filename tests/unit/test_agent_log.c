/* tfc-agent's log as events. */
#include "unit.h"

#include <string.h>

#include "tfbell/base/timestamp.h"
#include "tfbell/rules/agent_log.h"

#define NOW (INT64_C(1900000000) * SECOND)
#define AT(seconds) "2024-05-06T07:08:" #seconds ".000Z "
#define STARTING AT(01) "[INFO]  agent: Starting: agent_version=1.20.0\n"
#define REGISTERED(seconds, id) \
    AT(seconds) "[INFO]  core: Agent registered successfully with X: agent_id=" id "\n"
#define RECEIVED AT(10) "[INFO]  core: Job received: job_type=apply job_id=run-1\n"
#define HANDLING                                                         \
    AT(11)                                                               \
    "[INFO]  terraform: Handling run: run_id=run-1 run_operation=apply " \
    "organization_name=acme workspace_name=db\n"
#define FINISHED AT(20) "[INFO]  terraform: Finished handling run\n"
#define IDLE AT(21) "[INFO]  core: Waiting for next job\n"
#define ERROR(seconds) AT(seconds) "[ERROR] core: Failed updating status: status=500\n"

struct reading {
    struct arena *arena;
    struct tf_events events;
};

static void keep(const struct tf_event *event, void *context)
{
    struct reading *reading = context;
    *ARRAY_ADD(reading->arena, &reading->events) = tf_event_copy(reading->arena, event);
}

/* Byte by byte, so that every test also splits its lines everywhere. With a `life`, it crashes. */
static struct tf_events read_bytes(struct arena *arena, struct agent_log_options options,
                                   const char *bytes, size_t length)
{
    struct reading reading = {.arena = arena};
    options.host = "host-1";
    options.emit = keep;
    options.context = &reading;
    struct agent_log *log = agent_log_new(&options);
    struct agent_stream stream = {0};
    for (size_t i = 0; i < length; i++)
        agent_log_feed(log, &stream, bytes + i, 1, NOW);
    agent_log_end_stream(log, &stream, NOW);
    agent_log_settle(log);
    if (options.life)
        agent_log_exit(log, true, "Exited with status 1", NOW);
    agent_log_free(log);
    return reading.events;
}

static struct tf_events read_as(void **state, struct agent_log_options options, const char *text)
{
    return read_bytes(*state, options, text, strlen(text));
}

static const char *kinds_of(void **state, struct tf_events events)
{
    struct strings names = {0};
    for (size_t i = 0; i < events.count; i++)
        strings_add(*state, &names, kind_names[events.items[i].kind] + strlen("agent."));
    return text_or(strings_join(*state, &names, " "), "");
}

static const struct tf_event *expect(void **state, const char *text, const char *kinds)
{
    struct tf_events events = read_as(state, (struct agent_log_options){0}, text);
    assert_string_equal(kinds_of(state, events), kinds);
    return events.items;
}

static const char *label(const struct tf_event *event, const char *name)
{
    return text_or(pairs_get(&event->labels, name), "");
}

static const char *time_of(void **state, const struct tf_event *event)
{
    return arena_strdup(*state, timestamp_format(event->time).text);
}

static void a_life_gives_its_events_with_the_job_in_hand(void **state)
{
    const struct tf_event *events =
        expect(state,
               STARTING REGISTERED(02, "agent-a")
                   RECEIVED HANDLING FINISHED IDLE AT(30) "[INFO]  agent: Shutting down",
               "started job_started job_finished stopped");
    for (size_t i = 1; i <= 2; i++) {
        assert_string_equal(events[i].run_id, "run-1");
        assert_string_equal(events[i].organization, "acme");
        assert_string_equal(events[i].workspace, "db");
        assert_string_equal(events[i].phase, "apply");
    }
    assert_string_equal(time_of(state, &events[1]), "2024-05-06T07:08:10Z");
    assert_null(events[3].run_id);
}

static void either_line_alone_starts_a_job(void **state)
{
    expect(state, RECEIVED, "job_started");
    expect(state, HANDLING HANDLING, "job_started job_started");
    expect(state, RECEIVED RECEIVED HANDLING, "job_started job_started");
}

static void dotted_keys_and_both_offsets_are_read(void **state)
{
    const struct tf_event *events = expect(
        state,
        "2023-02-03T04:05:06.789-0800 [INFO]  terraform: Handling run: run.id=run-2 "
        "workspace.name=\"a b\" organization.name=acme\n"
        "{\"@level\":\"info\",\"@message\":\"Finished handling run\",\"@module\":\"terraform\","
        "\"@timestamp\":\"2023-02-03T04:06:00.123456-08:00\",\"agent.name\":\"blue\"}\n",
        "job_started job_finished");
    assert_string_equal(time_of(state, &events[0]), "2023-02-03T12:05:06.789Z");
    assert_string_equal(time_of(state, &events[1]), "2023-02-03T12:06:00.123Z");
    assert_string_equal(events[1].workspace, "a b");
    assert_string_equal(events[1].organization, "acme");
    assert_string_equal(label(&events[1], "agent"), "blue");
}

static void dress_does_not_change_an_event(void **state)
{
    const char *id = expect(state, ERROR(05), "error")->id;
    const char *coloured = "\xef\xbb\xbf" AT(
        05) "\033[1;31m[ERROR]\033[0m core: Failed updating status: status=500\r\n";
    assert_string_equal(expect(state, coloured, "error")->id, id);
    expect(state, "May  6 07:08:05 box tfc-agent[12]: " ERROR(05), "error");

    struct buffer wide = {0};
    buffer_add(&wide, "\xff\xfe");
    for (const char *c = ERROR(05); *c; c++)
        buffer_add_bytes(&wide, (char[]){*c, 0}, 2);
    struct tf_events events =
        read_bytes(*state, (struct agent_log_options){0}, wide.data, wide.length);
    buffer_free(&wide);
    assert_string_equal(kinds_of(state, events), "error");
    assert_string_equal(events.items[0].id, id);
}

static void the_name_is_the_given_one_then_the_logged_one_the_id_and_the_host(void **state)
{
    const char *named = AT(01) "[INFO]  agent: Starting: name=old\n" REGISTERED(02, "agent-a");
    struct tf_events given = read_as(state, (struct agent_log_options){.name = "given"}, named);
    assert_string_equal(label(given.items, "agent"), "given");
    assert_string_equal(label(expect(state, named, "started"), "agent"), "old");
    assert_string_equal(label(expect(state, REGISTERED(02, "agent-a"), "started"), "agent"),
                        "agent-a");
    assert_string_equal(label(expect(state, ERROR(02), "error"), "agent"), "host-1");
}

static void a_start_under_a_new_id_ends_the_trouble_of_the_old(void **state)
{
    const struct tf_event *events =
        expect(state, REGISTERED(02, "agent-a") ERROR(03) REGISTERED(04, "agent-b"),
               "started error started recovered");
    assert_string_equal(label(&events[3], "agent"), "agent-a");
}

static void an_agent_that_cannot_register_has_not_started(void **state)
{
    expect(state, STARTING ERROR(02) STARTING ERROR(03), "error error");
    expect(state, STARTING IDLE IDLE, "started");
}

static void a_failed_job_is_one_event_and_never_finishes(void **state)
{
    expect(state, HANDLING AT(20) "[INFO]  terraform: Finished handling run with errors\n",
           "job_started job_failed");
    const struct tf_event *events = expect(
        state,
        HANDLING AT(15) "[ERROR] terraform: Oops: error=\"failed running terraform plan\"\n" AT(
            16) "[ERROR] terraform: Failed handling run\n" FINISHED IDLE HANDLING FINISHED,
        "job_started job_failed job_started job_finished");
    assert_string_equal(events[1].workspace, "db");
    assert_string_equal(label(&events[1], "reason"), "failed running terraform plan");
}

static void harmless_and_foreign_lines_say_nothing(void **state)
{
    static const char *const lines[] = {
        "[ERROR] core: Unexpected HTTP response code: method=PUT status=201",
        "{\"@level\":\"error\",\"@message\":\"Unexpected HTTP response code\",\"status\":201}",
        "[ERROR] core: Failed fetching job: error=\"GET x: context canceled\"",
        "[WARN]  notice: Shutting down",
        "[WARN]  core: Retrying",
        "[INFO]  core: Starting a thing",
        "[TRACE] terraform: Finished handling run with errors",
        "[DEBUG] terraform: [ERROR] core: quoted",
        "  | 2024-05-06T07:08:09.000Z [ERROR] provider: quoted",
        "make: [ERROR] not ours",
        "{\"@level\":3}",
        "{",
        "[",
        "\033[",
        "\xff\xff",
    };
    for (size_t i = 0; i < COUNT_OF(lines); i++)
        expect(state, lines[i], "");
    expect(state, "[DEBUG] core: Giving up: error=\"Agent token invalid\"", "error");
}

static void free_text_reaches_no_event(void **state)
{
    const struct tf_event *events =
        expect(state,
               "[ERROR] core: Unexpected HTTP response code: method=GET "
               "url=https://a.example/hush status=403 token=hush\n"
               "[ERROR] core: Failed uploading to https://hush@a.example/hush\n"
               "[ERROR] core: Failed: hush: error=\"hush \\\" status=1: no such host\"\n"
               "[ERROR] core: Bad token hush.atlasv1.hush\n"
               "[TRACE] core: Variables: workspace_name=hush\n"
               "[ERROR] core: hush=1: method=hush status=hush\n",
               "error error error error error");
    assert_string_equal(events[0].message, "Unexpected HTTP response code: status 403 (GET)");
    assert_string_equal(events[1].message, "Failed uploading to");
    assert_string_equal(events[2].message, "Failed");
    assert_string_equal(label(&events[2], "reason"), "no such host");
    for (size_t i = 0; i < 5; i++) {
        struct buffer json = {0};
        tf_event_write(&json, NULL, &events[i]);
        assert_lacks(buffer_finish(&json, *state), "hush");
    }
}

static void the_beginning_of_a_huge_line_still_counts(void **state)
{
    static const char *const starts[] = {
        "[ERROR] core: Failed: error=\"",
        "{\"@level\":\"error\",\"@message\":\"Failed\",\"error\":\"",
        "{\"@level\":\"error\",\"@message\":\"Failed\",\"list\":[\"",
    };
    for (size_t i = 0; i < COUNT_OF(starts); i++)
        expect(state,
               arena_printf(*state, "%s%*d\"\n" FINISHED, starts[i], 2 * AGENT_LOG_MAX_LINE, 1),
               "error job_finished");
}

static void identities_are_stable_and_distinct(void **state)
{
    const char *text = "[ERROR] core: Failed\n[ERROR] core: Failed\n" ERROR(01) ERROR(02);
    const struct tf_event *first = expect(state, text, "error error error error");
    const struct tf_event *again = expect(state, text, "error error error error");
    for (size_t i = 0; i < 4; i++) {
        assert_string_equal(first[i].id, again[i].id);
        assert_string_not_equal(first[i].id, first[(i + 1) % 4].id);
    }
    assert_string_equal(expect(state, ERROR(02), "error")->id, first[3].id);
}

static void the_order_of_lines_breaks_a_tie(void **state)
{
    const struct tf_event *events =
        expect(state, ERROR(20) FINISHED ERROR(20), "error job_finished error");
    assert_true(events[1].time > events[0].time);
    assert_true(events[2].time >= events[1].time);
}

static void a_line_without_a_time_takes_the_last_one_or_now(void **state)
{
    assert_int_equal(expect(state, "[ERROR] core: Failed", "error")->time, NOW);
    const struct tf_event *event = expect(state, IDLE "[ERROR] core: Failed", "error");
    assert_string_equal(time_of(state, event), "2024-05-06T07:08:21Z");
}

static void a_crash_has_the_job_and_a_key_that_outlives_it(void **state)
{
    const char *text = REGISTERED(02, "agent-a") HANDLING "[INFO]  agent: Shutting down";
    struct tf_events one = read_as(state, (struct agent_log_options){.life = "1"}, text);
    struct tf_events two = read_as(state, (struct agent_log_options){.life = "2"}, text);
    assert_string_equal(kinds_of(state, one), "started job_started crashed");
    assert_string_equal(one.items[2].workspace, "db");
    assert_string_equal(label(&one.items[2], "agent"), "agent-a");
    assert_string_equal(label(&one.items[2], "agent_key"), "host-1");
    assert_string_not_equal(one.items[2].id, two.items[2].id);
}

static const char *kinds_around_a_presumed_start(void **state, const char *before,
                                                 const char *after)
{
    struct reading reading = {.arena = *state};
    struct agent_log *log = agent_log_new(&(struct agent_log_options){
        .host = "host-1", .life = "1", .emit = keep, .context = &reading});
    struct agent_stream stream = {0};
    agent_log_feed(log, &stream, before, strlen(before), NOW);
    agent_log_presume_start(log, NOW);
    agent_log_feed(log, &stream, after, strlen(after), NOW);
    agent_log_end_stream(log, &stream, NOW);
    agent_log_free(log);
    return kinds_of(state, reading.events);
}

static void a_start_is_presumed_only_of_a_silent_agent(void **state)
{
    assert_string_equal(kinds_around_a_presumed_start(state, "", REGISTERED(02, "a")), "started");
    assert_string_equal(kinds_around_a_presumed_start(state, STARTING, ERROR(02)), "error");
    assert_string_equal(kinds_around_a_presumed_start(state, ERROR(02), ""), "error");
    assert_string_equal(kinds_around_a_presumed_start(state, "", ERROR(01) REGISTERED(02, "a")),
                        "started error started");
}

static int set_up(void **state)
{
    *state = arena_new();
    return 0;
}

static void an_agent_that_goes_on_waiting_has_recovered_unless_it_relapses(void **state)
{
    expect(state, ERROR(15) IDLE, "error recovered");
    expect(state, ERROR(15) IDLE ERROR(22) AT(23) "[INFO]  core: Waiting for next job\n",
           "error recovered error");
    expect(state,
           ERROR(15) IDLE ERROR(22) "2024-05-07T00:00:00.000Z [INFO]  core: Waiting for next job\n",
           "error recovered error recovered");
}

static void dockers_json_file_is_read_as_what_it_wraps(void **state)
{
    const struct tf_event *wrapped = expect(
        state,
        "{\"log\":\"" AT(
            15) "[ERROR] core: Failed updating status: status=500\\n\",\"stream\":\"stderr\"}\n",
        "error");
    assert_string_equal(wrapped->id, expect(state, ERROR(15), "error")->id);
    wrapped = expect(state,
                     "{\"log\":\"{\\\"@level\\\":\\\"error\\\",\\\"@message\\\":\\\"No\\\"}\\n\","
                     "\"time\":\"2024-05-06T07:08:09.5Z\"}\n",
                     "error");
    assert_string_equal(timestamp_format(wrapped->time).text, "2024-05-06T07:08:09.500Z");
}

static int tear_down(void **state)
{
    arena_free(*state);
    return 0;
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_life_gives_its_events_with_the_job_in_hand),
        cmocka_unit_test(either_line_alone_starts_a_job),
        cmocka_unit_test(dotted_keys_and_both_offsets_are_read),
        cmocka_unit_test(dress_does_not_change_an_event),
        cmocka_unit_test(the_name_is_the_given_one_then_the_logged_one_the_id_and_the_host),
        cmocka_unit_test(a_start_under_a_new_id_ends_the_trouble_of_the_old),
        cmocka_unit_test(an_agent_that_cannot_register_has_not_started),
        cmocka_unit_test(a_failed_job_is_one_event_and_never_finishes),
        cmocka_unit_test(harmless_and_foreign_lines_say_nothing),
        cmocka_unit_test(free_text_reaches_no_event),
        cmocka_unit_test(the_beginning_of_a_huge_line_still_counts),
        cmocka_unit_test(identities_are_stable_and_distinct),
        cmocka_unit_test(the_order_of_lines_breaks_a_tie),
        cmocka_unit_test(a_line_without_a_time_takes_the_last_one_or_now),
        cmocka_unit_test(a_crash_has_the_job_and_a_key_that_outlives_it),
        cmocka_unit_test(a_start_is_presumed_only_of_a_silent_agent),
        cmocka_unit_test(an_agent_that_goes_on_waiting_has_recovered_unless_it_relapses),
        cmocka_unit_test(dockers_json_file_is_read_as_what_it_wraps),
    };
    return cmocka_run_group_tests(tests, set_up, tear_down);
}
