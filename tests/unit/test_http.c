/* The HTTP client and listener on one loop: against each other, and the listener against raw
 * sockets, with limits small enough to reach quickly. */
#include <arpa/inet.h>
#include <curl/curl.h>
#include <errno.h>
#include <event2/event.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "tfbell/gateway/clock.h"
#include "tfbell/gateway/http_client.h"
#include "tfbell/gateway/http_server.h"
#include "unit.h"

#define PATIENCE (30 * SECOND)
#define BIG 200000
#define UNTIL(condition)                                               \
    for (int64_t deadline = clock_elapsed() + PATIENCE; !(condition);) \
    turn(deadline)

static struct scene {
    struct arena *arena;
    struct event_base *base;
    struct http_server *server;
    struct http_client *client;
    struct http_request *held; /* a request for /hold, which the test answers */
    int requests, replies;
    struct http_reply reply;
    size_t streamed;
} scene;

static void turn(int64_t deadline)
{
    assert_true(clock_elapsed() < deadline);
    event_base_loop(scene.base, EVLOOP_NONBLOCK);
    usleep(200);
}

static void serve(struct http_request *request, void *context)
{
    scene.requests++;
    if (text_equal(request->path, "/hold")) {
        scene.held = request;
    } else if (text_equal(request->path, "/big")) {
        http_answer(request, 200, "text/plain", arena_alloc(request->arena, BIG), BIG);
    } else if (text_equal(request->path, "/later")) {
        http_answer_header(request, "Retry-After", request->body);
        http_answer_error(request, 429, "later");
    } else {
        const char *echo =
            arena_printf(request->arena, "%s %s q=%s agent=%s body=%s", request->method,
                         request->path, text_or(pairs_get(&request->query, "q"), ""),
                         text_or(pairs_get(&request->headers, "user-agent"), ""), request->body);
        http_answer(request, 200, "text/plain", echo, strlen(echo));
    }
}

static void listen_with(struct http_server_settings settings)
{
    struct error error;
    settings.address = "127.0.0.1:0";
    http_server_free(scene.server);
    scene.server = http_server_open(scene.base, &settings, serve, NULL, &error);
    assert_non_null(scene.server);
}

static int set_up(void **state)
{
    scene = (struct scene){.arena = arena_new(), .base = event_base_new()};
    scene.client = http_client_new(scene.base);
    listen_with((struct http_server_settings){0});
    return 0;
}

static int tear_down(void **state)
{
    if (scene.held)
        http_answer_json(scene.held, 200, "{}");
    http_client_free(scene.client);
    http_server_free(scene.server);
    event_base_free(scene.base);
    arena_free(scene.arena);
    return 0;
}

static void keep_reply(const struct http_reply *reply, void *context)
{
    scene.replies++;
    scene.reply = *reply;
    scene.reply.error = arena_strdup(scene.arena, reply->error);
    scene.reply.body = arena_strndup(scene.arena, reply->body, reply->body_length);
}

static void start(const char *path, struct http_call call)
{
    call.url = arena_printf(scene.arena, "http://%s%s", http_server_address(scene.server), path);
    call.body_length = call.body ? strlen(call.body) : 0;
    call.direct = true;
    int before = scene.replies;
    http_client_call(scene.client, &call, keep_reply, NULL);
    assert_int_equal(scene.replies, before);
}

static struct http_reply fetch(const char *path, struct http_call call)
{
    int before = scene.replies;
    start(path, call);
    UNTIL(scene.replies > before);
    return scene.reply;
}

