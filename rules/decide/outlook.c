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
            (struct routing_at){time, route_at(ledger, outlook->event, time)};
    return routing_choice(&outlook->known.items[i].routing, rule);
}

int64_t outlook_next(struct outlook *outlook, const struct rule *rule, const char *destination)
{
    const struct ledger *ledger = outlook->ledger;
    for (int64_t time = ledger->now; rule && time < ledger->now + HORIZON;
         time = windows_next_change(&ledger->ruleset->windows, outlook->event->team, time))
        if (choice_has(outlook_choice(outlook, rule, time), destination))
            return time;
    return NEVER;
}
