/* A storm is a problem like any other, with a subject of its own for each rule and group. It takes
 * new members only while they keep coming: one that stays open for days, because a single member
 * does, must not swallow an unrelated failure. */
#include "storm.h"

#include <inttypes.h>

#include "closing.h"
#include "outbox.h"
#include "rules/problem/lifecycle.h"
#include "storm_list.h"
#include "tfbell/base/timestamp.h"
#include "tfbell/rules/template.h"

#define FIRST_UPDATE_PAUSE MINUTE

bool storm_is_own(const struct problem *problem)
{
    return problem->type == PROBLEM_STORM && text_equal(problem->event.source, OWN_SOURCE);
}

/* The storm's event, as far as the rule and its group give it. */
static struct tf_event sketch(struct arena *arena, const struct rule *rule,
                              const struct tf_event *member)
{
    struct strings name = {0};
    strings_add(arena, &name, rule->name);
    for (size_t i = 0; i < rule->storm.by.count; i++)
        strings_add(arena, &name,
                    text_or(template_text(arena, rule->storm.by.items[i], member), "-"));

    struct tf_event event = tf_event_of(KIND_STORM_STARTED);
    event.source = OWN_SOURCE;
    pairs_set(arena, &event.labels, LABEL_STORM,
              text_shorten(arena, strings_join(arena, &name, ", "), 1000));
    return event;
}

static struct problem *open_storm(const struct subject *subject)
{
    return subject->problems.count ? &subject->problems.items[0] : NULL;
}

static void forget_sent_before(struct storm *storm, int64_t time)
{
    size_t kept = 0;
    for (size_t i = 0; i < storm->sent.count; i++)
        if (storm->sent.items[i] > time)
            storm->sent.items[kept++] = storm->sent.items[i];
    storm->sent.count = kept;
}

/* Opens the storm, or makes news of one that had died down. */
static struct problem *break_out(struct ledger *ledger, struct subject *subject,
                                 const struct rule *rule, struct tf_event event,
                                 const struct tf_event *member)
{
    struct arena *arena = ledger->arena;
    event.severity = member->severity;
    event.organization = member->organization;
    event.url = member->url;
    event.title = arena_printf(arena, "Storm: more than %" PRId64 " problems in %s (%s)",
                               rule->storm.count, duration_format(rule->storm.within).text,
                               pairs_get(&event.labels, LABEL_STORM));
    event.message = "Further problems of this rule join the storm and are not sent one by one. It "
                    "ends when all of "
                    "them have. `tfbell problems` lists them.";
    tf_event_admit(arena, &event, OWN_SOURCE,
                   arena_printf(arena, "%s %s %" PRId64, subject->key, member->id, ledger->now),
                   ledger->now);
    event.problem = lifecycle_problem_key(arena, subject->key, PROBLEM_STORM, &event);

    struct problem *problem = open_storm(subject);
    if (!problem) {
        problem = ARRAY_ADD(arena, &subject->problems);
        *problem = (struct problem){
            .type = PROBLEM_STORM, .key = event.problem, .since = ledger->now, .wake = NEVER};
        subject->storm = (struct storm){.sent = subject->storm.sent, .name = event.id};
    }
    problem->event = event;
    if (problem->severity < event.severity)
        problem->severity = event.severity;
    problem->revision++;
    problem->changed = problem->seen = ledger->now;
    return problem;
}

/* Queues the storm as that destination knows it, in the decision, which is made if it is NULL. */
static struct notice *tell(struct ledger *ledger, struct subject *subject, enum occasion occasion,
                           struct decision **decision, const char *destination,
                           struct storm_list *list)
{
    struct problem *problem = open_storm(subject);
    if (!*decision) {
        *decision = ledger_decide(ledger, occasion, &problem->event, subject->key);
        (*decision)->event.severity = problem->severity;
    }
    struct notice *notice = outbox_queue(ledger, *decision, destination, list->rule);
    notice->id = arena_printf(ledger->arena, "%s_%" PRId64, notice->id, list->total);
    notice->event.severity = list->severity;
    if (list->members.count > 0) {
        notice->event.organization = list->members.items[0].organization;
        notice->event.url = list->members.items[0].url;
    }
    outbox_open(ledger, notice, destination, problem);
    storm_list_show(ledger->arena, list, notice, MEMBER_NEW);
    list->reported = list->total;
    return notice;
}

