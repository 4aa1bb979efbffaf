/* A storm takes new members only while they keep coming: one that stays open for days, because a
 * single member does, must not swallow an unrelated failure. */
#include "storm_join.h"

#include "rules/problem/lifecycle.h"
#include "spare.h"
#include "storm.h"

static void forget_sent_before(struct storm *storm, int64_t time)
{
    size_t kept = 0;
    for (size_t i = 0; i < storm->sent.count; i++)
        if (storm->sent.items[i].time > time)
            storm->sent.items[kept++] = storm->sent.items[i];
    storm->sent.count = kept;
}

/* A problem on its way into a storm. */
struct joining {
    const struct settling *settling;
    const struct rule *rule;
    const struct tf_event *event; /* as that rule sees it */
    struct subject *storm;
    bool was_member;
    bool is_waiting; /* it only goes on the lists; whoever's wait ends first has them sent */
    struct decision *announcement, *update;
};

static struct joining begin_joining(const struct settling *s, const struct rule *rule)
{
    const struct tf_event *event = decision_event_for(s->decision, rule);
    struct tf_event outline = storm_sketch(s->ledger->arena, rule, event);
    struct subject *storm =
        subject_load(s->ledger, lifecycle_subject_key(s->ledger->arena, &outline));
    const char *joined = pairs_get(&s->effect.problem->storms, storm->key);
    return (struct joining){
        .settling = s,
        .rule = rule,
        .event = event,
        .storm = storm,
        .was_member = storm_problem(storm) && text_equal(joined, storm->storm.name),
    };
}

/* Who hears of the storm when it takes a rule's message to `target`. */
static struct choice audience(const struct settling *s, const struct rule *rule,
                              const struct target *target)
{
    struct choice choice = route_storm(s->ledger, rule, decision_event_for(s->decision, rule));
    if (choice.targets.count == 0)
        *ARRAY_ADD(s->ledger->arena, &choice.targets) = *target;
    return choice;
}

/* Whether any of the problem's obligations has put it on that destination's list. */
static bool is_listed(const struct joining *joining, const char *destination)
{
    const struct settling *s = joining->settling;
    for (size_t i = 0; i < s->effect.problem->owed.count; i++) {
        const struct obligation *obligation = s->effect.problem->owed.items[i];
        const struct rule *rule = ruleset_rule(s->ledger->ruleset, obligation->rule);
        if (!rule || !text_equal(obligation->storm, joining->storm->key))
            continue;
        struct choice hearers =
            audience(s, rule, &(struct target){.name = obligation->destination});
        if (choice_has(&hearers, destination))
            return true;
    }
    return false;
}

static bool has_heard(const struct subject *storm, const char *destination)
{
    const struct told *told = problem_told(storm_problem(storm), destination);
    return told && told->revision == storm_problem(storm)->revision;
}

/* Puts the problem on one destination's list. False if it is worse than what that has heard of. */
static bool join_list(struct joining *joining, const struct target *target)
{
    struct ledger *ledger = joining->settling->ledger;
    const struct tf_event *event = joining->event;
    struct storm_list list = storm_list_load(ledger, joining->storm, target->name);
    bool is_news = !has_heard(joining->storm, target->name);
    bool is_worse = event->severity > list.severity;
    if (list.total == 0 || !is_listed(joining, target->name))
        storm_list_add(ledger->arena, &list, event);
    if (is_worse)
        list.severity = event->severity;
    list.rule = joining->rule->name;

    if (is_news && !joining->is_waiting)
        storm_tell(ledger, joining->storm, OCCASION_STORM, &joining->announcement, target->name,
                   &list)
            ->mentions =
            rule_mentions(ledger->ruleset, joining->rule,
                          text_or(target->team, storm_problem(joining->storm)->event.team));
    else if (!is_news && is_worse)
        storm_tell(ledger, joining->storm, OCCASION_UPDATE, &joining->update, target->name, &list);
    else if (!is_news && !target->pages && list.reported < list.total)
        storm_plan_update(ledger, joining->storm, joining->rule->storm.within);
    storm_list_save(ledger, &list);
    return is_news || !is_worse;
}

