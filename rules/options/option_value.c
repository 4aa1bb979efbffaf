/* Reads one value as its row describes it. A message shows a value only if that is no secret and
 * is written out in the file. */
#include <ctype.h>
#include <curl/curl.h>
#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "misread.h"
#include "substitute.h"
#include "tfbell/base/timestamp.h"

#define MAX_SHOWN 40

/* Passes for a token, a path and a mail address, and after "SCHEME://" for a URL. RFC 2606 keeps
 * its domain from ever existing. */
#define PLACEHOLDER_HOST "unset.invalid"
static const char placeholder[] = "unset@" PLACEHOLDER_HOST;

static const char *const web_schemes[] = {"https", "http", NULL};
static const char *const words_for_on[] = {"true", "yes", "on", NULL};
static const char *const words_for_off[] = {"false", "no", "off", NULL};

/* A scalar on its way into a field. */
struct value {
    struct option_reader *reader;
    const struct node *node;
    const struct option_spec *option;
    const char *text;
};

bool option_is_placeholder(const char *text)
{
    return text && (text_equal(text, placeholder) || text_ends_with(text, "://" PLACEHOLDER_HOST));
}

static const char *name_of(const struct option_spec *option)
{
    return text_or(option->name, "value");
}

static const char *trimmed(struct arena *arena, const char *text)
{
    text += strspn(text, " \t\r\n");
    size_t length = strlen(text);
    while (length > 0 && isspace((unsigned char)text[length - 1]))
        length--;
    return text[length] ? arena_strndup(arena, text, length) : text;
}

static bool may_show(const struct value *value)
{
    return !(value->option->flags & OPTION_SECRET) && strlen(value->text) <= MAX_SHOWN &&
           value->option->type != OPTION_URL && !strstr(value->node->text, "${");
}

static bool must_be(const struct value *value, const char *expected)
{
    struct option_reader *reader = value->reader;
    const char *off = value->option->flags & OPTION_MAY_BE_OFF ? " (or off)" : "";
    const char *found =
        may_show(value) ? arena_printf(reader->arena, ", not \"%s\"", value->text) : "";
    return diagnose(reader->diagnostics, value->node->at, "\"%s\" must be %s%s%s",
                    name_of(value->option), expected, off, found);
}

const char *option_read_text(struct option_reader *reader, const struct node *node,
                             const char *name)
{
    if (node->faulty) {
        reader->diagnostics->errors++; /* reported already, but this read has failed too */
        return NULL;
    }
    if (node->type != NODE_SCALAR) {
        diagnose(reader->diagnostics, node->at, "\"%s\" must be a single value, not a %s", name,
                 node->type == NODE_LIST ? "list" : "map");
        return NULL;
    }
    if (node->is_null) {
        diagnose(reader->diagnostics, node->at, "\"%s\" has no value", name);
        return NULL;
    }
    if (!reader->substitute || !strstr(node->text, "${"))
        return node->text;

    struct buffer text = {0};
    size_t errors = reader->diagnostics->errors;
    if (substitute(reader, node, &text))
        return buffer_finish(&text, reader->arena);
    buffer_free(&text);
    return reader->diagnostics->errors == errors ? placeholder : NULL;
}

/* Like option_read_text, but refuses an empty text where the row cannot do with one. */
static const char *read_text(struct option_reader *reader, const struct node *node,
                             const struct option_spec *option)
{
    const char *text = option_read_text(reader, node, name_of(option));
    bool may_be_empty = (option->type == OPTION_STRING && !(option->flags & OPTION_SECRET) &&
                         !(option->flags & OPTION_REQUIRED)) ||
                        option->type == OPTION_PAIRS;
    if (!text || text == placeholder)
        return text;
    if (may_be_empty || text[strspn(text, " \t\r\n")])
        return misread_check(reader, node, option, text) ? text : NULL;
    const char *why = arena_printf(reader->arena, "\"%s\" is empty", name_of(option));
    if (text != node->text && reader->lenient) {
        diagnose_absence(reader->diagnostics, node->at, "%s", why);
        return placeholder;
    }
    diagnose(reader->diagnostics, node->at, "%s", why);
    return NULL;
}

/* ---- Scalars. */

static const char *const *schemes_of(const struct option_spec *option)
{
    return option->words ? option->words : web_schemes;
}

static const char *listed(struct arena *arena, const char *const *words, const char *suffix)
{
    struct buffer list = {0};
    for (size_t i = 0; words[i]; i++)
        buffer_printf(&list, "%s%s%s",
                      i == 0         ? ""
                      : words[i + 1] ? ", "
                                     : " or ",
                      words[i], suffix);
    return buffer_finish(&list, arena);
}

