/* Clicks on Slack's buttons: one Socket Mode connection for each `app_token` in the rule file. */
#pragma once

#include "tfbell/gateway/pipeline.h"

struct slack;

struct slack *slack_new(struct pipeline *pipeline, struct http_client *http);
/* Puts a rule file in force, the first one too. A connection lasts for as long as its token. */
void slack_configure(struct slack *slack, const struct config *config);

struct slack_health {
    bool has_buttons;
    bool connected;
    const char *trouble; /* why not; NULL while the first attempt is under way */
};
struct slack_health slack_health(const struct slack *slack, struct arena *arena,
                                 const struct destination *destination);

/* Hangs up, so that clicks go to the other replicas. */
void slack_stop(struct slack *slack);
/* It comes before pipeline_close and http_client_free. NULL is allowed. */
void slack_free(struct slack *slack);
