/* libcurl makes the connection, this file the opening handshake, and wslay the frames. libcurl's
 * own WebSockets are missing from the builds that Debian 12 and Ubuntu ship. */
#include "tfbell/gateway/websocket.h"

#include <event2/event.h>
#include <openssl/rand.h>
#include <openssl/sha.h>
#include <stdlib.h>
#include <string.h>
#include <wslay/wslay.h>

#include "http_line.h"
#include "tfbell/base/hash.h"
#include "tfbell/gateway/clock.h"
#include "transfer.h"

#define MAX_HEAD (16 << 10)
#define MAX_MESSAGE (1 << 20)
#define ACCEPT_SUFFIX "258EAFA5-E914-47DA-95CA-C5AB0DC85B11" /* RFC 6455, 1.3 */

struct websocket {
    struct arena *arena;
    struct event_base *base;
    const struct websocket_handlers *handlers; /* NULL once it is closed while connecting */
    void *context;
    int64_t timeout;

    const char *url;       /* as http:// or https:// */
    struct exchange *line; /* NULL while it connects */
    struct event *readable, *writable, *silence;

    const char *request; /* what is left to send of it */
    const char *accept;  /* what the answer must have in Sec-WebSocket-Accept */
    struct buffer head;  /* of that answer */

    wslay_event_context_ptr frames; /* NULL until the handshake is over */
    bool pinged;
    const char *ending; /* why the connection is over, or NULL */
};

/* ---- Bytes. These give how many have moved: 0 if none can now, or if the line is broken. */

static size_t moved(struct websocket *socket, CURLcode code, size_t count)
{
    if (code != CURLE_AGAIN && count == 0 && !socket->ending)
        socket->ending = code ? curl_easy_strerror(code) : "the connection was cut";
    return count;
}

static size_t read_some(struct websocket *socket, void *bytes, size_t room)
{
    size_t count = 0;
    CURLcode code = curl_easy_recv(http_line_handle(socket->line), bytes, room, &count);
    if (count > 0) {
        socket->pinged = false;
        clock_arm(socket->silence, socket->timeout);
    }
    return moved(socket, code, count);
}

static size_t write_some(struct websocket *socket, const void *bytes, size_t length)
{
    size_t count = 0;
    CURLcode code = curl_easy_send(http_line_handle(socket->line), bytes, length, &count);
    return moved(socket, code, count);
}

/* ---- Frames. A broken line looks to wslay like an idle one, as `ending` has the fault. */

static ssize_t or_would_block(wslay_event_context_ptr frames, size_t count)
{
    wslay_event_set_error(frames, WSLAY_ERR_WOULDBLOCK);
    return count > 0 ? (ssize_t)count : -1;
}

static ssize_t on_read(wslay_event_context_ptr frames, uint8_t *bytes, size_t room, int flags,
                       void *socket)
{
    (void)flags;
    return or_would_block(frames, read_some(socket, bytes, room));
}

static ssize_t on_write(wslay_event_context_ptr frames, const uint8_t *bytes, size_t length,
                        int flags, void *socket)
{
    (void)flags;
    return or_would_block(frames, write_some(socket, bytes, length));
}

static int on_mask(wslay_event_context_ptr frames, uint8_t *mask, size_t length, void *socket)
{
    (void)frames, (void)socket;
    return RAND_bytes(mask, (int)length) == 1 ? 0 : -1;
}

static void on_frames(wslay_event_context_ptr frames,
                      const struct wslay_event_on_msg_recv_arg *message, void *context)
{
    (void)frames;
    struct websocket *socket = context;
    if (socket->ending)
        return;
    if (message->opcode == WSLAY_CONNECTION_CLOSE)
        socket->ending = arena_printf(
            socket->arena, "the server closed the connection with code %d", message->status_code);
    else if (message->opcode == WSLAY_TEXT_FRAME && message->msg_length > 0)
        socket->ending = arena_strdup(
            socket->arena, socket->handlers->message(socket, (const char *)message->msg,
                                                     message->msg_length, socket->context));
}