/* `rest` is what follows "://". Gives what the URL must be instead, or NULL if it will do. */
static const char *url_fault(struct arena *arena, const char *rest)
{
    for (const char *c = rest; *c; c++)
        if ((unsigned char)*c <= ' ' || *c == '\x7F')
            return "a URL without spaces or line breaks";
    /* libcurl would refuse an "@" in a password, which Redis takes. */
    char *host = arena_strndup(arena, rest, strcspn(rest, "/?#"));
    host = strrchr(host, '@') ? strrchr(host, '@') + 1 : host;
    CURLU *url = curl_url();
    CURLUcode code = curl_url_set(url, CURLUPART_URL, arena_printf(arena, "http://%s", host), 0);
    curl_url_cleanup(url);
    if (code == CURLUE_BAD_PORT_NUMBER)
        return "a URL with a port from 1 to 65535, and with any / ? # in its password "
               "percent-encoded";
    return code == CURLUE_OK || code == CURLUE_BAD_HOSTNAME ? NULL : "a URL with a host";
}

static bool parse_url(const struct value *value, const char **url)
{
    struct arena *arena = value->reader->arena;
    const char *const *schemes = schemes_of(value->option);
    const char *rest = strstr(value->text, "://");
    size_t length = rest ? (size_t)(rest - value->text) : 0;
    int scheme = text_index(arena_strndup(arena, value->text, length), schemes);
    if (!rest || scheme < 0)
        return must_be(
            value, arena_printf(arena, "a URL that starts with %s", listed(arena, schemes, "://")));
    const char *fault = url_fault(arena, rest + strlen("://"));
    if (fault)
        return must_be(value, fault);
    *url = arena_printf(arena, "%s%s", schemes[scheme], rest);
    return true;
}

static bool parse_bool(const struct value *value, bool *field)
{
    *field = text_index(value->text, words_for_on) >= 0;
    return *field || text_index(value->text, words_for_off) >= 0 || must_be(value, "true or false");
}

static bool parse_word(const struct value *value, int *field)
{
    const char *const *words = value->option->words;
    int index = text_index(value->text, words);
    if (index < 0 && text_index(value->text, words_for_off) >= 0)
        index = text_index("off", words);
    if (index < 0 && text_index(value->text, words_for_on) >= 0)
        index = text_index("on", words);
    if (index >= 0) {
        *field = index;
        return true;
    }
    if (!may_show(value))
        return must_be(value, listed(value->reader->arena, words, ""));
    return diagnose_unknown(value->reader->diagnostics, value->node->at, name_of(value->option),
                            value->text, words, strings_of(words).count);
}

static bool integer_parse(const char *text, int64_t *number)
{
    char *end;
    errno = 0;
    *number = strtoll(text, &end, 10);
    bool has_digits = end != text;
    if (*end == '.' && end[1] == '0' && !end[2]) /* as some JSON writers have it */
        end += 2;
    return has_digits && !*end && errno == 0;
}

static const struct size_unit {
    const char *name;
    int64_t bytes;
} size_units[] = {
    {"TiB", INT64_C(1) << 40},
    {"Ti", INT64_C(1) << 40},
    {"TB", INT64_C(1000000000000)},
    {"GiB", 1 << 30},
    {"Gi", 1 << 30},
    {"GB", 1000000000},
    {"MiB", 1 << 20},
    {"Mi", 1 << 20},
    {"MB", 1000000},
    {"KiB", 1 << 10},
    {"Ki", 1 << 10},
    {"kB", 1000},
    {"B", 1},
    {"", 1},
};

static bool size_parse(const char *text, int64_t *size)
{
    char *end;
    double amount = strtod(text, &end);
    if (end == text || end != text + strspn(text, "0123456789."))
        return false;
    end += strspn(end, " ");
    for (size_t i = 0; i < COUNT_OF(size_units); i++) {
        double bytes = amount * (double)size_units[i].bytes;
        if (strcasecmp(end, size_units[i].name) == 0 && bytes < 0x1p62) {
            *size = (int64_t)bytes;
            return true;
        }
    }
    return false;
}

static const char *format_amount(struct arena *arena, enum option_type type, int64_t amount)
{
    if (type == OPTION_DURATION)
        return arena_strdup(arena, duration_format(amount).text);
    for (size_t i = 0; type == OPTION_SIZE && amount != 0 && i < COUNT_OF(size_units); i++)
        if (amount % size_units[i].bytes == 0)
            return arena_printf(arena, "%" PRId64 "%s", amount / size_units[i].bytes,
                                size_units[i].name);
    return arena_printf(arena, "%" PRId64, amount);
}

static bool parse_amount(const struct value *value, bool (*parse)(const char *, int64_t *),
                         const char *expected, int64_t *field)
{
    const struct option_spec *option = value->option;
    struct arena *arena = value->reader->arena;
    int64_t amount;
    if (!parse(value->text, &amount))
        return must_be(value, expected);
    bool low = amount < option->min;
    if (low || (option->max != 0 && amount > option->max))
        return must_be(value, arena_printf(arena, "at %s %s", low ? "least" : "most",
                                           format_amount(arena, option->type,
                                                         low ? option->min : option->max)));
    *field = amount;
    return true;
}

