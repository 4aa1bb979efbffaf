/* The clock, and the steps. */
#include "world.h"

/* What is set going on one tick ends on another, give or take the milliseconds that it took. */
#define SLACK (20 * SECOND)

static bool work_on(struct world *world, struct store *store, int64_t time)
{
    return deliver(world, store, world->now) || (!world->outage && spool_replay(world, store)) ||
           wake(world, store, time) || deliver(world, store, time);
}

/* Does all that is due by the end of this tick. */
static void work(struct world *world, int minute)
{
    int64_t time = EPOCH + minute * MINUTE + SLACK;
    for (bool busy = true; busy && !oracle_verdict(world->oracle)->broken;) {
        busy = false;
        for (int i = 0; i < REPLICAS && !busy; i++)
            busy = work_on(world, &world->spools[i], time);
        busy = busy || (!world->outage && work_on(world, &world->shared, time));
    }
}

static void work_and_check(struct world *world, int minute)
{
    work(world, minute);
    if (world->now < EPOCH + minute * MINUTE)
        world->now = EPOCH + minute * MINUTE;
    unsigned queues = waiting(&world->shared);
    for (int i = 0; i < REPLICAS; i++)
        queues |= waiting(&world->spools[i]);
    oracle_check(world->oracle, queues);
}

static void review(struct world *world)
{
    for (const char *const *prefix = decide_timed_prefixes; *prefix; prefix++) {
        struct strings keys = store_keys(world, &world->shared, *prefix);
        for (size_t i = 0; i < keys.count; i++) {
            struct ledger ledger = begin(world, &world->shared);
            decide_review(&ledger, keys.items[i]);
            commit(world, &world->shared, &ledger);
        }
    }
}

static void change_silences(struct world *world, const struct step *step)
{
    struct ledger ledger = begin(world, &world->shared);
    if (step->action == SILENCE) {
        struct error error;
        struct silence silence = {.conditions = translate_conditions(ledger.arena, &step->silenced),
                                  .reason = "simulated",
                                  .start = ledger.now,
                                  .end = EPOCH + step->until * MINUTE};
        CHECK(silence_add(&ledger, &silence, &error));
        world->silence_ids[step->index] = arena_strdup(world->arena, silence.id);
    } else {
        silence_remove(&ledger, world->silence_ids[step->index]);
    }
    commit(world, &world->shared, &ledger);
    if (step->action == UNSILENCE)
        review(world);
}

static void resolve(struct world *world, const char *key)
{
    struct ledger ledger = begin(world, &world->shared);
    decide_resolve(&ledger, key, "someone");
    commit(world, &world->shared, &ledger);
}

static void answer(struct world *world, const struct step *step)
{
    static answer_action *const actions[] = {[ACKNOWLEDGE] = answer_acknowledge,
                                             [UNACKNOWLEDGE] = answer_unacknowledge,
                                             [ACCEPT] = answer_accept,
                                             [UNACCEPT] = answer_unaccept};
    struct ledger ledger = begin(world, &world->shared);
    struct answer said = {.problem = arena_strdup(ledger.arena, spell_problem(&step->post).text),
                          .span = EPOCH + step->until * MINUTE - ledger.now};
    for (int i = 0; i < RESOURCE_TYPES && step->action == ACCEPT; i++)
        if (step->post.resources & BIT(i))
            strings_add(ledger.arena, &said.addresses,
                        arena_printf(ledger.arena, "%s.main", resource_words[i]));
    struct error error;
    if (actions[step->action](&ledger, &said, &error) >= ANSWER_ABSENT)
        tell(world, "  that is refused: %s", error.text);
    commit(world, &world->shared, &ledger);
}

static void take_step(struct world *world, int index)
{
    const struct step *step = &world->scenario->steps[index];
    switch (step->action) {
    case POST:
        world->tally->events++;
        admit(world, world->outage ? &world->spools[step->replica] : &world->shared,
              &(struct arrival){.event = translate_post(world, index)});
        break;
    case SILENCE:
    case UNSILENCE:
        change_silences(world, step);
        break;
    case RELOAD:
        world->ruleset = translate_rules(world, &world->scenario->files[step->index]);
        review(world);
        break;
    case RESOLVE:
        resolve(world, spell_problem(&step->post).text);
        break;
    case RESOLVE_STORM:
        resolve(world, oracle_resolved_storm(world->oracle));
        break;
    case ACKNOWLEDGE:
    case UNACKNOWLEDGE:
    case ACCEPT:
    case UNACCEPT:
        answer(world, step);
        break;
    case SET_HEALTH:
        world->health[step->index] = step->health;
        world->now += OUTAGE_PROMPT;
        break;
    case RETRY_DEAD:
        retry_dead(world, &world->shared, step->index);
        break;
    case REDIS_DOWN:
        redis_down(world);
        break;
    case REDIS_UP:
        redis_up(world, step->luck);
        break;
    }
}

static void free_silences(void *cache)
{
    silence_cache_free(cache);
}

static void open_store(struct world *world, struct store *store, const char *name)
{
    *store = (struct store){name, store != &world->shared, .silences = silence_cache_new()};
    arena_defer(world->arena, free_silences, store->silences);
}

struct verdict play(const struct scenario *scenario, enum telling telling, struct tally *tally)
{
    struct world world = {arena_new(), scenario, oracle_new(scenario),
                          telling,     tally,    .now = EPOCH};
    const struct verdict *verdict = oracle_verdict(world.oracle);
    world.ruleset = translate_rules(&world, &scenario->files[0]);
    open_store(&world, &world.shared, "redis");
    for (int i = 0; i < REPLICAS; i++)
        open_store(&world, &world.spools[i], i ? "spool B" : "spool A");
    tell_opening(&world);

    int next = 0;
    for (int minute = scenario->steps[0].minute; minute <= scenario->end && !verdict->broken;
         minute += TICK) {
        oracle_tick(world.oracle, minute);
        work_and_check(&world, minute);
        for (; next < scenario->count && scenario->steps[next].minute == minute; next++) {
            if (verdict->broken || !oracle_step(world.oracle, next))
                continue;
            tell_step(&world, next);
            take_step(&world, next);
            work_and_check(&world, minute);
        }
    }
    tell(&world, "the story ends");

    struct verdict result = *verdict;
    oracle_free(world.oracle);
    arena_free(world.arena);
    return result;
}
