/* Each message, from its queue to its reader: was it owed, and is the last word true? */
#include <string.h>

#include "model.h"

void hear(struct oracle *oracle, struct report *report, const struct message *message)
{
    struct hearing *heard = &report->news->heard[message->to];
    *heard = (struct hearing){heard->messages + 1, oracle->now, false};
    struct problem *problem = report->problem;
    if (!problem)
        return;
    problem->withdrawn &= ~BIT(message->to);
    problem->may_withdraw &= ~BIT(message->to);
    if (problem->worst[message->to] < message->severity)
        problem->worst[message->to] = message->severity;
    enum level *said = &problem->said[message->rule == NONE ? 0 : message->rule][message->to];
    if (message->form == SINGLE && message->instead_of == NONE && report == problem->latest &&
        *said < message->severity)
        *said = message->severity;
    if (message->rule != NONE)
        problem->through[message->to] |= BIT(message->rule);
}

/* A resolve is for the earliest problem of that key whose end the destination has yet to hear. */
static void check_resolve(struct oracle *oracle, const struct message *message, const char *key)
{
    int to = message->to;
    bool owed = false;
    struct problem *problem;
    EACH (problem, oracle->problems, oracle->problem_count) {
        if (strcmp(problem->key.text, key) != 0)
            continue;
        if (!problem->latest)
            storms_resolving(oracle, problem);
        bool is_over = !problem->open || problem->may_withdraw & BIT(to);
        owed |= is_over && (problem->announced | problem->lined) & BIT(to);
        owed |= is_confused(oracle, problem->latest);
        if (!is_over)
            continue;
        problem->digested &= ~BIT(to);
        if (problem->open) {
            problem->told[to] = 0;
            problem->through[to] = 0;
            for (int name = 0; name < MAX_NAMES; name++)
                problem->said[name][to] = NO_LEVEL;
            problem->latest->news->heard[to].in_doubt = true;
        }
    }
    if (!owed || oracle->settings->unresolved & BIT(to))
        broken(oracle, OWED, "%s is owed no resolve of %s", destination_words[to], key);
}

static void check_copy(struct oracle *oracle, const struct message *message,
                       const struct report *report)
{
    struct letter *letter;
    EACH (letter, oracle->letters, oracle->letter_count) {
        bool is_overdue = oracle->now - letter->queued >= oracle->settings->fallback_after;
        if ((int)letter->to == message->instead_of && letter->report == report &&
            oracle->settings->fallback[letter->to] == (int)message->to &&
            (letter->died || (letter->waiting && is_overdue)) && letter->wants_copy) {
            letter->wants_copy = false;
            return;
        }
    }
    broken(oracle, OWED, "%s is owed no copy of what %s has not got",
           destination_words[message->to], destination_words[message->instead_of]);
}

/* Whether the destination's last word under that key says "open". */
static bool believes(const struct oracle *oracle, int to, const char *key)
{
    const struct problem *problem;
    EACH (problem, oracle->problems, oracle->problem_count)
        if (problem->believed & BIT(to) && strcmp(problem->key.text, key) == 0)
            return true;
    return false;
}

/* After an outage, one more message may have to put the last word right. */
static bool is_correction(const struct oracle *oracle, const struct message *message,
                          const struct report *report)
{
    const struct problem *problem = report->problem;
    if (!problem || !oracle->workspaces[report->facts.workspace].spooled)
        return false;
    /* A replay tries a spool's refused message once more, before it comes to what followed. */
    if (oracle->replaying && problem->lost & BIT(message->to))
        return true;
    return problem->open && problem->announced & BIT(message->to) &&
           (!problem->told[message->to] || problem->overtaken & BIT(message->to) ||
            !believes(oracle, message->to, problem->key.text));
}

static void check_single(struct oracle *oracle, const struct message *message,
                         struct report *report)
{
    /* A pager shows nothing of an event that it gets only as a resolve. */
    if (report->problem && !message->opens && (PAGES(message->to) || message->close_count))
        return;
    bool owed = debts_pay(oracle, report, message, EVERY_RULE);
    if (!owed && !is_correction(oracle, message, report) &&
        !(message->close_count && (!PAGES(message->to) || !message->opens)) &&
        !is_confused(oracle, report))
        broken(oracle, OWED, "no rule owes %s a message about #%d now",
               destination_words[message->to], message->step);
    if (report->late && message->mentions && !is_confused(oracle, report))
        broken(oracle, OWED, "#%d is over, but pings %s", message->step,
               destination_words[message->to]);
    if (report->problem && (owed || message->close_count || is_confused(oracle, report)))
        storms_single(oracle, report, message);
}

