/* Terraform takes a second interrupt as an order to quit without saving its state, so each signal
 * must reach it exactly once. */
#include "run.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tfbell/gateway/child.h"

enum {
    FROM_STDOUT,
    FROM_STDERR,
    SIGNALS,
    OUR_OUTPUT,
    WATCHED
};

struct passage {
    pid_t child; /* 0 once it is reaped */
    bool has_own_group;
    int from[2], signals;
    int left[2]; /* once the child is gone: the bytes in each pipe that were its own */
    struct terraform_output *output;
    struct command_ending *ending;

    /* A write of this size to a pipe that has room does not block, and so delays no signal. */
    char piece[PIPE_BUF];
    size_t written, length;
    int to;
};

/* The command is over when it exits: a daemon that it started may keep its pipes open. */
static void reap(struct passage *passage)
{
    int status;
    for (pid_t pid; (pid = waitpid(-1, &status, WNOHANG)) > 0;) {
        if (pid != passage->child)
            continue;
        passage->child = 0;
        passage->ending->status = status;
        for (size_t i = 0; i < COUNT_OF(passage->from); i++)
            ioctl(passage->from[i], FIONREAD, &passage->left[i]);
    }
}

static void pass_signal(struct passage *passage, const struct signalfd_siginfo *info)
{
    int number = (int)info->ssi_signo;
    bool is_of_keyboard = number == SIGINT || number == SIGQUIT;
    bool asks_to_stop = is_of_keyboard || number == SIGTERM || number == SIGHUP;
    if (!passage->child) {
        if (asks_to_stop) /* nobody wants the rest of the output */
            passage->left[FROM_STDOUT] = passage->left[FROM_STDERR] = 0, passage->length = 0;
        return;
    }
    passage->ending->was_interrupted |= asks_to_stop;
    if (is_of_keyboard && info->ssi_code == SI_KERNEL)
        return; /* the terminal has sent it to the child too */
    /* An interrupt goes to all, as from a terminal. Any other signal would kill the providers. */
    if (!is_of_keyboard || !passage->has_own_group || kill(-passage->child, number) != 0)
        kill(passage->child, number);
}

static void read_signals(struct passage *passage)
{
    for (struct signalfd_siginfo info; read(passage->signals, &info, sizeof info) == sizeof info;) {
        struct sigaction action;
        sigaction((int)info.ssi_signo, NULL, &action);
        if (info.ssi_signo == SIGCHLD)
            reap(passage);
        else if (info.ssi_signo != SIGHUP || action.sa_handler != SIG_IGN) /* as under nohup */
            pass_signal(passage, &info);
    }
}

static void read_piece(struct passage *passage, int stream)
{
    ssize_t length = read(passage->from[stream], passage->piece, sizeof passage->piece);
    if (length <= 0) {
        close(passage->from[stream]);
        passage->from[stream] = -1;
        passage->left[stream] = 0;
        return;
    }
    passage->left[stream] -= passage->child ? 0 : (int)length;
    passage->written = 0;
    passage->length = (size_t)length;
    passage->to = stream == FROM_STDOUT ? STDOUT_FILENO : STDERR_FILENO;
    terraform_output_take(passage->output, stream == FROM_STDERR, passage->piece, passage->length);
}

/* What cannot be written is lost: a full disk or a closed pipe is no reason to end an apply. */
static void write_piece(struct passage *passage)
{
    ssize_t length =
        write(passage->to, passage->piece + passage->written, passage->length - passage->written);
    if (length >= 0)
        passage->written += (size_t)length;
    else if (errno != EAGAIN && errno != EINTR)
        passage->length = 0;
}

/* Standard output goes first, so that an error follows what led up to it. */
static bool turn(struct passage *passage)
{
    bool is_writing = passage->written < passage->length;
    if (!passage->child && !is_writing && passage->left[FROM_STDOUT] <= 0 &&
        passage->left[FROM_STDERR] <= 0)
        return false;
    struct pollfd watched[WATCHED] = {[SIGNALS] = {passage->signals, POLLIN, 0},
                                      [OUR_OUTPUT] = {is_writing ? passage->to : -1, POLLOUT, 0}};
    for (int stream = FROM_STDOUT; stream <= FROM_STDERR; stream++) {
        bool is_wanted = !is_writing && (passage->child || passage->left[stream] > 0);
        watched[stream] = (struct pollfd){is_wanted ? passage->from[stream] : -1, POLLIN, 0};
    }
    poll(watched, WATCHED, -1);
    if (watched[SIGNALS].revents)
        read_signals(passage);
    else if (watched[OUR_OUTPUT].revents)
        write_piece(passage);
    else if (watched[FROM_STDOUT].revents || watched[FROM_STDERR].revents)
        read_piece(passage, watched[FROM_STDOUT].revents ? FROM_STDOUT : FROM_STDERR);
    return true;
}

static bool has_terminal(void)
{
    int terminal = open("/dev/tty", O_RDONLY | O_CLOEXEC);
    return terminal >= 0 && close(terminal) == 0;
}

bool passthrough_run(const char *const *arguments, struct terraform_output *output,
                     struct command_ending *ending)
{
    sigset_t taken = child_signals_to_pass(), original;
    sigprocmask(SIG_BLOCK, &taken, &original);
    /* A CI runner may signal our whole group. With a terminal, the child must stay in it to read.
     */
    struct child_plan plan = {.arguments = arguments,
                              .withheld = "TFBELL_",
                              .blocked = &original,
                              .own_group = !has_terminal()};
    struct child child;
    int signals = signalfd(-1, &taken, SFD_CLOEXEC | SFD_NONBLOCK);
    if (signals < 0 || !child_start(&plan, &child))
        return false;

    struct passage passage = {.child = child.pid,
                              .has_own_group = plan.own_group,
                              .from = {child.out, child.err},
                              .signals = signals,
                              .output = output,
                              .ending = ending};
    while (turn(&passage))
        continue;
    close(signals);
    for (size_t i = 0; i < COUNT_OF(passage.from); i++)
        if (passage.from[i] >= 0)
            close(passage.from[i]);
    return true;
}
