/* The `tests` of a rule file: events on a simulated clock, and what the rules must make of them. */
#pragma once

#include "tfbell/rules/ruleset.h"

struct rule_test_setup {
    const struct ruleset *ruleset;
    const struct team *team; /* whose file has the tests; NULL for the main one */
    struct strings sources;  /* their names; the first is the default */
    /* Adds the events of a payload file, as that source reads it. */
    bool (*read_payload)(void *context, struct arena *arena, const char *source, const char *path,
                         int64_t now, struct tf_events *events, struct error *error);
    void *context;
};

struct rule_test_tally {
    size_t passed, failed;
};

/* Reads and runs the tests. A fault in how one is written goes to the diagnostics, and then none
 * runs; each failure is explained in `report`. */
struct rule_test_tally rule_tests_run(const struct rule_test_setup *setup, const struct node *tests,
                                      struct diagnostics *diagnostics, struct buffer *report);

/* Only reads them, for a file that has other faults and so will run none. */
void rule_tests_check(const struct ruleset *ruleset, const struct node *tests,
                      struct diagnostics *diagnostics);

/* For the JSON Schema: the keys of a test. */
extern const struct option_spec rule_test_options[];
