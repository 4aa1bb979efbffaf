/* Running rule tests, each on a gateway of its own with no past. */
#include <inttypes.h>
#include <string.h>

#include "script.h"
#include "tfbell/base/timestamp.h"
#include "tfbell/rules/answer.h"
#include "tfbell/rules/simulation.h"

/* Monday, 6 January 2025, at 12:00 UTC. A fixed start gives the same result on any day. */
#define DEFAULT_START INT64_C(1736164800000)
/* How many of a step's decisions a failure explains. */
#define EXPLAINED 3

struct test_run {
    const struct rule_test_setup *setup;
    struct arena *arena;
    struct simulation *simulation;
    int64_t start, now;
    size_t events;
    struct strings accepted; /* keys of drift, which need no longer be open */

    /* Since the step before. */
    struct strings queued;          /* a destination for each message */
    struct strings opens, resolves; /* likewise, for those that open or close a problem */
    size_t decisions;
    struct buffer account;

    struct tf_event latest; /* the last event, after the rules; without an id if there was none */
};

static void account_for(struct test_run *run, const struct decision *decision, int64_t now)
{
    struct buffer *out = &run->account;
    buffer_printf(out, "  at %s, %s: %s\n", timestamp_format(now - now % SECOND).text,
                  occasion_names[decision->occasion], decision->event.title);
    for (size_t i = 0; i < decision->remarks.count; i++)
        buffer_printf(out, "    %s\n", decision->remarks.items[i]);
    for (size_t i = 0; i < decision->verdicts.count; i++) {
        const struct rule_verdict *verdict = &decision->verdicts.items[i];
        buffer_printf(out, "    %-8s  %s: %s\n", verdict->matched ? "matched" : "no match",
                      verdict->rule, verdict->reason);
    }
    for (size_t i = 0; i < decision->dispositions.count; i++) {
        const struct disposition *to = &decision->dispositions.items[i];
        buffer_printf(out, "    %-8s  %s", handling_names[to->handling], to->destination);
        if (to->rule)
            buffer_printf(out, ", by rule \"%s\"", to->rule);
        else
            buffer_add(out, ", which was told of the problem");
        buffer_printf(out, "%s%s\n", to->reason ? ": " : "", text_or(to->reason, ""));
    }
}

static void count_message(struct test_run *run, const struct disposition *queued)
{
    const char *destination = arena_strdup(run->arena, queued->destination);
    strings_add(run->arena, &run->queued, destination);
    if (queued->notice->opens)
        strings_add(run->arena, &run->opens, destination);
    if (queued->notice->closes.count)
        strings_add(run->arena, &run->resolves, destination);
}

static void observe(const struct decision *decision, int64_t now, void *context)
{
    struct test_run *run = context;
    for (size_t i = 0; i < decision->dispositions.count; i++)
        if (decision->dispositions.items[i].notice && decision->occasion != OCCASION_UPDATE)
            count_message(run, &decision->dispositions.items[i]);
    if (run->decisions++ < EXPLAINED)
        account_for(run, decision, now);
    if (decision->occasion == OCCASION_EVENT)
        run->latest = tf_event_copy(run->arena, &decision->event);
}

static const char *numbered(struct arena *arena, const char *text, int64_t number)
{
    const char *mark = text ? strstr(text, "{n}") : NULL;
    return mark ? arena_printf(arena, "%.*s%" PRId64 "%s", (int)(mark - text), text, number,
                               mark + 3)
                : text;
}

static struct tf_event make_event(struct test_run *run, const struct tf_event *model,
                                  const char *source, int64_t number)
{
    struct tf_event event = tf_event_fork(run->arena, model);
    event.workspace = numbered(run->arena, event.workspace, number);
    event.run_id = numbered(run->arena, event.run_id, number);
    const char *identity = text_or(event.id, arena_printf(run->arena, "event %zu", run->events));
    tf_event_admit(run->arena, &event, text_or(event.source, source), identity, run->now);
    return event;
}

static void submit(struct test_run *run, const struct tf_event *event)
{
    if (!simulation_submit(run->simulation, &(struct arrival){.event = *event}) &&
        run->decisions++ < EXPLAINED)
        buffer_add(&run->account, "  the event is a duplicate of an earlier one\n");
}

static bool deliver(struct test_run *run, const struct test_step *step, struct error *error)
{
    const struct rule_test_setup *setup = run->setup;
    const char *source =
        text_or(step->source, setup->sources.count ? setup->sources.items[0] : "tfc");
    for (int64_t number = 1; number <= step->times; number++, run->events++) {
        struct tf_events events = {0};
        if (step->event)
            *ARRAY_ADD(run->arena, &events) = make_event(run, step->event, source, number);
        if (step->payload && !setup->read_payload(setup->context, run->arena, source, step->payload,
                                                  run->now, &events, error))
            return false;
        for (size_t i = 0; i < events.count; i++)
            submit(run, &events.items[i]);
        /* Each event of a test is a millisecond later than the one before, so that their order
         * decides. */
        if (events.count > 0)
            simulation_advance(run->simulation, ++run->now);
    }
    return true;
}

