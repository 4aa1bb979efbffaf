/* Two queues can send to one destination in either order. Each report bounds when a message went.
 * Once none is awaited, the destination's last word must be known to agree with the problem; if it
 * is not, one more message goes through the shared queue. */
#include "tfbell/rules/outage.h"

#include <sys/param.h>

#include "rules/decide/closing.h"
#include "rules/decide/outbox.h"
#include "rules/decide/outlook.h"
#include "rules/decide/route.h"
#include "rules/decide/settle.h"
#include "rules/problem/lifecycle.h"
#include "rules/problem/said.h"
#include "rules/problem/track.h"

bool outage_doubts(const struct notice *notice, int64_t caught_up)
{
    return (notice->opens || notice->closes.count > 0) &&
           (notice->replayed || notice->queued <= caught_up);
}

struct sent_report sent_report_of_withdrawal(const char *destination, struct notice queued)
{
    queued.closes.count = 0;
    return (struct sent_report){.destination = destination,
                                .notice = queued,
                                .failed = true,
                                .in_order = true,
                                .withdrawn = true};
}

/* Sends the problem again, in the words and for the cause of a rule that has told of it. */
static void open_again(struct ledger *ledger, const struct subject *subject,
                       struct problem *problem, const char *destination)
{
    const struct obligation *reason = NULL;
    for (size_t i = 0; i < problem->owed.count; i++) {
        const struct obligation *obligation = problem->owed.items[i];
        if (obligation->reached && text_equal(obligation->destination, destination))
            reason = obligation;
    }
    const struct tf_event *cause = problem_cause(problem, reason ? reason->cause : NULL);
    const struct rule *rule = reason ? ruleset_rule(ledger->ruleset, reason->rule) : NULL;

    struct decision *decision = ledger_decide(ledger, OCCASION_REJOIN, cause, subject->key);
    route_mark_decision(ledger, decision, ledger->now);
    strings_add(ledger->arena, &decision->remarks, "a resolve may have been sent after it");
    struct notice *notice = outbox_queue(ledger, decision, destination, rule ? rule->name : NULL);
    if (rule)
        outbox_phrase(ledger, notice, rule);
    outbox_open(ledger, notice, destination, problem);
}

/* Whether some rule, at some hour, would send the problem as it stands to the destination. */
static bool is_wanted(struct ledger *ledger, const struct problem *problem, const char *destination)
{
    struct outlook outlook = {.ledger = ledger, .event = &problem->event};
    FOR_EACH_RULE (rule, ledger->ruleset, problem->event.team)
        if (outlook_next(&outlook, rule, destination) != NEVER)
            return true;
    return false;
}

/* `past` stands for the problem, should it be over. */
static void correct(struct ledger *ledger, struct subject *subject, struct said *said,
                    struct problem *past)
{
    struct problem *problem = subject_problem(subject, said->problem);
    const struct told *told = problem ? problem_told(problem, said->destination) : NULL;
    if (told && told->directly) {
        const struct target *target = ruleset_target(ledger->ruleset, said->destination);
        int64_t opened = MAX(said->opened.from, told->spooled ? 0 : told->time);
        /* A resolve of the shared queue that nobody reported went promptly. */
        int64_t ended = subject->ended[problem->type];
        if (ended && target && target->pages && told->spooled)
            ended += OUTAGE_PROMPT;
        if (target && target->resolved &&
            (opened < said->closed.until || MAX(opened, told->time) < ended))
            open_again(ledger, subject, problem, said->destination);
    } else if (said->closed.from < said->opened.until && problem &&
               (told || is_wanted(ledger, problem, said->destination))) {
        /* Its alert is rightly open, though for an older event, and is owed a resolve. */
        problem_tell(ledger, problem, said->destination, NULL);
    } else if (said->closed.from < said->opened.until) {
        problem_tell(ledger, past, said->destination, NULL);
        /* As part of the replay, whose next event may open the problem again. */
        closing_announce_own(ledger, subject, OCCASION_REJOIN, past,
                             &(struct arrival){.spooled = ledger->now},
                             "It was sent while Redis was out of reach, and is over.");
        said->closed.from = ledger->now;
    }
}

