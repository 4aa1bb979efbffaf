/* Notification configurations, the hooks of HCP Terraform: as its API gives and takes them. */
#pragma once

#include "tfbell/gateway/tfc_api.h"

#define NOTIFICATION_NAME "tfbell"
/* On one workspace, by the API's reference for notification configurations. */
#define NOTIFICATIONS_MAX 20

/* The triggers that servers have had, the newest first. Each set includes those after it. */
enum trigger_set {
    TRIGGERS_GRANULAR,
    TRIGGERS_DELETION,
    TRIGGERS_AUTO_DESTROY,
    TRIGGERS_CHECKS,
    TRIGGERS_DRIFT,
    TRIGGERS_RUNS,
};

struct notification {
    const char *id, *name;
    const char *url; /* another's may be a secret, so none is ever shown */
    bool generic, enabled;
    struct strings triggers;
    const char *failure; /* how its latest delivery failed, as "was answered 401"; else NULL */
};

/* The text is copied into `arena`. */
struct notification notification_read(struct arena *arena, const cJSON *resource);

/* Whether it sends what that trigger does, under that name or another. */
bool notification_covers(const struct notification *notification, const char *trigger);
/* The triggers of the set that it does not have. With NULL, all of them. */
struct strings notification_lacks(struct arena *arena, const struct notification *notification,
                                  enum trigger_set set);

/* Whether the URL's path ends as that of the source does. NULL is allowed. */
bool notification_url_is_of(const char *url, const char *source);

const char *notification_list_path(struct arena *arena, bool of_project, const char *id);

/* The body that makes tfbell's, or repairs `existing`, which keeps the triggers that it has.
 * Without a secret it is unsigned. */
const char *notification_body(struct arena *arena, const struct notification *existing,
                              const char *url, const char *secret, enum trigger_set set);