static struct letter *post_letter(struct oracle *oracle, const struct message *message,
                                  struct problem *problem, struct report *report)
{
    struct letter *letter = &oracle->letters[grow(&oracle->letter_count, MAX_LETTERS)];
    *letter = (struct letter){
        .to = message->to,
        .problem = problem,
        .report = report,
        .queued = oracle->now,
        .waiting = true,
        .wants_copy = message->instead_of == NONE,
    };
    if (problem) {
        problem->told[message->to]++;
        problem->announced |= BIT(message->to);
        if (report && (report->outdated || report->late))
            problem->may_withdraw |= BIT(message->to);
    }
    if (problem && report && report->problem == problem)
        hear(oracle, report, message);
    return letter;
}

static struct report *report_of(struct oracle *oracle, const struct message *message)
{
    return message->step == NONE ? NULL : &oracle->reports[message->step];
}

static struct problem *problem_of(struct oracle *oracle, const struct message *message)
{
    const struct report *report = report_of(oracle, message);
    if (!message->opens)
        return NULL;
    if (report && report->problem)
        return report->problem;
    struct problem *problem = problem_named(oracle, message->opens);
    if (problem || !is_confused(oracle, report))
        return problem;
    /* It was late, which its spool could not know. */
    problem = problem_new(oracle, message->opens);
    problem->open = false;
    problem->latest = report_of(oracle, message);
    return problem;
}

void oracle_queued(struct oracle *oracle, const struct message *message)
{
    struct report *report = report_of(oracle, message);
    bool is_copy = message->instead_of != NONE;
    for (int i = 0; i < message->close_count && !is_copy; i++)
        check_resolve(oracle, message, message->closes[i]);

    struct problem *problem = problem_of(oracle, message);
    if (is_copy) {
        check_copy(oracle, message, report);
        if (problem && report && report->problem)
            debts_pay(oracle, report, message, EVERY_RULE);
        if (problem && message->form == STORM &&
            problem->storm.copied[message->to] < message->severity)
            problem->storm.copied[message->to] = message->severity;
    } else if (message->form == DIGEST) {
        digests_queued(oracle, message);
    } else if (message->form == STORM) {
        problem = storms_queued(oracle, message);
    } else if (report) {
        check_single(oracle, message, report);
    }
    if (message->opens && !problem)
        broken(oracle, OWED, "%s is told of %s, which was never open",
               destination_words[message->to], message->opens);
    post_letter(oracle, message, problem, report);
}

void oracle_requeued(struct oracle *oracle, const struct message *message)
{
    struct report *report = report_of(oracle, message);
    struct problem *problem = problem_of(oracle, message);
    if (problem && report && report->problem) {
        struct message unruled = *message;
        unruled.rule = NONE;
        debts_pay(oracle, report, &unruled, PERHAPS);
    }
    post_letter(oracle, message, problem, report)->wants_copy = false;
    if (report)
        report->news->heard[message->to].in_doubt = true;
}

static void unsay(struct oracle *oracle, const char *key, int to)
{
    struct problem *problem;
    EACH (problem, oracle->problems, oracle->problem_count)
        if (strcmp(problem->key.text, key) == 0)
            problem->believed &= ~BIT(to);
}

static void arrive(struct oracle *oracle, const struct message *message, struct letter *letter)
{
    int to = message->to;
    if (message->form == STORM && letter->problem && message->instead_of == NONE)
        letter->problem->storm.counted[to] = message->total;
    for (int i = 0; i < message->close_count; i++) {
        struct problem *latest = problem_named(oracle, message->closes[i]);
        if (latest && latest->open)
            latest->overtaken |= latest->believed & BIT(to);
        unsay(oracle, message->closes[i], to);
    }
    if (!message->opens || !letter->problem)
        return;
    unsay(oracle, message->opens, to);
    letter->problem->believed |= BIT(to);

    /* In an outage no storm ends, and one spool does not know what the other does. */
    bool can_know = !is_confused(oracle, letter->report) && !(oracle->outage && !letter->report);
    if (PAGES(to) && can_know && !problem_named(oracle, message->opens)->open)
        broken(oracle, OWED, "%s is paged for %s, which is known to be over", destination_words[to],
               message->opens);
}

