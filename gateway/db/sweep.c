/* Sweeping, page by page. */
#include "sweep.h"

#include <event2/event.h>
#include <stdlib.h>

#include "tfbell/gateway/clock.h"

#define PAGE 32

struct visit {
    struct sweep *sweep;
    char *key, *value;
};

struct sweep {
    struct sweep_plan plan;
    struct event *timer;

    const char *const *prefix; /* in hand; NULL at rest */
    char *after;
    struct visit page[PAGE];
    size_t count, outstanding;
    bool failed, restart;
};

static void end_page(struct sweep *sweep)
{
    if (!sweep->failed) {
        free(sweep->after);
        sweep->after = sweep->count == PAGE ? xstrdup(sweep->page[PAGE - 1].key) : NULL;
        sweep->prefix += !sweep->after;
    }
    while (sweep->count > 0) {
        free(sweep->page[--sweep->count].key);
        free(sweep->page[sweep->count].value);
    }
    /* The store that failed may also have lost what the earlier pages did. */
    sweep->restart |= sweep->failed;
    clock_arm(sweep->timer, sweep->failed ? SECOND : 0);
}

static void visit_record(struct ledger *ledger, struct store_commit *commit, void *context)
{
    (void)commit;
    const struct visit *visit = context;
    const struct sweep_plan *plan = &visit->sweep->plan;
    plan->step(ledger, &(struct pair){visit->key, visit->value}, plan->context);
}

static void on_visited(const struct store_reply *reply, void *context)
{
    struct sweep *sweep = ((struct visit *)context)->sweep;
    sweep->failed |= reply->status != STORE_OK;
    if (--sweep->outstanding == 0)
        end_page(sweep);
}

static void on_listed(const struct store_reply *reply, void *context)
{
    struct sweep *sweep = context;
    sweep->failed = reply->status != STORE_OK;
    sweep->count = sweep->outstanding = sweep->plan.from->closing ? 0 : reply->records.count;
    for (size_t i = 0; i < sweep->count; i++) {
        sweep->page[i] = (struct visit){sweep, xstrdup(reply->records.items[i].key),
                                        xstrdup(reply->records.items[i].value)};
        db_transact(sweep->plan.to, visit_record, on_visited, &sweep->page[i]);
    }
    if (sweep->count == 0)
        end_page(sweep);
}

static void next_page(evutil_socket_t fd, short events, void *context)
{
    (void)fd, (void)events;
    struct sweep *sweep = context;
    if (sweep->restart) {
        sweep->restart = false;
        sweep->prefix = sweep->plan.prefixes;
        free(sweep->after);
        sweep->after = NULL;
    }
    if (sweep->plan.from->closing)
        return;
    if (*sweep->prefix) {
        store_list(sweep->plan.from->store, *sweep->prefix, sweep->after, PAGE, on_listed, sweep);
        return;
    }
    sweep->prefix = NULL;
    if (sweep->plan.done)
        sweep->plan.done(sweep->plan.context);
}

struct sweep *sweep_new(struct sweep_plan plan)
{
    struct sweep *sweep = xmalloc(sizeof *sweep);
    *sweep = (struct sweep){.plan = plan, .timer = evtimer_new(plan.from->base, next_page, sweep)};
    return sweep;
}

void sweep_start(struct sweep *sweep)
{
    sweep->restart = true;
    if (!sweep->prefix)
        clock_arm(sweep->timer, 0);
}

void sweep_free(struct sweep *sweep)
{
    event_free(sweep->timer);
    free(sweep->after);
    free(sweep);
}
