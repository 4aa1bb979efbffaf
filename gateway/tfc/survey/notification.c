/* Notification configurations and their triggers. */
#include "tfbell/gateway/notification.h"

#include <stdlib.h>
#include <string.h>

static const struct trigger {
    const char *name;
    enum trigger_set set;
    const char *part_of; /* the older trigger that was split into this and others */
} triggers[] = {
    {"run:created", TRIGGERS_RUNS, NULL},
    {"run:planning", TRIGGERS_RUNS, NULL},
    {"run:needs_attention", TRIGGERS_RUNS, NULL},
    {"run:applying", TRIGGERS_RUNS, NULL},
    {"run:completed", TRIGGERS_RUNS, NULL},
    {"run:errored", TRIGGERS_RUNS, NULL},
    {"assessment:drifted", TRIGGERS_DRIFT, NULL},
    {"assessment:failed", TRIGGERS_DRIFT, NULL},
    {"assessment:check_failure", TRIGGERS_CHECKS, NULL},
    {"workspace:auto_destroy_reminder", TRIGGERS_AUTO_DESTROY, NULL},
    {"workspace:auto_destroy_run_results", TRIGGERS_AUTO_DESTROY, NULL},
    {"workspace:deleted", TRIGGERS_DELETION, NULL},
    {"run:pending_apply_approval", TRIGGERS_GRANULAR, "run:needs_attention"},
    {"run:cost_estimated", TRIGGERS_GRANULAR, "run:needs_attention"},
    {"run:policy_override_required", TRIGGERS_GRANULAR, "run:needs_attention"},
    {"run:policies_checked", TRIGGERS_GRANULAR, "run:needs_attention"},
    {"run:run_errored", TRIGGERS_GRANULAR, "run:errored"},
    {"run:run_canceled", TRIGGERS_GRANULAR, "run:errored"},
    {"run:policy_soft_failed", TRIGGERS_GRANULAR, "run:errored"},
};

/* The reference calls `successful` a boolean, and its samples have strings for it and `code`. */
static const char *read_failure(struct arena *arena, const cJSON *attributes)
{
    const cJSON *responses = json_array(attributes, "delivery-responses");
    const cJSON *latest = cJSON_GetArrayItem(responses, cJSON_GetArraySize(responses) - 1);
    if (json_bool(latest, "successful", !text_equal(json_string(latest, "successful"), "false")))
        return NULL;
    int64_t code =
        json_int(latest, "code", strtol(text_or(json_string(latest, "code"), "0"), NULL, 10));
    return code > 0 && code < 1000 ? arena_printf(arena, "was answered %d", (int)code)
                                   : "got no answer";
}

struct notification notification_read(struct arena *arena, const cJSON *resource)
{
    const cJSON *attributes = tfc_attributes(resource);
    struct notification notification = {
        .id = arena_strdup(arena, text_or(tfc_id(resource), "")),
        .name = arena_strdup(arena, tfc_string(resource, "name")),
        .url = arena_strdup(arena, tfc_string(resource, "url")),
        .generic = text_equal(tfc_string(resource, "destination-type"), "generic"),
        .enabled = tfc_flag(resource, "enabled"),
        .triggers = json_strings(arena, attributes, "triggers"),
        .failure = read_failure(arena, attributes),
    };
    for (size_t i = 0; i < notification.triggers.count; i++)
        notification.triggers.items[i] = arena_strdup(arena, notification.triggers.items[i]);
    return notification;
}

bool notification_covers(const struct notification *notification, const char *trigger)
{
    const struct strings *has = &notification->triggers;
    size_t parts = 0, parts_had = 0;
    for (size_t i = 0; i < COUNT_OF(triggers); i++) {
        if (text_equal(triggers[i].part_of, trigger)) {
            parts++;
            parts_had += strings_contain(has, triggers[i].name);
        } else if (triggers[i].part_of && text_equal(triggers[i].name, trigger) &&
                   strings_contain(has, triggers[i].part_of)) {
            return true;
        }
    }
    return strings_contain(has, trigger) || (parts > 0 && parts_had == parts);
}

struct strings notification_lacks(struct arena *arena, const struct notification *notification,
                                  enum trigger_set set)
{
    struct strings lacked = {0};
    for (size_t i = 0; i < COUNT_OF(triggers); i++)
        if (triggers[i].set >= set &&
            !(notification && notification_covers(notification, triggers[i].name)))
            strings_add(arena, &lacked, triggers[i].name);
    return lacked;
}

bool notification_url_is_of(const char *url, const char *source)
{
    struct arena *arena = arena_new();
    bool is = url && text_ends_with(arena_strndup(arena, url, strcspn(url, "?#")),
                                    arena_printf(arena, "/hooks/%s", source));
    arena_free(arena);
    return is;
}

const char *notification_list_path(struct arena *arena, bool of_project, const char *id)
{
    return tfc_path(arena, "/%s/%s/notification-configurations",
                    of_project ? "projects" : "workspaces", id);
}

const char *notification_body(struct arena *arena, const struct notification *existing,
                              const char *url, const char *secret, enum trigger_set set)
{
    struct strings wanted = notification_lacks(arena, existing, set);
    for (size_t i = 0; existing && i < existing->triggers.count; i++)
        strings_add(arena, &wanted, existing->triggers.items[i]);

    struct buffer out = {0};
    json_open(&out, NULL, '{');
    json_open(&out, "data", '{');
    json_put_optional(&out, "id", existing ? existing->id : NULL);
    json_put_string(&out, "type", "notification-configurations");
    json_open(&out, "attributes", '{');
    if (!existing) {
        json_put_string(&out, "name", NOTIFICATION_NAME);
        json_put_string(&out, "destination-type", "generic");
    }
    json_put_bool(&out, "enabled", true);
    json_put_string(&out, "url", url);
    json_put_optional(&out, "token", secret);
    json_put_strings(&out, "triggers", &wanted);
    json_close(&out, '}');
    json_close(&out, '}');
    json_close(&out, '}');
    return buffer_finish(&out, arena);
}
