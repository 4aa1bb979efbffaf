/* The benchmark's two ends in one process, so that they share a clock: it posts numbered run
 * failures, and is the webhook that they must reach. It shares the cores with what it measures, so
 * it speaks only as much HTTP as that takes.
 *
 *     load tfbell|alertmanager TARGET_PORT SINK_PORT FIRST COUNT RATE
 *
 * A SINK_PORT of 0 awaits no deliveries, and a RATE of 0 is as fast as 64 connections go. */
#include <arpa/inet.h>
#include <errno.h>
#include <inttypes.h>
#include <netinet/tcp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <time.h>
#include <unistd.h>

#include "tfbell/base/hash.h"
#include "tfbell/gateway/clock.h"

#define CONNECTIONS 64
#define WORKSPACES 800
#define SECRET "secret-of-the-benchmark"
#define RUN_PREFIX "run-b"
#define PATIENCE_NS (60 * INT64_C(1000000000))

struct peer {
    enum {
        LISTENER,
        SENDER,
        RECEIVER
    } role;
    int fd;
    size_t length;
    char bytes[16384];
};

struct load {
    bool alertmanager;
    int64_t first, count, rate;
    int epoll;
    /* A ring: taken in turn, none is idle long enough to be closed. */
    struct peer *idle[CONNECTIONS];
    size_t idle_first, idle_count;

    int64_t sent, accepted, delivered, duplicates;
    int64_t *sent_at, *latencies; /* by event; a latency of 0 has not arrived */
    int64_t start, last_progress;
    struct buffer body, request;
};

static int64_t now_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * INT64_C(1000000000) + now.tv_nsec;
}

static void require(bool condition, const char *what)
{
    if (!condition) {
        fprintf(stderr, "load: %s (%s)\n", what, strerror(errno));
        exit(1);
    }
}

static struct peer *watch(struct load *load, int fd, int role)
{
    struct peer *peer = xcalloc(1, sizeof *peer);
    peer->fd = fd;
    peer->role = role;
    setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    epoll_ctl(load->epoll, EPOLL_CTL_ADD, fd, &(struct epoll_event){EPOLLIN, {.ptr = peer}});
    return peer;
}

static void add_idle(struct load *load, struct peer *peer)
{
    load->idle[(load->idle_first + load->idle_count++) % CONNECTIONS] = peer;
}

static struct peer *take_idle(struct load *load)
{
    load->idle_count--;
    return load->idle[load->idle_first++ % CONNECTIONS];
}

static void open_sockets(struct load *load, int target_port, int sink_port)
{
    struct sockaddr_in address = {
        AF_INET, htons((uint16_t)sink_port), {htonl(INADDR_LOOPBACK)}, {0}};
    if (sink_port) {
        int fd = socket(AF_INET, SOCK_STREAM, 0);
        setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int));
        require(bind(fd, (struct sockaddr *)&address, sizeof address) == 0 && listen(fd, 4096) == 0,
                "cannot listen");
        watch(load, fd, LISTENER);
    }
    address.sin_port = htons((uint16_t)target_port);
    while (load->idle_count < CONNECTIONS) {
        int fd = socket(AF_INET, SOCK_STREAM, 0);
        require(connect(fd, (struct sockaddr *)&address, sizeof address) == 0, "cannot connect");
        add_idle(load, watch(load, fd, SENDER));
    }
}

/* The same facts, as each program takes them. */
static void write_body(struct load *load, int64_t number)
{
    char run[32], workspace[32];
    snprintf(run, sizeof run, RUN_PREFIX "%015" PRId64, number);
    snprintf(workspace, sizeof workspace, "prod-service-%03d", (int)(number % WORKSPACES));
    struct time_text time = timestamp_format_fixed(clock_now());

    buffer_truncate(&load->body, 0);
    if (load->alertmanager)
        buffer_printf(&load->body,
                      "[{\"labels\":{\"alertname\":\"RunFailed\",\"organization\":\"acme\","
                      "\"workspace\":\"%s\",\"run_id\":\"%s\"},"
                      "\"annotations\":{\"message\":\"Raise the connection limit of the primary "
                      "database\",\"actor\":\"robin\"},"
                      "\"startsAt\":\"%s\",\"generatorURL\":\"https://terraform.example.com/app/"
                      "acme/%s/runs/%s\"}]",
                      workspace, run, time.text, workspace, run);
    else
        buffer_printf(
            &load->body,
            "{\"payload_version\":1,\"notification_configuration_id\":\"nc-0123456789abcdef\","
            "\"run_url\":\"https://terraform.example.com/app/acme/%s/runs/%s\",\"run_id\":\"%s\","
            "\"run_message\":\"Raise the connection limit of the primary "
            "database\",\"run_created_at\":\"%s\","
            "\"run_created_by\":\"robin\",\"workspace_id\":\"ws-%s\",\"workspace_"
            "name\":\"%s\","
            "\"organization_name\":\"acme\",\"notifications\":[{\"message\":\"Run "
            "Errored\",\"trigger\":\"run:errored\","
            "\"run_status\":\"errored\",\"run_updated_at\":\"%s\",\"run_updated_by\":null}]}",
            workspace, run, run, time.text, workspace, workspace, time.text);
}

