/* A JSON scanner that can stop after any byte. cJSON needs the whole document, and several times
 * its size in memory. */
#include "scan.h"

#include <stdlib.h>
#include <string.h>

#include "tfbell/base/encoding.h"
#include "tfbell/base/json.h"

#define FNV_BASIS 0xcbf29ce484222325u
#define FNV_PRIME 0x100000001b3u
#define LONGEST_ESCAPE 6

enum state {
    OUTSIDE, /* any document */
    IN_LINE,
    WANT_VALUE,
    WANT_KEY,
    WANT_COLON,
    WANT_COMMA,
    IN_KEY,
    IN_STRING,
    IN_WORD,
};

struct container {
    enum scan_type type;
    size_t count;
    uint64_t key; /* the hash of the key in hand */
    uint64_t fingerprint, essence;
    bool holds_true;
};

struct scan {
    scan_visit *visit;
    void *context;

    struct decoder decoder;

    enum state state;
    bool may_close; /* the container in hand is empty so far */
    bool escaped;
    size_t line;
    char text[SCAN_MAX_TEXT + 1];
    size_t length;
    uint64_t hash;

    size_t depth;
    struct container open[SCAN_MAX_DEPTH];
    struct scan_step path[SCAN_TOLD_DEPTH];
};

struct scan *scan_new(scan_visit *visit, void *context)
{
    struct scan *scan = xcalloc(1, sizeof *scan);
    scan->visit = visit;
    scan->context = context;
    scan->line = 1;
    return scan;
}

void scan_free(struct scan *scan)
{
    if (scan)
        decoder_free(&scan->decoder);
    free(scan);
}

/* Ends in the finalizer of SplitMix64, so that a sum of these does not cancel out. */
static uint64_t mix(uint64_t a, uint64_t b)
{
    uint64_t x = a * FNV_PRIME + b + FNV_BASIS;
    x = (x ^ x >> 30) * 0xbf58476d1ce4e5b9u;
    x = (x ^ x >> 27) * 0x94d049bb133111ebu;
    return x ^ x >> 31;
}

uint64_t scan_combine(uint64_t fingerprint, const char *text)
{
    uint64_t hash = FNV_BASIS;
    for (; *text; text++)
        hash = (hash ^ (unsigned char)*text) * FNV_PRIME;
    return mix(fingerprint, hash);
}

static bool malformed(const struct scan *scan, struct error *error)
{
    return error_set(error, "it is not valid JSON (line %zu)", scan->line);
}

static bool end_value(struct scan *scan, struct scan_value value, struct error *error)
{
    value.path = scan->path;
    value.depth = scan->depth;
    if (scan->depth <= SCAN_TOLD_DEPTH && !scan->visit(&value, scan->context, error))
        return false;
    scan->state = scan->depth > 0 ? WANT_COMMA : OUTSIDE;
    if (scan->depth == 0)
        return true;

    struct container *around = &scan->open[scan->depth - 1];
    if (around->type == SCAN_ARRAY)
        around->fingerprint = mix(around->fingerprint, value.fingerprint);
    else if (value.type != SCAN_NULL)
        around->fingerprint += mix(around->key, value.fingerprint);
    if (around->type == SCAN_ARRAY)
        around->essence = mix(around->essence, value.essence);
    else
        around->essence += mix(around->key, value.essence);
    around->holds_true |= value.holds_true;
    around->count++;
    if (scan->depth <= SCAN_TOLD_DEPTH)
        scan->path[scan->depth - 1].index = around->count;
    return true;
}

static bool open_container(struct scan *scan, enum scan_type type, struct error *error)
{
    if (scan->depth == SCAN_MAX_DEPTH)
        return error_set(error, "it is nested more than %d deep", SCAN_MAX_DEPTH);
    if (scan->depth < SCAN_TOLD_DEPTH) {
        scan->path[scan->depth].key[0] = '\0';
        scan->path[scan->depth].index = 0;
    }
    scan->open[scan->depth++] = (struct container){.type = type, .fingerprint = type};
    scan->state = type == SCAN_OBJECT ? WANT_KEY : WANT_VALUE;
    scan->may_close = true;
    return true;
}

static bool close_container(struct scan *scan, unsigned char bracket, struct error *error)
{
    const struct container *closed = &scan->open[--scan->depth];
    if (closed->type != (bracket == '}' ? SCAN_OBJECT : SCAN_ARRAY))
        return malformed(scan, error);
    struct scan_value value = {.type = closed->type,
                               .text = "",
                               .fingerprint = closed->fingerprint,
                               .essence = closed->essence,
                               .holds_true = closed->holds_true};
    return end_value(scan, value, error);
}

static void start_text(struct scan *scan, enum state state)
{
    scan->state = state;
    scan->length = 0;
    scan->hash = FNV_BASIS;
}

static void add_to_text(struct scan *scan, unsigned char byte)
{
    scan->hash = (scan->hash ^ byte) * FNV_PRIME;
    if (scan->length < SCAN_MAX_TEXT)
        scan->text[scan->length++] = (char)byte;
}

static bool end_string(struct scan *scan, struct error *error)
{
    scan->text[scan->length] = '\0';
    if (scan->state == IN_STRING) {
        struct scan_value value = {
            .type = SCAN_STRING, .text = scan->text, .fingerprint = mix(SCAN_STRING, scan->hash)};
        value.essence = scan->length > 0 ? value.fingerprint : 0;
        return end_value(scan, value, error);
    }
    scan->open[scan->depth - 1].key = scan->hash;
    if (scan->depth <= SCAN_TOLD_DEPTH)
        memcpy(scan->path[scan->depth - 1].key, scan->text, scan->length + 1);
    scan->state = WANT_COLON;
    return true;
}

