/* The requests of a lookup: a run and then its log, tasks and policies, or an assessment and its
 * plan. */
#include "lookup.h"

#include "run_facts.h"
#include "tfbell/gateway/clock.h"
#include "tfbell/gateway/log.h"
#include "tfbell/rules/plan.h"

#define TIMEOUT (10 * SECOND)

void lookup_stop(struct lookup *lookup)
{
    tfc_api_cancel(&lookup->calls);
    enrich_cache_cancel(&lookup->waiter);
    enrich_cache_cancel(&lookup->run_waiter);
    excerpt_free(&lookup->log);
    if (lookup->plan)
        plan_reader_free(lookup->plan);
}

static bool is_waiting(const struct lookup *lookup)
{
    return lookup->waiter.is_waiting || !LIST_EMPTY(&lookup->calls);
}

static void end_if_answered(struct lookup *lookup)
{
    if (lookup->has_started && !is_waiting(lookup))
        lookup->done(lookup->context);
}

static struct tf_event *event_of(const struct lookup *lookup)
{
    return &lookup->enrichment->routing.arrival.event;
}

/* NULL if it is too late to ask, or a reload has taken the source's `api` away. */
static struct tfc_api *client_of(const struct lookup *lookup)
{
    return clock_elapsed() < lookup->deadline ? tfc_client(lookup->tfc, event_of(lookup)->source)
                                              : NULL;
}

static void ask(struct lookup *lookup, struct tfc_call call, tfc_done *done)
{
    call.patience = lookup->deadline - clock_elapsed();
    call.timeout = call.stream && call.patience > TIMEOUT ? call.patience : TIMEOUT;
    call.background = lookup->background;
    call.done = done;
    call.context = lookup;
    call.handle = &lookup->calls;
    struct tfc_api *api = client_of(lookup);
    if (api)
        tfc_api_call(api, &call);
}

static void set_gap(struct lookup *lookup, enum part part, struct gap gap)
{
    if (enrichment_awaits(lookup->enrichment, part))
        lookup->enrichment->gaps[part] = gap;
}

/* Whether the part was answered. If not, its gap says why. */
static bool is_good(struct lookup *lookup, enum part part, const struct tfc_reply *reply)
{
    enrich_cache_note(lookup->cache, &lookup->waiter.workspace, part, reply);
    if (reply->error) {
        log_debug("api lookup failed", "event", event_of(lookup)->id, "reason", reply->error);
        set_gap(lookup, part, gap_after(reply));
    }
    return !reply->error;
}

static bool is_worth_asking(struct lookup *lookup, enum part part)
{
    if (enrichment_awaits(lookup->enrichment, part) &&
        enrich_cache_denies(lookup->cache, &lookup->waiter.workspace, part))
        set_gap(lookup, part, GAP_DENIED);
    return enrichment_awaits(lookup->enrichment, part);
}

static void on_facts(const char *facts, struct gap gap, void *context)
{
    struct lookup *lookup = context;
    facts_apply(lookup->arena, facts, event_of(lookup));
    event_of(lookup)->described = facts != NULL;
    set_gap(lookup, PART_WORKSPACE, gap);
    end_if_answered(lookup);
}

static void add_error(struct lookup *lookup, const char *errors)
{
    struct arena *arena = lookup->arena;
    const char *shown = errors ? excerpt_for_show(arena, lookup->settings->mask, errors) : NULL;
    pairs_set(arena, &event_of(lookup)->labels, LABEL_ERROR, shown);
    set_gap(
        lookup, PART_ERROR,
        (struct gap){errors && !shown ? "a pattern of api.mask ran past its limits" : NULL, true});
}

static bool on_log_bytes(const char *bytes, size_t length, void *context)
{
    struct lookup *lookup = context;
    return excerpt_feed(&lookup->log, bytes, length);
}

static void on_log(const struct tfc_reply *reply, void *context)
{
    struct lookup *lookup = context;
    if (is_good(lookup, PART_ERROR, reply))
        add_error(lookup, excerpt_finish(&lookup->log, reply->arena));
    end_if_answered(lookup);
}

