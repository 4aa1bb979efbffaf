/* What must hold of `decide` however events are ordered and repeated. A failure prints its seed and
 * all that happened. `test_decide_properties FIRST COUNT` tries other seeds. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "rule_text.h"
#include "story.h"
#include "tfbell/base/timestamp.h"
#include "tfbell/rules/silence.h"
#include "tfbell/rules/simulation.h"
#include "unit.h"

#define ORDERS 3 /* of each story */
#define STORM_KEY "tfbell:storm="

static uint64_t first_seed = 1, seed_count = 200;

/* What one destination knows. */
struct audience {
    const char *name;
    struct strings alerts; /* problems that a message opened there, and none has closed */
    struct strings heard;  /* open problems that it was told of, in a digest or not */
    struct strings listed; /* "STORM PROBLEM": open problems that a storm kept from it */
    struct strings events; /* the ids of those that it got */
};

struct trial {
    struct arena *arena;
    uint64_t seed;
    struct dice dice;
    struct rule_text rules;
    bool polled;
    bool forgetful; /* the window for duplicates is so short that none is caught */

    struct simulation *simulation;
    int64_t now;
    struct tf_events arrived;
    struct audience chat, pager;
    struct buffer account;
    const char *fault; /* the first */
};

static void expect(struct trial *trial, bool holds, const char *what, const char *detail)
{
    if (!holds && !trial->fault)
        trial->fault = arena_printf(trial->arena, "%s: %s", what, detail);
}

static void expect_same(struct trial *trial, const char *what, struct strings actual,
                        struct strings expected)
{
    strings_sort(&actual);
    const char *is = strings_join(trial->arena, &actual, " ");
    const char *should = strings_join(trial->arena, &expected, " ");
    expect(trial, text_equal(is, should), what,
           arena_printf(trial->arena, "[%s], not [%s]", is, should));
}

static void keep(struct trial *trial, struct strings *set, const char *text)
{
    strings_add_once(trial->arena, set, arena_strdup(trial->arena, text));
}

static void drop(struct strings *set, const char *problem)
{
    for (size_t i = set->count; i-- > 0;)
        if (text_ends_with(set->items[i], problem))
            set->items[i] = set->items[--set->count];
}

static void receive(struct trial *trial, struct audience *to, const struct notice *notice)
{
    for (size_t i = 0; i < notice->closes.count; i++) {
        const char *key = notice->closes.items[i].key;
        expect(trial, strings_contain(&to->alerts, key), "a resolve without a trigger", key);
        drop(&to->alerts, key);
    }
    if (notice->opens) {
        keep(trial, &to->alerts, notice->opens);
        keep(trial, &to->heard, notice->opens);
    }
    for (size_t i = 0; i < notice->members.count && notice->form == NOTICE_DIGEST; i++) {
        const struct member *member = &notice->members.items[i];
        if (member->state != MEMBER_CLEARED && member->event.problem)
            keep(trial, &to->heard, member->event.problem);
    }

    /* A pager shows nothing of an event that only resolves. */
    bool is_shown = to != &trial->pager || notice->rule;
    const char *id = notice->event.id;
    if (is_shown && notice->form != NOTICE_REMINDER && !trial->forgetful) {
        expect(trial, !strings_contain(&to->events, id), "an event came twice", id);
        keep(trial, &to->events, id);
    }
    expect(trial, is_shown || !notice->opens, "a page that no rule chose", id);
    if (to == &trial->pager && tf_event_has_flag(&notice->event, LABEL_LATE))
        expect(trial, !notice->rule, "a late event paged", id);
}

