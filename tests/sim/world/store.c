/* A store in memory, and transactions on it. */
#include <string.h>

#include "world.h"

static size_t place_of(const struct store *store, const char *key)
{
    size_t low = 0, high = store->records.count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (strcmp(store->records.items[middle].key, key) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static bool is_at(const struct store *store, size_t at, const char *key)
{
    return at < store->records.count && strcmp(store->records.items[at].key, key) == 0;
}

const char *store_get(const struct world *world, const struct store *store, const char *key)
{
    size_t at = place_of(store, key);
    return is_at(store, at, key) && store->records.items[at].expires > world->now
               ? store->records.items[at].value
               : NULL;
}

void store_put(struct world *world, struct store *store, const struct ledger_write *write)
{
    size_t at = place_of(store, write->key);
    if (!is_at(store, at, write->key)) {
        if (!write->value)
            return;
        (void)ARRAY_ADD(world->arena, &store->records);
        struct record *record = &store->records.items[at];
        memmove(record + 1, record, (store->records.count - 1 - at) * sizeof *record);
        record->key = arena_strdup(world->arena, write->key);
    }
    store->records.items[at].value = arena_strdup(world->arena, write->value);
    store->records.items[at].expires = write->lifetime ? world->now + write->lifetime : NEVER;
}

struct strings store_keys(struct world *world, const struct store *store, const char *prefix)
{
    struct strings keys = {0};
    for (size_t at = place_of(store, prefix); at < store->records.count; at++) {
        const struct record *record = &store->records.items[at];
        if (!text_starts_with(record->key, prefix))
            break;
        if (record->value && record->expires > world->now)
            strings_add(world->arena, &keys, record->key);
    }
    return keys;
}

struct reading {
    struct world *world;
    const struct store *store;
};

static bool get(void *context, const char *key, const char **value)
{
    const struct reading *reading = context;
    *value = store_get(reading->world, reading->store, key);
    return true;
}

static bool list(void *context, const char *prefix, const char *after, size_t limit,
                 struct pairs *records)
{
    const struct reading *reading = context;
    struct strings keys = store_keys(reading->world, reading->store, prefix);
    for (size_t i = 0; i < keys.count && records->count < limit; i++)
        if (!after || strcmp(keys.items[i], after) > 0)
            *ARRAY_ADD(reading->world->arena, records) = (struct pair){
                keys.items[i], store_get(reading->world, reading->store, keys.items[i])};
    return true;
}

struct ledger begin(struct world *world, struct store *store)
{
    struct arena *arena = arena_new();
    struct reading *reading = ARENA_NEW(arena, struct reading);
    *reading = (struct reading){world, store};
    return (struct ledger){
        .is_spool = store->is_spool,
        .arena = arena,
        .ruleset = world->ruleset,
        .now = ++world->now,
        .reader = {get, list, reading},
        .silences = store->silences,
    };
}

static bool is_queued_too(const struct decision *decision, const struct disposition *absorbed)
{
    for (size_t i = 0; i < decision->dispositions.count; i++) {
        const struct disposition *other = &decision->dispositions.items[i];
        if (other->notice && text_equal(other->destination, absorbed->destination) &&
            text_equal(other->notice->rule, absorbed->rule))
            return true;
    }
    return false;
}

static void show_promise(struct world *world, struct arena *arena, const struct decision *decision,
                         const struct disposition *disposition)
{
    struct notice notice = {.rule = disposition->rule, .event = decision->event};
    for (size_t i = 0; i < decision->event.resolves.count; i++)
        ARRAY_ADD(arena, &notice.closes)->key = decision->event.resolves.items[i];
    struct message message =
        translate_notice(world, arena, translate_destination(disposition->destination), &notice);
    if (disposition->handling == HANDLING_DIGEST) {
        tell_message(world, "gathered", &message);
        oracle_gathered(world->oracle, &message);
    } else {
        message.singly_too = is_queued_too(decision, disposition);
        message.waits_on = text_equal(disposition->reason, REASON_STORM_WAITS);
        tell_message(world, "in a storm", &message);
        oracle_absorbed(world->oracle, &message);
    }
}

static void post_decision(struct world *world, struct store *store, struct arena *arena,
                          const struct decision *decision)
{
    for (size_t i = 0; i < decision->dispositions.count; i++) {
        const struct disposition *disposition = &decision->dispositions.items[i];
        if (disposition->notice) {
            enum destination to = translate_destination(disposition->destination);
            struct message message = translate_notice(world, arena, to, disposition->notice);
            tell_message(world, "queued", &message);
            oracle_queued(world->oracle, &message);
            enqueue(world, store, to, decision->lane, disposition->notice);
        } else if (disposition->handling == HANDLING_STORM ||
                   (disposition->handling == HANDLING_DIGEST && !store->is_spool)) {
            show_promise(world, arena, decision, disposition);
        }
    }
}

void commit_writes(struct world *world, struct store *store, struct ledger *ledger)
{
    CHECK(!ledger->incomplete);
    for (size_t i = 0; i < ledger->writes.count; i++)
        store_put(world, store, &ledger->writes.items[i]);
    arena_free(ledger->arena);
}

void commit(struct world *world, struct store *store, struct ledger *ledger)
{
    struct pairs replays = store->is_spool ? outage_confine(ledger) : (struct pairs){0};
    decide_finish(ledger);
    tell_ledger(world, store, ledger);

    for (size_t i = 0; i < replays.count; i++)
        strings_add(world->arena, &store->replays,
                    arena_strdup(world->arena, replays.items[i].value));
    for (size_t i = 0; i < ledger->decisions.count; i++)
        post_decision(world, store, ledger->arena, ledger->decisions.items[i]);
    for (size_t i = 0; i < ledger->wakeups.count; i++) {
        const struct wakeup *wakeup = &ledger->wakeups.items[i];
        *ARRAY_ADD(world->arena, &store->wakeups) =
            (struct wakeup){wakeup->time, arena_strdup(world->arena, wakeup->body)};
    }
    commit_writes(world, store, ledger);
}

void admit(struct world *world, struct store *store, const struct arrival *arrival)
{
    struct ledger ledger = begin(world, store);
    struct claim claim = arrival->again ? (struct claim){0} : decide_claim(&ledger, arrival);
    if (claim.key) {
        const char *key = arena_printf(ledger.arena, "claim/%s", claim.key);
        if (store_get(world, store, key)) {
            tell(world, "  a duplicate");
            arena_free(ledger.arena);
            return;
        }
        store_put(world, store, &(struct ledger_write){key, "", claim.lifetime});
    }
    decide_event(&ledger, arrival);
    commit(world, store, &ledger);
}

/* Of two in the same millisecond, the oracle takes an acceptance's end to come first. */
static bool is_before(const struct wakeup *a, const struct wakeup *b)
{
    return a->time < b->time || (a->time == b->time && strstr(a->body, "\"answers\""));
}

bool wake(struct world *world, struct store *store, int64_t time)
{
    struct wakeup *wakeups = store->wakeups.items, *first = NULL;
    for (size_t i = 0; i < store->wakeups.count; i++)
        if (wakeups[i].time <= time && (!first || is_before(&wakeups[i], first)))
            first = &wakeups[i];
    if (!first)
        return false;

    struct wakeup due = *first;
    memmove(first, first + 1, (size_t)(wakeups + --store->wakeups.count - first) * sizeof *first);
    if (world->now < due.time)
        world->now = due.time;
    struct ledger ledger = begin(world, store);
    (store->is_spool ? outage_wakeup : decide_wakeup)(&ledger, due.body);
    commit(world, store, &ledger);
    return true;
}