static bool join_lists(struct joining *joining, const struct choice *hearers)
{
    bool is_covered = true;
    for (size_t i = 0; i < hearers->targets.count; i++)
        is_covered &= join_list(joining, &hearers->targets.items[i]);
    return is_covered;
}

static void enlist(const struct joining *joining)
{
    const struct settling *s = joining->settling;
    struct arena *arena = s->ledger->arena;
    struct subject *subject = joining->storm;
    struct storm *storm = &subject->storm;
    struct problem *problem = s->effect.problem;
    if (storm_problem(subject)->severity < joining->event->severity)
        storm_problem(subject)->severity = joining->event->severity;
    if (joining->was_member)
        return;

    /* An earlier storm had the same key, and other lists. */
    for (size_t i = 0; i < problem->owed.count; i++)
        if (text_equal(problem->owed.items[i]->storm, subject->key))
            problem->owed.items[i]->storm = NULL;
    pairs_set(arena, &problem->storms, subject->key, storm->name);
    storm->total++;
    storm->open++;
    storm_list_name(arena, &storm->members, joining->event);

    /* A workspace that fails and recovers by turns must not keep the storm taking members. */
    if (!text_equal(pairs_get(&s->subject->stormed, subject->key), storm->name) &&
        storm->joined < s->effect.arrived)
        storm->joined = s->effect.arrived;
    pairs_set(arena, &s->subject->stormed, subject->key, storm->name);
}

static bool was_raging(const struct joining *joining, int64_t time)
{
    return storm_problem(joining->storm) &&
           time - joining->storm->storm.joined < joining->rule->storm.within;
}

bool storm_takes(const struct settling *s, const struct rule *rule)
{
    if (!rule->storm.count)
        return false;
    struct joining joining = begin_joining(s, rule);
    return was_raging(&joining, s->effect.arrived) || (joining.was_member && !s->effect.changed);
}

static bool is_counted(const struct storm *storm, const struct problem *problem)
{
    for (size_t i = 0; i < storm->sent.count; i++)
        if (text_equal(storm->sent.items[i].problem, problem->key) &&
            storm->sent.items[i].since == problem->since)
            return true;
    return false;
}

static void wake_counted(struct ledger *ledger, const struct storm *storm)
{
    for (size_t i = 0; i < storm->sent.count; i++) {
        const char *key = storm->sent.items[i].problem;
        if (key)
            decide_review_later(ledger, arena_printf(ledger->arena, PROBLEM_INDEX "%s",
                                                     problem_subject_key(ledger->arena, key)));
    }
}

/* Whether the problem belongs in the storm, which this opens if it is one too many. */
static bool belongs(const struct joining *joining, const struct debt *debt)
{
    const struct settling *s = joining->settling;
    const struct storm_limit *limit = &joining->rule->storm;
    const struct problem *problem = s->effect.problem;
    struct storm *storm = &joining->storm->storm;
    int64_t now = s->ledger->now, waits_since = debt->obligation->waits_since;
    bool is_news =
        !debt->is_reminder && (s->effect.changed || s->decision->occasion == OCCASION_TIMER);
    forget_sent_before(storm, now - limit->within);
    if ((joining->was_member && !is_news) ||
        was_raging(joining, waits_since ? waits_since : s->effect.arrived))
        return true;
    if (is_counted(storm, problem) || (waits_since && waits_since + limit->wait <= now))
        return false;
    if ((int64_t)storm->sent.count < limit->count) {
        *ARRAY_ADD(s->ledger->arena, &storm->sent) =
            limit->wait || limit->is_shared ? (struct counted){now, problem->key, problem->since}
                                            : (struct counted){.time = now};
        return false;
    }
    const struct tf_event *event = joining->event;
    storm_break_out(s->ledger, joining->storm, joining->rule,
                    storm_sketch(s->ledger->arena, joining->rule, event), event);
    storm->joined = now;
    storm->update_pause = 0;
    wake_counted(s->ledger, storm);
    return true;
}

/* News of a problem that has gone out singly is no further problem. */
static bool went_singly(const struct problem *problem, const char *destination)
{
    const struct told *told = problem_told(problem, destination);
    return told && told->directly;
}