static void account_for(struct trial *trial, const struct decision *decision, int64_t now)
{
    const struct tf_event *event = &decision->event;
    buffer_printf(&trial->account, "+%s %s %.8s: %s by %s at %.2s, %s",
                  duration_format(now - STORY_END).text, occasion_names[decision->occasion],
                  event->id, event->title, text_or(event->actor, "-"),
                  timestamp_format(event->time).text + 17, text_or(event->run_id, "no run"));
    for (size_t i = 0; i < decision->dispositions.count; i++) {
        const struct disposition *to = &decision->dispositions.items[i];
        buffer_printf(&trial->account, "; %s %s (%s)", to->destination,
                      handling_names[to->handling], text_or(to->rule, "resolve"));
    }
    buffer_add_char(&trial->account, '\n');
}

static void observe(const struct decision *decision, int64_t now, void *context)
{
    struct trial *trial = context;
    const struct tf_event *event = &decision->event;
    account_for(trial, decision, now);
    if (decision->occasion == OCCASION_EVENT && model_problem(trial->arena, event))
        expect(trial,
               tf_event_has_flag(event, LABEL_LATE) ==
                   model_is_over(event, &trial->arrived, trial->polled),
               "the model disagrees on whether this is late", event->id);

    /* An event that was held still names what it closed when it arrived. */
    bool was_held = decision->occasion == OCCASION_TIMER && event->kind != KIND_PROBLEM_EXPIRED;
    for (size_t i = 0; i < event->resolves.count && !was_held; i++) {
        struct strings *sets[] = {&trial->chat.heard, &trial->chat.listed, &trial->pager.heard,
                                  &trial->pager.listed};
        for (size_t j = 0; j < COUNT_OF(sets); j++)
            drop(sets[j], event->resolves.items[i]);
    }
    for (size_t i = 0; i < decision->dispositions.count; i++) {
        const struct disposition *to = &decision->dispositions.items[i];
        struct audience *audience =
            text_equal(to->destination, trial->chat.name) ? &trial->chat : &trial->pager;
        if (to->notice && decision->occasion != OCCASION_UPDATE)
            receive(trial, audience, to->notice);
        if (to->handling == HANDLING_STORM)
            keep(trial, &audience->listed,
                 arena_printf(trial->arena, STORM_KEY "%s:storm %s", to->rule, event->problem));
    }
}

static void begin(struct trial *trial, const char *rules)
{
    trial->rules.arena = trial->arena;
    rule_text_accept(&trial->rules, rules);
    struct ruleset *ruleset = &trial->rules.ruleset;
    for (size_t i = 0; i < ruleset->targets.count; i++)
        ruleset->targets.items[i].resolved = true;
    if (trial->polled)
        strings_add(trial->arena, &ruleset->polled_sources, "src");
    ruleset->dedup_window = trial->forgetful ? 1 : DAY;
    ruleset->dedup_repeat = 7 * DAY;

    trial->now = STORY_END;
    trial->simulation = simulation_new(ruleset, trial->now, false, observe, trial);
    trial->arrived = (struct tf_events){0};
    trial->chat = (struct audience){.name = "chat"};
    trial->pager = (struct audience){.name = "oncall"};
    buffer_printf(&trial->account, "%s%s", rules, trial->polled ? "The source polls.\n" : "");
}

static void wait_for(struct trial *trial, int64_t time)
{
    simulation_advance(trial->simulation, trial->now += time);
}

/* Those that are no storm. */
static struct strings open_problems(struct trial *trial)
{
    struct strings all = simulation_problems(trial->arena, trial->simulation), own = {0};
    for (size_t i = 0; i < all.count; i++)
        if (!text_starts_with(all.items[i], STORM_KEY))
            strings_add(trial->arena, &own, all.items[i]);
    return own;
}

static void submit(struct trial *trial, const struct tf_event *event)
{
    simulation_submit(trial->simulation, &(struct arrival){.event = *event});
    *ARRAY_ADD(trial->arena, &trial->arrived) = *event;
    expect_same(trial, "the open problems are", open_problems(trial),
                model_open_problems(trial->arena, &trial->arrived, trial->polled));
}

