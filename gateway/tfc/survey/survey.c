/* A survey reads each organization's projects and workspaces, one request after another, and then
 * works on many of them at once. */
#include "tfbell/gateway/survey.h"

#include <event2/event.h>
#include <stdio.h>

#include "tfbell/base/table.h"
#include "tfbell/gateway/clock.h"
#include "tfbell/rules/pattern.h"

/* Enough to reach the API's rate limit when each call takes half a second. */
#define MAX_RUNNING 16
#define PROGRESS_INTERVAL (3 * SECOND)
/* How long a call may be held up by 429s: twice the API's longest window. */
#define SURVEY_PATIENCE (2 * MINUTE)

/* With no patterns, it takes every name. */
struct sieve {
    ARRAY(const struct pattern *) patterns;
};

struct selection {
    struct sieve workspaces, projects, teams;
};

struct survey_walk {
    struct survey *survey;
    const struct selection *selection;
    struct strings organizations;
    struct organization *organization;
    struct table seen; /* places by id: one that is made meanwhile shifts a list's pages */

    /* Of the request in hand. */
    bool denied;
    const char *failure;
};

const struct selection *survey_selection(struct arena *arena, const struct pairs *flags,
                                         struct error *error)
{
    struct selection *selection = ARENA_NEW(arena, struct selection);
    for (size_t i = 0; i < flags->count; i++) {
        const struct pair *flag = &flags->items[i];
        struct sieve *sieve = text_equal(flag->name, "workspace") ? &selection->workspaces
                              : text_equal(flag->name, "project") ? &selection->projects
                              : text_equal(flag->name, "team")    ? &selection->teams
                                                                  : NULL;
        if (!sieve)
            continue;
        const struct pattern *pattern = pattern_compile(arena, flag->value, error);
        if (!pattern) {
            error_prefix(error, "--%s", flag->name);
            return NULL;
        }
        *ARRAY_ADD(arena, &sieve->patterns) = pattern;
    }
    return selection;
}

const char *survey_failure(struct survey *survey, const struct tfc_reply *reply)
{
    return arena_strdup(survey->arena, text_one_line(reply->arena, reply->error));
}

static bool passes(const struct sieve *sieve, const char *name)
{
    for (size_t i = 0; name && i < sieve->patterns.count; i++)
        if (pattern_test(sieve->patterns.items[i], name) == MATCH_YES)
            return true;
    return sieve->patterns.count == 0;
}

static struct place *add_place(struct survey_walk *walk, struct places *places,
                               struct tfc_facts facts)
{
    struct arena *arena = walk->survey->arena;
    struct place *place = ARENA_NEW(arena, struct place);
    *place = (struct place){
        .survey = walk->survey,
        .organization = walk->organization,
        .is_project = places == &walk->survey->projects,
        .facts = facts,
    };
    place->facts.organization = walk->organization->name;
    place->label = arena_printf(arena, "%s%s/%s", place->is_project ? "project " : "",
                                walk->organization->name, text_one_line(arena, facts.name));
    table_put(&walk->seen, facts.id, place);
    *ARRAY_ADD(arena, places) = place;
    return place;
}

/* NULL if it is not chosen. */
static struct place *find_project(struct survey_walk *walk, const char *id, const char *name)
{
    struct place *project = id ? table_get(&walk->seen, id) : NULL;
    if (project || !id || !passes(&walk->selection->projects, name))
        return project;
    struct arena *arena = walk->survey->arena;
    struct tfc_facts facts = {.id = arena_strdup(arena, id)};
    facts.project = arena_strdup(arena, name);
    facts.name = text_or(facts.project, facts.id);
    return add_place(walk, &walk->survey->projects, facts);
}

static bool take_projects(const struct tfc_reply *reply, void *walk)
{
    const cJSON *resource;
    cJSON_ArrayForEach (resource, reply->data)
        find_project(walk, tfc_id(resource), tfc_string(resource, "name"));
    return true;
}

static void take_workspace(struct survey_walk *walk, const struct tfc_reply *reply,
                           const cJSON *resource)
{
    const char *id = tfc_id(resource), *name = tfc_string(resource, "name");
    if (!id || !name || table_get(&walk->seen, id) || !passes(&walk->selection->workspaces, name))
        return;
    struct arena *arena = walk->survey->arena;
    struct tfc_facts facts = tfc_workspace_facts(arena, reply, resource);
    struct place *project = find_project(walk, facts.project_id, facts.project);
    if (!project && walk->selection->projects.patterns.count > 0)
        return;
    if (project)
        facts.project = project->facts.project;
    facts.organization = walk->organization->name;
    if (!passes(&walk->selection->teams, coverage_team(walk->survey, &facts)))
        return;

    struct place *workspace = add_place(walk, &walk->survey->workspaces, facts);
    workspace->project = project;
    workspace->local = text_equal(tfc_string(resource, "execution-mode"), "local");
    workspace->assessed =
        walk->organization->enforces_assessments || tfc_flag(resource, "assessments-enabled");
    workspace->run_status =
        arena_strdup(arena, tfc_string(tfc_related(reply, resource, "current-run"), "status"));
}

