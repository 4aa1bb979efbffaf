/* UTF-8 text: comparing, repairing, shortening, and guessing at typos. */
#include "tfbell/base/text.h"

#include <ctype.h>
#include <curl/curl.h>
#include <string.h>
#include <sys/param.h>

#define REPLACEMENT "\xEF\xBF\xBD"
#define ELLIPSIS "\xE2\x80\xA6"
#define LONGEST_TYPO 63

bool text_equal(const char *a, const char *b)
{
    return a && b ? strcmp(a, b) == 0 : a == b;
}

bool text_starts_with(const char *text, const char *prefix)
{
    return text && strncmp(text, prefix, strlen(prefix)) == 0;
}

bool text_ends_with(const char *text, const char *suffix)
{
    if (!text)
        return false;
    size_t length = strlen(text), suffix_length = strlen(suffix);
    return length >= suffix_length && strcmp(text + length - suffix_length, suffix) == 0;
}

bool text_is_one_of(const char *text, const char *const *words)
{
    while (*words && !text_equal(text, *words))
        words++;
    return *words != NULL;
}

bool text_starts_like(const char *text, const char *prefix)
{
    return text && strncasecmp(text, prefix, strlen(prefix)) == 0;
}

bool text_is_word(const char *bytes, size_t length, const char *word)
{
    return word && strlen(word) == length && strncasecmp(bytes, word, length) == 0;
}

int text_index(const char *text, const char *const *words)
{
    for (int i = 0; text && words[i]; i++)
        if (strcasecmp(words[i], text) == 0)
            return i;
    return -1;
}

bool text_is_web_url(const char *text)
{
    return text_starts_like(text, "https://") || text_starts_like(text, "http://");
}

const char *text_plural(int64_t count)
{
    return count == 1 ? "" : "s";
}

const char *text_or(const char *text, const char *fallback)
{
    return text && *text ? text : fallback;
}

static bool is_continuation(char c)
{
    return ((unsigned char)c & 0xC0) == 0x80;
}

/* The length of the character that starts here, or 0 if it is a NUL or not UTF-8 (RFC 3629).
 * libc's mbrtowc would need a UTF-8 locale to be installed. */
static size_t character_length(const char *bytes, size_t available)
{
    unsigned char lead = (unsigned char)bytes[0];
    if (lead < 0x80)
        return lead != 0;
    size_t length = lead < 0xC2 ? 0 : lead < 0xE0 ? 2 : lead < 0xF0 ? 3 : lead < 0xF5 ? 4 : 0;
    if (length == 0 || length > available)
        return 0;
    for (size_t i = 1; i < length; i++)
        if (!is_continuation(bytes[i]))
            return 0;

    unsigned char second = (unsigned char)bytes[1];
    bool overlong = (lead == 0xE0 && second < 0xA0) || (lead == 0xF0 && second < 0x90);
    bool surrogate = lead == 0xED && second > 0x9F;
    bool too_large = lead == 0xF4 && second > 0x8F;
    return overlong || surrogate || too_large ? 0 : length;
}

size_t text_clean_span(const char *bytes, size_t length)
{
    size_t at = 0;
    for (size_t step; at < length && (step = character_length(bytes + at, length - at));)
        at += step;
    return at;
}

char *text_from_bytes(struct arena *arena, const char *bytes, size_t length)
{
    if (text_is_clean(bytes, length))
        return arena_strndup(arena, bytes, length);
    struct buffer text = {0};
    text_repair(&text, bytes, length);
    return buffer_finish(&text, arena);
}

const char *text_repaired(struct arena *arena, const char *bytes)
{
    return bytes ? text_from_bytes(arena, bytes, strlen(bytes)) : NULL;
}

char *text_strip_colours(char *text)
{
    char *out = text;
    for (const char *in = text; *in;) {
        if (in[0] == '\033' && in[1] == '[') {
            in += 2 + strspn(in + 2, "0123456789;:?");
            in += *in >= '@' && *in <= '~';
        } else {
            *out++ = *in++;
        }
    }
    *out = '\0';
    return text;
}

bool text_is_clean(const char *bytes, size_t length)
{
    return text_clean_span(bytes, length) == length;
}

