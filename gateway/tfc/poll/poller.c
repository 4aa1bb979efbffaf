/* Each organization has its own timer and its own polls, so one that fails or hangs holds up no
 * other. A replica that loses the lead forgets them all, as another will change their notes. */
#include "poller.h"

#include <event2/event.h>
#include <stdlib.h>
#include <sys/queue.h>

#include "poll_steps.h"
#include "tfbell/gateway/clock.h"
#include "tfbell/gateway/log.h"

#define DISCOVERY_INTERVAL (10 * MINUTE)

struct polled_organization {
    struct poller *poller; /* NULL once it only waits for its poll to end */
    LIST_ENTRY(polled_organization) link;
    char *name;
    struct event *timer;
    struct poll_memory memory;
    struct poll *poll;
    int64_t started; /* its latest poll, by clock_elapsed */
    int64_t last_good;
    char *trouble; /* as last logged */
};

/* A request for the organizations that the token can see. */
struct discovery {
    struct poller *poller; /* NULL once nobody wants it */
    struct arena *arena;
    struct strings names;
};

struct poller {
    struct db *db;
    struct intake *intake;
    struct tfc_api *api;
    char *source;
    struct config *config;
    const struct tfc_settings *settings;

    struct leader *leader;
    bool leading;
    LIST_HEAD(, polled_organization) organizations;
    int64_t last_good;
    struct event *discovery_timer;
    struct discovery *discovery;
    char *discovery_trouble;
};

/* Logs a trouble when it is new. A refused token has been said by the client. */
static void note_trouble(const struct poller *poller, const char *organization, char **logged,
                         const char *trouble)
{
    if (tfc_api_health(poller->api).token_refused || text_equal(*logged, trouble))
        return;
    if (trouble)
        log_warning("poll failed", "source", poller->source, "organization", organization, "reason",
                    trouble);
    else
        log_info("poll works again", "source", poller->source, "organization", organization);
    free(*logged);
    *logged = xstrdup(trouble);
}

static void note_good(struct polled_organization *organization)
{
    struct poller *poller = organization->poller;
    int64_t oldest = organization->last_good = clock_now();
    LIST_FOREACH (organization, &poller->organizations, link)
        oldest = organization->last_good < oldest ? organization->last_good : oldest;
    if (oldest > poller->last_good)
        poller->last_good = oldest;
}

static void schedule(struct polled_organization *organization)
{
    clock_arm(organization->timer,
              organization->started + organization->poller->settings->poll - clock_elapsed());
}

static void report(struct polled_organization *organization, const struct poll *poll)
{
    note_trouble(organization->poller, organization->name, &organization->trouble, poll->trouble);
    if (!poll->trouble)
        note_good(organization);
    LOG_AT(poll->events.count > 0 ? LOG_LEVEL_INFO : LOG_LEVEL_DEBUG, "polled", "source",
           poll->source, "organization", poll->organization, "requests",
           log_number(poll->requests).text, "events", log_number((int64_t)poll->events.count).text,
           "new", log_number((int64_t)poll->accepted).text, "failed",
           poll->trouble ? "true" : NULL);
}

static void free_organization(struct polled_organization *organization)
{
    notes_clear(&organization->memory.notes);
    free(organization->name);
    free(organization->trouble);
    free(organization);
}

static void on_poll_done(struct poll *poll)
{
    struct polled_organization *organization = poll->context;
    organization->poll = NULL;
    if (organization->poller) {
        report(organization, poll);
        schedule(organization);
    } else {
        free_organization(organization);
    }
    arena_free(poll->arena);
}

static void on_due(evutil_socket_t fd, short what, void *context)
{
    (void)fd, (void)what;
    struct polled_organization *organization = context;
    const struct poller *poller = organization->poller;
    struct arena *arena = arena_new();
    config_release_with(arena, config_retain(poller->config));
    organization->started = clock_elapsed();
    organization->poll = ARENA_NEW(arena, struct poll);
    *organization->poll = (struct poll){
        .arena = arena,
        .source = arena_strdup(arena, poller->source),
        .organization = organization->name,
        .settings = poller->settings,
        .dedup_window = poller->config->ruleset.dedup_window,
        .api = poller->api,
        .db = poller->db,
        .intake = poller->intake,
        .leader = leader_token_of(arena, poller->leader),
        .memory = &organization->memory,
        .done = on_poll_done,
        .context = organization,
    };
    poll_start(organization->poll);
}

static void add_organization(struct poller *poller, const char *name)
{
    struct polled_organization *organization;
    LIST_FOREACH (organization, &poller->organizations, link)
        if (text_equal(organization->name, name))
            return;
    organization = xcalloc(1, sizeof *organization);
    organization->poller = poller;
    organization->name = xstrdup(name);
    organization->started = clock_elapsed() - DAY;
    organization->timer = evtimer_new(poller->db->base, on_due, organization);
    CHECK(organization->timer);
    LIST_INSERT_HEAD(&poller->organizations, organization, link);
    schedule(organization);
}

