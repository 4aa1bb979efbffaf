/* Reads a log no faster than the gateway takes its events, unless that could hold up an agent. */
#include "agent.h"

#include <errno.h>
#include <event2/event.h>
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "reporter.h"
#include "tfbell/gateway/clock.h"
#include "tfbell/gateway/log.h"

#define PIECE 4096 /* yields fewer events than the backlog has room for above HIGH_WATER */
#define HIGH_WATER (BACKLOG_CAPACITY / 2)
#define LOOK_INTERVAL 200
#define PATIENCE (20 * SECOND) /* with a failing gateway, if the log has an end */

/* Rotation and truncation are found by looking, which works on any file system. */
struct log_file {
    const char *path; /* "-" is standard input */
    int fd;
    bool is_regular;
    off_t offset;
    char head[256]; /* its first bytes, by which a file that was emptied and refilled is known */
    size_t head_length;
};

/* Leaves the cause of a failure in errno. */
static bool log_file_open(struct log_file *file)
{
    int fd = strcmp(file->path, "-") == 0 ? dup(STDIN_FILENO)
                                          : open(file->path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    struct stat status;
    *file = (struct log_file){.path = file->path, .fd = fd};
    file->is_regular = fd >= 0 && fstat(fd, &status) == 0 && S_ISREG(status.st_mode);
    return fd >= 0;
}

static ssize_t log_file_read(struct log_file *file, char *bytes, size_t room)
{
    ssize_t length = read(file->fd, bytes, room);
    if (length <= 0)
        return length;
    size_t wanted = sizeof file->head - file->head_length;
    size_t kept = (size_t)length < wanted ? (size_t)length : wanted;
    memcpy(file->head + file->head_length, bytes, kept);
    file->head_length += kept;
    file->offset += length;
    return length;
}

/* Whether what was read is no longer what the file holds. */
static bool log_file_was_truncated(const struct log_file *file)
{
    struct stat status;
    char head[sizeof file->head];
    if (!file->is_regular || fstat(file->fd, &status) != 0)
        return false;
    return status.st_size < file->offset ||
           (pread(file->fd, head, file->head_length, 0) == (ssize_t)file->head_length &&
            memcmp(head, file->head, file->head_length) != 0);
}

/* Whether the path leads to another file. While that is empty, the writer may have the old one. */
static bool log_file_was_replaced(const struct log_file *file)
{
    struct stat old, new;
    return fstat(file->fd, &old) == 0 && stat(file->path, &new) == 0 && new.st_size > 0 &&
           (old.st_ino != new.st_ino || old.st_dev != new.st_dev);
}

struct follower {
    struct reporter reporter;
    struct log_file file;
    struct agent_stream stream;
    bool follows;
    bool is_readable, was_signalled;
    struct error error;
};

static void set_flag(evutil_socket_t fd, short what, void *flag)
{
    (void)fd, (void)what;
    *(bool *)flag = true;
}

static void rest(struct follower *follower)
{
    int64_t end = clock_elapsed() + LOOK_INTERVAL;
    while (!follower->was_signalled && clock_elapsed() < end)
        reporter_turn(&follower->reporter, end - clock_elapsed());
}

/* Returns once at most `count` events wait, or false if it is no use waiting. */
static bool wait_for_gateway(struct follower *follower, size_t count)
{
    for (;;) {
        struct backlog_state state = backlog_state(follower->reporter.backlog);
        if (state.waiting <= count)
            return true;
        if (follower->was_signalled)
            return error_set(&follower->error, "interrupted");
        if (state.is_turned_away ||
            (state.failing_since && clock_elapsed() - state.failing_since >= PATIENCE))
            return error_set(&follower->error,
                             "the gateway does not take events; it is safe to read the log again");
        reporter_turn(&follower->reporter, SECOND);
    }
}

/* A stored log can wait for as long as it takes. One that is still being written is read on while
 * the gateway is away, since it may be rotated; and a followed pipe never waits at all. */
static bool wait_for_room(struct follower *follower)
{
    bool is_regular = follower->file.is_regular;
    if (is_regular && !follower->follows)
        return wait_for_gateway(follower, HIGH_WATER);
    while ((is_regular || !follower->follows) && !follower->was_signalled) {
        struct backlog_state state = backlog_state(follower->reporter.backlog);
        if (state.waiting <= HIGH_WATER || state.failing_since)
            break;
        reporter_turn(&follower->reporter, SECOND);
    }
    return true;
}

static bool wait_for_bytes(struct follower *follower)
{
    follower->is_readable = false;
    struct event *readable = event_new(follower->reporter.base, follower->file.fd, EV_READ,
                                       set_flag, &follower->is_readable);
    event_add(readable, NULL);
    while (!follower->is_readable && !follower->was_signalled)
        reporter_turn(&follower->reporter, NEVER);
    event_free(readable);
    return !follower->was_signalled;
}

static bool may_be_rotated(const struct follower *follower)
{
    return follower->follows && !text_equal(follower->file.path, "-");
}

/* Reads up to the present end of the file, a truncation or a signal. False on failure. */
static bool read_on(struct follower *follower)
{
    struct log_file *file = &follower->file;
    while (wait_for_room(follower)) {
        if (!wait_for_bytes(follower) || (may_be_rotated(follower) && log_file_was_truncated(file)))
            return true;
        char piece[PIECE];
        ssize_t length = log_file_read(file, piece, sizeof piece);
        if (length == 0)
            return true;
        if (length < 0 && errno != EAGAIN && errno != EINTR)
            return error_set(&follower->error, "cannot read %s: %s", file->path, strerror(errno));
        if (length > 0)
            reporter_feed(&follower->reporter, &follower->stream, piece, (size_t)length);
    }
    return false;
}

/* Reads until the file has been rotated, or a signal comes. False on failure. */
static bool read_file(struct follower *follower)
{
    for (bool is_last = !may_be_rotated(follower); read_on(follower);) {
        if (is_last || follower->was_signalled || log_file_was_truncated(&follower->file))
            return true;
        /* A replaced file is read once more, for what was written just before. */
        is_last = log_file_was_replaced(&follower->file);
        if (!is_last)
            rest(follower);
    }
    return false;
}

static bool read_files(struct follower *follower)
{
    for (bool has_said_so = false; !follower->was_signalled;) {
        if (log_file_open(&follower->file)) {
            bool good = read_file(follower);
            close(follower->file.fd);
            /* Half a line, cut by a signal, may say something else than the whole would. */
            if (!follower->was_signalled)
                agent_log_end_stream(follower->reporter.log, &follower->stream, clock_now());
            if (!good || !may_be_rotated(follower))
                return good;
        } else if (errno == ENOENT && may_be_rotated(follower)) {
            if (!has_said_so)
                log_info("waiting for the log to appear", "file", follower->file.path);
            has_said_so = true;
            rest(follower);
        } else {
            return error_set(&follower->error, "cannot read %s: %s", follower->file.path,
                             strerror(errno));
        }
    }
    return true;
}

static bool read_to_the_end(struct follower *follower)
{
    struct reporter *reporter = &follower->reporter;
    if (!read_files(follower))
        return false;
    agent_log_settle(reporter->log);
    if (follower->was_signalled) {
        reporter_flush(reporter);
        return error_set(&follower->error, "interrupted");
    }
    if (!wait_for_gateway(follower, 0))
        return false;
    if (backlog_state(reporter->backlog).lost)
        return error_set(&follower->error, "some events were lost");
    if (follower->file.offset > 0 && !agent_log_lines_understood(reporter->log))
        log_warning("no line looks like tfc-agent's", "file", follower->file.path);
    return true;
}

static bool run(struct follower *follower)
{
    struct event_base *base = follower->reporter.base;
    struct event *term = evsignal_new(base, SIGTERM, set_flag, &follower->was_signalled);
    struct event *interrupt = evsignal_new(base, SIGINT, set_flag, &follower->was_signalled);
    event_add(term, NULL);
    event_add(interrupt, NULL);
    bool good = follower->follows ? read_files(follower) : read_to_the_end(follower);
    if (follower->follows)
        reporter_flush(&follower->reporter);
    event_free(term);
    event_free(interrupt);
    return good;
}

int follower_run(const struct invocation *invocation, const char *path, bool follows)
{
    struct follower follower = {.file = {.path = path}, .follows = follows};
    log_start_writer();
    bool good =
        reporter_start(&follower.reporter, invocation, NULL, &follower.error) && run(&follower);
    agent_stream_free(&follower.stream);
    reporter_free(&follower.reporter);
    log_stop_writer();
    return good ? EXIT_DONE : command_fail(invocation, "%s", follower.error.text);
}
