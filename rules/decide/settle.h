/* The last step of a decision: each debt passes the gates, and goes singly, in a digest or in a
 * storm. An event, a wake-up and a reload all end here. */
#pragma once

#include "owe.h"

/* The debts of one event or cause, on their way out. */
struct settling {
    struct ledger *ledger;
    struct subject *subject;
    struct decision *decision;
    const struct arrival *arrival; /* an empty one, if a wake-up or a review led here */
    struct effect effect;
    struct debts debts;
    size_t closings; /* how many of the first dispositions are those of problems that it closed */
};

void settle_debts(struct settling *settling);

/* Records why the debt's destination gets no message of its own now. */
void settle_withhold(const struct settling *settling, const struct debt *debt,
                     enum handling handling, const char *reason);

/* Sends an event that opens no problem and was held for a window, given the wake-up's "held". */
void settle_held_event(struct ledger *ledger, const cJSON *held);

/* Sets when to look at the problem next. */
void settle_schedule(struct problem *problem);

/* One message about `event` settles all that its destination is owed for that cause, timers aside.
 */
void settle_told(const struct ledger *ledger, struct problem *problem, const char *destination,
                 const struct tf_event *event);
