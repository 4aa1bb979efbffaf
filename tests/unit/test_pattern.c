/* Globs and regular expressions. */
#include <fnmatch.h>
#include <string.h>

#include "rule_text.h"
#include "rules/match/pattern.h"
#include "unit.h"

static enum match_result try(void **state, const char *text, const char *value)
{
    struct error error;
    const struct pattern *pattern =
        pattern_compile(((struct rule_text *)*state)->arena, text, &error);

    if (!pattern)
        fail_msg("%s", error.text);
    return pattern_test(pattern, value);
}

static char *repeated(void **state, char c, size_t count)
{
    return memset(arena_alloc(((struct rule_text *)*state)->arena, count + 2), c, count);
}

static void matches_as_documented(void **state)
{
    static const struct {
        const char *pattern, *value;
        bool matches;
    } cases[] = {
        {"prod", "PROD", true},
        {"prod", "nonprod", false},
        {"prod", "prod-eu", false},
        {"prod-*", "Prod-", true},
        {"*-prod", "a-prod-prod", true},
        {"a[0].b", "a[0].b", true},
        {"a[0-9]", "a1", false},
        {"caf?", "café", true},
        {"caf??", "café", false},
        {"*fail*", "one\nFAILED\ntwo", true},
        {"MÜNCHEN-*", "münchen-1", true},
        {"ü.[", "Ü.[", true},
        {"ü.", "üx", false},
        {"/var/*", "/var/log", true},
        {"/prod/", "nonprod-1", true},
        {"/prod/", "PROD", false},
        {"/prod/i", "PROD", true},
        {"/^(core)-(\\d+)$/", "core-12", true},
        {"/^a/b.$/", "a/bé", true},
    };

    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        if (try(state, cases[i].pattern, cases[i].value) !=
            (cases[i].matches ? MATCH_YES : MATCH_NO))
            fail_msg("%s against %s", cases[i].pattern, cases[i].value);
    }
}

/* Spells `number` with the alphabet's letters as digits, so that counting gives every word. */
static const char *spell(struct arena *arena, unsigned number, const char *const *alphabet,
                         unsigned size)
{
    struct buffer word = {0};

    for (; number > 0; number = (number - 1) / size)
        buffer_add(&word, alphabet[(number - 1) % size]);
    return buffer_finish(&word, arena);
}

static void every_short_glob_agrees_with_fnmatch(void **state)
{
    static const char *const plain[] = {"a", "b", "*", "?"};
    static const char *const accented[] = {"a", "é", "*", "?"};
    struct arena *arena = ((struct rule_text *)*state)->arena;
    struct error error;

    for (unsigned g = 1; g < 1365; g++) {
        const char *glob = spell(arena, g, plain, 4);
        const struct pattern *unicode =
            pattern_compile(arena, spell(arena, g, accented, 4), &error);
        for (unsigned v = 0; v < 63; v++) {
            const char *value = spell(arena, v, plain, 2);
            enum match_result expected = fnmatch(glob, value, 0) == 0 ? MATCH_YES : MATCH_NO;
            if (try(state, glob, value) != expected ||
                pattern_test(unicode, spell(arena, v, accented, 2)) != expected)
                fail_msg("%s against %s", glob, value);
        }
    }
}

static void many_stars_do_not_explode(void **state)
{
    const char *value = repeated(state, 'a', 8000);

    assert_int_equal(try(state, "*a*a*a*a*a*a*a*a*a*a*a*b", value), MATCH_NO);
    assert_int_equal(try(state, "*a*a*a*a*a*a*a*a*a*a*a*é", value), MATCH_NO);
}

static void a_runaway_expression_is_unsure(void **state)
{
    char *value = repeated(state, 'a', 60);

    value[60] = '!';
    assert_int_equal(try(state, "/^(a+)+$/", value), MATCH_UNSURE);
    assert_int_equal(try(state, "/b/", repeated(state, 'a', 20000)), MATCH_UNSURE);
}

static void outgrowing_the_jit_stack_still_matches(void **state)
{
    assert_int_equal(try(state, "/^(a|b)*$/", repeated(state, 'a', 8000)), MATCH_YES);
}

static void refuses_what_cannot_be_meant(void **state)
{
    const char *const cases[][2] = {
        {"/ab(c/", "missing closing parenthesis at offset 4"},
        {"//", "is empty"},
        {"/^prod", "must end in /"},
        {repeated(state, 'a', 5000), "at most 4096 bytes"},
    };
    struct error error;

    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        assert_null(pattern_compile(((struct rule_text *)*state)->arena, cases[i][0], &error));
        assert_contains(error.text, cases[i][1]);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        RULE_TEST(matches_as_documented),
        RULE_TEST(every_short_glob_agrees_with_fnmatch),
        RULE_TEST(many_stars_do_not_explode),
        RULE_TEST(a_runaway_expression_is_unsure),
        RULE_TEST(outgrowing_the_jit_stack_still_matches),
        RULE_TEST(refuses_what_cannot_be_meant),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
