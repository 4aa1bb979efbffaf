/* Agents and their pools. An agent is lost once the server calls it `errored`: `unknown` often
 * passes, and `exited` is a clean goodbye. One that restarts is a new agent of the same name, and
 * problems go by name. */
#include "diff_internal.h"

#include "tfbell/base/hash.h"
#include "tfbell/base/timestamp.h"

/* Dead agents stay listed, by the thousand where they are ephemeral. This is how far before the
 * previous look a last ping may lie; a silent agent is `errored` within minutes. */
#define LOOK_BACK HOUR
#define LOSS_REMEMBERED (2 * DAY) /* its problem expires after a quiet day */

struct pool_note {
    const char *name;
    int64_t agent_count;
    int64_t looked;  /* to the hour, so that it is seldom written */
    int64_t starved; /* since when that has been said, or 0 */
};

static struct pool_note read_pool(struct census *census, const char *id)
{
    const cJSON *json = census_recall(census->arena, census, NOTE_POOL, id);
    return (struct pool_note){.name = json_string(json, "name"),
                              .agent_count = json_int(json, "agents", -1),
                              .looked = json_int(json, "looked", 0),
                              .starved = json_int(json, "starved", 0)};
}

static void write_pool(struct census *census, const struct census_pool *pool, int64_t starved)
{
    struct buffer out = {0};
    json_open(&out, NULL, '{');
    json_put_string(&out, "name", pool->name);
    json_put_int(&out, "agents", pool->agent_count);
    json_put_int(&out, "looked", census->now / HOUR * HOUR);
    json_put_int(&out, "starved", starved);
    json_close(&out, '}');
    census_note(census, NOTE_POOL, pool->id, &out);
}

struct census_pool census_pool(struct census *census, const cJSON *resource)
{
    struct census_pool pool = {.id = arena_strdup(census->arena, text_or(tfc_id(resource), ""))};
    struct pool_note note = read_pool(census, pool.id);
    pool.name = arena_strdup(census->arena, text_or(tfc_string(resource, "name"), pool.id));
    pool.agent_count = json_int(tfc_attributes(resource), "agent-count", -1);
    pool.pinged_since =
        (note.looked ? note.looked : census->now) - LOOK_BACK - census->settings->starved_after;
    pool.pressing = !note.looked || pool.agent_count != note.agent_count || note.starved ||
                    census_backlog(census, pool.id).runs > 0;
    table_put(&census->seen, pool.id, census);
    return pool;
}

void census_add_agent(struct census *census, struct census_pool *pool, const cJSON *agent)
{
    struct arena *arena = census->arena;
    const char *id = arena_strdup(arena, tfc_id(agent));
    if (id)
        *ARRAY_ADD(arena, &pool->agents) = (struct census_agent){
            .id = id,
            .name = text_or(arena_strdup(arena, tfc_string(agent, "name")), id),
            .status = arena_strdup(arena, tfc_string(agent, "status")),
            .pinged = tfc_time(agent, "last-ping-at")};
}

static bool is_live(const struct census_agent *agent)
{
    return text_equal(agent->status, "idle") || text_equal(agent->status, "busy");
}

static struct tf_event event_about(struct census *census, const struct census_pool *pool,
                                   enum kind kind)
{
    struct tf_event event = tf_event_of(kind);
    event.organization = census->organization;
    event.url =
        arena_printf(census->arena, "%s%s", census->settings->url,
                     tfc_path(census->arena, "/app/%s/settings/agents", census->organization));
    pairs_set(census->arena, &event.labels, LABEL_POOL, pool->name);
    return event;
}

static void yield(struct census *census, const struct tf_event *event, const char *id, int64_t time)
{
    census_yield(census, event,
                 HASH_OF(kind_names[event->kind], id, timestamp_format(time).text).text);
}

static void say_of_agent(struct census *census, const struct census_pool *pool, enum kind kind,
                         const struct census_agent *agent)
{
    struct tf_event event = event_about(census, pool, kind);
    pairs_set(census->arena, &event.labels, LABEL_AGENT, agent->name);
    if (kind == KIND_AGENT_LOST && agent->pinged)
        event.message = arena_printf(census->arena, "It was last heard from at %s.",
                                     timestamp_format(agent->pinged / SECOND * SECOND).text);
    yield(census, &event, agent->id, agent->pinged);
}

/* Only errored agents have notes. `lost` is whether that has been said and not yet taken back. */
static void write_agent(struct census *census, const char *kind, const struct census_agent *agent,
                        bool lost)
{
    struct buffer out = {0};
    json_open(&out, NULL, '{');
    json_put_string(&out, "name", agent->name);
    json_put_int(&out, "pinged", agent->pinged);
    json_put_bool(&out, "lost", lost);
    json_close(&out, '}');
    census_note(census, kind, agent->id, &out);
}

