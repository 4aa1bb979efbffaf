/* What operators see of a gateway: the admin listener and the heartbeat, if the rules have them. */
#pragma once

#include "tfbell/gateway/pipeline.h"

struct admin;
struct slack;
struct tfc;

/* `client` carries the heartbeat. NULL if the listener cannot be opened. */
struct admin *admin_new(struct pipeline *pipeline, struct http_client *client, struct error *error);

/* Takes API tokens, pollers and Slack into account too. Both must last while the loop runs. */
void admin_observe(struct admin *admin, const struct tfc *tfc, const struct slack *slack);

/* Call after each reload, with why it failed, or NULL once the pipeline has the new rules. */
void admin_configure(struct admin *admin, const char *reload_fault);

/* Shutting down has three steps. Draining takes no new connections and ends the heartbeat. Stopping
 * lets go of the pipeline, and comes before that closes. Freeing comes after the pipeline and the
 * client have answered everything. The last two allow NULL. */
void admin_drain(struct admin *admin);
bool admin_is_busy(const struct admin *admin);
void admin_stop(struct admin *admin);
void admin_free(struct admin *admin);
