/* `stale_after` of an agent source: noticing that a workspace's drift checks have stopped. */
#pragma once

#include "tfbell/rules/ledger.h"

/* And a subject's key. The record holds its last check, for as long as the next is awaited. */
#define STALE_PREFIX "checked/"

/* Starts the wait anew if the event, which reached a gateway at `arrived`, is a check. */
void stale_note(struct ledger *ledger, const char *subject_key, const struct tf_event *event,
                int64_t arrived);

/* True, with the assessment.stale to decide, if the wait of that record is over. */
bool stale_review(struct ledger *ledger, const char *key, struct tf_event *stale);
