/* The weekly report: what the history and the open problems add up to, for each group. */
#pragma once

#include "tfbell/rules/problem.h"

enum grouping {
    GROUP_BY_TEAM,
    GROUP_BY_PROJECT,
    GROUP_BY_ORGANIZATION,
    GROUP_BY_WORKSPACE,
};
/* In the order of the enum, ending in NULL. */
extern const char *const grouping_names[];

struct report_plan {
    const struct ruleset *ruleset;
    int64_t since, now;
    enum grouping by;
    const char *team; /* only its events count; NULL for all */
};

struct report;

struct report *report_new(struct report_plan plan);
void report_free(struct report *report);

/* Takes the whole history, oldest first. Entries before `since` only say when problems opened. */
void report_add_entry(struct report *report, int64_t time, const char *entry);
void report_add_open(struct report *report, const struct problem *problem);

/* As docs/admin-api.md describes it. */
void report_write(struct buffer *out, struct report *report);
