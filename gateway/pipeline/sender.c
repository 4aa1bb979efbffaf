/* Joins destinations, which do no I/O, to the transports that do. */
#include "tfbell/gateway/sender.h"

#include <errno.h>
#include <event2/event.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "tfbell/gateway/config.h"
#include "tfbell/gateway/descriptors.h"
#include "tfbell/gateway/log.h"
#include "tfbell/gateway/printer.h"

/* One attempt on its way. It lives in the attempt's arena, so `done` may free it. */
struct transfer_task {
    struct attempt *attempt;
    sender_done *done;
    void *context;
    struct transfer_task *next;
};

struct sender {
    struct http_client *http;
    struct mailer *mailer;
    struct printer *printer;
    size_t max_concurrency; /* of any one destination */

    /* Tasks with nothing to send, which end when the loop turns. */
    struct transfer_task *idle;
    struct event *turn;
};

static void finish(const struct transfer_task *task, struct outcome outcome)
{
    task->done(&outcome, task->context);
}

static void judge(const struct transfer_task *task, union inbound inbound)
{
    finish(task, task->attempt->destination->type->judge(task->attempt, inbound));
}

static void on_http_reply(const struct http_reply *reply, void *task)
{
    judge(task, (union inbound){.http = reply});
}

static void on_mail_reply(const struct mail_reply *reply, void *task)
{
    judge(task, (union inbound){.mail = reply});
}

static void on_printed(int error, void *task)
{
    struct outcome outcome = {.verdict = error ? VERDICT_RETRY : VERDICT_SENT};
    if (error)
        snprintf(outcome.reason, sizeof outcome.reason, "cannot write to standard output: %s",
                 error == ETIMEDOUT ? "nothing is reading it" : strerror(error));
    finish(task, outcome);
}

static void finish_idle(struct sender *sender)
{
    struct transfer_task *task = sender->idle;
    sender->idle = NULL;
    while (task) {
        struct transfer_task *next = task->next;
        finish(task, (struct outcome){.verdict = VERDICT_SENT, .no_request = true});
        task = next;
    }
}

static void on_turn(evutil_socket_t socket, short what, void *sender)
{
    (void)socket;
    (void)what;
    finish_idle(sender);
}

struct sender *sender_new(struct event_base *base)
{
    struct sender *sender = xcalloc(1, sizeof *sender);
    sender->max_concurrency = SIZE_MAX;
    sender->http = http_client_new(base);
    sender->mailer = mailer_new(base);
    sender->printer = printer_new(base);
    sender->turn = event_new(base, -1, 0, on_turn, sender);
    CHECK(sender->turn);
    return sender;
}

bool sender_trust(struct sender *sender, const char *ca_file, struct error *error)
{
    return http_client_trust(sender->http, ca_file, error) &&
           mailer_trust(sender->mailer, ca_file, error);
}

size_t sender_concurrency(const struct sender *sender, const struct destination *destination)
{
    return MIN((size_t)destination->concurrency, sender->max_concurrency);
}

/* The requests under way if every destination hangs. With Redis, the spool sends as many again. */
static size_t requests_at_worst(const struct config *config, size_t max_concurrency)
{
    size_t requests = 0;
    for (size_t i = 0; i < config->destinations.count; i++)
        requests += MIN((size_t)config->destinations.items[i].concurrency, max_concurrency);
    return config_uses_redis(config) ? 2 * requests : requests;
}

void sender_budget(struct sender *sender, const struct config *config)
{
    struct descriptor_shares shares = descriptors_share();
    http_client_keep_idle(sender->http, shares.idle);
    sender->max_concurrency = SIZE_MAX;
    size_t wanted = requests_at_worst(config, SIZE_MAX);
    if (wanted <= shares.requests)
        return;

    /* One ceiling for all, so that the destinations with the highest concurrency give way first. */
    size_t most = 1;
    while (requests_at_worst(config, most + 1) <= shares.requests)
        most++;
    sender->max_concurrency = most;
    log_warning("too few file descriptors for every destination's concurrency", "concurrency",
                log_number((int64_t)most).text, "limit", log_number((int64_t)shares.limit).text,
                "needed", log_number((int64_t)descriptors_needed(wanted)).text);
}

static void delete_tree(void *tree)
{
    cJSON_Delete(tree);
}

cJSON *sender_tree(struct arena *arena, const char *text)
{
    cJSON *tree = text ? cJSON_Parse(text) : NULL;
    tree = tree ? tree : cJSON_CreateObject();
    arena_defer(arena, delete_tree, tree);
    return tree;
}

void sender_send(struct sender *sender, struct attempt *attempt, sender_done *done, void *context)
{
    struct transfer_task *task = ARENA_NEW(attempt->arena, struct transfer_task);
    *task = (struct transfer_task){.attempt = attempt, .done = done, .context = context};

    int64_t timeout = attempt->destination->timeout;
    struct outbound outbound = attempt->destination->type->render(attempt);
    switch (outbound.transport) {
    case TRANSPORT_HTTP:
        outbound.http.timeout = timeout;
        outbound.http.status_suffices = !outbound.verdict_in_body;
        http_client_call(sender->http, &outbound.http, on_http_reply, task);
        break;
    case TRANSPORT_MAIL:
        outbound.mail.timeout = timeout;
        mailer_send(sender->mailer, &outbound.mail, on_mail_reply, task);
        break;
    case TRANSPORT_STDOUT:
        printer_print(sender->printer, outbound.text, timeout, on_printed, task);
        break;
    case TRANSPORT_NONE:
        task->next = sender->idle;
        sender->idle = task;
        event_active(sender->turn, 0, 0);
        break;
    }
}

void sender_free(struct sender *sender)
{
    finish_idle(sender);
    http_client_free(sender->http);
    mailer_free(sender->mailer);
    printer_free(sender->printer);
    event_free(sender->turn);
    free(sender);
}
