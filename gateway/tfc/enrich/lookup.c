/* A call cannot be taken back, so a lookup that was released lives on until its last answer. */
#include "lookup.h"

#include "excerpt.h"
#include "tfbell/gateway/clock.h"
#include "tfbell/gateway/log.h"
#include "tfbell/rules/plan.h"

#define TIMEOUT (10 * SECOND)

struct lookup {
    struct arena *arena;
    struct lookup_order order;
    const struct tfc_settings *settings;
    struct cached_workspace place;
    int64_t deadline;
    size_t outstanding;
    bool released;

    struct excerpt_reader log;
    struct plan_reader *plan; /* made when its first bytes come */
};

static void destroy(struct lookup *lookup)
{
    excerpt_free(&lookup->log);
    if (lookup->plan)
        plan_reader_free(lookup->plan);
    config_release(lookup->order.config);
    arena_free(lookup->arena);
}

void lookup_release(struct lookup *lookup)
{
    lookup->released = true;
    if (lookup->outstanding == 0)
        destroy(lookup);
}

static void count_answer(struct lookup *lookup)
{
    if (--lookup->outstanding > 0)
        return;
    if (lookup->released)
        destroy(lookup);
    else
        lookup->order.done(lookup->order.context);
}

static void ask(struct lookup *lookup, struct tfc_call call, tfc_done *done)
{
    struct tfc_api *api = tfc_client(lookup->order.tfc, lookup->place.source);
    int64_t left = lookup->deadline - clock_elapsed();
    if (!api || left <= 0)
        return;
    call.background = lookup->order.background;
    call.patience = left;
    call.timeout = call.stream && left > TIMEOUT ? left : TIMEOUT;
    lookup->outstanding++;
    tfc_api_call(api, &call, done, lookup);
}

static void set_gap(struct lookup *lookup, enum part part, struct gap gap)
{
    if (enrichment_awaits(lookup->order.enrichment, part))
        lookup->order.enrichment->gaps[part] = gap;
}

/* Whether there is an answer, and still a use for it. */
static bool is_useful(struct lookup *lookup, enum part part, const struct tfc_reply *reply)
{
    enrich_cache_note(lookup->order.cache, &lookup->place, part, reply->status);
    if (lookup->released)
        return false;
    if (reply->error) {
        log_debug("api lookup failed", "event", lookup->order.enrichment->arrival.event.id,
                  "reason", reply->error);
        set_gap(lookup, part, gap_after(reply));
    }
    return !reply->error;
}

static bool is_worth_asking(struct lookup *lookup, enum part part)
{
    if (enrichment_awaits(lookup->order.enrichment, part) &&
        enrich_cache_denies(lookup->order.cache, &lookup->place, part))
        set_gap(lookup, part, GAP_DENIED);
    return enrichment_awaits(lookup->order.enrichment, part);
}

static void on_facts(const char *facts, struct gap gap, void *context)
{
    struct lookup *lookup = context;
    if (!lookup->released) {
        struct tf_event *event = &lookup->order.enrichment->arrival.event;
        facts_apply_encoded(lookup->order.arena, facts, event);
        event->described = facts != NULL;
        set_gap(lookup, PART_WORKSPACE, gap);
    }
    count_answer(lookup);
}

static void add_error(struct lookup *lookup, const char *errors)
{
    struct arena *arena = lookup->order.arena;
    const char *shown = errors ? excerpt_for_show(arena, lookup->settings->mask, errors) : NULL;
    pairs_set(arena, &lookup->order.enrichment->arrival.event.labels, LABEL_ERROR, shown);
    set_gap(
        lookup, PART_ERROR,
        (struct gap){errors && !shown ? "a pattern of api.mask ran past its limits" : NULL, true});
}

static bool on_log_bytes(const char *bytes, size_t length, void *context)
{
    struct lookup *lookup = context;
    return !lookup->released && excerpt_feed(&lookup->log, bytes, length);
}

static void on_log(const struct tfc_reply *reply, void *context)
{
    struct lookup *lookup = context;
    if (is_useful(lookup, PART_ERROR, reply))
        add_error(lookup, excerpt_finish(&lookup->log, reply->arena));
    count_answer(lookup);
}

static void on_assessment(const struct tfc_reply *reply, void *context)
{
    struct lookup *lookup = context;
    if (is_useful(lookup, PART_ERROR, reply)) /* the documentation has both names */
        add_error(lookup, text_or(tfc_string(reply->data, "error-message"),
                                  tfc_string(reply->data, "error-msg")));
    count_answer(lookup);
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
    if (is_useful(lookup, PART_RUN, reply))
        follow_to_log(lookup,
                      enrichment_add_run(lookup->order.arena, lookup->order.enrichment, reply));
    else if (!lookup->released)
        set_gap(lookup, PART_ERROR, gap_after(reply));
    count_answer(lookup);
}

static void ask_about_run(struct lookup *lookup, const char *run_id)
{
    const struct enrichment *enrichment = lookup->order.enrichment;
    if (enrich_cache_denies(lookup->order.cache, &lookup->place, PART_RUN)) {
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
    if (lookup->released)
        return false;
    if (!lookup->plan)
        lookup->plan = plan_reader_new();
    return plan_reader_feed(lookup->plan, bytes, length);
}

static struct gap add_resources(struct lookup *lookup)
{
    struct tf_event *event = &lookup->order.enrichment->arrival.event, read = *event;
    struct error error = {"it is empty"};
    if (!lookup->plan || !plan_reader_finish(lookup->plan, lookup->order.arena, &read, &error)) {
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
    if (is_useful(lookup, PART_RESOURCES, reply))
        set_gap(lookup, PART_RESOURCES, add_resources(lookup));
    count_answer(lookup);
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

struct lookup *lookup_start(const struct lookup_order *order)
{
    const struct tf_event *event = &order->enrichment->arrival.event;
    const struct tfc_settings *settings =
        tfc_settings_of(config_source(order->config, event->source));
    struct arena *arena = arena_new();
    struct lookup *lookup = ARENA_NEW(arena, struct lookup);
    *lookup = (struct lookup){.arena = arena,
                              .order = *order,
                              .settings = settings,
                              .place = enrich_cache_place(arena, settings, event),
                              .deadline = clock_elapsed() + order->time,
                              .outstanding = 1}; /* until all is asked */
    config_retain(order->config);

    if (enrichment_awaits(order->enrichment, PART_WORKSPACE)) {
        lookup->outstanding++;
        enrich_cache_get(order->cache, &lookup->place,
                         order->time > 0 && tfc_client(order->tfc, event->source), on_facts,
                         lookup);
    }
    if (event->assessment_id)
        ask_about_assessment(lookup, event->assessment_id);
    else if (event->run_id)
        ask_about_run(lookup, event->run_id);

    if (--lookup->outstanding > 0)
        return lookup;
    destroy(lookup);
    return NULL;
}