/* Whether the wait goes on. It has no purpose once the storm is known where the member would go. */
static bool keeps_waiting(struct joining *joining, const struct debt *debt)
{
    if (!belongs(joining, debt))
        return true;
    struct choice hearers = audience(joining->settling, debt->rule, debt->target);
    for (size_t i = 0; i < hearers.targets.count; i++)
        if (has_heard(joining->storm, hearers.targets.items[i].name))
            return false;
    if (!joining->was_member || !text_equal(debt->obligation->storm, joining->storm->key))
        settle_withhold(joining->settling, debt, HANDLING_STORM, REASON_STORM_WAITS);
    joining->is_waiting = true;
    enlist(joining);
    join_lists(joining, &hearers);
    debt->obligation->storm = joining->storm->key;
    return true;
}

/* An older or milder failure leaves it to the obligation's cause, if that waits for a storm. It
 * must not wait out a silence or a blocker that holds only the cause. */
static int64_t wait_as_spare(const struct settling *s, const struct rule *rule,
                             struct obligation *kept)
{
    int64_t since = s->effect.arrived, due = since + rule->storm.wait;
    if (kept->waits_since || !obligation_is_pending(kept) || due <= s->ledger->now)
        return kept->waits_since;
    spare_put_off(s->ledger->arena, kept, problem_cause(s->effect.problem, s->effect.cause), since,
                  due);
    return since;
}

int64_t storm_wait(const struct settling *s, const struct debt *debt)
{
    const struct problem *problem = s->effect.outdated ? NULL : s->effect.problem;
    const struct rule *rule = debt->rule;
    const char *destination = debt->target->name;
    if (!rule->storm.wait || !problem || s->ledger->is_spool || went_singly(problem, destination))
        return 0;
    struct obligation *kept = problem_obligation(problem, rule->name, destination);
    if (kept != debt->obligation)
        return kept ? wait_as_spare(s, rule, kept) : 0;
    if (debt->is_reminder && kept->owes && kept->waits_since)
        return kept->waits_since; /* it must not overtake the news that waits */
    int64_t since = kept->waits_since ? kept->waits_since : s->effect.arrived;
    if (since + rule->storm.wait <= s->ledger->now)
        return 0;

    struct joining joining = begin_joining(s, rule);
    bool waits = keeps_waiting(&joining, debt);
    subject_save(s->ledger, joining.storm, rule->storm.within);
    return waits ? since : 0;
}

static const char *name_hearers(struct arena *arena, const struct choice *hearers)
{
    struct strings names = {0};
    for (size_t i = 0; i < hearers->targets.count; i++)
        strings_add(arena, &names, hearers->targets.items[i].name);
    return arena_printf(arena, "a storm.started went to %s in its place",
                        strings_join(arena, &names, ", "));
}

static struct strings take(struct joining *joining, const struct debts *debts)
{
    const struct settling *s = joining->settling;
    struct arena *arena = s->ledger->arena;
    struct choice own = route_storm(s->ledger, joining->rule, joining->event);
    struct strings absorbed = {0};
    enlist(joining);
    bool is_covered = join_lists(joining, &own);
    for (size_t i = 0; i < debts->count; i++) {
        const struct debt *debt = &debts->items[i];
        if (own.targets.count == 0)
            is_covered = join_list(joining, debt->target);
        debt->obligation->storm = joining->storm->key;
        const char *reason = !is_covered ? "it is more severe than the storm, so it is sent as well"
                             : own.targets.count ? name_hearers(arena, &own)
                                                 : NULL;
        settle_withhold(s, debt, HANDLING_STORM, reason);
        if (is_covered)
            strings_add(arena, &absorbed, debt->target->name);
    }
    return absorbed;
}

struct strings storm_absorb(struct settling *s, const struct debts *debts)
{
    struct debts untold = {0};
    for (size_t i = 0; i < debts->count; i++)
        if (!went_singly(s->effect.problem, debts->items[i].target->name))
            *ARRAY_ADD(s->ledger->arena, &untold) = debts->items[i];
    struct strings absorbed = {0};
    if (untold.count == 0)
        return absorbed;

    struct joining joining = begin_joining(s, untold.items[0].rule);
    if (belongs(&joining, &untold.items[0]))
        absorbed = take(&joining, &untold);
    subject_save(s->ledger, joining.storm, joining.rule->storm.within);
    return absorbed;
}
