/* Settings read from a table: types, presets, substitution and messages. */
#include <string.h>

#include "tfbell/base/timestamp.h"
#include "tfbell/rules/options.h"
#include "unit.h"

enum tone {
    TONE_LOUD,
    TONE_SOFT,
    TONE_OFF
};

struct relay {
    const char *host;
    int64_t port;
};

struct settings {
    const char *name, *token, *path, *url;
    struct strings tags;
    struct pairs headers;
    bool enabled;
    int64_t count, wait, size;
    enum tone tone;
    struct relay relay;
};

static const struct option_spec relay_options[] = {
    {OPTION("host", STRING, struct relay, host), .flags = OPTION_REQUIRED | OPTION_SHORTHAND},
    {OPTION("port", INT, struct relay, port), .preset = "25", .min = 1, .max = 65535},
    {0},
};

static const struct option_spec table[] = {
    {OPTION("name", STRING, struct settings, name)},
    {OPTION("token", STRING, struct settings, token), .flags = OPTION_SECRET},
    {OPTION("path", PATH, struct settings, path)},
    {OPTION("url", URL, struct settings, url)},
    {OPTION("tags", STRINGS, struct settings, tags), .preset = "[a, b]"},
    {OPTION("headers", PAIRS, struct settings, headers)},
    {OPTION("enabled", BOOL, struct settings, enabled), .preset = "true"},
    {OPTION("count", INT, struct settings, count), .preset = "3", .min = 1, .max = 9,
     .flags = OPTION_MAY_BE_OFF},
    {OPTION("wait", DURATION, struct settings, wait), .preset = "5m", .min = SECOND},
    {OPTION("size", SIZE, struct settings, size), .min = 1024},
    {OPTION("tone", WORD, struct settings, tone),
     .words = (const char *const[]){"loud", "soft", "off", NULL}},
    {OPTION("relay", SECTION, struct settings, relay), .section = relay_options},
    {0},
};

static struct arena *arena;
static const char *report;

static const char *variable(void *context, const char *name)
{
    static struct pair variables[] = {
        {"WORD", "hush"}, {"EMPTY", ""}, {"ECHOED", "hush\n"}, {"TRICKY", "${WORD}, b: [c"}};
    return pairs_get(&(struct pairs){variables, COUNT_OF(variables), 0}, name);
}

static bool read_file(void *context, const char *path, struct buffer *out, struct error *error)
{
    if (!text_equal(path, "/etc/notepad"))
        return error_set(error, "cannot read %s", path);
    buffer_add(out, "\xEF\xBB\xBFhush\r\n");
    return true;
}

static const char *locate(void *context, struct arena *where, const char *path)
{
    return arena_printf(where, "/etc/%s", path);
}

static struct settings read_as(const char *text, struct option_reader reader)
{
    struct diagnostics diagnostics = {.arena = arena, .file = "f"};
    struct surroundings surroundings = {variable, read_file, locate, NULL, NULL};
    reader.arena = arena;
    reader.diagnostics = &diagnostics;
    reader.surroundings = &surroundings;

    struct settings settings = {0};
    bool good = options_read(&reader, document_parse(arena, text, strlen(text), &diagnostics),
                             table, &settings);
    assert_int_equal(good, diagnostics.errors == 0);
    struct buffer out = {0};
    diagnostics_format(&diagnostics, &out);
    report = buffer_finish(&out, arena);
    return settings;
}

static struct settings read_valid(const char *text)
{
    struct settings settings = read_as(text, (struct option_reader){.substitute = true});
    assert_string_equal(report, "");
    return settings;
}

static void what_is_left_out_or_null_gets_its_preset(void **state)
{
    struct settings settings = read_valid("{wait: null, token: null}");
    assert_null(settings.token);
    assert_true(settings.enabled);
    assert_int_equal(settings.wait, 5 * MINUTE);
    assert_int_equal(settings.relay.port, 25);
    assert_string_equal(strings_join(arena, &settings.tags, "+"), "a+b");
}

static void each_type_is_read(void **state)
{
    struct settings settings =
        read_valid("{path: p, url: 'HTTPS://u:p@[::1]:8/x', tags: one, headers: {A: b}, "
                   "enabled: No, count: false, wait: 1h30m, size: 1.5 MiB, tone: SOFT, relay: mx}");
    assert_string_equal(settings.path, "/etc/p");
    assert_string_equal(settings.url, "https://u:p@[::1]:8/x");
    assert_string_equal(strings_join(arena, &settings.tags, "+"), "one");
    assert_string_equal(pairs_get(&settings.headers, "A"), "b");
    assert_false(settings.enabled);
    assert_int_equal(settings.count, 0);
    assert_int_equal(settings.wait, 90 * MINUTE);
    assert_int_equal(settings.size, 3 << 19);
    assert_int_equal(settings.tone, TONE_SOFT);
    assert_string_equal(settings.relay.host, "mx");
    assert_int_equal(settings.relay.port, 25);
    assert_int_equal(read_valid("count: 2.0").count, 2);
    assert_int_equal(read_valid("tone: false").tone, TONE_OFF);
}