/* Each update waits twice as long as the one before, up to the rule's `within`. */
static void plan_update(struct ledger *ledger, struct subject *subject, int64_t within)
{
    struct storm *storm = &subject->storm;
    if (storm->update_at >= ledger->now)
        return;
    storm->update_pause = storm->update_pause ? 2 * storm->update_pause : FIRST_UPDATE_PAUSE;
    if (storm->update_pause > within)
        storm->update_pause = within;
    storm->update_at = ledger->now + storm->update_pause;
    ledger_wake(ledger, storm->update_at, "storm", subject->key);
}

/* To all whose list has grown; if the storm `is_ending`, only to those who will not hear that. */
static void send_updates(struct ledger *ledger, struct subject *subject, bool is_ending)
{
    const struct problem *problem = open_storm(subject);
    struct decision *decision = NULL;
    subject->storm.update_at = 0;
    for (size_t i = 0; i < problem->told.count; i++) {
        const char *destination = problem->told.items[i].destination;
        const struct target *target = ruleset_target(ledger->ruleset, destination);
        if (!target || target->pages || (is_ending && target->resolved))
            continue;
        struct storm_list list = storm_list_load(ledger, subject, destination);
        if (list.reported == list.total)
            continue;
        tell(ledger, subject, OCCASION_UPDATE, &decision, destination, &list)->quiet = true;
        storm_list_save(ledger, &list);
    }
}

/* A problem on its way into a storm. */
struct joining {
    struct settling *settling;
    struct subject *storm;
    bool was_member;
    struct decision *announcement, *update;
};

/* Puts the problem on one destination's list. False if that must get it singly as well. */
static bool join_list(struct joining *joining, const struct debt *debt)
{
    struct ledger *ledger = joining->settling->ledger;
    const struct tf_event *event = &joining->settling->decision->event;
    const char *destination = debt->target->name;
    const struct problem *storm = open_storm(joining->storm);
    const struct told *told = problem_told(storm, destination);
    struct storm_list list = storm_list_load(ledger, joining->storm, destination);
    bool is_news = !told || told->revision != storm->revision;
    bool is_worse = event->severity > list.severity;
    if (!joining->was_member || !told || !debt->obligation->storm) {
        list.total++;
        storm_list_name(ledger->arena, &list.members, event);
    }
    if (is_worse)
        list.severity = event->severity;
    list.rule = debt->rule->name;
    debt->obligation->storm = joining->storm->key;

    if (is_news || is_worse) {
        struct notice *notice =
            tell(ledger, joining->storm, is_news ? OCCASION_STORM : OCCASION_UPDATE,
                 is_news ? &joining->announcement : &joining->update, destination, &list);
        if (is_news)
            notice->mentions = rule_mentions(ledger->ruleset, debt->rule, event->team);
    } else if (!debt->target->pages && list.reported < list.total) {
        plan_update(ledger, joining->storm, debt->rule->storm.within);
    }
    storm_list_save(ledger, &list);
    bool goes_singly = is_worse && !is_news;
    outbox_withhold(
        ledger, joining->settling->decision,
        (struct disposition){
            destination, debt->rule->name, HANDLING_STORM,
            goes_singly ? "it is more severe than the storm, so it is sent as well" : NULL, NULL});
    return !goes_singly;
}

