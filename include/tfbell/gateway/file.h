/* Reading small files whole, and writing all of a text. */
#pragma once

#include <stdint.h>

#include "tfbell/base/buffer.h"
#include "tfbell/base/error.h"

/* Adds the file to `out`; "-" is standard input. Fails, naming the path, if it cannot be read or
 * is longer than `limit`. */
bool file_read(const char *path, size_t limit, struct buffer *out, struct error *error);
/* The same, but gives up on a pipe that has not ended within `patience`. */
bool file_read_within(const char *path, size_t limit, int64_t patience, struct buffer *out,
                      struct error *error);

/* Waits for room for as long as it takes. After an error the rest is lost. */
void file_write_all(int fd, const char *bytes, size_t length);
