/* Running one Terraform command to its end, with nobody to answer it. */
#pragma once

#include "tfbell/base/error.h"

/* May return false to be given no more, which stops the command. */
typedef bool step_output(bool is_stderr, const char *bytes, size_t length, void *context);

/* Runs `arguments` (a path first, NULL last) in `directory`, without any TFBELL_ variable, and
 * gives its exit status. Fails if it has none: it was killed, or was still running at `deadline`,
 * by clock_elapsed. A signal that would end this process ends the command first. */
bool drift_step_run(const char *const *arguments, const char *directory, int64_t deadline,
                    step_output *output, void *context, int *status, struct error *error);
