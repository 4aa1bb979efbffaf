/* One entry of the history, as the API shows it. */
#pragma once

#include "tfbell/gateway/store.h"
#include "tfbell/rules/history.h"

/* Reads an entry's "event" or "original". */
struct tf_event entry_event(struct arena *arena, const cJSON *json);

/* `json` is its parsed body. Given `ruleset`, an entry that lacks some rules' verdicts gains `now`:
 * what each of its rules says of its event. That costs as much as `explain` does. */
void entry_write(struct arena *arena, struct buffer *out, const struct store_entry *entry,
                 const cJSON *json, const struct ruleset *ruleset);
