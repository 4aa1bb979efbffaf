/* Starting another program, with pipes from its two outputs. */
#pragma once

#include <signal.h>
#include <stdbool.h>
#include <sys/types.h>

struct child_plan {
    const char *const *arguments; /* NULL last; the first is looked for in PATH */
    const char *directory;        /* NULL for this one */
    const char *withheld;         /* it gets no variable whose name starts so */
    const sigset_t *blocked;      /* the signal mask that it starts with */
    bool detached;                /* in a session of its own, with nothing on standard input */
};

struct child {
    pid_t pid;
    int out, err; /* the caller closes them */
};

/* As in a shell. */
#define CHILD_NOT_RUNNABLE 126
#define CHILD_NOT_FOUND 127
#define CHILD_SIGNALLED 128 /* plus the signal's number */

/* Leaves the cause of a failure in errno. A program that cannot be run is no failure: the child
 * says why, and exits as above. It gets SIGTERM if this process dies first. */
bool child_start(const struct child_plan *plan, struct child *child);
