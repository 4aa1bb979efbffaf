/* Finds globs that are written in another language: a list, an expression, a negation. Such a glob
 * loads, and then matches nothing. Which words exist is vocabulary.c's to say. */
#include "slips.h"

#include <ctype.h>
#include <string.h>
#include <strings.h>

#define MAX_QUOTED 120

static bool has_any(const char *text, const char *const *pieces)
{
    while (*pieces && !strcasestr(text, *pieces))
        pieces++;
    return *pieces != NULL;
}
#define HAS_ANY(text, ...) has_any(text, (const char *const[]){__VA_ARGS__, NULL})

/* Whether the glob is for `message` or a label that holds a sentence, where a comma is no slip. */
static bool is_prose(const char *key, const char *glob)
{
    if (text_equal(key, "message"))
        return true;
    if (!text_starts_with(key, "labels."))
        return false;
    for (const char *space = strchr(glob, ' '); space; space = strchr(space + 1, ' '))
        if (space > glob && !strchr(",|", space[-1]) && space[1] != '|')
            return true;
    return text_equal(key, "labels." LABEL_ERROR);
}

/* The keys in an address, as in aws_s3_bucket.b["a,b"], may have any punctuation too. */
static const char *without_keys(struct arena *arena, const char *address)
{
    struct buffer out = {0};
    for (bool inside = false; *address; address++) {
        inside &= *address != ']';
        if (!inside)
            buffer_add_char(&out, *address);
        inside |= *address == '[' && out.length > 1;
    }
    return buffer_finish(&out, arena);
}

static size_t separator_length(const char *text)
{
    return strncasecmp(text, " or ", 4) == 0 ? 4 : strspn(text, ",;|");
}

/* "a, b", "a|b", "a or b", "[a, b]" and "prod-{a,b}", as a YAML list. */
static const char *as_list(struct arena *arena, const char *glob)
{
    const char *open = glob[0] == '[' ? glob : strpbrk(glob, "({");
    const char *close = open ? strpbrk(open, ")}]") : NULL;
    const char *before = close ? arena_strndup(arena, glob, (size_t)(open - glob)) : "";
    const char *rest = close ? arena_strndup(arena, open + 1, (size_t)(close - open - 1)) : glob;
    struct strings items = {0};
    while (*rest && items.count < MAX_QUOTED) {
        size_t length = 0;
        while (rest[length] && !separator_length(rest + length))
            length++;
        const char *item = text_one_line(arena, arena_strndup(arena, rest, length));
        if (*item)
            strings_add(arena, &items,
                        arena_printf(arena, "\"%s%s%s\"", before, item, close ? close + 1 : ""));
        rest += length + separator_length(rest + length);
    }
    return strings_join(arena, &items, ", ");
}

static bool has_dots(const char *key)
{
    return !text_equal(key, "workspace") && !text_equal(key, "organization") &&
           !text_equal(key, "project") && !text_equal(key, "resource_type");
}

/* In `module.db.*` and `run.*` the dot is meant, and so it may be in a folder's `example.com.*`. */
static bool has_dot_star(const char *key, const char *glob)
{
    for (const char *dot = strstr(glob, ".*"); dot; dot = strstr(dot + 1, ".*"))
        if (dot == glob || strchr("-_ /:", dot[-1]) ||
            (!has_dots(key) && dot == strpbrk(glob, "./") && dot[-1] != '*'))
            return true;
    return false;
}

static const char *without_dots(struct arena *arena, const char *glob)
{
    struct buffer out = {0};
    for (; *glob; glob++)
        if (!text_starts_with(glob, ".*"))
            buffer_add_char(&out, *glob);
    return buffer_finish(&out, arena);
}

/* `resource`, `resource_type` and `tag` are mistaken for their neighbours. */
static const char *field_advice(struct arena *arena, const char *key, const char *glob)
{
    const char *equals = strchr(glob, '=');
    if (text_equal(key, "resource") && !strpbrk(glob, ".*?"))
        return arena_printf(arena, "is no address; write \"resource_type\" for a type, or \"%s.*\"",
                            glob);
    if (text_equal(key, "resource_type") && strchr(glob, '.'))
        return "is no type; write \"resource\" for an address";
    if (text_equal(key, "tag") && equals && !strchr(glob, ':'))
        return arena_printf(arena, "is not how a tag with a value reads; write \"%.*s:%s\"",
                            (int)(equals - glob), glob, equals + 1);
    if (text_equal(key, "tag") && strstr(glob, ": "))
        return "has a space that a tag does not; write KEY:VALUE";
    return NULL;
}

