/* The command gets a session of its own, so that it has no terminal to prompt on, and so that a
 * wrapper script and the providers can be stopped along with it. */
#include "step.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tfbell/gateway/child.h"
#include "tfbell/gateway/clock.h"

#define GRACE (5 * SECOND) /* between asking it to stop and killing it */

enum {
    STDOUT,
    STDERR,
    SIGNALS,
    WATCHED
};

struct command_step {
    pid_t pid;
    struct pollfd watched[WATCHED];
    step_output *output;
    void *context;
    int64_t deadline;
    bool stopping, timed_out;
    int signal; /* that came for this process */
};

static void stop(struct command_step *step)
{
    if (step->stopping)
        return;
    step->stopping = true;
    step->deadline = clock_elapsed() + GRACE;
    if (kill(-step->pid, SIGTERM) != 0)
        kill(step->pid, SIGTERM); /* it has no session yet */
}

/* Whether there was anything to read. */
static bool read_output(struct command_step *step, int stream)
{
    char bytes[65536];
    int *fd = &step->watched[stream].fd;
    ssize_t length = *fd < 0 ? -1 : read(*fd, bytes, sizeof bytes);
    if (length == 0) {
        close(*fd);
        *fd = -1;
    }
    if (length <= 0 || step->stopping)
        return false;
    if (!step->output(stream == STDERR, bytes, (size_t)length, step->context))
        stop(step);
    return true;
}

static void read_signals(struct command_step *step)
{
    struct signalfd_siginfo info;
    while (read(step->watched[SIGNALS].fd, &info, sizeof info) > 0) {
        if (info.ssi_signo != SIGCHLD) {
            step->signal = (int)info.ssi_signo;
            stop(step);
        }
    }
}

/* The command is over when it exits, not when its pipes close: a daemon of its own may hold them.
 */
static int watch(struct command_step *step)
{
    int status = 0;
    while (waitpid(step->pid, &status, WNOHANG) == 0) {
        int64_t left = step->deadline - clock_elapsed();
        if (left <= 0 && step->stopping)
            kill(-step->pid, SIGKILL);
        if (left <= 0 && !step->stopping) {
            step->timed_out = true;
            stop(step);
        }
        poll(step->watched, WATCHED, (int)(left > 0 && left < SECOND ? left : SECOND));
        read_signals(step);
        read_output(step, STDOUT);
        read_output(step, STDERR);
    }
    while (clock_elapsed() < step->deadline &&
           (read_output(step, STDOUT) || read_output(step, STDERR)))
        continue;
    if (step->stopping)
        kill(-step->pid, SIGKILL);
    return status;
}

/* Leaves out what this process ignores, as under nohup. */
static sigset_t signals_to_watch(void)
{
    static const int endings[] = {SIGHUP, SIGINT, SIGQUIT, SIGTERM};
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, SIGCHLD);
    for (size_t i = 0; i < COUNT_OF(endings); i++) {
        struct sigaction action;
        if (sigaction(endings[i], NULL, &action) == 0 && action.sa_handler != SIG_IGN)
            sigaddset(&set, endings[i]);
    }
    return set;
}

static bool start(struct command_step *step, const char *const *arguments, const char *directory,
                  const sigset_t *signals, struct error *error)
{
    sigset_t none;
    sigemptyset(&none);
    struct child_plan plan = {arguments, directory, "TFBELL_", &none, .detached = true};
    struct child child = {.out = -1, .err = -1};
    int caught = signalfd(-1, signals, SFD_CLOEXEC | SFD_NONBLOCK);
    bool started = (caught >= 0 && child_start(&plan, &child)) ||
                   error_set(error, "could not be started: %s", strerror(errno));
    if (started) {
        fcntl(child.out, F_SETFL, O_NONBLOCK);
        fcntl(child.err, F_SETFL, O_NONBLOCK);
    }
    step->pid = child.pid;
    step->watched[STDOUT] = (struct pollfd){.fd = child.out, .events = POLLIN};
    step->watched[STDERR] = (struct pollfd){.fd = child.err, .events = POLLIN};
    step->watched[SIGNALS] = (struct pollfd){.fd = caught, .events = POLLIN};
    return started;
}

bool drift_step_run(const char *const *arguments, const char *directory, int64_t deadline,
                    step_output *output, void *context, int *status, struct error *error)
{
    struct command_step step = {.output = output, .context = context, .deadline = deadline};
    sigset_t before, signals = signals_to_watch();
    sigprocmask(SIG_BLOCK, &signals, &before);
    bool started = start(&step, arguments, directory, &signals, error);
    int ending = started ? watch(&step) : 0;
    for (size_t i = 0; i < WATCHED; i++)
        if (step.watched[i].fd >= 0)
            close(step.watched[i].fd);
    sigprocmask(SIG_SETMASK, &before, NULL);
    if (step.signal) {
        raise(step.signal);
        _exit(CHILD_SIGNALLED + step.signal); /* process 1 outlives its own signal */
    }

    if (!started)
        return false;
    if (step.timed_out)
        return error_set(error, "was stopped, as the check had run past --timeout");
    if (WIFSIGNALED(ending))
        return error_set(error, "was killed by signal %d", WTERMSIG(ending));
    *status = WEXITSTATUS(ending);
    return true;
}
