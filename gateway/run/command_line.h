/* What a command line of Terraform, OpenTofu or Terragrunt asks for. */
#pragma once

#include "tfbell/base/text.h"

struct command_line {
    const char *program;    /* without its folder */
    const char *subcommand; /* NULL if there is none that tfbell knows, as for a script */
    const char *directory;
    const char *saved_plan; /* the file that `apply` is given, or NULL */
    struct strings values;  /* of its variables */
    bool applies;
    bool is_targeted, is_refresh_only;
    bool has_detailed_status;
    bool only_asks_for_help;
};

/* Takes $TF_CLI_ARGS into account. */
struct command_line command_line_read(struct arena *arena, const struct strings *words);