static void on_assessment(const struct tfc_reply *reply, void *context)
{
    struct lookup *lookup = context;
    if (is_good(lookup, PART_ERROR, reply)) /* the documentation has both names */
        add_error(lookup, text_or(tfc_string(reply->data, "error-message"),
                                  tfc_string(reply->data, "error-msg")));
    end_if_answered(lookup);
}

static void follow_to_log(struct lookup *lookup, const char *url)
{
    if (!url)
        add_error(lookup, NULL);
    else if (is_worth_asking(lookup, PART_ERROR))
        ask(lookup, (struct tfc_call){.path = url, .stream = on_log_bytes}, on_log);
}

static void count_stopper_answer(struct lookup *lookup)
{
    if (--lookup->stopper_calls > 0)
        return;
    strings_sort(&lookup->stoppers);
    pairs_set(lookup->arena, &event_of(lookup)->labels, LABEL_STOPPED_BY,
              text_or(strings_join(lookup->arena, &lookup->stoppers, ", "), NULL));
    set_gap(lookup, PART_STOPPERS, (struct gap){0});
}

static void on_stoppers(const struct tfc_reply *reply, void *context)
{
    struct lookup *lookup = context;
    if (is_good(lookup, PART_STOPPERS, reply)) {
        run_name_stoppers(lookup->arena, reply, &lookup->stoppers);
        count_stopper_answer(lookup);
    }
    end_if_answered(lookup);
}

static void ask_for_stoppers(struct lookup *lookup, const char *pattern, const cJSON *resource,
                             const char *include)
{
    lookup->stopper_calls++;
    ask(lookup,
        (struct tfc_call){.path = tfc_path(lookup->arena, pattern, tfc_id(resource)),
                          .include = include},
        on_stoppers);
}

static void follow_to_stoppers(struct lookup *lookup, const struct tfc_reply *reply)
{
    const cJSON *references = tfc_relation(reply->data, "task-stages"), *reference, *evaluation;
    lookup->stopper_calls = 1; /* so that the count cannot reach 0 before every call is made */
    cJSON_ArrayForEach (reference, references) {
        const cJSON *stage = tfc_included(reply, reference);
        if (!run_stage_has_failed(stage))
            continue;
        if (cJSON_GetArraySize(tfc_relation(stage, "task-results")) > 0)
            ask_for_stoppers(lookup, "/task-stages/%s", stage, "task_results");
        const cJSON *evaluations = tfc_relation(stage, "policy-evaluations");
        cJSON_ArrayForEach (evaluation, evaluations)
            ask_for_stoppers(lookup,
                             "/policy-evaluations/%s/policy-set-outcomes?page%5Bsize%5D=100",
                             evaluation, NULL);
    }
    if (run_has_policy_checks(reply->data))
        ask_for_stoppers(lookup, "/runs/%s/policy-checks", reply->data, NULL);
    count_stopper_answer(lookup);
}

/* The parts that begin with a request for the run. */
static const enum part run_parts[] = {PART_RUN, PART_ERROR, PART_COST, PART_STOPPERS};

static void set_run_gaps(struct lookup *lookup, struct gap gap)
{
    for (size_t i = 0; i < COUNT_OF(run_parts); i++)
        set_gap(lookup, run_parts[i], gap);
}

static bool needs_run(const struct lookup *lookup)
{
    bool needs = false;
    for (size_t i = 0; i < COUNT_OF(run_parts); i++)
        needs |= enrichment_awaits(lookup->enrichment, run_parts[i]);
    return needs;
}

static void on_run(const struct tfc_reply *reply, void *context)
{
    struct lookup *lookup = context;
    enrich_cache_cancel(&lookup->run_waiter);
    if (is_good(lookup, PART_RUN, reply)) {
        follow_to_log(lookup, run_facts_add(lookup->arena, lookup->enrichment, reply, reply->data));
        if (is_worth_asking(lookup, PART_STOPPERS))
            follow_to_stoppers(lookup, reply);
    } else {
        set_run_gaps(lookup, gap_after(reply));
    }
    end_if_answered(lookup);
}

