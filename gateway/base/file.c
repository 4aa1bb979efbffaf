/* Reading small files whole, and writing all of a text. */
#include "tfbell/gateway/file.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <string.h>
#include <unistd.h>

#include "tfbell/gateway/clock.h"

static bool is_readable_by(int fd, int64_t deadline)
{
    int64_t left = deadline - clock_elapsed();
    return poll(&(struct pollfd){.fd = fd, .events = POLLIN}, 1, left > 0 ? (int)left : 0) != 0;
}

static bool read_all(int fd, const char *name, size_t limit, int64_t patience, struct buffer *out,
                     struct error *error)
{
    char piece[16384];
    int64_t start = clock_elapsed();
    for (size_t total = 0;;) {
        if (patience != NEVER && !is_readable_by(fd, start + patience))
            return error_set(error, "cannot read %s: it did not end within %s", name,
                             duration_format(patience).text);
        ssize_t count = read(fd, piece, sizeof piece);
        if (count < 0 && (errno == EINTR || (errno == EAGAIN && patience != NEVER)))
            continue;
        if (count < 0)
            return error_set(error, "cannot read %s: %s", name, strerror(errno));
        if ((total += (size_t)count) > limit)
            return error_set(error, "%s is larger than the limit of %zu KiB", name, limit / 1024);
        buffer_add_bytes(out, piece, (size_t)count);
        if (count == 0)
            return true;
    }
}

bool file_read_within(const char *path, size_t limit, int64_t patience, struct buffer *out,
                      struct error *error)
{
    if (strcmp(path, "-") == 0)
        return read_all(STDIN_FILENO, "standard input", limit, patience, out, error);

    int fd = open(path, O_RDONLY | O_CLOEXEC | (patience == NEVER ? 0 : O_NONBLOCK));
    if (fd < 0)
        return error_set(error, "cannot read %s: %s", path, strerror(errno));
    bool done = read_all(fd, path, limit, patience, out, error);
    close(fd);
    return done;
}

bool file_read(const char *path, size_t limit, struct buffer *out, struct error *error)
{
    return file_read_within(path, limit, NEVER, out, error);
}

void file_write_all(int fd, const char *bytes, size_t length)
{
    while (length > 0) {
        ssize_t written = write(fd, bytes, length);
        if (written >= 0) {
            bytes += written;
            length -= (size_t)written;
        } else if (errno == EAGAIN) {
            poll(&(struct pollfd){.fd = fd, .events = POLLOUT}, 1, -1);
        } else if (errno != EINTR) {
            return;
        }
    }
}
