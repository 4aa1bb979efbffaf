/* Counters, kept for the life of the process. Label values must come from a bounded set: names in
 * the rule file, or our own words. For the loop's thread only. */
#pragma once

#include "tfbell/base/buffer.h"

/* X(CONSTANT, name, first label, second label, help) */
#define METRICS(X)                                                                                \
    X(EVENTS, "tfbell_events_total", "source", "kind", "Events accepted.")                        \
    X(DUPLICATES, "tfbell_duplicates_total", "source", NULL, "Events dropped as duplicates.")     \
    X(REFUSALS, "tfbell_refusals_total", "source", "status", "Requests refused, by HTTP status.") \
    X(SPOOLED, "tfbell_spooled_events_total", NULL, NULL,                                         \
      "Events stored locally because Redis was out of reach.")                                    \
    X(MESSAGES, "tfbell_messages_total", "destination", "handling",                               \
      "What became of events at each destination.")                                               \
    X(ATTEMPTS, "tfbell_attempts_total", "destination", "outcome",                                \
      "Attempts to deliver: sent, retry, dead or dropped.")                                       \
    X(RELOADS, "tfbell_reloads_total", "result", NULL, "Reloads of the rule file: ok or failed.")

enum metric {
#define METRIC_CONSTANT(constant, name, first, second, help) METRIC_##constant,
    METRICS(METRIC_CONSTANT)
#undef METRIC_CONSTANT
};

/* Adds to a counter; adding 0 makes it exist. A label that the metric lacks is NULL. */
void metrics_add(enum metric metric, const char *first, const char *second, int64_t amount);

/* Notes how long a message took from being queued to being sent. */
void metrics_observe_delivery(const char *destination, int64_t delay);

/* All of them, in Prometheus's text format. */
void metrics_write(struct buffer *out);
