/* Source type `tfc`: the generic notifications of HCP Terraform, Terraform Enterprise and OTF.
 *
 * A run's triggers are in a list, `notifications`. Every other body is a single notification, with
 * its facts at the top or under `details`. `payload_version` tells none of them apart. */
#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "body.h"
#include "tfbell/base/hash.h"
#include "tfbell/base/timestamp.h"
#include "tfbell/gateway/tfc_api.h"
#include "tfbell/gateway/tfc_event.h"

#define ASCII_CASE_BIT 0x20
#define SIGNATURE_DIGITS 128
#define MAX_COUNT_DIGITS 15
#define MAX_NOTIFICATIONS 1000 /* in one body; so far there has always been one */

static bool tfc_authenticate(const struct source *source, const struct http_request *request,
                             int64_t now, struct error *error)
{
    (void)now; /* nothing that is signed says when it was sent */
    if (source->secrets.count == 0)
        return error_set(error, "this source has no secret, so it takes no webhooks");
    const char *header = pairs_get(&request->headers, "x-tfe-notification-signature");
    if (!header && pairs_get(&request->headers, "x-tfc-task-signature"))
        return error_set(error, "this is signed as a run task; add tfbell as a notification");
    if (!header)
        return error_set(error, "the " TFC_SIGNATURE_HEADER " header is missing");
    if (!*header)
        return error_set(error, "the " TFC_SIGNATURE_HEADER " header is empty: set the "
                                "notification's token to this source's secret");
    if (strlen(header) != SIGNATURE_DIGITS)
        return error_set(error,
                         "the signature is wrong: it must be an HMAC-SHA512 as %d hex digits",
                         SIGNATURE_DIGITS);

    char given[SIGNATURE_DIGITS + 1] = "";
    for (size_t i = 0; i < SIGNATURE_DIGITS; i++)
        given[i] = (char)tolower((unsigned char)header[i]);
    bool matches = false;
    for (size_t i = 0; i < source->secrets.count; i++)
        matches |= signature_equal(given, tfc_signature(request->arena, source->secrets.items[i],
                                                        request->body, request->body_length));
    return matches || error_set(error, "the signature is wrong: the notification's token is not "
                                       "this source's secret, or a proxy changed the body");
}

/* OTF writes `run_id` as `RunID`, so keys are compared without case and underscores. */
static bool is_key(const char *key, const char *name)
{
    for (; *name; name++) {
        if (tolower((unsigned char)*key) == *name)
            key++;
        else if (*name != '_')
            return false;
    }
    return !*key;
}

/* `name` must start with a small letter. Comparing that letter first saves most calls of is_key. */
static const cJSON *member_of(const cJSON *object, const char *name)
{
    const cJSON *at;
    cJSON_ArrayForEach (at, object)
        if (at->string && (*at->string | ASCII_CASE_BIT) == *name && is_key(at->string, name))
            return cJSON_IsNull(at) ? NULL : at;
    return NULL;
}

static const char *text_of(const cJSON *object, const char *name)
{
    return text_or(cJSON_GetStringValue(member_of(object, name)), NULL);
}

/* HashiCorp's own samples have numbers in quotes. */
static int64_t count_of(const cJSON *object, const char *name)
{
    const char *text = json_string(object, name);
    size_t digits = text ? strspn(text, DIGITS) : 0;
    if (text && !text[digits] && digits <= MAX_COUNT_DIGITS)
        return strtoll(text, NULL, 10);
    return json_int(object, name, COUNT_UNKNOWN);
}

static int64_t time_of(const char *text)
{
    int64_t time;
    return timestamp_parse(text, &time) ? time : 0;
}

/* One body being read. */
struct body_reading {
    struct arena *arena;
    const struct source *source;
    int64_t now;
    const cJSON *body;
    const cJSON *details;
    const char *digest;     /* of the content, once it was needed */
    struct tf_event common; /* what all its notifications share */
};

static const char *fact(const struct body_reading *reading, const char *name)
{
    return text_or(text_of(reading->details, name), text_of(reading->body, name));
}

/* The body of workspace:deleted is not documented, so `workspace: {name}` and `workspace: NAME`
 * do as well as `workspace_name`. */
static const char *name_of(const struct body_reading *reading, const char *thing, const char *key)
{
    const char *name = fact(reading, key);
    name = text_or(name, text_of(member_of(reading->details, thing), "name"));
    name = text_or(name, text_of(member_of(reading->body, thing), "name"));
    return text_or(name, fact(reading, thing));
}

static void read_common(struct body_reading *reading)
{
    struct tf_event *common = &reading->common;
    *common = tf_event_of(KIND_OTHER);
    common->organization = name_of(reading, "organization", "organization_name");
    common->project = name_of(reading, "project", "project_name");
    common->workspace = name_of(reading, "workspace", "workspace_name");
    common->run_id = text_or(fact(reading, "run_id"), fact(reading, "run_external_id"));
    common->actor = fact(reading, "run_created_by");
    common->message = fact(reading, "run_message");
    common->url =
        text_or(fact(reading, "run_url"),
                tfc_workspace_url(reading->arena, fact(reading, "notification_configuration_url"),
                                  common->organization, common->workspace));
    common->workspace_id = fact(reading, "workspace_id");
    /* Cuts the fields to size once, however many notifications will copy them. */
    tf_event_admit(reading->arena, common, reading->source->name, "", reading->now);
    common->time = 0; /* each notification has its own, or none */
}

