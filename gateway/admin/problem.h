/* One open problem, as the API shows it. */
#pragma once

#include "call.h"
#include "tfbell/rules/problem.h"

/* Adds it to `call->out`. `silenced_until` is 0 if no silence covers it. */
void problem_write(struct call *call, const struct subject *subject, const struct problem *problem,
                   int64_t silenced_until);
