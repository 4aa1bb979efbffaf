/* Reading JSON. cJSON cuts a string short at \u0000, refuses lone surrogates and passes invalid
 * UTF-8 on, so outside bytes are vetted, and if need be mended, before it sees them. */
#include "tfbell/base/json.h"

#include <ctype.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "tfbell/base/encoding.h"

#define REPLACEMENT_ESCAPE "\\ufffd"
#define ESCAPE_LENGTH ((size_t)6)

/* cJSON's allocator is process-wide. While this thread parses, it draws on this arena. */
static _Thread_local struct arena *parsing_into;

static void *allocate(size_t size)
{
    return parsing_into ? arena_alloc(parsing_into, size) : xmalloc(size);
}

static void release(void *memory)
{
    if (!parsing_into)
        free(memory);
}

static void install_allocator(void)
{
    cJSON_InitHooks(&(cJSON_Hooks){allocate, release});
}

static cJSON *parse_value(struct arena *arena, const char *text, size_t length, const char **end)
{
    static pthread_once_t installed = PTHREAD_ONCE_INIT;
    pthread_once(&installed, install_allocator);

    parsing_into = arena;
    cJSON *value = cJSON_ParseWithLengthOpts(text, length, end, false);
    parsing_into = NULL;
    return value;
}

static bool fail_at(struct error *error, const char *text, const char *at, const char *what)
{
    size_t line = 1;
    const char *line_start = text;
    for (const char *c = text; c < at; c++) {
        if (*c == '\n') {
            line++;
            line_start = c + 1;
        }
    }
    return error_set(error, "not JSON: %s at line %zu, column %zu", what, line,
                     (size_t)(at - line_start) + 1);
}

/* The code unit of the \uXXXX that starts here, or -1. */
static long escaped_unit(const char *at)
{
    if (at[0] != '\\' || at[1] != 'u')
        return -1;
    char digits[5] = "";
    for (size_t i = 0; i < 4; i++) {
        if (!isxdigit((unsigned char)at[2 + i]))
            return -1;
        digits[i] = at[2 + i];
    }
    return strtol(digits, NULL, 16);
}

long json_surrogate_pair(const char *at)
{
    long high = escaped_unit(at);
    long low = high >= 0xD800 && high <= 0xDBFF ? escaped_unit(at + ESCAPE_LENGTH) : -1;
    return low >= 0xDC00 && low <= 0xDFFF ? 0x10000 + ((high - 0xD800) << 10) + low - 0xDC00 : 0;
}

/* Mends the escape that starts here and gives its length, or 0 if it is malformed. */
static size_t mend_escape(char *at)
{
    if (at[1] != 'u')
        return at[1] ? 2 : 0;
    long unit = escaped_unit(at);
    if (unit < 0)
        return 0;
    if (unit >= 0xD800 && json_surrogate_pair(at))
        return 2 * ESCAPE_LENGTH;
    if (unit == 0 || (unit >= 0xD800 && unit <= 0xDFFF))
        memcpy(at, REPLACEMENT_ESCAPE, ESCAPE_LENGTH);
    return ESCAPE_LENGTH;
}

/* Text that cJSON can be trusted with. */
struct vetted {
    struct buffer text;
    const char *unfinished; /* a fault from here on means that it was cut short; may be NULL */
};

static bool mend_and_check(struct vetted *vetted, struct error *error)
{
    char *text = vetted->text.data;
    const char *in_string = NULL; /* its opening quote */
    int depth = 0;
    for (char *at = text; *(at += strcspn(at, in_string ? "\"\\" : "\"[]{}")); at++) {
        if (*at == '"') {
            in_string = in_string ? NULL : at;
        } else if (*at == '\\') {
            size_t length = mend_escape(at);
            if (length == 0)
                return fail_at(error, text, at, "a malformed escape");
            at += length - 1;
        } else if (*at == ']' || *at == '}') {
            depth--;
        } else if (++depth > JSON_MAX_DEPTH) {
            return error_set(error, "the JSON is nested more than %d deep", JSON_MAX_DEPTH);
        }
    }
    vetted->unfinished = in_string ? in_string : depth > 0 ? text + vetted->text.length : NULL;
    return true;
}

static const char *skip_space(const char *at)
{
    return at + strspn(at, " \t\r\n");
}

static bool vet(struct vetted *vetted, const char *bytes, size_t length, struct error *error)
{
    struct buffer *text = &vetted->text;
    encoding_to_utf8(text, bytes, length);
    if (!text_is_clean(text->data, text->length)) {
        struct buffer broken = *text;
        *text = (struct buffer){0};
        text_repair(text, broken.data, broken.length);
        buffer_free(&broken);
    }
    if (!*skip_space(buffer_text(text)))
        return error_set(error, "not JSON: it is empty");
    return mend_and_check(vetted, error);
}