void websocket_send(struct websocket *socket, const char *text)
{
    wslay_event_queue_msg(
        socket->frames,
        &(struct wslay_event_msg){WSLAY_TEXT_FRAME, (const uint8_t *)text, strlen(text)});
}

/* wslay reads until nothing is left, so nothing stays behind in TLS's buffer. */
static void exchange_frames(struct websocket *socket)
{
    bool is_sound = wslay_event_recv(socket->frames) == 0 && wslay_event_send(socket->frames) == 0;
    if (!socket->ending && !(is_sound && wslay_event_want_read(socket->frames)))
        socket->ending = "the server sent a malformed frame, or a message of over 1 MiB";
}

/* ---- The handshake. */

static const char *base64_of(struct arena *arena, const void *bytes, size_t length)
{
    struct buffer out = {0};
    base64_encode(&out, bytes, length);
    return buffer_finish(&out, arena);
}

static const char *url_part(const struct websocket *socket, CURLUPart part, const char *lead)
{
    const char *text = transfer_url_part(socket->arena, socket->url, NULL, part, 0);
    return text ? arena_printf(socket->arena, "%s%s", lead, text) : "";
}

static void write_request(struct websocket *socket)
{
    struct arena *arena = socket->arena;
    unsigned char nonce[16], digest[SHA_DIGEST_LENGTH];
    CHECK(RAND_bytes(nonce, sizeof nonce) == 1);
    const char *key = base64_of(arena, nonce, sizeof nonce);
    const char *keyed = arena_printf(arena, "%s" ACCEPT_SUFFIX, key);
    SHA1((const unsigned char *)keyed, strlen(keyed), digest);
    socket->accept = base64_of(arena, digest, sizeof digest);

    socket->request = arena_printf(
        arena,
        "GET %s%s HTTP/1.1\r\nHost: %s%s\r\nUser-Agent: tfbell/" TFBELL_VERSION "\r\n"
        "Upgrade: websocket\r\nConnection: Upgrade\r\n"
        "Sec-WebSocket-Key: %s\r\nSec-WebSocket-Version: 13\r\n\r\n",
        url_part(socket, CURLUPART_PATH, ""), url_part(socket, CURLUPART_QUERY, "?"),
        url_part(socket, CURLUPART_HOST, ""), url_part(socket, CURLUPART_PORT, ":"), key);
}

static void judge_answer(struct websocket *socket)
{
    static const struct wslay_event_callbacks callbacks = {.recv_callback = on_read,
                                                           .send_callback = on_write,
                                                           .genmask_callback = on_mask,
                                                           .on_msg_recv_callback = on_frames};
    static const char header[] = "\r\nSec-WebSocket-Accept:";
    const char *head = buffer_text(&socket->head);
    long status = strtol(head + strcspn(head, " "), NULL, 10);
    const char *accept = strcasestr(head, header);
    accept = accept ? accept + strlen(header) : "";
    if (status != 101) {
        socket->ending =
            arena_printf(socket->arena, "HTTP %ld in place of an upgrade to WebSocket", status);
    } else if (!text_starts_with(accept + strspn(accept, " \t"), socket->accept)) {
        socket->ending = "the upgrade to WebSocket has the wrong Sec-WebSocket-Accept";
    } else {
        CHECK(wslay_event_context_client_init(&socket->frames, &callbacks, socket) == 0);
        wslay_event_config_set_max_recv_msg_length(socket->frames, MAX_MESSAGE);
    }
}