static bool end_word(struct scan *scan, struct error *error)
{
    const char *word = scan->text;
    scan->text[scan->length] = '\0';
    if (strcmp(word, "null") == 0)
        return end_value(scan, (struct scan_value){.type = SCAN_NULL, .text = word}, error);

    struct scan_value value = {.type = SCAN_WORD,
                               .text = word,
                               .fingerprint = mix(SCAN_WORD, scan->hash),
                               .holds_true = strcmp(word, "true") == 0};
    value.essence = value.fingerprint;
    bool is_number = strspn(word, "0123456789+-.eE") == scan->length;
    if (!is_number && !value.holds_true && strcmp(word, "false") != 0)
        return malformed(scan, error);
    return end_value(scan, value, error);
}

static bool is_in_word(unsigned char byte)
{
    return (byte >= '0' && byte <= '9') || (byte >= 'a' && byte <= 'z') || byte == 'E' ||
           byte == '+' || byte == '-' || byte == '.';
}

static bool start_value(struct scan *scan, unsigned char byte, struct error *error)
{
    if (byte == '{' || byte == '[')
        return open_container(scan, byte == '{' ? SCAN_OBJECT : SCAN_ARRAY, error);
    /* A bracket that starts no JSON is a wrapper's, as in "[command]terraform show". */
    bool follows_bracket = scan->depth == 1 && scan->open->type == SCAN_ARRAY && !scan->open->count;
    if (scan->depth == 0 || (follows_bracket && byte != '"')) {
        scan->depth = 0;
        start_text(scan, IN_LINE);
        add_to_text(scan, byte);
        return true;
    }
    if (byte != '"' && !is_in_word(byte))
        return malformed(scan, error);
    start_text(scan, byte == '"' ? IN_STRING : IN_WORD);
    if (byte != '"')
        add_to_text(scan, byte);
    return true;
}

static bool take_punctuation(struct scan *scan, unsigned char byte, struct error *error)
{
    scan->line += byte == '\n';
    if (byte == ' ' || byte == '\n' || byte == '\r' || byte == '\t')
        return true;
    if (scan->state == OUTSIDE)
        return start_value(scan, byte, error);

    bool may_close = scan->may_close || scan->state == WANT_COMMA;
    scan->may_close = false;
    if (may_close && (byte == '}' || byte == ']'))
        return close_container(scan, byte, error);
    if (scan->state == WANT_VALUE)
        return start_value(scan, byte, error);

    if (scan->state == WANT_KEY && byte == '"')
        start_text(scan, IN_KEY);
    else if (scan->state == WANT_COLON && byte == ':')
        scan->state = WANT_VALUE;
    else if (scan->state == WANT_COMMA && byte == ',')
        scan->state = scan->open[scan->depth - 1].type == SCAN_OBJECT ? WANT_KEY : WANT_VALUE;
    else
        return malformed(scan, error);
    return true;
}

static bool end_line(struct scan *scan, struct error *error)
{
    scan->text[scan->length] = '\0';
    scan->line++;
    return end_value(scan, (struct scan_value){.type = SCAN_LINE, .text = scan->text}, error);
}

static bool take_byte(struct scan *scan, unsigned char byte, struct error *error)
{
    if (scan->state == IN_LINE) {
        if (byte == '\n')
            return end_line(scan, error);
        add_to_text(scan, byte);
        return true;
    }
    if (scan->state == IN_STRING || scan->state == IN_KEY) {
        if (byte < ' ')
            return malformed(scan, error);
        if (byte == '"' && !scan->escaped)
            return end_string(scan, error);
        scan->escaped = byte == '\\' && !scan->escaped;
        add_to_text(scan, byte);
        return true;
    }
    if (scan->state == IN_WORD && is_in_word(byte)) {
        add_to_text(scan, byte);
        return true;
    }
    return (scan->state != IN_WORD || end_word(scan, error)) && take_punctuation(scan, byte, error);
}

bool scan_feed(struct scan *scan, const char *bytes, size_t length, struct error *error)
{
    struct buffer text = {0};
    decoder_feed(&scan->decoder, &text, bytes, length);
    bool good = true;
    for (size_t i = 0; good && i < text.length; i++)
        good = take_byte(scan, (unsigned char)text.data[i], error);
    buffer_free(&text);
    return good;
}

bool scan_finish(struct scan *scan, struct error *error)
{
    if (scan->state == IN_LINE)
        return end_line(scan, error);
    return scan->state == OUTSIDE || error_set(error, "it is cut short");
}

const char *scan_decode(struct arena *arena, const char *text)
{
    struct arena *scratch = arena_new();
    struct error error;
    const cJSON *string = NULL;
    size_t length = strlen(text);
    /* A long text may have been cut within an escape. */
    for (size_t cut = 0; !string && cut < LONGEST_ESCAPE && cut <= length; cut++) {
        const char *quoted = arena_printf(scratch, "\"%.*s\"", (int)(length - cut), text);
        string = json_parse(scratch, quoted, strlen(quoted), &error);
    }
    const char *decoded = arena_strdup(arena, text_or(cJSON_GetStringValue(string), "?"));
    arena_free(scratch);
    return decoded;
}