static void drop_organization(struct polled_organization *organization)
{
    LIST_REMOVE(organization, link);
    event_free(organization->timer);
    organization->poller = NULL;
    if (organization->poll)
        organization->poll->abandoned = true;
    else
        free_organization(organization);
}

static void watch_only(struct poller *poller, const struct strings *names)
{
    struct polled_organization *next = LIST_FIRST(&poller->organizations);
    for (struct polled_organization *organization; (organization = next);) {
        next = LIST_NEXT(organization, link);
        if (!strings_contain(names, organization->name))
            drop_organization(organization);
        else if (!organization->poll)
            schedule(organization);
    }
    for (size_t i = 0; i < names->count; i++)
        add_organization(poller, names->items[i]);
}

static bool on_discovery_page(const struct tfc_reply *reply, void *context)
{
    struct discovery *discovery = context;
    const cJSON *organization;
    cJSON_ArrayForEach (organization, reply->data)
        if (tfc_id(organization))
            strings_add(discovery->arena, &discovery->names,
                        arena_strdup(discovery->arena, tfc_id(organization)));
    return true;
}

static void on_discovered(const struct tfc_reply *reply, void *context)
{
    struct discovery *discovery = context;
    struct poller *poller = discovery->poller;
    if (poller) {
        const char *trouble =
            reply->error ? arena_printf(reply->arena, "listing organizations: %s", reply->error)
            : discovery->names.count == 0 ? "the token can see no organization"
                                          : NULL;
        poller->discovery = NULL;
        note_trouble(poller, NULL, &poller->discovery_trouble, trouble);
        if (!trouble)
            watch_only(poller, &discovery->names);
        clock_arm(poller->discovery_timer, trouble ? poller->settings->poll : DISCOVERY_INTERVAL);
    }
    arena_free(discovery->arena);
}

static void on_discovery_due(evutil_socket_t fd, short what, void *context)
{
    (void)fd, (void)what;
    struct poller *poller = context;
    struct arena *arena = arena_new();
    poller->discovery = ARENA_NEW(arena, struct discovery);
    *poller->discovery = (struct discovery){.poller = poller, .arena = arena};
    tfc_api_list(poller->api, &(struct tfc_call){.path = "/organizations", .background = true},
                 on_discovery_page, on_discovered, poller->discovery);
}

static void choose_organizations(struct poller *poller)
{
    if (poller->discovery)
        poller->discovery->poller = NULL;
    poller->discovery = NULL;
    bool discovers = poller->leading && poller->settings->organizations.count == 0;
    clock_arm(poller->discovery_timer, discovers ? 0 : NEVER);
    if (!discovers)
        watch_only(poller,
                   poller->leading ? &poller->settings->organizations : &(struct strings){0});
}

static void on_leader(bool held, void *context)
{
    struct poller *poller = context;
    poller->leading = held;
    log_info(held ? "polling" : "no longer polling", "source", poller->source, "reason",
             held ? NULL : "Redis is out of reach, or another replica has taken over");
    choose_organizations(poller);
}

void poller_configure(struct poller *poller, struct config *config)
{
    config_retain(config);
    config_release(poller->config);
    poller->config = config;
    poller->settings = tfc_settings_of(config_source(config, poller->source));
    choose_organizations(poller);
}

struct poller *poller_new(struct pipeline *pipeline, struct tfc_api *api, struct config *config,
                          const char *source)
{
    struct poller *poller = xcalloc(1, sizeof *poller);
    poller->db = pipeline_db(pipeline);
    poller->intake = pipeline_intake(pipeline);
    poller->api = api;
    poller->source = xstrdup(source);
    poller->discovery_timer = evtimer_new(poller->db->base, on_discovery_due, poller);
    CHECK(poller->discovery_timer);
    poller_configure(poller, config);

    struct buffer key = {0};
    buffer_printf(&key, "poller/%s", source);
    poller->leader = leader_new(poller->db, key.data, poller->settings->poll, on_leader, poller);
    buffer_free(&key);
    return poller;
}

void poller_free(struct poller *poller)
{
    if (!poller)
        return;
    poller->leading = false;
    choose_organizations(poller);
    leader_free(poller->leader);
    event_free(poller->discovery_timer);
    config_release(poller->config);
    free(poller->source);
    free(poller->discovery_trouble);
    free(poller);
}

bool poller_is_leading(const struct poller *poller)
{
    return poller->leading;
}

int64_t poller_last_good(const struct poller *poller)
{
    return poller->last_good;
}
