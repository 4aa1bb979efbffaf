/* Text files as editors save them. */
#pragma once

#include "tfbell/base/buffer.h"

/* Adds the text as UTF-8, without a byte order mark and with LF for CRLF and CR. Reads UTF-8 and
 * marked UTF-16. At a NUL or bad UTF-8 it fails, and `out` ends just before the fault. */
bool encoding_decode(struct buffer *out, const char *bytes, size_t length);
