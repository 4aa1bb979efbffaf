/* The requests of a lookup: a run and then its log, or an assessment and its plan. */
#include "lookup.h"

#include "tfbell/gateway/clock.h"
#include "tfbell/gateway/log.h"
#include "tfbell/rules/plan.h"

#define TIMEOUT (10 * SECOND)

void lookup_stop(struct lookup *lookup)
{
    tfc_api_cancel(&lookup->calls);
    enrich_cache_cancel(&lookup->waiter);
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

static void on_run(const struct tfc_reply *reply, void *context)
{
    struct lookup *lookup = context;
    if (is_good(lookup, PART_RUN, reply))
        follow_to_log(lookup, enrichment_add_run(lookup->arena, lookup->enrichment, reply));
    else
        set_gap(lookup, PART_ERROR, gap_after(reply));
    end_if_answered(lookup);
}

static void ask_about_run(struct lookup *lookup, const char *run_id)
{
    const struct enrichment *enrichment = lookup->enrichment;
    if (enrich_cache_denies(lookup->cache, &lookup->waiter.workspace, PART_RUN)) {
        set_gap(lookup, PART_RUN, GAP_DENIED);
        set_gap(lookup, PART_ERROR, GAP_DENIED);
    }
    if (enrichment_awaits(enrichment, PART_RUN) || enrichment_awaits(enrichment, PART_ERROR))
        ask(lookup,
            (struct tfc_call){.path = tfc_path(lookup->arena, "/runs/%s", run_id),
                              .include = "plan,apply"},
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
    return is_waiting(lookup);
}