void text_repair(struct buffer *out, const char *bytes, size_t length)
{
    for (;;) {
        size_t clean = text_clean_span(bytes, length);
        buffer_add_bytes(out, bytes, clean);
        if (clean == length)
            return;
        buffer_add(out, REPLACEMENT);
        bytes += clean + 1;
        length -= clean + 1;
    }
}

size_t text_fit(const char *text, size_t limit)
{
    size_t length = strnlen(text, limit);
    while (length > 0 && is_continuation(text[length]))
        length--;
    return length;
}

const char *text_shorten(struct arena *arena, const char *text, size_t limit)
{
    if (!text || text[strnlen(text, limit)] == '\0')
        return text;
    if (limit < strlen(ELLIPSIS))
        return "";
    return arena_printf(arena, "%.*s" ELLIPSIS, (int)text_fit(text, limit - strlen(ELLIPSIS)),
                        text);
}

/* The length of the blank that starts here, or 0. C1 controls, U+2028 and U+2029 count. */
static size_t blank_length(const char *text)
{
    const unsigned char *at = (const unsigned char *)text;
    if (at[0] <= ' ' || at[0] == 0x7F)
        return 1;
    if (at[0] == 0xC2 && at[1] >= 0x80 && at[1] <= 0x9F)
        return 2;
    if (at[0] == 0xE2 && at[1] == 0x80 && (at[2] == 0xA8 || at[2] == 0xA9))
        return 3;
    return 0;
}

const char *text_one_line(struct arena *arena, const char *text)
{
    if (!text)
        return NULL;
    char *line = arena_alloc(arena, strlen(text) + 1);
    size_t length = 0;
    bool gap = false;
    while (*text) {
        size_t blank = blank_length(text);
        if (blank) {
            gap = length > 0;
            text += blank;
            continue;
        }
        if (gap)
            line[length++] = ' ';
        gap = false;
        line[length++] = *text++;
    }
    return line;
}

static bool same_letter(char a, char b)
{
    return tolower((unsigned char)a) == tolower((unsigned char)b);
}

/* Insertions, deletions, replacements and swaps of neighbours, ignoring case. */
static size_t edit_distance(const char *a, const char *b)
{
    size_t a_length = strlen(a), b_length = strlen(b);
    if (a_length > LONGEST_TYPO || b_length > LONGEST_TYPO)
        return SIZE_MAX;

    unsigned char cost[LONGEST_TYPO + 1][LONGEST_TYPO + 1] = {{0}};
    for (size_t i = 0; i <= a_length; i++) {
        for (size_t j = 0; j <= b_length; j++) {
            size_t best = i + j;
            if (i > 0 && j > 0) {
                best = (size_t)MIN(cost[i - 1][j], cost[i][j - 1]) + 1;
                best = MIN(best, cost[i - 1][j - 1] + (size_t)!same_letter(a[i - 1], b[j - 1]));
            }
            if (i > 1 && j > 1 && same_letter(a[i - 1], b[j - 2]) &&
                same_letter(a[i - 2], b[j - 1]))
                best = MIN(best, cost[i - 2][j - 2] + (size_t)1);
            cost[i][j] = (unsigned char)best;
        }
    }
    return cost[a_length][b_length];
}

bool text_is_one_slip_from(const char *word, const char *other)
{
    return same_letter(*word, *other) && edit_distance(word, other) <= 1;
}

const char *text_nearest(const char *word, const char *const *candidates, size_t count)
{
    size_t length = strlen(word);
    size_t tolerated = length <= 4 ? 1 : length <= 8 ? 2 : 3;
    const char *nearest = NULL;
    size_t best = tolerated + 1;
    for (size_t i = 0; i < count; i++) {
        size_t distance = edit_distance(word, candidates[i]);
        if (distance < best) {
            best = distance;
            nearest = candidates[i];
        }
    }
    if (best <= tolerated)
        return nearest;

    /* Failing that, an abbreviation: "org" for "organization". */
    for (size_t i = 0; i < count && length >= 3; i++)
        if (strncasecmp(candidates[i], word, length) == 0)
            return candidates[i];
    return NULL;
}

void text_add_percent_encoded(struct buffer *out, const char *text)
{
    char *encoded = curl_easy_escape(NULL, text, 0);
    CHECK(encoded);
    buffer_add(out, encoded);
    curl_free(encoded);
}
