/* The session of a survey, and its work on many places at once. */
#include "tfbell/gateway/survey.h"

#include <event2/event.h>
#include <stdio.h>

#include "tfbell/gateway/clock.h"
#include "walk.h"

/* Enough to reach the API's rate limit when each call takes half a second. */
#define MAX_RUNNING 16
#define PROGRESS_INTERVAL (3 * SECOND)

void survey_stop(struct survey *survey, const char *reason)
{
    survey->stopped = text_or(survey->stopped, reason);
}

void survey_done(struct place *place)
{
    place->survey->running--;
}

void survey_visit(struct survey *survey, const struct places *places, const char *doing,
                  void (*start)(struct place *))
{
    int64_t reported = clock_elapsed();
    for (size_t next = 0;;) {
        while (!survey->stopped && survey->running < MAX_RUNNING && next < places->count) {
            survey->running++;
            start(places->items[next++]);
        }
        if (survey->running == 0)
            return;
        event_base_loop(survey->base, EVLOOP_ONCE);
        if (clock_elapsed() - reported >= PROGRESS_INTERVAL) {
            fprintf(stderr, "%s: %zu of %zu\n", doing, next - survey->running, places->count);
            reported = clock_elapsed();
        }
    }
}

void survey_call(struct place *place, const char *method, const char *path, const char *body,
                 tfc_done *done)
{
    struct tfc_call call = {
        .method = method, .path = path, .body = body, .patience = SURVEY_PATIENCE};
    tfc_api_call(place->survey->api, &call, done, place);
}

static bool take_notifications(const struct tfc_reply *reply, void *context)
{
    struct place *place = context;
    struct survey *survey = place->survey;
    const cJSON *resource;
    cJSON_ArrayForEach (resource, reply->data)
        *ARRAY_ADD(survey->arena, &place->notifications) =
            notification_read(survey->arena, resource);
    return true;
}

void survey_read_notifications(struct place *place, tfc_done *done)
{
    struct survey *survey = place->survey;
    struct tfc_call call = {
        .path = notification_list_path(survey->arena, place->is_project, place->facts.id),
        .patience = SURVEY_PATIENCE,
    };
    tfc_api_list(survey->api, &call, take_notifications, done, place);
}

static bool choose_source(struct survey *survey, const char *name, struct error *error)
{
    const struct config *config = survey->config;
    struct strings names = {0};
    for (size_t i = 0; i < config->sources.count; i++)
        if (tfc_settings_of(&config->sources.items[i]))
            strings_add(survey->arena, &names, config->sources.items[i].name);

    const char *choices = strings_join(survey->arena, &names, ", ");
    if (names.count == 0)
        return error_set(error, "%s has no source of type tfc with an \"api\"", config->path);
    if (name && !strings_contain(&names, name))
        return error_set(error, "no source \"%s\" has an \"api\"; these do: %s", name, choices);
    if (!name && names.count > 1)
        return error_set(error, "choose a source with --source: %s", choices);
    survey->source = config_source(config, text_or(name, names.items[0]));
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

bool survey_begin(struct survey *survey, const char *source, const struct selection *selection,
                  struct error *error)
{
    if (!choose_source(survey, source, error) || !is_set(tfc_settings_of(survey->source), error))
        return false;
    survey->base = event_base_new();
    CHECK(survey->base);
    survey->http = http_client_new(survey->base);
    survey->api = tfc_api_new(survey->base, survey->http, survey->source->name,
                              tfc_settings_of(survey->source));
    return http_client_trust(survey->http, survey->config->ca_file, error) &&
           survey_walk(survey, selection, error);
}

void survey_end(struct survey *survey)
{
    if (!survey->base)
        return;
    tfc_api_free(survey->api);
    http_client_free(survey->http);
    event_base_free(survey->base);
}
