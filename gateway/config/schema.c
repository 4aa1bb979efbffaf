/* The rule file's JSON Schema, written from the tables that the parser reads. It tells shapes and
 * words; what hangs on other values, such as whether a destination exists, is left to `check`. */
#include <ctype.h>

#include "sections.h"
#include "tfbell/base/json.h"
#include "tfbell/rules/rule_test.h"

#define UNIT_WORDS                                                                       \
    "([Ww]([Ee][Ee])?[Kk]|[Dd][Aa][Yy]|[Hh]([Oo][Uu])?[Rr]|[Mm][Ii][Nn]([Uu][Tt][Ee])?|" \
    "([Mm][Ii][Ll][Ll][Ii])?[Ss][Ee][Cc][Oo][Nn][Dd]|[Mm]?[Ss][Ee][Cc])[Ss]?"
#define DURATION_PATTERN "^\\s*(0|([0-9]+(\\.[0-9]*)? *([wWdDhHsS]|m[sS]?|" UNIT_WORDS ") *)+)\\s*$"
#define SIZE_PATTERN "^\\s*[0-9.]+ *([KkMmGgTt]([Ii]?[Bb]|[Ii])|[Bb])?\\s*$"
#define INTEGER_PATTERN "^\\s*[-+]?[0-9]+(\\.0)?\\s*$"
#define SCALAR "{\"type\":[\"string\",\"number\",\"boolean\"]}"
#define REFERENCE(name) "{\"$ref\":\"#/definitions/" name "\"}"

static const char *const web_schemes[] = {"https", "http", NULL};

struct writer {
    struct buffer *out;
    struct arena *arena;
    bool substitutes; /* ${...} may stand for a scalar */
};

static void put_forms(const struct writer *writer, const struct option_spec *row);

/* ---- Scalars. Each of these adds forms to an open "anyOf". */

/* JSON Schema's expressions have no flag for ignoring case. */
static const char *in_any_case(const struct writer *writer, const char *const *words,
                               const char *ending)
{
    struct buffer pattern = {0};
    for (size_t i = 0; words[i]; i++) {
        buffer_add(&pattern, i ? "|" : "^\\s*(");
        for (const char *c = words[i]; *c; c++)
            if (islower((unsigned char)*c))
                buffer_printf(&pattern, "[%c%c]", *c, toupper((unsigned char)*c));
            else
                buffer_printf(&pattern, "[%c]", *c);
    }
    buffer_printf(&pattern, ")%s", ending);
    return buffer_finish(&pattern, writer->arena);
}

static void put_pattern(const struct writer *writer, const char *pattern)
{
    json_open(writer->out, NULL, '{');
    json_put_string(writer->out, "type", "string");
    json_put_string(writer->out, "pattern", pattern);
    json_close(writer->out, '}');
}

/* The enum is what an editor offers, and the pattern what it accepts. */
static void put_words(const struct writer *writer, const char *const *words)
{
    json_open(writer->out, NULL, '{');
    json_open(writer->out, "enum", '[');
    for (size_t i = 0; words[i]; i++)
        json_put_string(writer->out, NULL, words[i]);
    json_close(writer->out, ']');
    json_close(writer->out, '}');
    put_pattern(writer, in_any_case(writer, words, "\\s*$"));

    for (size_t i = 0; words[i]; i++)
        if (text_equal(words[i], "off") || text_equal(words[i], "on"))
            json_put_raw(writer->out, NULL,
                         words[i][1] == 'n' ? REFERENCE("on") : REFERENCE("off"));
}

static void put_number(const struct writer *writer, const struct option_spec *row)
{
    json_open(writer->out, NULL, '{');
    json_put_string(writer->out, "type", row->type == OPTION_INT ? "integer" : "number");
    json_put_int(writer->out, "minimum", row->min);
    if (row->max)
        json_put_int(writer->out, "maximum", row->max);
    json_close(writer->out, '}');
    put_pattern(writer, row->type == OPTION_INT ? INTEGER_PATTERN : SIZE_PATTERN);
}

/* ---- Maps. These add members to an open object. */

static void put_property(const struct writer *writer, const struct option_spec *row)
{
    const char *help = row->help;
    if (help && row->preset)
        help = arena_printf(writer->arena, "%s Default: %s.", help, row->preset);
    json_open(writer->out, row->name, '{');
    json_put_optional(writer->out, "description", help);
    json_open(writer->out, "anyOf", '[');
    put_forms(writer, row);
    if (!(row->flags & OPTION_REQUIRED))
        json_put_raw(writer->out, NULL, "{\"type\":\"null\"}");
    json_close(writer->out, ']');
    json_close(writer->out, '}');
}

