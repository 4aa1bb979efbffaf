/* Text that grows on the heap. */
#include "tfbell/base/buffer.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Most texts fit in this, and it is small enough for malloc's fastest path. */
#define FIRST_CAPACITY 1000

/* Kept out of line, so that the compiler finds the rest of an addition small enough to inline. */
__attribute__((noinline)) static void grow(struct buffer *buffer, size_t needed)
{
    size_t doubled = buffer->capacity ? buffer->capacity * 2 : FIRST_CAPACITY;
    buffer->capacity = doubled > needed ? doubled : needed;
    buffer->data = xrealloc(buffer->data, buffer->capacity);
}

char *buffer_reserve(struct buffer *buffer, size_t more)
{
    size_t needed = buffer->length + more + 1;
    if (!buffer->data || needed > buffer->capacity)
        grow(buffer, needed);
    return buffer->data + buffer->length;
}

void buffer_add_bytes(struct buffer *buffer, const void *bytes, size_t length)
{
    char *end = buffer_reserve(buffer, length);
    if (length)
        memcpy(end, bytes, length);
    end[length] = '\0';
    buffer->length += length;
}

void buffer_add(struct buffer *buffer, const char *text)
{
    buffer_add_bytes(buffer, text, strlen(text));
}

void buffer_add_char(struct buffer *buffer, char c)
{
    char *end = buffer_reserve(buffer, 1);
    end[0] = c;
    end[1] = '\0';
    buffer->length++;
}

void buffer_vprintf(struct buffer *buffer, const char *format, va_list arguments)
{
    va_list again;
    va_copy(again, arguments);
    char *end = buffer_reserve(buffer, 0);
    size_t room = buffer->capacity - buffer->length;
    int length = vsnprintf(end, room, format, arguments);
    CHECK(length >= 0);
    if ((size_t)length >= room)
        vsnprintf(buffer_reserve(buffer, (size_t)length), (size_t)length + 1, format, again);
    va_end(again);
    buffer->length += (size_t)length;
}

void buffer_printf(struct buffer *buffer, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    buffer_vprintf(buffer, format, arguments);
    va_end(arguments);
}

void buffer_truncate(struct buffer *buffer, size_t length)
{
    if (length < buffer->length) {
        buffer->length = length;
        buffer->data[length] = '\0';
    }
}

const char *buffer_text(const struct buffer *buffer)
{
    return buffer->data ? buffer->data : "";
}

char *buffer_finish(struct buffer *buffer, struct arena *arena)
{
    if (buffer->length < FIRST_CAPACITY) {
        char *copy = arena_strndup(arena, buffer->data, buffer->length);
        buffer_free(buffer);
        return copy;
    }
    char *text = buffer->data;
    arena_defer(arena, free, text);
    *buffer = (struct buffer){0};
    return text;
}

void buffer_free(struct buffer *buffer)
{
    free(buffer->data);
    *buffer = (struct buffer){0};
}