static bool take_workspaces(const struct tfc_reply *reply, void *walk)
{
    const cJSON *resource;
    cJSON_ArrayForEach (resource, reply->data)
        take_workspace(walk, reply, resource);
    return true;
}

static bool take_names(const struct tfc_reply *reply, void *context)
{
    struct survey_walk *walk = context;
    tfc_reply_add_ids(walk->survey->arena, reply, &walk->organizations);
    return true;
}

static void on_end(const struct tfc_reply *reply, void *context)
{
    struct survey_walk *walk = context;
    walk->denied = tfc_reply_is_denial(reply);
    walk->failure = survey_failure(walk->survey, reply);
}

static bool ask(struct survey_walk *walk, struct tfc_call call)
{
    struct tfc_calls calls = {0};
    call.patience = SURVEY_PATIENCE;
    call.context = walk;
    call.handle = &calls;
    tfc_api_call(walk->survey->api, &call);
    while (!LIST_EMPTY(&calls))
        event_base_loop(walk->survey->base, EVLOOP_ONCE);
    return !walk->failure;
}

static void on_organization(const struct tfc_reply *reply, void *context)
{
    struct survey_walk *walk = context;
    walk->organization->enforces_assessments = tfc_flag(reply->data, "assessments-enforced");
    on_end(reply, walk);
}

static bool read_list(struct survey_walk *walk, const char *path, const char *include,
                      tfc_page *take)
{
    return ask(walk,
               (struct tfc_call){.path = path, .include = include, .page = take, .done = on_end});
}

static bool read_organization(struct survey_walk *walk, const char *name)
{
    struct survey *survey = walk->survey;
    struct arena *arena = survey->arena;
    walk->organization = ARENA_NEW(arena, struct organization);
    walk->organization->name = name;
    struct tfc_call call = {.path = tfc_path(arena, "/organizations/%s", name),
                            .done = on_organization};
    if (!ask(walk, call))
        return false;

    /* Only this list has the projects that are still empty. An old server has no such list. */
    if (!read_list(walk, arena_printf(arena, "%s/projects", call.path), NULL, take_projects) &&
        !walk->denied)
        return false;

    size_t before = survey->workspaces.count;
    if (!read_list(walk, arena_printf(arena, "%s/workspaces", call.path),
                   TFC_FACTS_INCLUDE ",current_run", take_workspaces))
        return false;
    size_t count = survey->workspaces.count - before;
    fprintf(stderr, "%s: %zu workspace%s\n", name, count, text_plural(count));
    return true;
}

static bool read_organizations(struct survey_walk *walk, struct error *error)
{
    walk->organizations = tfc_settings_of(walk->survey->source)->organizations;
    if (walk->organizations.count == 0 && !read_list(walk, "/organizations", NULL, take_names))
        return error_set(error, "cannot list the organizations: %s", walk->failure);
    for (size_t i = 0; i < walk->organizations.count; i++)
        if (!read_organization(walk, walk->organizations.items[i]))
            return error_set(error, "cannot read organization \"%s\": %s",
                             walk->organizations.items[i], walk->failure);
    return true;
}

static bool find_places(struct survey *survey, const struct selection *selection,
                        struct error *error)
{
    struct survey_walk walk = {.survey = survey, .selection = selection};
    bool read = read_organizations(&walk, error);
    table_clear(&walk.seen, NULL);
    if (!read || survey->workspaces.count > 0)
        return read;
    if (selection->workspaces.patterns.count > 0 || selection->teams.patterns.count > 0)
        return error_set(error, "no workspace that the token can see matches");
    if (selection->projects.patterns.count == 0)
        return error_set(error, "the token can see no workspace");
    return survey->projects.count > 0 ||
           error_set(error, "no project that the token can see matches");
}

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
    struct tfc_call call = {.method = method,
                            .path = path,
                            .body = body,
                            .patience = SURVEY_PATIENCE,
                            .done = done,
                            .context = place};
    tfc_api_call(place->survey->api, &call);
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
        .page = take_notifications,
        .done = done,
        .context = place};
    tfc_api_call(survey->api, &call);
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
    survey->began = clock_now() / MINUTE * MINUTE;
    survey->base = event_base_new();
    CHECK(survey->base);
    survey->http = http_client_new(survey->base);
    survey->api = tfc_api_new(survey->base, survey->http, survey->source->name,
                              tfc_settings_of(survey->source));
    return http_client_trust(survey->http, survey->config->ca_file, error) &&
           find_places(survey, selection, error);
}

void survey_end(struct survey *survey)
{
    if (!survey->base)
        return;
    tfc_api_free(survey->api);
    http_client_free(survey->http);
    event_base_free(survey->base);
}
