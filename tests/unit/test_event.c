/* Events and notices: their limits, their titles, and their JSON. */
#include <string.h>

#include "arena_test.h"
#include "tfbell/rules/notice.h"

#define NOW INT64_C(1714979289000)

/* Every member, in the order of writing. */
#define EVERYTHING                                                                              \
    "{\"kind\":\"drift.detected\",\"severity\":\"critical\",\"time\":\"2024-05-06T07:08:09Z\"," \
    "\"id\":\"i\",\"source\":\"s\",\"trigger\":\"t\",\"status\":\"st\",\"organization\":\"o\"," \
    "\"project\":\"p\",\"workspace\":\"w\",\"run_id\":\"r\",\"phase\":\"ph\",\"actor\":\"a\","  \
    "\"title\":\"ti\",\"message\":\"m\",\"url\":\"u\",\"problem\":\"pr\",\"team\":\"web\","     \
    "\"resolves\":[\"re\"],"                                                                    \
    "\"drift\":true,\"tags\":[\"Team:web\"],\"counts\":{\"add\":0,\"drifted\":2},"              \
    "\"resources\":[{\"address\":\"a.b\",\"type\":\"a\",\"action\":\"update\","                 \
    "\"attributes\":[\"ami\"],\"outside\":true}],\"labels\":{\"k\":\"v\"}}"

static struct tf_event event_from(struct arena *arena, const char *json)
{
    struct tf_event event = tf_event_of(KIND_OTHER);
    struct error error;
    if (!tf_event_read(arena, json_parse_stored(arena, json), &event, &error))
        fail_msg("%s", error.text);
    return event;
}

static const char *json_of(struct arena *arena, const struct tf_event *event)
{
    struct buffer out = {0};
    tf_event_write(&out, NULL, event);
    return buffer_finish(&out, arena);
}

static void a_copy_has_every_field_and_outlives_its_original(void **state)
{
    struct arena *brief = arena_new();
    struct tf_event original = event_from(brief, EVERYTHING);
    struct tf_event copy = tf_event_copy(*state, &original);
    arena_free(brief);
    assert_string_equal(json_of(*state, &copy), EVERYTHING);
    assert_string_equal(copy.tags.items[0], "Team:web");
}

static void changing_a_fork_leaves_the_original_alone(void **state)
{
    struct tf_event original = event_from(*state, EVERYTHING);
    struct tf_event fork = tf_event_fork(*state, &original);
    pairs_set(*state, &fork.labels, "k", "changed");
    fork.tags.items[0] = fork.resolves.items[0] = "changed";
    fork.resources.items[0].attributes.items[0] = "changed";
    assert_string_equal(json_of(*state, &original), EVERYTHING);
}

static void only_the_brief_form_leaves_out_what_is_unknown(void **state)
{
    struct tf_event event = tf_event_of(KIND_RUN_FAILED);
    struct buffer out = {0};
    tf_event_write_brief(&out, NULL, &event);
    assert_string_equal(
        buffer_finish(&out, *state),
        "{\"kind\":\"run.failed\",\"severity\":\"error\",\"time\":\"1970-01-01T00:00:00Z\"}");
    assert_contains(json_of(*state, &event), "\"workspace\":null");
    assert_contains(json_of(*state, &event), "\"tags\":[],\"counts\":{}");
}

