/* Whether the rules tell anyone that a workspace's run has failed. */
#pragma once

#include "tfbell/gateway/tfc_api.h"
#include "tfbell/rules/ruleset.h"

struct coverage;

/* Lives as long as `arena`, as must the other arguments. */
const struct coverage *coverage_new(struct arena *arena, const struct ruleset *ruleset,
                                    const char *source, int64_t now);

/* NULL if they do at every time of the week, be it later or in a digest. Else says when not. */
const char *coverage_gap(struct arena *arena, const struct coverage *coverage,
                         const struct tfc_facts *workspace);