static const char *identity_of(struct arena *arena, const struct tf_event *event, const char *id)
{
    return id ? arena_strdup(arena, HASH_OF(kind_names[event->kind], id, event->status).text)
              : NULL;
}

/* Each of these readers completes the event and gives its identity, or NULL if it has none. */

static const char *read_assessment(struct body_reading *reading, struct tf_event *event)
{
    const cJSON *result = member_of(reading->details, "new_assessment_result");
    event->time = time_of(text_of(result, "created_at"));
    event->url = text_or(tfc_workspace_url(reading->arena, text_of(result, "url"),
                                           event->organization, event->workspace),
                         event->url);

    if (event->kind != KIND_ASSESSMENT_FAILED) {
        int64_t drifted = count_of(result, "resources_drifted");
        int64_t failed = count_of(result, "checks_failed");
        if (drifted >= 0)
            event->counts[COUNT_DRIFTED] = drifted;
        /* Zero would say that all passed, but a check can also be errored or unknown. */
        if (failed > 0)
            event->counts[COUNT_CHECKS_FAILED] = failed;
        else if (event->kind != KIND_CHECK_FAILED &&
                 json_bool(result, "all_checks_succeeded", false))
            event->counts[COUNT_CHECKS_FAILED] = 0;
    }
    const char *id = event->assessment_id = text_of(result, "id");
    return id ? tfc_assessment_identity(reading->arena, id, event->kind) : NULL;
}

static const char *read_destroy_reminder(struct body_reading *reading, struct tf_event *event)
{
    int64_t due = time_of(fact(reading, "auto_destroy_at"));
    if (due > 0) {
        const char *when = arena_strdup(reading->arena, timestamp_format(due).text);
        pairs_set(reading->arena, &event->labels, "auto_destroy_at", when);
        event->title = arena_printf(reading->arena, "%s: due at %s",
                                    tf_event_headline(reading->arena, event), when);
    }
    /* The reminders at 24 and at 12 hours are the same body, and both are wanted. */
    return NULL;
}

static const char *read_destroy_result(struct body_reading *reading, struct tf_event *event)
{
    const char *trouble = fact(reading, "run_create_error_message");
    event->status = fact(reading, "run_status");
    event->message = text_or(trouble, event->message);
    enum kind outcome = tfc_run_kind(event->status, NULL, NULL);
    if (trouble || outcome == KIND_RUN_FAILED || outcome == KIND_RUN_POLICY_FAILED)
        event->severity = SEVERITY_ERROR;
    return identity_of(reading->arena, event, event->run_id);
}

static const char *read_deletion(struct body_reading *reading, struct tf_event *event)
{
    (void)event;
    const char *id = fact(reading, "workspace_id");
    return id ? tfc_deletion_identity(reading->arena, id) : NULL;
}

static const char *read_change_request(struct body_reading *reading, struct tf_event *event)
{
    const char *subject = fact(reading, "change_request_subject");
    const char *url = fact(reading, "change_request_url");
    event->url = text_or(url, event->url);
    event->message = text_or(fact(reading, "change_request_message"), event->message);
    event->actor = fact(reading, "change_request_created_by");
    event->time = time_of(fact(reading, "change_request_created_at"));
    if (subject)
        event->title = arena_printf(reading->arena, "%s: %s",
                                    tf_event_headline(reading->arena, event), subject);
    return identity_of(reading->arena, event, url);
}

/* The triggers that are not about a run's progress. */
static const struct topic {
    const char *trigger;
    enum kind kind;
    const char *(*read)(struct body_reading *, struct tf_event *);
} topics[] = {
    {"assessment:drifted", KIND_DRIFT_DETECTED, read_assessment},
    {"assessment:check_failure", KIND_CHECK_FAILED, read_assessment},
    {"assessment:failed", KIND_ASSESSMENT_FAILED, read_assessment},
    {"workspace:auto_destroy_reminder", KIND_WORKSPACE_DESTROY_REMINDER, read_destroy_reminder},
    {"workspace:auto_destroy_results", KIND_WORKSPACE_DESTROY_RESULT, read_destroy_result},
    {"workspace:auto_destroy_run_results", KIND_WORKSPACE_DESTROY_RESULT, read_destroy_result},
    {"workspace:deleted", KIND_WORKSPACE_DELETED, read_deletion},
    {"change_request:created", KIND_CHANGE_REQUEST_CREATED, read_change_request},
    {"team:change_request", KIND_CHANGE_REQUEST_CREATED, read_change_request},
};

