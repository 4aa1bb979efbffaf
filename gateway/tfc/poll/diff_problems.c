/* Open problems that no event of their own will close: those under a name that their workspace no
 * longer has, and drift that no assessment is left to clear. Neither ends before there is news, so
 * that a rename resolves no page. */
#include "diff_internal.h"

#include "tfbell/base/hash.h"
#include "tfbell/base/timestamp.h"

static void end(struct arena *scratch, struct diff *diff, const struct problem *problem,
                const char *why)
{
    struct tf_event event = tf_event_of(KIND_PROBLEM_RESOLVED);
    event.status = kind_names[problem->event.kind];
    event.organization = problem->event.organization;
    event.project = problem->event.project;
    event.workspace = problem->event.workspace;
    event.tags = problem->event.tags;
    event.described = !table_get(&diff->listed, event.workspace); /* no use asking the API */
    event.run_id = problem->event.run_id;
    event.url = problem->event.url;
    event.title = arena_printf(scratch, "Resolved: %s",
                               text_or(problem->event.title, kind_headline(problem->event.kind)));
    event.message = why;
    diff_yield(diff, &event, HASH_OF(kind_names[event.kind], problem->event.id).text);
}

/* Whether this diff has found a later run of the workspace to succeed in full, or else to fail.
 */
static bool has_later_run(const struct diff *diff, const struct workspace_note *note,
                          const struct problem *problem, bool or_failure)
{
    for (size_t i = 0; i < diff->findings.count; i++) {
        const struct tf_event *event = &diff->findings.items[i].event;
        bool succeeded = (event->kind == KIND_RUN_APPLIED || event->kind == KIND_RUN_NO_CHANGES) &&
                         !tf_event_has_flag(event, LABEL_TARGETED) &&
                         !tf_event_has_flag(event, LABEL_REFRESH_ONLY);
        if ((succeeded || (or_failure && event->kind == KIND_RUN_FAILED)) &&
            text_equal(event->workspace, note->facts.name) && event->time > problem->event.time &&
            !text_equal(event->run_id, problem->event.run_id))
            return true;
    }
    return false;
}

/* As without a poller, a run is then the best sign. */
static bool is_presumed_over(const struct diff *diff, const struct workspace_note *note,
                             const struct problem *problem)
{
    const struct health_note *health = &note->health;
    bool of_health = problem->type == PROBLEM_DRIFT || problem->type == PROBLEM_CHECKS ||
                     problem->type == PROBLEM_ASSESSMENT;
    return of_health && (!health->watched || health->hidden) &&
           has_later_run(diff, note, problem, false);
}

/* Whether it has since ended, or been opened anew, under the present name. */
static bool is_overtaken(struct arena *scratch, const struct diff *diff,
                         const struct workspace_note *note, const struct problem *problem)
{
    const struct health_note *health = &note->health;
    if (problem->type == PROBLEM_RUN)
        return has_later_run(diff, note, problem, true);
    if (problem->type == PROBLEM_APPROVAL)
        return !diff_run_is_open(scratch, diff, problem->event.run_id);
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
    struct arena *scratch = arena_new();
    struct workspace_note note;
    if (id && workspace_note_read(scratch, diff, id, &note)) {
        if (is_presumed_over(diff, &note, problem))
            end(scratch, diff, problem,
                "A later run has succeeded, and there is no assessment to go by.");
        else
            diff_health_remedy(scratch, diff, &note, problem);
    } else if (renamed && !workspace_note_read(scratch, diff, renamed, &note)) {
        end(scratch, diff, problem, "The workspace was renamed, and then deleted.");
    } else if (renamed && is_overtaken(scratch, diff, &note, problem)) {
        end(scratch, diff, problem,
            arena_printf(scratch, "The workspace is now %s, and has later news under that name.",
                         note.facts.name));
    }
    arena_free(scratch);
}
