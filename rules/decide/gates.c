/* The gates, in the order of the table at the end. A new one is a function and a row there. */
#include "gates.h"

#include <string.h>

#include "answering.h"
#include "blockers.h"
#include "digest.h"
#include "outbox.h"
#include "rules/problem/said.h"
#include "storm_join.h"
#include "tfbell/base/timestamp.h"
#include "tfbell/rules/silence.h"

/* A blocker's end wakes those who wait, unless release 0.1.0 took it, or Redis lost their list. */
#define BLOCKER_RECHECK (5 * MINUTE)

typedef bool gate(const struct settling *s, const struct debt *debt, struct objection *objection);

static bool put_off(struct objection *objection, enum handling handling, int64_t until,
                    const char *reason)
{
    *objection = (struct objection){handling, until, reason, false, 0};
    return true;
}

static bool cancel(struct objection *objection, enum handling handling, const char *reason,
                   bool has_heard)
{
    *objection = (struct objection){handling, CANCELLED, reason, has_heard, 0};
    return true;
}

static const char *until(const struct settling *s, int64_t time)
{
    return arena_printf(s->ledger->arena, "until %s", timestamp_format(time).text);
}

/* Only a wake-up fires a timer, so that none fires in the middle of a replay. */
static bool timer_runs(const struct settling *s, const struct debt *debt, struct objection *out)
{
    int64_t due = obligation_due(debt->obligation, debt->rule, s->decision->event.team);
    if (!debt->is_reminder || (due <= s->ledger->now && s->decision->occasion == OCCASION_TIMER))
        return false;
    bool is_news = debt->rule->after && !debt->obligation->fired && s->effect.changed;
    return put_off(out, HANDLING_LATER, due, is_news ? until(s, due) : NULL);
}

/* Whether a rule with `once` has told the destination of this problem, as no less severe. */
static bool has_had_its_say(const struct settling *s, const struct debt *debt)
{
    const struct problem *problem = s->effect.problem;
    const struct rule *rule = debt->rule;
    /* `remind` goes on; only an `after` that a further failure has started anew is held. */
    if (!rule->once || !problem || (debt->is_reminder && (!rule->after || debt->obligation->fired)))
        return false;
    const struct obligation *obligation =
        problem_obligation(problem, rule->name, debt->target->name);
    const struct told *told = problem_told(problem, debt->target->name);
    return obligation && obligation->reached && told && told->revision > 0 &&
           decision_event_for(s->decision, rule)->severity <= obligation->severity &&
           !((rule->digest || !told->directly) && told->digest &&
             digest_has_died_since(s->ledger, told));
}

static bool is_shut(const struct settling *s, const struct rule *rule)
{
    return rule->hold_until &&
           !window_is_open(window_for(rule->hold_until, s->decision->event.team), s->ledger->now);
}

/* A silence drops an event that is no problem, also if the replay comes after its end. */
static const struct silence *silence_of(const struct settling *s)
{
    bool is_past = s->arrival->spooled && !s->effect.problem;
    return silence_covering(s->ledger, &s->decision->event,
                            is_past ? s->arrival->spooled : s->ledger->now);
}

/* Whether the rule would not send this message now, had no other rule queued it. */
static bool would_hold_back(const struct settling *s, const struct debt *debt,
                            const struct notice *queued)
{
    if (debt->rule->digest || is_shut(s, debt->rule) || acknowledge_holding(s, debt) ||
        has_had_its_say(s, debt) || blockers_find(s->ledger, debt->rule, &s->decision->event))
        return true;
    bool is_audited_repeat =
        queued->always && queued->update && !s->effect.changed && !debt->is_reminder;
    return !debt->rule->always && (is_audited_repeat || silence_of(s));
}

/* A destination gets one message for an event. A rule that would have held back lends it neither
 * its words nor its mentions. */
static bool joins_message(const struct settling *s, const struct debt *debt, struct objection *out)
{
    struct notice *queued = outbox_find(s->decision, debt->target->name);
    if (!queued || !queued->rule)
        return false;
    if (would_hold_back(s, debt, queued))
        queued->always |= debt->rule->always;
    else
        outbox_word(s->ledger, queued, debt->rule);
    return cancel(out, HANDLING_SKIPPED, NULL, true);
}

static bool is_shut_by_name(const struct settling *s, const char *name)
{
    const struct rule *rule = ruleset_rule(s->ledger->ruleset, name);
    return rule && is_shut(s, rule);
}

