/* Where a URL leads, which decides whether the token may go there. */
#pragma once

#include "tfbell/base/memory.h"

/* Whether scheme, host and port are all the same. */
bool origin_is_shared(const char *a, const char *b);

/* Where a Location header leads from `url`. NULL if it is missing or malformed, or leaves HTTPS. */
const char *origin_follow(struct arena *arena, const char *url, const char *location);
