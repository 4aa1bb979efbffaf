/* Only a successful apply resolves a failure. In a pull request nothing but an apply is told, since
 * a failed plan there is its author's to mend. */
#include "run.h"

#include <signal.h>
#include <string.h>
#include <sys/wait.h>

#include "gateway/drift/terraform.h"
#include "tfbell/gateway/child.h"
#include "tfbell/gateway/clock.h"

#define SHOW_TIMEOUT MINUTE

static bool has_succeeded(const struct command_line *line, int status)
{
    return status == 0 || (line->has_detailed_status && WIFEXITED(status) &&
                           WEXITSTATUS(status) == EXIT_HAS_CHANGES);
}

static bool was_canceled(const struct command_ending *ending, const struct transcript *told)
{
    /* A script around Terraform gives its signal as a status. */
    int status = ending->status;
    int number = WIFSIGNALED(status) ? WTERMSIG(status) : WEXITSTATUS(status) - CHILD_SIGNALLED;
    return ending->was_interrupted || told->was_called_off || number == SIGINT || number == SIGTERM;
}

/* It names only the program and the subcommand, since the arguments may hold secrets. */
static const char *describe_ending(struct arena *arena, const struct command_line *line, int status,
                                   bool canceled)
{
    const char *command = arena_printf(arena, "`%s%s%s`", text_repaired(arena, line->program),
                                       line->subcommand ? " " : "", text_or(line->subcommand, ""));
    if (canceled)
        return arena_printf(arena, "%s was canceled", command);
    if (WIFSIGNALED(status))
        return arena_printf(arena, "%s was killed by signal %d", command, WTERMSIG(status));
    return arena_printf(arena, "%s failed with status %d", command, WEXITSTATUS(status));
}

static void judge_success(struct arena *arena, bool applies, const struct transcript *told,
                          struct tf_event *event)
{
    event->kind = applies ? KIND_RUN_APPLIED : KIND_RUN_PLAN_SAVED;
    if (applies ? told->has_applied : told->has_planned)
        memcpy(event->counts, applies ? told->applied : told->planned, sizeof told->applied);
    if (!applies)
        event->title = arena_printf(arena, "Plan finished in %s", tf_event_place(arena, event));
}

bool judge_command(struct arena *arena, const struct command_line *line,
                   const struct command_ending *ending, struct terraform_output *output,
                   struct tf_event *event)
{
    bool succeeded = has_succeeded(line, ending->status);
    const char *errors = terraform_output_finish(output, !succeeded);
    const struct transcript *told = &output->transcript;
    bool began_applying =
        told->began_applying || told->has_applied || (line->saved_plan && !told->began_planning);
    bool only_refreshed =
        told->has_applied ? told->last_apply.is_refresh_only : told->notes.is_refresh_only;
    bool applies = line->applies || (!line->subcommand && began_applying);
    if (line->only_asks_for_help || (!applies && ci_is_review()) ||
        (!applies && succeeded && !text_equal(line->subcommand, "plan")))
        return false;

    event->phase = applies && (succeeded || began_applying) ? "apply" : "plan";
    pairs_set(arena, &event->labels, LABEL_TARGETED,
              line->is_targeted || told->notes.partial ? "true" : NULL);
    pairs_set(arena, &event->labels, LABEL_REFRESH_ONLY,
              line->is_refresh_only || (only_refreshed && !told->began_applying) ? "true" : NULL);
    if (succeeded) {
        /* `time` stays the start, so as not to resolve a job that failed on the lock meanwhile. */
        judge_success(arena, applies, told, event);
    } else {
        bool canceled = was_canceled(ending, told);
        event->kind = canceled ? KIND_RUN_CANCELED : KIND_RUN_FAILED;
        event->time = clock_now();
        event->message = describe_ending(arena, line, ending->status, canceled);
        pairs_set(arena, &event->labels, LABEL_ERROR, canceled ? NULL : errors);
    }
    event->severity = kind_severity(event->kind);
    return true;
}

/* An apply prints its plan unless it was given one, which a script may do without naming it. */
static bool is_plan_unknown(const struct command_line *line, const struct transcript *told)
{
    if (!told->last_apply.was_planned)
        return told->has_applied || (line->binary && line->saved_plan && !told->has_planned);
    return told->last_apply.is_json && (line->saved_plan || !line->subcommand);
}

const char *judge_saved_plan(struct arena *arena, const struct command_line *line,
                             const struct transcript *told, struct tf_event *event)
{
    const int64_t *counts = event->counts;
    if (event->kind != KIND_RUN_APPLIED || !is_plan_unknown(line, told) || counts[COUNT_ADD] > 0 ||
        counts[COUNT_CHANGE] > 0 || counts[COUNT_DESTROY] > 0)
        return NULL;
    struct drift_target target = {line->directory, line->binary, SHOW_TIMEOUT};
    struct error error;
    const struct plan_notes *notes = NULL;
    /* Somebody's script might take `show` for anything, so it is not run a second time. */
    if (line->binary && line->saved_plan)
        notes = terraform_show_saved(arena, &target, line->saved_plan, &error);
    else
        error_set(&error, "it was not printed; give `tfbell run` the program and the plan's file");
    if (!notes || notes->is_refresh_only)
        pairs_set(arena, &event->labels, LABEL_REFRESH_ONLY, "true");
    if (notes)
        return NULL;
    event->message =
        "The plan could not be read, so it counts as refresh-only and resolves nothing.";
    return arena_printf(arena, "this apply resolves nothing, as its plan may be refresh-only: %s",
                        error.text);
}
