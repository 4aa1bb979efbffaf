/* Walks through JSON that arrives in pieces and is too large to hold. It tells of each value near
 * the top once that value has ended, with a fingerprint by which two can be compared. Lines
 * of text may stand around the JSON, and one document may follow another. */
#pragma once

#include "tfbell/base/error.h"

#define SCAN_MAX_DEPTH 1000
#define SCAN_TOLD_DEPTH 6 /* deeper values show only in the fingerprints of those around them */
#define SCAN_MAX_TEXT 1024

enum scan_type {
    SCAN_NULL,
    SCAN_WORD,
    SCAN_STRING,
    SCAN_ARRAY,
    SCAN_OBJECT,
    SCAN_LINE, /* text outside any document */
};

/* The step from a container to one of its values. */
struct scan_step {
    char key[SCAN_MAX_TEXT + 1]; /* as written, escapes and all; empty in an array */
    size_t index;
};

struct scan_value {
    enum scan_type type;
    const struct scan_step *path;
    size_t depth;         /* the steps in `path`; 0 for the document itself */
    const char *text;     /* the start of a string, word or line, as written */
    uint64_t fingerprint; /* 0 for null; an object's ignores its order and its null members */
    uint64_t essence;     /* likewise, but "", [] and {} count as null, at any depth */
    bool holds_true;      /* it is `true`, or has that somewhere inside */
};

struct scan;

/* Returning false, with the error set, ends the scan. */
typedef bool scan_visit(const struct scan_value *value, void *context, struct error *error);

struct scan *scan_new(scan_visit *visit, void *context);
void scan_free(struct scan *scan);

/* Takes UTF-8, or UTF-16 behind a byte order mark. Errors quote nothing. Not to be called again
 * once it has failed. */
bool scan_feed(struct scan *scan, const char *bytes, size_t length, struct error *error);
/* Tells of a last line that has no end. Fails within a document. */
bool scan_finish(struct scan *scan, struct error *error);

/* A fingerprint of that fingerprint and that text together. */
uint64_t scan_combine(uint64_t fingerprint, const char *text);

/* What a key or a string's text says. */
const char *scan_decode(struct arena *arena, const char *text);
