/* Of a policy or a run task only the name is taken: its message may quote the plan's values. */
#include "run_facts.h"

#include <stdlib.h>

#include "tfbell/gateway/tfc_event.h"

static bool was_applying(const cJSON *run, const cJSON *apply)
{
    return json_get(tfc_stamps(run), "applying-at") || json_get(tfc_stamps(apply), "started-at") ||
           text_equal(tfc_string(apply, "status"), "errored");
}

static void add_counts(struct tf_event *event, const cJSON *plan)
{
    static const char *const attributes[] = {[COUNT_ADD] = "resource-additions",
                                             [COUNT_CHANGE] = "resource-changes",
                                             [COUNT_DESTROY] = "resource-destructions"};
    /* The zeroes of a plan that did not finish would pass for "no changes". */
    if (!text_equal(text_or(tfc_string(plan, "status"), "finished"), "finished"))
        return;
    for (size_t i = 0; i < COUNT_OF(attributes); i++) {
        int64_t count = json_int(tfc_attributes(plan), attributes[i], COUNT_UNKNOWN);
        if (count >= 0)
            event->counts[i] = count;
    }
}

static void copy_label(struct arena *arena, struct tf_event *event, const char *name,
                       const char *value)
{
    pairs_set(arena, &event->labels, name, arena_strdup(arena, value));
}

static void add_cost(struct arena *arena, struct tf_event *event, const cJSON *estimate)
{
    const char *dollars = tfc_string(estimate, "delta-monthly-cost");
    if (dollars && text_equal(tfc_string(estimate, "status"), "finished"))
        pairs_set(arena, &event->labels, LABEL_COST_CHANGE,
                  arena_printf(arena, "%+.2f", strtod(dollars, NULL)));
}

bool run_stage_has_failed(const cJSON *stage)
{
    const char *status = tfc_string(stage, "status");
    return TEXT_IS_ONE_OF(status, "failed", "errored", "awaiting_override");
}

bool run_has_policy_checks(const cJSON *run)
{
    return cJSON_GetArraySize(tfc_relation(run, "policy-checks")) > 0;
}

/* Terraform's own errors leave a plan or an apply that is `errored`. */
static bool may_be_stopped(const struct tf_event *event, const cJSON *run, const cJSON *phase)
{
    bool is_held =
        event->kind == KIND_RUN_POLICY_FAILED ||
        (event->kind == KIND_RUN_FAILED && !text_equal(tfc_string(phase, "status"), "errored")) ||
        (event->kind == KIND_RUN_NEEDS_ATTENTION && tfc_run_awaits_override(run));
    return is_held &&
           (run_has_policy_checks(run) || cJSON_GetArraySize(tfc_relation(run, "task-stages")) > 0);
}

/* The run may have gone further since the event, unless the event is its end. */
static bool implies_applying(enum kind kind)
{
    return kind == KIND_RUN_APPLYING || kind == KIND_RUN_APPLIED;
}

const char *run_facts_add(struct arena *arena, struct enrichment *enrichment,
                          const struct tfc_reply *reply, const cJSON *run)
{
    struct tf_event *event = &enrichment->routing.arrival.event;
    const cJSON *plan = tfc_related(reply, run, "plan"), *apply = tfc_related(reply, run, "apply");
    bool stopped = run_has_stopped(event->kind);
    bool applying = stopped ? was_applying(run, apply) : implies_applying(event->kind);
    /* If the answer has neither stamps nor an apply, the core guesses from earlier webhooks. */
    if (applying || !stopped || apply || tfc_stamps(run))
        event->phase = applying ? "apply" : "plan";
    add_counts(event, plan);
    add_cost(arena, event, tfc_related(reply, run, "cost-estimate"));
    tfc_run_qualify(arena, run, event);
    if (!event->actor)
        event->actor =
            arena_strdup(arena, tfc_string(tfc_related(reply, run, "created-by"), "username"));

    const cJSON *phase = applying ? apply : plan;
    const cJSON *execution = json_object(tfc_attributes(phase), "execution-details");
    const cJSON *commit =
        tfc_related(reply, tfc_related(reply, run, "configuration-version"), "ingress-attributes");
    copy_label(arena, event, LABEL_POOL, json_string(execution, "agent-pool-name"));
    copy_label(arena, event, LABEL_COMMIT_URL, tfc_string(commit, "commit-url"));
    copy_label(arena, event, LABEL_PULL_REQUEST_URL, tfc_string(commit, "pull-request-url"));

    if (enrichment_awaits(enrichment, PART_RUN) && may_be_stopped(event, run, phase))
        enrichment->gaps[PART_STOPPERS] = GAP_SLOW;
    enrichment->gaps[PART_RUN] = enrichment->gaps[PART_COST] = (struct gap){0};
    return event->kind == KIND_RUN_FAILED ? tfc_string(phase, "log-read-url") : NULL;
}