static bool parse_scalar(struct value value, void *field)
{
    const struct surroundings *outside = value.reader->surroundings;
    if (value.option->type != OPTION_STRING)
        value.text = trimmed(value.reader->arena, value.text);
    switch (value.option->type) {
    case OPTION_URL:
        return parse_url(&value, field);
    case OPTION_BOOL:
        return parse_bool(&value, field);
    case OPTION_WORD:
        return parse_word(&value, field);
    case OPTION_INT:
        return parse_amount(&value, integer_parse, "a whole number", field);
    case OPTION_DURATION:
        return parse_amount(&value, duration_parse, "a duration such as 30s, 5m, 1h30m or 7d",
                            field);
    case OPTION_SIZE:
        return parse_amount(&value, size_parse, "a size such as 512MiB or 2GB", field);
    case OPTION_PATH:
        *(const char **)field = outside->locate(outside->context, value.reader->arena, value.text);
        return true;
    default:
        *(const char **)field = value.text;
        return true;
    }
}

static bool is_off(const struct option_spec *option, const char *text)
{
    return (option->flags & OPTION_MAY_BE_OFF) && text_index(text, words_for_off) >= 0;
}

static bool fill_placeholder(struct value value, void *field)
{
    const struct option_spec *option = value.option;
    switch (option->type) {
    case OPTION_STRING:
    case OPTION_PATH:
        *(const char **)field = placeholder;
        return true;
    case OPTION_URL:
        *(const char **)field =
            arena_printf(value.reader->arena, "%s://" PLACEHOLDER_HOST, schemes_of(option)[0]);
        return true;
    default:
        value.text = option->preset;
        if (value.text)
            return is_off(option, value.text) || parse_scalar(value, field);
        if (option->type != OPTION_BOOL && option->type != OPTION_WORD)
            *(int64_t *)field = option->min;
        return true;
    }
}

static bool read_scalar(struct option_reader *reader, const struct node *node,
                        const struct option_spec *option, void *field)
{
    struct value value = {reader, node, option, read_text(reader, node, option)};
    if (!value.text)
        return false;
    if (value.text == placeholder)
        return fill_placeholder(value, field);
    return is_off(option, value.text) || parse_scalar(value, field);
}

/* ---- Collections. */

static bool read_strings(struct option_reader *reader, const struct node *node,
                         const struct option_spec *option, struct strings *strings)
{
    if (node_length(node) == 0 && (option->flags & OPTION_REQUIRED))
        return diagnose(reader->diagnostics, node->at, "\"%s\" is empty", name_of(option));
    bool good = true;
    for (size_t i = 0; i < node_length(node); i++) {
        const char *text = read_text(reader, node_item(node, i), option);
        const struct node *whole = &(struct node){.text = text};
        const struct node *names =
            text && (option->flags & OPTION_COMMAS) ? node_split(reader->arena, whole) : whole;
        for (size_t j = 0; text && j < node_length(names); j++)
            strings_add(reader->arena, strings, node_item(names, j)->text);
        good &= text != NULL;
    }
    return good;
}

static bool read_pairs(struct option_reader *reader, const struct node *node,
                       const struct option_spec *option, struct pairs *pairs)
{
    if (node->faulty)
        return read_text(reader, node, option) != NULL;
    if (node->type != NODE_MAP)
        return diagnose(reader->diagnostics, node->at, "\"%s\" must be a map of names to values",
                        name_of(option));
    bool good = true;
    for (size_t i = 0; i < node->count; i++) {
        const char *name = node->keys[i]->text;
        const char *text = read_text(reader, node->values[i], option);
        if (text)
            *ARRAY_ADD(reader->arena, pairs) = (struct pair){name, text};
        else
            good = false;
    }
    return good;
}

static bool read_section(struct option_reader *reader, const struct node *node,
                         const struct option_spec *option, void *field)
{
    if (node->type == NODE_MAP || node->is_null || node->faulty)
        return options_read(reader, node, option->section, field);
    const struct option_spec *row = option->section;
    while (row->name && !(row->flags & OPTION_SHORTHAND))
        row++;
    if (!row->name)
        return diagnose(reader->diagnostics, node->at, "\"%s\" must be a map, such as {%s: ...}",
                        name_of(option), option->section->name);
    const struct node *key = &(struct node){.at = node->at, .text = row->name};
    struct node map = {.type = NODE_MAP, .at = node->at, .count = 1, .keys = &key, .values = &node};
    return options_read(reader, &map, option->section, field);
}

static bool is_switched_off(struct option_reader *reader, const struct node *node,
                            const struct option_spec *option)
{
    if (!(option->flags & OPTION_MAY_BE_OFF) || node->type != NODE_SCALAR || node->is_null)
        return false;
    const char *text = option_read_text(reader, node, name_of(option));
    return text && is_off(option, text);
}

bool option_read_value(struct option_reader *reader, const struct node *node,
                       const struct option_spec *option, void *field)
{
    switch (option->type) {
    case OPTION_STRINGS:
        return is_switched_off(reader, node, option) || read_strings(reader, node, option, field);
    case OPTION_PAIRS:
        return is_switched_off(reader, node, option) || read_pairs(reader, node, option, field);
    case OPTION_SECTION:
        return is_switched_off(reader, node, option) || read_section(reader, node, option, field);
    case OPTION_CUSTOM:
        reader->key = option->name;
        return !option->read || is_switched_off(reader, node, option) ||
               option->read(reader, node, field);
    default:
        return read_scalar(reader, node, option, field);
    }
}
