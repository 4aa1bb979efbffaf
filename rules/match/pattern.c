/* Patterns. Most are plain names or prefixes, and those cost one string comparison. */
#include "pattern.h"

#include <ctype.h>
#include <string.h>
#include <strings.h>

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

#define PATTERN_MAX 4096
/* PCRE2's own limits let one match run for seconds and take gigabytes. Its steps are counted anew
 * at each starting point, so the subject is capped too, above any field of an admitted event. */
#define REGEX_STEPS_MAX 100000
#define REGEX_HEAP_MAX_KIB 8192
#define REGEX_SUBJECT_MAX 16384

enum pattern_form {
    PATTERN_LITERAL,
    PATTERN_PREFIX,
    PATTERN_GLOB,
    PATTERN_REGEX,
};

struct pattern {
    enum pattern_form form;
    const char *text;
    bool is_expression; /* as written; some globs are compiled to one too */
    size_t prefix_length;
    pcre2_code *code;
    pcre2_match_context *limits;
    pcre2_match_data *jit_scratch; /* NULL where there is no JIT */
};

static void free_regex(void *resource)
{
    struct pattern *pattern = resource;

    pcre2_match_data_free(pattern->jit_scratch);
    pcre2_match_context_free(pattern->limits);
    pcre2_code_free(pattern->code);
}

static bool compile_regex(struct arena *arena, struct pattern *pattern, const char *source,
                          size_t length, uint32_t flags, struct error *error)
{
    int code;
    PCRE2_SIZE offset;

    flags |= PCRE2_UTF | PCRE2_MATCH_INVALID_UTF | PCRE2_NEVER_BACKSLASH_C;
    pattern->form = PATTERN_REGEX;
    pattern->code = pcre2_compile((PCRE2_SPTR)source, length, flags, &code, &offset, NULL);
    if (!pattern->code) {
        PCRE2_UCHAR reason[160];
        pcre2_get_error_message(code, reason, sizeof(reason));
        return error_set(error, "bad regular expression %s: %s at offset %zu",
                         text_shorten(arena, pattern->text, 120), (const char *)reason,
                         (size_t)offset);
    }
    arena_defer(arena, free_regex, pattern);

    pattern->limits = pcre2_match_context_create(NULL);
    CHECK(pattern->limits);
    pcre2_set_match_limit(pattern->limits, REGEX_STEPS_MAX);
    pcre2_set_heap_limit(pattern->limits, REGEX_HEAP_MAX_KIB);
    if (pcre2_jit_compile(pattern->code, PCRE2_JIT_COMPLETE) == 0)
        pattern->jit_scratch = pcre2_match_data_create(1, NULL);
    return true;
}

static int run_regex(const struct pattern *pattern, const char *value, size_t length)
{
    PCRE2_SPTR subject = (PCRE2_SPTR)value;

    if (pattern->jit_scratch) {
        int status = pcre2_match(pattern->code, subject, length, 0, 0, pattern->jit_scratch,
                                 pattern->limits);
        if (status != PCRE2_ERROR_JIT_STACKLIMIT)
            return status;
    }
    /* The interpreter leaves its heap in the match data, which is therefore not kept. */
    pcre2_match_data *scratch = pcre2_match_data_create(1, NULL);
    int status =
        pcre2_match(pattern->code, subject, length, 0, PCRE2_NO_JIT, scratch, pattern->limits);
    pcre2_match_data_free(scratch);
    return status;
}

static enum match_result test_regex(const struct pattern *pattern, const char *value)
{
    size_t length = strlen(value);
    if (length > REGEX_SUBJECT_MAX)
        return MATCH_UNSURE;

    int status = run_regex(pattern, value, length);
    if (status >= 0)
        return MATCH_YES;
    return status == PCRE2_ERROR_NOMATCH ? MATCH_NO : MATCH_UNSURE;
}

static bool is_ascii(const char *text)
{
    while (*text && (unsigned char)*text < 0x80)
        text++;
    return *text == '\0';
}

/* Only PCRE2 knows the cases of letters beyond ASCII. Each piece between two stars takes its first
 * chance and keeps it, which loses no match and rules out backtracking. */
static bool compile_unicode_glob(struct arena *arena, struct pattern *pattern, struct error *error)
{
    struct buffer source = {0};
    const char *last_star = strrchr(pattern->text, '*');

    buffer_add(&source, "\\A(?>");
    for (const char *c = pattern->text; *c; c++) {
        if (*c == '*')
            buffer_add(&source, c == last_star ? ")(?:.*" : ")(?>.*?");
        else if (*c == '?')
            buffer_add_char(&source, '.');
        else
            buffer_printf(&source, ispunct((unsigned char)*c) ? "\\%c" : "%c", *c);
    }
    buffer_add(&source, ")\\z");
    bool compiled = compile_regex(arena, pattern, source.data, source.length,
                                  PCRE2_CASELESS | PCRE2_DOTALL, error);
    buffer_free(&source);
    return compiled;
}

