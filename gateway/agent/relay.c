/* The writing is a thread's, since our output may block and is not ours to make non-blocking. A
 * slow reader then holds up the child just as it would without us, but never a signal or an event.
 * The thread shares nothing with the loop but a socket pair. */
#include "relay.h"

#include <event2/event.h>
#include <poll.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <unistd.h>

#include "tfbell/gateway/clock.h"
#include "tfbell/gateway/file.h"

#define PIECE 65536

struct pump {
    int from, to;
    int copy; /* the loop shuts down its end to say that the child is gone */
};

/* What cannot be written is lost: a full disk or a closed pipe is no reason to end a run. */
static ssize_t pass_a_piece(const struct pump *pump)
{
    char piece[PIECE];
    ssize_t length = read(pump->from, piece, sizeof piece);
    if (length > 0) {
        file_write_all(pump->copy, piece, (size_t)length);
        file_write_all(pump->to, piece, (size_t)length);
    }
    return length;
}

static bool child_is_gone(const struct pump *pump)
{
    struct pollfd fds[] = {{pump->copy, POLLIN, 0}, {pump->from, POLLIN, 0}};
    while (poll(fds, COUNT_OF(fds), -1) < 0)
        continue;
    return fds[0].revents != 0;
}

static void *run_pump(void *context)
{
    struct pump pump = *(struct pump *)context;
    free(context);
    while (!child_is_gone(&pump) && pass_a_piece(&pump) > 0)
        continue;

    int left = 0;
    ioctl(pump.from, FIONREAD, &left);
    for (ssize_t length; left > 0 && (length = pass_a_piece(&pump)) > 0;)
        left -= (int)length;
    close(pump.from);
    close(pump.copy);
    return NULL;
}

static void on_copy(evutil_socket_t fd, short what, void *context)
{
    (void)what;
    struct relay *relay = context;
    char piece[PIECE];
    ssize_t length = read(fd, piece, sizeof piece);
    if (length > 0) {
        reporter_feed(relay->reporter, &relay->stream, piece, (size_t)length);
        return;
    }
    agent_log_end_stream(relay->reporter->log, &relay->stream, clock_now());
    event_del(relay->readable);
    relay->has_ended = true;
}

void relay_start(struct relay *relay, struct reporter *reporter, int from, int to)
{
    int pair[2];
    CHECK(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, pair) == 0);
    *relay = (struct relay){.reporter = reporter, .copy = pair[0]};
    relay->readable = event_new(reporter->base, relay->copy, EV_READ | EV_PERSIST, on_copy, relay);
    event_add(relay->readable, NULL);

    struct pump *pump = xmalloc(sizeof *pump);
    *pump = (struct pump){from, to, pair[1]};
    pthread_t thread;
    CHECK(pthread_create(&thread, NULL, run_pump, pump) == 0);
    pthread_detach(thread);
}

void relay_finish(struct relay *relay)
{
    shutdown(relay->copy, SHUT_WR);
}

void relay_free(struct relay *relay)
{
    event_free(relay->readable);
    close(relay->copy);
    agent_stream_free(&relay->stream);
}
