/* The gateway's dealings with HCP Terraform's API: a client for each source that has an `api`, and
 * a poller for each that polls. */
#pragma once

#include "tfbell/gateway/pipeline.h"
#include "tfbell/gateway/tfc_api.h"

struct tfc;

struct tfc *tfc_new(struct event_base *base, struct pipeline *pipeline, struct http_client *http);
/* Puts a rule file in force, the first one too. Clients and pollers outlast a reload. */
void tfc_configure(struct tfc *tfc, struct config *config);

/* NULL if that source has no `api`. A reload may free it, so ask again for each call. */
struct tfc_api *tfc_client(const struct tfc *tfc, const char *source);

struct tfc_health {
    bool token_refused;
    bool leading;      /* this replica is the one that polls */
    int64_t last_poll; /* by when it had polled every organization without a fault; 0 if never */
};

/* False if that source has no `api`. */
bool tfc_health(const struct tfc *tfc, const char *source, struct tfc_health *health);

/* Ends polling and lets another replica take over. The clients go on working. */
void tfc_stop(struct tfc *tfc);
/* Fails every call. It comes before pipeline_close and http_client_free. NULL is allowed. */
void tfc_free(struct tfc *tfc);
