/* The history's entries, as they are stored. An entry is one decision:
 *
 *     {"occasion", "event", "original"?, "rules": [{"name", "matched", "reason", "pages"?}],
 *      "unexplained"?, "remarks"?, "deliveries": [{"destination", "rule"?, "handling", "page",
 *      "reason"?, "mentions"?, "id"?}]}
 *
 * and each of its notes is one attempt, at the delivery with that `id`:
 *
 *     {"id", "time", "attempt", "outcome": "sent" | "retry" | "dead" | "dropped", "reason"?}
 *
 * Events are in their brief form. */
#pragma once

#include "tfbell/rules/ledger.h"

/* An entry is found by terms: one of these prefixes, and the field's value. */
#define HISTORY_WORKSPACE "w:"
#define HISTORY_TEAM "t:"
#define HISTORY_RUN "r:"
#define HISTORY_KIND "k:"

const char *history_entry(struct arena *arena, const struct decision *decision);
struct strings history_terms(struct arena *arena, const struct decision *decision);
const char *history_note(struct arena *arena, const char *notice_id, int64_t time, int64_t attempt,
                         const char *outcome, const char *reason);

/* The members "rules" and "deliveries", which `explain --json` shares. */
void history_write_verdicts(struct buffer *out, const struct decision *decision);
void history_write_deliveries(struct buffer *out, const struct decision *decision);

/* Reading a stored entry, and one of its deliveries. */
bool history_is_occasion(const cJSON *entry, enum occasion occasion);
bool history_is_page(const struct ruleset *ruleset, const cJSON *delivery,
                     const struct tf_event *event);
