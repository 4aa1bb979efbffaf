/* What is really wrong, as far as the posts so far can tell. */
#include <string.h>

#include "model.h"

#define TWINS_WITHIN 10

struct problem *problem_new(struct oracle *oracle, const char *key)
{
    struct problem *problem = &oracle->problems[grow(&oracle->problem_count, MAX_PROBLEMS)];
    *problem = (struct problem){.open = true, .opened = oracle->now};
    snprintf(problem->key.text, sizeof problem->key.text, "%s", key);
    return problem;
}

struct problem *problem_named(struct oracle *oracle, const char *key)
{
    for (int i = oracle->problem_count; i-- > 0;)
        if (strcmp(oracle->problems[i].key.text, key) == 0)
            return &oracle->problems[i];
    return NULL;
}

static int trouble_of(enum happening kind)
{
    return kind == FAILED            ? RUN
           : kind == NEEDS_ATTENTION ? APPROVAL
           : kind == DRIFTED         ? DRIFT
           : kind == CHECK_FAILED    ? CHECKS
                                     : NONE;
}

static unsigned troubles_ended(const struct oracle *oracle, const struct post *facts)
{
    switch (facts->kind) {
    case APPLIED:
        return facts->targeted ? 0 : BIT(RUN) | (oracle->settings->polled ? 0 : BIT(DRIFT));
    case DRIFT_CLEARED:
        return BIT(DRIFT);
    case CHECK_PASSED:
        return BIT(CHECKS);
    case DELETED:
        return BIT(TROUBLES) - 1;
    default:
        return 0;
    }
}

static void close_problem(struct oracle *oracle, struct problem *problem)
{
    problem->open = false;
    struct report *report;
    EACH (report, oracle->reports, MAX_STEPS)
        if (report->problem == problem)
            debts_forget(oracle, report);
    storms_follow_members(oracle);
}

static void mark_closed(struct oracle *oracle, const struct post *facts, int trouble)
{
    int *closed = &oracle->workspaces[facts->workspace].closed[trouble];
    if (*closed < facts->second)
        *closed = facts->second;
}

static bool is_over(const struct oracle *oracle, const struct post *facts)
{
    const struct run *run = &oracle->runs[facts->run];
    int trouble = trouble_of(facts->kind);
    return (trouble != NONE &&
            facts->second < oracle->workspaces[facts->workspace].closed[trouble]) ||
           (facts->kind == NEEDS_ATTENTION && (run->applying || run->ended));
}

void problems_resolve(struct oracle *oracle, struct problem *problem)
{
    const struct report *latest = problem->latest;
    if (latest && latest->facts.kind != NEEDS_ATTENTION)
        mark_closed(oracle, &latest->facts, trouble_of(latest->facts.kind));

    /* That speaks for the workspace's former name too, but does not close its problem. */
    struct report *report;
    EACH (report, oracle->reports, MAX_STEPS)
        if (latest && report->live && report->problem && report->problem != problem &&
            report->facts.workspace == latest->facts.workspace && is_over(oracle, &report->facts))
            report->doubtful = oracle->workspaces[latest->facts.workspace].confused = true;
    close_problem(oracle, problem);
}

static bool ends(const struct oracle *oracle, const struct post *facts, const struct post *opening)
{
    if (opening->kind == NEEDS_ATTENTION && facts->run == opening->run)
        return is_over(oracle, opening);
    int trouble = trouble_of(opening->kind);
    return trouble != NONE && facts->workspace == opening->workspace &&
           facts->second > opening->second && troubles_ended(oracle, facts) & BIT(trouble);
}

/* Those before an end that came late were of an earlier problem. */
static int number_of(const struct oracle *oracle, const struct report *report)
{
    int number = 0;
    const struct report *other;
    EACH (other, oracle->reports, MAX_STEPS)
        number += other->counted == report->counted &&
                  other->facts.second <= report->facts.second && !is_over(oracle, &other->facts);
    return number;
}

static void renumber(struct oracle *oracle)
{
    struct report *report;
    EACH (report, oracle->reports, MAX_STEPS)
        if (report->live && report->problem && report->number != number_of(oracle, report))
            owe_for_number(oracle, report, number_of(oracle, report));
}

/* Whether it closed a problem of the same name. Those of a former name end by an event of their
 * own. */
static bool close_what_is_over(struct oracle *oracle, const struct post *facts)
{
    for (int trouble = 0; trouble < TROUBLES; trouble++)
        if (troubles_ended(oracle, facts) & BIT(trouble))
            mark_closed(oracle, facts, trouble);

    bool closed = false;
    struct report *report;
    EACH (report, oracle->reports, MAX_STEPS) {
        if (!report->live || !report->problem || !ends(oracle, facts, &report->facts))
            continue;
        if (report == report->problem->latest) {
            close_problem(oracle, report->problem);
            closed |= report->facts.renamed == facts->renamed;
        } else {
            report->problem->may_withdraw |= report->problem->announced | report->problem->digested;
            debts_forget(oracle, report);
            if (report->problem->open && oracle->file != oracle->scenario->files)
                owe_after_late_success(oracle, report->problem);
        }
    }
    return closed;
}

