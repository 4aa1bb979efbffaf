/* Agents and their pools. An agent is lost once the server calls it `errored`: `unknown` often
 * passes, and `exited` is a clean goodbye. One that restarts is a new agent of the same name, and
 * problems go by name. */
#include "diff_internal.h"

/* Dead agents stay listed, by the thousand where they are ephemeral. This is how far before the
 * previous look a last ping may lie; a silent agent is `errored` within minutes. */
#define LOOK_BACK HOUR
#define LOSS_REMEMBERED (2 * DAY) /* its problem expires after a quiet day */

struct pool_note {
    const char *name;
    int64_t agent_count;
    int64_t looked;  /* to the hour, so that it is seldom written */
    int64_t starved; /* when pool.starved was yielded; 0 if it is not starved */
};

static const struct note_field pool_fields[] = {
    NOTE_FIELD("name", TEXT, pool_note, name),
    NOTE_FIELD("agents", NUMBER, pool_note, agent_count),
    NOTE_FIELD("looked", NUMBER, pool_note, looked),
    NOTE_FIELD("starved", NUMBER, pool_note, starved),
    {0},
};

/* Only errored agents have notes. */
static const struct note_field agent_fields[] = {
    NOTE_FIELD("name", TEXT, diff_agent, name),
    NOTE_FIELD("pinged", NUMBER, diff_agent, pinged),
    NOTE_FIELD("lost", FLAG, diff_agent, lost),
    {0},
};

static struct pool_note read_pool(struct diff *diff, const char *id)
{
    struct pool_note note;
    notes_read(diff->arena, diff->notes, NOTE_POOL, id, pool_fields, &note);
    return note;
}

struct diff_pool diff_pool(struct diff *diff, const cJSON *resource)
{
    struct diff_pool pool = {.id = arena_strdup(diff->arena, text_or(tfc_id(resource), ""))};
    struct pool_note note = read_pool(diff, pool.id);
    pool.name = arena_strdup(diff->arena, text_or(tfc_string(resource, "name"), pool.id));
    pool.agent_count = json_int(tfc_attributes(resource), "agent-count", -1);
    pool.pinged_since =
        (note.looked ? note.looked : diff->now) - LOOK_BACK - diff->settings->starved_after;
    pool.pressing = !note.looked || pool.agent_count != note.agent_count || note.starved ||
                    diff_backlog(diff, pool.id).runs > 0;
    table_put(&diff->seen, pool.id, diff);
    return pool;
}

void diff_add_agent(struct diff *diff, struct diff_pool *pool, const cJSON *agent)
{
    struct arena *arena = diff->arena;
    const char *id = arena_strdup(arena, tfc_id(agent));
    if (id)
        *ARRAY_ADD(arena, &pool->agents) =
            (struct diff_agent){.id = id,
                                .name = text_or(arena_strdup(arena, tfc_string(agent, "name")), id),
                                .status = arena_strdup(arena, tfc_string(agent, "status")),
                                .pinged = tfc_time(agent, "last-ping-at")};
}

static bool is_live(const struct diff_agent *agent)
{
    return text_equal(agent->status, "idle") || text_equal(agent->status, "busy");
}

static struct tf_event event_about(struct diff *diff, const struct diff_pool *pool, enum kind kind)
{
    struct tf_event event = tf_event_of(kind);
    event.organization = diff->organization;
    event.url = arena_printf(diff->arena, "%s%s", diff->settings->url,
                             tfc_path(diff->arena, "/app/%s/settings/agents", diff->organization));
    pairs_set(diff->arena, &event.labels, LABEL_POOL, pool->name);
    return event;
}

static void yield(struct diff *diff, const struct tf_event *event, const char *id, int64_t time)
{
    diff_yield(diff, event, HASH_OF(kind_names[event->kind], id, timestamp_format(time).text).text);
}

static void say_of_agent(struct diff *diff, const struct diff_pool *pool, enum kind kind,
                         const struct diff_agent *agent)
{
    struct tf_event event = event_about(diff, pool, kind);
    pairs_set(diff->arena, &event.labels, LABEL_AGENT, agent->name);
    if (kind == KIND_AGENT_LOST && agent->pinged)
        event.message = arena_printf(diff->arena, "It was last heard from at %s.",
                                     timestamp_format(agent->pinged / SECOND * SECOND).text);
    yield(diff, &event, agent->id, agent->pinged);
}

