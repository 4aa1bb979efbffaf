/* Puts a made-up failure through the real decisions, once for each combination of open windows that
 * a week has, so that the answer does not depend on the hour at which it is asked. */
#include "tfbell/base/table.h"
#include "tfbell/base/timestamp.h"
#include "tfbell/gateway/survey.h"
#include "tfbell/rules/simulation.h"

struct coverage {
    const struct ruleset *ruleset;
    const char *source;
    ARRAY(int64_t) times;
};

const struct coverage *coverage_new(struct arena *arena, const struct ruleset *ruleset,
                                    const char *source, int64_t now)
{
    struct coverage *coverage = ARENA_NEW(arena, struct coverage);
    *coverage = (struct coverage){.ruleset = ruleset, .source = source};
    const struct windows *windows = &ruleset->windows;
    struct table seen = {0};
    char *open = arena_alloc(arena, windows->count + 1);
    for (int64_t time = now - now % MINUTE; time < now + 7 * DAY; time += MINUTE) {
        for (size_t i = 0; i < windows->count; i++)
            open[i] = window_is_open(&windows->items[i], time) ? 'y' : 'n';
        if (!table_put(&seen, open, coverage))
            *ARRAY_ADD(arena, &coverage->times) = time;
    }
    table_clear(&seen, NULL);
    return coverage;
}

struct probe {
    struct arena *arena;
    bool sent;
};

static void observe(const struct decision *decision, int64_t now, void *context)
{
    (void)now;
    struct probe *probe = context;
    probe->sent |= decision_destinations(probe->arena, decision, true).count > 0;
}

static bool is_sent(const struct coverage *coverage, const struct tfc_facts *workspace,
                    const char *phase, int64_t time)
{
    struct probe probe = {.arena = arena_new()};
    struct tf_event event = tf_event_of(KIND_RUN_FAILED);
    event.trigger = "run:errored";
    event.status = "errored";
    event.phase = phase;
    event.run_id = "run-audit";
    event.organization = workspace->organization;
    event.workspace = workspace->name;
    tfc_facts_apply(probe.arena, workspace, &event);
    tf_event_admit(probe.arena, &event, coverage->source, event.run_id, time);

    struct simulation *simulation = simulation_new(coverage->ruleset, time, false, observe, &probe);
    simulation_submit(simulation, &(struct arrival){.event = event});
    simulation_free(simulation);
    arena_free(probe.arena);
    return probe.sent;
}

const char *coverage_gap(struct arena *arena, const struct coverage *coverage,
                         const struct tfc_facts *workspace)
{
    size_t gaps = 0;
    int64_t first = 0;
    for (size_t i = 0; i < coverage->times.count; i++) {
        int64_t time = coverage->times.items[i];
        /* To hear only of failed applies is a choice, not an oversight. */
        if (!is_sent(coverage, workspace, "apply", time) &&
            !is_sent(coverage, workspace, "plan", time) && gaps++ == 0)
            first = time;
    }
    if (gaps == 0)
        return NULL;
    if (gaps == coverage->times.count)
        return "the rules send a failed run nowhere";
    return arena_printf(arena, "the rules send a failed run nowhere at some times, such as %s",
                        timestamp_format(first).text);
}
