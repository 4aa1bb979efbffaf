/* tfbell accept */
#include <stdio.h>

#include "gateway/cli/shared/columns.h"
#include "gateway/cli/shared/remote.h"

static const struct flag flags[] = {
    FLAGS_REMOTE,
    {"for", 0, "DURATION", "how long the drift may stay, such as 30d"},
    {"reason", 0, "TEXT", "why, for whoever hears of it again"},
    {"undo", 0, NULL, "take it back, so that drift which is still there is announced now"},
    FLAG_BY,
    FLAGS_FILTER,
    FLAG_LIMIT(REMOTE_LIMIT),
    {0},
};

static const char *const heading[] = {"KEY",     "RESOURCE", "DRIFTED", "BY",
                                      "ENDS IN", "REASON",   NULL};

static void show_row(struct columns *table, const cJSON *acceptance)
{
    struct arena *arena = table->arena;
    const cJSON *resources = json_array(acceptance, "resources"), *resource;
    cJSON_ArrayForEach (resource, resources)
        COLUMNS_ADD(
            table, json_string(acceptance, "problem"), json_string(resource, "address"),
            columns_span(arena, json_string(resource, "since")), json_string(acceptance, "by"),
            columns_span(arena, json_string(acceptance, "end")), json_string(acceptance, "reason"));
}

static void show_made(const cJSON *acceptance)
{
    int count = cJSON_GetArraySize(json_array(acceptance, "resources"));
    printf("Accepted %d resource%s of %s until %.19sZ.\n", count, text_plural(count),
           text_or(json_string(acceptance, "problem"), "it"),
           text_or(json_string(acceptance, "end"), ""));
}

static void show_undone(const cJSON *answer)
{
    printf("Took back the acceptance in %s.\n", text_or(json_string(answer, "removed"), "it"));
}

static int undo(const struct remote *remote, const struct strings *key,
                const struct strings *addresses)
{
    if (addresses->count == 0)
        return remote_each(remote, "DELETE", "/problems/%s/accept", key, show_undone);
    int status = EXIT_DONE;
    for (size_t i = 0; i < addresses->count; i++) {
        struct buffer path = {0};
        buffer_add(&path, "/problems/%s/accept?resource=");
        text_add_percent_encoded(&path, addresses->items[i]);
        status |=
            remote_each(remote, "DELETE", buffer_finish(&path, remote->arena), key, show_undone);
    }
    return status;
}

static int run(const struct invocation *invocation)
{
    const char *span = command_flag(invocation, "for");
    const char *reason = text_repaired(invocation->arena, command_flag(invocation, "reason"));
    bool undoes = command_flag(invocation, "undo");
    struct strings key = {0}, addresses = {0};
    for (size_t i = 0; i < invocation->operands.count; i++)
        strings_add(invocation->arena, i ? &addresses : &key, invocation->operands.items[i]);

    /* As from an unset variable. */
    if (strings_contain(&addresses, ""))
        return command_misused(invocation, "an address is empty");
    if (undoes && (span || reason))
        return command_misused(invocation, "--undo takes neither --for nor --reason");
    if (key.count == 0 && (undoes || span || reason))
        return command_misused(invocation, "give the key of a problem");
    if (key.count > 0 && remote_is_filtered(invocation))
        return command_misused(invocation, "only the list can be narrowed");
    if (key.count == 0)
        return remote_list(invocation, &(struct remote_list){.path = "/acceptances",
                                                             .usual_limit = REMOTE_LIMIT,
                                                             .when_empty = "No drift is accepted.",
                                                             .heading = heading,
                                                             .show = show_row});
    if (!undoes && (!span || !reason))
        return command_misused(invocation, "an acceptance needs --for and --reason");
    struct remote remote;
    if (!remote_open(invocation, &remote))
        return EXIT_FAILED;
    if (undoes)
        return undo(&remote, &key, &addresses);

    struct buffer body = {0};
    json_open(&body, NULL, '{');
    if (addresses.count > 0)
        json_put_strings(&body, "resources", &addresses);
    json_put_string(&body, "for", span);
    json_put_string(&body, "reason", reason);
    json_close(&body, '}');
    remote.body = buffer_finish(&body, remote.arena);
    return remote_each(&remote, "POST", "/problems/%s/accept", &key, show_made);
}

const struct command command_accept = {
    .name = "accept",
    .usage = "[-c FILE] [KEY [ADDRESS]... (--for 30d --reason TEXT | --undo)]",
    .summary = "Let known drift stay for a while",
    .details = "It takes those resources, by default all, out of the workspace's drift. Any other\n"
               "resource or attribute alerts as usual. Without a key, this lists what is accepted.",
    .flags = flags,
    .max_operands = SIZE_MAX,
    .run = run,
};
