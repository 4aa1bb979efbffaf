/* The pure parts of enrichment: excerpts and enrichments. */
#include <string.h>

#include "gateway/tfc/enrich/enrichment.h"
#include "gateway/tfc/enrich/excerpt.h"
#include "unit.h"

static int make_arena(void **state)
{
    *state = arena_new();
    return 0;
}

static int free_arena(void **state)
{
    arena_free(*state);
    return 0;
}

static const char *read_in_pieces(struct arena *arena, const char *log, size_t piece)
{
    struct excerpt_reader reader = {0};
    for (size_t at = 0, length = strlen(log); at < length; at += piece)
        if (!excerpt_feed(&reader, log + at, length - at < piece ? length - at : piece))
            break;
    const char *errors = excerpt_finish(&reader, arena);
    excerpt_free(&reader);
    return errors;
}

static void assert_errors(struct arena *arena, const char *log, const char *expected)
{
    static const size_t pieces[] = {1, 7, 1 << 20};
    for (size_t i = 0; i < COUNT_OF(pieces); i++)
        assert_string_equal(text_or(read_in_pieces(arena, log, pieces[i]), "(none)"), expected);
}

#define RULE "\033[31m│\033[0m \033[0m"
#define EXPECTED \
    "Error: Bad size\n  with aws_db.main,\n  on main.tf line 12\nTerraform wants a number."

static void a_coloured_log_loses_its_colours_snippets_and_plan(void **state)
{
    assert_errors(*state,
                  "\002Terraform v1.9.8\r\n  + password = \"plan-value\"\r\n"
                  "╷\n" RULE "Warning: Old\n" RULE "Of no interest.\n╵\n"
                  "\033[31m╷\033[0m\n" RULE "\033[1m\033[31mError: \033[0mBad size\033[0m\r\n" RULE
                  "\n" RULE "  with aws_db.main,\n" RULE
                  "  on main.tf line 12, in resource \"aws_db\" \"main\":\n" RULE
                  "  12:   size = \"source-value\"\n" RULE "    ├────────────\n" RULE
                  "    │ var.size is \"variable-value\"\n" RULE "\n" RULE
                  "Terraform wants a number.\n\033[31m╵\033[0m\nOutputs: value\n\003",
                  EXPECTED);
}

static void so_does_one_without_colour(void **state)
{
    assert_errors(*state,
                  "      Error: in a heredoc\n\nError: Bad size\n\n  with aws_db.main,\n"
                  "  on main.tf line 12:\n  12:   size = \"source-value\"\n\n"
                  "Terraform wants a number.\nOperation failed: exit 1\003",
                  EXPECTED);
}

static void a_json_log_gives_the_same(void **state)
{
    assert_errors(*state,
                  "{\"@level\":\"warn\",\"diagnostic\":{\"severity\":\"warning\","
                  "\"summary\":\"No error\"}}\n"
                  "{\"@level\":\"error\",\"diagnostic\":{\"severity\":\"error\",\"summary\":"
                  "\"Bad size\",\"detail\":\"\\u001b[1mTerraform wants a number.\\n\",\"address\":"
                  "\"aws_db.main\",\"range\":{\"filename\":\"main.tf\",\"start\":{\"line\":12}},"
                  "\"snippet\":{\"code\":\"source-value\"}}}\n{\"@level\":\"error\", cut sh",
                  EXPECTED);
}

static void without_an_error_only_the_runners_verdict_is_shown(void **state)
{
    assert_errors(*state, "value\nSetup failed: no module\nvalue\n", "Setup failed: no module");
    assert_errors(*state, "value\n\xff\033[\n\033", "(none)");
    assert_errors(*state, "", "(none)");
}

static void a_line_is_kept_whole_or_not_at_all(void **state)
{
    assert_errors(*state, arena_printf(*state, "Error: A\n%0100000d\nB", 7), "Error: A\nB");
}

static void reading_stops_at_enough_and_showing_at_500(void **state)
{
    struct excerpt_reader reader = {0};
    const char *line = "Error: ééééééééééééééééééééééé\n";
    size_t lines = 0;
    while (lines < 10000 && excerpt_feed(&reader, line, strlen(line)))
        lines++;
    assert_in_range(lines, 100, 1000);
    const char *shown = excerpt_for_show(*state, NULL, excerpt_finish(&reader, *state));
    assert_in_range(strlen(shown), EXCERPT_MAX - 4, EXCERPT_MAX);
    assert_true(text_is_clean(shown, strlen(shown)));
    excerpt_free(&reader);
}

