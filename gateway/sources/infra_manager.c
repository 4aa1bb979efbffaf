/* Source type `infra_manager`: the audit log of Google Cloud's Infrastructure Manager, pushed by
 * Pub/Sub. Built from Google's schemas; no real entry of that service has been seen.
 *
 * Pub/Sub sends again for days whatever is refused, so a push that is of no use is only ignored. */
#include <string.h>

#include "body.h"
#include "oidc.h"
#include "tfbell/base/hash.h"
#include "tfbell/base/timestamp.h"

#define SERVICE "config.googleapis.com"

/* The source's settings are the section itself. */
static const struct option_spec options[] = {
    {.name = "oidc",
     .type = OPTION_SECTION,
     .section = oidc_options,
     .help = "Accepts pushes that carry an OIDC token of this service account."},
    {0},
};

static void validate(struct option_reader *reader, const struct node *map, struct source *source)
{
    (void)reader, (void)map;
    source->needs_no_secret = ((const struct oidc_settings *)source->settings)->audience != NULL;
}

static bool infra_authenticate(const struct source *source, const struct http_request *request,
                               int64_t now, struct error *error)
{
    (void)now;
    const char *token = pairs_get(&request->query, "token");
    if (source->secrets.count == 0)
        return error_set(
            error, "the OIDC token is missing: turn on authentication in the push subscription");
    if (!token)
        return error_set(error, "the token is missing: end the push endpoint in ?token=SECRET");
    return bearer_is_secret(source, token) ||
           error_set(error, "the URL's token is not this source's secret; is it percent-encoded?");
}

/* Where there is no OIDC token to judge, infra_authenticate's reason stands. */
static bool infra_name_key(const struct source *source, const struct http_request *request,
                           int64_t now, struct key_name *key, struct error *error)
{
    const struct oidc_settings *settings = source->settings;
    const char *token = bearer_token(request);
    return token && settings->audience &&
           oidc_check_claims(request->arena, settings, token, now, key, error);
}

/* One part of a name such as projects/P/locations/L/deployments/D, or NULL. */
static const char *part_of(struct arena *arena, const char *name, const char *collection)
{
    for (const char *at = name; at && *at;) {
        const char *id = strchr(at, '/');
        if (!id)
            return NULL;
        id++;
        size_t length = strcspn(id, "/");
        if (text_starts_with(at, collection) && at + strlen(collection) + 1 == id)
            return length ? arena_strndup(arena, id, length) : NULL;
        at = id + length + (id[length] == '/');
    }
    return NULL;
}

static const char *deployment_of(struct arena *arena, const cJSON *call)
{
    const char *name = part_of(arena, json_string(call, "resourceName"), "deployments");
    /* A creation may be logged against the location that the deployment is to be in. */
    name = text_or(
        name, part_of(arena, json_string(json_object(call, "response"), "name"), "deployments"));
    return text_or(name, json_string(json_object(call, "request"), "deploymentId"));
}

/* Only the last entry of an operation can say that it worked. */
static enum kind kind_of(const cJSON *entry, const cJSON *call, const char *method)
{
    bool is_last = json_bool(json_object(entry, "operation"), "last", false);
    bool left_failed = text_equal(json_string(json_object(call, "response"), "state"), "FAILED");
    if (json_int(json_object(call, "status"), "code", 0) != 0 ||
        text_equal(json_string(entry, "severity"), "ERROR") || (is_last && left_failed))
        return KIND_DEPLOYMENT_FAILED;
    if (!is_last)
        return KIND_DEPLOYMENT_STARTED;
    return text_ends_with(method, ".DeleteDeployment") ? KIND_DEPLOYMENT_DELETED
                                                       : KIND_DEPLOYMENT_APPLIED;
}

/* The entry in the Logs Explorer. */
static const char *link_to(struct arena *arena, const char *insert_id, const struct tf_event *event)
{
    if (!insert_id || !event->project || event->time <= 0)
        return NULL;
    struct buffer url = {0};
    buffer_add(&url, "https://console.cloud.google.com/logs/query;query=");
    text_add_percent_encoded(&url, arena_printf(arena, "insertId=\"%s\"", insert_id));
    buffer_printf(&url, ";cursorTimestamp=%s?project=", timestamp_format(event->time).text);
    text_add_percent_encoded(&url, event->project);
    return buffer_finish(&url, arena);
}

