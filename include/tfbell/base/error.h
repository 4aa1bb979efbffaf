/* Why something failed, in words for the person who must fix it. Never holds a secret. */
#pragma once

#include "tfbell/base/memory.h"

struct error {
    char text[400];
};

/* Both return false, so that a failure reads `return error_set(error, ...)`. */
bool error_set(struct error *error, const char *format, ...) PRINTF_LIKE(2, 3);
/* Puts "CONTEXT: " before the text. */
bool error_prefix(struct error *error, const char *format, ...) PRINTF_LIKE(2, 3);
