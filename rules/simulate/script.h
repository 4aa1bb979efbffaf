/* A rule test, as it was read. */
#pragma once

#include "tfbell/rules/rule_test.h"

struct moment {
    enum {
        MOMENT_UNSET,
        MOMENT_SINCE_START,
        MOMENT_ABSOLUTE
    } kind;
    int64_t time;
};

struct expectation {
    const struct node *node; /* says which keys were given, and where; NULL if none was */
    struct strings to, opens, resolves;
    struct pairs messages; /* destination to count */
    enum severity severity;
    struct pairs labels;
    const char *team;
    int64_t open;
};

struct planned_silence {
    const char *conditions; /* the match, as JSON; NULL if the step adds no silence */
    int64_t span;
};

struct planned_answer {
    const char *problem; /* its key, or a workspace's name; NULL if the step has no such answer */
    int64_t span;
    struct strings resources;
    const char *note;
    bool undo;
};

struct test_step {
    struct position at;
    struct moment moment;
    struct planned_silence silence;
    const struct tf_event *event; /* not yet admitted */
    const char *payload, *source;
    int64_t times;
    const char *resolve; /* a problem's key, or a workspace's name */
    struct planned_answer ack, accept;
    struct expectation expect;
};

struct steps {
    struct test_step *items;
    size_t count;
    size_t capacity;
};

struct script {
    const char *name;
    struct test_step only; /* the keys of a test that has no `steps` */
    struct steps steps;
};

/* The reader's scope is the rule_test_setup. Afterwards every script has its `steps`. */
bool script_read(struct option_reader *reader, const struct node *node, struct script *script);