static bool read_entry(struct arena *arena, const cJSON *entry, struct tf_event *event,
                       struct error *error)
{
    const cJSON *call = json_object(entry, "protoPayload");
    const char *method = text_or(json_string(call, "methodName"), "");
    const char *resource = json_string(call, "resourceName");
    if (!call)
        return error_set(error, "the message is no audit log entry");
    if (!text_equal(json_string(call, "serviceName"), SERVICE))
        return error_set(error, "the entry is from another service than " SERVICE);
    if (!text_ends_with(method, ".CreateDeployment") &&
        !text_ends_with(method, ".UpdateDeployment") &&
        !text_ends_with(method, ".DeleteDeployment"))
        return error_set(error,
                         "the entry is not about creating, updating or deleting a deployment");

    *event = tf_event_of(kind_of(entry, call, method));
    event->workspace = deployment_of(arena, call);
    if (!event->workspace)
        return error_set(error, "the entry names no deployment");
    const cJSON *labels = json_object(json_object(entry, "resource"), "labels");
    event->project =
        text_or(json_string(labels, "project_id"), part_of(arena, resource, "projects"));
    /* Problems are kept by organization and workspace. Without this, a success in one project would
     * resolve the failure of its namesake in another. */
    event->organization = event->project;
    event->trigger = method;
    event->status = json_string(json_object(call, "response"), "state");
    event->actor = json_string(json_object(call, "authenticationInfo"), "principalEmail");
    event->message = text_or(json_string(json_object(call, "status"), "message"),
                             json_string(json_object(call, "response"), "stateDetail"));
    if (!timestamp_parse(json_string(entry, "timestamp"), &event->time))
        event->time = 0;
    event->url = link_to(arena, json_string(entry, "insertId"), event);
    pairs_set(arena, &event->labels, "location", part_of(arena, resource, "locations"));
    return true;
}

static const cJSON *unwrap(struct arena *arena, const cJSON *message, struct error *error)
{
    const char *data = text_or(json_string(message, "data"), "");
    struct buffer bytes = {0};
    const cJSON *entry = NULL;
    if (!base64_decode(&bytes, data, strlen(data)))
        error_set(error, "not base64");
    else
        entry = json_parse(arena, buffer_text(&bytes), bytes.length, error);
    buffer_free(&bytes);
    if (!entry)
        error_prefix(error, "the message's data");
    return entry;
}

static enum source_result infra_parse(const struct source *source,
                                      const struct http_request *request, int64_t now,
                                      struct tf_events *events, struct error *error)
{
    struct arena *arena = request->arena;
    const cJSON *body = body_parse(request, error);
    if (!body)
        return SOURCE_REFUSED;
    /* A subscription can be set to push the entry without its envelope. */
    const cJSON *message = json_object(body, "message");
    if (!message && !json_get(body, "protoPayload") && !json_get(body, "logName"))
        return body_refuse(source, body,
                           "this is no Pub/Sub push: that is an object with a \"message\"", error);

    const cJSON *entry = message ? unwrap(arena, message, error) : body;
    struct tf_event event = {0};
    if (!entry || !read_entry(arena, entry, &event, error))
        return SOURCE_IGNORED;

    /* An insertId is unique only within its project and timestamp. */
    const char *insert_id = json_string(entry, "insertId");
    struct hash_text identity = HASH_OF(insert_id, json_string(entry, "timestamp"), event.project,
                                        event.workspace, kind_names[event.kind]);
    event.anonymous = !insert_id;
    tf_event_admit(arena, &event, source->name,
                   event.anonymous ? body_digest(arena, entry, NULL) : identity.text, now);
    *ARRAY_ADD(arena, events) = event;
    return SOURCE_ACCEPTED;
}

const struct source_type source_infra_manager = {
    .name = "infra_manager",
    .options = options,
    .settings_size = sizeof(struct oidc_settings),
    .validate = validate,
    .authenticate = infra_authenticate,
    .name_key = infra_name_key,
    .is_signed_by = oidc_is_signed_by,
    .parse = infra_parse,
};
