/* What became of an event, in the one line with which `explain` and `events` begin. */
#pragma once

#include "tfbell/base/json.h"

/* `deliveries` are as in the history, or as the admin API shows them, with their `state`. */
const char *verdict_line(struct arena *arena, const cJSON *deliveries);