/* No replay has told of this message: it was a fallback's copy, a storm's, or of release 0.1.0. */
static void adopt(struct ledger *ledger, struct subject *subject, const struct sent_report *report)
{
    const struct tf_event *event = &report->notice.event;
    struct problem *problem = subject_problem(subject, report->notice.opens);
    const struct told *known = problem ? problem_told(problem, report->destination) : NULL;
    if (!problem || (known && known->directly) || track_is_over(subject, event) ||
        (problem_types[problem->type].is_state && subject->ended[problem->type] >= report->from &&
         event->time < problem->event.time))
        return;
    /* What it told of may have given way to a state that is none of the destination's business. */
    if (problem_types[problem->type].is_state && event->time < problem->event.time &&
        !report->notice.instead_of && !is_wanted(ledger, problem, report->destination))
        return;
    problem_tell(ledger, problem, report->destination, NULL);
    struct told *told = problem_told(problem, report->destination);
    told->time = report->notice.queued ? report->notice.queued : ledger->now;
    told->spooled = true;
    settle_told(ledger, problem, report->destination, event);
}

/* Whether the shared queue has the destination's latest message of a problem that is open. That
 * is behind any resolve which leaves the same queue. */
static bool is_followed(const struct subject *subject, const char *key, const char *destination)
{
    const struct problem *problem = subject_problem(subject, key);
    const struct told *told = problem ? problem_told(problem, destination) : NULL;
    return told && told->directly && !told->spooled;
}

static void note(struct ledger *ledger, const struct sent_report *report, struct problem past,
                 bool opens)
{
    past.type = lifecycle_opens(past.event.kind);
    if (past.type == PROBLEM_NONE)
        return;
    struct subject *subject = subject_load_for(ledger, past.key);
    if (!opens && report->in_order && is_followed(subject, past.key, report->destination))
        return;
    const struct said *known = said_find(subject, past.key, report->destination);
    bool was_counted_on =
        opens && report->in_order && known && known->opened.from == report->notice.queued;
    if (report->withdrawn && !was_counted_on)
        return;
    struct said *said = said_note(ledger, subject, past.key, report->destination);
    struct sending *sending = opens ? &said->opened : &said->closed;
    /* A report of release 0.1.0 has no times. */
    if (!report->withdrawn)
        sending->until = MAX(sending->until, report->until ? report->until : ledger->now);
    if (!report->failed)
        sending->from = MAX(sending->from, report->from);
    else if (was_counted_on)
        sending->from = 0; /* said_await counted on this message, which never went */
    said->astray |= !report->in_order;

    if (report->notice.spooled && !report->notice.instead_of && said->awaited > 0)
        said->awaited--;
    else if (opens && !report->in_order)
        adopt(ledger, subject, report);
    if (said->astray && said->awaited == 0)
        correct(ledger, subject, said, &past);
    subject_save(ledger, subject, lifecycle_memory(&past.event));
}

void outage_reconcile(struct ledger *ledger, const struct sent_report *report)
{
    const struct notice *notice = &report->notice;
    for (size_t i = 0; i < notice->closes.count; i++) {
        const struct closed_problem *closed = &notice->closes.items[i];
        struct problem past = {.key = closed->key, .event = notice->event, .since = closed->since};
        past.event.kind = closed->kind;
        past.event.title = closed->title;
        note(ledger, report, past, false);
    }
    if (!notice->opens)
        return;
    note(
        ledger, report,
        (struct problem){.key = notice->opens, .event = notice->event, .since = notice->open_since},
        true);
    if (report->failed && notice->spooled)
        decide_died(ledger, report->destination, notice, "refused");
}

void outage_take_back(struct ledger *ledger, const struct replay *replay)
{
    /* The copy knows what was sent, unless the spool is of release 0.1.0, which kept none. What a
     * replay still adds is the digests and holds. */
    if (replay->report.destination) {
        if (!replay->report.until)
            outage_reconcile(ledger, &replay->report);
        return;
    }
    struct arrival arrival = replay->arrival;
    arrival.opened = arrival.resolved = (struct strings){0};
    const struct decision *decision = decide_event(ledger, &arrival);
    if (!decision->event.problem || arrival.spooled)
        return;
    struct subject *subject = subject_load(ledger, decision->lane);
    struct problem *problem = subject_problem(subject, decision->event.problem);
    for (size_t i = 0; problem && i < arrival.served.count; i++)
        problem_tell(ledger, problem, arrival.served.items[i], NULL);
    subject_save(ledger, subject, lifecycle_memory(&arrival.event));
}