static int dial(const char *first_bytes)
{
    const char *port = strchr(http_server_address(scene.server), ':') + 1;
    struct sockaddr_in address = {.sin_family = AF_INET,
                                  .sin_port = htons((uint16_t)strtol(port, NULL, 10)),
                                  .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    int fd = socket(AF_INET, SOCK_STREAM, 0);
    assert_int_equal(connect(fd, (struct sockaddr *)&address, sizeof address), 0);
    assert_int_equal(send(fd, first_bytes, strlen(first_bytes), 0), strlen(first_bytes));
    return fd;
}

static bool is_readable(int fd)
{
    char byte;
    return recv(fd, &byte, 1, MSG_PEEK | MSG_DONTWAIT) >= 0 || errno != EAGAIN;
}

/* All that the listener says before it closes. */
static const char *last_words(int fd)
{
    struct buffer words = {0};
    for (;;) {
        char bytes[4096];
        UNTIL(is_readable(fd));
        ssize_t length = recv(fd, bytes, sizeof bytes, 0);
        if (length <= 0)
            break;
        buffer_add_bytes(&words, bytes, (size_t)length);
    }
    close(fd);
    return buffer_finish(&words, scene.arena);
}

static void one_call_leaves_nothing_behind_for_the_next(void **state)
{
    assert_string_equal(fetch("/a", (struct http_call){.method = "PATCH", .body = "x"}).body,
                        "PATCH /a q= agent=tfbell/" TFBELL_VERSION " body=x");
    assert_string_equal(fetch("/a%20b%00?z&q=1+%ff", (struct http_call){0}).body,
                        "GET /a b\uFFFD q=1 \uFFFD agent=tfbell/" TFBELL_VERSION " body=");
    assert_contains(fetch("/c", (struct http_call){.method = "POST"}).body, "POST /c ");
    assert_contains(fetch("/d", (struct http_call){.method = "DELETE"}).body, "DELETE /d ");
}

static int64_t retry_after(const char *value)
{
    return fetch("/later", (struct http_call){.body = value}).retry_after;
}

static void retry_after_is_clamped(void **state)
{
    assert_int_equal(retry_after("7"), 7 * SECOND);
    assert_int_equal(retry_after("0.5"), 500);
    assert_int_equal(retry_after("99999999999999999999999"), HOUR);
    assert_int_equal(retry_after("Fri, 31 Dec 2999 23:59:59 GMT"), HOUR);
    assert_int_equal(retry_after("Sun, 06 Nov 1994 08:49:37 GMT"), 0);
    assert_int_equal(retry_after("-5"), 0);
    assert_int_equal(retry_after("nan"), 0);
    assert_int_equal(retry_after("soon"), 0);
}

static bool count_streamed(const char *bytes, size_t length, void *context)
{
    scene.streamed += length;
    return true;
}

static void a_long_reply_is_cut_unless_it_is_streamed(void **state)
{
    struct http_reply reply = fetch("/big", (struct http_call){.max_reply = 1000});
    assert_true(reply.status == 200 && reply.truncated && reply.body_length == 1000);
    reply = fetch("/big", (struct http_call){.max_reply = BIG});
    assert_true(reply.status == 200 && !reply.truncated && reply.body_length == BIG);
    reply = fetch("/big", (struct http_call){.stream = count_streamed});
    assert_true(reply.status == 200 && reply.body_length == 0 && scene.streamed == BIG);
    reply = fetch("/later", (struct http_call){.body = "1", .stream = count_streamed});
    assert_string_equal(reply.body, "{\"error\":\"later\"}");
}

static void a_header_cannot_add_another(void **state)
{
    struct http_call call = {0};
    pairs_set(scene.arena, &call.headers, "X-Team", "a\r\nX-Admin: yes");
    assert_contains(fetch("/", call).error, "line break");
    assert_int_equal(scene.requests, 0);
}

static void a_timeout_does_not_show_the_url(void **state)
{
    struct http_reply reply = fetch("/hold?token=s3cret", (struct http_call){.timeout = 100});
    assert_int_equal(reply.status, 0);
    assert_contains(reply.error, "timed out");
    assert_lacks(reply.error, "s3cret");
}

/* The status that a call gets from a server that says 200 at once, and then does nothing more. */
static int status_from_hasty_server(size_t body_length)
{
    static const char head[] = "HTTP/1.1 200 OK\r\nContent-Length: 1\r\n\r\n";
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    socklen_t size = sizeof address;
    int listener = socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK, 0), fd = -1;
    assert_int_equal(bind(listener, (struct sockaddr *)&address, size), 0);
    assert_int_equal(listen(listener, 1), 0);
    assert_int_equal(getsockname(listener, (struct sockaddr *)&address, &size), 0);

    struct http_call call = {
        .method = "POST",
        .url = arena_printf(scene.arena, "http://127.0.0.1:%d/", ntohs(address.sin_port)),
        .body = arena_alloc(scene.arena, body_length),
        .body_length = body_length,
        .timeout = 2 * SECOND,
        .direct = true,
        .status_suffices = true,
    };
    pairs_set(scene.arena, &call.headers, "Expect", "nothing"); /* or libcurl would wait to send */
    int before = scene.replies;
    http_client_call(scene.client, &call, keep_reply, NULL);
    UNTIL((fd = accept(listener, NULL, NULL)) >= 0);
    UNTIL(is_readable(fd));
    assert_int_equal(send(fd, head, strlen(head), 0), strlen(head));
    UNTIL(scene.replies > before);
    close(fd);
    close(listener);
    return scene.reply.status;
}

static void a_2xx_suffices_only_once_the_request_has_gone(void **state)
{
    assert_int_equal(status_from_hasty_server(100), 200);
    assert_int_equal(status_from_hasty_server(64 << 20), 0); /* more than the sockets hold */
}

static void aborting_fails_calls_now_and_later(void **state)
{
    start("/hold", (struct http_call){0});
    UNTIL(scene.held);
    http_client_abort(scene.client);
    assert_int_equal(scene.replies, 1);
    assert_contains(fetch("/", (struct http_call){0}).error, "shutdown");
    start("/", (struct http_call){0});
    http_client_free(scene.client);
    scene.client = NULL;
    assert_int_equal(scene.replies, 3);
}

