/* Chooses the organizations to poll: those of the rule file, or all that the token can see. A
 * replica that stops leading forgets them all, as another will change their notes. */
#include "poller.h"

#include <event2/event.h>
#include <stdlib.h>
#include <sys/param.h>

#include "poll.h"
#include "tfbell/gateway/clock.h"
#include "tfbell/gateway/log.h"

#define DISCOVERY_INTERVAL (10 * MINUTE)

struct poller {
    struct poll_source source;
    bool leading;
    struct table polls; /* by organization */
    int64_t last_good;

    struct event *discovery_timer;
    struct tfc_calls discovery;
    struct arena *discovery_arena;
    struct strings discovered;
    char *discovery_trouble;
};

static void keep_oldest(const char *organization, void *poll, void *oldest)
{
    (void)organization;
    *(int64_t *)oldest = MIN(*(int64_t *)oldest, ((struct poll *)poll)->last_good);
}

int64_t poller_last_good(struct poller *poller)
{
    int64_t oldest = NEVER;
    table_each(&poller->polls, keep_oldest, &oldest);
    if (oldest != NEVER && oldest > poller->last_good)
        poller->last_good = oldest;
    return poller->last_good;
}

static void free_poll(void *poll)
{
    poll_free(poll);
}

static void watch_only(struct poller *poller, const struct strings *names)
{
    poller_last_good(poller); /* saves the time before the polls that show it are freed */
    struct table kept = {0};
    for (size_t i = 0; i < names->count; i++) {
        struct poll *poll = table_remove(&poller->polls, names->items[i]);
        if (poll)
            poll_schedule(poll);
        table_put(&kept, names->items[i], poll ? poll : poll_new(&poller->source, names->items[i]));
    }
    table_clear(&poller->polls, free_poll);
    poller->polls = kept;
}

static bool on_discovery_page(const struct tfc_reply *reply, void *context)
{
    struct poller *poller = context;
    tfc_reply_add_ids(poller->discovery_arena, reply, &poller->discovered);
    return true;
}

static void on_discovered(const struct tfc_reply *reply, void *context)
{
    struct poller *poller = context;
    const char *trouble = poller->discovered.count ? NULL : "the token can see no organization";
    if (reply->error)
        trouble = arena_printf(reply->arena, "listing organizations: %s", reply->error);
    poll_log_trouble(&poller->source, NULL, &poller->discovery_trouble, trouble);
    if (!trouble)
        watch_only(poller, &poller->discovered);
    clock_arm(poller->discovery_timer,
              trouble ? poller->source.settings->poll : DISCOVERY_INTERVAL);
}

static void on_discovery_due(evutil_socket_t fd, short what, void *context)
{
    (void)fd, (void)what;
    struct poller *poller = context;
    arena_free(poller->discovery_arena);
    poller->discovery_arena = arena_new();
    poller->discovered = (struct strings){0};
    tfc_api_call(poller->source.api, &(struct tfc_call){.path = "/organizations",
                                                        .background = true,
                                                        .page = on_discovery_page,
                                                        .done = on_discovered,
                                                        .context = poller,
                                                        .handle = &poller->discovery});
}

static void choose_organizations(struct poller *poller)
{
    tfc_api_cancel(&poller->discovery);
    bool discovers = poller->leading && poller->source.settings->organizations.count == 0;
    clock_arm(poller->discovery_timer, discovers ? 0 : NEVER);
    if (!discovers)
        watch_only(poller, poller->leading ? &poller->source.settings->organizations
                                           : &(struct strings){0});
}

static void on_leader(bool held, void *context)
{
    struct poller *poller = context;
    poller->leading = held;
    log_info(held ? "polling" : "no longer polling", "source", poller->source.name, "reason",
             held ? NULL : "Redis is out of reach, or another replica has taken over");
    choose_organizations(poller);
}

void poller_configure(struct poller *poller, struct config *config)
{
    config_retain(config);
    config_release(poller->source.config);
    poller->source.config = config;
    poller->source.settings = tfc_settings_of(config_source(config, poller->source.name));
    choose_organizations(poller);
}

struct poller *poller_new(struct pipeline *pipeline, struct tfc_api *api, struct config *config,
                          const char *source)
{
    struct poller *poller = xcalloc(1, sizeof *poller);
    struct db *db = pipeline_db(pipeline);
    poller->source.db = db;
    poller->source.intake = pipeline_intake(pipeline);
    poller->source.api = api;
    poller->source.name = xstrdup(source);
    poller->discovery_timer = evtimer_new(db->base, on_discovery_due, poller);
    CHECK(poller->discovery_timer);
    poller->discovery_arena = arena_new();
    poller_configure(poller, config);
    poller->source.leader =
        leader_new(db, arena_printf(poller->discovery_arena, "poller/%s", source),
                   poller->source.settings->poll, on_leader, poller);
    return poller;
}

void poller_free(struct poller *poller)
{
    if (!poller)
        return;
    poller->leading = false;
    choose_organizations(poller);
    leader_free(poller->source.leader);
    event_free(poller->discovery_timer);
    arena_free(poller->discovery_arena);
    config_release(poller->source.config);
    free(poller->source.name);
    free(poller->discovery_trouble);
    free(poller);
}

bool poller_is_leading(const struct poller *poller)
{
    return poller->leading;
}
