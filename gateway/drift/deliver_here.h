/* Sending by a rule file, with no gateway to post to. */
#pragma once

#include "deliver.h"

/* As audience_tell, for an audience that has a `config`. */
bool deliver_here(struct arena *arena, const struct audience *audience,
                  const struct tf_events *events, const char **advice, struct error *error);
