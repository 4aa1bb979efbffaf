/* Running a command as if tfbell were not in between, while reading along. */
#pragma once

#include "gateway/drift/output.h"

struct command_ending {
    int status;           /* as from waitpid */
    bool was_interrupted; /* a signal asked it to stop */
};

/* `arguments` ends in NULL. Fails, with the cause in errno, only if no process could be started.
 * Signals stay blocked afterwards, so that none can change the exit status. */
bool passthrough_run(const char *const *arguments, struct terraform_output *output,
                     struct command_ending *ending);
