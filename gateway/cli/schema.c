/* tfbell schema: prints the rule file's JSON Schema. */
#include <stdio.h>

#include "gateway/command/command.h"
#include "tfbell/base/json.h"

static int run(const struct invocation *invocation)
{
    const cJSON *schema = json_parse_stored(invocation->arena, config_schema(invocation->arena));
    CHECK(schema);
    char *indented = cJSON_Print(schema);
    CHECK(indented);
    puts(indented);
    cJSON_free(indented);
    return EXIT_DONE;
}

const struct command command_schema = {
    .name = "schema",
    .usage = "> FILE",
    .summary = "Print the rule file's JSON Schema, for editors",
    .details =
        "It knows every key and its shape. Only `tfbell check` knows whether the parts of a\n"
        "file fit together.",
    .run = run,
};