/* Nobody is left with an alert that is over, or with no alert for a problem that they heard of. */
static void end(struct trial *trial)
{
    struct strings open = simulation_problems(trial->arena, trial->simulation);
    struct strings told = trial->pager.heard;
    strings_sort(&told);
    expect_same(trial, "the pager's alerts are", trial->pager.alerts, told);
    for (size_t i = 0; i < told.count; i++)
        expect(trial, strings_contain(&open, told.items[i]), "never resolved", told.items[i]);
    for (size_t i = 0; i < trial->chat.alerts.count; i++)
        expect(trial, strings_contain(&open, trial->chat.alerts.items[i]), "never closed in chat",
               trial->chat.alerts.items[i]);
    for (size_t i = 0; i < open.count; i++)
        if (text_starts_with(open.items[i], STORM_KEY))
            expect(trial, trial->chat.listed.count + trial->pager.listed.count > 0,
                   "a storm outlived its list", open.items[i]);

    simulation_free(trial->simulation);
    const char *account = buffer_finish(&trial->account, trial->arena);
    if (trial->fault) {
        fputs(account, stderr);
        fail_msg("seed %llu: %s", (unsigned long long)trial->seed, trial->fault);
    }
}

static void for_each_seed(void (*run)(struct trial *))
{
    for (uint64_t seed = first_seed; seed < first_seed + seed_count; seed++) {
        struct trial trial = {.arena = arena_new(), .seed = seed, .dice = {seed}};
        dice_roll(&trial.dice, 1); /* the first rolls of neighbouring seeds are alike */
        trial.polled = dice_roll(&trial.dice, 2);
        run(&trial);
        arena_free(trial.arena);
    }
}

/* With everything sent at once, the pager's alerts are the open problems after every event. */
static void tell_plainly(struct trial *trial, const struct tf_events *story)
{
    for (int i = 0; i < ORDERS; i++) {
        trial->forgetful = i == 0;
        begin(trial, "rules: [{to: [chat, oncall]}, {match: {actor: ann}, to: chat}]\n");
        struct tf_events order = story_shuffle(trial->arena, &trial->dice, story);
        for (size_t j = 0; j < order.count; j++) {
            submit(trial, &order.items[j]);
            expect_same(trial, "the pager's alerts are", trial->pager.alerts, open_problems(trial));
            wait_for(trial, (int64_t)dice_roll(&trial->dice, 3) * MINUTE);
        }

        /* A quiet day ends the problems of agents and cluster objects, and no others. */
        struct strings lasting = {0};
        if (story->count && story->items[0].workspace)
            lasting = open_problems(trial);
        wait_for(trial, DAY);
        expect_same(trial, "a day later the open problems are", open_problems(trial), lasting);
        end(trial);
    }
}

static void workspace_trial(struct trial *trial)
{
    struct tf_events story = {0};
    story_of_workspace(trial->arena, &trial->dice, "web", &story);
    tell_plainly(trial, &story);
}

static void agent_trial(struct trial *trial)
{
    struct tf_events story = {0};
    story_of_agent(trial->arena, &trial->dice, &story);
    tell_plainly(trial, &story);
}

static void cluster_trial(struct trial *trial)
{
    struct tf_events story = {0};
    story_of_cluster_object(trial->arena, &trial->dice, &story);
    tell_plainly(trial, &story);
}

