/* JSON in and out. */
#include <string.h>

#include "arena_test.h"
#include "tfbell/base/json.h"

#define BAD "\xEF\xBF\xBD"

static const cJSON *parse(struct arena *arena, const char *text, size_t length)
{
    struct error error;
    const cJSON *value = json_parse(arena, text, length, &error);
    if (!value)
        fail_msg("%s", error.text);
    return value;
}
#define PARSE(arena, literal) parse(arena, literal, sizeof(literal) - 1)

static void a_fault_is_named_and_placed(void **state)
{
    static const struct pair cases[] = {
        {" \n", "it is empty"},
        {"{\"a\":1,}", "a trailing comma at line 1, column 7"},
        {"{\n \"a\": 1,\n}\n", "a trailing comma at line 2, column 8"},
        {"[{\"a\":1,}]", "a trailing comma at line 1, column 8"},
        {"[1, ]", "a trailing comma at line 1, column 3"},
        {"{\"a\":1,", "it ends too soon at line 1, column 8"},
        {"[[1]\n", "it ends too soon at line 2, column 1"},
        {"{\"a\":\"cut sho", "it ends too soon at line 1, column 14"},
        {"{]", "a syntax error at line 1"},
        {"[1,\n secret, \"cut", "a syntax error at line 2, column 2"},
        {"\"\\u12\"", "a malformed escape at line 1, column 2"},
        {"{} {}", "more text after the first value at line 1, column 4"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct error error;
        assert_null(json_parse(*state, cases[i].name, strlen(cases[i].name), &error));
        assert_contains(error.text, cases[i].value);
        assert_lacks(error.text, "secret");
    }
}

static void bad_text_is_repaired_and_never_cut_short(void **state)
{
    assert_string_equal(PARSE(*state, "\"x\\u0000y\0z\xFF\"")->valuestring,
                        "x" BAD "y" BAD "z" BAD);
    assert_string_equal(PARSE(*state, "\"\\ud83d\\ud83d\\udd14\\udd14\"")->valuestring,
                        BAD "🔔" BAD);
    assert_string_equal(PARSE(*state, "\"\\\\u0000\"")->valuestring, "\\u0000");
}

static void a_byte_order_mark_changes_nothing(void **state)
{
    assert_string_equal(PARSE(*state, "\xEF\xBB\xBF\"é\"\r\n")->valuestring, "é");
    assert_string_equal(PARSE(*state, "\xFF\xFE\"\0\xE9\0\"\0")->valuestring, "é");
}

static void nesting_is_capped(void **state)
{
    char text[2 * (JSON_MAX_DEPTH + 1)];
    memset(text, '[', JSON_MAX_DEPTH + 1);
    memset(text + JSON_MAX_DEPTH + 1, ']', JSON_MAX_DEPTH + 1);
    struct error error;
    parse(*state, text + 1, sizeof text - 2);
    assert_null(json_parse(*state, text, sizeof text, &error));
    assert_contains(error.text, "nested more than");
}

static void a_sequence_is_read_whole_or_not_at_all(void **state)
{
    const char *text = "{}\r\n\n[1]{} \n{";
    struct error error;
    assert_int_equal(
        cJSON_GetArraySize(json_parse_sequence(*state, text, strlen(text) - 1, &error)), 3);
    assert_null(json_parse_sequence(*state, text, strlen(text), &error));
    assert_contains(error.text, "it ends too soon at line 4");
}

static void a_member_of_the_wrong_type_is_absent(void **state)
{
    const cJSON *json =
        PARSE(*state, "{\"null\":null,\"empty\":\"\",\"text\":\"1\",\"no\":false,"
                      "\"big\":1e300,\"n\":-9007199254740991,\"list\":[\"a\",1,\"b\"]}");
    assert_null(json_get(json, "null"));
    assert_null(json_get(json, "TEXT"));
    assert_null(json_get(NULL, "text"));
    assert_null(json_get(json_array(json, "list"), "a"));
    assert_null(json_string(json, "empty"));
    assert_null(json_object(json, "list"));
    assert_int_equal(json_int(json, "text", 7), 7);
    assert_int_equal(json_int(json, "big", 7), 7);
    assert_int_equal(json_int(json, "n", 7), -9007199254740991);
    assert_false(json_bool(json, "no", true));
    assert_true(json_bool(json, "text", true));
    struct strings list = json_strings(*state, json, "list");
    assert_string_equal(strings_join(*state, &list, ""), "ab");
}

static void commas_and_escapes_place_themselves(void **state)
{
    struct buffer out = {0};
    json_open(&out, NULL, '{');
    json_put_optional(&out, "left out", NULL);
    json_put_string(&out, "k\"", "é\\\n\x1B{");
    json_open(&out, "list", '[');
    json_put_int(&out, NULL, -1);
    json_put_string(&out, NULL, NULL);
    json_put_strings(&out, NULL, &(struct strings){0});
    json_close(&out, ']');
    json_put_time(&out, "time", 0);
    json_put_tree(&out, "tree", PARSE(*state, "[ true ]"));
    json_close(&out, '}');
    buffer_add_char(&out, '\n');
    json_put_bool(&out, NULL, false);
    assert_string_equal(buffer_finish(&out, *state),
                        "{\"k\\\"\":\"é\\\\\\n\\u001b{\",\"list\":[-1,null,[]],"
                        "\"time\":\"1970-01-01T00:00:00Z\",\"tree\":[true]}\nfalse");
}

/* The writer looks at eight bytes at a time. */
static void every_character_survives_at_every_place_in_a_word(void **state)
{
    for (char c = 1; c < 0x7F; c++) {
        for (int place = 0; place < 18; place++) {
            const char *text = arena_printf(*state, "%*sé%cé%*s", place, "", c, 17 - place, "");
            struct buffer out = {0};
            json_put_string(&out, NULL, text);
            for (size_t i = 0; i < out.length; i++)
                assert_true((unsigned char)out.data[i] >= ' ');
            assert_string_equal(cJSON_GetStringValue(json_parse_stored(*state, out.data)), text);
            buffer_free(&out);
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        ARENA_TEST(a_fault_is_named_and_placed),
        ARENA_TEST(bad_text_is_repaired_and_never_cut_short),
        ARENA_TEST(a_byte_order_mark_changes_nothing),
        ARENA_TEST(nesting_is_capped),
        ARENA_TEST(a_sequence_is_read_whole_or_not_at_all),
        ARENA_TEST(a_member_of_the_wrong_type_is_absent),
        ARENA_TEST(commas_and_escapes_place_themselves),
        ARENA_TEST(every_character_survives_at_every_place_in_a_word),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