static void enlist(struct settling *s, struct subject *subject)
{
    struct arena *arena = s->ledger->arena;
    struct storm *storm = &subject->storm;
    pairs_set(arena, &s->effect.problem->storms, subject->key, storm->name);
    storm->total++;
    storm->open++;
    storm_list_name(arena, &storm->members, &s->decision->event);

    /* A workspace that fails and recovers by turns must not keep the storm taking members. */
    if (!text_equal(pairs_get(&s->subject->stormed, subject->key), storm->name) &&
        storm->joined < s->effect.arrived)
        storm->joined = s->effect.arrived;
    pairs_set(arena, &s->subject->stormed, subject->key, storm->name);
}

static struct subject *load_storm(const struct settling *s, const struct rule *rule)
{
    struct tf_event outline = sketch(s->ledger->arena, rule, &s->decision->event);
    return subject_load(s->ledger, lifecycle_subject_key(s->ledger->arena, &outline));
}

bool storm_is_raging(const struct settling *s, const struct rule *rule)
{
    const struct subject *subject = rule->storm.count ? load_storm(s, rule) : NULL;
    return subject && open_storm(subject) &&
           s->effect.arrived - subject->storm.joined < rule->storm.within;
}

/* Whether the problem belongs in the storm, which this opens if it is one too many. */
static bool belongs(const struct joining *joining, const struct debt *debt)
{
    struct settling *s = joining->settling;
    struct storm *storm = &joining->storm->storm;
    const struct rule *rule = debt->rule;
    bool is_news =
        !debt->is_reminder && (s->effect.changed || s->decision->occasion == OCCASION_TIMER);
    forget_sent_before(storm, s->ledger->now - rule->storm.within);
    if ((joining->was_member && !is_news) || storm_is_raging(s, rule))
        return true;
    if ((int64_t)storm->sent.count < rule->storm.count) {
        *ARRAY_ADD(s->ledger->arena, &storm->sent) = s->ledger->now;
        return false;
    }
    const struct tf_event *event = &s->decision->event;
    break_out(s->ledger, joining->storm, rule, sketch(s->ledger->arena, rule, event), event);
    storm->joined = s->ledger->now;
    storm->update_pause = 0;
    return true;
}

struct strings storm_absorb(struct settling *s, const struct debts *debts)
{
    /* News of a problem that has gone out singly is no further problem. */
    struct problem *problem = s->effect.problem;
    struct debts untold = {0};
    for (size_t i = 0; i < debts->count; i++)
        if (!problem_told(problem, debts->items[i].target->name))
            *ARRAY_ADD(s->ledger->arena, &untold) = debts->items[i];
    struct strings absorbed = {0};
    if (untold.count == 0)
        return absorbed;

    const struct rule *rule = untold.items[0].rule;
    struct subject *subject = load_storm(s, rule);
    struct joining joining = {
        .settling = s,
        .storm = subject,
        .was_member = open_storm(subject) &&
                      text_equal(pairs_get(&problem->storms, subject->key), subject->storm.name),
    };
    if (belongs(&joining, &untold.items[0])) {
        if (open_storm(subject)->severity < s->decision->event.severity)
            open_storm(subject)->severity = s->decision->event.severity;
        for (size_t i = 0; i < untold.count; i++)
            if (join_list(&joining, &untold.items[i]))
                strings_add(s->ledger->arena, &absorbed, untold.items[i].target->name);
        if (!joining.was_member)
            enlist(s, subject);
    }
    subject_save(s->ledger, subject, rule->storm.within);
    return absorbed;
}

/* Deletes the open storm's lists, and gives them in the order of its `told`. */
static struct storm_list *take_lists(struct ledger *ledger, const struct subject *subject)
{
    const struct problem *problem = open_storm(subject);
    struct storm_list *lists = arena_alloc(ledger->arena, problem->told.count * sizeof *lists);
    for (size_t i = 0; i < problem->told.count; i++) {
        lists[i] = storm_list_load(ledger, subject, problem->told.items[i].destination);
        ledger_put(ledger, lists[i].key, NULL, 0);
    }
    return lists;
}

