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
    bool own_group;               /* in a process group of its own */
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

/* For a command that stands in for its child. */

/* Call it first: a pipe would get the number of a standard file that is closed. */
void child_open_standard_files(void);
/* All but our own faults, and job control, which must stop us along with the child. */
sigset_t child_signals_to_pass(void);
/* Dies of the signal in that wait status, if it has one; else gives the status to exit with. */
int child_exit_likewise(int status);