static void lose(struct oracle *oracle, const struct message *message, struct letter *letter)
{
    int to = message->to;
    struct problem *problem = letter->problem;
    if (problem)
        problem->lost |= BIT(to);
    struct report *report;
    EACH (report, oracle->reports, MAX_STEPS)
        report->heard[to].in_doubt |=
            problem && report->problem == problem && report->facts.kind == FAILED;
    if (problem && problem->told[to] > 0)
        problem->told[to]--;
    if (problem && letter->report && letter->report->problem == problem) {
        struct hearing *heard = &letter->report->news->heard[to];
        heard->messages--;
        heard->in_doubt = true;
    }
    if (message->form == DIGEST)
        digests_died(oracle, message);
    if (problem && !problem->latest) {
        problem->storm.count_by[to] = 0;
        problem->storm.may_page |= BIT(to);
    }
    /* Whoever refuses a resolve cannot be helped. */
    for (int i = 0; i < message->close_count; i++)
        EACH (problem, oracle->problems, oracle->problem_count)
            if (strcmp(problem->key.text, message->closes[i]) == 0 &&
                (!problem->open || !problem->told[to]))
                problem->believed &= ~BIT(to);
}

void oracle_settled(struct oracle *oracle, const struct message *message, enum fate fate)
{
    struct letter *letter = &oracle->letters[message->serial];
    letter->waiting = fate == ARRIVED_UNANSWERED;
    letter->died = fate == DIED;
    if (fate == ARRIVED || fate == ARRIVED_UNANSWERED)
        arrive(oracle, message, letter);
    if (fate == DIED)
        lose(oracle, message, letter);
}

static void check_last_word(struct oracle *oracle, struct problem *problem, int to)
{
    bool believed = problem->believed & BIT(to);
    if (!believed && !problem->told[to])
        return;
    struct problem *latest = problem_named(oracle, problem->key.text);
    bool is_open = latest->open && !(latest->withdrawn & BIT(to));
    bool is_told = is_open && (latest->told[to] > 0 || latest == problem);
    if (believed && !is_told && !(oracle->settings->unresolved & BIT(to)) &&
        !(is_open && latest->latest && oracle->workspaces[latest->latest->facts.workspace].spooled))
        broken(oracle, LAST_WORD, "%s last heard that %s is open, but that is over",
               destination_words[to], problem->key.text);

    /* A spool may have told it by a rule that, with all the reports known, does not apply. */
    bool was_mistold =
        is_confused(oracle, problem->latest) && !(chosen_by_any(oracle, problem->latest) & BIT(to));
    /* In the replay's order it may have ended and begun again, with a new `after`. */
    const struct rule_plan *rule;
    EACH_RULE (rule)
        was_mistold |= is_confused(oracle, problem->latest) &&
                       kinds_owed(oracle, rule, to, problem, false) & BIT(ESCALATION);
    if (problem == latest && is_open && problem->told[to] && !(problem->may_withdraw & BIT(to)) &&
        !was_mistold && !believes(oracle, to, problem->key.text))
        broken(oracle, LAST_WORD, "%s is open, but that is not what %s last heard",
               problem->key.text, destination_words[to]);
}

static void check_fallback(struct oracle *oracle, const struct letter *letter)
{
    int fallback = oracle->settings->fallback[letter->to];
    bool is_overdue = oracle->now - letter->queued >= oracle->settings->fallback_after;
    if (fallback != NONE && letter->wants_copy &&
        (letter->died || (letter->waiting && is_overdue)) && letter->problem &&
        letter->problem->open && !letter->problem->told[fallback] &&
        !(letter->problem->announced & BIT(fallback)) &&
        !(letter->problem->may_withdraw & BIT(letter->to)) && !is_confused(oracle, letter->report))
        broken(oracle, ON_TIME, "%s is owed a copy about %s by now", destination_words[fallback],
               letter->problem->key.text);
}

void messages_check(struct oracle *oracle)
{
    struct problem *problem;
    EACH (problem, oracle->problems, oracle->problem_count)
        EACH_DESTINATION (to, problem->announced & ~oracle->waiting)
            check_last_word(oracle, problem, to);
    const struct letter *letter;
    EACH (letter, oracle->letters, oracle->letter_count)
        check_fallback(oracle, letter);
}
