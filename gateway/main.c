/* tfbell: finds the command and runs it. */
#include <curl/curl.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>

#include "gateway/command/command.h"

/* In the order of --help. */
/* clang-format off */
#define COMMANDS(X) \
    X(serve) \
    X(check) \
    X(explain) \
    X(send) \
    X(try) \
    X(drift) \
    X(run) \
    X(hook) \
    X(agent) \
    X(enroll) \
    X(audit) \
    X(backtest) \
    X(problems) \
    X(ack) \
    X(accept) \
    X(resolve) \
    X(events) \
    X(report) \
    X(deliveries) \
    X(retry) \
    X(silence) \
    X(schema) \
    X(completion) \
    X(manual)
/* clang-format on */

#define DECLARE(name) extern const struct command command_##name;
#define ADDRESS(name) &command_##name,
#define NAME(name) #name,

COMMANDS(DECLARE)
static const struct command *const commands[] = {COMMANDS(ADDRESS)};
static const struct catalog catalog = {commands, COUNT_OF(commands)};
static const char *const command_names[] = {COMMANDS(NAME)};

/* Debian's libcurl loads GnuTLS for LDAP and RTMP, which tfbell never speaks. GnuTLS calls this as
 * it loads, and then leaves its set-up, almost 1 MiB of memory, to a library that uses it. The name
 * is that of its GNUTLS_SKIP_GLOBAL_INIT, whose header the build does not need. */
int _gnutls_global_init_skip(void);
int _gnutls_global_init_skip(void)
{
    return 1;
}

static void print_help(FILE *out)
{
    fputs("Usage: tfbell COMMAND [OPTION]...\n\n"
          "Routes Terraform notifications to Slack, email and PagerDuty, by rule and once.\n\n"
          "Commands:\n",
          out);
    for (size_t i = 0; i < catalog.count; i++)
        fprintf(out, "  %-11s %s\n", commands[i]->name, commands[i]->summary);
    fputs("\n`tfbell COMMAND --help` describes one; `tfbell --version` gives the version.\n"
          "Exit status: 0 done, 1 failed, 64 wrong usage.\n",
          out);
}

static int run(const char *name, int count, char **arguments)
{
    for (size_t i = 0; i < catalog.count; i++)
        if (strcmp(name, commands[i]->name) == 0)
            return command_execute(&catalog, commands[i], count, arguments);

    const char *nearest = text_nearest(name, command_names, catalog.count);
    if (nearest)
        fprintf(stderr, "tfbell: unknown command \"%s\"; did you mean \"%s\"?\n", name, nearest);
    else
        fprintf(stderr, "tfbell: unknown command \"%s\"; see `tfbell --help`\n", name);
    return EXIT_USAGE;
}

int main(int argc, char **argv)
{
    if (argc < 2) {
        print_help(stderr);
        return EXIT_USAGE;
    }
    if (strcmp(argv[1], "--version") == 0) {
        puts("tfbell " TFBELL_VERSION);
        return EXIT_DONE;
    }
    if (strcmp(argv[1], "help") == 0 && argc > 2)
        return run(argv[2], 2, (char *[]){argv[2], "--help", NULL});
    if (strcmp(argv[1], "help") == 0 || strcmp(argv[1], "--help") == 0 ||
        strcmp(argv[1], "-h") == 0) {
        print_help(stdout);
        return EXIT_DONE;
    }

    /* A closed socket or a full disk is an error to handle, not a reason to die. */
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    CHECK(curl_global_init(CURL_GLOBAL_DEFAULT) == CURLE_OK);
    return run(argv[1], argc - 1, argv + 1);
}