static bool has_handling(const struct settling *s, const char *destination, enum handling handling)
{
    /* A digest's line for a problem that the event closes says nothing of the one it opens. */
    for (size_t i = s->effect.problem ? s->closings : 0; i < s->decision->dispositions.count; i++) {
        const struct disposition *disposition = &s->decision->dispositions.items[i];
        /* What waits for a storm or a blocker may never come, so only a window's hold counts. */
        if (disposition->handling == handling &&
            strcmp(disposition->destination, destination) == 0 &&
            (handling != HANDLING_HELD || is_shut_by_name(s, disposition->rule)))
            return true;
    }
    return false;
}

/* A digest or a hold leaves out a destination that gets the event in some other way. */
static bool goes_otherwise(const struct settling *s, const struct debt *debt, struct objection *out)
{
    const char *destination = debt->target->name;
    if (!debt->rule->digest && !debt->rule->hold_until)
        return false;
    /* A pager shows nothing of an event that it gets only as a resolve. */
    if (outbox_find(s->decision, destination) && !(debt->target->pages && s->effect.problem))
        return cancel(out, HANDLING_SKIPPED, NULL, true);
    /* A timer fires only once, so it cannot count on a message that may yet be dropped. */
    if (debt->is_reminder)
        return false;
    if (has_handling(s, destination, HANDLING_DIGEST))
        return cancel(out, HANDLING_SKIPPED, NULL, true);
    /* Of two holds on a problem, the one that opens first sends it and settles the other. */
    return (debt->rule->digest || !s->effect.problem) &&
           has_handling(s, destination, HANDLING_HELD) &&
           cancel(out, HANDLING_SKIPPED, NULL, false);
}

/* Better facts bring in a rule that sends singly, where there was only a line in a digest. */
static bool was_only_gathered(const struct settling *s, const struct debt *debt)
{
    const struct told *told =
        s->effect.problem ? problem_told(s->effect.problem, debt->target->name) : NULL;
    return s->arrival->again && told && !told->directly && !debt->rule->digest &&
           !debt->rule->hold_until && !s->effect.superseded;
}

static bool was_served(const struct settling *s, const struct debt *debt, struct objection *out)
{
    const char *destination = debt->target->name;
    bool was_opened = s->effect.problem && said_is_listed(s->ledger->arena, &s->arrival->opened,
                                                          destination, s->effect.problem->key);
    /* A spool may have sent a pager the event only as a resolve, which shows nothing of it. */
    bool was_shown =
        strings_contain(&s->arrival->served, destination) && !was_only_gathered(s, debt) &&
        !(s->arrival->spooled && !s->arrival->again && debt->target->pages && s->effect.problem);
    if (debt->is_reminder || !(was_opened || (debt->is_new && was_shown)))
        return false;
    return cancel(out, HANDLING_SKIPPED,
                  s->decision->occasion == OCCASION_REROUTE
                      ? "it has this event already"
                      : "it was queued without Redis: see the history in that replica's spool",
                  true);
}

static bool is_stale(const struct settling *s, const struct debt *debt, struct objection *out)
{
    const char *reason = NULL;
    if (debt->target->pages && s->effect.late)
        reason = "it was over before it arrived, so it pages nobody";
    else if (debt->target->pages && tf_event_has_flag(&s->decision->event, LABEL_BASELINE))
        reason = "the first poll found it, so it pages nobody";
    else if (s->effect.outdated && (debt->target->pages || !debt->rule->always))
        reason = "a later event of this problem has taken its place";
    else if (s->effect.late && debt->rule->hold_until &&
             !window_is_open(window_for(debt->rule->hold_until, s->decision->event.team),
                             s->effect.arrived))
        reason = "it was over before its window opened";
    return reason && cancel(out, HANDLING_SKIPPED, reason, false);
}

static bool was_sent_once(const struct settling *s, const struct debt *debt, struct objection *out)
{
    return has_had_its_say(s, debt) &&
           cancel(out, HANDLING_REPEAT, "the rule has `once`, and has sent this problem", true);
}

static bool is_repeat(const struct settling *s, const struct debt *debt, struct objection *out)
{
    const struct problem *problem = s->effect.problem;
    if (!problem || !debt->is_new || debt->is_reminder || debt->rule->always || s->effect.changed ||
        was_only_gathered(s, debt))
        return false;
    /* That it has happened so often is the news of a rule with `min_count`. */
    if (!debt->obligation->reached && !s->effect.superseded && match_counts(debt->rule->match))
        return false;
    const struct told *told = problem_told(problem, debt->target->name);
    if (!told || told->revision != problem->revision ||
        s->effect.arrived - told->time >= s->ledger->ruleset->dedup_repeat ||
        (told->digest && digest_has_died_since(s->ledger, told)))
        return false;
    return cancel(out, HANDLING_REPEAT,
                  arena_printf(s->ledger->arena, "nothing has changed since it was told at %s",
                               timestamp_format(told->time).text),
                  true);
}

