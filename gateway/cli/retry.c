/* tfbell retry */
#include <stdio.h>

#include "gateway/cli/shared/remote.h"

static const struct flag flags[] = {
    FLAGS_REMOTE,
    {"discard", 0, NULL, "throw them away instead"},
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
    struct remote remote;
    if (!remote_open(invocation, &remote))
        return EXIT_FAILED;
    if (command_flag(invocation, "discard"))
        return remote_each(&remote, "DELETE", "/deliveries/%s", &invocation->operands, show);
    return remote_each(&remote, "POST", "/deliveries/%s/retry", &invocation->operands, show);
}

const struct command command_retry = {
    .name = "retry",
    .usage = "[-c FILE] [--discard] ID...",
    .summary = "Send dead deliveries again",
    .details = "`tfbell deliveries --state dead` gives the ids. The page of a problem that has\n"
               "since closed is discarded, not sent.",
    .flags = flags,
    .min_operands = 1,
    .max_operands = SIZE_MAX,
    .run = run,
};
