/* The oracle's ways in. */
#include <stdarg.h>
#include <stddef.h>
#include <stdlib.h>
#include <string.h>

#include "model.h"

struct oracle *oracle_new(const struct scenario *scenario)
{
    struct oracle *oracle = malloc(sizeof *oracle);
    if (!oracle)
        abort();
    memset(oracle, 0, offsetof(struct oracle, problems));
    oracle->scenario = scenario;
    oracle->settings = &scenario->settings;
    oracle->file = &scenario->files[0];
    return oracle;
}

void oracle_free(struct oracle *oracle)
{
    free(oracle);
}

const struct verdict *oracle_verdict(const struct oracle *oracle)
{
    return &oracle->verdict;
}

void broken(struct oracle *oracle, enum property property, const char *format, ...)
{
    struct verdict *verdict = &oracle->verdict;
    if (verdict->broken)
        return;
    verdict->broken = property;
    verdict->check = format;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(verdict->text, sizeof verdict->text, format, arguments);
    va_end(arguments);
}

int grow(int *count, int limit)
{
    if (*count == limit) {
        fputs("simulate: a scenario has outgrown the oracle's limits in model.h\n", stderr);
        abort();
    }
    return (*count)++;
}

bool is_confused(const struct oracle *oracle, const struct report *report)
{
    return report && oracle->workspaces[report->facts.workspace].confused;
}

void oracle_tick(struct oracle *oracle, int minute)
{
    oracle->now = minute;
    oracle->posted = NULL;
    struct debt *debt;
    EACH (debt, oracle->debts, oracle->debt_count)
        if (debt->lapses)
            debt->rule = NULL;
    debts_sweep(oracle);
    owe_after_silence(oracle);
    if (oracle->acceptance.step && oracle->acceptance.step->until <= minute)
        answers_end_acceptance(oracle);
}

static struct problem *first_open_storm(struct oracle *oracle)
{
    struct problem *problem;
    EACH (problem, oracle->problems, oracle->problem_count)
        if (problem->open && !problem->latest && problem->key.text[0])
            return problem;
    return NULL;
}

const char *oracle_resolved_storm(const struct oracle *oracle)
{
    return oracle->resolved_storm->key.text;
}

static bool resolve(struct oracle *oracle, struct problem *problem)
{
    if (!problem || !problem->open)
        return false;
    problems_resolve(oracle, problem);
    return true;
}

static void reload(struct oracle *oracle, const struct rule_file *file)
{
    const struct rule_file *before = oracle->file;
    oracle->file = file;
    owe_after_reload(oracle, before);
    owe_after_silence(oracle);
    digests_reload(oracle);
}

/* The admin API needs the shared store. */
static bool administer(struct oracle *oracle, const struct step *step)
{
    switch (step->action) {
    case SILENCE:
        oracle->silences[step->index] = step;
        return true;
    case UNSILENCE:
        if (!oracle->silences[step->index])
            return false;
        oracle->silences[step->index] = NULL;
        owe_after_silence(oracle);
        return true;
    case RELOAD:
        reload(oracle, &oracle->scenario->files[step->index]);
        return true;
    case RESOLVE:
        return resolve(oracle, problem_named(oracle, spell_problem(&step->post).text));
    case ACKNOWLEDGE:
    case UNACKNOWLEDGE:
        return answers_acknowledge(oracle, step);
    case ACCEPT:
        return answers_accept(oracle, step);
    case UNACCEPT:
        return answers_end_acceptance(oracle);
    case RESOLVE_STORM:
        oracle->resolved_storm = first_open_storm(oracle);
        return resolve(oracle, first_open_storm(oracle));
    default:
        return true;
    }
}

bool oracle_step(struct oracle *oracle, int index)
{
    const struct step *step = &oracle->scenario->steps[index];
    oracle->posted = NULL;
    switch (step->action) {
    case POST:
        problems_post(oracle, index);
        return true;
    case SET_HEALTH:
        return true;
    case REDIS_DOWN:
    case REDIS_UP:
        if (oracle->outage == (step->action == REDIS_DOWN))
            return false;
        oracle->outage = !oracle->outage;
        oracle->replaying = !oracle->outage;
        if (oracle->replaying) {
            owe_after_outage(oracle);
            owe_after_silence(oracle);
            storms_after_outage(oracle);
        }
        return true;
    default:
        return !oracle->outage && administer(oracle, step);
    }
}

void oracle_check(struct oracle *oracle, unsigned waiting)
{
    oracle->waiting = waiting;
    debts_check(oracle);
    if (oracle->outage)
        return;
    oracle->replaying = false;
    storms_follow_members(oracle);
    digests_check(oracle);
    storms_check(oracle);
    messages_check(oracle);
}
