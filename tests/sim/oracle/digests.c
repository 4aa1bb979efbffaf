/* What joins a digest is in one by the digest's time, and a digest says only what is true. */
#include <string.h>

#include "model.h"

static int deadline(const struct oracle *oracle, const struct rule_plan *rule)
{
    if (rule->digest_every)
        return oracle->now + rule->digest_every;
    int today = oracle->now - oracle->now % HOURS(24) + HOURS(rule->digest_at);
    return today > oracle->now ? today : today + HOURS(24);
}

static void promise(struct oracle *oracle, const struct message *message, struct report *report,
                    struct problem *problem)
{
    const struct rule_plan *rule = rule_named(oracle, message->rule);
    if (!rule || !is_digest(rule)) {
        broken(oracle, OWED, "r%d has no digest", message->rule);
        return;
    }
    /* A problem is one line, so it leaves the destination's other digests. */
    struct line *line;
    EACH (line, oracle->lines, oracle->line_count)
        if (problem && line->problem && strcmp(line->problem->key.text, problem->key.text) == 0 &&
            line->to == message->to && line->rule->name != rule->name)
            line->deadline = NONE;
    oracle->lines[grow(&oracle->line_count, MAX_LINES)] =
        (struct line){rule, message->to, report, problem, deadline(oracle, rule)};
}

/* A problem whose end the destination's digest has yet to take. */
static struct problem *ended(struct oracle *oracle, const struct message *message)
{
    for (int at = oracle->problem_count; at-- > 0;) {
        struct problem *problem = &oracle->problems[at];
        if (!(problem->lined & ~oracle->settings->unresolved & BIT(message->to)) ||
            problem->digest_rule[message->to] != message->rule)
            continue;
        for (int i = 0; i < message->close_count; i++)
            if (strcmp(problem->key.text, message->closes[i]) == 0 &&
                (!problem->open || problem->may_withdraw & BIT(message->to)))
                return problem;
    }
    return NULL;
}

/* A replay gathers each event in its turn, whatever has happened since. */
static bool was_owed_in_outage(const struct oracle *oracle, const struct report *report,
                               const struct message *message)
{
    const struct rule_plan *rule = rule_named(oracle, message->rule);
    bool had_other_phase = report->facts.kind == FAILED &&
                           !oracle->scenario->steps[report - oracle->reports].post.phase;
    if (!oracle->replaying || !oracle->workspaces[report->facts.workspace].spooled)
        return false;
    return had_other_phase ||
           (report->spooled && chosen_at(oracle, rule, report, report->arrived) & BIT(message->to));
}

void oracle_gathered(struct oracle *oracle, const struct message *message)
{
    struct report *report = message->step == NONE ? NULL : &oracle->reports[message->step];
    struct problem *problem = ended(oracle, message);
    if (problem) {
        problem->digested &= ~BIT(message->to);
        problem->lined &= ~BIT(message->to);
        if (problem->open)
            problem->latest->news->heard[message->to].in_doubt = true;
        if (report && !report->problem)
            debts_pay(oracle, report, message, RULES_THAT_WAIT);
        promise(oracle, message, report, problem);
        return;
    }
    if (!report) { /* a resolve by hand, which the rule matches */
        promise(oracle, message, NULL, NULL);
        return;
    }
    if (!debts_pay(oracle, report, message, RULES_THAT_WAIT) && !is_confused(oracle, report) &&
        !was_owed_in_outage(oracle, report, message)) {
        broken(oracle, OWED, "no rule owes %s a line about #%d", destination_words[message->to],
               message->step);
        return;
    }
    hear(oracle, report, message);
    /* In the replay's order it came first, and the later report may be a repeat of it. */
    const struct problem *later = problem_named(oracle, spell_problem(&report->facts).text);
    if ((report->outdated || (report->late && report->facts.kind != FAILED)) && later &&
        is_confused(oracle, report))
        later->latest->doubtful = true;
    if (report->problem) {
        report->problem->digested |= BIT(message->to);
        report->problem->digest_rule[message->to] = message->rule;
        report->problem->lined |= BIT(message->to);
        /* The replay has yet to come to the state that took its place. */
        if (oracle->replaying && !report->live)
            report->problem->may_withdraw |= BIT(message->to);
    }
    promise(oracle, message, report, report->problem);
}

