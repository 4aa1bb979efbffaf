/* To whatever started it, the wrapper is the agent: the same output, signals and status. It is fit
 * to be PID 1, and no trouble with the gateway keeps the agent from running. */
#include "agent.h"

#include <errno.h>
#include <event2/event.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include "relay.h"
#include "tfbell/gateway/child.h"
#include "tfbell/gateway/clock.h"
#include "tfbell/gateway/log.h"

#define START_TIME (5 * SECOND) /* after which an agent that logs no start is taken to be up */
#define LAST_WORDS_TIME SECOND  /* the report of an exit waits so long for stalled output */

struct wrapper {
    struct reporter reporter;
    struct relay out, err;
    pid_t child; /* 0 once it is reaped */
    int status;
    bool was_asked_to_stop;
};

static bool start_child(struct wrapper *wrapper, const struct invocation *invocation,
                        const sigset_t *mask)
{
    struct strings words = invocation->operands;
    strings_add(invocation->arena, &words, NULL);
    struct child_plan plan = {
        .arguments = words.items, .withheld = "TFBELL_SECRET", .blocked = mask};
    struct child child;
    if (!child_start(&plan, &child))
        return false;
    wrapper->child = child.pid;
    relay_start(&wrapper->out, &wrapper->reporter, child.out, STDOUT_FILENO);
    relay_start(&wrapper->err, &wrapper->reporter, child.err, STDERR_FILENO);
    return true;
}

/* Reaps orphans too, which become our children if we are PID 1. */
static void reap(struct wrapper *wrapper)
{
    int status;
    for (pid_t pid; (pid = waitpid(-1, &status, WNOHANG)) > 0;) {
        if (pid == wrapper->child) {
            wrapper->child = 0;
            wrapper->status = status;
        }
    }
}

static void on_signal(evutil_socket_t fd, short what, void *context)
{
    (void)what;
    struct wrapper *wrapper = context;
    for (struct signalfd_siginfo info; read(fd, &info, sizeof info) == sizeof info;) {
        int number = (int)info.ssi_signo;
        if (number == SIGCHLD) {
            reap(wrapper);
            continue;
        }
        wrapper->was_asked_to_stop |= number == SIGTERM || number == SIGINT || number == SIGQUIT;
        /* The terminal has sent Ctrl-C to the child too, and a second would cut its job short. */
        bool child_has_it = info.ssi_code == SI_KERNEL && (number == SIGINT || number == SIGQUIT);
        if (wrapper->child && !child_has_it)
            kill(wrapper->child, number);
    }
}

static bool has_crashed(const struct wrapper *wrapper)
{
    int status = wrapper->status;
    /* A script around the agent gives its signal as a status. */
    int number = WIFSIGNALED(status) ? WTERMSIG(status) : WEXITSTATUS(status) - CHILD_SIGNALLED;
    bool was_asked =
        wrapper->was_asked_to_stop || number == SIGTERM || number == SIGINT || number == SIGHUP;
    return status != 0 && !was_asked;
}

static const char *describe_exit(struct arena *arena, int status)
{
    if (WIFSIGNALED(status))
        return arena_printf(arena, "Ended by signal %d (%s)", WTERMSIG(status),
                            strsignal(WTERMSIG(status)));
    return arena_printf(arena, "Exited with status %d", WEXITSTATUS(status));
}

static bool output_has_ended(const struct wrapper *wrapper)
{
    return wrapper->out.has_ended && wrapper->err.has_ended;
}

/* Reads what the dead child left in its pipes. That is little, so the time limit starts anew with
 * each piece, and only ends the wait when nobody reads our output. */
static void hear_last_words(struct wrapper *wrapper)
{
    struct reporter *reporter = &wrapper->reporter;
    relay_finish(&wrapper->out);
    relay_finish(&wrapper->err);
    for (int64_t limit = clock_elapsed() + LAST_WORDS_TIME;
         !output_has_ended(wrapper) && clock_elapsed() < limit;) {
        size_t before = reporter->bytes_fed;
        reporter_turn(reporter, limit - clock_elapsed());
        if (reporter->bytes_fed != before)
            limit = clock_elapsed() + LAST_WORDS_TIME;
    }
}

static void supervise(struct wrapper *wrapper, struct arena *arena)
{
    struct reporter *reporter = &wrapper->reporter;
    for (int64_t up = clock_elapsed() + START_TIME; wrapper->child && clock_elapsed() < up;)
        reporter_turn(reporter, up - clock_elapsed());
    if (wrapper->child)
        agent_log_presume_start(reporter->log, clock_now());
    while (wrapper->child)
        reporter_turn(reporter, NEVER);

    int64_t ended = clock_now();
    bool crashed = has_crashed(wrapper);
    hear_last_words(wrapper);
    if (wrapper->status == 0)
        agent_log_presume_start(reporter->log, ended);
    agent_log_exit(reporter->log, crashed, describe_exit(arena, wrapper->status), ended);
    reporter_flush(reporter);
    /* A slow reader gets all of the output, unless somebody is waiting for us to go. */
    while (!output_has_ended(wrapper) && !wrapper->was_asked_to_stop)
        reporter_turn(reporter, NEVER);
    relay_free(&wrapper->out);
    relay_free(&wrapper->err);
}

int wrapper_run(const struct invocation *invocation)
{
    struct arena *arena = invocation->arena;
    child_open_standard_files();
    /* A run's code has our user id, and could otherwise read the secret in /proc. */
    prctl(PR_SET_DUMPABLE, 0);

    struct wrapper wrapper = {0};
    struct error error;
    const char *life =
        arena_printf(arena, "%s/%d", timestamp_format(clock_now()).text, (int)getpid());
    if (!reporter_start(&wrapper.reporter, invocation, life, &error))
        log_error("the agent runs, but nothing is reported", "cause", error.text);

    sigset_t taken = child_signals_to_pass(), original;
    sigprocmask(SIG_BLOCK, &taken, &original);
    int signals = signalfd(-1, &taken, SFD_CLOEXEC | SFD_NONBLOCK);
    if (signals < 0 || !start_child(&wrapper, invocation, &original)) {
        command_fail(invocation, "cannot start a process: %s", strerror(errno));
        reporter_free(&wrapper.reporter);
        return CHILD_NOT_RUNNABLE;
    }

    log_start_writer();
    struct event *signalled =
        event_new(wrapper.reporter.base, signals, EV_READ | EV_PERSIST, on_signal, &wrapper);
    event_add(signalled, NULL);
    supervise(&wrapper, arena);
    event_free(signalled);
    close(signals);
    reporter_free(&wrapper.reporter);
    log_stop_writer();
    return child_exit_likewise(wrapper.status);
}
