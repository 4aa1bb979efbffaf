/* tfbell agent: reports on tfc-agent, by running it or by reading its log. */
#include "gateway/agent/agent.h"
#include "gateway/client/post.h"

static int run(const struct invocation *invocation)
{
    const char *path = command_flag(invocation, "log");
    bool follows = command_flag(invocation, "follow") != NULL;
    bool has_command = invocation->operands.count > 0;
    if (has_command == (path != NULL))
        return command_misused(invocation, "give either a command to run, or --log");
    if (follows && !path)
        return command_misused(invocation, "--follow needs --log");
    if (has_command)
        return wrapper_run(invocation);
    if (!post_url(invocation))
        return command_misused(invocation, "give --url, or set TFBELL_URL");
    return follower_run(invocation, path, follows);
}

static const struct flag flags[] = {
    FLAG_URL,
    {"log", 0, "FILE", "read this log instead of running the agent; - is standard input"},
    {"follow", 'f', NULL, "keep reading as the log grows and is rotated"},
    {0},
};

const struct command command_agent = {
    .name = "agent",
    .usage = "[--url URL] (-- COMMAND... | --log FILE [--follow])",
    .summary = "Run tfc-agent or read its log, and report its jobs, errors and crashes",
    .details = "Posts to a source of type agent. COMMAND's output, signals and exit status pass\n"
               "through unchanged. The agent is called $TFC_AGENT_NAME.\n" POST_DETAILS,
    .flags = flags,
    .max_operands = SIZE_MAX,
    .run = run,
};