static const struct topic *topic_of(const char *trigger)
{
    for (size_t i = 0; i < COUNT_OF(topics); i++)
        if (trigger && strcasecmp(topics[i].trigger, trigger) == 0)
            return &topics[i];
    return NULL;
}

static const char *trigger_of(const cJSON *entry)
{
    return text_or(text_of(entry, "trigger"), text_of(entry, "trigger_type"));
}

static bool is_configuration(const char *key)
{
    return is_key(key, "notification_configuration_id") ||
           is_key(key, "notification_configuration_url");
}

/* One happening arrives once for each configuration that covers its workspace. */
static const char *identity_by_content(struct body_reading *reading, const cJSON *entry)
{
    if (!reading->digest)
        reading->digest = body_digest(reading->arena, reading->body, is_configuration);
    if (entry == reading->body)
        return reading->digest;
    return arena_printf(reading->arena, "%s %s", reading->digest,
                        body_digest(reading->arena, entry, NULL));
}

/* `entry` is one of `notifications`, or else the body itself. */
static struct tf_event read_entry(struct body_reading *reading, const cJSON *entry)
{
    struct tf_event event = reading->common;
    event.trigger = text_one_line(reading->arena, trigger_of(entry));
    event.status = text_one_line(reading->arena, text_of(entry, "run_status"));
    event.time = time_of(text_of(entry, "run_updated_at"));
    event.actor = text_or(text_of(entry, "run_updated_by"), event.actor);

    /* A change request's body names no trigger. */
    const struct topic *topic = topic_of(
        !event.trigger && entry == reading->body ? "change_request:created" : event.trigger);
    event.kind = topic ? topic->kind
                       : tfc_run_kind(event.status, event.trigger, text_of(entry, "trigger_type"));
    event.severity = kind_severity(event.kind);
    /* "Run Errored" or "Drift Detected" would only repeat the title. */
    const char *caption = text_of(entry, "message");
    if (caption && !kind_is_run(event.kind) && strcasecmp(caption, kind_headline(event.kind)) != 0)
        event.message = text_or(event.message, caption);

    const char *identity = topic          ? topic->read(reading, &event)
                           : event.run_id ? tfc_run_identity(reading->arena, &event)
                                          : NULL;
    /* The run may turn out not to wait yet, and its real wait must then be no duplicate. */
    if (identity && tfc_settings_of(reading->source) && tfc_run_may_not_wait(&event))
        identity = arena_printf(reading->arena, "%s %s", identity, event.trigger);
    event.anonymous = !identity;
    if (event.anonymous)
        identity = identity_by_content(reading, entry);
    tf_event_admit(reading->arena, &event, reading->source->name, identity, reading->now);
    return event;
}

static bool check_entries(const cJSON *entries, struct error *error)
{
    int count = cJSON_IsArray(entries) ? cJSON_GetArraySize(entries) : 0;
    if (count < 1 || count > MAX_NOTIFICATIONS)
        return error_set(error, "\"notifications\" must be a list of 1 to %d entries",
                         MAX_NOTIFICATIONS);
    const cJSON *entry;
    cJSON_ArrayForEach (entry, entries)
        if (!trigger_of(entry) && !text_of(entry, "run_status"))
            return error_set(error,
                             "each of \"notifications\" needs a \"trigger\" or a \"run_status\"");
    return true;
}

static void add_entry(struct body_reading *reading, const cJSON *entry, struct tf_events *events,
                      struct error *error)
{
    if (text_equal(trigger_of(entry), "verification"))
        error_set(error, "verification request");
    else
        *ARRAY_ADD(reading->arena, events) = read_entry(reading, entry);
}

static enum source_result tfc_parse(const struct source *source, const struct http_request *request,
                                    int64_t now, struct tf_events *events, struct error *error)
{
    const cJSON *body = body_parse(request, error);
    if (!body)
        return SOURCE_REFUSED;
    const cJSON *entries = member_of(body, "notifications");
    if (!entries && !text_of(body, "trigger") && !text_of(body, "change_request_url"))
        return body_refuse(source, body,
                           "this is no HCP Terraform notification: that is an object with "
                           "\"notifications\" or \"trigger\"",
                           error);
    if (entries && !check_entries(entries, error))
        return SOURCE_REFUSED;

    struct body_reading reading = {.arena = request->arena,
                                   .source = source,
                                   .now = now,
                                   .body = body,
                                   .details = member_of(body, "details")};
    read_common(&reading);
    if (!entries)
        add_entry(&reading, body, events, error);
    const cJSON *entry;
    cJSON_ArrayForEach (entry, entries)
        add_entry(&reading, entry, events, error);
    return SOURCE_ACCEPTED;
}

const struct source_type source_tfc = {
    .name = "tfc",
    .speaker = SPEAKER_TFC,
    .options = tfc_options,
    .settings_size = sizeof(struct tfc_settings),
    .validate = tfc_settings_validate,
    .authenticate = tfc_authenticate,
    .parse = tfc_parse,
};
