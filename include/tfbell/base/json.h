/* JSON in and out. Reading is cJSON behind guards for its traps. Writing goes straight to a
 * buffer, since every event is written several times and a tree would only be thrown away. */
#pragma once

#include <cjson/cJSON.h>

#include "tfbell/base/error.h"
#include "tfbell/base/text.h"

#define JSON_MAX_DEPTH 200

/* Parses outside bytes: one value, with nothing but white space after it. Invalid UTF-8, NULs and
 * lone surrogates become U+FFFD. The tree belongs to `arena` and must not be changed or deleted.
 * On failure gives NULL and an error that names the line and column but quotes nothing. */
const cJSON *json_parse(struct arena *arena, const char *bytes, size_t length, struct error *error);
/* The same, for a caller who needs no reason. */
const cJSON *json_try(struct arena *arena, const char *bytes, size_t length);
/* Like json_parse for values that follow one another, as in JSON Lines. Gives them as an array. */
const cJSON *json_parse_sequence(struct arena *arena, const char *bytes, size_t length,
                                 struct error *error);
/* For text that tfbell wrote itself, which needs no repair. NULL if it is NULL or damaged. */
const cJSON *json_parse_stored(struct arena *arena, const char *text);
/* The character of the two \uXXXX escapes that start at `at`, or 0 if they are no such pair. */
long json_surrogate_pair(const char *at);

/* Members, by exact name. A NULL object, a missing member, null and the wrong type are all
 * "absent"; so is an empty string. */
const cJSON *json_get(const cJSON *object, const char *key);
const cJSON *json_array(const cJSON *object, const char *key);
const cJSON *json_object(const cJSON *object, const char *key);
const char *json_string(const cJSON *object, const char *key);
int64_t json_int(const cJSON *object, const char *key, int64_t absent);
bool json_bool(const cJSON *object, const char *key, bool absent);
/* The strings of an array member. */
struct strings json_strings(struct arena *arena, const cJSON *object, const char *key);

/* Writing. Commas place themselves; `key` is NULL in an array and at the top. `bracket` is one of
 * "{[" to open and "}]" to close. */
void json_open(struct buffer *out, const char *key, char bracket);
void json_close(struct buffer *out, char bracket);
void json_put_string(struct buffer *out, const char *key, const char *value); /* NULL is null */
void json_put_int(struct buffer *out, const char *key, int64_t value);
void json_put_bool(struct buffer *out, const char *key, bool value);
void json_put_time(struct buffer *out, const char *key, int64_t time); /* RFC 3339 */
void json_put_strings(struct buffer *out, const char *key, const struct strings *values);
void json_put_raw(struct buffer *out, const char *key, const char *json);
void json_put_tree(struct buffer *out, const char *key, const cJSON *tree);
/* Writes the member only if `value` is not NULL. */
void json_put_optional(struct buffer *out, const char *key, const char *value);
