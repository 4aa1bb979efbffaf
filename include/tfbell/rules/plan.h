/* Reads the output of `terraform show -json` piece by piece, in memory that does not grow with the
 * plan, and keeps names but no values. */
#pragma once

#include "tfbell/rules/event.h"

/* What a plan tells besides its drift. */
struct plan_notes {
    bool partial;             /* it looked at only some resources */
    struct strings unchanged; /* the addresses of the first that it found in order */
    bool has_checks;          /* check blocks */
    bool has_unknown_checks;  /* that have no result until the apply */
    struct strings failed_checks;
    bool is_refresh_only;    /* it has resources, but plans nothing for any, not even a no-op */
    bool has_opaque_release; /* a helm_release whose Kubernetes objects it cannot see */
};

struct plan_reader;

struct plan_reader *plan_reader_new(void);
void plan_reader_free(struct plan_reader *reader);

/* It counts every resource, but lists only as many as an event keeps, unless told otherwise. */
void plan_reader_list_up_to(struct plan_reader *reader, size_t count);

/* Takes the next bytes, in time that grows with `length` alone. False once it wants no more,
 * because the plan is faulty or too large; plan_reader_finish then says why. */
bool plan_reader_feed(struct plan_reader *reader, const char *bytes, size_t length);

/* Sets the event's `resources`, and its counts of what is drifted, added, changed and destroyed.
 * Drift is what an apply would change or, in a refresh-only plan, what changed outside. Fails on
 * anything but a whole plan that did not error. */
bool plan_reader_finish(struct plan_reader *reader, struct arena *arena, struct tf_event *event,
                        struct error *error);
/* After a finish that worked. It points into the reader. */
const struct plan_notes *plan_reader_notes(const struct plan_reader *reader);
/* After a finish that failed: whether it was a whole plan, but of a run that failed. */
bool plan_reader_errored(const struct plan_reader *reader);
