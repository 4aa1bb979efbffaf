/* A storm is a problem like any other, with a subject of its own for each name and group. */
#include "storm.h"

#include <inttypes.h>

#include "blockers.h"
#include "closing.h"
#include "outbox.h"
#include "rules/problem/lifecycle.h"
#include "tfbell/base/timestamp.h"
#include "tfbell/rules/template.h"

#define FIRST_UPDATE_PAUSE MINUTE

bool storm_is_own(const struct problem *problem)
{
    return problem->type == PROBLEM_STORM && text_equal(problem->event.source, OWN_SOURCE);
}

struct tf_event storm_sketch(struct arena *arena, const struct rule *rule,
                             const struct tf_event *member)
{
    struct strings name = {0};
    strings_add(arena, &name, rule->storm.name);
    for (size_t i = 0; i < rule->storm.by.count; i++)
        strings_add(arena, &name,
                    text_or(template_text(arena, rule->storm.by.items[i], member), "-"));

    struct tf_event event = tf_event_of(KIND_STORM_STARTED);
    event.source = OWN_SOURCE;
    if (rule->team || strings_contain(&rule->storm.by, "{{team}}"))
        event.team = member->team;
    pairs_set(arena, &event.labels, LABEL_STORM,
              text_shorten(arena, strings_join(arena, &name, ", "), 1000));
    return event;
}

struct problem *storm_problem(const struct subject *subject)
{
    return subject->problems.count ? &subject->problems.items[0] : NULL;
}

struct problem *storm_break_out(struct ledger *ledger, struct subject *subject,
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
    event.message = STORM_MESSAGE;
    tf_event_admit(arena, &event, OWN_SOURCE,
                   arena_printf(arena, "%s %s %" PRId64, subject->key, member->id, ledger->now),
                   ledger->now);
    event.problem = lifecycle_problem_key(arena, subject->key, PROBLEM_STORM, &event);

    struct problem *problem = storm_problem(subject);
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
    blockers_add(ledger, problem);
    return problem;
}

struct notice *storm_tell(struct ledger *ledger, struct subject *subject, enum occasion occasion,
                          struct decision **decision, const char *destination,
                          struct storm_list *list)
{
    struct problem *problem = storm_problem(subject);
    if (!*decision) {
        *decision = ledger_decide(ledger, occasion, &problem->event, subject->key);
        (*decision)->event.severity = problem->severity;
    }
    struct notice *notice = outbox_queue(ledger, *decision, destination, list->rule);
    notice->id = arena_printf(ledger->arena, "%s_%" PRId64, notice->id, list->total);
    notice->event.severity = list->severity;
    const struct target *target = ruleset_target(ledger->ruleset, destination);
    if (target && target->team)
        notice->event.team = target->team;
    if (list->members.count > 0) {
        notice->event.organization = list->members.items[0].organization;
        notice->event.url = list->members.items[0].url;
    }
    const struct rule *rule = ruleset_rule(ledger->ruleset, list->rule);
    if (rule)
        outbox_advise(ledger, notice, rule);
    outbox_open(ledger, notice, destination, problem);
    storm_list_show(ledger->arena, list, notice, MEMBER_NEW);
    list->reported = list->total;
    return notice;
}

void storm_plan_update(struct ledger *ledger, struct subject *subject, int64_t within)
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
    const struct problem *problem = storm_problem(subject);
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
        storm_tell(ledger, subject, OCCASION_UPDATE, &decision, destination, &list)->quiet = true;
        storm_list_save(ledger, &list);
    }
}

/* Deletes the open storm's lists, and gives them in the order of its `told`. */
static struct storm_list *take_lists(struct ledger *ledger, const struct subject *subject)
{
    const struct problem *problem = storm_problem(subject);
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
    struct problem problem = subject_remove(subject, storm_problem(subject));
    blockers_remove(ledger, &problem);
    struct tf_event event = tf_event_of(KIND_STORM_ENDED);
    event.labels = problem.event.labels;
    event.organization = problem.event.organization;
    event.title =
        arena_printf(arena, "Storm ended: all %" PRId64 " on its list are over (%s)",
                     subject->storm.total, text_or(pairs_get(&event.labels, LABEL_STORM), ""));
    tf_event_admit(arena, &event, OWN_SOURCE, subject->storm.name, ledger->now);
    event.team = problem.event.team;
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
    if (!storm_problem(subject) || !text_equal(subject->storm.name, membership->value))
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
    const struct problem *problem = storm_problem(subject);
    if (subject->storm.update_at <= ledger->now || problem->told.count == 0)
        return true;
    const char *name = storm_list_load(ledger, subject, problem->told.items[0].destination).rule;
    const struct rule *rule = name ? ruleset_rule(ledger->ruleset, name) : NULL;
    return rule && rule->storm.within < subject->storm.update_pause;
}

void storm_review(struct ledger *ledger, struct subject *storm)
{
    if (!storm_problem(storm))
        return;
    storm_problem(storm)->wake = NEVER;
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
