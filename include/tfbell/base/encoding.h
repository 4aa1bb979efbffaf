/* Text as editors and shells save it: UTF-8, or behind a byte order mark also UTF-16, which is what
 * Windows PowerShell makes of `command > file`. */
#pragma once

#include <iconv.h>

#include "tfbell/base/buffer.h"

/* All zeroes is the start of a text. */
struct decoder {
    bool has_begun;
    iconv_t from_utf16; /* NULL for UTF-8 */
    struct buffer held; /* the start of a mark or of a character */
};

/* Adds the next piece of the text as UTF-8, without the mark. UTF-8 is passed on unchecked. */
void decoder_feed(struct decoder *decoder, struct buffer *out, const char *bytes, size_t length);
void decoder_free(struct decoder *decoder);

/* The same for a whole text. */
void encoding_to_utf8(struct buffer *out, const char *bytes, size_t length);

/* Likewise, with LF for CRLF and CR. At a NUL or bad UTF-8 it fails, and `out` ends just before the
 * fault. */
bool encoding_read_lines(struct buffer *out, const char *bytes, size_t length);
