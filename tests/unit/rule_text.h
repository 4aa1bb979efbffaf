/* Reads rules from text, for tests of the rule language. */
#pragma once

#include "tfbell/rules/ruleset.h"

/* The destinations are chat, team-web, team-db, and the pagers oncall and page-db. */
struct rule_text {
    struct arena *arena;
    struct ruleset ruleset;
    const char *included; /* what any team's `include` holds */
    bool ok;
    const char *report; /* errors and warnings, of a file called "f" */
};

/* Give both to cmocka: each test's state is then a struct rule_text. */
int rule_text_setup(void **state);
int rule_text_teardown(void **state);
#define RULE_TEST(test) cmocka_unit_test_setup_teardown(test, rule_text_setup, rule_text_teardown)

void rule_text_read(struct rule_text *rules, const char *yaml);
/* These fail the test unless the text is read without a word, or is refused with `message`. */
const struct ruleset *rule_text_accept(struct rule_text *rules, const char *yaml);
void rule_text_refuse(struct rule_text *rules, const char *yaml, const char *message);

/* From the system's zone folder. */
bool rule_text_read_zone(void *context, const char *name, struct buffer *out);
