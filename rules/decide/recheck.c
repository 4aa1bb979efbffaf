/* A notice that has waited, or has died and is retried, may have been overtaken by later news. An
 * old page would wake someone for nothing, and an old resolve would close a new page. */
#include "recheck.h"

#include "digest.h"
#include "fallback.h"
#include "rules/problem/lifecycle.h"
#include "rules/problem/said.h"
#include "rules/problem/track.h"

bool recheck_is_over(const struct subject *subject, const char *destination,
                     const struct notice *notice)
{
    const struct problem *problem = subject_problem(subject, notice->opens);
    enum problem_type type = lifecycle_opens(notice->event.kind);
    if (type == PROBLEM_NONE ||
        (problem && problem->since == notice->open_since && problem_told(problem, destination)))
        return false;
    return track_is_over(subject, &notice->event) ||
           (!problem && (type == PROBLEM_STORM || subject->closed[type] >= notice->event.time)) ||
           (notice->queued && subject->ended[type] >= notice->queued);
}

static const char *subject_of(struct arena *arena, const struct notice *notice)
{
    const char *problem = notice->closes.count ? notice->closes.items[0].key : notice->opens;
    return problem ? problem_subject_key(arena, problem) : NULL;
}

bool recheck_drop_resolves(const struct subject *subject, const char *destination,
                           struct notice *notice, bool by_spool)
{
    size_t count = notice->closes.count;
    notice->closes.count = 0;
    for (size_t i = 0; i < count; i++) {
        struct closed_problem closed = notice->closes.items[i];
        const struct problem *problem = subject_problem(subject, closed.key);
        const struct told *told = problem ? problem_told(problem, destination) : NULL;
        const struct said *said = said_find(subject, closed.key, destination);
        bool is_overtaken = said && said->astray && said->opened.until > notice->queued;
        /* A webhook's receiver goes by the event's list, as a pager does by the notice's. */
        if (told && (!by_spool || told->spooled || is_overtaken))
            strings_remove(&notice->event.resolves, closed.key);
        else
            notice->closes.items[notice->closes.count++] = closed;
    }
    return notice->closes.count < count;
}

/* A page that follows a spool's may be all that undoes another spool's resolve. While the problem
 * is open it must go, even if the replay has since ended the failure that it names. */
static bool corrects_spool(const struct subject *subject, const char *destination,
                           const struct notice *notice)
{
    const struct problem *problem = subject_problem(subject, notice->opens);
    const struct told *told = problem ? problem_told(problem, destination) : NULL;
    return told && told->spooled && !notice->spooled && notice->queued > told->time;
}

const char *decide_recheck_key(struct arena *arena, const struct notice *notice)
{
    const char *subject = subject_of(arena, notice);
    return subject ? subject_record_key(arena, subject) : NULL;
}

const char *decide_recheck(struct arena *arena, const struct target *target, struct notice *notice,
                           const char *record)
{
    const struct subject *subject = subject_decode(arena, "", record);
    const char *why = NULL;
    if (!notice->spooled && recheck_drop_resolves(subject, target->name, notice, true))
        why = "its problem has opened again";
    if (target->pages && notice->opens && recheck_is_over(subject, target->name, notice) &&
        !corrects_spool(subject, target->name, notice)) {
        why = "its problem was over before it could be sent";
        notice->opens = NULL;
    }
    bool is_wanted = notice->opens || notice->closes.count || (notice->rule && !target->pages);
    return is_wanted ? NULL : why;
}

/* The destination's entry in the notice's problem, if no later message has been queued for it. */
static struct told *last_word(const struct subject *subject, const char *destination,
                              const struct notice *notice)
{
    const struct problem *problem = subject_problem(subject, notice->opens);
    struct told *told = problem ? problem_told(problem, destination) : NULL;
    return told && (!notice->queued || told->time <= notice->queued) ? told : NULL;
}

void decide_died(struct ledger *ledger, const char *destination, const struct notice *notice,
                 const char *reason)
{
    if (notice->form == NOTICE_DIGEST && notice->rule)
        digest_note_death(ledger, notice, destination);
    if (notice->opens) {
        struct subject *subject = subject_load(ledger, subject_of(ledger->arena, notice));
        struct told *told = last_word(subject, destination, notice);
        if (told) {
            told->revision = 0;
            subject_save(ledger, subject, 0);
        }
    }
    fallback_fire(ledger, notice->id, reason);
}

/* Whether a retry of the notice may open its problem: only where the end will follow. */
static bool may_open(struct ledger *ledger, struct subject *subject, const char *destination,
                     const struct notice *notice)
{
    const struct problem *problem = subject_problem(subject, notice->opens);
    if (!problem || recheck_is_over(subject, destination, notice) ||
        (!notice->spooled && !problem_told(problem, destination)))
        return false;
    struct told *told = last_word(subject, destination, notice);
    if (told && text_equal(problem->event.id, notice->event.id)) {
        told->revision = problem->revision;
        subject_save(ledger, subject, 0);
    }
    return true;
}

const char *decide_revive(struct ledger *ledger, const char *destination, struct notice *notice)
{
    if (notice->about)
        return "what somebody said back then may no longer hold";
    const char *key = subject_of(ledger->arena, notice);
    if (!key)
        return NULL;
    struct subject *subject = subject_load(ledger, key);
    const char *why = NULL;
    if (recheck_drop_resolves(subject, destination, notice, false))
        why = "its problem has opened again";
    if (notice->opens && may_open(ledger, subject, destination, notice))
        return NULL;
    if (notice->opens) {
        why = "its problem has closed since";
        notice->opens = notice->event.problem = NULL;
        track_mark_late(ledger->arena, &notice->event);
    }
    const struct target *target = ruleset_target(ledger->ruleset, destination);
    bool for_the_record = notice->always && target && !target->pages;
    return notice->closes.count > 0 || for_the_record ? NULL : why;
}
