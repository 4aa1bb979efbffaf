/* Commands. Each is a file in gateway/cli/ and a row of the table in main.c; its flags are a table
 * too, from which parsing and --help follow. */
#pragma once

#include "tfbell/gateway/config.h"

enum exit_status {
    EXIT_DONE = 0,
    EXIT_FAILED = 1,
    EXIT_USAGE = 64,
};

/* A table ends with a row whose name is NULL. */
struct flag {
    const char *name;  /* "json" for --json */
    char letter;       /* 'c' for -c, or 0 */
    const char *value; /* what --help calls its value, or NULL if it takes none */
    const char *help;
};

#define FLAG_CONFIG                                                                 \
    {                                                                               \
        "config", 'c', "FILE",                                                      \
            "the rule file (default: $TFBELL_CONFIG, then /etc/tfbell/tfbell.yaml)" \
    }

/* Every command, in the order of --help. */
struct catalog {
    const struct command *const *commands;
    size_t count;
};

/* A parsed command line. */
struct invocation {
    const struct command *command;
    const struct catalog *catalog; /* for the commands that describe the others */
    struct arena *arena;           /* lasts until the command returns */
    struct pairs flags; /* in order, repeats included; "" is the value of one that takes none */
    struct strings operands;
};

struct command {
    const char *name;
    const char *usage;   /* what follows the name */
    const char *summary; /* one line */
    const char *details; /* for its own --help; may be NULL */
    const struct flag *flags;
    size_t min_operands, max_operands;
    bool never_fails; /* exits 0 even on wrong usage */
    int (*run)(const struct invocation *);
};

/* Parses the arguments, of which the first is the command's name, and runs it. Gives the exit
 * status. */
int command_execute(const struct catalog *catalog, const struct command *command, int count,
                    char **arguments);

/* The flag's last value, or NULL if it was not given. */
const char *command_flag(const struct invocation *invocation, const char *name);

/* Print "tfbell NAME: message" on stderr, and return EXIT_FAILED or EXIT_USAGE. */
int command_fail(const struct invocation *invocation, const char *format, ...) PRINTF_LIKE(2, 3);
int command_misused(const struct invocation *invocation, const char *format, ...) PRINTF_LIKE(2, 3);

/* Loads the file that -c names, printing its errors and warnings. NULL if it has errors.
 * It lasts as long as the invocation. */
struct config *command_load_config(const struct invocation *invocation,
                                   enum config_purpose purpose);
