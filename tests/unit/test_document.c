/* YAML and JSON as people and programs write them, and what is said of each mistake. */
#include <string.h>

#include "tfbell/rules/document.h"
#include "unit.h"

static struct arena *arena;
static const char *report;

static const struct node *parse_bytes(const char *bytes, size_t length)
{
    struct diagnostics diagnostics = {.arena = arena, .file = "f"};
    struct buffer out = {0};
    const struct node *root = document_parse(arena, bytes, length, &diagnostics);
    diagnostics_format(&diagnostics, &out);
    report = buffer_finish(&out, arena);
    return root;
}

static const struct node *parse(const char *text)
{
    return parse_bytes(text, strlen(text));
}

static const struct node *parse_valid(const char *text)
{
    const struct node *root = parse(text);
    assert_string_equal(report, "");
    return root;
}

static const char *text_of(const struct node *map, const char *key)
{
    assert_non_null(node_get(map, key));
    return node_get(map, key)->text;
}

static void nodes_know_their_place(void **state)
{
    const struct node *list = node_get(parse_valid("a: 1\né:\n  - x\n  - [é, y]\n"), "é");
    const struct node *last = node_item(node_item(list, 1), 1);
    assert_string_equal(last->text, "y");
    assert_int_equal(last->at.line, 4);
    assert_int_equal(last->at.column, 9);
    assert_int_equal(node_length(last), 1);
    assert_ptr_equal(node_item(last, 0), last);
}

static void only_unquoted_words_are_null(void **state)
{
    const struct node *root = parse_valid("a:\nb: ~\nc: null\nd: 'null'\ne: ''\nf: !!str null\n");
    for (size_t i = 0; i < 6; i++)
        assert_int_equal(root->values[i]->is_null, i < 3);
}

static void own_keys_win_over_merged_ones_and_earlier_over_later(void **state)
{
    const struct node *map = node_get(
        parse_valid("x: &x {a: x, b: x}\ny: &y {b: y, c: y}\nm: {<<: [*x, *y], a: own}\n"), "m");
    assert_int_equal(map->count, 3);
    assert_string_equal(text_of(map, "a"), "own");
    assert_string_equal(text_of(map, "b"), "x");
    assert_string_equal(text_of(map, "c"), "y");
}

static void every_way_of_saving_gives_the_same_tree(void **state)
{
    static const char *const spellings[] = {
        "\xEF\xBB\xBFk: 🔔\r\nn: 1\r\n",
        "k: 🔔\rn: 1",
        "---\nk: 🔔 \t\n\t\nn: 1\n---\n",
        "\"k\": \"\\U0001F514\"\n\"n\": 1\n",
        "\t{\n\t\"k\":\t\"\\ud83d\\udd14\",\n\t\"n\":1\n}\n\t\n",
    };
    for (size_t i = 0; i < COUNT_OF(spellings); i++) {
        const struct node *root = parse_valid(spellings[i]);
        assert_string_equal(text_of(root, "k"), "🔔");
        assert_string_equal(text_of(root, "n"), "1");
    }
    assert_string_equal(text_of(parse_bytes("\xFF\xFEk\0:\0 \0\xE9\0", 10), "k"), "é");
    assert_string_equal(text_of(parse_bytes("\xFE\xFF\0k\0:\0 \0\xE9", 10), "k"), "é");
}

static void harmless_lookalikes_are_no_traps(void **state)
{
    parse_valid("a: # a comment\nb: #another\n  c: run {{x}} is “done”\nd: 5\u00A0km\n"
                "e: '#ops'\nf: '\\d+'\ng: https://h/#x\nh: ${A}\ni: |\n  {{x}} #1\n");
}

