/* Lists of patterns, as a rule file writes them. */
#pragma once

#include "tfbell/rules/pattern.h"

bool pattern_is_expression(const struct pattern *pattern);
/* Whether it matches only its own text, in any case of ASCII letters. */
bool pattern_is_literal(const struct pattern *pattern);

/* Patterns of which any may match. */
struct patterns {
    ARRAY(struct written_pattern) list;
};

struct written_pattern {
    const struct pattern *pattern;
    const char *text;
    struct position at;
};

#define PATTERNS_SCHEMA                                        \
    "{\"type\":[\"string\",\"number\",\"boolean\",\"array\"]," \
    "\"minLength\":1,\"minItems\":1,\"items\":{\"type\":[\"string\",\"number\",\"boolean\"]}}"

/* Reads one pattern or a list of them, as the value of `key`, reporting every fault. */
bool patterns_read(struct option_reader *reader, const struct node *node, const char *key,
                   struct patterns *patterns);
/* A NULL value matches nothing. */
enum match_result patterns_test(const struct patterns *patterns, const char *value);