static const char *noisy_rules(struct trial *trial)
{
    static const char *const ways[] = {
        "digest: 25m", /* first, as it is the one that cannot go to a pager */
        "severity: error",
        "after: 20m",
        "remind: 9h",
        "after: 10m, remind: 14h",
        "hold_until: brief",
        "after: 5m, hold_until: brief",
        "storm: {count: 1, within: 15m}",
        "storm: {count: 2, within: 1h}, hold_until: brief",
        "storm: {count: 1, within: 5m}, remind: 9h",
        "always: true",
    };
    static const char *const targets[] = {"chat", "oncall", "[chat, oncall]"};
    struct buffer text = {0};
    buffer_add(&text, "windows: {brief: {days: mon-sun, from: '10:20', to: '10:50', zone: UTC}}\n"
                      "rules:\n");
    for (size_t i = 0, count = 1 + dice_roll(&trial->dice, 3); i < count; i++) {
        size_t way = dice_roll(&trial->dice, COUNT_OF(ways));
        const char *to = targets[way ? dice_roll(&trial->dice, COUNT_OF(targets)) : 0];
        buffer_printf(&text, "  - {name: r%zu, to: %s, %s%s}\n", i, to, ways[way],
                      dice_roll(&trial->dice, 3) ? "" : ", match: {actor: ann}");
    }
    return buffer_finish(&text, trial->arena);
}

static void add_silence(struct ledger *ledger, void *context)
{
    static const char *const conditions[] = {"{\"workspace\":\"web\"}", "{\"actor\":\"ann\"}",
                                             "{\"source\":\"src\"}"};
    struct trial *trial = context;
    struct silence silence = {
        .conditions = conditions[dice_roll(&trial->dice, COUNT_OF(conditions))],
        .reason = "works",
        .start = ledger->now,
        .end = ledger->now + (1 + (int64_t)dice_roll(&trial->dice, 60)) * MINUTE,
    };
    struct error error;
    assert_true(silence_add(ledger, &silence, &error));
    buffer_printf(&trial->account, "silence %s until +%s\n", silence.conditions,
                  duration_format(silence.end - STORY_END).text);
}

/* Whether the rule matches the problem's latest event; in a tie, each of them. */
static bool routes(struct trial *trial, const struct rule *rule, const char *problem)
{
    int64_t latest[2] = {0}; /* of those that it does not match, and of those that it does */
    for (size_t i = 0; i < trial->arrived.count; i++) {
        const struct tf_event *event = &trial->arrived.items[i];
        bool matches = !rule->match || text_equal(event->actor, "ann");
        if (text_equal(model_problem(trial->arena, event), problem) &&
            event->time > latest[matches])
            latest[matches] = event->time;
    }
    /* A timer that falls due while its rule does not match is spent. */
    return rule->after ? !latest[false] : latest[true] > latest[false];
}

/* Whether the problem is on the list of a storm that is open at that destination. */
static bool is_in_storm(struct trial *trial, const struct audience *to, const char *problem)
{
    for (size_t i = 0; i < to->alerts.count; i++)
        if (strings_contain(&to->listed,
                            arena_printf(trial->arena, "%s %s", to->alerts.items[i], problem)))
            return true;
    return false;
}

static void expect_told(struct trial *trial, const struct rule *rule, const struct audience *to,
                        const char *problem)
{
    if (strings_contain(&rule->to, to->name) && routes(trial, rule, problem))
        expect(trial, strings_contain(&to->heard, problem) || is_in_storm(trial, to, problem),
               arena_printf(trial->arena, "%s never told %s", rule->name, to->name), problem);
}

static void noisy_trial(struct trial *trial)
{
    struct tf_events story = {0};
    story_of_workspace(trial->arena, &trial->dice, "web", &story);
    story_of_workspace(trial->arena, &trial->dice, "db", &story);
    for (int i = 0; i < ORDERS; i++) {
        begin(trial, noisy_rules(trial));
        struct tf_events order = story_shuffle(trial->arena, &trial->dice, &story);
        for (size_t j = 0; j < order.count; j++) {
            if (dice_roll(&trial->dice, 20) == 0)
                simulation_run(trial->simulation, add_silence, trial);
            submit(trial, &order.items[j]);
            wait_for(trial, (int64_t)dice_roll(&trial->dice, 3) * 5 * MINUTE);
        }
        wait_for(trial, 25 * HOUR); /* by when the window has opened again */

        struct strings open = open_problems(trial);
        const struct ruleset *ruleset = &trial->rules.ruleset;
        expect_same(trial, "a day later the open problems are", open,
                    model_open_problems(trial->arena, &story, trial->polled));
        for (size_t j = 0; j < open.count; j++) {
            for (size_t k = 0; k < ruleset->rules.count; k++) {
                expect_told(trial, &ruleset->rules.items[k], &trial->chat, open.items[j]);
                expect_told(trial, &ruleset->rules.items[k], &trial->pager, open.items[j]);
            }
        }
        end(trial);
    }
}

