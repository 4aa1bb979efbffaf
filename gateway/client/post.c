/* Posting to a gateway from a command. The secret comes from the environment or a file, since
 * anyone on the machine can read a command line. */
#include "post.h"

#include <event2/event.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "tfbell/base/encoding.h"
#include "tfbell/base/timestamp.h"
#include "tfbell/gateway/file.h"
#include "tfbell/gateway/signature.h"
#include "tfbell/gateway/tfc_event.h"

#define MAX_SECRET_FILE 65536
#define SECRET_FILE_PATIENCE (3 * SECOND) /* it may be a pipe, and an agent waits to start */

static const char *variable(struct arena *arena, const char *name)
{
    return arena_strdup(arena, text_or(getenv(name), NULL));
}

const char *post_url(const struct invocation *invocation)
{
    const char *url = text_or(command_flag(invocation, "url"), getenv("TFBELL_URL"));
    return text_or(text_one_line(invocation->arena, url), NULL);
}

/* What an editor adds around the secret is no part of it. */
static const char *secret_in(struct arena *arena, const struct buffer *file)
{
    struct buffer text = {0};
    encoding_to_utf8(&text, file->data, file->length);
    while (text.length > 0 && strchr("\r\n", text.data[text.length - 1]))
        buffer_truncate(&text, text.length - 1);
    return buffer_finish(&text, arena);
}

static bool read_secret_file(struct arena *arena, const char *path, const char **secret,
                             struct error *error)
{
    struct buffer file = {0};
    bool good = file_read_within(path, MAX_SECRET_FILE, SECRET_FILE_PATIENCE, &file, error);
    *secret = secret_in(arena, &file);
    buffer_free(&file);
    if (!good)
        return error_prefix(error, "TFBELL_SECRET_FILE");
    return **secret || error_set(error, "TFBELL_SECRET_FILE: %s is empty", path);
}

bool post_target_read(const struct invocation *invocation, struct post_target *target,
                      struct error *error)
{
    struct arena *arena = invocation->arena;
    *target = (struct post_target){
        .url = post_url(invocation),
        .secret = variable(arena, "TFBELL_SECRET"),
        .ca_file = variable(arena, "TFBELL_CA_FILE"),
    };
    if (!target->url)
        return error_set(error, "no URL: give --url or set TFBELL_URL");
    if (!text_is_web_url(target->url))
        return error_set(error,
                         "the URL must be whole, such as https://tfbell.example.com/hooks/NAME");

    struct stat status;
    if (target->ca_file && stat(target->ca_file, &status) == 0 && !S_ISREG(status.st_mode))
        return error_set(error, "TFBELL_CA_FILE must name a regular file");

    const char *path = variable(arena, "TFBELL_SECRET_FILE");
    if (path && target->secret)
        return error_set(error, "both TFBELL_SECRET and TFBELL_SECRET_FILE are set; unset one");
    return !path || read_secret_file(arena, path, &target->secret, error);
}

static struct http_call call_to(struct arena *arena, const struct post_target *target,
                                const char *body, size_t length)
{
    struct http_call call = {.url = target->url, .body = body, .body_length = length};
    pairs_set(arena, &call.headers, "Content-Type", "application/json");
    return call;
}

struct http_call post_as_tfc(struct arena *arena, const struct post_target *target,
                             const char *body, size_t length)
{
    struct http_call call = call_to(arena, target, body, length);
    if (target->secret)
        pairs_set(arena, &call.headers, TFC_SIGNATURE_HEADER,
                  tfc_signature(arena, target->secret, body, length));
    return call;
}

struct http_call post_as_webhook(struct arena *arena, const struct post_target *target,
                                 const char *id, const char *body, int64_t now)
{
    struct http_call call = call_to(arena, target, body, strlen(body));
    const char *timestamp = arena_printf(arena, "%" PRId64, now / SECOND);
    pairs_set(arena, &call.headers, "webhook-id", id);
    pairs_set(arena, &call.headers, "webhook-timestamp", timestamp);
    if (target->secret) {
        struct strings secrets = {0};
        strings_add(arena, &secrets, target->secret);
        pairs_set(arena, &call.headers, "webhook-signature",
                  signature_header(arena, &secrets, id, timestamp, body));
    }
    return call;
}

const char *post_event_body(struct arena *arena, const struct tf_event *event)
{
    struct buffer body = {0};
    json_open(&body, NULL, '{');
    json_put_string(&body, "type", kind_names[event->kind]);
    json_put_time(&body, "timestamp", event->time);
    tf_event_write_brief(&body, "data", event);
    json_close(&body, '}');
    return buffer_finish(&body, arena);
}

bool post_succeeded(const struct http_reply *reply, struct error *error)
{
    if (reply->status >= 200 && reply->status <= 299)
        return true;
    if (reply->status == 0)
        return error_set(error, "%s", reply->error);

    struct arena *arena = arena_new();
    const char *cause =
        json_string(json_parse(arena, reply->body, reply->body_length, error), "error");
    error_set(error, "the answer was %d%s%s", reply->status, cause ? ": " : "",
              text_or(text_shorten(arena, text_one_line(arena, cause), 300), ""));
    arena_free(arena);
    return false;
}

struct wait {
    struct arena *arena;
    struct event_base *base;
    struct http_reply reply;
};

static void on_reply(const struct http_reply *reply, void *context)
{
    struct wait *wait = context;
    wait->reply = *reply;
    wait->reply.headers = (struct pairs){0};
    wait->reply.error = arena_strdup(wait->arena, reply->error);
    wait->reply.body = arena_strndup(wait->arena, reply->body, reply->body_length);
    event_base_loopbreak(wait->base);
}

struct http_reply post_and_wait(struct arena *arena, const struct post_target *target,
                                struct http_call call, int64_t timeout)
{
    struct wait wait = {.arena = arena, .base = event_base_new()};
    if (!wait.base)
        return (struct http_reply){.error = "cannot start an event loop", .body = ""};

    struct http_client *client = http_client_new(wait.base);
    struct error error;
    if (http_client_trust(client, target->ca_file, &error)) {
        call.timeout = timeout;
        http_client_call(client, &call, on_reply, &wait);
        event_base_loop(wait.base, EVLOOP_NO_EXIT_ON_EMPTY);
    } else {
        wait.reply = (struct http_reply){
            .error = arena_printf(arena, "TFBELL_CA_FILE: %s", error.text), .body = ""};
    }
    http_client_free(client);
    event_base_free(wait.base);
    return wait.reply;
}
