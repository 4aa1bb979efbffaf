/* A cause ends up in titles, keys and logs, where the error itself does not. So it does not look
 * for secrets to take out, but keeps only what reads as a plain word. */
#include <ctype.h>
#include <string.h>

#include "tfbell/rules/event.h"

#define MAX_CAUSE 160
#define MAX_SMALL_WORD 16
#define MAX_CAMEL_WORD 40
#define MAX_ACRONYM 5
#define GAP "…"

/* The line of the first "Error: ", or else the first line. */
static const char *first_error(struct arena *arena, const char *text)
{
    const char *start = text;
    while ((start = strstr(start, "Error: ")) && start > text && isalpha((unsigned char)start[-1]))
        start++;
    start = start ? start : text + strspn(text, " \t\r\n");
    return text_one_line(arena, arena_strndup(arena, start, strcspn(start, "\r\n")));
}

/* "found", "can't", "IAM", "EC2" and "AccessDenied" are plain; random letters seldom are. */
static bool is_plain(const char *word, size_t length)
{
    size_t capitals = 0, digits = 0;
    for (size_t i = 0; i < length; i++) {
        unsigned char c = (unsigned char)word[i];
        if (!isalnum(c) && !(c == '\'' && i > 0))
            return false;
        capitals += isupper(c) != 0;
        digits += isdigit(c) != 0;
    }
    if (!isupper((unsigned char)word[0]))
        return length > 0 && length <= MAX_SMALL_WORD && capitals + digits == 0;
    if (digits > 0)
        return length <= 3 && digits == 1;
    return length <= MAX_ACRONYM ||
           (3 * capitals <= length && length <= (capitals > 1 ? MAX_CAMEL_WORD : MAX_SMALL_WORD));
}

/* A password may be made of plain words, so nothing is kept after "password:" or "token =". */
static bool leads_to_secret(const char *word, size_t length)
{
    static const char *const endings[] = {"password", "passphrase", "secret", "token", "key"};
    char mark = word[length + (word[length] == ' ')];
    for (size_t i = 0; (mark == ':' || mark == '=') && i < COUNT_OF(endings); i++) {
        size_t size = strlen(endings[i]);
        if (length >= size && text_is_word(word + length - size, size, endings[i]))
            return true;
    }
    return false;
}

/* Up to the next space outside quotes and brackets. */
static size_t token_length(const char *token)
{
    size_t i = 0;
    char quote = '\0';
    for (int depth = 0; token[i] && (token[i] != ' ' || quote || depth > 0); i++) {
        char c = token[i];
        if (c == '\\' && token[i + 1])
            i++;
        else if (quote)
            quote = c == quote ? '\0' : quote;
        else if (c == '"' || c == '`' ||
                 (c == '\'' && !(i && isalnum((unsigned char)token[i - 1]))))
            quote = c;
        else
            depth += (strchr("([{<", c) != NULL) - (strchr(")]}>", c) != NULL);
    }
    return i;
}

static const char *keep_plain_words(struct arena *arena, const char *line,
                                    const struct tf_event *event)
{
    struct buffer out = {0};
    bool is_value = false, has_word = false;
    while (*line && out.length <= MAX_CAUSE) {
        size_t length = token_length(line), word = length;
        while (word > 0 && strchr(".,:;!?", line[word - 1]))
            word--;
        bool is_kept = !is_value && is_plain(line, word) &&
                       !text_is_word(line, word, event->workspace) &&
                       !text_is_word(line, word, event->project) &&
                       !text_is_word(line, word, event->organization);
        if (is_kept || !text_ends_with(buffer_text(&out), GAP))
            buffer_printf(&out, "%s%.*s", out.length ? " " : "",
                          (int)(is_kept ? word : strlen(GAP)), is_kept ? line : GAP);
        buffer_add_bytes(&out, line + word, length > word);
        has_word |= is_kept;
        if (leads_to_secret(line, word) || leads_to_secret(line, strcspn(line, " :=")))
            break;
        is_value = length > 0 && line[length - 1] == '=';
        line += length + (line[length] == ' ');
    }
    const char *cause = text_shorten(arena, buffer_finish(&out, arena), MAX_CAUSE);
    return has_word ? cause : NULL;
}

void cause_label(struct arena *arena, struct tf_event *event)
{
    const char *error = pairs_get(&event->labels, LABEL_ERROR);
    if (!error || pairs_get(&event->labels, LABEL_CAUSE))
        return;
    const char *line = first_error(arena, text_strip_colours(arena_strdup(arena, error)));
    pairs_set(arena, &event->labels, LABEL_CAUSE, keep_plain_words(arena, line, event));
}
