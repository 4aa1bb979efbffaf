/* Standard output, off the loop. It is shared with other processes, so it cannot simply be made
 * non-blocking: the thread waits in poll, where it can be told to stop, and never in write. */
#include "tfbell/gateway/printer.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include "tfbell/gateway/clock.h"
#include "tfbell/gateway/worker.h"

#define POLL_INTERVAL 100

struct printer {
    struct worker_pool *pool;
    int descriptor;
    bool is_socket;
    atomic_bool stopping;
};

struct print_job {
    struct printer *printer;
    const char *text;
    int64_t deadline;
    int error;
    printer_done *done;
    void *context;
};

struct printer *printer_new(struct event_base *base)
{
    struct printer *printer = xcalloc(1, sizeof *printer);
    printer->pool = worker_pool_new(base, 1);
    printer->descriptor = STDOUT_FILENO;

    /* The log may share the pipe, and take the room that poll saw. Opened anew, a pipe has flags
     * of its own. */
    struct stat status;
    if (fstat(STDOUT_FILENO, &status) == 0) {
        printer->is_socket = S_ISSOCK(status.st_mode);
        int own = S_ISFIFO(status.st_mode)
                      ? open("/proc/self/fd/1", O_WRONLY | O_NONBLOCK | O_CLOEXEC)
                      : -1;
        if (own >= 0)
            printer->descriptor = own;
    }
    return printer;
}

/* Like write, but fails with EAGAIN if there is no room within a moment. */
static ssize_t write_some(const struct printer *printer, const char *bytes, size_t length)
{
    struct pollfd ready = {.fd = printer->descriptor, .events = POLLOUT};
    if (poll(&ready, 1, atomic_load(&printer->stopping) ? 0 : POLL_INTERVAL) <= 0) {
        errno = EAGAIN;
        return -1;
    }
    if (length > PIPE_BUF)
        length = PIPE_BUF;
    return printer->is_socket ? send(ready.fd, bytes, length, MSG_DONTWAIT)
                              : write(ready.fd, bytes, length);
}

static void print(void *argument)
{
    struct print_job *job = argument;
    size_t length = strlen(job->text), written = 0;
    while (written < length && !job->error) {
        ssize_t count = write_some(job->printer, job->text + written, length - written);
        if (count >= 0)
            written += (size_t)count;
        else if (errno != EAGAIN && errno != EINTR)
            job->error = errno;
        else if (atomic_load(&job->printer->stopping))
            job->error = ECANCELED;
        else if (written == 0 && clock_elapsed() >= job->deadline)
            job->error = ETIMEDOUT;
    }
}

static void on_printed(void *argument)
{
    struct print_job *job = argument;
    job->done(job->error, job->context);
    free(job);
}

void printer_print(struct printer *printer, const char *text, int64_t timeout, printer_done *done,
                   void *context)
{
    struct print_job *job = xmalloc(sizeof *job);
    *job = (struct print_job){printer, text, clock_elapsed() + timeout, 0, done, context};
    worker_pool_run(printer->pool, print, on_printed, job);
}

void printer_free(struct printer *printer)
{
    atomic_store(&printer->stopping, true);
    worker_pool_free(printer->pool);
    if (printer->descriptor != STDOUT_FILENO)
        close(printer->descriptor);
    free(printer);
}
