/* Wall-clock time in IANA zones: windows, and times of day. The host's own zone plays no part. */
#pragma once

#include "tfbell/base/table.h"
#include "tfbell/rules/options.h"

#define EVERY_DAY 0x7Fu

struct zone; /* a NULL one is UTC */

/* Open from `from` to `to` on each of `days`. One that crosses midnight belongs to the day on
 * which it opens. */
struct window {
    const char *name;
    unsigned days;    /* bit 0 is Monday */
    int64_t from, to; /* milliseconds after local midnight */
    const struct zone *zone;
    struct table *by_team; /* if it uses `{{team...}}`; it is then always open itself */
};

struct windows {
    struct window *items;
    size_t count;
    size_t capacity;
};

/* The window as it is for that team, which may be NULL. Ask this of every window that a rule names.
 * A NULL window gives NULL. */
const struct window *window_for(const struct window *window, const char *team);

bool window_is_open(const struct window *window, int64_t time);
/* `time` itself if the window is open then, else when it next opens. */
int64_t window_next_open(const struct window *window, int64_t time);
/* Likewise for any of the windows, as they are for that team; NEVER if there are none. */
int64_t windows_next_change(const struct windows *windows, const char *team, int64_t time);

/* The first moment at which it is open, and has been for `span` in all since `time`. It counts for
 * a year at most. */
int64_t window_add(const struct window *window, int64_t time, int64_t span);

/* When a digest goes out: `interval` after its first event or, if that is 0, by the wall clock. */
struct cadence {
    int64_t interval;
    int64_t at; /* milliseconds after local midnight */
    unsigned days;
    const struct zone *zone;
};

/* When a digest whose first event came at `time` is due; always later than `time`. */
int64_t cadence_next(const struct cadence *cadence, int64_t time);

/* Fills a window that has only its name so far. */
bool window_read(struct option_reader *reader, const struct node *node, struct window *window);
/* The reader's window that `node`, the value of `key`, names; NULL once the fault is reported. */
const struct window *window_read_name(struct option_reader *reader, const struct node *node,
                                      const char *key);
/* Reads a duration, or a map with a time of day. NULL once the faults are reported. */
const struct cadence *cadence_read(struct option_reader *reader, const struct node *node);

/* For the JSON Schema: the keys of one window, and what cadence_read takes. */
extern const struct option_spec window_options[];
extern const char cadence_schema[];
