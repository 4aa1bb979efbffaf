/* Losing Redis, and catching up with it. */
#include "../dice.h"
#include "world.h"

void spool_refresh(struct world *world, struct store *spool)
{
    struct ledger ledger = begin(world, spool);
    const struct store *stores[] = {spool, &world->shared};
    for (const char *const *prefix = outage_copied_prefixes; *prefix; prefix++) {
        for (size_t i = 0; i < COUNT_OF(stores); i++) {
            struct strings keys = store_keys(world, stores[i], *prefix);
            for (size_t j = 0; j < keys.count; j++)
                outage_copy(&ledger, keys.items[j],
                            store_get(world, &world->shared, keys.items[j]));
        }
    }
    commit_writes(world, spool, &ledger);
}

bool spool_replay(struct world *world, struct store *spool)
{
    if (spool->replayed == spool->replays.count)
        return false;
    struct replay replay;
    struct error error;
    CHECK(replay_decode(world->arena, spool->replays.items[spool->replayed++], &replay, &error));
    if (!replay.report.destination) {
        admit(world, &world->shared, &replay.arrival);
        return true;
    }
    struct ledger ledger = begin(world, &world->shared);
    outage_reconcile(&ledger, &replay.report);
    commit(world, &world->shared, &ledger);
    return true;
}

void redis_down(struct world *world)
{
    for (int i = 0; i < REPLICAS; i++)
        spool_refresh(world, &world->spools[i]);
    world->outage = true;
    world->caught_up = NEVER;
}

static bool is_replaying(const struct world *world)
{
    for (int i = 0; i < REPLICAS; i++)
        if (world->spools[i].replayed < world->spools[i].replays.count)
            return true;
    return false;
}

/* The spools replay side by side, while Redis's own queues move again. */
void redis_up(struct world *world, uint64_t luck)
{
    struct dice dice = {.state = luck};
    world->outage = false;
    while (is_replaying(world)) {
        int who = between(&dice, 0, REPLICAS);
        if (who < REPLICAS)
            spool_replay(world, &world->spools[who]);
        else
            deliver(world, &world->shared, world->now);
    }
    world->caught_up = ++world->now;
}