/* The facts are kept as an event, of the kind that the run's present status stands for. */
const char *run_facts_encode(const struct tfc_reply *reply, const cJSON *workspace)
{
    const cJSON *run = tfc_related(reply, workspace, "current-run");
    if (!tfc_related(reply, run, "plan"))
        return NULL;
    struct enrichment listed = {.gaps[PART_RUN] = GAP_SLOW};
    struct tf_event *event = &listed.routing.arrival.event;
    *event = tf_event_of(tfc_run_kind(tfc_string(run, "status"), "run:needs_attention", NULL));
    event->id = event->source = event->run_id = tfc_id(run);
    event->status = tfc_string(run, "status");
    run_facts_add(reply->arena, &listed, reply, run);
    if (tfc_relation(run, "cost-estimate") && event->counts[COUNT_ADD] != COUNT_UNKNOWN)
        listed.gaps[PART_COST] = GAP_SLOW;
    return enrichment_encode(reply->arena, &listed);
}

bool run_facts_add_encoded(struct arena *arena, struct enrichment *enrichment, const char *text)
{
    struct tf_event *event = &enrichment->routing.arrival.event;
    struct enrichment listed;
    struct error ignored;
    if (!text || tfc_run_may_not_wait(event) || !enrichment_decode(arena, text, &listed, &ignored))
        return false;
    const struct tf_event *seen = &listed.routing.arrival.event;
    bool stopped = run_has_stopped(event->kind),
         same_status = text_equal(seen->status, event->status);
    /* A plan's counts do not change, so an apply that went well can do with those of any status. */
    bool is_enough =
        same_status || (implies_applying(event->kind) && seen->counts[COUNT_ADD] != COUNT_UNKNOWN);
    if (!text_equal(seen->run_id, event->run_id) || !is_enough || seen->kind == KIND_OTHER)
        return false;

    event->phase = stopped ? seen->phase : implies_applying(event->kind) ? "apply" : "plan";
    for (enum count count = COUNT_ADD; count <= COUNT_DESTROY; count++)
        event->counts[count] = seen->counts[count];
    for (size_t i = 0; i < seen->labels.count; i++)
        pairs_set(arena, &event->labels, seen->labels.items[i].name, seen->labels.items[i].value);
    enrichment->gaps[PART_RUN] = (struct gap){0};
    enrichment->gaps[PART_COST] = listed.gaps[PART_COST];
    if (same_status)
        enrichment->gaps[PART_STOPPERS] = listed.gaps[PART_STOPPERS];
    return true;
}

static void add_stopper(struct arena *arena, struct strings *names, const char *what,
                        const char *name, const char *status, const char *level)
{
    bool failed = TEXT_IS_ONE_OF(status, "failed", "errored", "unreachable");
    if (failed && name && !text_equal(level, "advisory"))
        strings_add_once(arena, names, arena_printf(arena, "%s %s", what, name));
}

/* The result of a policy check is not documented beyond its counts, so it may name nothing. */
static void name_checked_policies(struct arena *arena, const cJSON *check, struct strings *names)
{
    if (!text_ends_with(tfc_string(check, "status"), "_failed"))
        return;
    const cJSON *sets =
        json_object(json_object(json_object(tfc_attributes(check), "result"), "sentinel"), "data");
    const cJSON *set, *policy;
    size_t before = names->count;
    cJSON_ArrayForEach (set, sets) {
        const cJSON *policies = json_array(set, "policies");
        cJSON_ArrayForEach (policy, policies)
            if (!json_bool(policy, "result", true) && !json_bool(policy, "allowed-failure", false))
                add_stopper(arena, names, "policy", json_string(policy, "policy"), "failed", NULL);
    }
    if (names->count == before)
        strings_add_once(arena, names, "a Sentinel policy");
}

void run_name_stoppers(struct arena *arena, const struct tfc_reply *reply, struct strings *names)
{
    const cJSON *included = json_array(reply->document, "included");
    const cJSON *listed = json_array(reply->document, "data"), *item, *outcome;
    cJSON_ArrayForEach (item, included)
        add_stopper(arena, names, "run task", tfc_string(item, "task-name"),
                    tfc_string(item, "status"),
                    tfc_string(item, "workspace-task-enforcement-level"));
    cJSON_ArrayForEach (item, listed) {
        const cJSON *outcomes = json_array(tfc_attributes(item), "outcomes");
        cJSON_ArrayForEach (outcome, outcomes)
            add_stopper(arena, names, "policy", json_string(outcome, "policy_name"),
                        json_string(outcome, "status"), json_string(outcome, "enforcement_level"));
        name_checked_policies(arena, item, names);
    }
}
