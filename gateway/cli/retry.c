/* tfbell retry */
#include <stdio.h>

#include "gateway/cli/shared/remote.h"

static const struct flag flags[] = {
    FLAGS_REMOTE,
    {"discard", 0, NULL, "throw them away instead"},
    {"all", 0, NULL, "all that are dead, or all that the flags below leave"},
    {"destination", 0, "NAME", "only those for this destination"},
    FLAGS_FILTER,
    {0},
};

static void show(const cJSON *answer)
{
    const char *reason = json_string(answer, "reason");
    printf("%s %s%s%s\n", text_or(json_string(answer, "id"), "-"),
           text_or(json_string(answer, "outcome"), "-"), reason ? ": " : "", text_or(reason, ""));
}

static int run(const struct invocation *invocation)
{
    struct strings ids = invocation->operands;
    const char *destination = command_flag(invocation, "destination");
    bool all = command_flag(invocation, "all");
    if (all == (ids.count > 0))
        return command_misused(invocation, "give either ids or --all");
    if (!all && (destination || remote_is_filtered(invocation)))
        return command_misused(invocation, "only --all can be narrowed");
    /* A script's unset variable must not turn one team's deliveries into everybody's. */
    const char *empty =
        text_equal(destination, "") ? "destination" : remote_empty_filter(invocation);
    if (empty)
        return command_misused(invocation, "--%s is empty; leave it out to take all", empty);

    /* The ids are all read first, since one that dies again joins the list under a new id. */
    struct remote_list dead = {.path = "/deliveries"};
    pairs_set(invocation->arena, &dead.query, "state", "dead");
    pairs_set(invocation->arena, &dead.query, "destination", destination);
    struct remote remote;
    if (!remote_open(invocation, &remote) || (all && !remote_ids(&remote, &dead, &ids)))
        return EXIT_FAILED;
    if (ids.count == 0 && !remote.json)
        puts("No such delivery is dead.");
    if (command_flag(invocation, "discard"))
        return remote_each(&remote, "DELETE", "/deliveries/%s", &ids, show);
    return remote_each(&remote, "POST", "/deliveries/%s/retry", &ids, show);
}

const struct command command_retry = {
    .name = "retry",
    .usage = "[-c FILE] [--discard] (ID... | --all [--destination NAME])",
    .summary = "Send dead deliveries again",
    .details = "`tfbell deliveries --state dead` gives the ids. The page of a problem that has\n"
               "since closed is discarded, not sent.",
    .flags = flags,
    .max_operands = SIZE_MAX,
    .run = run,
};
