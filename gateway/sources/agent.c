/* Source type `agent`: tfbell's own events, from its commands, from another gateway's `webhook`
 * destination, or from a line of curl. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "body.h"
#include "tfbell/base/hash.h"
#include "tfbell/base/timestamp.h"
#include "tfbell/gateway/signature.h"

#define MAX_SKEW_SECONDS 300 /* as in Standard Webhooks' reference libraries */
#define MAX_DIGEST_EVENTS 10000

static const struct option_spec options[] = {
    {OPTION("stale_after", DURATION, struct source, stale_after), .preset = "off", .min = SECOND,
     .flags = OPTION_MAY_BE_OFF,
     .help = "How long a workspace that has had a drift check may go without the next."},
    {0},
};

static const char *header_of(const struct http_request *request, const char *name)
{
    return text_or(pairs_get(&request->headers, name), NULL);
}

static bool is_recent(const char *timestamp, int64_t now, struct error *error)
{
    size_t digits = strspn(timestamp, DIGITS);
    if (timestamp[digits] || digits > 11)
        return error_set(error, "webhook-timestamp must be in seconds since 1970");
    int64_t age = now / SECOND - strtoll(timestamp, NULL, 10);
    if (llabs(age) > MAX_SKEW_SECONDS)
        return error_set(error,
                         "webhook-timestamp is more than %d minutes %s; are both clocks right?",
                         MAX_SKEW_SECONDS / 60, age > 0 ? "old" : "in the future");
    return true;
}

/* Both are lists with spaces between, since either side may be rotating its secret. */
static bool share_a_signature(struct arena *arena, const char *given, const char *expected)
{
    bool matches = false;
    char *ours = arena_strdup(arena, expected);
    for (const char *our; (our = strsep(&ours, " "));) {
        char *theirs = arena_strdup(arena, given);
        for (const char *their; *our && (their = strsep(&theirs, " "));)
            matches |= signature_equal(their, our);
    }
    return matches;
}

static bool is_signed(const struct source *source, const struct http_request *request, int64_t now,
                      struct error *error)
{
    const char *id = header_of(request, "webhook-id");
    const char *timestamp = header_of(request, "webhook-timestamp");
    if (!id || !timestamp)
        return error_set(error, "a signature needs the headers webhook-id and webhook-timestamp");
    if (!is_recent(timestamp, now, error))
        return false;

    /* The signature is taken up to the first NUL, so nothing may hide behind one. */
    struct arena *arena = request->arena;
    if (strlen(request->body) != request->body_length)
        return error_set(error, "a signed body must be UTF-8, with no NUL in it");
    const char *expected = signature_header(arena, &source->secrets, id, timestamp, request->body);
    return share_a_signature(arena, header_of(request, "webhook-signature"), expected) ||
           error_set(error,
                     "the signature is wrong: the sender's secret is not this source's, or a "
                     "proxy changed the body");
}

static bool agent_authenticate(const struct source *source, const struct http_request *request,
                               int64_t now, struct error *error)
{
    if (bearer_authenticate(source, request, now, error))
        return true;
    if (header_of(request, "webhook-signature"))
        return is_signed(source, request, now, error);
    if (header_of(request, "x-tfe-notification-signature"))
        return error_set(error,
                         "this is signed as HCP Terraform does, which needs a source of type tfc");
    if (!bearer_token(request))
        error_set(error, "the signature is missing: send webhook-signature, or \"Authorization: "
                         "Bearer SECRET\"");
    return false;
}

/* A shallow copy of `data` with only what is the sender's to say. The kind comes from `type`. */
static const cJSON *fields_of(struct arena *arena, const cJSON *data)
{
    cJSON *fields = ARENA_NEW(arena, cJSON);
    fields->type = cJSON_Object;
    cJSON **link = &fields->child;
    const cJSON *member;
    cJSON_ArrayForEach (member, data) {
        const char *key = member->string;
        if (TEXT_IS_ONE_OF(key, "kind", "source", "problem", "resolves"))
            continue;
        *link = ARENA_NEW(arena, cJSON);
        **link = *member;
        link = &(*link)->next;
        *link = NULL;
    }
    return fields;
}

