/* What `tfbell drift` prints. */
#pragma once

#include "tfbell/rules/event.h"

/* `ignored` is what ignore_drift took out, in words, or NULL. */
void drift_report_text(struct arena *arena, const struct tf_event *event, const char *ignored);
void drift_report_json(struct arena *arena, const struct tf_event *event);