/* A list of workspaces has come before the answer about this run. */
static void on_listed_run(const char *facts, struct gap gap, void *context)
{
    (void)gap;
    struct lookup *lookup = context;
    if (run_facts_add_encoded(lookup->arena, lookup->enrichment, facts) && !needs_run(lookup)) {
        tfc_api_cancel(&lookup->calls);
        end_if_answered(lookup);
    }
}

static void ask_about_run(struct lookup *lookup, const char *run_id)
{
    const struct cached_workspace *place = &lookup->waiter.workspace;
    if (enrich_cache_denies(lookup->cache, place, PART_RUN))
        set_run_gaps(lookup, GAP_DENIED);
    if (enrichment_awaits(lookup->enrichment, PART_RUN) && place->organization &&
        place->workspace &&
        !run_facts_add_encoded(lookup->arena, lookup->enrichment,
                               enrich_cache_run(lookup->cache, place)) &&
        client_of(lookup)) {
        lookup->run_waiter =
            (struct cache_waiter){.workspace = *place, .done = on_listed_run, .context = lookup};
        enrich_cache_await_run(lookup->cache, &lookup->run_waiter);
    }
    if (needs_run(lookup))
        ask(lookup,
            (struct tfc_call){.path = tfc_path(lookup->arena, "/runs/%s", run_id),
                              .include = RUN_FACTS_INCLUDE},
            on_run);
}

static bool on_plan_bytes(const char *bytes, size_t length, void *context)
{
    struct lookup *lookup = context;
    if (!lookup->plan)
        lookup->plan = plan_reader_new();
    return plan_reader_feed(lookup->plan, bytes, length);
}

static struct gap add_resources(struct lookup *lookup)
{
    struct tf_event *event = event_of(lookup), read = *event;
    struct error error = {"it is empty"};
    if (!lookup->plan || !plan_reader_finish(lookup->plan, lookup->arena, &read, &error)) {
        log_warning("unreadable plan", "event", event->id, "workspace", event->workspace, "reason",
                    error.text);
        return (struct gap){"the plan is unreadable or too large", true};
    }
    if (read.resources.count == 0)
        return (struct gap){"the plan names none", true};
    /* Drift that was counted but is not named must not vanish when the rest is ignored. */
    if (read.counts[COUNT_DRIFTED] < event->counts[COUNT_DRIFTED])
        read.counts[COUNT_DRIFTED] = event->counts[COUNT_DRIFTED];
    event->resources = read.resources;
    for (enum count count = COUNT_ADD; count <= COUNT_DRIFTED; count++)
        event->counts[count] = read.counts[count];
    return (struct gap){0};
}

static void on_plan(const struct tfc_reply *reply, void *context)
{
    struct lookup *lookup = context;
    if (is_good(lookup, PART_RESOURCES, reply))
        set_gap(lookup, PART_RESOURCES, add_resources(lookup));
    end_if_answered(lookup);
}

static void ask_about_assessment(struct lookup *lookup, const char *id)
{
    const char *path = tfc_path(lookup->arena, "/assessment-results/%s", id);
    if (is_worth_asking(lookup, PART_ERROR))
        ask(lookup, (struct tfc_call){.path = path}, on_assessment);
    if (is_worth_asking(lookup, PART_RESOURCES))
        ask(lookup,
            (struct tfc_call){.path = arena_printf(lookup->arena, "%s/json-output", path),
                              .stream = on_plan_bytes},
            on_plan);
}

bool lookup_start(struct lookup *lookup)
{
    const struct tf_event *event = event_of(lookup);
    lookup->waiter = (struct cache_waiter){
        .workspace = {event->source, event->organization, event->workspace,
                      HASH_OF(lookup->settings->url, lookup->settings->token, event->organization)},
        .done = on_facts,
        .context = lookup};
    if (enrichment_awaits(lookup->enrichment, PART_WORKSPACE))
        enrich_cache_get(lookup->cache, &lookup->waiter, client_of(lookup) != NULL);
    if (event->assessment_id)
        ask_about_assessment(lookup, event->assessment_id);
    else if (event->run_id)
        ask_about_run(lookup, event->run_id);
    lookup->has_started = true;
    if (is_waiting(lookup))
        return true;
    lookup_stop(lookup);
    return false;
}