static void end_storm(struct ledger *ledger, struct subject *subject)
{
    struct arena *arena = ledger->arena;
    send_updates(ledger, subject, true);
    const struct storm_list *lists = take_lists(ledger, subject);
    struct problem problem = subject_remove(subject, open_storm(subject));
    struct tf_event event = tf_event_of(KIND_STORM_ENDED);
    event.labels = problem.event.labels;
    event.organization = problem.event.organization;
    event.title =
        arena_printf(arena, "Storm ended: all %" PRId64 " on its list are over (%s)",
                     subject->storm.total, text_or(pairs_get(&event.labels, LABEL_STORM), ""));
    tf_event_admit(arena, &event, OWN_SOURCE, subject->storm.name, ledger->now);
    strings_add(arena, &event.resolves, problem.key);

    struct decision *decision = ledger_decide(ledger, OCCASION_STORM, &event, subject->key);
    closing_announce(ledger, subject, decision, &problem, NULL);
    for (size_t i = 0; i < problem.told.count; i++) {
        struct notice *notice = outbox_find(decision, problem.told.items[i].destination);
        if (notice)
            storm_list_show(arena, &lists[i], notice, MEMBER_CLEARED);
    }
    subject->storm = (struct storm){.sent = subject->storm.sent};
}

static void leave(struct ledger *ledger, const struct pair *membership)
{
    struct subject *subject = subject_load(ledger, membership->name);
    if (!open_storm(subject) || !text_equal(subject->storm.name, membership->value))
        return;
    if (--subject->storm.open <= 0)
        end_storm(ledger, subject);
    subject_save(ledger, subject, DAY);
}

void storm_leave(struct ledger *ledger, const struct problem *problem)
{
    for (size_t i = 0; i < problem->storms.count; i++)
        leave(ledger, &problem->storms.items[i]);
}

static bool any_is_in(const struct obligations *obligations, const char *storm)
{
    for (size_t i = 0; i < obligations->count; i++)
        if (text_equal(obligations->items[i]->storm, storm))
            return true;
    return false;
}

void storm_withdraw(struct ledger *ledger, struct problem *problem, const struct obligations *ended)
{
    size_t kept = 0;
    for (size_t i = 0; i < problem->storms.count; i++) {
        struct pair membership = problem->storms.items[i];
        if (any_is_in(ended, membership.name) && !any_is_in(&problem->owed, membership.name))
            leave(ledger, &membership);
        else
            problem->storms.items[kept++] = membership;
    }
    problem->storms.count = kept;
}

/* Also if a reload has made the rule's `within` shorter than the pause that was planned. */
static bool is_update_due(struct ledger *ledger, const struct subject *subject)
{
    const struct problem *problem = open_storm(subject);
    if (subject->storm.update_at <= ledger->now || problem->told.count == 0)
        return true;
    const char *name = storm_list_load(ledger, subject, problem->told.items[0].destination).rule;
    const struct rule *rule = name ? ruleset_rule(ledger->ruleset, name) : NULL;
    return rule && rule->storm.within < subject->storm.update_pause;
}

void storm_review(struct ledger *ledger, struct subject *storm)
{
    if (!open_storm(storm))
        return;
    open_storm(storm)->wake = NEVER;
    if (storm->storm.open <= 0)
        end_storm(ledger, storm);
    else if (is_update_due(ledger, storm))
        send_updates(ledger, storm, false);
    subject_save(ledger, storm, DAY);
}

const char *storm_abandon(struct ledger *ledger, struct subject *storm)
{
    send_updates(ledger, storm, false);
    take_lists(ledger, storm);
    int64_t open = storm->storm.open;
    return arena_printf(ledger->arena, "Resolved by hand. %" PRId64 " of its members %s open.",
                        open, open == 1 ? "stays" : "stay");
}
