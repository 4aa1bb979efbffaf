/* Getting a check's event to people, with a gateway or without. `patience` bounds each way. */
#pragma once

#include "gateway/client/post.h"

/* The rules for when there is nothing but $TFBELL_SLACK_URL. NULL if that is no good. */
struct config *drift_slack_config(struct error *error);

/* Routes and delivers the event here, along with whatever earlier runs left queued or dead. */
bool drift_deliver(struct arena *arena, struct config *config, const struct tf_event *event,
                   int64_t patience, struct error *error);

bool drift_post(struct arena *arena, const struct post_target *target, const struct tf_event *event,
                int64_t patience, struct error *error);
