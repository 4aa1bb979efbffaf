/* Planning a folder with Terraform or OpenTofu. */
#pragma once

#include "tfbell/rules/plan.h"

struct drift_target {
    const char *directory;
    const char *binary; /* NULL: terraform, or else tofu */
    int64_t timeout;
};

/* Feeds the plan to `reader`. On failure the error says which step failed, and `*diagnostics` is
 * what the binary gave as the cause, or NULL. */
bool drift_terraform_plan(struct arena *arena, const struct drift_target *target,
                          struct plan_reader *reader, const char **diagnostics,
                          struct error *error);
