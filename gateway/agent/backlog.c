/* One event is in flight at a time, and stays at the head until the gateway has it. */
#include "backlog.h"

#include <event2/event.h>
#include <stdlib.h>
#include <string.h>

#include "tfbell/base/hash.h"
#include "tfbell/gateway/clock.h"
#include "tfbell/gateway/log.h"

#define POST_TIMEOUT (10 * SECOND)
#define MIN_PAUSE 250
#define MAX_PAUSE (15 * SECOND)
#define COMPLAINT_INTERVAL MINUTE

enum worth {
    WORTH_ROUTINE,
    WORTH_RESOLVE, /* the latest of these stands for all before it */
    WORTH_ERROR,   /* an agent in trouble repeats these */
    WORTH_FAILURE,
};

struct backlog_entry {
    struct hash_text id;
    enum worth worth;
    char *body;
};

struct backlog {
    struct post_target target;
    struct http_client *client;
    struct event *timer;

    struct backlog_entry entries[BACKLOG_CAPACITY + 1];
    struct backlog_state state;
    struct arena *attempt; /* while one is in flight */
    int64_t pause;
    int64_t next_complaint;
    int64_t dropped; /* since the log last gave a count */
    bool in_a_hurry, closing;
};

static enum worth worth_of(enum kind kind)
{
    switch (kind) {
    case KIND_AGENT_CRASHED:
    case KIND_AGENT_JOB_FAILED:
        return WORTH_FAILURE;
    case KIND_AGENT_ERROR:
        return WORTH_ERROR;
    case KIND_AGENT_STARTED:
    case KIND_AGENT_JOB_FINISHED:
    case KIND_AGENT_RECOVERED:
        return WORTH_RESOLVE;
    default:
        return WORTH_ROUTINE;
    }
}

static void remove_entry(struct backlog *backlog, size_t index)
{
    struct backlog_entry *entry = &backlog->entries[index];
    free(entry->body);
    memmove(entry, entry + 1, (--backlog->state.waiting - index) * sizeof *entry);
}

static void drop(struct backlog *backlog, size_t index)
{
    remove_entry(backlog, index);
    backlog->state.lost++;
    backlog->dropped++;
}

static void log_dropped(struct backlog *backlog)
{
    if (backlog->dropped)
        log_warning("events dropped", "count", log_number(backlog->dropped).text);
    backlog->dropped = 0;
}

/* The entry to drop: never the head, which may be in flight, nor the latest resolve, without which
 * a page would stay open. */
static size_t least_important(const struct backlog *backlog)
{
    const struct backlog_entry *entries = backlog->entries;
    size_t least = 0;
    bool resolve_follows = false;
    for (size_t i = backlog->state.waiting - 1; i > 0; i--) {
        if (entries[i].worth == WORTH_RESOLVE && !resolve_follows)
            resolve_follows = true;
        else if (!least || entries[i].worth <= entries[least].worth)
            least = i;
    }
    return least;
}

static void retry_later(struct backlog *backlog, const struct http_reply *reply, const char *cause)
{
    struct backlog_state *state = &backlog->state;
    int64_t now = clock_elapsed();
    if (!state->failing_since)
        state->failing_since = now;
    state->is_turned_away =
        reply->status >= 300 && reply->status < 500 && reply->status != 408 && reply->status != 429;
    if (now >= backlog->next_complaint) {
        log_warning("cannot post to the gateway", "cause", cause, "waiting",
                    log_number((int64_t)state->waiting).text);
        backlog->next_complaint = now + COMPLAINT_INTERVAL;
    }
    backlog->pause = backlog->in_a_hurry || !backlog->pause ? MIN_PAUSE : 2 * backlog->pause;
    if (backlog->pause > MAX_PAUSE)
        backlog->pause = MAX_PAUSE;
    clock_arm(backlog->timer, backlog->pause);
}

static void move_on(struct backlog *backlog)
{
    if (backlog->state.failing_since)
        log_info("the gateway takes events again");
    remove_entry(backlog, 0);
    backlog->state.failing_since = backlog->pause = backlog->next_complaint = 0;
    backlog->state.is_turned_away = false;
    if (backlog->state.waiting)
        clock_arm(backlog->timer, 0);
    else
        log_dropped(backlog);
}

static void on_reply(const struct http_reply *reply, void *context)
{
    struct backlog *backlog = context;
    arena_free(backlog->attempt);
    backlog->attempt = NULL;
    if (backlog->closing)
        return;

    struct error error;
    if (post_succeeded(reply, &error)) {
        move_on(backlog);
    } else if (reply->status == 400 || reply->status == 413) {
        /* The fault is this event's, and it must not hold up the rest. */
        log_error("the gateway refused an event", "cause", error.text);
        backlog->state.lost++;
        move_on(backlog);
    } else {
        retry_later(backlog, reply, error.text);
    }
}

static void post_head(evutil_socket_t fd, short what, void *context)
{
    (void)fd, (void)what;
    struct backlog *backlog = context;
    const struct backlog_entry *head = &backlog->entries[0];
    struct arena *arena = backlog->attempt = arena_new();
    struct http_call call =
        post_as_webhook(arena, &backlog->target, head->id.text, head->body, clock_now());
    call.timeout = POST_TIMEOUT;
    http_client_call(backlog->client, &call, on_reply, backlog);
}

void backlog_add(struct backlog *backlog, const struct tf_event *event)
{
    struct arena *arena = arena_new();
    backlog->entries[backlog->state.waiting++] = (struct backlog_entry){
        HASH_OF(event->id), worth_of(event->kind), xstrdup(post_event_body(arena, event))};
    arena_free(arena);

    if (backlog->state.waiting == 1)
        clock_arm(backlog->timer, 0);
    if (backlog->state.waiting > BACKLOG_CAPACITY) {
        if (!backlog->dropped)
            log_warning("too many events are waiting, so the least important are dropped");
        drop(backlog, least_important(backlog));
    }
}

struct backlog_state backlog_state(const struct backlog *backlog)
{
    return backlog->state;
}

void backlog_hurry(struct backlog *backlog)
{
    backlog->in_a_hurry = true;
    if (backlog->state.waiting && !backlog->attempt)
        clock_arm(backlog->timer, 0);
}

void backlog_shed(struct backlog *backlog)
{
    bool resolve_follows = false;
    for (size_t i = backlog->state.waiting; i-- > 1;) {
        enum worth worth = backlog->entries[i].worth;
        if (worth == WORTH_ROUTINE || (worth == WORTH_RESOLVE && resolve_follows))
            drop(backlog, i);
        resolve_follows |= worth == WORTH_RESOLVE;
    }
}

struct backlog *backlog_new(struct event_base *base, const struct post_target *target,
                            struct error *error)
{
    struct backlog *backlog = xcalloc(1, sizeof *backlog);
    backlog->target = *target;
    backlog->client = http_client_new(base);
    backlog->timer = evtimer_new(base, post_head, backlog);
    if (http_client_trust(backlog->client, target->ca_file, error))
        return backlog;
    error_prefix(error, "TFBELL_CA_FILE");
    backlog_free(backlog);
    return NULL;
}

void backlog_free(struct backlog *backlog)
{
    backlog->closing = true;
    http_client_free(backlog->client);
    event_free(backlog->timer);
    log_dropped(backlog);
    if (backlog->state.waiting)
        log_error("events not sent", "count", log_number((int64_t)backlog->state.waiting).text);
    for (size_t i = 0; i < backlog->state.waiting; i++)
        free(backlog->entries[i].body);
    free(backlog);
}
