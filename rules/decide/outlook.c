/* The whole walk is repeated for each time, since `stop` and `otherwise` make one rule's window
 * matter to the rules below it. */
#include "outlook.h"

#include "tfbell/base/timestamp.h"

#define HORIZON (8 * DAY)

const struct choice *outlook_choice(struct outlook *outlook, const struct rule *rule, int64_t time)
{
    const struct ledger *ledger = outlook->ledger;
    if (ledger->ruleset->windows.count == 0)
        time = ledger->now;
    size_t i = 0;
    while (i < outlook->known.count && outlook->known.items[i].time != time)
        i++;
    if (i == outlook->known.count)
        *ARRAY_ADD(ledger->arena, &outlook->known) =
            (struct routing_at){time, route_at(ledger, outlook->event, time, NULL)};
    return routing_choice(&outlook->known.items[i].routing, rule);
}

static bool chooses(const struct choice *choice, const char *destination)
{
    for (size_t i = 0; choice && i < choice->targets.count; i++)
        if (!destination || text_equal(choice->targets.items[i].name, destination))
            return true;
    return false;
}

static int64_t next_change(const struct windows *windows, const char *team, int64_t time)
{
    int64_t next = NEVER;
    for (size_t i = 0; i < windows->count; i++) {
        int64_t change = window_next_change(window_for(&windows->items[i], team), time);
        if (change < next)
            next = change;
    }
    return next;
}

int64_t outlook_next(struct outlook *outlook, const struct rule *rule, const char *destination)
{
    const struct ledger *ledger = outlook->ledger;
    for (int64_t time = ledger->now; rule && time < ledger->now + HORIZON;
         time = next_change(&ledger->ruleset->windows, outlook->event->team, time))
        if (chooses(outlook_choice(outlook, rule, time), destination))
            return time;
    return NEVER;
}