static bool tells(const struct oracle *oracle, const struct entry *entry, const struct line *line)
{
    if (entry->step == (line->report ? line->report - oracle->reports : NONE))
        return true;
    /* A problem is one line, for its latest event. */
    return line->problem && (strcmp(line->problem->key.text, entry->problem.text) == 0 ||
                             (entry->state == CLEARED && !line->problem->open));
}

static void check_entry(struct oracle *oracle, const struct message *message,
                        const struct entry *entry)
{
    const struct problem *problem = problem_named(oracle, entry->problem.text);
    if (entry->state == STILL_OPEN && (!problem || !problem->open))
        broken(oracle, LAST_WORD, "a digest tells %s that %s is still open",
               destination_words[message->to], entry->problem.text);
}

void digests_queued(struct oracle *oracle, const struct message *message)
{
    bool owed = false;
    const struct entry *entry;
    for (int i = oracle->line_count; i-- > 0;) {
        struct line *line = &oracle->lines[i];
        bool told = false;
        EACH (entry, message->entries, message->entry_count)
            told |= line->to == message->to && tells(oracle, entry, line);
        bool own = line->to == message->to && line->rule->name == message->rule;
        owed |= own;
        if (told && own)
            *line = oracle->lines[--oracle->line_count];
    }
    if (!owed)
        broken(oracle, OWED, "r%d owes %s no digest", message->rule,
               destination_words[message->to]);
    EACH (entry, message->entries, message->entry_count)
        check_entry(oracle, message, entry);
}

/* Nobody has heard what was new in it. */
void digests_died(struct oracle *oracle, const struct message *message)
{
    const struct entry *entry;
    EACH (entry, message->entries, message->entry_count)
        if (entry->state == NEW && entry->step != NONE &&
            oracle->reports[entry->step].news->heard[message->to].messages > 0)
            oracle->reports[entry->step].news->heard[message->to].messages--;
    struct report *report;
    EACH (report, oracle->reports, MAX_STEPS)
        if (report->problem && report->problem->lined & BIT(message->to))
            report->heard[message->to].in_doubt = true;
}

void digests_reload(struct oracle *oracle)
{
    struct line *line;
    EACH (line, oracle->lines, oracle->line_count) {
        const struct rule_plan *rule = rule_named(oracle, line->rule->name);
        if (line->deadline == NONE)
            continue;
        if (!rule || !is_digest(rule))
            line->deadline = oracle->now;
        else if (rule->digest_every != line->rule->digest_every ||
                 rule->digest_at != line->rule->digest_at)
            line->deadline = deadline(oracle, line->rule = rule);
    }
}

/* Its problem has ended, and the destination has heard so directly or does not want to. */
static bool is_void(const struct oracle *oracle, const struct line *line)
{
    const struct problem *problem = line->problem;
    if (!problem && is_confused(oracle, line->report))
        return true;
    return problem && (!problem->open || problem->may_withdraw & BIT(line->to)) && line->report &&
           line->report->problem == problem;
}

void digests_check(struct oracle *oracle)
{
    struct line *line;
    EACH (line, oracle->lines, oracle->line_count)
        if (is_void(oracle, line))
            line->deadline = NONE;
        else if (line->deadline != NONE && line->deadline <= oracle->now)
            broken(oracle, ON_TIME, "the digest of r%d owes %s a line by now", line->rule->name,
                   destination_words[line->to]);

    const struct problem *problem;
    EACH (problem, oracle->problems, oracle->problem_count) {
        unsigned over = problem->open ? problem->withdrawn : ~0u;
        EACH_DESTINATION (to, problem->digested & over & ~oracle->settings->unresolved)
            if (!is_confused(oracle, problem->latest))
                broken(oracle, LAST_WORD, "%s has %s in a digest, and is not told of its end",
                       destination_words[to], problem->key.text);
    }
}