/* The comma, if only white space parts one from a closing bracket at `at`. */
static const char *trailing_comma(const char *text, const char *at)
{
    if (*at != '}' && *at != ']')
        return NULL;
    while (at > text && isspace((unsigned char)at[-1]))
        at--;
    return at > text && at[-1] == ',' ? at - 1 : NULL;
}

static void explain_fault(const struct vetted *vetted, const char *at, struct error *error)
{
    const char *text = vetted->text.data, *comma = trailing_comma(text, at);
    /* Where cJSON wanted a key, it points one past what it found. */
    if (!comma && at > text)
        comma = trailing_comma(text, at - 1);
    if (vetted->unfinished && skip_space(at) >= vetted->unfinished)
        fail_at(error, text, text + vetted->text.length, "it ends too soon");
    else if (comma)
        fail_at(error, text, comma, "a trailing comma");
    else
        fail_at(error, text, at, "a syntax error");
}

/* Parses the value at `*at`, and moves on past it and any white space. */
static cJSON *next_value(struct arena *arena, const struct vetted *vetted, const char **at,
                         struct error *error)
{
    const struct buffer *text = &vetted->text;
    const char *end = *at;
    cJSON *value = parse_value(arena, *at, (size_t)(text->data + text->length - *at) + 1, &end);
    if (!value)
        explain_fault(vetted, end, error);
    *at = skip_space(end);
    return value;
}

const cJSON *json_parse(struct arena *arena, const char *bytes, size_t length, struct error *error)
{
    struct vetted vetted = {0};
    const cJSON *value = NULL;
    if (vet(&vetted, bytes, length, error)) {
        const char *at = vetted.text.data;
        value = next_value(arena, &vetted, &at, error);
        if (value && *at) {
            fail_at(error, vetted.text.data, at, "more text after the first value");
            value = NULL;
        }
    }
    buffer_free(&vetted.text);
    return value;
}

const cJSON *json_try(struct arena *arena, const char *bytes, size_t length)
{
    struct error ignored;
    return json_parse(arena, bytes, length, &ignored);
}

const cJSON *json_parse_sequence(struct arena *arena, const char *bytes, size_t length,
                                 struct error *error)
{
    struct vetted vetted = {0};
    cJSON *values = ARENA_NEW(arena, cJSON);
    values->type = cJSON_Array;
    bool good = vet(&vetted, bytes, length, error);
    for (const char *at = vetted.text.data; good && *at;)
        good = cJSON_AddItemToArray(values, next_value(arena, &vetted, &at, error));
    buffer_free(&vetted.text);
    return good ? values : NULL;
}

const cJSON *json_parse_stored(struct arena *arena, const char *text)
{
    return text ? parse_value(arena, text, strlen(text) + 1, NULL) : NULL;
}

const cJSON *json_get(const cJSON *object, const char *key)
{
    const cJSON *member =
        cJSON_IsObject(object) ? cJSON_GetObjectItemCaseSensitive(object, key) : NULL;
    return cJSON_IsNull(member) ? NULL : member;
}

const cJSON *json_array(const cJSON *object, const char *key)
{
    const cJSON *member = json_get(object, key);
    return cJSON_IsArray(member) ? member : NULL;
}

const cJSON *json_object(const cJSON *object, const char *key)
{
    const cJSON *member = json_get(object, key);
    return cJSON_IsObject(member) ? member : NULL;
}

const char *json_string(const cJSON *object, const char *key)
{
    return text_or(cJSON_GetStringValue(json_get(object, key)), NULL);
}

int64_t json_int(const cJSON *object, const char *key, int64_t absent)
{
    const cJSON *member = json_get(object, key);
    /* Beyond 2^53 a double no longer says which integer was meant. */
    bool exact =
        cJSON_IsNumber(member) && member->valuedouble >= -0x1p53 && member->valuedouble <= 0x1p53;
    return exact ? (int64_t)member->valuedouble : absent;
}

bool json_bool(const cJSON *object, const char *key, bool absent)
{
    const cJSON *member = json_get(object, key);
    return cJSON_IsBool(member) ? cJSON_IsTrue(member) : absent;
}

struct strings json_strings(struct arena *arena, const cJSON *object, const char *key)
{
    struct strings strings = {0};
    const cJSON *array = json_array(object, key), *item;
    cJSON_ArrayForEach (item, array)
        if (cJSON_IsString(item))
            strings_add(arena, &strings, item->valuestring);
    return strings;
}
