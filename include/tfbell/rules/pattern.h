/* Globs over a whole value, and PCRE2 expressions between slashes. */
#pragma once

#include "tfbell/rules/match.h"

struct pattern;

/* Lives as long as `arena`, as must `text`. NULL on failure. */
const struct pattern *pattern_compile(struct arena *arena, const char *text, struct error *error);
/* A pattern holds scratch memory, so only one thread at a time may test it. */
enum match_result pattern_test(const struct pattern *pattern, const char *value);
