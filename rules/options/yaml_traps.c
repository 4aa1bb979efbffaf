/* Recognises YAML's traps by what libyaml made of them and by the text around that place. */
#include "yaml_traps.h"

#include <ctype.h>
#include <string.h>

#define STANDARD_TAG "tag:yaml.org,2002:"

static const char hash_advice[] = "quote this: YAML takes # for the start of a comment";
static const char star_advice[] =
    "quote this: YAML takes a leading * for an alias, and there is no such anchor above";
static const char tag_advice[] = "quote this: YAML takes a leading ! for a tag";
static const char anchor_advice[] = "quote this: YAML takes a leading & for an anchor";
static const char block_advice[] = "quote this: YAML takes a leading > or | for a block of lines";
static const char braces_advice[] = "quote this: YAML takes {{ for the start of a map";
static const char backslash_advice[] =
    "quote this with 'single quotes': between double quotes a backslash starts an escape";
static const char curly_advice[] = "these are curly quotes; retype them as straight ones (\" or ')";
static const char invisible_advice[] =
    "this line has a no-break or zero-width space, as pasted text often does; retype its spaces";

static const char *const curly_quotes[] = {"\u201C", "\u201D", "\u2018", "\u2019", "\u201E", NULL};
static const char *const odd_spaces[] = {"\u00A0", "\u202F", "\u2007", "\u200B",
                                         "\uFEFF", "\u3000", NULL};

static bool is_continuation(char byte)
{
    return (byte & 0xC0) == 0x80;
}

struct position yaml_position(yaml_mark_t mark)
{
    return (struct position){(int)mark.line + 1, (int)mark.column + 1};
}

struct position yaml_position_of_byte(const char *text, size_t offset)
{
    struct position at = {1, 1};
    for (size_t i = 0; i < offset && text[i]; i++) {
        if (text[i] == '\n')
            at = (struct position){at.line + 1, 1};
        else if (!is_continuation(text[i]))
            at.column++;
    }
    return at;
}

static const char *text_at(struct yaml_text *text, yaml_mark_t mark)
{
    if (mark.index < text->character / 2)
        text->character = text->byte = 0;
    for (; text->character > mark.index; text->character--)
        while (is_continuation(text->start[--text->byte]))
            continue;
    for (; text->character < mark.index && text->start[text->byte]; text->character++)
        while (is_continuation(text->start[++text->byte]))
            continue;
    return text->start + text->byte;
}

static bool matches_any(const char *text, bool (*matches)(const char *, const char *),
                        const char *const *parts)
{
    for (; *parts; parts++)
        if (matches(text, *parts))
            return true;
    return false;
}

static bool trap(struct yaml_text *text, struct position at, const char *advice)
{
    text->trapped_line = at.line;
    diagnose(text->diagnostics, at, "%s", advice);
    return true;
}

/* ---- What parses, but not as it was meant. */

/* Between words such a space is just text. Elsewhere it stands where YAML needed a real one. */
static bool has_misplaced_space(const char *value)
{
    const char *colon = strchr(value, ':');
    return matches_any(value + (value[0] == '-'), text_starts_with, odd_spaces) ||
           matches_any(value, text_ends_with, odd_spaces) ||
           (colon && matches_any(colon + 1, text_starts_with, odd_spaces));
}

/* The character after the # of a comment that directly follows the event, or a space. */
static char comment_after(struct yaml_text *text, const yaml_event_t *event)
{
    const char *rest = text_at(text, event->end_mark);
    rest += strspn(rest, " \t");
    return rest[0] == '#' && rest[1] ? rest[1] : ' ';
}

static const char *plain_scalar_advice(struct yaml_text *text, const yaml_event_t *event)
{
    const char *value = (const char *)event->data.scalar.value;
    char comment = comment_after(text, event);
    if (!*value && event->data.scalar.anchor)
        return anchor_advice;
    if (!*value && !strchr(" \t\n#", comment))
        return hash_advice;
    if (matches_any(value, text_starts_with, curly_quotes) &&
        matches_any(value, text_ends_with, curly_quotes))
        return curly_advice;
    if (has_misplaced_space(value))
        return invisible_advice;
    if (isdigit((unsigned char)comment) || comment == '{')
        diagnose_warning(text->diagnostics, yaml_position(event->start_mark),
                         "YAML drops everything from the # on; quote this if that is part of it");
    return NULL;
}

static const char *scalar_advice(struct yaml_text *text, const yaml_event_t *event)
{
    const char *value = (const char *)event->data.scalar.value;
    if (strlen(value) != event->data.scalar.length)
        return "a value cannot hold a NUL character";
    switch (event->data.scalar.style) {
    case YAML_PLAIN_SCALAR_STYLE:
        return plain_scalar_advice(text, event);
    case YAML_DOUBLE_QUOTED_SCALAR_STYLE:
        return strchr(value, '\b') ? backslash_advice : NULL; /* a regex's \b */
    case YAML_FOLDED_SCALAR_STYLE:
    case YAML_LITERAL_SCALAR_STYLE:
        return *value ? NULL : block_advice; /* `destroy: >5` */
    default:
        return NULL;
    }
}

static bool is_foreign(const yaml_char_t *tag)
{
    return tag && (!text_starts_with((const char *)tag, STANDARD_TAG) ||
                   text_equal((const char *)tag, STANDARD_TAG "binary"));
}

static const char *event_advice(struct yaml_text *text, const yaml_event_t *event)
{
    if (event->type == YAML_SCALAR_EVENT)
        return is_foreign(event->data.scalar.tag) ? tag_advice : scalar_advice(text, event);
    if (event->type == YAML_SEQUENCE_START_EVENT)
        return is_foreign(event->data.sequence_start.tag) ? tag_advice : NULL;
    if (is_foreign(event->data.mapping_start.tag))
        return tag_advice;
    return text_starts_with(text_at(text, event->start_mark), "{{") ? braces_advice : NULL;
}

