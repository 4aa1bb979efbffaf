/* tfbell problems */
#include "gateway/cli/shared/columns.h"
#include "gateway/cli/shared/remote.h"

static const struct flag flags[] = {
    FLAGS_REMOTE,
    FLAGS_FILTER,
    {"drift", 0, NULL, "list the drifted resources instead, and since when"},
    FLAG_LIMIT(REMOTE_LIMIT),
    {0}};

static const char *who_was_told(struct arena *arena, const cJSON *problem)
{
    struct strings names = {0};
    const cJSON *all = json_array(problem, "told"), *told;
    cJSON_ArrayForEach (told, all)
        strings_add(arena, &names,
                    arena_printf(arena, "%s%s", text_or(json_string(told, "destination"), ""),
                                 json_bool(told, "died", false) ? ":dead" : ""));
    return text_or(strings_join(arena, &names, ","), "nobody");
}

static const char *what_is_awaited(struct arena *arena, const cJSON *problem)
{
    const cJSON *waiting = json_object(problem, "waiting");
    struct strings parts = {0};
    const cJSON *ack = json_object(problem, "acknowledged");
    if (ack)
        return arena_printf(arena, "acked by %s for %s", text_or(json_string(ack, "by"), ""),
                            columns_span(arena, json_string(ack, "end")));
    if (json_bool(waiting, "silenced", false) || json_string(problem, "silenced_until"))
        strings_add(arena, &parts, "silenced");
    if (cJSON_GetArraySize(json_array(waiting, "held")) > 0)
        strings_add(arena, &parts, "held");
    if (cJSON_GetArraySize(json_array(waiting, "timers")) > 0 && json_string(waiting, "until"))
        strings_add(arena, &parts, "timer");
    if (parts.count > 0 && json_string(waiting, "until"))
        strings_add(arena, &parts, columns_span(arena, json_string(waiting, "until")));
    if (cJSON_GetArraySize(json_array(problem, "storms")) > 0)
        strings_add(arena, &parts, "in a storm");
    return text_or(strings_join(arena, &parts, " "), NULL);
}

static const char *const heading[] = {"KEY", "SEVERITY", "OPEN", "TOLD", "WAITING", "TITLE", NULL};

static void show_row(struct columns *table, const cJSON *problem)
{
    struct arena *arena = table->arena;
    table->spare = 1u << 5; /* the title, most of which is in the key */
    COLUMNS_ADD(table, json_string(problem, "key"), json_string(problem, "severity"),
                columns_span(arena, json_string(problem, "since")), who_was_told(arena, problem),
                what_is_awaited(arena, problem), json_string(problem, "title"));
}

static const char *const drift_heading[] = {"KEY", "RESOURCE", "DRIFTED", "ATTRIBUTES", NULL};

static void show_resources(struct columns *table, const cJSON *problem)
{
    const cJSON *resources = json_array(problem, "resources"), *resource;
    cJSON_ArrayForEach (resource, resources) {
        struct strings attributes = json_strings(table->arena, resource, "attributes");
        COLUMNS_ADD(table, json_string(problem, "key"), json_string(resource, "address"),
                    columns_span(table->arena, json_string(resource, "since")),
                    text_or(strings_join(table->arena, &attributes, ","), NULL));
    }
}

static int run(const struct invocation *invocation)
{
    bool of_drift = command_flag(invocation, "drift");
    struct pairs query = {0};
    pairs_set(invocation->arena, &query, "order", "severity");
    return remote_list(invocation,
                       &(struct remote_list){.path = "/problems",
                                             .query = query,
                                             .usual_limit = REMOTE_LIMIT,
                                             .when_empty = "No problem is open.",
                                             .heading = of_drift ? drift_heading : heading,
                                             .show = of_drift ? show_resources : show_row});
}

const struct command command_problems = {
    .name = "problems",
    .usage = "[-c FILE] [--search WORDS] [--team NAME] [--workspace PATTERN] [--json]",
    .summary = "List the open problems of a running gateway, the worst first",
    .flags = flags,
    .run = run,
};
