/* Events as JSON to any URL, signed as standardwebhooks.com describes. */
#include <inttypes.h>
#include <string.h>

#include "outcome.h"
#include "outline.h"
#include "request.h"
#include "tfbell/gateway/signature.h"

/* A list of events stays under what another tfbell accepts, 1 MiB. */
#define MAX_LIST_BYTES 1000000
#define HEADER_NAME LETTERS_AND_DIGITS "!#$%&'*+-.^_`|~"

struct webhook_settings {
    const char *url;
    struct strings secrets;
    struct pairs headers;
};

static const struct option_spec options[] = {
    {OPTION("url", URL, struct webhook_settings, url), .flags = OPTION_REQUIRED | OPTION_SECRET,
     .help = "Where to post."},
    {OPTION("secret", STRINGS, struct webhook_settings, secrets), .flags = OPTION_SECRET,
     .help = "Signs each request; a list gives one signature for each, for rotation."},
    {OPTION("headers", PAIRS, struct webhook_settings, headers), .flags = OPTION_SECRET,
     .help = "More request headers, such as Authorization."},
    {0},
};

static bool is_reserved(const char *name)
{
    static const char *const reserved[] = {"webhook-id",
                                           "webhook-timestamp",
                                           "webhook-signature",
                                           "content-type",
                                           "content-length",
                                           "transfer-encoding",
                                           NULL};
    return text_index(name, reserved) >= 0;
}

static void validate(struct option_reader *reader, const struct node *map,
                     struct destination *destination)
{
    const struct webhook_settings *settings = destination->settings;
    const struct node *headers = node_get(map, "headers");
    for (size_t i = 0; i < settings->headers.count; i++) {
        const struct pair *header = &settings->headers.items[i];
        const struct node *value = node_get(headers, header->name);
        struct position at = (value ? value : headers)->at;
        bool is_redundant = strcasecmp(header->name, "content-type") == 0 &&
                            text_starts_with(header->value, "application/json");
        if (!*header->name || header->name[strspn(header->name, HEADER_NAME)])
            diagnose(reader->diagnostics, at, "\"%s\" is not a header name", header->name);
        else if (is_reserved(header->name) && !is_redundant)
            diagnose(reader->diagnostics, at, "tfbell sets the header \"%s\" itself", header->name);
        else if (strpbrk(header->value, "\r\n"))
            diagnose(reader->diagnostics, at, "the header \"%s\" has a line break in its value",
                     header->name);
    }
}

static void put_members(struct buffer *out, const char *key, const struct notice *notice)
{
    json_open(out, key, '{');
    json_put_int(out, "total", notice->total);
    json_open(out, "events", '[');
    for (size_t i = 0; i < notice->members.count; i++) {
        size_t before = out->length;
        tf_event_write(out, NULL, &notice->members.items[i].event);
        if (out->length > MAX_LIST_BYTES) {
            buffer_truncate(out, before);
            break;
        }
    }
    json_close(out, ']');
    json_close(out, '}');
}

static void put_body(struct arena *arena, struct buffer *out, const struct notice *notice)
{
    bool is_digest = notice->form == NOTICE_DIGEST || notice->form == NOTICE_SUMMARY;
    json_open(out, NULL, '{');
    json_put_string(out, "type", is_digest ? "digest" : kind_names[notice->event.kind]);
    json_put_time(out, "timestamp", notice->event.time);
    if (is_digest) {
        put_members(out, "data", notice);
    } else {
        struct tf_event event = outline_event(arena, notice);
        tf_event_write(out, "data", &event);
        if (notice->total > 0)
            put_members(out, "members", notice);
    }

    json_put_optional(out, "runbook", notice->runbook);
    json_put_optional(out, "note", notice->note);
    json_put_optional(out, "status_url", outline_status_url(arena, notice));
    if (notice->test)
        json_put_bool(out, "test", true);
    if (notice->form == NOTICE_REMINDER)
        json_put_bool(out, "reminder", true);
    if (notice->instead_of) {
        json_open(out, "fallback", '{');
        json_put_string(out, "instead_of", notice->instead_of);
        json_put_string(out, "reason", notice->reason);
        json_close(out, '}');
    }
    json_close(out, '}');
}

static struct outbound render(struct attempt *attempt)
{
    const struct webhook_settings *settings = attempt->destination->settings;
    struct arena *arena = attempt->arena;
    struct buffer body = {0};
    put_body(arena, &body, attempt->notice);
    struct outbound outbound = request_json(arena, settings->url, &body);

    struct pairs *headers = &outbound.http.headers;
    const char *id = attempt->notice->id;
    const char *timestamp = arena_printf(arena, "%" PRId64, attempt->now / SECOND);
    pairs_set(arena, headers, "webhook-id", id);
    pairs_set(arena, headers, "webhook-timestamp", timestamp);
    if (settings->secrets.count)
        pairs_set(arena, headers, "webhook-signature",
                  signature_header(arena, &settings->secrets, id, timestamp, outbound.http.body));
    for (size_t i = 0; i < settings->headers.count; i++)
        if (!is_reserved(settings->headers.items[i].name))
            *ARRAY_ADD(arena, headers) = settings->headers.items[i];
    return outbound;
}

const struct destination_type destination_webhook = {
    .name = "webhook",
    .options = options,
    .settings_size = sizeof(struct webhook_settings),
    .drops_repeats = true,
    .rate = "off",
    .concurrency = "128",
    .collapse = "off",
    .timeout = "15s",
    .validate = validate,
    .render = render,
    .judge = outcome_of_http,
};
