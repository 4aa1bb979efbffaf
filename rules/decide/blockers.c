/* A record for each value of the `same` fields says where to look for blockers, and who waits. It
 * is only a hint: a blocker counts if its own subject shows it open, and whoever waits also looks
 * again by the clock. So a record that is lost or stale holds nothing back. No rule's name is in
 * the key, so a rule can be renamed while it holds. */
#include "blockers.h"

#include "route.h"
#include "storm.h"
#include "tfbell/base/hash.h"
#include "tfbell/base/timestamp.h"
#include "tfbell/rules/decide.h"
#include "tfbell/rules/template.h"

#define MAX_BLOCKERS 20
#define MAX_WAITING 1000
#define LIFETIME (90 * DAY)

struct blockers {
    const char *key;        /* NULL if the event lacks a field of `same` */
    struct strings open;    /* keys of problems */
    struct strings waiting; /* keys of subjects */
};

static struct blockers load(struct ledger *ledger, const struct rule *rule,
                            const struct tf_event *event)
{
    struct arena *arena = ledger->arena;
    struct hash_text hash = HASH_OF(BLOCKERS_PREFIX);
    for (size_t i = 0; i < rule->unless_open.same.count; i++) {
        const char *field = rule->unless_open.same.items[i];
        const char *value = text_or(template_text(arena, field, event), NULL);
        if (!value)
            return (struct blockers){0};
        hash = HASH_OF(hash.text, field, value);
    }
    const char *key = arena_printf(arena, BLOCKERS_PREFIX "%s", hash.text);
    const cJSON *json = json_parse_stored(arena, ledger_get(ledger, key));
    return (struct blockers){key, json_strings(arena, json, "open"),
                             json_strings(arena, json, "waiting")};
}

static void save(struct ledger *ledger, const struct blockers *blockers)
{
    struct buffer out = {0};
    json_open(&out, NULL, '{');
    json_put_strings(&out, "open", &blockers->open);
    json_put_strings(&out, "waiting", &blockers->waiting);
    json_close(&out, '}');
    const char *record = buffer_finish(&out, ledger->arena);
    ledger_put(ledger, blockers->key, blockers->open.count ? record : NULL, LIFETIME);
}

/* With the severity and the labels that the rules give it. No rule sees a storm. */
static struct tf_event marked_event(const struct ledger *ledger, const struct problem *problem)
{
    if (!storm_is_own(problem))
        return route_mark(ledger, &problem->event, ledger->now);
    struct tf_event event = problem->event;
    event.severity = problem->severity;
    return event;
}

static enum match_result blocks(const struct ledger *ledger, const struct rule *rule,
                                const struct tf_event *event)
{
    return match_test(rule->unless_open.match, event, ledger->now, NULL);
}

static void wake_waiting(struct ledger *ledger, struct blockers *blockers)
{
    for (size_t i = 0; i < blockers->waiting.count; i++)
        decide_review_later(
            ledger, arena_printf(ledger->arena, PROBLEM_INDEX "%s", blockers->waiting.items[i]));
    blockers->waiting.count = 0;
}

enum standing {
    IS_OPEN,
    HAS_CHANGED, /* it is open, and may have ceased to fit */
    IS_CLOSED,
};

static void update_lists(struct ledger *ledger, const struct problem *problem,
                         enum standing standing)
{
    struct tf_event event = {0};
    for (size_t i = 0; i < ledger->ruleset->rules.count; i++) {
        const struct rule *rule = &ledger->ruleset->rules.items[i];
        if (!rule->unless_open.match ||
            !match_takes_kind(rule->unless_open.match, problem->event.kind))
            continue;
        event = event.id ? event : marked_event(ledger, problem);
        bool fits = blocks(ledger, rule, &event) == MATCH_YES;
        if (!fits && standing != HAS_CHANGED)
            continue;
        bool holds = fits && standing != IS_CLOSED;
        struct blockers blockers = load(ledger, rule, &event);
        if (!blockers.key || strings_contain(&blockers.open, problem->key) == holds)
            continue;
        if (holds) {
            if (blockers.open.count == MAX_BLOCKERS)
                strings_remove(&blockers.open, blockers.open.items[0]);
            strings_add(ledger->arena, &blockers.open, problem->key);
        } else {
            /* While it is open it stays listed, since it may fit another rule with this record. */
            if (standing == IS_CLOSED)
                strings_remove(&blockers.open, problem->key);
            wake_waiting(ledger, &blockers);
        }
        save(ledger, &blockers);
    }
}

void blockers_add(struct ledger *ledger, const struct problem *problem)
{
    update_lists(ledger, problem, IS_OPEN);
}

void blockers_update(struct ledger *ledger, const struct problem *problem)
{
    update_lists(ledger, problem, HAS_CHANGED);
}

void blockers_remove(struct ledger *ledger, const struct problem *problem)
{
    update_lists(ledger, problem, IS_CLOSED);
}

/* Two problems must not hold each other back, with nobody told of either. A storm that has yet to
 * go waits for its members. */
static bool may_be_blocked(const struct ledger *ledger, const struct problem *problem)
{
    if (storm_is_own(problem))
        return problem->told.count == 0;
    for (size_t i = 0; problem->told.count == 0 && i < problem->owed.count; i++) {
        const struct obligation *obligation = problem->owed.items[i];
        const struct rule *rule = ruleset_rule(ledger->ruleset, obligation->rule);
        if (obligation->held == HANDLING_HELD && rule && rule->unless_open.match)
            return true;
    }
    return false;
}

const struct problem *blockers_find(struct ledger *ledger, const struct rule *rule,
                                    const struct tf_event *event)
{
    /* A spool's copy may show a blocker that is long over, and it could not wake those who wait. */
    if (!rule->unless_open.match || ledger->is_spool || blocks(ledger, rule, event) != MATCH_NO)
        return NULL;
    struct blockers blockers = load(ledger, rule, event);
    for (size_t i = 0; i < blockers.open.count; i++) {
        const char *key = blockers.open.items[i];
        const struct problem *problem = subject_problem(subject_load_for(ledger, key), key);
        if (!problem || text_equal(key, event->problem) || may_be_blocked(ledger, problem))
            continue;
        struct tf_event its = marked_event(ledger, problem);
        if (blocks(ledger, rule, &its) == MATCH_YES &&
            text_equal(load(ledger, rule, &its).key, blockers.key))
            return problem;
    }
    return NULL;
}

bool blockers_await(struct ledger *ledger, const struct rule *rule, const struct tf_event *event,
                    const char *subject_key)
{
    struct blockers blockers = load(ledger, rule, event);
    if (blockers.waiting.count >= MAX_WAITING || strings_contain(&blockers.waiting, subject_key))
        return false;
    strings_add(ledger->arena, &blockers.waiting, subject_key);
    save(ledger, &blockers);
    return true;
}
