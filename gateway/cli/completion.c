/* tfbell completion: writes a shell's completion script from the commands' own tables. */
#include <ctype.h>
#include <stdio.h>
#include <string.h>

#include "gateway/command/command.h"

/* What can be offered for a flag's value, or for an operand. */
struct offer {
    const char *words; /* separated by spaces; may be empty */
    bool files;
};

static bool names_a_file(const char *placeholder)
{
    return TEXT_IS_ONE_OF(placeholder, "FILE", "DIR", "PAYLOAD", "PROGRAM", "COMMAND");
}

static const struct flag *flag_awaiting_value(const struct command *command, const char *word)
{
    for (const struct flag *flag = command->flags; flag && flag->name; flag++)
        if (flag->value && word[0] == '-' && word[1] &&
            (word[1] == flag->letter || text_equal(word + 2, flag->name)))
            return flag;
    return NULL;
}

/* For the value of `wanted`, or for an operand if that is NULL. The usage line tells, since there
 * a word in lower case stands for itself: "[--state pending|dead] (add | list) PAYLOAD". */
static struct offer offer_for(struct arena *arena, const struct command *command,
                              const struct flag *wanted)
{
    static const char punctuation[] = " []().";
    if (!wanted && command->max_operands == 0)
        return (struct offer){"", false};
    bool files = wanted && names_a_file(wanted->value);
    struct strings words = {0};
    const struct flag *owner = NULL;
    char *rest = NULL;
    for (char *word = strtok_r(arena_strdup(arena, command->usage), punctuation, &rest); word;
         word = strtok_r(NULL, punctuation, &rest)) {
        if (owner == wanted && islower((unsigned char)*word)) {
            for (char *bar = strchr(word, '|'); bar; bar = strchr(bar, '|'))
                *bar = ' ';
            strings_add(arena, &words, word);
        }
        files |= owner == wanted && names_a_file(word);
        owner = flag_awaiting_value(command, word);
    }
    return (struct offer){strings_join(arena, &words, " "), files};
}

/* For use inside quotes: with a backslash before each character that is `special` there. */
static const char *escaped(struct arena *arena, const char *text, const char *special)
{
    struct buffer out = {0};
    for (; *text; text++)
        buffer_printf(&out, "%s%c", strchr(special, *text) ? "\\" : "", *text);
    return buffer_finish(&out, arena);
}

/* ---- bash. It needs nothing from the bash-completion package. */

static void print_bash_command(struct arena *arena, const struct command *command)
{
    printf("    %s)\n        flags='--help", command->name);
    for (const struct flag *flag = command->flags; flag && flag->name; flag++)
        printf(" --%s", flag->name);
    puts("'\n        case $previous in");
    for (const struct flag *flag = command->flags; flag && flag->name; flag++) {
        if (!flag->value)
            continue;
        struct offer value = offer_for(arena, command, flag);
        printf("        --%s%s) words='%s' files=%d ;;\n", flag->name,
               flag->letter ? arena_printf(arena, " | -%c", flag->letter) : "", value.words,
               value.files);
    }
    struct offer operand = offer_for(arena, command, NULL);
    printf("        *) words='%s' files=%d ;;\n        esac\n        ;;\n", operand.words,
           operand.files);
}

static void print_bash(struct arena *arena, const struct catalog *catalog)
{
    fputs("_tfbell() {\n"
          "    local current=$2 previous=$3 command=${COMP_WORDS[1]} flags='' words='' files=0\n"
          "    [[ $previous != = ]] || previous=${COMP_WORDS[COMP_CWORD - 2]}\n"
          "    ((COMP_CWORD > 1)) || command=help\n"
          "    case $command in\n"
          "    help) flags='--help --version' words='",
          stdout);
    for (size_t i = 0; i < catalog->count; i++)
        printf("%s%s", i ? " " : "", catalog->commands[i]->name);
    puts("' ;;");
    for (size_t i = 0; i < catalog->count; i++)
        print_bash_command(arena, catalog->commands[i]);
    puts("    esac\n"
         "    if [[ $current == -* ]]; then\n"
         "        words=$flags\n"
         "    elif ((files)); then\n"
         "        compopt -o default\n"
         "    fi\n"
         "    mapfile -t COMPREPLY < <(compgen -W \"$words\" -- \"$current\")\n"
         "}\n"
         "complete -F _tfbell tfbell");
}