/* The answer is read byte by byte, so that the frames behind it are left for wslay. */
static void shake_hands(struct websocket *socket)
{
    if (*socket->request)
        socket->request += write_some(socket, socket->request, strlen(socket->request));
    for (char byte; !socket->frames && !socket->ending && read_some(socket, &byte, 1);) {
        buffer_add_char(&socket->head, byte ? byte : ' ');
        if (byte == '\n' && text_ends_with(buffer_text(&socket->head), "\r\n\r\n"))
            judge_answer(socket);
        else if (socket->head.length > MAX_HEAD)
            socket->ending = "the answer to the upgrade to WebSocket is too long";
    }
}

/* ---- Its life. */

static void dispose(struct websocket *socket)
{
    if (socket->frames) {
        wslay_event_queue_close(socket->frames, WSLAY_CODE_NORMAL_CLOSURE, NULL, 0);
        wslay_event_send(socket->frames);
        wslay_event_context_free(socket->frames);
    }
    if (socket->line) {
        event_free(socket->readable);
        event_free(socket->writable);
        event_free(socket->silence);
        http_line_close(socket->line);
    }
    buffer_free(&socket->head);
    arena_free(socket->arena);
}

static void end(struct websocket *socket, const char *reason)
{
    if (socket->handlers)
        socket->handlers->ended(socket, reason, socket->context);
    dispose(socket);
}

static void on_ready(evutil_socket_t fd, short what, void *context)
{
    (void)fd, (void)what;
    struct websocket *socket = context;
    if (!socket->frames)
        shake_hands(socket);
    if (socket->frames)
        exchange_frames(socket);
    if (socket->ending)
        end(socket, socket->ending);
    else if (socket->frames ? wslay_event_want_write(socket->frames) : *socket->request)
        event_add(socket->writable, NULL);
}

static void on_silence(evutil_socket_t fd, short what, void *context)
{
    (void)fd, (void)what;
    struct websocket *socket = context;
    if (!socket->frames || socket->pinged) {
        end(socket, "the server has stopped answering");
        return;
    }
    socket->pinged = true;
    wslay_event_queue_msg(socket->frames, &(struct wslay_event_msg){.opcode = WSLAY_PING});
    event_add(socket->writable, NULL);
    clock_arm(socket->silence, socket->timeout);
}

static void on_connected(const struct http_reply *reply, void *context)
{
    struct websocket *socket = context;
    socket->line = reply->line;
    if (!socket->line) {
        end(socket, reply->error);
        return;
    }
    curl_socket_t fd = CURL_SOCKET_BAD;
    curl_easy_getinfo(http_line_handle(socket->line), CURLINFO_ACTIVESOCKET, &fd);
    socket->readable = event_new(socket->base, fd, EV_READ | EV_PERSIST, on_ready, socket);
    socket->writable = event_new(socket->base, fd, EV_WRITE, on_ready, socket);
    socket->silence = evtimer_new(socket->base, on_silence, socket);
    CHECK(socket->readable && socket->writable && socket->silence);
    if (!socket->handlers) {
        dispose(socket);
        return;
    }
    write_request(socket);
    event_add(socket->readable, NULL);
    event_add(socket->writable, NULL);
    clock_arm(socket->silence, socket->timeout);
}

struct websocket *websocket_open(struct event_base *base, struct http_client *client,
                                 const char *url, int64_t timeout,
                                 const struct websocket_handlers *handlers, void *context)
{
    CHECK(text_starts_with(url, "ws"));
    struct arena *arena = arena_new();
    struct websocket *socket = ARENA_NEW(arena, struct websocket);
    *socket = (struct websocket){.arena = arena,
                                 .base = base,
                                 .handlers = handlers,
                                 .context = context,
                                 .timeout = timeout,
                                 .url = arena_printf(arena, "http%s", url + strlen("ws"))};
    struct http_call call = {.url = socket->url, .timeout = timeout, .connect_only = true};
    http_client_call(client, &call, on_connected, socket);
    return socket;
}

void websocket_close(struct websocket *socket)
{
    if (socket && socket->line)
        dispose(socket);
    else if (socket)
        socket->handlers = NULL; /* a call cannot be taken back, so on_connected frees it */
}
