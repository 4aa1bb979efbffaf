/* What `tfbell drift` prints. */
#pragma once

#include "verdict.h"

void drift_report_text(struct arena *arena, const struct drift_verdict *verdict);
void drift_report_json(struct arena *arena, const struct tf_event *event);

/* The report of each that needs one, and then a table of all. `shared` modules were left out. */
void drift_report_table(struct arena *arena, const struct drift_verdict *verdicts, size_t count,
                        size_t shared);