/* `live` is a set of names, and `errored` of ids. */
static void review_losses(struct census *census, const struct census_pool *pool, const char *kind,
                          const struct table *live, const struct table *errored)
{
    struct strings ids = notes_under(census->arena, census->notes, kind);
    for (size_t i = 0; i < ids.count; i++) {
        const cJSON *json = census_recall(census->arena, census, kind, ids.items[i]);
        struct census_agent agent = {.id = ids.items[i],
                                     .name = text_or(json_string(json, "name"), ids.items[i]),
                                     .pinged = json_int(json, "pinged", 0)};
        bool lost = json_bool(json, "lost", false);
        if (lost && table_get(live, agent.name)) {
            say_of_agent(census, pool, KIND_AGENT_RECOVERED, &agent);
            write_agent(census, kind, &agent, false);
            lost = false;
        }
        if (!table_get(errored, agent.id) &&
            (!lost || census->now - agent.pinged > LOSS_REMEMBERED))
            census_note(census, kind, agent.id, NULL);
    }
}

static void judge_agents(struct census *census, const struct census_pool *pool, bool first_look)
{
    const char *kind = arena_printf(census->arena, NOTE_AGENT "%s/", pool->id);
    struct table live = {0}, errored = {0};
    for (size_t i = 0; i < pool->agents.count; i++) {
        const struct census_agent *agent = &pool->agents.items[i];
        if (is_live(agent))
            table_put(&live, agent->name, census);
        else if (text_equal(agent->status, "errored"))
            table_put(&errored, agent->id, census);
    }
    for (size_t i = 0; i < pool->agents.count; i++) {
        const struct census_agent *agent = &pool->agents.items[i];
        if (!table_get(&errored, agent->id) ||
            census_recall(census->arena, census, kind, agent->id))
            continue;
        bool lost = !first_look && !table_get(&live, agent->name);
        if (lost)
            say_of_agent(census, pool, KIND_AGENT_LOST, agent);
        write_agent(census, kind, agent, lost);
    }
    review_losses(census, pool, kind, &live, &errored);
    table_clear(&live, NULL);
    table_clear(&errored, NULL);
}

/* When an agent was last known to be there: NEVER if one still is. */
static int64_t last_served(const struct census_pool *pool)
{
    int64_t last = 0;
    for (size_t i = 0; i < pool->agents.count; i++) {
        const struct census_agent *agent = &pool->agents.items[i];
        int64_t time = is_live(agent) ? NEVER : agent->pinged;
        last = time > last ? time : last;
    }
    return last;
}

static void say_recovered(struct census *census, const struct census_pool *pool, int64_t starved)
{
    struct tf_event event = event_about(census, pool, KIND_POOL_RECOVERED);
    yield(census, &event, pool->id, starved);
}

/* Gives since when it is starved, or 0. The first census pages nobody, so it leaves a starved pool
 * to the second, which does. */
static int64_t judge_queue(struct census *census, const struct census_pool *pool, int64_t starved)
{
    struct backlog backlog = census_backlog(census, pool->id);
    int64_t served = last_served(pool), limit = census->settings->starved_after;
    if (starved && backlog.runs > 0 && served < starved)
        return starved;
    if (starved) {
        say_recovered(census, pool, starved);
        return 0;
    }
    int64_t since = served > backlog.since ? served : backlog.since;
    if (!limit || census->baseline || backlog.runs == 0 || since > census->now - limit)
        return 0;

    struct tf_event event = event_about(census, pool, KIND_POOL_STARVED);
    event.message = arena_printf(census->arena, "%d queued, the oldest since %s.",
                                 (int)backlog.runs, timestamp_format(backlog.since).text);
    yield(census, &event, pool->id, since);
    return census->now;
}

void census_judge_pool(struct census *census, const struct census_pool *pool)
{
    struct pool_note note = read_pool(census, pool->id);
    judge_agents(census, pool, !note.looked);
    write_pool(census, pool, judge_queue(census, pool, note.starved));
}

void census_missing_pools(struct census *census)
{
    struct strings ids = notes_under(census->arena, census->notes, NOTE_POOL);
    for (size_t i = 0; i < ids.count; i++) {
        if (table_get(&census->seen, ids.items[i]))
            continue;
        struct pool_note note = read_pool(census, ids.items[i]);
        struct census_pool pool = {.id = ids.items[i], .name = note.name};
        if (note.starved)
            say_recovered(census, &pool, note.starved);
        const char *kind = arena_printf(census->arena, NOTE_AGENT "%s/", pool.id);
        struct strings agents = notes_under(census->arena, census->notes, kind);
        for (size_t j = 0; j < agents.count; j++)
            census_note(census, kind, agents.items[j], NULL);
        census_note(census, NOTE_POOL, pool.id, NULL);
    }
}
