/* tfbell serve */
#include "gateway/command/command.h"
#include "tfbell/gateway/server.h"

static int serve(const struct invocation *invocation)
{
    struct config *config = command_load_config(invocation, CONFIG_TO_SERVE);
    if (!config)
        return EXIT_FAILED;
    struct error error;
    return server_run(config, &error) ? EXIT_DONE : command_fail(invocation, "%s", error.text);
}

const struct command command_serve = {
    .name = "serve",
    .usage = "[-c FILE]",
    .summary = "Run the gateway",
    .details = "SIGHUP, or a change to the rule file or a file that it names, reloads; a bad file\n"
               "leaves the old rules in force. SIGTERM drains, and exits 0 within 10 seconds.",
    .flags = (const struct flag[]){FLAG_CONFIG, {0}},
    .run = serve,
};
