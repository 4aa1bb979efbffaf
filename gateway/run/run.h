/* The steps of `tfbell run`, in order. */
#pragma once

#include "gateway/drift/output.h"
#include "tfbell/rules/event.h"

/* ---- What a command line of Terraform, OpenTofu or Terragrunt asks for. */

struct command_line {
    const char *program;    /* without its folder */
    const char *binary;     /* the word that is Terraform, OpenTofu or Terragrunt, or NULL */
    const char *subcommand; /* NULL if there is none that tfbell knows, as for a script */
    const char *directory;
    const char *saved_plan; /* the word after `apply` that may be a plan's file, or NULL */
    struct strings values;  /* of its variables */
    bool applies;
    bool is_targeted, is_refresh_only;
    bool has_detailed_status;
    bool only_asks_for_help;
};

/* Takes $TF_CLI_ARGS into account. */
struct command_line command_line_read(struct arena *arena, const struct strings *words);

/* ---- What the variables of GitHub Actions, GitLab CI and Atlantis say of the job. */

/* Sets the run's id, the actor and the commit, and the link unless there is one. */
void ci_describe(struct arena *arena, struct tf_event *event);
/* Whether the job is of a pull request. */
bool ci_is_review(void);

/* ---- Running the command as if tfbell were not in between, while reading along. */

struct command_ending {
    int status;           /* as from waitpid */
    bool was_interrupted; /* a signal asked it to stop */
};

/* `arguments` ends in NULL. Fails, with the cause in errno, only if no process could be started.
 * Signals stay blocked afterwards, so that none can change the exit status. */
bool passthrough_run(const char *const *arguments, struct terraform_output *output,
                     struct command_ending *ending);

/* ---- The event that the finished command stands for. */

/* Completes `event`, which comes with its workspace and the time at which the command began. False
 * if there is nothing to tell. */
bool judge_command(struct arena *arena, const struct command_line *line,
                   const struct command_ending *ending, struct terraform_output *output,
                   struct tf_event *event);

/* The apply of a saved refresh-only plan prints what a whole one without changes does. For such an
 * event this runs `show`, and sets `labels.refresh_only` unless the plan proves whole. Gives
 * what the user should hear if the plan cannot be shown, or NULL. */
const char *judge_saved_plan(struct arena *arena, const struct command_line *line,
                             const struct transcript *told, struct tf_event *event);
