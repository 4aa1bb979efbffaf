/* How often an open problem has been reported, for `min_count`. */
#pragma once

#include "tfbell/rules/problem.h"

/* Counts an opening event that happened at `time`. */
void reports_add(struct arena *arena, struct reports *reports, int64_t time);
bool reports_have(const struct reports *reports, int64_t time);

/* When the first report at or after `time` happened; `time` itself if that is not known. */
int64_t reports_next(const struct reports *reports, int64_t time);

/* An end that arrived late shows that those before `time` were of an earlier problem. */
void reports_forget_before(struct reports *reports, int64_t time);

/* How many there were up to and including `time`, or COUNT_UNKNOWN. */
int64_t reports_until(const struct reports *reports, int64_t time);

/* Brings `reports` up to date in the problem's event, and in the causes of its obligations. */
void reports_number(struct arena *arena, struct problem *problem);
