/* Polls the organizations of one source, on the one replica that is its leader. */
#pragma once

#include "tfbell/gateway/pipeline.h"
#include "tfbell/gateway/tfc_api.h"

struct poller;

/* In each config, `source` must be one that polls. The client must outlive the poller. */
struct poller *poller_new(struct pipeline *pipeline, struct tfc_api *api, struct config *config,
                          const char *source);
void poller_configure(struct poller *poller, struct config *config);
/* Cancels the polls that are under way. NULL is allowed. */
void poller_free(struct poller *poller);

bool poller_is_leading(const struct poller *poller);
/* By when every organization had been polled without a fault; 0 if that has never been so. */
int64_t poller_last_good(struct poller *poller);
