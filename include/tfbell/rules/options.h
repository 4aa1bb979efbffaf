/* Settings, declared as tables. One row says how a key is parsed, checked, defaulted and
 * described, so that parser, messages and JSON Schema cannot disagree. */
#pragma once

#include "tfbell/base/error.h"
#include "tfbell/rules/document.h"

/* How a reader reaches the outside, since this library does no I/O. */
struct surroundings {
    const char *(*variable)(void *context, const char *name); /* NULL if unset */
    /* Reads a file into `out`. The path is as `locate` gave it, or absolute. */
    bool (*read_file)(void *context, const char *path, struct buffer *out, struct error *error);
    /* Resolves a path that is relative to the rule file. */
    const char *(*locate)(void *context, struct arena *arena, const char *path);
    /* Reads the TZif file of an IANA zone. */
    bool (*read_zone)(void *context, const char *name, struct buffer *out);
    void *context;
};

struct option_reader {
    struct arena *arena;
    struct diagnostics *diagnostics;
    const struct surroundings *surroundings;
    bool substitute; /* expand ${...}; off inside `rules` and `tests` */
    bool lenient;    /* an unset variable or unreadable secret is only a warning */
    void *scope;     /* for custom readers: whatever the caller of options_read wants them to see */
    const char *key; /* for a custom reader that serves several rows: the name of the one in hand */
    const struct vocabulary *vocabulary; /* for warnings of conditions; may be NULL */
    const struct windows *windows;       /* that conditions may name; may be NULL */
    size_t substituted;                  /* bytes so far, which are capped */
};

enum option_type {  /* the field's type: */
    OPTION_STRING,  /* const char * */
    OPTION_STRINGS, /* struct strings */
    OPTION_PAIRS,   /* struct pairs, from a map of strings */
    OPTION_PATH,    /* const char *, resolved against the rule file */
    OPTION_URL,  /* const char *, with a host and one of `words` as scheme (default http, https) */
    OPTION_BOOL, /* bool */
    OPTION_INT,  /* int64_t, within `min` and `max` */
    OPTION_DURATION, /* int64_t milliseconds, at least `min`, and at most `max` unless that is 0 */
    OPTION_SIZE,     /* int64_t bytes, from "512MiB" or "2GB"; bounds as for a duration */
    OPTION_WORD,     /* an enum: the index into `words`. "off" also reads false and no */
    OPTION_SECTION,  /* a struct, described by `section` */
    OPTION_CUSTOM,   /* whatever `read` fills; without one, the key is read elsewhere */
};

enum option_flag {
    OPTION_REQUIRED = 1,
    OPTION_SECRET = 2,     /* never shown in a message, and an error if empty */
    OPTION_MAY_BE_OFF = 4, /* `off` (or false, or no) leaves the field zero */
    OPTION_SHORTHAND = 8,  /* a scalar in place of the whole section is this key's value */
    OPTION_LIST = 16,      /* for the schema: an OPTION_CUSTOM that is a list of its `section` */
    OPTION_COMMAS = 32,    /* an OPTION_STRINGS of names, so that "a, b" is two */
    OPTION_TRIMMED = 64,   /* a secret whose owner takes off the space around it: no warning */
};

/* A table ends with a row whose name is NULL. */
struct option_spec {
    const char *name;
    enum option_type type;
    size_t offset;
    const char *help; /* one sentence */
    unsigned flags;
    const char *preset; /* the default, as a user would write it */
    int64_t min, max;
    const char *const *words;          /* ending in NULL */
    const struct option_spec *section; /* its presets apply even when it is left out, but not its
                                     OPTION_REQUIRED */
    bool (*read)(struct option_reader *reader, const struct node *node, void *field);
    const char *schema; /* of an OPTION_CUSTOM: its JSON Schema, unless `section` tells it */
};

/* Starts a row: {OPTION("url", URL, struct slack, url), .help = "...", .flags = ...} */
#define OPTION(key, kind, owner, field) \
    .name = (key), .type = OPTION_##kind, .offset = offsetof(owner, field)

/* Fills the zeroed `target` from a map, reporting every fault. A NULL `map` gives the presets.
 * A key set to `null` counts as left out. Returns whether there was no error. Under `lenient`, a
 * value that could not be had is left as a harmless placeholder that passes for its type. */
bool options_read(struct option_reader *reader, const struct node *map,
                  const struct option_spec *table, void *target);

/* The same for a map whose keys come from several tables, such as a destination's. */
struct option_group {
    const struct option_spec *table;
    void *target;
    bool takes_anchors; /* keys that start with "x-" are passed over */
};
bool options_read_groups(struct option_reader *reader, const struct node *map,
                         const struct option_group *groups, size_t count);

/* For custom readers: one value, as the row describes it (its offset aside), into `field`. */
bool option_read_value(struct option_reader *reader, const struct node *node,
                       const struct option_spec *option, void *field);
/* For custom readers: a scalar's text after substitution, or NULL once the fault is reported. */
const char *option_read_text(struct option_reader *reader, const struct node *node,
                             const char *name);
/* Whether a text stands in for one that could not be had, and so is not worth checking further. */
bool option_is_placeholder(const char *text);
