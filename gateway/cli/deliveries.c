/* tfbell deliveries */
#include "gateway/cli/shared/columns.h"
#include "gateway/cli/shared/remote.h"

static const struct flag flags[] = {
    FLAGS_REMOTE,
    {"state", 0, "STATE", "pending (the default) or dead"},
    {"destination", 0, "NAME", "only those for this destination"},
    FLAGS_FILTER,
    FLAG_SPOOL,
    FLAG_LIMIT(REMOTE_LIMIT),
    {0},
};

static const char *const heading[] = {"ID",    "DESTINATION", "AGE", "ATTEMPTS",
                                      "TITLE", "ERROR",       NULL};

static void show_row(struct columns *table, const cJSON *delivery)
{
    struct arena *arena = table->arena;
    COLUMNS_ADD(table, json_string(delivery, "id"), json_string(delivery, "destination"),
                columns_span(arena, json_string(delivery, "queued")),
                log_number(json_int(delivery, "attempts", 0)).text,
                json_string(json_object(delivery, "event"), "title"),
                json_string(delivery, "error"));
}

static int run(const struct invocation *invocation)
{
    const char *state = text_or(command_flag(invocation, "state"), "pending");
    if (!text_equal(state, "pending") && !text_equal(state, "dead"))
        return command_misused(invocation, "--state must be pending or dead");
    struct remote_list list = {
        .path = "/deliveries",
        .usual_limit = REMOTE_LIMIT,
        .when_empty = arena_printf(invocation->arena, "No delivery is %s.", state),
        .heading = heading,
        .show = show_row,
    };
    pairs_set(invocation->arena, &list.query, "state", state);
    pairs_set(invocation->arena, &list.query, "destination",
              command_flag(invocation, "destination"));
    return remote_list(invocation, &list);
}

const struct command command_deliveries = {
    .name = "deliveries",
    .usage = "[-c FILE] [--state pending|dead] [--destination NAME] [--json]",
    .summary = "List the messages that wait to be sent, or were given up on",
    .flags = flags,
    .run = run,
};
