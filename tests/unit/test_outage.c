/* A replay, step by step, in an order that real spools reach only by chance. */
#include "rule_text.h"
#include "tfbell/rules/outage.h"
#include "unit.h"

#define START INT64_C(1736157600000)
#define PROBLEM "tfc:acme:db:run"

struct shared_store {
    struct arena *arena;
    const struct ruleset *ruleset;
    struct pairs records;
    int64_t now;
    struct notice queued; /* by the latest step, or empty */
};

static bool get_record(void *context, const char *key, const char **value)
{
    *value = pairs_get(&((struct shared_store *)context)->records, key);
    return true;
}

static struct ledger begin(struct shared_store *store)
{
    return (struct ledger){.arena = store->arena,
                           .ruleset = store->ruleset,
                           .now = store->now += 100,
                           .reader = {.get = get_record, .context = store}};
}

static void commit(struct shared_store *store, struct ledger *ledger)
{
    decide_finish(ledger);
    for (size_t i = 0; i < ledger->writes.count; i++) {
        const struct ledger_write *write = &ledger->writes.items[i];
        pairs_remove(&store->records, write->key);
        pairs_set(store->arena, &store->records, write->key, write->value);
    }
    store->queued = (struct notice){0};
    for (size_t i = 0; i < ledger->decisions.count; i++) {
        const struct decision *decision = ledger->decisions.items[i];
        for (size_t j = 0; j < decision->dispositions.count; j++)
            if (decision->dispositions.items[j].notice)
                store->queued = *decision->dispositions.items[j].notice;
    }
}

static void report(struct shared_store *store, struct sent_report sent)
{
    struct ledger ledger = begin(store);
    sent.destination = "oncall";
    outage_reconcile(&ledger, &sent);
    commit(store, &ledger);
}

/* Replays an event that a spool took at `time`, and gives the message that the spool queued. */
static struct notice replay(struct shared_store *store, enum kind kind, int64_t time)
{
    struct arena *arena = store->arena;
    struct arrival arrival = {.event = tf_event_of(kind), .spooled = time};
    arrival.event.organization = "acme";
    arrival.event.workspace = "db";
    arrival.event.time = time;
    arrival.event.run_id = arena_printf(arena, "run-%d", (int)(time - START));
    tf_event_admit(arena, &arrival.event, "tfc", arrival.event.run_id, time);

    struct notice notice = {.event = arrival.event, .spooled = true, .queued = time};
    if (kind == KIND_RUN_FAILED) {
        strings_add(arena, &arrival.served, "oncall");
        strings_add(arena, &arrival.opened, "oncall " PROBLEM);
        notice.opens = PROBLEM;
    } else {
        strings_add(arena, &arrival.resolved, "oncall " PROBLEM);
        *ARRAY_ADD(arena, &notice.closes) =
            (struct closed_problem){.key = PROBLEM, .kind = KIND_RUN_FAILED};
    }
    struct ledger ledger = begin(store);
    decide_event(&ledger, &arrival);
    commit(store, &ledger);
    return notice;
}

static void report_sent(struct shared_store *store, struct notice notice, int64_t time)
{
    report(store, (struct sent_report){.notice = notice, .from = time, .until = time + 10});
}

/* One spool's resolve lands after all that another spool has sent. Gives the page that follows. */
static struct notice overtake(struct shared_store *store)
{
    report_sent(store, replay(store, KIND_RUN_FAILED, START + 100), START + 100);
    report_sent(store, replay(store, KIND_RUN_APPLIED, START + 200), START + 9 * SECOND);
    report_sent(store, replay(store, KIND_RUN_FAILED, START + 300), START + 300);
    assert_true(text_equal(store->queued.opens, PROBLEM));
    return store->queued;
}

static struct notice correction_under(struct rule_text *rules, const char *yaml)
{
    return overtake(&(struct shared_store){
        .arena = rules->arena, .ruleset = rule_text_accept(rules, yaml), .now = START + MINUTE});
}

static void a_page_that_is_sent_again_has_its_teams_vars(void **state)
{
    struct notice page = correction_under(
        *state, "teams: {data: {workspaces: db, vars: {service: Billing}}}\n"
                "rules: [{match: {kind: run.failed}, to: oncall,\n"
                "         title: '{{team.service}} is broken', text: 'See {{team.service}}.'}]");
    assert_string_equal(page.title, "Billing is broken");
    assert_string_equal(page.text, "See Billing.");
}

static void a_page_that_is_sent_again_is_as_severe_as_its_team_made_it(void **state)
{
    struct rule_text *rules = *state;
    rules->included = "rules: [{match: {kind: run.failed}, severity: critical, to: oncall}]";
    struct notice page =
        correction_under(rules, "teams: {data: {workspaces: db, include: d.yaml}}");
    assert_int_equal(page.event.severity, SEVERITY_CRITICAL);
}

static void a_page_that_was_dropped_undoes_no_late_resolve(void **state)
{
    struct rule_text *rules = *state;
    struct shared_store *store = &(struct shared_store){
        .arena = rules->arena,
        .ruleset = rule_text_accept(rules, "rules: [{match: {kind: run.failed}, to: oncall}]"),
        .now = START + MINUTE};

    struct notice correction = overtake(store);
    report_sent(store, replay(store, KIND_RUN_APPLIED, START + 400), START + 400);
    report(store, (struct sent_report){.notice = correction,
                                       .from = store->now,
                                       .until = store->now,
                                       .failed = true,
                                       .in_order = true});

    report_sent(store, replay(store, KIND_RUN_FAILED, START + 500), START + 500);
    assert_true(text_equal(store->queued.opens, PROBLEM));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        RULE_TEST(a_page_that_is_sent_again_has_its_teams_vars),
        RULE_TEST(a_page_that_is_sent_again_is_as_severe_as_its_team_made_it),
        RULE_TEST(a_page_that_was_dropped_undoes_no_late_resolve),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