/* What an operator does, as a function of a ledger. */
struct action {
    const struct test_step *step;
    answer_action *act;
    struct answer answer;
    const char *name; /* a problem's key, or a workspace's name */
    bool done;
    struct error *error;
};

static void add_silence(struct ledger *ledger, void *context)
{
    struct action *action = context;
    struct silence silence = {.conditions = action->step->silence.conditions,
                              .reason = "",
                              .start = ledger->now,
                              .end = ledger->now + action->step->silence.span};
    action->done = silence_add(ledger, &silence, action->error);
}

static bool silence(struct test_run *run, const struct test_step *step, struct error *error)
{
    if (!step->silence.conditions)
        return true;
    struct action action = {.step = step, .error = error};
    simulation_run(run->simulation, add_silence, &action);
    return action.done;
}

static void act_if_named(struct ledger *ledger, void *context)
{
    struct action *action = context;
    const char *key = action->answer.problem;
    struct subject *subject = subject_load(ledger, problem_subject_key(ledger->arena, key));
    const struct problem *problem = subject_problem(subject, key);
    const struct tf_event *event =
        problem ? &problem->event : &answers_load(ledger, subject)->drift;
    if (text_equal(action->name, key) || text_equal(action->name, event->workspace))
        action->done |= action->act(ledger, &action->answer, action->error) < ANSWER_ABSENT;
}

/* Acts on each problem that the plan names. */
static bool answer(struct test_run *run, const struct planned_answer *plan, answer_action *act,
                   struct error *error)
{
    if (!plan->problem)
        return true;
    struct strings keys = simulation_problems(run->arena, run->simulation);
    error_set(error, "\"%s\" is no open problem's workspace or key; open: %s", plan->problem,
              text_or(strings_join(run->arena, &keys, ", "), "none"));
    if (act == answer_accept || act == answer_unaccept) {
        for (size_t i = 0; i < keys.count; i++)
            strings_add_once(run->arena, &run->accepted, keys.items[i]);
        keys = run->accepted;
    }
    struct action action = {
        .act = act,
        .answer = {.span = plan->span, .note = plan->note, .addresses = plan->resources},
        .name = plan->problem,
        .error = error,
    };
    for (size_t i = 0; i < keys.count; i++) {
        action.answer.problem = keys.items[i];
        simulation_run(run->simulation, act_if_named, &action);
    }
    simulation_advance(run->simulation, run->now);
    return action.done;
}

static bool answer_all(struct test_run *run, const struct test_step *step, struct error *error)
{
    return answer(run, &step->ack, step->ack.undo ? answer_unacknowledge : answer_acknowledge,
                  error) &&
           answer(run, &step->accept, step->accept.undo ? answer_unaccept : answer_accept, error) &&
           answer(run, &(struct planned_answer){.problem = step->resolve}, answer_resolve, error);
}

static bool advance(struct test_run *run, const struct test_step *step, struct error *error)
{
    if (step->moment.kind == MOMENT_UNSET)
        return true;
    int64_t time = step->moment.time + (step->moment.kind == MOMENT_SINCE_START ? run->start : 0);
    /* The milliseconds that were added between events must not push a timer past the end of a
     * `wait`. */
    time += (int64_t)run->events;
    if (time < run->now)
        return error_set(error, "its \"at\" is earlier than the step before");
    simulation_advance(run->simulation, run->now = time);
    return true;
}

static void compare(struct buffer *faults, const char *what, const char *expected,
                    const char *actual)
{
    if (!text_equal(expected, actual))
        buffer_printf(faults, "  expected %s: %s\n  but got  %s: %s\n", what, expected, what,
                      text_or(actual, "none"));
}

static const char *as_list(struct arena *arena, const struct strings *names)
{
    struct strings unique = {0};
    for (size_t i = 0; i < names->count; i++)
        strings_add_once(arena, &unique, names->items[i]);
    strings_sort(&unique);
    return arena_printf(arena, "[%s]", strings_join(arena, &unique, ", "));
}