static enum phase phase_seen(const struct run *run)
{
    return run->applying ? APPLY : run->planning ? PLAN : NO_PHASE;
}

static void follow_run(struct oracle *oracle, struct post *facts)
{
    if (facts->kind > FAILED)
        return;
    struct run alone = {0}, *run = facts->run ? &oracle->runs[facts->run] : &alone;
    run->planning |= facts->kind == PLANNING || facts->kind == NEEDS_ATTENTION;
    run->applying |= facts->kind == APPLYING || facts->kind == APPLIED;
    run->ended |= facts->kind == APPLIED || facts->kind == FAILED;
    if (!facts->phase)
        facts->phase = phase_seen(run);
}

static void correct_phase(struct oracle *oracle, const struct post *applying)
{
    struct report *report;
    EACH (report, oracle->reports, MAX_STEPS) {
        struct post *facts = &report->facts;
        if (report->live && report->problem && facts->kind == FAILED &&
            facts->run == applying->run && facts->phase != APPLY)
            owe_for_phase(oracle, report, APPLY);
    }
}

static bool is_duplicate(const struct oracle *oracle, const struct post *post)
{
    const struct report *report = oracle->workspaces[post->workspace].last;
    if (post->anonymous)
        return report && !report->spooled && oracle->now - report->arrived < TWINS_WITHIN &&
               report->facts.kind == post->kind &&
               (post->kind != FAILED || report->facts.phase == post->phase);
    EACH (report, oracle->reports, MAX_STEPS)
        if (report->exists && report->facts.identity == post->identity)
            return true;
    return false;
}

static void open_problem(struct oracle *oracle, struct report *report)
{
    const struct post *facts = &report->facts;
    struct word key = spell_problem(facts);
    struct problem *problem = problem_named(oracle, key.text);
    if (!problem || !problem->open)
        problem = problem_new(oracle, key.text);
    report->problem = report->counted = problem;
    report->number = number_of(oracle, report);

    struct report *previous = problem->latest;
    bool is_superseded = previous && facts->second < previous->facts.second;
    if (!is_superseded)
        problem->latest = report;
    if (previous && !is_superseded && facts->kind != FAILED &&
        facts->resources == previous->facts.resources &&
        facts->failed_checks == previous->facts.failed_checks)
        report->news = previous->news;
    owe_for_report(oracle, report, previous);
    if (previous && !is_superseded && facts->kind != FAILED)
        previous->live = false;
}

void problems_report_again(struct oracle *oracle, int step, const struct post *drift)
{
    if (is_over(oracle, drift))
        return;
    struct report *report = oracle->posted = &oracle->reports[step];
    *report =
        (struct report){.facts = *drift, .arrived = oracle->now, .live = true, .news = report};
    open_problem(oracle, report);
}

/* A spool knows neither what Redis has claimed, nor what another spool has taken. */
static void note_spooling(struct oracle *oracle, const struct step *step, bool is_duplicate)
{
    struct workspace *workspace = &oracle->workspaces[step->post.workspace];
    workspace->replicas |= BIT(step->replica);
    workspace->spooled = true;
    if (is_duplicate || workspace->replicas != BIT(step->replica))
        workspace->confused = true;
}

void problems_post(struct oracle *oracle, int index)
{
    const struct step *step = &oracle->scenario->steps[index];
    struct report *report = &oracle->reports[index];
    struct post *facts = &report->facts;
    *report = (struct report){.facts = step->post, .arrived = oracle->now, .news = report};
    /* No spool can tell that nothing happened between two events without an id. */
    bool duplicate = !(oracle->outage && facts->anonymous) && is_duplicate(oracle, facts);
    if (oracle->outage)
        note_spooling(oracle, step, duplicate);
    if (duplicate)
        return;

    report->exists = true;
    report->spooled = oracle->outage;
    oracle->posted = report;
    oracle->workspaces[facts->workspace].last = report;
    if (facts->anonymous)
        facts->second = oracle->now * 60 + index;
    facts->resources &= ~oracle->settings->ignored_resources;
    if (facts->kind == DRIFTED && !facts->resources)
        facts->kind = DRIFT_CLEARED;
    answers_filter(oracle, facts);
    bool is_accepted = facts->kind == DRIFTED && !facts->resources;
    if (is_accepted)
        facts->kind = DRIFT_CLEARED;
    follow_run(oracle, facts);

    bool closed = close_what_is_over(oracle, facts);
    renumber(oracle);
    if ((!closed || is_accepted) && (facts->kind == DRIFT_CLEARED || facts->kind == CHECK_PASSED))
        return;
    report->live = true;
    report->late = trouble_of(facts->kind) != NONE && is_over(oracle, facts);
    if (trouble_of(facts->kind) != NONE && !report->late)
        open_problem(oracle, report);
    else
        owe_for_report(oracle, report, NULL);
    renumber(oracle);
    if (facts->kind == APPLYING)
        correct_phase(oracle, facts);
}
