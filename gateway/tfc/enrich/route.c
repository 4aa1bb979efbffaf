/* A second decision may add to the first and must undo nothing: it tells nobody twice, opens no
 * problem that has closed since, and drops no message that is still waiting. */
#include "route.h"

#include "tfbell/base/hash.h"
#include "tfbell/base/timestamp.h"
#include "tfbell/rules/problem.h"

#define FACTS_PREFIX "facts/"
#define FACTS_LIFETIME (90 * DAY)

static const char *facts_key(struct arena *arena, const struct tf_event *event)
{
    return arena_printf(arena, FACTS_PREFIX "%s",
                        HASH_OF(event->source, event->organization, event->workspace).text);
}

/* The record holds the day, so that it is rewritten, and lives on, while events keep coming. */
void enrich_keep_facts(struct ledger *ledger, const struct tf_event *event)
{
    const char *key = facts_key(ledger->arena, event);
    struct tfc_facts facts = {.project = event->project,
                              .tags = event->tags,
                              .pool = pairs_get(&event->labels, LABEL_POOL)};
    struct buffer out = {0};
    json_open(&out, NULL, '{');
    json_put_int(&out, "day", ledger->now / DAY);
    json_put_string(&out, "facts", facts_encode(ledger->arena, &facts));
    json_close(&out, '}');
    const char *value = buffer_finish(&out, ledger->arena);
    if (!text_equal(ledger_get(ledger, key), value))
        ledger_put(ledger, key, value, FACTS_LIFETIME);
}

/* The event with its workspace's facts, fresh or last known, and within an event's limits. */
static struct tf_event best_known(struct ledger *ledger, const struct enrichment *enrichment)
{
    struct arena *arena = ledger->arena;
    struct tf_event event = tf_event_fork(arena, &enrichment->arrival.event);
    if (event.described) {
        enrich_keep_facts(ledger, &event);
    } else if (event.organization && event.workspace) {
        const cJSON *kept = json_parse_stored(arena, ledger_get(ledger, facts_key(arena, &event)));
        facts_apply_encoded(arena, json_string(kept, "facts"), &event);
    }
    tf_event_admit(arena, &event, event.source, "", NEVER);
    event.id = enrichment->arrival.event.id;
    event.undated = enrichment->arrival.event.undated;
    return event;
}

/* The run may add its pool before or after the workspace does, so labels count in any order. */
static const char *fingerprint(struct arena *arena, const struct tf_event *event)
{
    struct strings parts = {0};
    for (size_t i = 0; i < event->labels.count; i++)
        strings_add(arena, &parts,
                    arena_printf(arena, "%s=%s", event->labels.items[i].name,
                                 event->labels.items[i].value));
    strings_sort(&parts);

    struct tf_event rest = *event;
    rest.labels = (struct pairs){0};
    struct buffer out = {0};
    tf_event_write_brief(&out, NULL, &rest);
    strings_add(arena, &parts, buffer_finish(&out, arena));
    return arena_strdup(arena, hash_parts(parts.items, parts.count).text);
}

static bool is_open(struct ledger *ledger, const char *problem)
{
    return subject_problem(subject_load(ledger, problem_subject_key(ledger->arena, problem)),
                           problem) != NULL;
}

static bool is_all_ignored(struct ledger *ledger, const struct tf_event *event)
{
    struct tf_event filtered = tf_event_fork(ledger->arena, event);
    filtered.team = teams_owner(&ledger->ruleset->teams, event, ledger->now, NULL);
    drift_filter_apply(ledger->arena, ledger->ruleset->ignore_drift, &filtered);
    return filtered.kind != event->kind;
}

/* The replay is queued by now and will tell them too. Only a pager shows that as one alert. */
static void spare_all_but_pagers(struct ledger *ledger, struct arrival *arrival)
{
    struct strings served = {0};
    for (size_t i = 0; i < ledger->ruleset->targets.count; i++) {
        const struct target *target = &ledger->ruleset->targets.items[i];
        if (!target->pages || strings_contain(&arrival->served, target->name))
            strings_add(ledger->arena, &served, target->name);
    }
    arrival->served = served;
}

struct enrichment enrich_route(struct ledger *ledger, const struct enrichment *enrichment,
                               bool in_spool)
{
    struct arena *arena = ledger->arena;
    struct arrival arrival = enrichment->arrival;
    arrival.event = best_known(ledger, enrichment);
    struct enrichment after = *enrichment;
    after.routed_with = fingerprint(arena, &arrival.event);
    if (text_equal(after.routed_with, enrichment->routed_with))
        return after;

    pairs_set(arena, &arrival.event.labels, LABEL_INCOMPLETE,
              enrichment_describe_gaps(arena, enrichment));
    /* Those who were told of the drift have yet to hear that it was none. */
    if (is_all_ignored(ledger, &arrival.event))
        arrival.served = (struct strings){0};
    else if (enrichment->problem && !is_open(ledger, enrichment->problem))
        pairs_set(arena, &arrival.event.labels, LABEL_LATE, "true");
    if (in_spool && arrival.again && !enrichment->problem)
        spare_all_but_pagers(ledger, &arrival);
    const struct decision *decision = decide_event(ledger, &arrival);

    /* A problem's obligations know who is only waiting; another event has just this list. */
    after.problem = text_or(decision->event.problem, enrichment->problem);
    after.arrival = (struct arrival){
        .event = enrichment->arrival.event,
        .served = decision_destinations(arena, decision, !decision->event.problem),
        .again = true,
    };
    after.arrival.event.time = decision->event.time;
    after.arrival.event.undated = false;
    for (size_t i = 0; i < arrival.served.count; i++)
        strings_add_once(arena, &after.arrival.served, arrival.served.items[i]);
    return after;
}

bool enrich_needs_proof(struct ledger *ledger, const struct enrichment *enrichment)
{
    const struct tf_event *event = &enrichment->arrival.event;
    /* A spool has waited for the proof already. */
    if (!enrichment_awaits(enrichment, PART_RUN) || enrichment->arrival.spooled ||
        (event->kind != KIND_RUN_APPLIED && event->kind != KIND_RUN_NO_CHANGES))
        return false;
    struct tf_event targeted = tf_event_fork(ledger->arena, event);
    pairs_set(ledger->arena, &targeted.labels, LABEL_TARGETED, "true");
    return decide_would_close(ledger, event) > decide_would_close(ledger, &targeted);
}