static void each_mistake_is_named_without_quoting_the_value(void **state)
{
    static const struct {
        const char *text, *message;
    } cases[] = {
        {"é: é\nchannel: #hush\n", "f:2:9: quote this: YAML takes # for"},
        {"to:\n  - #hush\n", "f:2:4: quote this: YAML takes # for"},
        {"to: [#hush]\nb: 1\n", "quote this: YAML takes # for"},
        {"a: Run #12 hush\n", "f:1:4: warning: YAML drops everything from the #"},
        {"a: *-hush\n", "f:1:4: quote this: YAML takes a leading *"},
        {"a: *.hush\n", "f:1:4: quote this: YAML takes a leading *"},
        {"a: [b, *]\n", "f:1:8: quote this: YAML takes a leading *"},
        {"a: !hush\n", "f:1:4: quote this: YAML takes a leading !"},
        {"a: [!hush]\n", "f:1:5: quote this: YAML takes a leading !"},
        {"a: &hush\n", "f:1:4: quote this: YAML takes a leading &"},
        {"a: >5\n", "f:1:4: quote this: YAML takes a leading >"},
        {"a: >=5\n", "f:1:4: quote this: YAML takes a leading >"},
        {"a: @hush\n", "f:1:4: quote this"},
        {"a: {{hush}}\n", "f:1:4: quote this: YAML takes {{"},
        {"a: {{hush}} failed\n", "f:1:4: quote this: YAML takes {{"},
        {"a: [team-{{hush}}]\n", "quote this: YAML takes {{"},
        {"a: [${hush}]\n", "quote this: inside [ ] or { }"},
        {"a: {b: ${file:/hush}}\n", "quote this: inside [ ] or { }"},
        {"a: \"hush\\d+\"\n", "quote this with 'single quotes'"},
        {"a: \"\\bhush\"\n", "quote this with 'single quotes'"},
        {"a: [x] hush\n", "quote this value as a whole"},
        {"a: hush: x\n", "f:1:8: unexpected colon"},
        {"a:\n\tb: hush\n", "f:2:1: there is a tab here"},
        {"a:\n  b: hush\n\tc: 1\n", "f:3:1: there is a tab here"},
        {"a:\n    b: 1\n  c: hush\n", "f:3:3: this line is not indented like"},
        {"a: 1\nb:hush\nc: 1\n", "f:2:1: expected \"key: value\""},
        {"a: 'hush\nb: 1\n", "f:1:4: this quote is never closed"},
        {"a: [hush\nb: 1\n", "that starts on line 1"},
        {"a: “hush”\n", "f:1:4: these are curly quotes"},
        {"a:\n\u00A0\u00A0b: hush\n", "f:2:1: this line has a no-break"},
        {"a: 1\nb:\u00A0hush\nc: 1\n", "f:2:1: this line has a no-break"},
        {"a:\u00A0hush\nb: 1\n", "f:1:1: this line has a no-break"},
        {"{\n  // hush\n  \"a\": 1\n}\n", "f:2:3: a comment starts with #"},
        {"```yaml\na: hush\n```\n", "f:1:1: this is a Markdown code fence"},
        {"a: hush\u200B\n", "f:1:4: this line has a no-break or zero-width"},
        {"a: \"hush\\0\"\n", "f:1:4: a value cannot hold a NUL"},
        {"a: 1\nb: hush\x1B\n", "f:2:8: there is a control character"},
        {"a: 1\nb: hush\xE9\n", "f:2:8: there is a NUL or a byte that is not UTF-8"},
        {"a: hush\na: hush\n", "f:2:1: repeated key \"a\"; it is already on line 1"},
        {"a: 1\n---\nb: hush\n", "f:2:1: a second document"},
        {"# hush\n", "f:1:1: the file is empty"},
        {"a: &x [*x]\n", "f:1:8: this alias is inside its own anchor"},
        {"a: {<<: hush}\n", "f:1:9: << takes a map"},
        {"[hush]: 1\n", "f:1:1: a key cannot be a list"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        parse(cases[i].text);
        assert_contains(report, cases[i].message);
        assert_lacks(report, "hush");
        assert_string_equal(strchr(report, '\n'), "\n"); /* and no false error follows from it */
    }
    assert_null(parse_bytes("a: b\0c\n", 7));
    assert_contains(report, "f:1:5: there is a NUL");
}

static void an_alias_bomb_is_refused(void **state)
{
    struct buffer text = {0};
    buffer_add(&text, "k0: &a0 [x, x]\n");
    for (int i = 1; i < 50; i++)
        buffer_printf(&text, "k%d: &a%d [*a%d, *a%d]\n", i, i, i - 1, i - 1);
    assert_null(parse(buffer_finish(&text, arena)));
    assert_contains(report, "more than 1000000 values");
}

static void depth_is_limited_through_aliases_too(void **state)
{
    struct buffer text = {0};
    buffer_add(&text, "k0: &a0 x\n");
    for (int i = 1; i <= DOCUMENT_MAX_DEPTH; i++)
        buffer_printf(&text, "k%d: &a%d [*a%d]\n", i, i, i - 1);
    assert_null(parse(buffer_finish(&text, arena)));
    assert_contains(report, "f:64:12: nested more than 64 levels");
}

static void huge_files_are_refused(void **state)
{
    char *brackets = arena_alloc(arena, DOCUMENT_MAX_BYTES + 1);
    memset(brackets, '[', DOCUMENT_MAX_BYTES + 1);
    assert_null(parse_bytes(brackets, DOCUMENT_MAX_BYTES + 1));
    assert_contains(report, "larger than 4 MiB");
    assert_null(parse_bytes(brackets, 100000));
    assert_contains(report, "nested more than 64 levels");
}

static void a_flood_of_errors_is_cut_short(void **state)
{
    struct buffer text = {0};
    for (int i = 0; i < 5000; i++)
        buffer_add(&text, "a: 1\n");
    parse(buffer_finish(&text, arena));
    assert_contains(report, "f:101:1: repeated key");
    assert_lacks(report, "f:102:");
    assert_contains(report, "only the first 100 are shown");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(nodes_know_their_place),
        cmocka_unit_test(only_unquoted_words_are_null),
        cmocka_unit_test(own_keys_win_over_merged_ones_and_earlier_over_later),
        cmocka_unit_test(every_way_of_saving_gives_the_same_tree),
        cmocka_unit_test(harmless_lookalikes_are_no_traps),
        cmocka_unit_test(each_mistake_is_named_without_quoting_the_value),
        cmocka_unit_test(an_alias_bomb_is_refused),
        cmocka_unit_test(depth_is_limited_through_aliases_too),
        cmocka_unit_test(huge_files_are_refused),
        cmocka_unit_test(a_flood_of_errors_is_cut_short),
    };
    arena = arena_new();
    int failures = cmocka_run_group_tests(tests, NULL, NULL);
    arena_free(arena);
    return failures;
}
