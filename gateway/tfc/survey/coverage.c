/* Puts a made-up failure through the real decisions, once for each combination of open windows that
 * a week has, so that the answer does not depend on the hour at which it is asked. */
#include "tfbell/base/timestamp.h"
#include "tfbell/gateway/survey.h"
#include "tfbell/rules/simulation.h"

struct coverage {
    const struct ruleset *ruleset;
    const char *source;
    int64_t start;
};

const struct coverage *coverage_new(struct arena *arena, const struct ruleset *ruleset,
                                    const char *source, int64_t now)
{
    struct coverage *coverage = ARENA_NEW(arena, struct coverage);
    *coverage = (struct coverage){ruleset, source, now - now % MINUTE};
    return coverage;
}

/* Whether the team's windows are open in a way that is not in `seen` yet. */
static bool is_new_combination(struct arena *arena, const struct windows *windows, const char *team,
                               int64_t time, struct strings *seen)
{
    char *open = arena_alloc(arena, windows->count + 1);
    for (size_t i = 0; i < windows->count; i++)
        open[i] = window_is_open(window_for(&windows->items[i], team), time) ? 'y' : 'n';
    size_t before = seen->count;
    strings_add_once(arena, seen, open);
    return seen->count > before;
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

static struct tf_event failure_in(struct arena *arena, const char *source,
                                  const struct tfc_facts *workspace, const char *phase,
                                  int64_t time)
{
    struct tf_event event = tf_event_of(KIND_RUN_FAILED);
    event.trigger = "run:errored";
    event.status = "errored";
    event.phase = phase;
    event.run_id = "run-audit";
    event.organization = workspace->organization;
    event.workspace = workspace->name;
    tfc_facts_apply(arena, workspace, &event);
    tf_event_admit(arena, &event, source, event.run_id, time);
    return event;
}

const char *coverage_team(const struct coverage *coverage, const struct tfc_facts *workspace)
{
    struct arena *scratch = arena_new();
    struct tf_event event =
        failure_in(scratch, coverage->source, workspace, "apply", coverage->start);
    const char *team = teams_owner(&coverage->ruleset->teams, &event, coverage->start, NULL);
    arena_free(scratch);
    return team;
}

static bool is_sent(const struct coverage *coverage, const struct tfc_facts *workspace,
                    const char *phase, int64_t time)
{
    struct probe probe = {.arena = arena_new()};
    struct tf_event event = failure_in(probe.arena, coverage->source, workspace, phase, time);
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
    const struct windows *windows = &coverage->ruleset->windows;
    const char *team = coverage_team(coverage, workspace);
    struct arena *scratch = arena_new();
    struct strings seen = {0};
    for (int64_t time = coverage->start; time < coverage->start + 7 * DAY;
         time = windows_next_change(windows, team, time)) {
        if (!is_new_combination(scratch, windows, team, time, &seen))
            continue;
        /* To hear only of failed applies is a choice, not an oversight. */
        if (!is_sent(coverage, workspace, "apply", time) &&
            !is_sent(coverage, workspace, "plan", time) && gaps++ == 0)
            first = time;
    }
    arena_free(scratch);
    if (gaps == 0)
        return NULL;
    if (gaps == seen.count)
        return "the rules send a failed run nowhere";
    return arena_printf(arena, "the rules send a failed run nowhere at some times, such as %s",
                        timestamp_format(first).text);
}
