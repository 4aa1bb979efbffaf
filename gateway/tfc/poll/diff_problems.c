/* Open problems that no event of their own will close: those under a name that their workspace no
 * longer has, and drift that no assessment is left to clear. Neither ends before there is news, so
 * that a rename resolves no page. */
#include "diff_internal.h"

static void end(struct diff *diff, const struct problem *problem, const char *why)
{
    struct tf_event event = problem_ending(diff->scratch, KIND_PROBLEM_RESOLVED, &problem->event);
    event.described = !table_get(&diff->listed, event.workspace); /* no use asking the API */
    event.message = why;
    diff_yield(diff, &event, HASH_OF(kind_names[event.kind], problem->event.id).text);
}

/* Whether this diff has found a later full success of the workspace, or a later failure. */
static bool has_later_run(const struct diff *diff, const struct workspace_note *note,
                          const struct problem *problem, bool or_failure)
{
    for (size_t i = 0; i < diff->findings.count; i++) {
        const struct tf_event *event = &diff->findings.items[i].event;
        if ((problem_is_full_success(event) || (or_failure && event->kind == KIND_RUN_FAILED)) &&
            text_equal(event->workspace, note->facts.name) && event->time > problem->event.time &&
            !text_equal(event->run_id, problem->event.run_id))
            return true;
    }
    return false;
}

/* Where no assessment will come or can be read, a successful run is the best sign of health. */
static bool is_presumed_over(const struct diff *diff, const struct workspace_note *note,
                             const struct problem *problem)
{
    const struct health_note *health = &note->health;
    return problem_all_clear(problem->type) != KIND_OTHER && (!health->watched || health->hidden) &&
           has_later_run(diff, note, problem, false);
}

/* Whether a problem under a former name has since ended, or opened anew, under the present one. */
static bool is_overtaken(const struct diff *diff, const struct workspace_note *note,
                         const struct problem *problem)
{
    const struct health_note *health = &note->health;
    if (problem->type == PROBLEM_RUN)
        return has_later_run(diff, note, problem, true);
    if (problem->type == PROBLEM_APPROVAL)
        return !diff_run_is_open(diff, problem->event.run_id);
    /* A webhook and the API may time one assessment a fraction of a second apart. */
    bool has_news = health->time > problem->event.time + SECOND;
    bool says_nothing = problem->type != PROBLEM_ASSESSMENT &&
                        (health->failed || health->stale || !health->watched);
    return (has_news && !says_nothing) || is_presumed_over(diff, note, problem);
}

void diff_problem(struct diff *diff, const struct problem *problem)
{
    const char *name = text_or(problem->event.workspace, "");
    const char *id = table_get(&diff->listed, name), *renamed = table_get(&diff->formerly, name);
    struct workspace_note note;
    if (id && workspace_note_read(diff, id, &note)) {
        if (is_presumed_over(diff, &note, problem))
            end(diff, problem, "A later run has succeeded, and there is no assessment to go by.");
        else
            diff_health_remedy(diff, &note, problem);
    } else if (renamed && !workspace_note_read(diff, renamed, &note)) {
        end(diff, problem, "The workspace was renamed, and then deleted.");
    } else if (renamed && is_overtaken(diff, &note, problem)) {
        end(diff, problem,
            arena_printf(diff->scratch,
                         "The workspace is now %s, and has later news under that name.",
                         note.facts.name));
    }
}
