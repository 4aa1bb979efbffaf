/* Which events are duplicates. Events without an id of their own share one whenever they read the
 * same, so their subject counts them, and only an unbroken run of equal ones shares a claim. */
#include "tfbell/rules/decide.h"

#include <inttypes.h>

#include "lifecycle.h"
#include "tfbell/base/timestamp.h"

#define ANONYMOUS_LIFETIME (10 * MINUTE)

struct claim decide_claim(struct ledger *ledger, const struct arrival *arrival)
{
    const struct tf_event *event = &arrival->event;
    struct claim claim = {event->id, ledger->ruleset->dedup_window};
    if (claim.lifetime == 0)
        return (struct claim){0};

    struct subject *subject = subject_load(ledger, lifecycle_subject_key(ledger->arena, event));
    const char *anonymous = event->anonymous ? event->id : NULL;
    if (!text_equal(subject->last_anonymous, anonymous) || (anonymous && arrival->spooled)) {
        subject->last_anonymous = anonymous;
        subject->anonymous_count += event->anonymous;
        subject_save(ledger, subject, lifecycle_memory(event));
    }
    if (event->anonymous && claim.lifetime > ANONYMOUS_LIFETIME)
        claim.lifetime = ANONYMOUS_LIFETIME;
    /* A replay brings events side by side that were hours apart, or had another spool's between. */
    if (event->anonymous && arrival->spooled)
        claim.key = arena_printf(ledger->arena, "%s@%" PRId64, event->id, arrival->spooled);
    else if (event->anonymous && subject->anonymous_count > 1)
        claim.key = arena_printf(ledger->arena, "%s.%" PRId64, event->id, subject->anonymous_count);
    return claim;
}