static const char *after_character(const char *text)
{
    do
        text++;
    while (((unsigned char)*text & 0xC0) == 0x80);
    return text;
}

/* fnmatch would take [ and \ as special, and ? as one byte. A mismatch goes back to the latest star
 * only, which finds every match. */
static bool glob_matches(const char *glob, const char *value)
{
    const char *after_star = NULL;
    const char *star_end = NULL;

    while (*value) {
        if (*glob == '*') {
            after_star = ++glob;
            star_end = value;
        } else if (*glob == '?') {
            glob++;
            value = after_character(value);
        } else if (tolower((unsigned char)*glob) == tolower((unsigned char)*value)) {
            glob++;
            value++;
        } else if (after_star) {
            glob = after_star;
            value = star_end = after_character(star_end);
        } else {
            return false;
        }
    }
    return glob[strspn(glob, "*")] == '\0';
}

static bool compile(struct arena *arena, struct pattern *pattern, struct error *error)
{
    const char *text = pattern->text;
    size_t length = strlen(text);
    if (length > PATTERN_MAX)
        return error_set(error, "a pattern may be at most %d bytes long", PATTERN_MAX);

    const char *close = text[0] == '/' ? strrchr(text + 1, '/') : NULL;
    if (close && (close[1] == '\0' || text_equal(close + 1, "i"))) {
        if (close == text + 1)
            return error_set(error, "the regular expression is empty; \"*\" matches any value");
        pattern->is_expression = true;
        return compile_regex(arena, pattern, text + 1, (size_t)(close - text - 1),
                             close[1] ? PCRE2_CASELESS : 0, error);
    }
    if (text_starts_with(text, "/^"))
        return error_set(error, "a regular expression must end in / or /i");
    if (!is_ascii(text))
        return compile_unicode_glob(arena, pattern, error);

    pattern->prefix_length = strcspn(text, "*?");
    if (pattern->prefix_length == length)
        pattern->form = PATTERN_LITERAL;
    else
        pattern->form =
            text_equal(text + pattern->prefix_length, "*") ? PATTERN_PREFIX : PATTERN_GLOB;
    return true;
}

const struct pattern *pattern_compile(struct arena *arena, const char *text, struct error *error)
{
    struct pattern *pattern = ARENA_NEW(arena, struct pattern);

    pattern->text = text;
    return compile(arena, pattern, error) ? pattern : NULL;
}

bool pattern_is_expression(const struct pattern *pattern)
{
    return pattern->is_expression;
}

bool pattern_is_literal(const struct pattern *pattern)
{
    return pattern->form == PATTERN_LITERAL;
}

enum match_result pattern_test(const struct pattern *pattern, const char *value)
{
    bool matches;

    switch (pattern->form) {
    case PATTERN_LITERAL:
        matches = strcasecmp(pattern->text, value) == 0;
        break;
    case PATTERN_PREFIX:
        matches = strncasecmp(pattern->text, value, pattern->prefix_length) == 0;
        break;
    case PATTERN_GLOB:
        matches = glob_matches(pattern->text, value);
        break;
    default:
        return test_regex(pattern, value);
    }
    return matches ? MATCH_YES : MATCH_NO;
}

static bool read_one(struct option_reader *reader, const struct node *node, const char *key,
                     struct patterns *patterns)
{
    struct diagnostics *diagnostics = reader->diagnostics;
    struct error error;

    if (node->type != NODE_SCALAR)
        return diagnose(diagnostics, node->at, "\"%s\" takes a pattern or a list of patterns", key);
    const char *text = node->is_null && !node->faulty ? "" : option_read_text(reader, node, key);
    if (!text)
        return false;
    if (text[strspn(text, " \t\r\n")] == '\0')
        return diagnose(diagnostics, node->at,
                        "\"%s\" is empty; give it a pattern, or leave it out", key);

    text = arena_strdup(reader->arena, text);
    const struct pattern *pattern = pattern_compile(reader->arena, text, &error);
    if (!pattern)
        return diagnose(diagnostics, node->at, "%s", error.text);
    *ARRAY_ADD(reader->arena, &patterns->list) = (struct written_pattern){pattern, text, node->at};
    return true;
}

bool patterns_read(struct option_reader *reader, const struct node *node, const char *key,
                   struct patterns *patterns)
{
    if (node->type != NODE_LIST)
        return read_one(reader, node, key, patterns);
    if (node->count == 0)
        return diagnose(reader->diagnostics, node->at,
                        "\"%s\" is empty; give it a pattern, or leave it out", key);

    bool ok = true;
    for (size_t i = 0; i < node->count; i++)
        ok &= read_one(reader, node->values[i], key, patterns);
    return ok;
}

enum match_result patterns_test(const struct patterns *patterns, const char *value)
{
    enum match_result result = MATCH_NO;

    for (size_t i = 0; value && i < patterns->list.count; i++) {
        enum match_result one = pattern_test(patterns->list.items[i].pattern, value);
        if (one == MATCH_YES)
            return one;
        if (one == MATCH_UNSURE)
            result = one;
    }
    return result;
}