/* What is known of an event before its `data` is read. */
struct wrapping {
    const char *type;
    int64_t time;
    const char *delivery; /* the identity to fall back on; may be NULL */
};

static bool add_event(const struct source *source, struct arena *arena,
                      const struct wrapping *wrapping, const cJSON *data, int64_t now,
                      struct tf_events *events, struct error *error)
{
    if (data && !cJSON_IsObject(data))
        return error_set(error, "it must be an object");
    enum kind kind;
    bool is_known = kind_from_name(wrapping->type, &kind);
    struct tf_event event = tf_event_of(is_known ? kind : KIND_OTHER);
    event.time = wrapping->time;
    const cJSON *fields = fields_of(arena, data);
    if (!tf_event_read(arena, fields, &event, error))
        return false;
    event.team = NULL;
    if (!is_known)
        event.trigger = wrapping->type;

    event.anonymous = !event.id && !wrapping->delivery;
    struct hash_text identity =
        event.anonymous ? HASH_OF(wrapping->type, arena_printf(arena, "%" PRId64, wrapping->time),
                                  body_digest(arena, fields, NULL))
                        : HASH_OF(text_or(event.id, wrapping->delivery));
    tf_event_admit(arena, &event, source->name, identity.text, now);
    *ARRAY_ADD(arena, events) = event;
    return true;
}

static bool add_digest(const struct source *source, struct arena *arena,
                       const struct wrapping *wrapping, const cJSON *data, int64_t now,
                       struct tf_events *events, struct error *error)
{
    const cJSON *members = json_array(data, "events"), *member;
    if (!members || cJSON_GetArraySize(members) > MAX_DIGEST_EVENTS)
        return error_set(error, "a digest needs \"events\", a list of at most %d",
                         MAX_DIGEST_EVENTS);
    size_t number = 0;
    cJSON_ArrayForEach (member, members) {
        struct wrapping own = {.type = json_string(member, "kind"), .time = wrapping->time};
        number++;
        if (wrapping->delivery)
            own.delivery = arena_printf(arena, "%s %zu", HASH_OF(wrapping->delivery).text, number);
        if (!own.type)
            return error_set(error, "event %zu has no \"kind\"", number);
        if (!add_event(source, arena, &own, member, now, events, error))
            return error_prefix(error, "event %zu", number);
    }
    return true;
}

static enum source_result agent_parse(const struct source *source,
                                      const struct http_request *request, int64_t now,
                                      struct tf_events *events, struct error *error)
{
    struct arena *arena = request->arena;
    const cJSON *body = body_parse(request, error);
    if (!body)
        return SOURCE_REFUSED;
    struct wrapping wrapping = {
        .type = text_or(text_one_line(arena, json_string(body, "type")), NULL),
        .delivery = header_of(request, "webhook-id"),
    };
    if (!wrapping.type)
        return body_refuse(
            source, body,
            "the body must be an object with a \"type\", such as {\"type\": \"run.failed\"}",
            error);
    /* A Kubernetes event has a "type" too, and must not pass for one of ours. */
    if (!json_get(body, "data") && body_is_foreign(source, body, error))
        return SOURCE_REFUSED;
    if (json_get(body, "timestamp") &&
        !timestamp_parse(json_string(body, "timestamp"), &wrapping.time)) {
        error_set(
            error,
            "\"timestamp\" must be an RFC 3339 time with its zone, such as 2024-05-06T07:08:09Z");
        return SOURCE_REFUSED;
    }

    const cJSON *data = json_get(body, "data");
    if (text_equal(wrapping.type, "digest")
            ? add_digest(source, arena, &wrapping, data, now, events, error)
            : add_event(source, arena, &wrapping, data, now, events, error))
        return SOURCE_ACCEPTED;
    error_prefix(error, "in \"data\"");
    return SOURCE_REFUSED;
}

const struct source_type source_agent = {
    .name = "agent",
    .speaker = SPEAKER_USER,
    .options = options,
    .authenticate = agent_authenticate,
    .parse = agent_parse,
};