/* Some editors leave `<<` unmerged, and then any key may be on its way in through it. */
static void put_required(const struct writer *writer, const struct strings *keys)
{
    if (keys->count == 0)
        return;
    json_put_raw(writer->out, "if", "{\"required\":[\"<<\"]}");
    json_open(writer->out, "else", '{');
    json_put_strings(writer->out, "required", keys);
    json_close(writer->out, '}');
}

/* `more` is a second table, or NULL. */
static void put_keys(const struct writer *writer, const struct option_spec *table,
                     const struct option_spec *more)
{
    const struct option_spec *tables[] = {table, more};
    struct strings required = {0};
    json_put_string(writer->out, "type", "object");
    json_open(writer->out, "properties", '{');
    for (size_t i = 0; i < COUNT_OF(tables); i++) {
        for (const struct option_spec *row = tables[i]; row && row->name; row++) {
            put_property(writer, row);
            if (row->flags & OPTION_REQUIRED)
                strings_add(writer->arena, &required, row->name);
        }
    }
    json_close(writer->out, '}');
    json_put_raw(writer->out, "patternProperties",
                 table == config_options ? "{\"^(<<$|x-)\":{}}" : "{\"^<<$\":{}}");
    json_put_bool(writer->out, "additionalProperties", false);
    put_required(writer, &required);
}

/* ---- Any row. */

static void put_section(const struct writer *writer, const struct option_spec *table)
{
    json_open(writer->out, NULL, '{');
    put_keys(writer, table, NULL);
    json_close(writer->out, '}');
    for (const struct option_spec *row = table; row->name; row++)
        if (row->flags & OPTION_SHORTHAND)
            put_forms(writer, row);
}

/* `key` is "items" for a list of such sections, and "additionalProperties" for a map of them. */
static void put_sections(const struct writer *writer, const char *type, const char *key,
                         const struct option_spec *table)
{
    json_open(writer->out, NULL, '{');
    json_put_string(writer->out, "type", type);
    json_open(writer->out, key, '{');
    json_open(writer->out, "anyOf", '[');
    put_section(writer, table);
    json_close(writer->out, ']');
    json_close(writer->out, '}');
    json_close(writer->out, '}');
}

static void put_custom(const struct writer *writer, const struct option_spec *row)
{
    CHECK(row->section || row->schema);
    if (row->flags & OPTION_LIST)
        put_sections(writer, "array", "items", row->section);
    if (row->section)
        put_section(writer, row->section);
    else
        json_put_raw(writer->out, NULL, row->schema);
}

static bool takes_variable(const struct option_spec *row)
{
    if (row->flags & OPTION_MAY_BE_OFF)
        return true;
    return row->type != OPTION_PAIRS && row->type != OPTION_SECTION && row->type != OPTION_CUSTOM;
}

static void put_forms(const struct writer *writer, const struct option_spec *row)
{
    struct buffer *out = writer->out;
    switch (row->type) {
    case OPTION_STRING:
    case OPTION_PATH:
        json_put_raw(out, NULL, SCALAR);
        break;
    case OPTION_STRINGS:
        json_put_raw(out, NULL, SCALAR);
        json_put_raw(out, NULL, "{\"type\":\"array\",\"items\":" SCALAR "}");
        break;
    case OPTION_PAIRS:
        json_put_raw(out, NULL,
                     "{\"type\":\"object\",\"patternProperties\":{\"^<<$\":{}},"
                     "\"additionalProperties\":" SCALAR "}");
        break;
    case OPTION_URL:
        put_pattern(writer, in_any_case(writer, row->words ? row->words : web_schemes, "://"));
        break;
    case OPTION_BOOL:
        json_put_raw(out, NULL, REFERENCE("on"));
        json_put_raw(out, NULL, REFERENCE("off"));
        break;
    case OPTION_INT:
    case OPTION_SIZE:
        put_number(writer, row);
        break;
    case OPTION_DURATION:
        put_pattern(writer, DURATION_PATTERN);
        if (row->min == 0)
            json_put_raw(out, NULL, "{\"const\":0}");
        break;
    case OPTION_WORD:
        put_words(writer, row->words);
        break;
    case OPTION_SECTION:
        put_section(writer, row->section);
        break;
    case OPTION_CUSTOM:
        put_custom(writer, row);
        break;
    }
    if (row->flags & OPTION_MAY_BE_OFF)
        json_put_raw(out, NULL, REFERENCE("off"));
    if (writer->substitutes && takes_variable(row))
        json_put_raw(out, NULL, REFERENCE("variable"));
}

/* ---- Definitions: what the rows refer to. */

static void open_definition(const struct writer *writer, const char *name)
{
    json_open(writer->out, name, '{');
    json_open(writer->out, "anyOf", '[');
}

static void close_definition(const struct writer *writer, const char *last_form)
{
    json_put_raw(writer->out, NULL, last_form);
    json_close(writer->out, ']');
    json_close(writer->out, '}');
}

