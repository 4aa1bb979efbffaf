/* A payload file, read as one of the rule file's sources would read it from the network. */
#pragma once

#include "tfbell/gateway/config.h"

/* A NULL `source` is the first. A file with no sources reads as if it had one of the first type. */
enum source_result payload_read(struct arena *arena, const struct config *config,
                                const char *source, const char *path, int64_t now,
                                struct tf_events *events, struct error *error);
