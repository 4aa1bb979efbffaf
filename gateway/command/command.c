/* Command lines: parsing by a command's table of flags, its --help, and its complaints. */
#include "command.h"

#include <getopt.h>
#include <stdio.h>
#include <string.h>

static const struct flag help_flag = {"help", 'h', NULL, "show this help"};

static void print_flag(const struct flag *flag)
{
    char form[64];
    snprintf(form, sizeof form, "%c%c%c --%s %s", flag->letter ? '-' : ' ',
             flag->letter ? flag->letter : ' ', flag->letter ? ',' : ' ', flag->name,
             text_or(flag->value, ""));
    printf("  %-25s %s\n", form, flag->help);
}

static void print_help(const struct command *command)
{
    printf("Usage: tfbell %s %s\n\n%s\n", command->name, command->usage, command->summary);
    if (command->details)
        printf("\n%s%s", command->details, text_ends_with(command->details, "\n") ? "" : "\n");
    printf("\nOptions:\n");
    for (const struct flag *flag = command->flags; flag && flag->name; flag++)
        print_flag(flag);
    print_flag(&help_flag);
}

PRINTF_LIKE(2, 0)
static void complain(const struct invocation *invocation, const char *format, va_list arguments)
{
    struct buffer text = {0};
    buffer_vprintf(&text, format, arguments);
    fprintf(stderr, "tfbell %s: %s\n", invocation->command->name, buffer_text(&text));
    buffer_free(&text);
}

int command_fail(const struct invocation *invocation, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    complain(invocation, format, arguments);
    va_end(arguments);
    return EXIT_FAILED;
}

int command_misused(const struct invocation *invocation, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    complain(invocation, format, arguments);
    va_end(arguments);
    fprintf(stderr, "Usage: tfbell %s %s\n", invocation->command->name, invocation->command->usage);
    return EXIT_USAGE;
}

static bool refuse_flag(const struct invocation *invocation, const char *argument, bool lacks_value)
{
    size_t length = argument[1] == '-' ? strcspn(argument, "=") : 2;
    const char *word = arena_strndup(invocation->arena, argument, length);
    struct strings names = {0};
    for (const struct flag *flag = invocation->command->flags; flag && flag->name; flag++)
        strings_add(invocation->arena, &names, flag->name);
    const char *name = word + strspn(word, "-");
    const char *nearest = text_nearest(name, names.items, names.count);
    if (lacks_value || text_equal(nearest, word + 2))
        command_misused(invocation, "%s %s", word,
                        lacks_value ? "needs a value" : "takes no value");
    else if (nearest)
        command_misused(invocation, "unknown option %s; did you mean --%s?", word, nearest);
    else
        command_misused(invocation, "unknown option %s", word);
    return false;
}

static bool parse(struct invocation *invocation, int count, char **arguments)
{
    struct arena *arena = invocation->arena;
    ARRAY(struct option) options = {0};
    const char *letters = "-:h"; /* operands come in order, and getopt prints nothing */
    for (const struct flag *flag = invocation->command->flags; flag && flag->name; flag++) {
        *ARRAY_ADD(arena, &options) =
            (struct option){flag->name, !!flag->value, NULL, flag->letter};
        if (flag->letter)
            letters = arena_printf(arena, "%s%c%s", letters, flag->letter, flag->value ? ":" : "");
    }
    *ARRAY_ADD(arena, &options) = (struct option){help_flag.name, 0, NULL, help_flag.letter};
    *ARRAY_ADD(arena, &options) = (struct option){0};

    optind = 0;
    for (int at = 1, index = -1, found;
         (found = getopt_long(count, arguments, letters, options.items, &index)) != -1;
         at = optind, index = -1) {
        if (found == 1) {
            strings_add(arena, &invocation->operands, optarg);
            continue;
        }
        /* An abbreviation would stop working once a later release adds a flag like it. */
        bool is_short = index < 0;
        if (found == '?' || found == ':' ||
            (!is_short && !text_starts_with(arguments[at] + 2, options.items[index].name)))
            return refuse_flag(invocation, arguments[at], found == ':');
        while (is_short && options.items[++index].val != found)
            continue;
        const char *value = optarg ? optarg + (optarg == arguments[at] + 2 && *optarg == '=') : "";
        *ARRAY_ADD(arena, &invocation->flags) = (struct pair){options.items[index].name, value};
    }
    for (int i = optind; i < count; i++)
        strings_add(arena, &invocation->operands, arguments[i]);
    return true;
}

static int run(struct invocation *invocation, int count, char **arguments)
{
    const struct command *command = invocation->command;
    if (!parse(invocation, count, arguments))
        return EXIT_USAGE;
    if (command_flag(invocation, "help")) {
        print_help(command);
        return EXIT_DONE;
    }
    if (invocation->operands.count < command->min_operands)
        return command_misused(invocation, "an argument is missing");
    if (invocation->operands.count > command->max_operands)
        return command_misused(invocation, "too many arguments");

    int status = command->run(invocation);
    if ((fflush(stdout) != 0 || ferror(stdout)) && status == EXIT_DONE)
        return command_fail(invocation, "cannot write to standard output");
    return status;
}

int command_execute(const struct catalog *catalog, const struct command *command, int count,
                    char **arguments)
{
    struct invocation invocation = {.command = command, .catalog = catalog, .arena = arena_new()};
    int status = run(&invocation, count, arguments);
    arena_free(invocation.arena);
    return command->never_fails ? EXIT_DONE : status;
}

const char *command_flag(const struct invocation *invocation, const char *name)
{
    for (size_t i = invocation->flags.count; i-- > 0;)
        if (strcmp(invocation->flags.items[i].name, name) == 0)
            return invocation->flags.items[i].value;
    return NULL;
}

struct config *command_load_config(const struct invocation *invocation, enum config_purpose purpose)
{
    struct buffer report = {0};
    struct config *config =
        config_load(config_path(command_flag(invocation, "config")), purpose, &report);
    fputs(buffer_text(&report), stderr);
    buffer_free(&report);
    config_release_with(invocation->arena, config);
    return config;
}
