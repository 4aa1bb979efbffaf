/* tfbell manual: writes the man page from the tables that --help prints, so it cannot go stale. */
#include <stdio.h>
#include <string.h>

#include "gateway/command/command.h"

static const char introduction[] =
    "tfbell takes notifications from HCP Terraform, Terraform Enterprise and their agents, matches "
    "them against a rule file, and sends what matters to the people on call: once, and with word "
    "when it is over.\n\n"
    "Results go to standard output, and logs and errors to standard error. A FILE or PAYLOAD of - "
    "is standard input. Every command takes --help.";

static const struct pair exit_statuses[] = {
    {"0", "Done."},
    {"1", "Failed."},
    {"2", "tfbell drift found drift."},
    {"64", "Wrong usage."},
    {0},
};

static const struct pair variables[] = {
    {"TFBELL_CONFIG", "The rule file, unless -c names one."},
    {"TFBELL_URL", "Where commands post, unless --url says."},
    {"TFBELL_SECRET, TFBELL_SECRET_FILE", "What they sign with, or a file that holds it."},
    {"STATE_DIRECTORY, XDG_STATE_HOME", "Where state is kept, unless the rule file has data_dir."},
    {"HTTPS_PROXY, HTTP_PROXY, NO_PROXY", "Followed by outbound HTTP, but not by mail or Redis."},
    {0},
};

static const struct pair files[] = {
    {"/etc/tfbell/tfbell.yaml", "The rule file."},
    {"/etc/tfbell/environment", "The variables, and so the secrets, of tfbell.service."},
    {"/var/lib/tfbell", "The state of tfbell.service."},
    {"/usr/share/tfbell", "Example rule files, their schema, agent hooks and alert rules."},
    {"/usr/share/doc/tfbell", "The full manual, which describes the rule file."},
    {0},
};

/* Left to itself, roff would prettify quotes and hyphens that are meant to be typed. */
static void print_escaped(const char *text, size_t length)
{
    static const struct pair escapes[] = {{"\\", "\\e"},  {"-", "\\-"},   {"'", "\\(aq"},
                                          {"`", "\\(ga"}, {"~", "\\(ti"}, {"^", "\\(ha"}};
    for (size_t i = 0; i < length; i++) {
        const char *escape = NULL;
        for (size_t j = 0; j < COUNT_OF(escapes); j++)
            if (text[i] == escapes[j].name[0])
                escape = escapes[j].value;
        if (escape)
            fputs(escape, stdout);
        else
            putchar(text[i]);
    }
}

static void print_line(const char *before, const char *text, const char *after)
{
    fputs(before, stdout);
    print_escaped(text, strlen(text));
    puts(after);
}

/* An empty line parts paragraphs, and an indented one keeps a line to itself. */
static void print_paragraphs(const char *text)
{
    puts(".PP");
    while (*text) {
        size_t length = strcspn(text, "\n");
        fputs(length == 0 ? ".PP" : *text == ' ' ? ".br\n\\&" : "\\&", stdout);
        print_escaped(text, length);
        putchar('\n');
        text += length + (text[length] == '\n');
    }
}

static void print_term(const char *term, const char *meaning)
{
    print_line(".TP\n\\fB", term, "\\fR");
    print_line("\\&", meaning, "");
}

static void print_terms(const char *heading, const struct pair *terms)
{
    printf(".SH %s\n", heading);
    for (; terms->name; terms++)
        print_term(terms->name, terms->value);
}

static void print_command(struct arena *arena, const struct command *command)
{
    print_line(".SS ", command->name, "");
    print_line("\\fB", arena_printf(arena, "tfbell %s %s", command->name, command->usage), "\\fR");
    print_paragraphs(arena_printf(arena, "%s.", command->summary));
    if (command->details)
        print_paragraphs(command->details);
    for (const struct flag *flag = command->flags; flag && flag->name; flag++)
        print_term(arena_printf(arena, "%s--%s %s",
                                flag->letter ? arena_printf(arena, "-%c, ", flag->letter) : "",
                                flag->name, text_or(flag->value, "")),
                   flag->help);
}

static int run(const struct invocation *invocation)
{
    puts(".TH TFBELL 1 \"\" \"tfbell " TFBELL_VERSION "\"\n.nh\n.ad l\n"
         ".SH NAME\ntfbell \\- route Terraform notifications to Slack, email and PagerDuty\n"
         ".SH SYNOPSIS\n\\fBtfbell\\fR \\fICOMMAND\\fR [\\fIOPTION\\fR]...\n.br\n"
         "\\fBtfbell \\-\\-help\\fR | \\fB\\-\\-version\\fR\n"
         ".SH DESCRIPTION");
    print_paragraphs(introduction);
    puts(".SH COMMANDS");
    for (size_t i = 0; i < invocation->catalog->count; i++)
        print_command(invocation->arena, invocation->catalog->commands[i]);
    print_terms("EXIT STATUS", exit_statuses);
    print_terms("ENVIRONMENT", variables);
    print_terms("FILES", files);
    return EXIT_DONE;
}

const struct command command_manual = {
    .name = "manual",
    .usage = "| man -l -",
    .summary = "Print the man page",
    .run = run,
};
