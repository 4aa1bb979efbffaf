/* Each event is one transaction: on the primary store or, if that cannot take it, on the spool. */
#include "tfbell/gateway/intake.h"

#include <event2/event.h>
#include <stdio.h>
#include <stdlib.h>

#include "gateway/db/admission.h"
#include "gateway/spool/spool.h"
#include "tfbell/gateway/metrics.h"

/* How many of one request's events are under way at once, which bounds a large batch's memory. */
#define EVENTS_AT_ONCE 32
/* While spool_holds_events, a request waits this long, up to MAX_HOLDS times, and then goes on. */
#define HOLD_MICROSECONDS 10000
#define MAX_HOLDS 100

struct submission {
    struct intake *intake;
    const struct tf_event *events;
    size_t count, started, outstanding, holds;
    struct intake_result result;
    struct error error;
    char advice[1024];
    intake_done *done;
    void *context;
};

struct entrant {
    struct submission *submission;
    const struct tf_event *event;
    bool spooled;
};

static void proceed(struct submission *submission);

static void record(struct ledger *ledger, struct store_commit *commit, void *context)
{
    const struct entrant *entrant = context;
    struct submission *submission = entrant->submission;
    admission_record(intake_config(submission->intake), ledger, commit,
                     &(struct arrival){.event = *entrant->event});

    const char *advice = ledger->decisions.count ? ledger->decisions.items[0]->advice : NULL;
    if (advice) {
        snprintf(submission->advice, sizeof submission->advice, "%.*s",
                 (int)text_fit(advice, sizeof submission->advice - 1), advice);
        submission->result.advice = submission->advice;
    }
}

static void tally(struct submission *submission, const struct entrant *entrant,
                  const struct store_reply *reply)
{
    const struct tf_event *event = entrant->event;
    if (reply->status == STORE_OK) {
        submission->result.accepted++;
        metrics_add(METRIC_EVENTS, event->source, kind_names[event->kind], 1);
        if (entrant->spooled)
            metrics_add(METRIC_SPOOLED, NULL, NULL, 1);
    } else if (reply->status == STORE_DUPLICATE) {
        submission->result.duplicates++;
        metrics_add(METRIC_DUPLICATES, event->source, NULL, 1);
        log_info("duplicate", "event", event->id, "source", event->source, "kind",
                 kind_names[event->kind], "workspace", event->workspace, "run", event->run_id);
    } else {
        error_set(&submission->error, "%s", text_or(reply->error, "the store failed"));
        submission->result.error = submission->error.text;
        log_error("cannot store", "event", event->id, "kind", kind_names[event->kind], "workspace",
                  event->workspace, "run", event->run_id, "reason", submission->error.text);
    }
}

static void on_recorded(const struct store_reply *reply, void *context)
{
    struct entrant *entrant = context;
    struct submission *submission = entrant->submission;
    struct intake *intake = submission->intake;
    if (intake->spool && !entrant->spooled && reply->status == STORE_UNAVAILABLE) {
        entrant->spooled = true;
        spool_note_outage(intake->spool);
        db_transact(intake->local, record, on_recorded, entrant);
        return;
    }
    tally(submission, entrant, reply);
    free(entrant);
    submission->outstanding--;
    proceed(submission);
}

static void proceed(struct submission *submission)
{
    struct db *db = submission->intake->primary;
    if (!db && submission->started < submission->count)
        submission->result.error = "shutting down";
    while (!submission->result.error && submission->started < submission->count &&
           submission->outstanding < EVENTS_AT_ONCE) {
        struct entrant *entrant = xmalloc(sizeof *entrant);
        *entrant = (struct entrant){submission, &submission->events[submission->started++], false};
        submission->outstanding++;
        db_transact(db, record, on_recorded, entrant);
    }
    if (submission->outstanding == 0) {
        submission->done(&submission->result, submission->context);
        free(submission);
    }
}

static bool is_held(const struct intake *intake)
{
    return intake->primary && intake->spool && spool_holds_events(intake->spool);
}

static void proceed_later(evutil_socket_t fd, short events, void *context)
{
    (void)fd, (void)events;
    struct submission *submission = context;
    if (is_held(submission->intake) && submission->holds++ < MAX_HOLDS)
        event_base_once(submission->intake->local->base, -1, EV_TIMEOUT, proceed_later, submission,
                        &(struct timeval){.tv_usec = HOLD_MICROSECONDS});
    else
        proceed(submission);
}

void intake_submit(struct intake *intake, const struct tf_event *events, size_t count,
                   intake_done *done, void *context)
{
    struct submission *submission = xmalloc(sizeof *submission);
    *submission = (struct submission){
        .intake = intake, .events = events, .count = count, .done = done, .context = context};
    if (count > 0 && intake->primary && !is_held(intake))
        proceed(submission);
    else
        event_base_once(intake->local->base, -1, EV_TIMEOUT, proceed_later, submission, NULL);
}

const char *intake_trouble(const struct intake *intake)
{
    return store_trouble(intake->primary->store) ? store_trouble(intake->local->store) : NULL;
}

bool intake_is_ready(const struct intake *intake)
{
    return !intake_trouble(intake) || store_has_reserve(intake->local->store);
}

struct config *intake_config(const struct intake *intake)
{
    return intake->local->config;
}
