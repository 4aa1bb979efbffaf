/* Only a diagnostic's summary and place are kept. Its detail and its excerpt of the source are
 * where Terraform prints values; a provider puts them in the summary too, so of that only the plain
 * words are kept. */
#include "errors.h"

#include <ctype.h>
#include <inttypes.h>
#include <string.h>
#include <unistd.h>

#define MAX_ERRORS 5
#define MAX_SUMMARY 240
#define MAX_PLACE 120
#define SHORTEST_HIDDEN 6 /* a shorter value would turn up in ordinary words */
#define LONGEST_CODE 4    /* such as S3, EC2, 403 and x509 */
#define LONGEST_WORD 40
#define HIDDEN "(hidden)"
#define LINES_TO_PLACE 4 /* the error, a blank, "with ADDRESS," and "on FILE line N" */

static const char *without_value(struct arena *arena, const char *text, const char *value)
{
    if (strlen(value) < SHORTEST_HIDDEN)
        return text;
    struct buffer out = {0};
    for (const char *at; (at = strstr(text, value)); text = at + strlen(value))
        buffer_printf(&out, "%.*s" HIDDEN, (int)(at - text), text);
    buffer_add(&out, text);
    return buffer_finish(&out, arena);
}

/* The values of TF_VAR_ variables and of -var are hidden even if they read as plain words. */
static const char *without_variables(const struct drift_errors *errors, const char *text)
{
    for (char **variable = environ; *variable; variable++)
        if (text_starts_with(*variable, "TF_VAR_") && strchr(*variable, '='))
            text = without_value(errors->arena, text, strchr(*variable, '=') + 1);
    for (size_t i = 0; i < errors->values.count; i++)
        text = without_value(errors->arena, text, errors->values.items[i]);
    return text;
}

/* Up to the next space that is outside quotes and brackets. */
static size_t word_length(const char *text)
{
    size_t length = 0;
    int depth = 0;
    for (char quote = 0, c; (c = text[length]) && (c != ' ' || quote || depth > 0); length++) {
        bool is_apostrophe = c == '\'' && length > 0 && isalpha((unsigned char)text[length - 1]);
        if (c == '\\' && text[length + 1])
            length++;
        else if (quote)
            quote = (char)(c == quote ? 0 : quote);
        else if (strchr("\"'`", c) && !is_apostrophe)
            quote = c;
        else
            depth += (strchr("([{", c) != NULL) - (strchr(")]}", c) != NULL);
    }
    return length;
}

static bool is_plain(const char *word, size_t length)
{
    size_t letters = 0, digits = 0;
    for (size_t i = 0; i < length; i++) {
        letters += isalpha((unsigned char)word[i]) || (word[i] == '\'' && i > 0);
        digits += isdigit((unsigned char)word[i]) || word[i] == '/';
    }
    return letters + digits == length && length <= (digits ? LONGEST_CODE : LONGEST_WORD);
}

/* `text` is one line. */
static const char *plain_words(struct arena *arena, const char *text)
{
    struct buffer out = {0};
    while (*text) {
        size_t whole = word_length(text), length = whole;
        while (length > 0 && strchr(".,:;!?", text[length - 1]))
            length--;
        if (is_plain(text, length))
            buffer_printf(&out, " %.*s", (int)length, text);
        else if (!text_ends_with(buffer_text(&out), HIDDEN))
            buffer_add(&out, " " HIDDEN);
        buffer_add_bytes(&out, text + length, whole - length);
        text += whole + (text[whole] == ' ');
    }
    return text_one_line(arena, buffer_finish(&out, arena));
}

static bool add_error(struct drift_errors *errors, const char *summary)
{
    struct arena *arena = errors->arena;
    errors->refuses_out |= text_starts_with(summary, "Saving a generated plan is") ||
                           text_starts_with(summary, "Saved plans not allowed");
    if (++errors->count > MAX_ERRORS)
        return false;
    summary = plain_words(arena, text_one_line(arena, without_variables(errors, summary)));
    strings_add(arena, &errors->lines, text_shorten(arena, summary, MAX_SUMMARY));
    return true;
}

static void place_last_error(struct drift_errors *errors, const char *place)
{
    struct arena *arena = errors->arena;
    const char **last = &errors->lines.items[errors->lines.count - 1];
    *last = arena_printf(arena, "%s (%s)", *last,
                         text_shorten(arena, text_one_line(arena, place), MAX_PLACE));
}

static bool asks_for_init(const char *text)
{
    return strstr(text, "terraform init") || strstr(text, "tofu init");
}

void drift_errors_take_json(struct drift_errors *errors, struct arena *scratch,
                            const cJSON *message)
{
    const cJSON *diagnostic = json_object(message, "diagnostic");
    if (!text_equal(json_string(diagnostic, "severity"), "error"))
        return;
    const char *detail = text_or(json_string(diagnostic, "detail"), "");
    errors->wants_init |= asks_for_init(text_one_line(scratch, detail));
    const char *summary = text_or(json_string(diagnostic, "summary"), "An error");
    errors->wants_init |= asks_for_init(summary);
    if (!add_error(errors, summary))
        return;

    const cJSON *range = json_object(diagnostic, "range");
    struct strings place = {0};
    if (json_string(range, "filename"))
        strings_add(scratch, &place,
                    arena_printf(scratch, "%s line %" PRId64, json_string(range, "filename"),
                                 json_int(json_object(range, "start"), "line", 0)));
    if (json_string(diagnostic, "address"))
        strings_add(scratch, &place, json_string(diagnostic, "address"));
    if (place.count > 0)
        place_last_error(errors, strings_join(scratch, &place, ", "));
}

void drift_errors_take_text(struct drift_errors *errors, struct arena *scratch, const char *line)
{
    errors->wants_init |= asks_for_init(line);
    if (text_starts_with(line, "Error: ")) {
        errors->lines_since_error = add_error(errors, line + strlen("Error: "));
        errors->address = NULL;
    } else if (errors->lines_since_error == 0 || ++errors->lines_since_error > LINES_TO_PLACE) {
        errors->lines_since_error = 0;
    } else if (text_starts_with(line, "  with ") && text_ends_with(line, ",")) {
        line += strlen("  with ");
        errors->address = arena_strndup(errors->arena, line, strlen(line) - 1);
    } else if (text_starts_with(line, "  on ") && strstr(line, " line ")) {
        line += strlen("  on ");
        place_last_error(errors,
                         arena_printf(scratch, "%.*s%s%s", (int)strcspn(line, ",:"), line,
                                      errors->address ? ", " : "", text_or(errors->address, "")));
        errors->lines_since_error = 0;
    }
}

const char *drift_errors_finish(struct drift_errors *errors, bool failed)
{
    /* A wrapper or a version manager fails in words of its own. */
    if (failed && errors->count == 0 && errors->first_words)
        add_error(errors, errors->first_words);
    struct strings lines = {0};
    for (size_t i = 0; i < errors->lines.count; i++)
        strings_add_once(errors->arena, &lines, errors->lines.items[i]);
    if (errors->count > MAX_ERRORS)
        strings_add(errors->arena, &lines,
                    arena_printf(errors->arena, "… and %zu more", errors->count - MAX_ERRORS));
    return errors->count ? strings_join(errors->arena, &lines, "\n") : NULL;
}