static const char *glob_advice(const struct slip_check *check, const char *glob)
{
    struct arena *arena = check->scratch;
    const char *key = check->key;
    bool is_address = text_equal(key, "resource") || text_equal(key, "attribute");
    bool is_label = text_starts_with(key, "labels."), prose = is_prose(key, glob);
    const char *bare = is_address ? without_keys(arena, glob) : glob;

    if (HAS_ANY(bare, "\\d", "\\w", "\\s", "\\.", "[0-9]", "[a-z", "-.+", "_.+") ||
        (!prose && HAS_ANY(bare, ".+", "[^")))
        return arena_printf(arena, "is read as a glob; for a regular expression write '/^%s$/'",
                            glob);
    if (has_dot_star(key, bare))
        return arena_printf(arena, "is read as a glob, in which a dot is a dot; write \"%s\"",
                            without_dots(arena, glob));
    if (prose)
        return NULL;
    if (HAS_ANY(bare, "${", "{{") || glob[0] == '$')
        return "is taken as it is written, since nothing is filled in here; write the value out";
    if (HAS_ANY(bare, ",", ";", "|", " or ") &&
        !(text_equal(key, "project") && strchr(glob, ' ') && !strpbrk(glob, ",;|*")))
        return arena_printf(arena, "is read as one pattern; for a list write [%s]",
                            as_list(arena, glob));
    if (glob[0] == '!' || (strncasecmp(glob, "not ", 4) == 0 && !text_equal(key, "project")))
        return check->is_clause ? "negates nothing; put what is to be left out under \"unless\""
                                : "negates nothing; write '/^(?!NAME$)/' for all but NAME";
    if (isspace((unsigned char)glob[0]) || isspace((unsigned char)glob[strlen(glob) - 1]))
        return "has space around it, which counts; take that away";
    if (is_label)
        return NULL;
    if (glob[0] == '/' && !text_starts_with(key, "tag."))
        return "is read as a glob; a regular expression ends in / or /i";
    if (strpbrk(bare, is_address ? "%" : "%[") && !text_equal(key, "actor"))
        return "is read as a glob, in which only * and ? are special; use those, or '/EXPRESSION/'";
    return field_advice(arena, key, glob);
}

static void check_patterns(const struct slip_check *check, const struct patterns *patterns)
{
    for (size_t i = 0; i < patterns->list.count; i++) {
        const struct written_pattern *written = &patterns->list.items[i];
        const char *text = written->text, *advice = NULL;
        if (option_is_placeholder(text))
            continue;
        if (pattern_is_expression(written->pattern))
            advice = HAS_ANY(text, "/,/", "/, /")
                         ? "is read as one expression; for a list write ['/a/', '/b/']"
                         : NULL;
        else if (text[0] == '^' || text_ends_with(text, "$"))
            advice = arena_printf(check->scratch,
                                  "is read as a glob; for a regular expression write '/%s/'", text);
        else
            advice = glob_advice(check, text);
        advice = advice ? advice : vocabulary_advice(check, written);
        if (advice)
            diagnose_warning(check->reader->diagnostics, written->at, "\"%s\" %s",
                             text_shorten(check->scratch, text, MAX_QUOTED), advice);
    }
}

void slips_in_patterns(struct option_reader *reader, const char *key,
                       const struct patterns *patterns)
{
    struct slip_check check = {.reader = reader, .scratch = arena_new(), .key = key};
    check_patterns(&check, patterns);
    arena_free(check.scratch);
}

void slips_in_clause(struct option_reader *reader, const struct node *map,
                     const struct clause *clause)
{
    struct slip_check check = {.reader = reader, .scratch = arena_new(), .is_clause = true};
    for (size_t i = 0; i < clause->count; i++)
        if (text_equal(map->keys[i]->text, "source"))
            check.sources = &clause->conditions[i].patterns;

    for (size_t i = 0; i < clause->count; i++) {
        check.key = map->keys[i]->text;
        check_patterns(&check, &clause->conditions[i].patterns);
        if (!text_starts_with(check.key, "labels.") || !clause->conditions[i].patterns.list.count)
            continue;
        const char *label = check.key + strlen("labels.");
        const char *advice = vocabulary_label_advice(&check, label);
        if (advice)
            diagnose_warning(reader->diagnostics, map->keys[i]->at,
                             "no source or rule gives the label \"%s\"; %s",
                             text_shorten(check.scratch, label, MAX_QUOTED), advice);
    }
    arena_free(check.scratch);
}
