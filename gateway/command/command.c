/* Command lines: parsing by a command's table of flags, its --help, and its complaints. */
#include "command.h"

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

static void complain(const struct invocation *invocation, const char *format, va_list arguments)
    PRINTF_LIKE(2, 0);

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

/* `word` is "--name" or "-x". */
static bool is_named(const struct flag *flag, const char *word)
{
    return word[1] == '-' ? strcmp(word + 2, flag->name) == 0 : word[1] == flag->letter;
}

static const struct flag *find_flag(const struct invocation *invocation, const char *word)
{
    struct strings names = {0};
    for (const struct flag *flag = invocation->command->flags; flag && flag->name; flag++) {
        if (is_named(flag, word))
            return flag;
        strings_add(invocation->arena, &names, flag->name);
    }
    if (is_named(&help_flag, word))
        return &help_flag;

    const char *nearest = text_nearest(word + strspn(word, "-"), names.items, names.count);
    if (nearest)
        command_misused(invocation, "unknown option %s; did you mean --%s?", word, nearest);
    else
        command_misused(invocation, "unknown option %s", word);
    return NULL;
}

/* Takes one flag, and gives the number of arguments that it used, or 0 if it is wrong. */
static int take_flag(struct invocation *invocation, const char *argument, const char *next)
{
    size_t length = argument[1] == '-' ? strcspn(argument, "=") : 2;
    const char *word = arena_strndup(invocation->arena, argument, length);
    const char *attached = argument[length] ? argument + length + (argument[length] == '=') : NULL;
    const struct flag *flag = find_flag(invocation, word);
    if (!flag)
        return 0;

    const char *value = !flag->value ? "" : attached ? attached : next;
    if (!value || (attached && !flag->value)) {
        command_misused(invocation, "%s %s", word, value ? "takes no value" : "needs a value");
        return 0;
    }
    *ARRAY_ADD(invocation->arena, &invocation->flags) = (struct pair){flag->name, value};
    return flag->value && !attached ? 2 : 1;
}

static bool parse(struct invocation *invocation, int count, char **arguments)
{
    bool flags_ended = false;
    for (int i = 0; i < count;) {
        const char *argument = arguments[i];
        int used = 1;
        if (flags_ended || argument[0] != '-' || argument[1] == '\0')
            strings_add(invocation->arena, &invocation->operands, argument);
        else if (strcmp(argument, "--") == 0)
            flags_ended = true;
        else
            used = take_flag(invocation, argument, i + 1 < count ? arguments[i + 1] : NULL);
        if (used == 0)
            return false;
        i += used;
    }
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

int command_run(const struct catalog *catalog, const struct command *command, int count,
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
    return config;
}
