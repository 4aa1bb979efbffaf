/* Puts a made-up failure through the real decisions, once for each combination of open windows that
 * a week has, so that the answer does not depend on the hour at which it is asked. */
#include "tfbell/base/timestamp.h"
#include "tfbell/gateway/survey.h"
#include "tfbell/rules/simulation.h"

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

const char *coverage_team(const struct survey *survey, const struct tfc_facts *workspace)
{
    struct arena *scratch = arena_new();
    struct tf_event event =
        failure_in(scratch, survey->source->name, workspace, "apply", survey->began);
    const char *team = teams_owner(&survey->config->ruleset.teams, &event, survey->began, NULL);
    arena_free(scratch);
    return team;
}

static bool is_sent(const struct survey *survey, const struct tfc_facts *workspace,
                    const char *phase, int64_t time)
{
    struct probe probe = {.arena = arena_new()};
    struct tf_event event = failure_in(probe.arena, survey->source->name, workspace, phase, time);
    struct simulation *simulation =
        simulation_new(&survey->config->ruleset, time, false, observe, &probe);
    simulation_submit(simulation, &(struct arrival){.event = event});
    simulation_free(simulation);
    arena_free(probe.arena);
    return probe.sent;
}

const char *coverage_gap(const struct survey *survey, const struct tfc_facts *workspace)
{
    size_t gaps = 0;
    int64_t first = 0;
    const struct windows *windows = &survey->config->ruleset.windows;
    const char *team = coverage_team(survey, workspace);
    struct arena *scratch = arena_new();
    struct strings seen = {0};
    for (int64_t time = survey->began; time < survey->began + 7 * DAY;
         time = windows_next_change(windows, team, time)) {
        if (!is_new_combination(scratch, windows, team, time, &seen))
            continue;
        /* To hear only of failed applies is a choice, not an oversight. */
        if (!is_sent(survey, workspace, "apply", time) &&
            !is_sent(survey, workspace, "plan", time) && gaps++ == 0)
            first = time;
    }
    arena_free(scratch);
    if (gaps == 0)
        return NULL;
    if (gaps == seen.count)
        return "the rules send a failed run nowhere";
    return arena_printf(survey->arena,
                        "the rules send a failed run nowhere at some times, such as %s",
                        timestamp_format(first).text);
}
