/* Takes each decision the rest of the way: into the history, through a queue, and to a peer that
 * accepts everything. */
#include "fuzz.h"
#include "tfbell/base/table.h"
#include "tfbell/rules/history.h"

#define MAX_REQUESTS 1000  /* for one notice; more is a loop */
#define MAX_CHECKED 60     /* decisions in one simulation, as a `remind` can make any number */
#define MAX_MAIL_LINE 1000 /* with its CRLF: RFC 5322, section 2.1.1 */

struct delivery {
    const struct config *config;
    struct table memos; /* by destination */
    size_t checked;
};

static void check_mail(const struct mail *mail)
{
    for (const char *line = mail->message; *line;) {
        size_t length = strcspn(line, "\r\n");
        CHECK(text_starts_with(line + length, "\r\n") && length + 2 <= MAX_MAIL_LINE);
        for (size_t i = 0; i < length; i++)
            CHECK((unsigned char)line[i] < 0x80);
        line += length + 2;
    }
}

static void check_call(const struct http_call *call)
{
    CHECK(strlen(call->body) == call->body_length);
    check_json(call->body);
    for (size_t i = 0; i < call->headers.count; i++)
        CHECK(!strpbrk(call->headers.items[i].name, "\r\n") &&
              !strpbrk(call->headers.items[i].value, "\r\n"));
}

static enum verdict attempt_once(struct attempt *attempt)
{
    static const char body[] = "{\"ok\":true,\"channel\":\"C1\",\"ts\":\"1.2\"}";
    static const struct http_reply http = {
        .status = 200, .body = body, .body_length = sizeof body - 1};
    static const struct mail_reply mail = {.accepted = true, .code = 250, .text = "OK"};

    const struct destination_type *type = attempt->destination->type;
    struct outbound outbound = type->render(attempt);
    if (outbound.transport == TRANSPORT_HTTP) {
        check_call(&outbound.http);
        return type->judge(attempt, (union inbound){.http = &http}).verdict;
    }
    if (outbound.transport == TRANSPORT_MAIL) {
        check_mail(&outbound.mail);
        return type->judge(attempt, (union inbound){.mail = &mail}).verdict;
    }
    if (outbound.transport == TRANSPORT_STDOUT)
        check_text(outbound.text);
    return VERDICT_SENT;
}

static void deliver(struct delivery *delivery, struct arena *arena, const char *name,
                    const struct notice *queued, int64_t now)
{
    const char *stored = notice_encode(arena, queued);
    struct notice notice;
    struct error error;
    check_json(stored);
    CHECK(notice_decode(arena, stored, &notice, &error));

    if (!table_get(&delivery->memos, name))
        table_put(&delivery->memos, name, cJSON_CreateObject());
    struct attempt attempt = {.arena = arena,
                              .destination = config_destination(delivery->config, name),
                              .notice = &notice,
                              .now = now,
                              .progress = cJSON_CreateObject(),
                              .memo = table_get(&delivery->memos, name)};
    CHECK(attempt.destination);
    enum verdict verdict;
    for (int requests = 0; (verdict = attempt_once(&attempt)) == VERDICT_MORE; requests++)
        CHECK(requests < MAX_REQUESTS);
    CHECK(verdict == VERDICT_SENT);
    cJSON_Delete(attempt.progress);
}

static void observe(const struct decision *decision, int64_t now, void *context)
{
    struct delivery *delivery = context;
    if (delivery->checked++ >= MAX_CHECKED)
        return;
    struct arena *arena = arena_new();
    check_json(history_entry(arena, decision));
    for (size_t i = 0; i < decision->dispositions.count; i++) {
        const struct disposition *disposition = &decision->dispositions.items[i];
        if (disposition->notice)
            deliver(delivery, arena, disposition->destination, disposition->notice, now);
    }
    arena_free(arena);
}

static void delete_memo(void *memo)
{
    cJSON_Delete(memo);
}

static void free_memos(void *memos)
{
    table_clear(memos, delete_memo);
}

static void free_simulation(void *simulation)
{
    simulation_free(simulation);
}

struct simulation *delivery_simulation(struct arena *arena, const struct config *config)
{
    struct delivery *delivery = ARENA_NEW(arena, struct delivery);
    delivery->config = config;
    struct simulation *simulation =
        simulation_new(&config->ruleset, FUZZ_NOW, true, observe, delivery);
    arena_defer(arena, free_memos, &delivery->memos);
    arena_defer(arena, free_simulation, simulation);
    return simulation;
}