static void a_wrong_member_is_named(void **state)
{
    static const struct pair cases[] = {
        {"kind", "\"run.faild\""}, {"severity", "\"high\""}, {"time", "\"2024-05-06\""},
        {"workspace", "[]"},       {"tags", "[1]"},          {"counts", "{\"add\":-1}"},
        {"resources", "[{}]"},     {"labels", "{\"k\":{}}"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct tf_event event = tf_event_of(KIND_OTHER);
        struct error error;
        const char *json = arena_printf(*state, "{\"%s\":%s}", cases[i].name, cases[i].value);
        assert_false(tf_event_read(*state, json_parse_stored(*state, json), &event, &error));
        assert_contains(error.text, arena_printf(*state, "\"%s\" must be", cases[i].name));
    }
}

static struct tf_event admitted(struct arena *arena, const char *source, const char *json)
{
    struct tf_event event = event_from(arena, json);
    tf_event_admit(arena, &event, source, "identity", NOW);
    return event;
}

static void admission_overrules_what_is_not_the_senders_to_say(void **state)
{
    struct tf_event event = admitted(*state, "one", EVERYTHING);
    assert_string_equal(event.source, "one");
    assert_string_equal(event.id, admitted(*state, "one", "{}").id);
    assert_string_not_equal(event.id, admitted(*state, "two", "{}").id);
    assert_true(!event.problem && event.resolves.count == 0);

    assert_int_equal(admitted(*state, "s", "{}").time, NOW);
    assert_int_equal(admitted(*state, "s", "{\"time\":\"2999-01-01T00:00:00Z\"}").time, NOW);
    assert_int_equal(admitted(*state, "s", "{\"time\":\"1970-01-01T00:00:01Z\"}").time, 1000);
    assert_null(admitted(*state, "s", "{\"url\":\"javascript:alert(1)\"}").url);
    assert_string_equal(admitted(*state, "s", "{\"url\":\" HTTPS://a\"}").url, "HTTPS://a");
    assert_string_equal(admitted(*state, "s", "{\"workspace\":\" a\\r\\nb\"}").workspace, "a b");
    assert_null(admitted(*state, "s", "{\"workspace\":\" \"}").workspace);
}

static void admission_cuts_to_size_but_keeps_the_true_count(void **state)
{
    struct tf_event event = tf_event_of(KIND_DRIFT_DETECTED);
    event.workspace = event.message = event.url = arena_printf(*state, "https://%09000d", 0);
    for (int i = 0; i < 1200; i++) {
        const char *name = arena_printf(*state, "n%d", i);
        ARRAY_ADD(*state, &event.resources)->address = name;
        strings_add(*state, &event.tags, name);
        *ARRAY_ADD(*state, &event.labels) = (struct pair){name, name};
    }
    tf_event_admit(*state, &event, "s", "identity", NOW);
    assert_int_equal(strlen(event.workspace), 256);
    assert_int_equal(strlen(event.message), 8000);
    assert_null(event.url);
    assert_int_equal(event.tags.count, 100);
    assert_int_equal(event.labels.count, 50);
    assert_int_equal(event.resources.count, 1000);
    assert_int_equal(event.counts[COUNT_DRIFTED], 1200);
}

static void a_headline_says_what_happened_and_where(void **state)
{
    static const struct pair cases[] = {
        {EVERYTHING, "Drift detected in o/w: 2 resources"},
        {"{\"kind\":\"run.failed\"}", "Run failed"},
        {"{\"kind\":\"run.failed\",\"phase\":\"apply\",\"workspace\":\"w\"}", "Apply failed in w"},
        {"{\"kind\":\"agent.crashed\",\"workspace\":\"w\",\"labels\":{\"agent\":\"a\\nb\"}}",
         "Agent crashed on agent a b"},
        {"{\"kind\":\"cluster.warning\",\"labels\":{\"reason\":\"BackOff\",\"object\":\"api\","
         "\"namespace\":\"web\",\"object_kind\":\"Pod\"}}",
         "BackOff on Pod web/api"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct tf_event event = event_from(*state, cases[i].name);
        assert_string_equal(tf_event_headline(*state, &event), cases[i].value);
    }
}

#define BRIEF "{\"kind\":\"run.failed\",\"severity\":\"error\",\"time\":\"2024-05-06T07:08:09Z\"}"

/* A queue can outlast an upgrade, so this text must stay readable. */
static void a_stored_notice_keeps_every_field(void **state)
{
    const char *stored =
        "{\"id\":\"i\",\"form\":\"digest\",\"rule\":\"r\",\"event\":" BRIEF ",\"title\":\"ti\","
        "\"text\":\"te\",\"mentions\":[\"here\"],\"opens\":\"o\",\"since\":5,\"update\":true,"
        "\"closes\":[{\"key\":\"k\",\"kind\":\"drift.detected\",\"title\":\"t\",\"since\":4,"
        "\"presumed\":true}],\"appeared\":[\"a\"],\"fixed\":[\"f\"],\"total\":3,"
        "\"members\":[{\"state\":\"cleared\",\"event\":" BRIEF
        "}],\"always\":true,\"test\":true,\"quiet\":true,\"queued\":6,\"spooled\":true,"
        "\"replayed\":true,"
        "\"instead_of\":\"d\",\"reason\":\"why\"}";
    struct notice notice;
    struct error error;
    assert_true(notice_decode(*state, stored, &notice, &error));
    assert_int_equal(notice.form, NOTICE_DIGEST);
    assert_int_equal(notice.members.items[0].state, MEMBER_CLEARED);
    assert_string_equal(notice_encode(*state, &notice), stored);
}

static void a_damaged_notice_is_refused(void **state)
{
    static const char *const cases[] = {
        "",
        "[]",
        "{\"id\":\"i\",\"ev",
        "{\"id\":\"i\"}",
        ("{\"event\":" BRIEF "}"),
        ("{\"id\":\"i\",\"event\":" BRIEF ",\"members\":[1]}"),
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct notice notice;
        struct error error;
        assert_false(notice_decode(*state, cases[i], &notice, &error));
        assert_contains(error.text, "damaged");
    }
}

static void a_summary_has_the_worst_severity_and_every_mention(void **state)
{
    struct notice notices[] = {
        {.id = "a", .event = tf_event_of(KIND_DRIFT_DETECTED), .opens = "drift"},
        {.id = "b", .event = event_from(*state, BRIEF), .form = NOTICE_REMINDER},
        {.id = "c", .event = tf_event_of(KIND_RUN_APPLIED)},
    };
    ARRAY_ADD(*state, &notices[2].closes)->key = "run";
    strings_add(*state, &notices[0].mentions, "here");
    strings_add(*state, &notices[1].mentions, "U1");
    strings_add(*state, &notices[1].mentions, "here");

    struct notice summary = notice_summarize(*state, notices, COUNT_OF(notices));
    assert_int_equal(summary.total, 3);
    assert_int_equal(summary.event.severity, SEVERITY_ERROR);
    assert_int_equal(summary.event.time, NOW);
    assert_string_equal(strings_join(*state, &summary.mentions, " "), "here U1");
    assert_int_equal(summary.members.items[0].state, MEMBER_NEW);
    assert_int_equal(summary.members.items[1].state, MEMBER_STILL_OPEN);
    assert_int_equal(summary.members.items[2].state, MEMBER_CLEARED);
    assert_string_not_equal(summary.id, notice_summarize(*state, notices, 2).id);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        ARENA_TEST(a_copy_has_every_field_and_outlives_its_original),
        ARENA_TEST(changing_a_fork_leaves_the_original_alone),
        ARENA_TEST(only_the_brief_form_leaves_out_what_is_unknown),
        ARENA_TEST(a_wrong_member_is_named),
        ARENA_TEST(admission_overrules_what_is_not_the_senders_to_say),
        ARENA_TEST(admission_cuts_to_size_but_keeps_the_true_count),
        ARENA_TEST(a_headline_says_what_happened_and_where),
        ARENA_TEST(a_stored_notice_keeps_every_field),
        ARENA_TEST(a_damaged_notice_is_refused),
        ARENA_TEST(a_summary_has_the_worst_severity_and_every_mention),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
