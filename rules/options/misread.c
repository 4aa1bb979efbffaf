/* `secret: $TOKEN` would shut out the real sender, and let in whoever guesses the name. The text
 * may be a real secret all the same, so a message shows a name only if such a variable is set. */
#include "misread.h"

#include <ctype.h>
#include <string.h>
#include <strings.h>

#define NAME_CHARACTERS LETTERS_AND_DIGITS "_"
#define SHORTEST_NAME 3
#define LONGEST_REFERENCE 200

/* What stands around a name in shells, Make, Kubernetes, Windows, templates and other daemons. An
 * opening comes before the shorter ones that it starts with. */
static const struct syntax {
    const char *open, *close;
} syntaxes[] = {
    {"${", "}"},      {"$(", ")"},      {"$[", "]"},        {"$env:", ""}, {"$ENV{", "}"},
    {"$__env{", "}"}, {"$$", ""},       {"$", ""},          {"%{", "}"},   {"%(", ")s"},
    {"%env(", ")%"},  {"%", "%"},       {"{{", "}}"},       {"{", "}"},    {"#{", "}"},
    {"((", "))"},     {"<", ">"},       {"@", "@"},         {"__", "__"},  {"`", "`"},
    {"env(", ")"},    {"ENV[", "]"},    {"env://", ""},     {"env:", ""},  {"env.", ""},
    {"var.", ""},     {"secrets.", ""}, {"os.environ", ""}, {"file:", ""},
};

static bool is_set(const struct option_reader *reader, const char *name)
{
    const struct surroundings *outside = reader->surroundings;
    return outside && outside->variable && outside->variable(outside->context, name);
}

/* A random password has letters of both cases, and a variable seldom does. */
static bool is_one_case(const char *name)
{
    return !strpbrk(name, CAPITALS) != !strpbrk(name, SMALL_LETTERS);
}

struct suspicion {
    bool found;
    const char *set; /* a variable that it names, and that is set */
};

static void note_name(const struct option_reader *reader, struct suspicion *suspicion,
                      const char *name, bool is_telling)
{
    bool set = is_set(reader, name);
    suspicion->found |= set || is_telling;
    if (set)
        suspicion->set = name;
}

/* The whole text as one reference, whose inside may be a phrase: {{ env "TOKEN" }}. */
static void find_whole(const struct option_reader *reader, const char *text,
                       struct suspicion *suspicion)
{
    size_t length = strlen(text);
    for (const struct syntax *form = syntaxes; form < syntaxes + COUNT_OF(syntaxes); form++) {
        size_t open = strlen(form->open), close = strlen(form->close);
        if (length <= open + close || length > LONGEST_REFERENCE ||
            strncasecmp(text, form->open, open) != 0 || !text_ends_with(text, form->close))
            continue;
        char *inside = arena_strndup(reader->arena, text + open, length - open - close), *rest;
        bool is_name = !inside[strspn(inside, NAME_CHARACTERS)] && !isdigit((unsigned char)*inside);
        /* A password may well start with one of these signs. */
        bool is_sign = open == 1 || text_equal(form->open, "$$");
        if (is_sign && !is_name && (!close || !strpbrk(inside, " -:")))
            continue;
        suspicion->found |= !is_sign || !is_name || is_one_case(inside);
        for (char *word = inside; *word; word = rest) {
            rest = word + strspn(word, NAME_CHARACTERS);
            if (*rest)
                *rest++ = '\0';
            if (*word)
                note_name(reader, suspicion, word, false);
        }
        return;
    }
}

