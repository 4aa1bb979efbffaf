/* A lease is a record that names its holder and expires, on the store's clock, unless renewed. A
 * store that is not shared needs none. */
#include "leader.h"

#include <event2/event.h>
#include <openssl/rand.h>
#include <stdlib.h>

#include "tfbell/base/hash.h"
#include "tfbell/gateway/clock.h"

/* The lease of a replica that has died passes on within five ticks. */
#define SHORTEST_TICK SECOND
#define LONGEST_TICK (5 * SECOND)
#define TICKS_OF_LIFE 4

struct lease {
    struct depot *depot;
    char *key;
    struct hash_text holder;
    int64_t tick;
    struct event *timer;
    lease_changed *changed; /* NULL once it is given up */
    void *context;
    bool held;
    int transactions;
    bool found_ours, found_free; /* by the latest run of `renew` */
};

static void destroy_if_idle(struct lease *lease)
{
    if (lease->changed || lease->transactions > 0)
        return;
    free(lease->key);
    free(lease);
}

static void set_held(struct lease *lease, bool held)
{
    if (lease->held == held)
        return;
    lease->held = held;
    lease->changed(held, lease->context);
}

static void renew(struct ledger *ledger, struct store_commit *commit, void *context)
{
    (void)commit;
    struct lease *lease = context;
    const char *holder = ledger_get(ledger, lease->key);
    lease->found_ours = text_equal(holder, lease->holder.text);
    lease->found_free = !holder;
    if (lease->changed && (lease->found_ours || lease->found_free))
        ledger_put(ledger, lease->key, lease->holder.text, TICKS_OF_LIFE * lease->tick);
    else if (lease->found_ours)
        ledger_put(ledger, lease->key, NULL, 0);
}

static void on_renewed(const struct store_reply *reply, void *context)
{
    struct lease *lease = context;
    lease->transactions--;
    if (!lease->changed) {
        destroy_if_idle(lease);
        return;
    }
    bool stored = reply->status == STORE_OK;
    /* If it had lapsed, another may have held it meanwhile. */
    set_held(lease, stored && lease->found_ours);
    set_held(lease, stored && (lease->found_ours || lease->found_free));
    clock_arm(lease->timer, lease->tick);
}

static void transact(struct lease *lease)
{
    lease->transactions++;
    depot_transact(lease->depot, renew, on_renewed, lease);
}

static void on_tick(evutil_socket_t fd, short what, void *context)
{
    (void)fd, (void)what;
    struct lease *lease = context;
    if (store_is_shared(lease->depot->store))
        transact(lease);
    else
        set_held(lease, true);
}

struct lease *lease_new(struct depot *depot, const char *key, int64_t period,
                        lease_changed *changed, void *context)
{
    unsigned char noise[16];
    CHECK(RAND_bytes(noise, sizeof noise) == 1);
    struct lease *lease = xmalloc(sizeof *lease);
    *lease = (struct lease){.depot = depot,
                            .key = xstrdup(key),
                            .holder = hash_bytes(noise, sizeof noise),
                            .tick = period < SHORTEST_TICK  ? SHORTEST_TICK
                                    : period > LONGEST_TICK ? LONGEST_TICK
                                                            : period,
                            .timer = evtimer_new(depot->base, on_tick, lease),
                            .changed = changed,
                            .context = context};
    CHECK(lease->timer);
    clock_arm(lease->timer, 0);
    return lease;
}

void lease_free(struct lease *lease)
{
    event_free(lease->timer);
    lease->changed = NULL;
    if (store_is_shared(lease->depot->store) && (lease->held || lease->transactions > 0))
        transact(lease);
    destroy_if_idle(lease);
}

struct lease_proof lease_prove(struct arena *arena, const struct lease *lease)
{
    if (!store_is_shared(lease->depot->store))
        return (struct lease_proof){0};
    return (struct lease_proof){arena_strdup(arena, lease->key),
                                arena_strdup(arena, lease->holder.text)};
}

bool lease_proof_holds(const struct lease_proof *proof, struct ledger *ledger)
{
    return !proof->key || text_equal(ledger_get(ledger, proof->key), proof->holder);
}
