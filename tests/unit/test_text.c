/* UTF-8 text, small collections of it, and errors. */
#include <string.h>

#include "arena_test.h"
#include "tfbell/base/encoding.h"
#include "tfbell/base/error.h"
#include "tfbell/base/text.h"

#define BAD "\xEF\xBF\xBD"
#define BYTES(literal) literal, sizeof(literal) - 1

static const char *convert(struct arena *arena, void (*how)(struct buffer *, const char *, size_t),
                           const char *bytes, size_t length)
{
    struct buffer out = {0};
    how(&out, bytes, length);
    return buffer_finish(&out, arena);
}

static void repair_replaces_only_what_is_not_utf8(void **state)
{
    static const struct {
        const char *bytes;
        size_t length;
        const char *repaired;
    } cases[] = {
        {BYTES(""), ""},
        {BYTES("é€🔔\xED\x9F\xBF\xF4\x8F\xBF\xBF"), "é€🔔\xED\x9F\xBF\xF4\x8F\xBF\xBF"},
        {BYTES("x\0y"), "x" BAD "y"},
        {BYTES("caf\xE9 noir"), "caf" BAD " noir"},
        {BYTES("\xC0\xAF"), BAD BAD},                 /* overlong */
        {BYTES("\xE0\x9F\xBF"), BAD BAD BAD},         /* overlong */
        {BYTES("\xF0\x8F\xBF\xBF"), BAD BAD BAD BAD}, /* overlong */
        {BYTES("\xED\xA0\x80"), BAD BAD BAD},         /* a surrogate */
        {BYTES("\xF4\x90\x80\x80"), BAD BAD BAD BAD}, /* beyond Unicode */
        {"x€", 3, "x" BAD BAD},                       /* cut short */
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        assert_string_equal(convert(*state, text_repair, cases[i].bytes, cases[i].length),
                            cases[i].repaired);
        assert_int_equal(text_is_clean(cases[i].bytes, cases[i].length),
                         !strstr(cases[i].repaired, BAD));
    }
}

