/* Placeholders. */
#include "rule_text.h"
#include "tfbell/rules/template.h"
#include "unit.h"

static void fills_every_sort_of_field(void **state)
{
    struct arena *arena = ((struct rule_text *)*state)->arena;
    struct tf_event event = tf_event_of(KIND_DRIFT_DETECTED);

    event.workspace = "prod-db";
    event.time = 86400000;
    event.counts[COUNT_DRIFTED] = 0;
    strings_add(arena, &event.tags, "Team:db");
    strings_add(arena, &event.tags, "team:web");
    pairs_set(arena, &event.labels, "pool", "blue");
    assert_string_equal(
        template_text(arena,
                      "{{ workspace }}|{{kind}}|{{severity}}|{{drift}}|{{time}}|{{counts.drifted}}|"
                      "{{tag.team}}|{{tags}}|{{labels.pool}}",
                      &event),
        "prod-db|drift.detected|warning|true|1970-01-02T00:00:00Z|0|db|Team:db, team:web|blue");
}

static void leaves_the_unknown_empty(void **state)
{
    struct tf_event event = tf_event_of(KIND_RUN_FAILED);

    assert_string_equal(template_text(((struct rule_text *)*state)->arena,
                                      "{{url}}{{time}}{{counts.add}}{{tag.a}}{{labels.b}}{{tags}}",
                                      &event),
                        "");
}

static void bounds_a_long_list(void **state)
{
    struct arena *arena = ((struct rule_text *)*state)->arena;
    struct tf_event event = tf_event_of(KIND_DRIFT_DETECTED);

    for (int i = 1; i <= 500; i++)
        ARRAY_ADD(arena, &event.resources)->address = arena_printf(arena, "r%d", i);
    assert_contains(template_text(arena, "{{resources}}", &event), "r19, r20 and 480 more");
}

static void as_value(struct buffer *out, const char *text)
{
    buffer_printf(out, "<%s>", text);
}

static void as_literal(struct buffer *out, const char *text)
{
    buffer_printf(out, "[%s]", text);
}

static void escapes_values_apart_and_never_fills_them_again(void **state)
{
    struct tf_event event = tf_event_of(KIND_RUN_FAILED);
    struct buffer out = {0};

    event.message = "{{kind}}";
    template_fill(&out, "a {{message}} b}}", &event, as_value, as_literal);
    assert_string_equal(buffer_text(&out), "[a ]<{{kind}}>[ b}}]");
    buffer_free(&out);
}

static void names_the_fault(void **state)
{
    static const char *const cases[][2] = {
        {"{{url}} {{workspce}}", "did you mean \"workspace\"?"},
        {"{{label.pool}}", "did you mean \"labels.pool\"?"},
        {"{{counts.drift}}", "did you mean \"counts.drifted\"?"},
        {"{{labels.}}", "unknown placeholder"},
        {"{{labels.pool | upper}}", "unknown placeholder"},
        {"{{}}", "unknown placeholder"},
        {"{{workspace}", "not closed"},
    };
    struct error error;

    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        assert_false(template_check(cases[i][0], &error));
        assert_contains(error.text, cases[i][1]);
    }
    assert_true(template_check("{a} {{tag.cost center}} }}", &error));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        RULE_TEST(fills_every_sort_of_field),
        RULE_TEST(leaves_the_unknown_empty),
        RULE_TEST(bounds_a_long_list),
        RULE_TEST(escapes_values_apart_and_never_fills_them_again),
        RULE_TEST(names_the_fault),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
