/* A second decision may add to the first and must undo nothing: it tells nobody twice, opens no
 * problem that has closed since, and drops no message that is still waiting. */
#include "tfbell/rules/facts.h"

#include "rules/problem/lifecycle.h"
#include "tfbell/base/hash.h"
#include "tfbell/base/timestamp.h"

#define FACTS_PREFIX "facts/"
#define FACTS_LIFETIME (90 * DAY)

const char *facts_encode(struct arena *arena, const struct tf_event *event)
{
    struct buffer out = {0};
    json_open(&out, NULL, '{');
    json_put_optional(&out, "project", event->project);
    json_put_strings(&out, "tags", &event->tags);
    json_put_optional(&out, "pool", pairs_get(&event->labels, LABEL_POOL));
    json_close(&out, '}');
    return buffer_finish(&out, arena);
}

void facts_apply(struct arena *arena, const char *text, struct tf_event *event)
{
    const cJSON *json = json_parse_stored(arena, text);
    struct strings tags = json_strings(arena, json, "tags");
    for (size_t i = 0; i < tags.count; i++)
        strings_add_once(arena, &event->tags, tags.items[i]);
    event->project = text_or(event->project, json_string(json, "project"));
    if (!pairs_get(&event->labels, LABEL_POOL))
        pairs_set(arena, &event->labels, LABEL_POOL, json_string(json, "pool"));
}

static const char *facts_key(struct arena *arena, const struct tf_event *event)
{
    return arena_printf(arena, FACTS_PREFIX "%s",
                        HASH_OF(event->source, event->organization, event->workspace).text);
}

/* The record holds the day, so that it is rewritten, and lives on, while events keep coming. */
void facts_keep(struct ledger *ledger, const struct tf_event *event)
{
    const char *key = facts_key(ledger->arena, event);
    struct buffer out = {0};
    json_open(&out, NULL, '{');
    json_put_int(&out, "day", ledger->now / DAY);
    json_put_string(&out, "facts", facts_encode(ledger->arena, event));
    json_close(&out, '}');
    const char *value = buffer_finish(&out, ledger->arena);
    if (!text_equal(ledger_get(ledger, key), value))
        ledger_put(ledger, key, value, FACTS_LIFETIME);
}

/* The event with its workspace's facts, fresh or last known, and within an event's limits. */
static struct tf_event best_known(struct ledger *ledger, const struct tf_event *fresh)
{
    struct arena *arena = ledger->arena;
    struct tf_event event = tf_event_fork(arena, fresh);
    if (event.described) {
        facts_keep(ledger, &event);
    } else if (event.organization && event.workspace) {
        const cJSON *kept = json_parse_stored(arena, ledger_get(ledger, facts_key(arena, &event)));
        facts_apply(arena, json_string(kept, "facts"), &event);
    }
    tf_event_admit(arena, &event, event.source, "", NEVER);
    event.id = fresh->id;
    event.undated = fresh->undated;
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

/* Whether the problem rests on this event alone. */
static bool is_sole_cause(const struct problem *problem, const struct tf_event *event)
{
    for (size_t i = 0; i < problem->owed.count; i++)
        if (problem->owed.items[i]->cause &&
            !text_equal(problem->owed.items[i]->cause->id, event->id))
            return false;
    return text_equal(problem->event.id, event->id) && problem->revision == 1;
}

static bool is_all_ignored(struct ledger *ledger, const struct tf_event *event)
{
    struct tf_event filtered = tf_event_fork(ledger->arena, event);
    filtered.team = teams_owner(&ledger->ruleset->teams, event, ledger->now, NULL);
    drift_filter_apply(ledger->arena, ledger->ruleset->ignore_drift, &filtered);
    return filtered.kind != event->kind;
}

/* When late facts come during an outage, the event's replay will route it by them too. Only a pager
 * shows the two messages as one alert, so other destinations wait for the replay. */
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

struct provisional facts_decide(struct ledger *ledger, const struct provisional *given,
                                const char *lacking, bool in_spool)
{
    struct arena *arena = ledger->arena;
    struct arrival arrival = given->arrival;
    arrival.event = best_known(ledger, &given->arrival.event);
    struct provisional after = *given;
    after.routed_with = fingerprint(arena, &arrival.event);
    if (text_equal(after.routed_with, given->routed_with))
        return after;

    const struct problem *problem =
        given->problem ? subject_problem(subject_load_for(ledger, given->problem), given->problem)
                       : NULL;
    /* The facts show that the event should have opened nothing, as for a trial plan. */
    if (problem && arrival.event.kind == KIND_OTHER && is_sole_cause(problem, &arrival.event)) {
        struct arrival ending = {
            .event = lifecycle_ending(ledger, KIND_PROBLEM_RESOLVED, &problem->event),
            .again = true};
        ending.event.message = arena_printf(arena, "It was no problem after all. %s",
                                            text_or(arrival.event.title, ""));
        pairs_remove(&ending.event.labels, LABEL_INCOMPLETE);
        decide_event(ledger, &ending);
        return after;
    }
    pairs_set(arena, &arrival.event.labels, LABEL_INCOMPLETE, lacking);
    /* If ignore_drift turns it into drift.cleared, that is news to those who got the drift. */
    if (is_all_ignored(ledger, &arrival.event))
        arrival.served = (struct strings){0};
    else if (given->problem && !problem)
        pairs_set(arena, &arrival.event.labels, LABEL_LATE, "true");
    if (in_spool && arrival.again && !given->problem)
        spare_all_but_pagers(ledger, &arrival);
    const struct decision *decision = decide_event(ledger, &arrival);

    /* Destinations whose message is held count as served, unless obligations keep track of them. */
    after.problem = text_or(decision->event.problem, given->problem);
    after.arrival = (struct arrival){
        .event = given->arrival.event,
        .served = decision_destinations(arena, decision, !decision->event.problem),
        .again = true,
    };
    after.arrival.event.time = decision->event.time;
    after.arrival.event.undated = false;
    for (size_t i = 0; i < arrival.served.count; i++)
        strings_add_once(arena, &after.arrival.served, arrival.served.items[i]);
    return after;
}