static void a_workspace_ends_the_same_in_any_order(void **state)
{
    for_each_seed(workspace_trial);
}

static void an_agent_ends_the_same_in_any_order(void **state)
{
    for_each_seed(agent_trial);
}

static void a_cluster_object_ends_the_same_in_any_order(void **state)
{
    for_each_seed(cluster_trial);
}

static void whatever_puts_a_problem_off_it_is_told_in_the_end(void **state)
{
    for_each_seed(noisy_trial);
}

/* It takes thousands of seeds to come upon this. */
static void a_timer_does_not_count_on_what_another_rule_holds(void **state)
{
    struct trial trial = {.arena = arena_new()};
    begin(&trial, "windows: {late: {days: mon-sun, from: '15:00', to: '16:00', zone: UTC}}\n"
                  "rules:\n"
                  "  - {name: a, to: oncall, after: 5m, hold_until: late, match: {actor: ann}}\n"
                  "  - {name: b, to: oncall, after: 5m, hold_until: late}\n");
    static const char *const actors[] = {"ann", "bob"};
    for (size_t i = 0; i < COUNT_OF(actors); i++) {
        struct tf_event drift = tf_event_of(KIND_DRIFT_DETECTED);
        drift.organization = "acme";
        drift.workspace = "web";
        drift.actor = actors[i];
        tf_event_admit(trial.arena, &drift, "src", actors[i], trial.now);
        submit(&trial, &drift);
        wait_for(&trial, HOUR);
    }
    wait_for(&trial, DAY);
    expect_same(&trial, "the pager's alerts are", trial.pager.alerts, open_problems(&trial));
    end(&trial);
    arena_free(trial.arena);
}

static void resolve_the_run(struct ledger *ledger, void *context)
{
    assert_true(decide_resolve(ledger, "src:acme:web:run", NULL));
}

static void better_facts_do_not_reopen_what_was_resolved_by_hand(void **state)
{
    struct trial trial = {.arena = arena_new()};
    begin(&trial, "rules: [{to: oncall, match: {kind: run.failed}}]\n");
    struct arrival failure = {.event = tf_event_of(KIND_RUN_FAILED)};
    failure.event.organization = "acme";
    failure.event.workspace = "web";
    tf_event_admit(trial.arena, &failure.event, "src", "run-1", trial.now);
    simulation_replay(trial.simulation, &failure);
    simulation_run(trial.simulation, resolve_the_run, NULL);
    failure.again = true;
    simulation_replay(trial.simulation, &failure);
    assert_int_equal(simulation_problems(trial.arena, trial.simulation).count, 0);
    end(&trial);
    arena_free(trial.arena);
}

int main(int argc, char **argv)
{
    if (argc == 3) {
        first_seed = strtoull(argv[1], NULL, 10);
        seed_count = strtoull(argv[2], NULL, 10);
    }
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_workspace_ends_the_same_in_any_order),
        cmocka_unit_test(an_agent_ends_the_same_in_any_order),
        cmocka_unit_test(a_cluster_object_ends_the_same_in_any_order),
        cmocka_unit_test(whatever_puts_a_problem_off_it_is_told_in_the_end),
        cmocka_unit_test(better_facts_do_not_reopen_what_was_resolved_by_hand),
        cmocka_unit_test(a_timer_does_not_count_on_what_another_rule_holds),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