/* A name in capitals as one part of the text: "Bearer $TOKEN", "redis://:$(PASSWORD)@host". */
static void find_part(const struct option_reader *reader, const char *text,
                      struct suspicion *suspicion)
{
    for (const char *at = text; *at; at++) {
        if (!strchr("$%{", *at) || (at > text && !strchr(" :/=@", at[-1])))
            continue;
        for (const struct syntax *form = syntaxes; form < syntaxes + COUNT_OF(syntaxes); form++) {
            if (!text_starts_with(at, form->open))
                continue;
            const char *name = at + strlen(form->open);
            name += *form->close ? strspn(name, " ") : 0;
            size_t length = strspn(name, CAPITALS "0123456789_");
            const char *end = name + length + (*form->close ? strspn(name + length, " ") : 0);
            if (length >= SHORTEST_NAME && isupper((unsigned char)*name) &&
                text_starts_with(end, form->close) && strchr(" :/?&@", end[strlen(form->close)]))
                note_name(reader, suspicion, arena_strndup(reader->arena, name, length), true);
        }
    }
}

static bool is_wrapped_in_space(const char *text)
{
    static const char *const spaces[] = {" ", "\t", "\n", "\r", "\u00A0", "\u200B", "\uFEFF"};
    for (size_t i = 0; i < COUNT_OF(spaces); i++)
        if (text_starts_with(text, spaces[i]) || text_ends_with(text, spaces[i]))
            return true;
    return false;
}

/* `docker run --env-file` keeps the quotes, and a file may have a comment or NAME= in it. */
static const char *surplus(const char *secret)
{
    size_t length = strlen(secret), name = strspn(secret, CAPITALS "_");
    if (is_wrapped_in_space(secret))
        return "space around it";
    if (strchr(secret, '\n'))
        return "more than one line";
    if (length > 2 && strchr("\"'", secret[0]) && secret[length - 1] == secret[0])
        return "quotes around it";
    if (secret[name] == '=' && memchr(secret, '_', name) && !strchr("=", secret[name + 1]))
        return "a NAME= before it";
    return NULL;
}

bool misread_check(struct option_reader *reader, const struct node *node,
                   const struct option_spec *option, const char *text)
{
    const char *key = text_or(option->name, "value");
    bool is_secret = option->flags & OPTION_SECRET, is_written = text == node->text;
    bool is_header = option->type == OPTION_PAIRS;
    if (!reader->substitute || (!is_secret && !is_written))
        return true;

    struct suspicion suspicion = {0};
    const char *line = text_one_line(reader->arena, text);
    /* $${ is how to ask for a literal, which matters only if that is all of a secret. */
    if (!strstr(node->text, "$${"))
        find_part(reader, line, &suspicion);
    if (is_secret && (!is_header || line[0] == '$'))
        find_whole(reader, line, &suspicion);
    if (is_secret && is_written && !is_header && isupper((unsigned char)line[0]) &&
        !line[strspn(line, CAPITALS "0123456789_")])
        note_name(reader, &suspicion, line, strchr(line, '_') != NULL);

    if (is_secret && suspicion.set)
        return diagnose(reader->diagnostics, node->at,
                        "\"%s\" names the variable %s, but would be taken as it is; write ${%s}",
                        key, suspicion.set, suspicion.set);
    /* A URL is trimmed, and refused for the rest. */
    const char *kept = option->flags & OPTION_TRIMMED ? line : text;
    const char *extra = is_secret && option->type != OPTION_URL ? surplus(kept) : NULL;
    if (suspicion.found && is_written)
        diagnose_warning(reader->diagnostics, node->at,
                         "\"%s\" looks like a variable, but is taken as it is written; write "
                         "${NAME} or ${file:PATH}",
                         key);
    else if (suspicion.found)
        diagnose_warning(reader->diagnostics, node->at,
                         "\"%s\" comes out as what looks like a variable, and is taken as it is; "
                         "give the variable or file the secret itself",
                         key);
    else if (extra && !(is_header && text[0] == '"'))
        diagnose_warning(reader->diagnostics, node->at,
                         "\"%s\" has %s, which counts as part of it; leave only the secret%s", key,
                         extra, is_written ? "" : " in the variable or file");
    return true;
}
