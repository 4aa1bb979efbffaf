/* tfbell ack */
#include <stdio.h>

#include "gateway/cli/shared/columns.h"
#include "gateway/cli/shared/remote.h"

static const struct flag flags[] = {
    FLAGS_REMOTE,
    {"for", 0, "DURATION", "how long it holds (default: 1d)"},
    {"note", 0, "TEXT", "what you are doing about it"},
    {"undo", 0, NULL, "take it back, so that what is owed is sent now"},
    FLAG_BY,
    FLAGS_FILTER,
    FLAG_LIMIT(REMOTE_LIMIT),
    {0},
};

static const char *const heading[] = {"KEY", "BY", "ENDS IN", "NOTE", NULL};

static void show_row(struct columns *table, const cJSON *ack)
{
    struct arena *arena = table->arena;
    COLUMNS_ADD(table, json_string(ack, "problem"), json_string(ack, "by"),
                columns_span(arena, json_string(ack, "end")), json_string(ack, "note"));
}

static void show_made(const cJSON *ack)
{
    printf("Acknowledged %s until %.19sZ.\n", text_or(json_string(ack, "problem"), "it"),
           text_or(json_string(ack, "end"), ""));
}

static void show_undone(const cJSON *answer)
{
    printf("%s is no longer acknowledged.\n", text_or(json_string(answer, "removed"), "It"));
}

static int run(const struct invocation *invocation)
{
    const struct strings *keys = &invocation->operands;
    const char *span = command_flag(invocation, "for"), *note = command_flag(invocation, "note");
    bool undoes = command_flag(invocation, "undo");
    if (undoes && (span || note))
        return command_misused(invocation, "--undo takes neither --for nor --note");
    if (keys->count == 0 && (undoes || span || note))
        return command_misused(invocation, "give the key of a problem");
    if (keys->count > 0 && remote_is_filtered(invocation))
        return command_misused(invocation, "only the list can be narrowed");
    if (keys->count == 0)
        return remote_list(invocation,
                           &(struct remote_list){.path = "/acks",
                                                 .usual_limit = REMOTE_LIMIT,
                                                 .when_empty = "Nothing is acknowledged.",
                                                 .heading = heading,
                                                 .show = show_row});
    struct remote remote;
    if (!remote_open(invocation, &remote))
        return EXIT_FAILED;
    if (undoes)
        return remote_each(&remote, "DELETE", "/problems/%s/ack", keys, show_undone);

    struct buffer body = {0};
    json_open(&body, NULL, '{');
    json_put_optional(&body, "for", span);
    json_put_optional(&body, "note", text_repaired(remote.arena, note));
    json_close(&body, '}');
    remote.body = buffer_finish(&body, remote.arena);
    return remote_each(&remote, "POST", "/problems/%s/ack", keys, show_made);
}

const struct command command_ack = {
    .name = "ack",
    .usage = "[-c FILE] [KEY... [--for 4h] [--note TEXT] | --undo KEY...]",
    .summary = "Say that you have a problem, which stops its escalation",
    .details =
        "It holds the problem's escalations, reminders and further failures. Anything worse\n"
        "or new is still sent. Without a key, this lists what is acknowledged.",
    .flags = flags,
    .max_operands = SIZE_MAX,
    .run = run,
};
