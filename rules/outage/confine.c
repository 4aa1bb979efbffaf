/* What a spool may do with a decision. Whatever is taken out here happens in the replay. */
#include "tfbell/rules/outage.h"

#include "copy.h"
#include "rules/decide/blockers.h"
#include "rules/decide/digest.h"
#include "rules/decide/storm_list.h"
#include "rules/problem/said.h"

static struct arrival describe(struct ledger *ledger, const struct decision *decision)
{
    struct arena *arena = ledger->arena;
    struct arrival arrival = {
        .event = tf_event_fork(arena, &decision->arrival->event),
        .served = decision_destinations(arena, decision, false),
        .again = decision->arrival->again,
        .spooled = ledger->now,
    };
    arrival.event.time = decision->event.time;
    arrival.event.undated = false;
    for (size_t i = 0; i < decision->arrival->served.count; i++)
        strings_add_once(arena, &arrival.served, decision->arrival->served.items[i]);

    for (size_t i = 0; i < ledger->decisions.count; i++) {
        const struct decision *part = ledger->decisions.items[i];
        for (size_t j = 0; text_equal(part->lane, decision->lane) && j < part->dispositions.count;
             j++) {
            const struct disposition *to = &part->dispositions.items[j];
            if (to->handling == HANDLING_STORM)
                strings_add_once(arena, &arrival.absorbed, to->destination);
            if (to->notice && to->notice->opens)
                strings_add(arena, &arrival.opened,
                            said_entry(arena, to->destination, to->notice->opens));
            for (size_t k = 0; to->notice && k < to->notice->closes.count; k++)
                strings_add(arena, &arrival.resolved,
                            said_entry(arena, to->destination, to->notice->closes.items[k].key));
        }
    }
    return arrival;
}

static void drop_writes(struct ledger *ledger, const char *prefix)
{
    size_t kept = 0;
    for (size_t i = 0; i < ledger->writes.count; i++)
        if (!text_starts_with(ledger->writes.items[i].key, prefix))
            ledger->writes.items[kept++] = ledger->writes.items[i];
    ledger->writes.count = kept;
}

/* Other replicas may have given the storm members that this copy does not know of. */
static void reopen_storm(struct ledger *ledger, const char *key)
{
    struct arena *arena = ledger->arena;
    const char *record_key = subject_record_key(arena, key), *record = NULL;
    ledger->reader.get(ledger->reader.context, record_key, &record);
    struct subject *storm = subject_load(ledger, key);
    *storm = *subject_decode(arena, key, record);
    storm->storm.open = 0;
    ledger_put(ledger, record_key, "", 0); /* strip_subjects fills it in */
    ledger_put(ledger, arena_printf(arena, PROBLEM_INDEX "%s", key), "{}", 0);
    drop_writes(ledger, arena_printf(arena, STORM_LIST_PREFIX "%s/", key));
}

static void keep_storms_open(struct ledger *ledger)
{
    struct strings ended = {0};
    for (size_t i = 0; i < ledger->decisions.count; i++) {
        const struct decision *decision = ledger->decisions.items[i];
        if (decision->occasion == OCCASION_STORM && decision->event.kind == KIND_STORM_ENDED)
            strings_add(ledger->arena, &ended, decision->lane);
    }
    size_t kept = 0;
    for (size_t i = 0; i < ledger->decisions.count; i++)
        if (!strings_contain(&ended, ledger->decisions.items[i]->lane))
            ledger->decisions.items[kept++] = ledger->decisions.items[i];
    ledger->decisions.count = kept;
    for (size_t i = 0; i < ended.count; i++)
        reopen_storm(ledger, ended.items[i]);
}

/* The digest's line is dropped, so the replay must not take the event for a repeat. */
static void untell_digests(struct ledger *ledger, const struct decision *decision)
{
    const char *key = decision->event.problem;
    const struct problem *problem =
        key ? subject_problem(subject_load(ledger, decision->lane), key) : NULL;
    for (size_t i = 0; problem && i < decision->dispositions.count; i++) {
        const struct disposition *to = &decision->dispositions.items[i];
        struct told *told = problem_told(problem, to->destination);
        if (to->handling == HANDLING_DIGEST && told && !told->directly)
            told->revision = 0;
    }
}

static void strip_subjects(struct ledger *ledger)
{
    for (size_t i = 0; i < ledger->subjects.count; i++) {
        struct subject *subject = ledger->subjects.items[i];
        const char *key = subject_record_key(ledger->arena, subject->key);
        copy_strip(subject);
        for (size_t j = 0; j < ledger->writes.count; j++)
            if (text_equal(ledger->writes.items[j].key, key))
                ledger->writes.items[j].value = subject_encode(ledger->arena, subject);
    }
}

struct pairs outage_confine(struct ledger *ledger)
{
    struct pairs replays = {0};
    for (size_t i = 0; i < ledger->decisions.count; i++) {
        const struct decision *decision = ledger->decisions.items[i];
        for (size_t j = 0; j < decision->dispositions.count; j++)
            if (decision->dispositions.items[j].notice)
                decision->dispositions.items[j].notice->spooled = true;
        if (!decision->arrival)
            continue;
        struct arrival arrival = describe(ledger, decision);
        *ARRAY_ADD(ledger->arena, &replays) =
            (struct pair){decision->lane, arrival_encode(ledger->arena, &arrival)};
        untell_digests(ledger, decision);
    }
    if (replays.count == 0)
        return replays;

    ledger->wakeups.count = 0;
    drop_writes(ledger, DIGEST_PREFIX);
    drop_writes(ledger, LINES_PREFIX);
    drop_writes(ledger, BLOCKERS_PREFIX);
    keep_storms_open(ledger);
    strip_subjects(ledger);
    return replays;
}

void outage_wakeup(struct ledger *ledger, const char *body)
{
    const cJSON *json = json_parse_stored(ledger->arena, body);
    if (!json_get(json, "subject") && !json_get(json, "storm") && !json_get(json, "review") &&
        !json_get(json, "answers"))
        decide_wakeup(ledger, body);
}
