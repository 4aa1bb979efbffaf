/* Reading bodies, and recognizing those that were sent to the wrong place. */
#include "body.h"

#include <string.h>

#include "tfbell/base/hash.h"

#define GZIP_MAGIC "\x1f\x8b"

#define USE_DRIFT "give plans to `tfbell drift --plan`, as `terraform show -json` prints them"

/* The first row whose keys are both there wins. */
static const struct shape {
    const char *keys[2];
    const char *what;
    const char *type;   /* the type of source that reads it, */
    const char *advice; /* or else what to do */
} shapes[] = {
    {{"task_result_callback_url"},
     "an HCP Terraform run task",
     .advice = "add tfbell as a notification, not as a run task"},
    {{"event_name", "run"}, "a Scalr webhook", .advice = "tfbell does not read those"},
    {{"jobId", "workspace"}, "a Terrakube notification", .advice = "tfbell does not read those"},
    {{"notifications", "payload_version"}, "an HCP Terraform notification", .type = "tfc"},
    {{"trigger_scope"}, "an HCP Terraform notification", .type = "tfc"},
    {{"change_request_url"}, "an HCP Terraform notification", .type = "tfc"},
    {{"Notifications", "PayloadVersion"}, "an OTF notification", .type = "tfc"},
    {{"format_version"}, "a Terraform plan or state", .advice = USE_DRIFT},
    {{"terraform_version"}, "a Terraform plan or state", .advice = USE_DRIFT},
    {{"@level", "type"}, "the output of `terraform plan -json`", .advice = USE_DRIFT},
    {{"@level", "@message"}, "a tfc-agent log", .advice = "give it to `tfbell agent --log`"},
    {{"involvedObject"}, "a Kubernetes event", .type = "kubernetes"},
    {{"regarding", "metadata"}, "a Kubernetes event", .type = "kubernetes"},
    {{"subscription", "message"}, "a Google Pub/Sub push", .type = "infra_manager"},
    {{"protoPayload"}, "a Google Cloud audit log entry", .type = "infra_manager"},
    {{"name", "stateDetail"},
     "an Infrastructure Manager resource",
     .advice = "send that service's audit log, through Pub/Sub"},
    {{"type", "data"}, "a Standard Webhooks event", .type = "agent"},
    {{"data"},
     "a JSON:API document, as from the HCP Terraform API",
     .advice = "it is no notification"},
    {{"errors"}, "an API's error document", .advice = "it is no notification"},
    {{"text"}, "a message for Slack or Teams", .advice = "make the notification a generic webhook"},
    {{"attachments"},
     "a message for Slack or Teams",
     .advice = "make the notification a generic webhook"},
};

static const struct shape *shape_of(const cJSON *body)
{
    if (cJSON_IsArray(body))
        body = body->child;
    for (size_t i = 0; i < COUNT_OF(shapes); i++) {
        const char *const *keys = shapes[i].keys;
        if (json_get(body, keys[0]) && (!keys[1] || json_get(body, keys[1])))
            return &shapes[i];
    }
    return NULL;
}

bool body_is_foreign(const struct source *source, const cJSON *body, struct error *error)
{
    const struct shape *shape = shape_of(body);
    if (!shape || text_equal(shape->type, source->type->name))
        return false;
    if (shape->type)
        error_set(error, "this looks like %s; it needs a source of type %s, not %s", shape->what,
                  shape->type, source->type->name);
    else
        error_set(error, "this looks like %s; %s", shape->what, shape->advice);
    return true;
}

enum source_result body_refuse(const struct source *source, const cJSON *body, const char *reason,
                               struct error *error)
{
    if (!body_is_foreign(source, body, error))
        error_set(error, "%s", reason);
    return SOURCE_REFUSED;
}

bool body_is_text(const struct http_request *request, struct error *error)
{
    if (request->body_length == 0)
        return error_set(error, "the body is empty");
    if (text_starts_with(request->body, GZIP_MAGIC))
        return error_set(error, "the body is compressed with gzip; turn compression off");
    return true;
}

static const char *name_text(const char *line)
{
    static const char *const levels[] = {"[TRACE] ", "[DEBUG] ", "[INFO] ", "[WARN] ", "[ERROR] "};
    if (line[strspn(line, " \t")] == '{' || text_starts_with(line, "[{"))
        return NULL;
    if (text_starts_with(line, "POST ") && strstr(line, " HTTP/"))
        return "a whole HTTP request; send only what follows its headers";
    if (text_starts_with(line, "payload="))
        return "a form; send the JSON itself";
    if (line[0] == '@')
        return "the name of a file; curl reads one with --data-binary @FILE";
    for (size_t i = 0; i < COUNT_OF(levels); i++)
        if (strstr(line, levels[i]))
            return "a tfc-agent log; give it to `tfbell agent --log`";
    return NULL;
}

/* Logs and the output of `terraform plan -json` are lines, and their first tells them apart. */
static void name_lines(const struct http_request *request, struct error *error)
{
    const char *line = arena_strndup(request->arena, request->body, strcspn(request->body, "\n"));
    const struct shape *shape = shape_of(json_try(request->arena, line, strlen(line)));
    if (shape)
        error_prefix(error, "the first line looks like %s, but the body must be one JSON value",
                     shape->what);
    else if (name_text(line))
        error_set(error, "not JSON: this looks like %s", name_text(line));
}

const cJSON *body_parse(const struct http_request *request, struct error *error)
{
    if (!body_is_text(request, error))
        return NULL;
    const cJSON *body = json_parse(request->arena, request->body, request->body_length, error);
    if (!body)
        name_lines(request, error);
    return body;
}

const char *body_digest(struct arena *arena, const cJSON *object, bool (*skip)(const char *key))
{
    struct buffer content = {0};
    const cJSON *member;
    cJSON_ArrayForEach (member, object)
        if (!skip || !skip(member->string))
            json_put_tree(&content, member->string, member);
    struct hash_text hash = hash_bytes(buffer_text(&content), content.length);
    buffer_free(&content);
    return arena_printf(arena, "content %s", hash.text);
}
