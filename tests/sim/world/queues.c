/* The destinations' queues. A lane keeps its order, and a destination that is down holds its own.
 */
#include <string.h>

#include "world.h"

void enqueue(struct world *world, struct store *store, enum destination to, const char *lane,
             const struct notice *notice)
{
    world->tally->messages++;
    *ARRAY_ADD(world->arena, &store->items) = (struct item){
        .to = to,
        .serial = world->serials++,
        .lane = arena_strdup(world->arena, lane),
        .body = notice_encode(world->arena, notice),
        .pages = PAGES(to) && notice->opens,
        .due = world->now + notice->delay,
    };
}

static struct item take_out(struct store *store, struct item *item)
{
    struct item taken = *item, *end = store->items.items + --store->items.count;
    memmove(item, item + 1, (size_t)(end - item) * sizeof *item);
    return taken;
}

static struct notice read_item(struct arena *arena, const struct item *item)
{
    struct notice notice;
    struct error error;
    CHECK(notice_decode(arena, item->body, &notice, &error));
    return notice;
}

static bool can_move(const struct world *world, const struct store *store, const struct item *item,
                     int64_t time)
{
    enum health health = world->health[item->to];
    if (item->dead || item->due > time || (item->failed && (health == DOWN || health == MUTE)))
        return false;
    /* While the spools replay, a page waits to hear whether its problem is over. */
    if (item->pages && !store->is_spool && world->caught_up == NEVER)
        return false;
    for (const struct item *ahead = store->items.items; ahead < item; ahead++)
        if (!ahead->dead && ahead->to == item->to && text_equal(ahead->lane, item->lane))
            return false;
    return true;
}

static bool is_old_page(const struct world *world, const struct item *item,
                        const struct notice *notice)
{
    return PAGES(item->to) && (item->failed || world->now - notice->queued >= OUTAGE_PROMPT);
}

/* Gives why nothing is left to send, or NULL. */
static const char *bring_up_to_date(struct world *world, struct store *store, struct arena *arena,
                                    const struct item *item, struct notice *notice)
{
    const char *name = destination_words[item->to];
    const char *key = decide_members_key(arena, name, notice);
    if (key)
        decide_members(arena, notice, store_get(world, store, key));

    key = (notice->opens && is_old_page(world, item, notice)) ||
                  (!store->is_spool && outage_doubts(notice, world->caught_up))
              ? decide_recheck_key(arena, notice)
              : NULL;
    if (!key)
        return NULL;
    if (store->is_spool && !world->outage)
        spool_refresh(world, store);
    return decide_recheck(arena, ruleset_target(world->ruleset, name), notice,
                          store_get(world, store, key));
}

static void settle(struct world *world, struct store *store, struct arena *arena, struct item *item,
                   const struct notice *notice, enum fate fate)
{
    struct sent_report report = {
        destination_words[item->to], *notice, world->now, world->now + 1, .failed = fate != ARRIVED,
        .in_order = !store->is_spool};
    world->now = report.until;
    /* The replay awaits a report of all that a spool queued, also what was taken out since. */
    if (store->is_spool)
        report.notice = read_item(arena, item);
    bool is_late = PAGES(item->to) && world->now - notice->queued >= OUTAGE_PROMPT;
    if ((report.notice.opens || report.notice.closes.count) &&
        (store->is_spool || is_late || outage_doubts(notice, world->caught_up)))
        strings_add(world->arena, &store->replays, sent_report_encode(world->arena, &report));
    if (!store->is_spool && !notice->opens && read_item(arena, item).opens) {
        struct sent_report page =
            sent_report_of_withdrawal(report.destination, read_item(arena, item));
        strings_add(world->arena, &store->replays, sent_report_encode(world->arena, &page));
    }

    if (fate != DIED) {
        take_out(store, item);
        store_put(world, store, &(struct ledger_write){.key = decide_unsent_key(arena, notice)});
        return;
    }
    item->dead = true;
    struct ledger ledger = begin(world, store);
    decide_died(&ledger, report.destination, notice, "refused");
    commit(world, store, &ledger);
}

static void attempt(struct world *world, struct store *store, struct item *item)
{
    static const enum fate fates[] = {
        [UP] = ARRIVED, [MUTE] = ARRIVED_UNANSWERED, [REFUSING] = DIED};
    static const char *const words[] = {"arrived", "arrived, unanswered", "refused", "dropped"};
    world->now = 1 + (world->now > item->due ? world->now : item->due);
    struct arena *arena = arena_new();
    struct notice notice = read_item(arena, item);
    bool is_dropped = bring_up_to_date(world, store, arena, item, &notice);

    enum health health = world->health[item->to];
    bool is_plain =
        !is_dropped && health == UP && !item->failed && world->now - notice.queued < OUTAGE_PROMPT;
    item->failed = true;
    if (is_dropped || health != DOWN) {
        enum fate fate = is_dropped ? DROPPED : fates[health];
        struct message message = translate_notice(world, arena, item->to, &notice);
        message.serial = item->serial;
        if (!is_plain || world->telling == IN_DETAIL)
            tell_message(world, words[fate], &message);
        oracle_settled(world->oracle, &message, fate);
        if (fate != ARRIVED_UNANSWERED)
            settle(world, store, arena, item, &notice, fate);
    }
    arena_free(arena);
}

bool deliver(struct world *world, struct store *store, int64_t time)
{
    for (size_t i = 0; i < store->items.count; i++) {
        if (can_move(world, store, &store->items.items[i], time)) {
            attempt(world, store, &store->items.items[i]);
            return true;
        }
    }
    return false;
}

void retry_dead(struct world *world, struct store *store, enum destination to)
{
    for (size_t i = 0; i < store->items.count;) {
        if (!store->items.items[i].dead || store->items.items[i].to != to) {
            i++;
            continue;
        }
        struct item item = take_out(store, &store->items.items[i]);
        struct ledger ledger = begin(world, store);
        struct notice notice = read_item(ledger.arena, &item);
        if (!decide_revive(&ledger, destination_words[to], &notice)) {
            struct message message = translate_notice(world, ledger.arena, to, &notice);
            tell_message(world, "requeued", &message);
            oracle_requeued(world->oracle, &message);
            enqueue(world, store, to, item.lane, &notice);
        }
        commit(world, store, &ledger);
    }
}

unsigned waiting(const struct store *store)
{
    unsigned destinations = 0;
    for (size_t i = 0; i < store->items.count; i++)
        if (!store->items.items[i].dead)
            destinations |= BIT(store->items.items[i].to);
    return destinations;
}
