/* The session of a tour, and its work on many places at once. */
#include "tfbell/gateway/survey.h"

#include <event2/event.h>
#include <stdio.h>

#include "tfbell/gateway/clock.h"
#include "walk.h"

/* Enough to reach the API's rate limit when each call takes half a second. */
#define MAX_RUNNING 16
#define PROGRESS_INTERVAL (3 * SECOND)

void tour_stop(struct tour *tour, const char *reason)
{
    tour->stopped = text_or(tour->stopped, reason);
}

void tour_done(struct place *place)
{
    place->tour->running--;
}

void tour_visit(struct tour *tour, const struct places *places, const char *doing,
                void (*start)(struct place *))
{
    int64_t reported = clock_elapsed();
    for (size_t next = 0;;) {
        while (!tour->stopped && tour->running < MAX_RUNNING && next < places->count) {
            tour->running++;
            start(places->items[next++]);
        }
        if (tour->running == 0)
            return;
        event_base_loop(tour->base, EVLOOP_ONCE);
        if (clock_elapsed() - reported >= PROGRESS_INTERVAL) {
            fprintf(stderr, "%s: %zu of %zu\n", doing, next - tour->running, places->count);
            reported = clock_elapsed();
        }
    }
}

void tour_call(struct place *place, const char *method, const char *path, const char *body,
               tfc_done *done)
{
    struct tfc_call call = {
        .method = method, .path = path, .body = body, .patience = TOUR_PATIENCE};
    tfc_api_call(place->tour->api, &call, done, place);
}

static bool take_notifications(const struct tfc_reply *reply, void *context)
{
    struct place *place = context;
    struct tour *tour = place->tour;
    const cJSON *resource;
    cJSON_ArrayForEach (resource, reply->data)
        *ARRAY_ADD(tour->arena, &place->notifications) = notification_read(tour->arena, resource);
    return true;
}

void tour_read_notifications(struct place *place, tfc_done *done)
{
    struct tour *tour = place->tour;
    struct tfc_call call = {
        .path = notification_list_path(tour->arena, place->is_project, place->facts.id),
        .patience = TOUR_PATIENCE,
    };
    tfc_api_list(tour->api, &call, take_notifications, done, place);
}

static bool choose_source(struct tour *tour, const char *name, struct error *error)
{
    const struct config *config = tour->config;
    struct strings names = {0};
    for (size_t i = 0; i < config->sources.count; i++)
        if (tfc_settings_of(&config->sources.items[i]))
            strings_add(tour->arena, &names, config->sources.items[i].name);

    const char *choices = strings_join(tour->arena, &names, ", ");
    if (names.count == 0)
        return error_set(error, "%s has no source of type tfc with an \"api\"", config->path);
    if (name && !strings_contain(&names, name))
        return error_set(error, "no source \"%s\" has an \"api\"; these do: %s", name, choices);
    if (!name && names.count > 1)
        return error_set(error, "choose a source with --source: %s", choices);
    tour->source = config_source(config, text_or(name, names.items[0]));
    return true;
}

/* The file may have been loaded without all of its variables. */
static bool is_set(const struct tfc_settings *settings, struct error *error)
{
    bool unset = option_is_placeholder(settings->url) || option_is_placeholder(settings->token);
    for (size_t i = 0; i < settings->organizations.count; i++)
        unset |= option_is_placeholder(settings->organizations.items[i]);
    return !unset || error_set(error, "the variables and files of \"api\" must be set");
}

bool tour_begin(struct tour *tour, const char *source, const struct selection *selection,
                struct error *error)
{
    if (!choose_source(tour, source, error) || !is_set(tfc_settings_of(tour->source), error))
        return false;
    tour->base = event_base_new();
    CHECK(tour->base);
    tour->http = http_client_new(tour->base);
    tour->api =
        tfc_api_new(tour->base, tour->http, tour->source->name, tfc_settings_of(tour->source));
    return http_client_trust(tour->http, tour->config->ca_file, error) &&
           tour_walk(tour, selection, error);
}

void tour_end(struct tour *tour)
{
    if (!tour->base)
        return;
    tfc_api_free(tour->api);
    http_client_free(tour->http);
    event_base_free(tour->base);
}
