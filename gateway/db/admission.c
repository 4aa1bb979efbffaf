/* An event's claim against duplicates is in one commit with its notices, or with its item in the
 * queue for enrichment. */
#include "admission.h"

#include "tfbell/rules/problem.h"

bool admission_defers(const struct config *config, const struct tf_event *event)
{
    const struct source *source = event->source ? config_source(config, event->source) : NULL;
    return source && source->enriches;
}

static void queue(struct arena *arena, struct store_commit *commit, const struct tf_event *event,
                  const char *body)
{
    *ARRAY_ADD(arena, &commit->pushes) =
        (struct store_push){.queue = QUEUE_ENRICH, .lane = decide_lane(arena, event), .body = body};
}

void admission_record(const struct config *config, struct ledger *ledger,
                      struct store_commit *commit, const struct arrival *arrival)
{
    if (!arrival->again) {
        struct claim claim = decide_claim(ledger, arrival);
        commit->claim = claim.key;
        commit->claim_lifetime = claim.lifetime;
    }
    /* A backlog that fills the store must not keep out trouble or its end. */
    const struct tf_event *event = &arrival->event;
    if (admission_defers(config, event)) {
        queue(ledger->arena, commit, event, arrival_encode(ledger->arena, arrival));
        commit->is_urgent = event->severity >= SEVERITY_WARNING || problem_is_full_success(event);
    } else {
        event = &decide_event(ledger, arrival)->event;
        commit->is_urgent = event->severity >= SEVERITY_WARNING || event->resolves.count > 0;
    }
}

void admission_report(const struct config *config, struct ledger *ledger,
                      struct store_commit *commit, const struct sent_report *report)
{
    if (admission_defers(config, &report->notice.event))
        queue(ledger->arena, commit, &report->notice.event,
              sent_report_encode(ledger->arena, report));
    else
        outage_reconcile(ledger, report);
}