static void utf16_is_read_in_either_byte_order(void **state)
{
    static const struct {
        const char *bytes;
        size_t length;
        const char *text;
    } cases[] = {
        {BYTES("\xFF\xFE\xE9\0\x3D\xD8\x14\xDD"), "é🔔"},
        {BYTES("\xFE\xFF\x20\xAC\xD8\x3D\0x"), "€" BAD "x"},
        {BYTES("\xEF\xBB\xBFé"), "é"},
        {BYTES("\xEF\xBF\xBDx"), BAD "x"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        assert_string_equal(convert(*state, encoding_to_utf8, cases[i].bytes, cases[i].length),
                            cases[i].text);
        struct decoder decoder = {0};
        struct buffer out = {0};
        for (size_t at = 0; at < cases[i].length; at++)
            decoder_feed(&decoder, &out, cases[i].bytes + at, 1);
        decoder_free(&decoder);
        assert_string_equal(buffer_finish(&out, *state), cases[i].text);
    }
    assert_string_equal(convert(*state, encoding_to_utf8, "\xFF\xFE", 1), "\xFF");
}

static void shortening_keeps_to_the_limit_and_to_whole_characters(void **state)
{
    const char *text = "aé€🔔z";
    assert_null(text_shorten(*state, NULL, 5));
    assert_string_equal(text_shorten(*state, text, 11), text);
    assert_string_equal(text_shorten(*state, text, 10), "aé€…");
    assert_string_equal(text_shorten(*state, text, 8), "aé…");
    assert_string_equal(text_shorten(*state, text, 3), "…");
    assert_string_equal(text_shorten(*state, text, 2), "");
    static const size_t fits[] = {0, 1, 1, 3, 3, 3, 6, 6, 6, 6, 10, 11, 11};
    for (size_t limit = 0; limit < COUNT_OF(fits); limit++)
        assert_int_equal(text_fit(text, limit), fits[limit]);
}

static void one_line_has_no_breaks_and_no_controls(void **state)
{
    assert_null(text_one_line(*state, NULL));
    assert_string_equal(text_one_line(*state, " \t\r\n"), "");
    assert_string_equal(text_one_line(*state, "\n w\r\n\x1B[x\x7Fy\xC2\x85z\xE2\x80\xA8©… "),
                        "w [x y z ©…");
}

static void the_nearest_word_is_offered_only_if_it_is_near(void **state)
{
    static const char *const words[] = {"to", "stop", "storm", "workspace", "organization"};
    static const struct pair cases[] = {
        {"workspce", "workspace"},
        {"WORKSPACE", "workspace"},
        {"sotp", "stop"},
        {"strom", "storm"},
        {"org", "organization"},
        {"or", NULL},
        {"team", NULL},
        {"", NULL},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_string_equal(text_or(text_nearest(cases[i].name, words, COUNT_OF(words)), "-"),
                            text_or(cases[i].value, "-"));
    assert_null(text_nearest(arena_printf(*state, "%500s", "stop"), words, COUNT_OF(words)));
    assert_null(text_nearest("stop", NULL, 0));
}

static void null_is_a_value_of_its_own(void **state)
{
    assert_true(text_equal(NULL, NULL));
    assert_false(text_equal(NULL, ""));
    assert_false(text_starts_with(NULL, ""));
    assert_false(text_ends_with(NULL, ""));
    assert_false(text_ends_with("b", "ab"));
    assert_true(text_ends_with("ab", "b"));
    assert_string_equal(text_or("", "else"), "else");
}

static void percent_encoding_leaves_only_what_is_unreserved(void **state)
{
    struct buffer out = {0};
    text_add_percent_encoded(&out, "aZ9-._~ /%é");
    assert_string_equal(buffer_finish(&out, *state), "aZ9-._~%20%2F%25%C3%A9");
}

static void collections_add_replace_and_sort(void **state)
{
    struct strings strings = {0};
    strings_sort(&strings);
    assert_string_equal(strings_join(*state, &strings, ","), "");
    strings_add(*state, &strings, "b");
    strings_add_once(*state, &strings, "a");
    strings_add_once(*state, &strings, "b");
    strings_sort(&strings);
    assert_string_equal(strings_join(*state, &strings, ", "), "a, b");

    struct pairs pairs = {0};
    pairs_set(*state, &pairs, "name", "old");
    pairs_set(*state, &pairs, "name", "new");
    pairs_set(*state, &pairs, "name", NULL);
    assert_int_equal(pairs.count, 1);
    assert_string_equal(pairs_get(&pairs, "name"), "new");
    assert_null(pairs_get(&pairs, "other"));
}

static void an_error_gains_context_and_is_cut_between_characters(void **state)
{
    struct error error;
    assert_false(error_set(&error, "line %d", 3));
    assert_false(error_prefix(&error, "in %s", "f"));
    assert_string_equal(error.text, "in f: line 3");
    error_set(&error, "%*s€", (int)sizeof error.text - 2, "");
    assert_int_equal(strlen(error.text), sizeof error.text - 2);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        ARENA_TEST(repair_replaces_only_what_is_not_utf8),
        ARENA_TEST(utf16_is_read_in_either_byte_order),
        ARENA_TEST(shortening_keeps_to_the_limit_and_to_whole_characters),
        ARENA_TEST(one_line_has_no_breaks_and_no_controls),
        ARENA_TEST(the_nearest_word_is_offered_only_if_it_is_near),
        ARENA_TEST(null_is_a_value_of_its_own),
        ARENA_TEST(percent_encoding_leaves_only_what_is_unreserved),
        ARENA_TEST(collections_add_replace_and_sort),
        ARENA_TEST(an_error_gains_context_and_is_cut_between_characters),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