bool yaml_trap_in_event(struct yaml_text *text, const yaml_event_t *event)
{
    const char *advice = event_advice(text, event);
    return advice && trap(text, yaml_position(event->start_mark), advice);
}

void yaml_trap_in_alias(struct yaml_text *text, const yaml_event_t *event)
{
    trap(text, yaml_position(event->start_mark), star_advice);
}

/* ---- What does not parse. */

struct line {
    const char *start, *end;
};

static struct line line_around(const struct yaml_text *text, const char *place)
{
    struct line line = {place, place + strcspn(place, "\n")};
    while (line.start > text->start && line.start[-1] != '\n')
        line.start--;
    return line;
}

static bool line_has(struct line line, const char *const *parts)
{
    for (; *parts; parts++)
        if (memmem(line.start, (size_t)(line.end - line.start), *parts, strlen(*parts)))
            return true;
    return false;
}

static bool has_hash_word(struct line line)
{
    for (const char *c = line.start; c + 1 < line.end; c++)
        if (c[0] == '#' && isalnum((unsigned char)c[1]))
            return true;
    return false;
}

static bool says(const char *message, const char *part)
{
    return message && strstr(message, part);
}

/* A line without a proper "key: value" runs on into the next, and libyaml stops only there. */
static bool trap_in_line_above(struct yaml_text *text, const yaml_parser_t *parser)
{
    struct line line = line_around(text, text_at(text, parser->problem_mark));
    if (line.start == text->start || says(parser->context, "quoted"))
        return false;
    struct line above = line_around(text, line.start - 1);
    const char *first = above.start + strspn(above.start, " ");
    struct position at = {(int)parser->problem_mark.line, (int)(first - above.start) + 1};
    if (text_starts_with(first, "//"))
        return trap(text, at, "a comment starts with #, not //");
    if (!says(parser->problem, "mapping values") || !line_has(above, odd_spaces))
        return false;
    return at.line == text->trapped_line || trap(text, at, invisible_advice);
}

/* For a fault at the very place where libyaml stopped. */
static const char *problem_advice(struct yaml_text *text, const yaml_parser_t *parser)
{
    const char *place = text_at(text, parser->problem_mark);
    struct line line = line_around(text, place);
    if (*place == '\t' || memchr(line.start, '\t', strspn(line.start, " \t")) != NULL)
        if (!says(parser->context, "flow") && !says(parser->context, "quoted"))
            return "there is a tab here, where YAML allows only spaces";
    if (says(parser->problem, "escape") || says(parser->problem, "hexdecimal"))
        return backslash_advice;
    if (line_has(line, odd_spaces))
        return invisible_advice;
    if (line_has(line, curly_quotes))
        return curly_advice;
    if (*place == '{' && place > line.start && place[-1] == '$')
        return "quote this: inside [ ] or { }, YAML takes the brace of ${...} for a map";
    if (text_starts_with(line.start, "```"))
        return "this is a Markdown code fence; remove the line";
    if (text_starts_with(place, "{{"))
        return braces_advice;
    if (says(parser->problem, "cannot start any token"))
        return *place == '#' ? hash_advice
                             : "quote this: YAML lets no value start with this character";
    if (says(parser->problem, "mapping values are not allowed"))
        return "unexpected colon: check the indentation here and the colon on the line above, or "
               "quote this value if the colon is part of it";
    if (says(parser->problem, "expected key") || says(parser->problem, "expected '-'"))
        return place == line.start + strspn(line.start, " ")
                   ? "this line is not indented like the ones that it belongs with"
                   : "unexpected text after the end of a value; quote this value as a whole";
    return NULL;
}

/* For a fault in what libyaml had begun to read. */
static const char *context_advice(struct yaml_text *text, const yaml_parser_t *parser)
{
    if (!parser->context)
        return NULL;
    struct line line = line_around(text, text_at(text, parser->context_mark));
    if (says(parser->context, "an alias"))
        return star_advice;
    if (says(parser->context, "an anchor"))
        return anchor_advice;
    if (says(parser->context, "a tag") || says(parser->problem, "tag handle"))
        return tag_advice;
    if (says(parser->context, "block scalar"))
        return block_advice;
    if (says(parser->context, "quoted scalar"))
        return "this quote is never closed";
    if (line_has(line, odd_spaces))
        return invisible_advice;
    if (says(parser->context, "simple key"))
        return "expected \"key: value\", with a space after the colon";
    if (says(parser->context, "flow") && has_hash_word(line))
        return hash_advice;
    return NULL;
}

void yaml_trap_in_syntax(struct yaml_text *text, const yaml_parser_t *parser)
{
    if (parser->error == YAML_READER_ERROR) {
        trap(text, yaml_position_of_byte(text->start, parser->problem_offset),
             "there is a control character here");
        return;
    }
    struct position at = yaml_position(parser->problem_mark);
    struct position begun = yaml_position(parser->context_mark);
    if (at.line == text->trapped_line || trap_in_line_above(text, parser))
        return;
    const char *problem = text_or(parser->problem, "not valid YAML");
    const char *advice = problem_advice(text, parser);
    if (advice)
        trap(text, at, advice);
    else if ((advice = context_advice(text, parser)))
        trap(text, begun, advice);
    else if (parser->context)
        diagnose(text->diagnostics, at, "%s %s that starts on line %d", problem, parser->context,
                 begun.line);
    else
        trap(text, at, problem);
}
