/* A YAML (or JSON) file as a tree that remembers where everything was written. Aliases and `<<`
 * are resolved, and size, depth and alias expansion are capped. */
#pragma once

#include "tfbell/base/text.h"

#define DOCUMENT_MAX_BYTES (4 << 20)
#define DOCUMENT_MAX_DEPTH 64
#define DOCUMENT_MAX_VALUES 1000000 /* with every alias written out */

struct position {
    int line, column; /* from 1 */
};

/* Everything that is wrong with one file, to be reported in one go. */
struct diagnostic {
    struct position at;
    bool warning;
    const char *text;
};

struct diagnostics {
    struct arena *arena;
    const char *file;
    ARRAY(struct diagnostic) list;
    size_t errors;   /* counts repeats too, so a reader can tell whether it added any */
    size_t warnings; /* in `list` */
    size_t doubts;   /* warnings other than absences, listed or not */
    bool overflowed; /* there was more than anyone would read */
};

/* Returns false, like error_set. */
bool diagnose(struct diagnostics *diagnostics, struct position at, const char *format, ...)
    PRINTF_LIKE(3, 4);
void diagnose_warning(struct diagnostics *diagnostics, struct position at, const char *format, ...)
    PRINTF_LIKE(3, 4);
/* A warning that a variable or file is missing here, which is no fault of the text. */
void diagnose_absence(struct diagnostics *diagnostics, struct position at, const char *format, ...)
    PRINTF_LIKE(3, 4);
/* `unknown WHAT "word"; did you mean "nearest"?` Returns false. */
bool diagnose_unknown(struct diagnostics *diagnostics, struct position at, const char *what,
                      const char *word, const char *const *known, size_t count);
/* Whether further errors are only counted, and so are not worth wording well. */
bool diagnostics_are_full(const struct diagnostics *diagnostics);
/* One "FILE:LINE:COLUMN: what is wrong" a line, in the file's order. */
void diagnostics_format(struct diagnostics *diagnostics, struct buffer *out);

enum node_type {
    NODE_SCALAR,
    NODE_LIST,
    NODE_MAP,
};

struct node {
    enum node_type type;
    struct position at;
    const char *text; /* of a scalar */
    bool is_null;     /* a scalar that is unquoted and empty, `~` or `null` */
    bool faulty;      /* a scalar in place of something whose error is already reported */
    size_t count;     /* of a list or map */
    const struct node **values;
    const struct node **keys; /* of a map: scalars, none repeated */
};

/* Gives the root, or NULL if the text cannot be read at all. There may be errors either way. */
const struct node *document_parse(struct arena *arena, const char *bytes, size_t length,
                                  struct diagnostics *diagnostics);

/* NULL if `map` is NULL, is no map or lacks the key. */
const struct node *node_get(const struct node *map, const char *key);

/* Wherever a list is expected one value will do: these see anything else as a list of one. */
size_t node_length(const struct node *node);
const struct node *node_item(const struct node *node, size_t index);
/* For names, which have no commas: the list with each "a, b" in it as two items. */
const struct node *node_split(struct arena *arena, const struct node *node);