/* ---- zsh. */

static const char *zsh_action(struct arena *arena, struct offer offer)
{
    return offer.files ? "_files" : arena_printf(arena, "(%s)", offer.words);
}

static void print_zsh_command(struct arena *arena, const struct command *command)
{
    printf("%s) _arguments -S '--help[show the help]' \\\n", command->name);
    for (const struct flag *flag = command->flags; flag && flag->name; flag++) {
        const char *help = escaped(arena, flag->help, "\\\"$`[]:");
        const char *value = !flag->value
                                ? ""
                                : arena_printf(arena, ":%s:%s", escaped(arena, flag->value, ":"),
                                               zsh_action(arena, offer_for(arena, command, flag)));
        printf("    \"*--%s%s[%s]%s\" \\\n", flag->name, flag->value ? "=" : "", help, value);
        if (flag->letter)
            printf("    \"-%c[%s]%s\" \\\n", flag->letter, help, value);
    }
    printf("    '*:argument:%s' ;;\n", zsh_action(arena, offer_for(arena, command, NULL)));
}

static void print_zsh(struct arena *arena, const struct catalog *catalog)
{
    puts("#compdef tfbell\nlocal -a subcommands=(");
    for (size_t i = 0; i < catalog->count; i++)
        printf("    \"%s:%s\"\n", catalog->commands[i]->name,
               escaped(arena, catalog->commands[i]->summary, "\\\"$`"));
    puts(")\n"
         "if ((CURRENT == 2)) || [[ $words[2] == help ]]; then\n"
         "    _describe command subcommands\n"
         "    return\n"
         "fi\n"
         "shift words\n"
         "((CURRENT--))\n"
         "case $words[1] in");
    for (size_t i = 0; i < catalog->count; i++)
        print_zsh_command(arena, catalog->commands[i]);
    puts("esac");
}

/* ---- fish. */

static void print_fish_offer(struct offer offer)
{
    if (offer.files)
        fputs(" -F", stdout);
    if (*offer.words)
        printf(" -a '%s'", offer.words);
}

static void print_fish_command(struct arena *arena, const struct command *command)
{
    const char *start =
        arena_printf(arena, "complete -c tfbell -n '__tfbell_is %s'", command->name);
    printf("complete -c tfbell -n '__tfbell_is \"\" help' -a %s -d '%s'\n", command->name,
           escaped(arena, command->summary, "\\'"));
    struct offer operand = offer_for(arena, command, NULL);
    if (operand.files || *operand.words) {
        fputs(start, stdout);
        print_fish_offer(operand);
        putchar('\n');
    }
    for (const struct flag *flag = command->flags; flag && flag->name; flag++) {
        printf("%s -l %s", start, flag->name);
        if (flag->letter)
            printf(" -s %c", flag->letter);
        if (flag->value) {
            struct offer value = offer_for(arena, command, flag);
            fputs(value.files ? " -r" : " -x", stdout);
            print_fish_offer(value);
        }
        printf(" -d '%s'\n", escaped(arena, flag->help, "\\'"));
    }
}

static void print_fish(struct arena *arena, const struct catalog *catalog)
{
    puts("function __tfbell_is\n"
         "    set -l words (commandline -opc)\n"
         "    contains -- \"$words[2]\" $argv\n"
         "end\n"
         "complete -c tfbell -f\n"
         "complete -c tfbell -l help -d 'show the help'");
    for (size_t i = 0; i < catalog->count; i++)
        print_fish_command(arena, catalog->commands[i]);
}

static int run(const struct invocation *invocation)
{
    const char *shell = invocation->operands.items[0];
    if (text_equal(shell, "bash"))
        print_bash(invocation->arena, invocation->catalog);
    else if (text_equal(shell, "zsh"))
        print_zsh(invocation->arena, invocation->catalog);
    else if (text_equal(shell, "fish"))
        print_fish(invocation->arena, invocation->catalog);
    else
        return command_misused(invocation, "there is no completion for \"%s\"", shell);
    return EXIT_DONE;
}

const struct command command_completion = {
    .name = "completion",
    .usage = "bash|zsh|fish",
    .summary = "Print a shell's completion script",
    .min_operands = 1,
    .max_operands = 1,
    .run = run,
};