static void define_scalars(const struct writer *writer)
{
    open_definition(writer, "on");
    put_pattern(writer, in_any_case(writer, (const char *[]){"true", "yes", "on", NULL}, "$"));
    close_definition(writer, "{\"const\":true}");
    open_definition(writer, "off");
    put_pattern(writer, in_any_case(writer, (const char *[]){"false", "no", "off", NULL}, "$"));
    close_definition(writer, "{\"const\":false}");
    json_put_raw(writer->out, "variable", "{\"type\":\"string\",\"pattern\":\"[$][{]\"}");
}

static void define_list(const struct writer *writer, const char *name,
                        const struct option_spec *table)
{
    open_definition(writer, name);
    put_custom(writer, &(struct option_spec){.section = table, .flags = OPTION_LIST});
    close_definition(writer, "{\"type\":\"null\"}");
}

struct entry_type {
    const char *name;
    const struct option_spec *common, *own;
};

static void put_keys_if_of_type(const struct writer *writer, const struct entry_type *type)
{
    struct buffer *out = writer->out;
    json_open(out, NULL, '{');
    json_open(out, "if", '{');
    json_put_raw(out, "required", "[\"type\"]");
    json_open(out, "properties", '{');
    json_open(out, "type", '{');
    json_put_string(out, "pattern", in_any_case(writer, (const char *[]){type->name, NULL}, "$"));
    json_close(out, '}');
    json_close(out, '}');
    json_close(out, '}');
    json_open(out, "then", '{');
    put_keys(writer, type->common, type->own);
    json_close(out, '}');
    json_close(out, '}');
}

/* A map from names to entries whose `type` decides their other keys. */
static void define_entries(const struct writer *writer, const char *name,
                           const struct entry_type *types, size_t count)
{
    struct buffer *out = writer->out;
    const char **words = arena_alloc(writer->arena, (count + 1) * sizeof *words);
    for (size_t i = 0; i < count; i++)
        words[i] = types[i].name;
    struct option_spec type = {
        .name = "type", .type = OPTION_WORD, .words = words, .flags = OPTION_REQUIRED};

    json_open(out, name, '{');
    json_put_raw(out, "type", "[\"object\",\"null\"]");
    json_put_raw(out, "patternProperties", "{\"^<<$\":{}}");
    json_open(out, "additionalProperties", '{');
    json_put_string(out, "type", "object");
    json_open(out, "properties", '{');
    put_property(writer, &type);
    json_close(out, '}');
    put_required(writer, &(struct strings){.items = &type.name, .count = 1});
    json_open(out, "allOf", '[');
    for (size_t i = 0; i < count; i++)
        put_keys_if_of_type(writer, &types[i]);
    json_close(out, ']');
    json_close(out, '}');
    json_close(out, '}');
}

static void define_sources_and_destinations(const struct writer *writer)
{
    ARRAY(struct entry_type) sources = {0}, destinations = {0};
    for (const struct source_type *const *type = source_types; *type; type++)
        *ARRAY_ADD(writer->arena, &sources) =
            (struct entry_type){(*type)->name, config_source_options, (*type)->options};
    for (const struct destination_type *const *type = destination_types; *type; type++)
        *ARRAY_ADD(writer->arena, &destinations) = (struct entry_type){
            (*type)->name, config_destination_options(writer->arena, *type), (*type)->options};
    define_entries(writer, "sources", sources.items, sources.count);
    define_entries(writer, "destinations", destinations.items, destinations.count);
}

const char *config_schema(struct arena *arena)
{
    struct buffer out = {0};
    const struct writer settings = {&out, arena, true}, literal = {&out, arena, false};

    json_open(&out, NULL, '{');
    json_put_string(&out, "$schema", "http://json-schema.org/draft-07/schema#");
    json_put_string(&out, "title", "The rule file of tfbell " TFBELL_VERSION);
    put_keys(&settings, config_options, NULL);

    json_open(&out, "definitions", '{');
    define_scalars(&settings);
    match_write_schema(arena, &out, "conditions");
    define_sources_and_destinations(&settings);
    open_definition(&settings, "teams");
    put_sections(&settings, "object", "additionalProperties", team_options);
    close_definition(&settings, "{\"type\":\"null\"}");
    open_definition(&settings, "windows");
    put_sections(&settings, "object", "additionalProperties", window_options);
    close_definition(&settings, "{\"type\":\"null\"}");
    define_list(&settings, "ignore_drift", ignore_drift_options);
    define_list(&literal, "rules", rule_options);
    define_list(&literal, "tests", rule_test_options);
    json_close(&out, '}');
    json_close(&out, '}');
    return buffer_finish(&out, arena);
}
