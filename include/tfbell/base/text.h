/* Strings and small collections of them. Inside tfbell all text is valid UTF-8 without NULs:
 * whatever reads outside bytes repairs them first. */
#pragma once

#include "tfbell/base/buffer.h"

#define DIGITS "0123456789"
#define CAPITALS "ABCDEFGHIJKLMNOPQRSTUVWXYZ"
#define SMALL_LETTERS "abcdefghijklmnopqrstuvwxyz"
#define LETTERS_AND_DIGITS CAPITALS SMALL_LETTERS DIGITS

/* These treat NULL as a value of its own, equal only to NULL. */
bool text_equal(const char *a, const char *b);
bool text_starts_with(const char *text, const char *prefix);
bool text_ends_with(const char *text, const char *suffix);
/* `words` ends in NULL. */
bool text_is_one_of(const char *text, const char *const *words);
#define TEXT_IS_ONE_OF(text, ...) text_is_one_of(text, (const char *const[]){__VA_ARGS__, NULL})
/* These ignore the case of ASCII letters. */
bool text_starts_like(const char *text, const char *prefix);
bool text_is_word(const char *bytes, size_t length, const char *word);
int text_index(const char *text, const char *const *words); /* in `words`, or -1 */
bool text_is_web_url(const char *text);                     /* http://... or https://... */
/* "s", or nothing for 1. */
const char *text_plural(int64_t count);
/* The text, or `fallback` if it is NULL or empty. */
const char *text_or(const char *text, const char *fallback);

/* Adds the bytes, with U+FFFD for each NUL and each piece that is not UTF-8. */
void text_repair(struct buffer *out, const char *bytes, size_t length);
/* The same for a string. NULL gives NULL. */
const char *text_repaired(struct arena *arena, const char *bytes);
/* The same, as a string. */
char *text_from_bytes(struct arena *arena, const char *bytes, size_t length);
bool text_is_clean(const char *bytes, size_t length);
/* How many of the first bytes are. */
size_t text_clean_span(const char *bytes, size_t length);

/* How many bytes of `text` fit in `limit` without splitting a character. */
size_t text_fit(const char *text, size_t limit);
/* At most `limit` bytes, ending in "…" if it was cut. May return `text` itself; NULL gives NULL. */
const char *text_shorten(struct arena *arena, const char *text, size_t limit);
/* Trimmed, with each run of white space and control characters as one space. NULL gives NULL. */
const char *text_one_line(struct arena *arena, const char *text);

/* Takes out the escape sequences that colour a terminal, in place. */
char *text_strip_colours(char *text);

/* The candidate that `word` is most likely a typo of, or NULL. */
const char *text_nearest(const char *word, const char *const *candidates, size_t count);
/* Whether they start alike, and differ only in case and by at most one slip of the fingers. */
bool text_is_one_slip_from(const char *word, const char *other);

/* Adds the text with all but letters, digits and "-._~" percent-encoded. */
void text_add_percent_encoded(struct buffer *out, const char *text);

/* Collections keep the pointers that they are given, and copy no text. */
struct strings {
    const char **items;
    size_t count;
    size_t capacity;
};

/* A view of `words`, which ends in NULL or is NULL. */
struct strings strings_of(const char *const *words);
void strings_add(struct arena *arena, struct strings *strings, const char *text);
void strings_add_once(struct arena *arena, struct strings *strings, const char *text);
void strings_remove(struct strings *strings, const char *text);
bool strings_contain(const struct strings *strings, const char *text);
void strings_sort(struct strings *strings);
const char *strings_join(struct arena *arena, const struct strings *strings, const char *separator);

struct pair {
    const char *name;
    const char *value;
};

struct pairs {
    struct pair *items;
    size_t count;
    size_t capacity;
};

const char *pairs_get(const struct pairs *pairs, const char *name);
/* Adds or replaces. A NULL value changes nothing. */
void pairs_set(struct arena *arena, struct pairs *pairs, const char *name, const char *value);
void pairs_remove(struct pairs *pairs, const char *name);
