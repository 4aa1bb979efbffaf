/* Text that grows on the heap. All zeroes is an empty buffer. */
#pragma once

#include <stdarg.h>

#include "tfbell/base/memory.h"

struct buffer {
    char *data; /* NUL-terminated once anything was added */
    size_t length;
    size_t capacity;
};

void buffer_add(struct buffer *buffer, const char *text);
void buffer_add_bytes(struct buffer *buffer, const void *bytes, size_t length);
void buffer_add_char(struct buffer *buffer, char c);
void buffer_printf(struct buffer *buffer, const char *format, ...) PRINTF_LIKE(2, 3);
void buffer_vprintf(struct buffer *buffer, const char *format, va_list arguments) PRINTF_LIKE(2, 0);
void buffer_truncate(struct buffer *buffer, size_t length);

/* Gives the end of the text, with room there for `more` bytes and a NUL. Whoever writes to it must
 * add that NUL, and move `length` on. */
char *buffer_reserve(struct buffer *buffer, size_t more);

/* Never NULL; valid until the buffer changes. */
const char *buffer_text(const struct buffer *buffer);

/* Hands the text to `arena` and leaves the buffer empty. */
char *buffer_finish(struct buffer *buffer, struct arena *arena);
void buffer_free(struct buffer *buffer);