static void variables_and_files_are_put_in_once(void **state)
{
    static const struct pair cases[] = {
        {"a${WORD}b${WORD}", "ahushbhush"},
        {"${WORD:-x}", "hush"},
        {"${UNSET:-x:-y}", "x:-y"},
        {"${EMPTY:-x}", "x"},
        {"${ECHOED}", "hush"},
        {"${file:notepad}", "hush"},
        {"$${WORD} $$ $WORD", "${WORD} $$ $WORD"},
        {"${TRICKY}", "${WORD}, b: [c"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_string_equal(read_valid(arena_printf(arena, "name: '%s'", cases[i].name)).name,
                            cases[i].value);
    assert_string_equal(read_as("name: ${WORD}", (struct option_reader){0}).name, "${WORD}");
}

static void each_mistake_gets_one_message_that_shows_no_secret(void **state)
{
    static const struct pair cases[] = {
        {"tokn: hush", "f:1:1: unknown key \"tokn\"; did you mean \"token\"?"},
        {"relay: {hots: x}", "did you mean \"host\"?"},
        {"relay: {port: 1}", "f:1:8: missing key \"host\""},
        {"{token: a,hush}", "f:1:11: unknown key without a value"},
        {"{token:hush}", "f:1:2: a key needs a space after its colon"},
        {"token: ''", "\"token\" is empty"},
        {"token: ${EMPTY}", "\"token\" is empty"},
        {"token:", "\"token\" has no value"},
        {"token: #hush", "quote this"},
        {"token: [hush]", "\"token\" must be a single value, not a list"},
        {"token: ${UNSET}", "f:1:8: the environment variable UNSET is not set"},
        {"token: ${file:gone}", "cannot read /etc/gone"},
        {"token: a${hush", "never closed"},
        {"token: ${hush!}", "expected ${NAME}"},
        {"token: ${A:-${WORD}}", "cannot hold another"},
        {"url: hush.example/x", "a URL that starts with https:// or http://"},
        {"url: https:///hush", "a URL with a host"},
        {"url: https://a b/hush", "without spaces"},
        {"url: https://u:hush/x@h", "percent-encoded"},
        {"enabled: maybe", "\"enabled\" must be true or false, not \"maybe\""},
        {"count: 10", "\"count\" must be at most 9 (or off)"},
        {"count: 99999999999999999999", "a whole number"},
        {"wait: 30", "a duration such as 30s"},
        {"wait: ${WORD}", "a duration such as 30s"},
        {"wait: 5ms", "at least 1s"},
        {"size: 1e9", "a size such as"},
        {"size: 5", "at least 1KiB"},
        {"tone: sofd", "did you mean \"soft\"?"},
        {"tone: ${WORD}", "must be loud, soft or off"},
        {"headers: hush", "must be a map"},
        {"[hush]", "expected a map"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        read_as(cases[i].name, (struct option_reader){.substitute = true});
        assert_contains(report, cases[i].value);
        assert_lacks(report, "hush");
        assert_string_equal(strchr(report, '\n'), "\n");
    }
}

static void all_errors_come_at_once_in_the_files_order(void **state)
{
    read_as("wait: x\nnmae: x\nenabled: x\n", (struct option_reader){0});
    assert_true(text_starts_with(report, "f:1:7: "));
    assert_contains(strstr(report, "\nf:2:1: "), "\nf:3:10: ");
}

static void a_lenient_reader_warns_and_leaves_placeholders(void **state)
{
    struct settings settings = read_as("token: ${EMPTY}\nurl: ${file:gone}\nwait: ${UNSET}\n",
                                       (struct option_reader){.substitute = true, .lenient = true});
    assert_string_equal(report, "f:1:8: warning: \"token\" is empty\n"
                                "f:2:6: warning: cannot read /etc/gone\n"
                                "f:3:7: warning: the environment variable UNSET is not set\n");
    assert_true(option_is_placeholder(settings.token));
    assert_true(option_is_placeholder(settings.url));
    assert_int_equal(settings.wait, 5 * MINUTE);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(what_is_left_out_or_null_gets_its_preset),
        cmocka_unit_test(each_type_is_read),
        cmocka_unit_test(variables_and_files_are_put_in_once),
        cmocka_unit_test(each_mistake_gets_one_message_that_shows_no_secret),
        cmocka_unit_test(all_errors_come_at_once_in_the_files_order),
        cmocka_unit_test(a_lenient_reader_warns_and_leaves_placeholders),
    };
    arena = arena_new();
    int failures = cmocka_run_group_tests(tests, NULL, NULL);
    arena_free(arena);
    return failures;
}
