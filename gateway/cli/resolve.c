/* tfbell resolve */
#include <inttypes.h>
#include <stdio.h>

#include "gateway/cli/shared/remote.h"

static const struct flag flags[] = {
    FLAGS_REMOTE,
    {"members", 0, NULL, "with a storm, close the problems on its list too"},
    FLAG_BY,
    {0},
};

static void show(const cJSON *answer)
{
    const cJSON *members = json_object(answer, "members");
    int64_t resolved = json_int(members, "resolved", 0), open = json_int(members, "open", 0);
    printf("Resolved %s", text_or(json_string(answer, "resolved"), "it"));
    if (resolved)
        printf(" and %" PRId64 " of its members", resolved);
    if (open)
        printf(". %" PRId64 " %s open: `tfbell resolve --members` closes %s", open,
               open == 1 ? "member stays" : "members stay", open == 1 ? "it" : "them");
    puts(".");
}

static int run(const struct invocation *invocation)
{
    struct remote remote;
    if (!remote_open(invocation, &remote))
        return EXIT_FAILED;
    const char *path =
        command_flag(invocation, "members") ? "/problems/%s?members=true" : "/problems/%s";
    return remote_each(&remote, "DELETE", path, &invocation->operands, show);
}

const struct command command_resolve = {
    .name = "resolve",
    .usage = "[-c FILE] [--members] KEY...",
    .summary = "Close a problem by hand",
    .details = "Those who were told of it hear that it is over. `tfbell problems` gives the keys.",
    .flags = flags,
    .min_operands = 1,
    .max_operands = SIZE_MAX,
    .run = run,
};
