/* Starting another program, as if tfbell had not been in between. */
#include "tfbell/gateway/child.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tfbell/base/text.h"

static void withhold(const char *prefix)
{
    char **kept = environ;
    for (char **variable = environ; *variable; variable++)
        if (!text_starts_with(*variable, prefix))
            *kept++ = *variable;
    *kept = NULL;
}

/* The tarball's launcher, conf/package/launcher.c, marks what it set for tfbell's libraries. */
static void withhold_bundled(void)
{
    static const char *const marks[] = {"TFBELL_BUNDLED_GCONV_PATH", "TFBELL_BUNDLED_SSL_CERT_FILE",
                                        "TFBELL_BUNDLED_TZDIR"};
    for (size_t i = 0; i < COUNT_OF(marks); i++)
        if (getenv(marks[i])) {
            unsetenv(marks[i] + strlen("TFBELL_BUNDLED_"));
            unsetenv(marks[i]);
        }
}

static bool detach(void)
{
    int nothing = open("/dev/null", O_RDONLY | O_CLOEXEC);
    return setsid() >= 0 && nothing >= 0 && dup2(nothing, STDIN_FILENO) >= 0;
}

static _Noreturn void become(const struct child_plan *plan, int out, int err)
{
    prctl(PR_SET_PDEATHSIG, SIGTERM);
    signal(SIGPIPE, SIG_DFL);
    signal(SIGXFSZ, SIG_DFL);
    sigprocmask(SIG_SETMASK, plan->blocked, NULL);
    withhold_bundled();
    withhold(plan->withheld);
    if (plan->own_group)
        setpgid(0, 0);
    if (dup2(out, STDOUT_FILENO) >= 0 && dup2(err, STDERR_FILENO) >= 0 &&
        (!plan->detached || detach()) && (!plan->directory || chdir(plan->directory) == 0))
        execvp(plan->arguments[0], (char *const *)plan->arguments);

    int cause = errno;
    dprintf(err, "tfbell: cannot run %s: %s\n", plan->arguments[0], strerror(cause));
    _exit(cause == ENOENT ? CHILD_NOT_FOUND : CHILD_NOT_RUNNABLE);
}

static void close_pair(int first, int second)
{
    int cause = errno;
    if (first >= 0)
        close(first);
    if (second >= 0)
        close(second);
    errno = cause;
}

bool child_start(const struct child_plan *plan, struct child *child)
{
    int out[2] = {-1, -1}, err[2] = {-1, -1};
    signal(SIGCHLD, SIG_DFL); /* if it were ignored, there would be no status to wait for */
    pid_t pid = pipe2(out, O_CLOEXEC) == 0 && pipe2(err, O_CLOEXEC) == 0 ? fork() : -1;
    if (pid == 0)
        become(plan, out[1], err[1]);
    close_pair(out[1], err[1]);
    if (pid < 0)
        close_pair(out[0], err[0]);
    else
        *child = (struct child){pid, out[0], err[0]};
    return pid > 0;
}

sigset_t child_signals_to_pass(void)
{
    static const int ours[] = {SIGABRT, SIGBUS,  SIGFPE,  SIGILL,  SIGSEGV, SIGSYS,
                               SIGTRAP, SIGPIPE, SIGXFSZ, SIGTSTP, SIGTTIN, SIGTTOU};
    sigset_t set;
    sigfillset(&set);
    for (size_t i = 0; i < COUNT_OF(ours); i++)
        sigdelset(&set, ours[i]);
    return set;
}

int child_exit_likewise(int status)
{
    if (!WIFSIGNALED(status))
        return WEXITSTATUS(status);
    int number = WTERMSIG(status);
    if (getpid() != 1) {
        sigset_t set;
        sigemptyset(&set);
        sigaddset(&set, number);
        signal(number, SIG_DFL);
        raise(number);
        pthread_sigmask(SIG_UNBLOCK, &set, NULL);
    }
    return CHILD_SIGNALLED + number;
}

void child_open_standard_files(void)
{
    int fd;
    while ((fd = open("/dev/null", O_RDWR)) >= 0 && fd <= STDERR_FILENO)
        continue;
    if (fd >= 0)
        close(fd);
}
