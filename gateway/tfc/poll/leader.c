/* The leader is named in a record that expires, on the store's clock, unless it is renewed. With a
 * store that is not shared, this replica leads without one. */
#include "leader.h"

#include <event2/event.h>
#include <openssl/rand.h>
#include <stdlib.h>
#include <sys/param.h>

#include "tfbell/base/hash.h"
#include "tfbell/gateway/clock.h"

/* When the leader dies, another replica takes over within five ticks. */
#define SHORTEST_TICK SECOND
#define LONGEST_TICK (5 * SECOND)
#define TICKS_OF_LIFE 4

struct leader {
    struct db *db;
    char *key;
    struct hash_text holder;
    int64_t tick;
    struct event *timer;
    leader_changed *changed; /* NULL once leader_free waits for the last transaction */
    void *context;
    bool held;
    int transactions;
    bool found_ours, found_free; /* by the latest run of `renew` */
};

static void destroy_if_idle(struct leader *leader)
{
    if (leader->changed || leader->transactions > 0)
        return;
    free(leader->key);
    free(leader);
}

static void set_held(struct leader *leader, bool held)
{
    if (leader->held == held)
        return;
    leader->held = held;
    leader->changed(held, leader->context);
}

static void renew(struct ledger *ledger, struct store_commit *commit, void *context)
{
    (void)commit;
    struct leader *leader = context;
    const char *holder = ledger_get(ledger, leader->key);
    leader->found_ours = text_equal(holder, leader->holder.text);
    leader->found_free = !holder;
    if (leader->changed && (leader->found_ours || leader->found_free))
        ledger_put(ledger, leader->key, leader->holder.text, TICKS_OF_LIFE * leader->tick);
    else if (leader->found_ours)
        ledger_put(ledger, leader->key, NULL, 0);
}

static void on_renewed(const struct store_reply *reply, void *context)
{
    struct leader *leader = context;
    leader->transactions--;
    if (!leader->changed) {
        destroy_if_idle(leader);
        return;
    }
    bool stored = reply->status == STORE_OK;
    /* If the record had expired, another may have led meanwhile: that is a loss and then a win. */
    set_held(leader, stored && leader->found_ours);
    set_held(leader, stored && (leader->found_ours || leader->found_free));
    clock_arm(leader->timer, leader->tick);
}

static void transact(struct leader *leader)
{
    leader->transactions++;
    db_transact(leader->db, renew, on_renewed, leader);
}

static void on_tick(evutil_socket_t fd, short what, void *context)
{
    (void)fd, (void)what;
    struct leader *leader = context;
    if (store_is_shared(leader->db->store))
        transact(leader);
    else
        set_held(leader, true);
}

struct leader *leader_new(struct db *db, const char *key, int64_t period, leader_changed *changed,
                          void *context)
{
    unsigned char noise[16];
    CHECK(RAND_bytes(noise, sizeof noise) == 1);
    struct leader *leader = xmalloc(sizeof *leader);
    *leader = (struct leader){.db = db,
                              .key = xstrdup(key),
                              .holder = hash_bytes(noise, sizeof noise),
                              .tick = MAX(SHORTEST_TICK, MIN(period, LONGEST_TICK)),
                              .timer = evtimer_new(db->base, on_tick, leader),
                              .changed = changed,
                              .context = context};
    CHECK(leader->timer);
    clock_arm(leader->timer, 0);
    return leader;
}

void leader_free(struct leader *leader)
{
    event_free(leader->timer);
    leader->changed = NULL;
    if (store_is_shared(leader->db->store) && (leader->held || leader->transactions > 0))
        transact(leader);
    destroy_if_idle(leader);
}

bool leader_still_leads(const struct leader *leader, struct ledger *ledger)
{
    return !store_is_shared(leader->db->store) ||
           text_equal(ledger_get(ledger, leader->key), leader->holder.text);
}