static void judge(struct test_run *run, const struct expectation *expect, struct buffer *faults)
{
    struct arena *arena = run->arena;
    if (node_get(expect->node, "to"))
        compare(faults, "to", as_list(arena, &expect->to), as_list(arena, &run->queued));
    if (node_get(expect->node, "opens"))
        compare(faults, "opens", as_list(arena, &expect->opens), as_list(arena, &run->opens));
    if (node_get(expect->node, "resolves"))
        compare(faults, "resolves", as_list(arena, &expect->resolves),
                as_list(arena, &run->resolves));
    for (size_t i = 0; i < expect->messages.count; i++) {
        const struct pair *expected = &expect->messages.items[i];
        size_t count = 0;
        for (size_t j = 0; j < run->queued.count; j++)
            count += strcmp(run->queued.items[j], expected->name) == 0;
        compare(faults, arena_printf(arena, "messages to %s", expected->name), expected->value,
                arena_printf(arena, "%zu", count));
    }
    if (node_get(expect->node, "severity"))
        compare(faults, "severity", severity_names[expect->severity],
                run->latest.id ? severity_names[run->latest.severity] : NULL);
    for (size_t i = 0; i < expect->labels.count; i++) {
        const struct pair *expected = &expect->labels.items[i];
        compare(faults, arena_printf(arena, "labels.%s", expected->name), expected->value,
                pairs_get(&run->latest.labels, expected->name));
    }
    if (expect->team)
        compare(faults, "team", expect->team, text_or(run->latest.team, "none"));
    if (node_get(expect->node, "open"))
        compare(faults, "open problems", arena_printf(arena, "%" PRId64, expect->open),
                arena_printf(arena, "%zu", simulation_problems(arena, run->simulation).count));
}

static bool run_step(struct test_run *run, const struct test_step *step, struct buffer *faults)
{
    run->queued = run->opens = run->resolves = (struct strings){0};
    run->decisions = 0;
    buffer_truncate(&run->account, 0);

    struct error error;
    if (advance(run, step, &error) && silence(run, step, &error) && deliver(run, step, &error) &&
        answer_all(run, step, &error))
        judge(run, &step->expect, faults);
    else
        buffer_printf(faults, "  %s\n", error.text);
    if (faults->length == 0)
        return true;

    buffer_add(faults, buffer_text(&run->account));
    if (run->decisions > EXPLAINED)
        buffer_printf(faults, "  and %zu more\n", run->decisions - EXPLAINED);
    return false;
}

static bool run_script(const struct rule_test_setup *setup, const struct script *script,
                       const char *file, struct buffer *report)
{
    const struct moment *first = &script->steps.items[0].moment;
    struct test_run run = {.setup = setup, .arena = arena_new()};
    run.now = run.start = first->kind == MOMENT_ABSOLUTE ? first->time : DEFAULT_START;
    run.simulation = simulation_new(setup->ruleset, run.start, true, observe, &run);

    struct buffer faults = {0};
    size_t done = 0;
    while (done < script->steps.count && run_step(&run, &script->steps.items[done], &faults))
        done++;
    bool passed = done == script->steps.count;
    if (!passed) {
        struct position at = script->steps.items[done].at;
        buffer_printf(report, "%s:%d:%d: test \"%s\" failed", file, at.line, at.column,
                      script->name);
        if (script->steps.count > 1)
            buffer_printf(report, " at step %zu", done + 1);
        buffer_printf(report, "\n%s", buffer_text(&faults));
    }
    buffer_free(&faults);
    buffer_free(&run.account);
    simulation_free(run.simulation);
    arena_free(run.arena);
    return passed;
}

struct scripts {
    struct script *items;
    size_t count;
    bool sound;
};

static struct scripts read_scripts(const struct rule_test_setup *setup, const struct node *tests,
                                   struct diagnostics *diagnostics)
{
    struct rule_test_setup scope = *setup;
    struct option_reader reader = {
        .arena = diagnostics->arena, .diagnostics = diagnostics, .scope = &scope};
    struct scripts scripts = {.count = tests && !tests->is_null ? node_length(tests) : 0,
                              .sound = true};
    scripts.items = arena_alloc(reader.arena, scripts.count * sizeof *scripts.items);
    for (size_t i = 0; i < scripts.count; i++) {
        struct script *script = &scripts.items[i];
        scripts.sound &= script_read(&reader, node_item(tests, i), script);
        script->name = text_or(script->name, arena_printf(reader.arena, "test %zu", i + 1));
    }
    return scripts;
}

void rule_tests_check(const struct ruleset *ruleset, const struct node *tests,
                      struct diagnostics *diagnostics)
{
    read_scripts(&(struct rule_test_setup){.ruleset = ruleset}, tests, diagnostics);
}

struct rule_test_tally rule_tests_run(const struct rule_test_setup *setup, const struct node *tests,
                                      struct diagnostics *diagnostics, struct buffer *report)
{
    struct scripts scripts = read_scripts(setup, tests, diagnostics);
    struct rule_test_tally tally = {0};
    for (size_t i = 0; scripts.sound && i < scripts.count; i++) {
        if (run_script(setup, &scripts.items[i], diagnostics->file, report))
            tally.passed++;
        else
            tally.failed++;
    }
    return tally;
}
