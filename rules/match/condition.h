/* A `match` as match_read.c builds it and match.c tests it. */
#pragma once

#include "pattern.h"
#include "rules/event/field.h"

enum condition_type {
    CONDITION_PATTERNS,
    CONDITION_KINDS,      /* `kind` and `drift` */
    CONDITION_SEVERITIES, /* `severity` and `min_severity` */
    CONDITION_MIN_DESTROY,
    CONDITION_MIN_COUNT,
    CONDITION_MIN_COST, /* `least` is in cents */
    CONDITION_WINDOW,
};

struct condition {
    enum condition_type type;
    uint64_t allowed; /* one bit for each kind or severity */
    struct field field;
    struct patterns patterns;
    int64_t least;
    struct window window;

    /* For explanations: "KEY "value" HOLDS WANTED", or with FAILS in the middle. */
    const char *key, *holds, *fails, *wanted;
};

/* Holds if all its conditions do. */
struct clause {
    struct condition *conditions;
    size_t count;
};

/* Holds if any of its clauses does. */
struct match {
    struct clause *clauses;
    size_t count;
};
