/* A log that is being read, and that may be rotated or truncated meanwhile. */
#pragma once

#include <sys/types.h>

#include "tfbell/base/error.h"

struct log_file {
    const char *path; /* "-" is standard input */
    int fd;           /* -1 while it is not open */
    bool is_regular;
    off_t offset;
    char head[256]; /* its first bytes, by which a file that was emptied and refilled is known */
    size_t head_length;
};

/* Leaves the cause in errno too. */
bool log_file_open(struct log_file *file, struct error *error);
void log_file_close(struct log_file *file);
/* As read(2). */
ssize_t log_file_read(struct log_file *file, char *bytes, size_t room);

/* Whether what was read is no longer what the file holds. */
bool log_file_was_truncated(const struct log_file *file);
/* Whether the path leads to another file, to which the writer has moved. */
bool log_file_was_replaced(const struct log_file *file);