static void an_aborted_call_does_not_get_the_status_of_the_one_before(void **state)
{
    struct http_call page = {.method = "POST", .body = "page", .status_suffices = true};
    assert_int_equal(fetch("/", page).status, 200);
    start("/", page);
    http_client_abort(scene.client);
    assert_int_equal(scene.replies, 2);
    assert_int_equal(scene.requests, 1);
    assert_int_equal(scene.reply.status, 0);
    assert_contains(scene.reply.error, "shutdown");
}

static void a_trickled_request_runs_out_of_time(void **state)
{
    listen_with((struct http_server_settings){.request_timeout = 200});
    int fd = dial("POST / HTTP/1.1\r\nContent-Length: 1000000\r\n\r\n");
    UNTIL(is_readable(fd) || send(fd, "x", 1, 0) < 0);
    assert_contains(last_words(fd), "HTTP/1.1 408 ");
    assert_int_equal(scene.requests, 0);
}

static void silence_runs_out_of_time_but_a_slow_handler_does_not(void **state)
{
    listen_with((struct http_server_settings){.request_timeout = 500});
    int patient = dial("GET /hold HTTP/1.1\r\nConnection: close\r\n\r\n");
    UNTIL(scene.held);
    assert_string_equal(last_words(dial("")), "");
    http_answer_json(scene.held, 200, "{}");
    scene.held = NULL;
    assert_contains(last_words(patient), "HTTP/1.1 200 ");
}

static void at_the_cap_the_slowest_makes_room(void **state)
{
    listen_with((struct http_server_settings){.max_connections = 4, .request_timeout = HOUR});
    int handled = dial("GET /hold HTTP/1.1\r\n\r\n");
    UNTIL(scene.held);
    int oldest = dial(""), others[] = {dial(""), dial("")};
    assert_int_equal(fetch("/", (struct http_call){0}).status, 200);
    assert_string_equal(last_words(oldest), "");
    assert_false(is_readable(handled));
    assert_false(is_readable(others[1]));
    close(handled), close(others[0]), close(others[1]);
}

static void a_burst_beyond_the_cap_waits_and_is_served(void **state)
{
    listen_with((struct http_server_settings){.max_connections = 4});
    int clients[40];
    for (size_t i = 0; i < COUNT_OF(clients); i++)
        clients[i] = dial("GET / HTTP/1.1\r\nConnection: close\r\n\r\n");
    for (size_t i = 0; i < COUNT_OF(clients); i++)
        assert_contains(last_words(clients[i]), "HTTP/1.1 200 ");
}

static void draining_finishes_what_has_begun(void **state)
{
    int fd = dial("POST / HTTP/1.1\r\nContent-Length: 2\r\n\r\na");
    UNTIL(http_server_is_busy(scene.server));
    http_server_drain(scene.server);
    assert_int_equal(fetch("/", (struct http_call){0}).status, 0);
    assert_int_equal(send(fd, "b", 1, 0), 1);
    assert_contains(last_words(fd), "body=ab");
    assert_false(http_server_is_busy(scene.server));
}

static void addresses_are_checked(void **state)
{
    struct error error;
    const char *good[] = {":0", "localhost:80", "0.0.0.0:65535", "[::1]:8080"};
    const char *bad[] = {"", "8080", "host:", "host:65536", "::1:80", "[::1]", "http://host:80"};
    for (size_t i = 0; i < COUNT_OF(good); i++)
        assert_true(http_server_address_is_valid(good[i], &error));
    for (size_t i = 0; i < COUNT_OF(bad); i++)
        assert_false(http_server_address_is_valid(bad[i], &error));

    struct http_server_settings taken = {.address = http_server_address(scene.server)};
    assert_null(http_server_open(scene.base, &taken, serve, NULL, &error));
    assert_contains(error.text, "already in use");
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(one_call_leaves_nothing_behind_for_the_next),
        TEST(retry_after_is_clamped),
        TEST(a_long_reply_is_cut_unless_it_is_streamed),
        TEST(a_header_cannot_add_another),
        TEST(a_timeout_does_not_show_the_url),
        TEST(a_2xx_suffices_only_once_the_request_has_gone),
        TEST(aborting_fails_calls_now_and_later),
        TEST(an_aborted_call_does_not_get_the_status_of_the_one_before),
        TEST(a_trickled_request_runs_out_of_time),
        TEST(silence_runs_out_of_time_but_a_slow_handler_does_not),
        TEST(at_the_cap_the_slowest_makes_room),
        TEST(a_burst_beyond_the_cap_waits_and_is_served),
        TEST(draining_finishes_what_has_begun),
        TEST(addresses_are_checked),
    };
    signal(SIGPIPE, SIG_IGN);
    curl_global_init(CURL_GLOBAL_DEFAULT);
    int failures = cmocka_run_group_tests(tests, NULL, NULL);
    curl_global_cleanup();
    return failures;
}