/* `live` is a set of names, and `errored` of ids. */
static void review_losses(struct diff *diff, const struct diff_pool *pool, const char *prefix,
                          const struct table *live, const struct table *errored)
{
    struct strings ids = notes_under(diff->arena, diff->notes, prefix);
    for (size_t i = 0; i < ids.count; i++) {
        struct diff_agent agent = {.id = ids.items[i]};
        notes_read(diff->scratch, diff->notes, prefix, agent.id, agent_fields, &agent);
        if (agent.lost && table_get(live, text_or(agent.name, agent.id))) {
            say_of_agent(diff, pool, KIND_AGENT_RECOVERED, &agent);
            agent.lost = false;
        }
        bool keep = table_get(errored, agent.id) ||
                    (agent.lost && diff->now - agent.pinged <= LOSS_REMEMBERED);
        notes_write(diff->notes, prefix, agent.id, keep ? agent_fields : NULL, &agent);
    }
}

static void judge_agents(struct diff *diff, const struct diff_pool *pool, bool first_look)
{
    const char *prefix = arena_printf(diff->arena, NOTE_AGENT "%s/", pool->id);
    struct table live = {0}, errored = {0};
    for (size_t i = 0; i < pool->agents.count; i++) {
        const struct diff_agent *agent = &pool->agents.items[i];
        if (is_live(agent))
            table_put(&live, agent->name, diff);
        else if (text_equal(agent->status, "errored"))
            table_put(&errored, agent->id, diff);
    }
    for (size_t i = 0; i < pool->agents.count; i++) {
        struct diff_agent agent = pool->agents.items[i];
        if (!table_get(&errored, agent.id) ||
            notes_read(diff->scratch, diff->notes, prefix, agent.id, NULL, NULL))
            continue;
        agent.lost = !first_look && !table_get(&live, agent.name);
        if (agent.lost)
            say_of_agent(diff, pool, KIND_AGENT_LOST, &agent);
        notes_write(diff->notes, prefix, agent.id, agent_fields, &agent);
    }
    review_losses(diff, pool, prefix, &live, &errored);
    table_clear(&live, NULL);
    table_clear(&errored, NULL);
}

/* When an agent was last known to be there: NEVER if one still is. */
static int64_t last_served(const struct diff_pool *pool)
{
    int64_t last = 0;
    for (size_t i = 0; i < pool->agents.count; i++) {
        const struct diff_agent *agent = &pool->agents.items[i];
        int64_t time = is_live(agent) ? NEVER : agent->pinged;
        last = time > last ? time : last;
    }
    return last;
}

static void say_recovered(struct diff *diff, const struct diff_pool *pool, int64_t starved)
{
    struct tf_event event = event_about(diff, pool, KIND_POOL_RECOVERED);
    yield(diff, &event, pool->id, starved);
}

/* Gives since when it is starved, or 0. The first diff pages nobody, so it leaves a starved pool
 * to the second, which does. */
static int64_t judge_queue(struct diff *diff, const struct diff_pool *pool, int64_t starved)
{
    struct pool_backlog backlog = diff_backlog(diff, pool->id);
    int64_t served = last_served(pool), limit = diff->settings->starved_after;
    if (starved && backlog.runs > 0 && served < starved)
        return starved;
    if (starved) {
        say_recovered(diff, pool, starved);
        return 0;
    }
    int64_t since = served > backlog.since ? served : backlog.since;
    if (!limit || diff->baseline || backlog.runs == 0 || since > diff->now - limit)
        return 0;

    struct tf_event event = event_about(diff, pool, KIND_POOL_STARVED);
    event.message = arena_printf(diff->arena, "%d queued, the oldest since %s.", (int)backlog.runs,
                                 timestamp_format(backlog.since).text);
    yield(diff, &event, pool->id, since);
    return diff->now;
}

void diff_judge_pool(struct diff *diff, const struct diff_pool *pool)
{
    struct pool_note note = read_pool(diff, pool->id);
    judge_agents(diff, pool, !note.looked);
    note = (struct pool_note){pool->name, pool->agent_count, diff->now / HOUR * HOUR,
                              judge_queue(diff, pool, note.starved)};
    notes_write(diff->notes, NOTE_POOL, pool->id, pool_fields, &note);
}

void diff_missing_pools(struct diff *diff)
{
    struct strings ids = notes_under(diff->arena, diff->notes, NOTE_POOL);
    for (size_t i = 0; i < ids.count; i++) {
        if (table_get(&diff->seen, ids.items[i]))
            continue;
        struct pool_note note = read_pool(diff, ids.items[i]);
        struct diff_pool pool = {.id = ids.items[i], .name = note.name};
        if (note.starved)
            say_recovered(diff, &pool, note.starved);
        const char *prefix = arena_printf(diff->arena, NOTE_AGENT "%s/", pool.id);
        struct strings agents = notes_under(diff->arena, diff->notes, prefix);
        for (size_t j = 0; j < agents.count; j++)
            notes_write(diff->notes, prefix, agents.items[j], NULL, NULL);
        notes_write(diff->notes, NOTE_POOL, pool.id, NULL, NULL);
    }
}
