/* The scratch pad of a decision. */
#include "tfbell/rules/ledger.h"

#include <string.h>

const char *const handling_names[] = {"queued",   "later",  "held",    "digest",      "storm",
                                      "silenced", "repeat", "skipped", "acknowledged"};
const char *const occasion_names[] = {"event",    "reroute", "timer",  "digest",     "storm",
                                      "fallback", "rejoin",  "update", "withdrawal", "answer"};

static struct ledger_write *find_write(const struct ledger *ledger, const char *key)
{
    for (size_t i = 0; i < ledger->writes.count; i++)
        if (strcmp(ledger->writes.items[i].key, key) == 0)
            return &ledger->writes.items[i];
    return NULL;
}

const char *ledger_get(struct ledger *ledger, const char *key)
{
    const struct ledger_write *written = find_write(ledger, key);
    if (written)
        return written->value;
    const char *value = NULL;
    if (!ledger->reader.get(ledger->reader.context, key, &value))
        ledger->incomplete = true;
    return value;
}

struct pairs ledger_list(struct ledger *ledger, const char *prefix, const char *after, size_t limit)
{
    struct pairs records = {0};
    if (!ledger->incomplete &&
        !ledger->reader.list(ledger->reader.context, prefix, after, limit, &records))
        ledger->incomplete = true;
    return records;
}

void ledger_put(struct ledger *ledger, const char *key, const char *value, int64_t lifetime)
{
    struct ledger_write *write = find_write(ledger, key);
    if (!write)
        write = ARRAY_ADD(ledger->arena, &ledger->writes);
    *write = (struct ledger_write){key, value, lifetime};
}

void ledger_wake(struct ledger *ledger, int64_t time, const char *what, const char *key)
{
    struct buffer body = {0};
    json_open(&body, NULL, '{');
    json_put_string(&body, what, key);
    json_put_int(&body, "time", time);
    json_close(&body, '}');
    *ARRAY_ADD(ledger->arena, &ledger->wakeups) =
        (struct wakeup){time, buffer_finish(&body, ledger->arena)};
}

struct decision *ledger_decide(struct ledger *ledger, enum occasion occasion,
                               const struct tf_event *event, const char *lane)
{
    struct decision *decision = ARENA_NEW(ledger->arena, struct decision);
    decision->occasion = occasion;
    decision->event = tf_event_fork(ledger->arena, event);
    decision->lane = lane;
    *ARRAY_ADD(ledger->arena, &ledger->decisions) = decision;
    return decision;
}

const struct tf_event *decision_event_for(const struct decision *decision, const struct rule *rule)
{
    return rule && rule->team && decision->for_team ? decision->for_team : &decision->event;
}

struct strings decision_destinations(struct arena *arena, const struct decision *decision,
                                     bool later_too)
{
    struct strings names = {0};
    for (size_t i = 0; i < decision->dispositions.count; i++) {
        const struct disposition *disposition = &decision->dispositions.items[i];
        enum handling handling = disposition->handling;
        bool is_later =
            handling == HANDLING_LATER || handling == HANDLING_HELD || handling == HANDLING_DIGEST;
        if (handling == HANDLING_QUEUED || (later_too && is_later))
            strings_add_once(arena, &names, disposition->destination);
    }
    return names;
}
