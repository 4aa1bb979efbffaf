/* Planning a folder with Terraform, OpenTofu or Terragrunt. */
#pragma once

#include "tfbell/rules/plan.h"

#define EXIT_HAS_CHANGES 2 /* of a plan under -detailed-exitcode */

struct drift_target {
    const char *directory;
    const char *binary; /* NULL: terragrunt for a unit; else terraform, or else tofu */
    int64_t timeout;
};

/* A plan reader that lasts as long as the arena. */
struct plan_reader *drift_plan_reader(struct arena *arena);

/* If these fail, the error says which step did, and the event's LABEL_ERROR is what the binary gave
 * as the cause. */

/* Fills in the event as plan_reader_finish does. */
bool drift_terraform_plan(struct arena *arena, const struct drift_target *target,
                          struct tf_event *event, struct plan_notes *notes, struct error *error);
/* Leaves out `default` if it is empty and there are others. Changes $TF_WORKSPACE. */
bool drift_terraform_workspaces(struct arena *arena, const struct drift_target *target,
                                struct tf_event *event, struct strings *names, struct error *error);

/* Asks `show` about a saved plan, which may have been applied. NULL if that fails. */
const struct plan_notes *terraform_show_saved(struct arena *arena,
                                              const struct drift_target *target, const char *file,
                                              struct error *error);

/* The words of $TF_CLI_ARGS and $TF_CLI_ARGS_subcommand, without quotes. */
struct strings terraform_extra_arguments(struct arena *arena, const char *subcommand);
/* Whether -NAME or --NAME is among them, with any value but false. */
bool terraform_has_option(const struct strings *arguments, const char *name);
/* Of "-NAME=VALUE" or "-NAME VALUE" at that index; else NULL. */
const char *terraform_value_at(const struct strings *arguments, size_t index, const char *name);
/* Adds the value of each -var among them. */
void terraform_add_values(struct arena *arena, const struct strings *arguments,
                          struct strings *values);