static void post(struct load *load, struct peer *peer)
{
    write_body(load, load->first + load->sent);
    struct buffer *request = &load->request;
    buffer_truncate(request, 0);
    buffer_printf(request,
                  "POST %s HTTP/1.1\r\nHost: localhost\r\nContent-Type: "
                  "application/json\r\nContent-Length: %zu\r\n",
                  load->alertmanager ? "/api/v2/alerts" : "/hooks/tfc", load->body.length);
    /* Alertmanager ignores it, but so both runs pay for making it. */
    struct mac mac = hmac_sha512(SECRET, strlen(SECRET), load->body.data, load->body.length);
    buffer_add(request, "X-TFE-Notification-Signature: ");
    hex_encode(request, mac.bytes, mac.length);
    buffer_printf(request, "\r\n\r\n%s", load->body.data);

    load->sent_at[load->sent++] = now_ns();
    require(write(peer->fd, request->data, request->length) == (ssize_t)request->length,
            "cannot post");
}

static void take_delivery(struct load *load, struct peer *peer, const char *body)
{
    static const char answer[] = "HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n";
    const char *run = strstr(body, RUN_PREFIX);
    int64_t index = run ? strtoll(run + strlen(RUN_PREFIX), NULL, 10) - load->first : -1;
    require(index >= 0 && index < load->sent, "a delivery of nothing that was sent");
    if (load->latencies[index]) {
        load->duplicates++;
    } else {
        load->latencies[index] = now_ns() - load->sent_at[index];
        load->delivered++;
    }
    require(write(peer->fd, answer, strlen(answer)) > 0, "cannot answer");
}

static void on_readable(struct load *load, struct peer *peer)
{
    ssize_t count =
        read(peer->fd, peer->bytes + peer->length, sizeof peer->bytes - 1 - peer->length);
    if (count <= 0) {
        require(peer->role == RECEIVER, "the target hung up");
        close(peer->fd);
        free(peer);
        return;
    }
    peer->bytes[peer->length += (size_t)count] = '\0';
    const char *end = strstr(peer->bytes, "\r\n\r\n"),
               *header = strstr(peer->bytes, "Content-Length:");
    if (!end || (header && strlen(end + 4) < strtoul(header + strlen("Content-Length:"), NULL, 10)))
        return;

    if (peer->role == RECEIVER) {
        take_delivery(load, peer, end);
    } else {
        require(strncmp(peer->bytes, "HTTP/1.1 200", 12) == 0, peer->bytes);
        load->accepted++;
        add_idle(load, peer);
    }
    peer->length = 0;
    load->last_progress = now_ns();
}

static bool is_due(const struct load *load)
{
    return load->sent < load->count && load->idle_count > 0 &&
           (!load->rate || now_ns() >= load->start + load->sent * 1000000000 / load->rate);
}

static void run(struct load *load, bool awaits_deliveries)
{
    load->start = load->last_progress = now_ns();
    while (load->accepted < load->count || (awaits_deliveries && load->delivered < load->count)) {
        while (is_due(load))
            post(load, take_idle(load));
        struct epoll_event events[256];
        int count = epoll_wait(load->epoll, events, COUNT_OF(events), load->rate ? 1 : 1000);
        for (int i = 0; i < count; i++) {
            struct peer *peer = events[i].data.ptr;
            if (peer->role == LISTENER)
                watch(load, accept(peer->fd, NULL, NULL), RECEIVER);
            else
                on_readable(load, peer);
        }
        require(now_ns() - load->last_progress < PATIENCE_NS, "not every event arrived");
    }
}

static int ascending(const void *a, const void *b)
{
    return (*(const int64_t *)a > *(const int64_t *)b) -
           (*(const int64_t *)a < *(const int64_t *)b);
}

static double percentile_ms(const struct load *load, int64_t percent)
{
    int64_t latency = load->latencies[load->count * percent / 100];
    return (double)latency / 1e6;
}

int main(int argc, char **argv)
{
    require(argc == 7, "usage: load tfbell|alertmanager TARGET_PORT SINK_PORT FIRST COUNT RATE");
    int64_t numbers[5];
    for (size_t i = 0; i < COUNT_OF(numbers); i++)
        numbers[i] = strtoll(argv[2 + i], NULL, 10);

    static struct load load;
    load = (struct load){.alertmanager = strcmp(argv[1], "alertmanager") == 0,
                         .first = numbers[2],
                         .count = numbers[3],
                         .rate = numbers[4],
                         .epoll = epoll_create1(0)};
    load.sent_at = xcalloc((size_t)load.count, sizeof(int64_t));
    load.latencies = xcalloc((size_t)load.count, sizeof(int64_t));
    open_sockets(&load, (int)numbers[0], (int)numbers[1]);
    run(&load, numbers[1] != 0);

    qsort(load.latencies, (size_t)load.count, sizeof(int64_t), ascending);
    printf("{\"seconds\": %.4f, \"delivered\": %" PRId64 ", \"duplicates\": %" PRId64
           ", \"p50_ms\": %.3f, \"p99_ms\": %.3f}\n",
           (double)(load.last_progress - load.start) / 1e9, load.delivered, load.duplicates,
           percentile_ms(&load, 50), percentile_ms(&load, 99));
    return 0;
}
