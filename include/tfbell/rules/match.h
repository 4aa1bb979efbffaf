/* The conditions of `match`, `unless` and silences. */
#pragma once

#include "tfbell/rules/event.h"
#include "tfbell/rules/schedule.h"

struct match;

/* Reads a map of conditions, or a list of such maps. NULL once the faults are reported. */
const struct match *match_read(struct option_reader *reader, const struct node *node);

enum match_result {
    MATCH_NO,
    MATCH_YES,
    MATCH_UNSURE, /* it hangs on a pattern that ran past its limits; callers err toward sending */
};

/* If `why` is not NULL, adds in plain words the condition that failed, or those that held:
 * `workspace "dev" does not match prod-*`. Without it, this is fast and allocates nothing. */
enum match_result match_test(const struct match *match, const struct tf_event *event, int64_t now,
                             struct buffer *why);

/* Whether it could hold for some event of that kind. */
bool match_takes_kind(const struct match *match, enum kind kind);
/* Whether it has a condition on that field, such as `phase`. `match` may be NULL. */
bool match_has(const struct match *match, const char *key);
/* Whether it has a `min_count`. `match` may be NULL. */
bool match_counts(const struct match *match);
/* Whether it could hold only for storms, and names no `source` that could have sent one. */
bool match_takes_only_storms(const struct match *match);

/* The JSON Schema of what match_read takes. It refers to the definition "conditions", one map of
 * them, which match_write_schema writes. */
#define CONDITIONS_SCHEMA "{\"$ref\":\"#/definitions/conditions\"}"
#define MATCH_SCHEMA                 \
    "{\"anyOf\":[" CONDITIONS_SCHEMA \
    ",{\"type\":\"array\",\"minItems\":1,\"items\":" CONDITIONS_SCHEMA "}]}"
void match_write_schema(struct arena *arena, struct buffer *out, const char *key);