static struct tf_event event_of(enum kind kind)
{
    struct tf_event event = tf_event_of(kind);
    event.id = "evt_1";
    event.source = "tfc";
    event.organization = "acme";
    event.workspace = "prod-db";
    *(kind_is_run(kind) ? &event.run_id : &event.assessment_id) = "id-1";
    return event;
}

static struct enrichment enrichment_of(struct arena *arena, struct tf_event event, bool excerpts)
{
    struct enrichment enrichment;
    struct error error;
    assert_true(enrichment_decode(arena, arrival_encode(arena, &(struct arrival){.event = event}),
                                  &enrichment, &error));
    enrichment_heed(&enrichment, &(struct tfc_settings){.excerpts = excerpts});
    return enrichment;
}

static void assert_awaits(struct arena *arena, struct tf_event event, bool excerpts, unsigned parts)
{
    struct enrichment enrichment = enrichment_of(arena, event, excerpts);
    assert_int_equal(enrichment_awaited(&enrichment), parts);
}

enum {
    WORKSPACE = 1 << PART_WORKSPACE,
    RUN = 1 << PART_RUN,
    ERROR = 1 << PART_ERROR,
    RESOURCES = 1 << PART_RESOURCES
};

static void each_kind_asks_only_for_what_it_needs(void **state)
{
    assert_awaits(*state, event_of(KIND_RUN_PLANNING), true, WORKSPACE);
    assert_awaits(*state, event_of(KIND_RUN_APPLIED), true, WORKSPACE | RUN);
    assert_awaits(*state, event_of(KIND_RUN_FAILED), false, WORKSPACE | RUN);
    assert_awaits(*state, event_of(KIND_RUN_FAILED), true, WORKSPACE | RUN | ERROR);
    assert_awaits(*state, event_of(KIND_DRIFT_DETECTED), true, WORKSPACE | RESOURCES);
    assert_awaits(*state, event_of(KIND_ASSESSMENT_FAILED), true, WORKSPACE | ERROR);
    assert_awaits(*state, event_of(KIND_WORKSPACE_DELETED), true, 0);
}

static void what_a_poll_brought_is_not_asked_for_again(void **state)
{
    struct tf_event failure = event_of(KIND_RUN_FAILED);
    failure.described = true;
    failure.phase = "apply";
    assert_awaits(*state, failure, false, 0);
    assert_awaits(*state, failure, true, ERROR);
}

static void gaps_survive_a_queue_and_are_put_into_words(void **state)
{
    struct enrichment enrichment = enrichment_of(*state, event_of(KIND_RUN_FAILED), true), read;
    enrichment.gaps[PART_RUN] = enrichment.gaps[PART_ERROR] =
        gap_after(&(struct tfc_reply){.status = 404});
    enrichment.gaps[PART_WORKSPACE] = gap_after(&(struct tfc_reply){.status = 503});
    struct error error;
    assert_true(enrichment_decode(*state, enrichment_encode(*state, &enrichment), &read, &error));
    assert_int_equal(enrichment_awaited(&read), WORKSPACE);
    assert_string_equal(enrichment_describe_gaps(*state, &read),
                        "no workspace facts: the API failed; "
                        "no run facts, error text: not found, or the token may not read it");
    assert_false(enrichment_decode(*state, "{\"arrival\":", &read, &error));
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, make_arena, free_arena)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(a_coloured_log_loses_its_colours_snippets_and_plan),
        TEST(so_does_one_without_colour),
        TEST(a_json_log_gives_the_same),
        TEST(without_an_error_only_the_runners_verdict_is_shown),
        TEST(a_line_is_kept_whole_or_not_at_all),
        TEST(reading_stops_at_enough_and_showing_at_500),
        TEST(each_kind_asks_only_for_what_it_needs),
        TEST(what_a_poll_brought_is_not_asked_for_again),
        TEST(gaps_survive_a_queue_and_are_put_into_words),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