static bool is_acknowledged(const struct settling *s, const struct debt *debt,
                            struct objection *out)
{
    const struct statement *said = acknowledge_holding(s, debt);
    return said &&
           put_off(out, HANDLING_ACKNOWLEDGED, said->end, answer_words(s->ledger->arena, said));
}

static bool is_silenced(const struct settling *s, const struct debt *debt, struct objection *out)
{
    const struct silence *silence = debt->rule->always ? NULL : silence_of(s);
    return silence &&
           put_off(out, HANDLING_SILENCED, silence->end,
                   arena_printf(s->ledger->arena, "%s by %s%s%s", until(s, silence->end),
                                silence->id, *silence->reason ? ": " : "", silence->reason));
}

static bool awaits_window(const struct settling *s, const struct window *window,
                          struct objection *out)
{
    int64_t now = s->ledger->now;
    int64_t opens =
        window ? window_next_open(window_for(window, s->decision->event.team), now) : now;
    return opens > now && put_off(out, HANDLING_HELD, opens, until(s, opens));
}

static bool is_held(const struct settling *s, const struct debt *debt, struct objection *out)
{
    return awaits_window(s, debt->rule->hold_until, out);
}

/* A timer is never due while its window is shut, but a silence or a stop may have made it late. */
static bool is_off_hours(const struct settling *s, const struct debt *debt, struct objection *out)
{
    return debt->is_reminder && awaits_window(s, debt->rule->during, out);
}

/* What a workspace has open under a former name closes after the event has been decided. */
static bool is_about_to_close(const struct settling *s, const struct problem *problem)
{
    return s->effect.event &&
           strings_contain(&s->subject->formerly,
                           problem_subject_key(s->ledger->arena, problem->key)) &&
           track_closes(s->ledger, s->subject, problem, s->effect.event);
}

static bool is_blocked(const struct settling *s, const struct debt *debt, struct objection *out)
{
    const struct tf_event *event = &s->decision->event;
    const struct problem *blocker = blockers_find(s->ledger, debt->rule, event);
    if (!blocker || is_about_to_close(s, blocker))
        return false;
    /* A team's token shows this reason, and must not show another team's workspace. */
    bool is_foreign =
        event->team && blocker->event.team && strcmp(event->team, blocker->event.team) != 0;
    const char *reason =
        arena_printf(s->ledger->arena, "%s%s is open", is_foreign ? "another team's " : "",
                     is_foreign ? kind_names[blocker->event.kind] : blocker->key);
    if (!s->effect.problem || s->effect.outdated)
        return cancel(out, HANDLING_SKIPPED, reason, false);
    bool is_news = blockers_await(s->ledger, debt->rule, event, s->subject->key) ||
                   s->decision->occasion != OCCASION_TIMER;
    return put_off(out, HANDLING_HELD, s->ledger->now + BLOCKER_RECHECK,
                   is_news ? arena_printf(s->ledger->arena, "while %s", reason) : NULL);
}

/* The problem's end may be next in the replay queue. Wake-ups wait until that is empty. */
static bool awaits_replay(const struct settling *s, const struct debt *debt, struct objection *out)
{
    if (!s->arrival->spooled || !s->effect.problem || debt->rule->digest ||
        (debt->rule->always && !debt->rule->hold_until))
        return false;
    if (strings_contain(&s->arrival->absorbed, debt->target->name) && storm_takes(s, debt->rule))
        return false;
    return put_off(out, HANDLING_LATER, s->ledger->now, "until the spools have been replayed");
}

static bool awaits_storm(const struct settling *s, const struct debt *debt, struct objection *out)
{
    int64_t since = storm_wait(s, debt), end = since + debt->rule->storm.wait;
    if (!since)
        return false;
    put_off(
        out, HANDLING_HELD, end,
        arena_printf(s->ledger->arena, "%s, to go with a storm if there is one", until(s, end)));
    out->waits_since = since;
    return true;
}

static gate *const gates[] = {
    timer_runs,
    /* The destination needs no message from this rule. */
    joins_message,
    goes_otherwise,
    was_served,
    is_stale,
    was_sent_once,
    is_repeat,
    /* It does, but not now. */
    is_acknowledged,
    is_silenced,
    is_held,
    is_off_hours,
    is_blocked,
    awaits_replay,
    awaits_storm,
};

bool gates_object(const struct settling *settling, const struct debt *debt,
                  struct objection *objection)
{
    for (size_t i = 0; i < COUNT_OF(gates); i++)
        if (gates[i](settling, debt, objection))
            return true;
    return false;
}
