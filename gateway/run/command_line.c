/* Terragrunt puts its own words before Terraform's, so nothing is looked for by position. */
#include "run.h"

#include <ctype.h>
#include <string.h>

#include "gateway/drift/terraform.h"

#define OLD_PREFIX "terragrunt-" /* of Terragrunt's own options, in its older releases */

/* Each takes a value, and leaves out part of the configuration. */
static const char *const narrowing[] = {"target",
                                        "target-file",
                                        "exclude",
                                        "exclude-file",
                                        "invoke",
                                        "filter",
                                        "filters-file",
                                        "queue-include-dir",
                                        "queue-exclude-dir",
                                        "queue-excludes-file",
                                        "queue-include-units-reading",
                                        "terragrunt-include-dir",
                                        "terragrunt-exclude-dir",
                                        "terragrunt-excludes-file",
                                        "terragrunt-modules-that-include",
                                        NULL};

static const char *option_in(const char *word)
{
    return *word == '-' ? word + strspn(word, "-") : NULL;
}

/* Whether the word is the value of the option before it. After `apply`, one that is not known as
 * such passes for a saved plan, unless the output shows otherwise. */
static bool is_value(const struct strings *words, size_t index)
{
    static const char *const options[] = {
        "var",          "var-file",    "replace",      "state",           "state-out", "backup",
        "lock-timeout", "parallelism", "working-dir",  "config",          "tf-path",   "log-level",
        "log-format",   "source",      "download-dir", "iam-assume-role", "out-dir",   NULL};
    const char *option = index > 0 ? option_in(words->items[index - 1]) : NULL;
    size_t prefix = text_starts_with(option, OLD_PREFIX) ? strlen(OLD_PREFIX) : 0;
    return option &&
           (text_is_one_of(option, narrowing) || text_is_one_of(option + prefix, options));
}

/* Also under the names that installers give: terraform1.9.8, terragrunt_linux_amd64, tofu-bin. */
static bool is_binary(const char *word)
{
    static const char *const names[] = {"terraform", "tofu", "terragrunt"};
    const char *name = basename(word);
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        if (!text_starts_with(name, names[i]))
            continue;
        const char *rest = name + strlen(names[i]);
        rest += strspn(rest, "-_v");
        return !*rest || isdigit((unsigned char)*rest) || text_starts_with(rest, "linux") ||
               text_equal(rest, "bin");
    }
    return false;
}

static bool has_any(const struct strings *words, const char *const *options)
{
    for (; *options; options++)
        if (terraform_has_option(words, *options))
            return true;
    return false;
}

static void read_options(struct arena *arena, const struct strings *words,
                         struct command_line *line)
{
    static const char *const of_folders[] = {"chdir", "working-dir", "terragrunt-working-dir"};
    line->is_targeted |=
        has_any(words, narrowing) || terraform_has_option(words, "filter-affected");
    line->is_refresh_only |= terraform_has_option(words, "refresh-only");
    line->has_detailed_status |= terraform_has_option(words, "detailed-exitcode");
    line->only_asks_for_help |= has_any(words, (const char *const[]){"help", "h", "version", NULL});
    terraform_add_values(arena, words, &line->values);
    for (size_t i = 0; i < words->count; i++)
        for (size_t j = 0; j < COUNT_OF(of_folders); j++)
            line->directory = text_or(terraform_value_at(words, i, of_folders[j]), line->directory);
}

struct command_line command_line_read(struct arena *arena, const struct strings *words)
{
    static const char *const subcommands[] = {"plan",      "apply", "destroy", "refresh", "init",
                                              "validate",  "show",  "output",  "state",   "import",
                                              "workspace", "test",  "fmt",     NULL};
    struct command_line line = {.program = basename(words->items[0]), .directory = "."};
    for (size_t i = 0; i < words->count; i++) {
        if (*words->items[i] == '-' || is_value(words, i))
            continue;
        if (!line.binary && !line.subcommand && is_binary(words->items[i]))
            line.binary = words->items[i]; /* it may follow `env` or `timeout` */
        else if (text_equal(line.subcommand, "apply"))
            line.saved_plan = words->items[i];
        else if (i > 0 && !line.subcommand && text_is_one_of(words->items[i], subcommands))
            line.subcommand = words->items[i];
    }
    line.is_refresh_only = text_equal(line.subcommand, "refresh");
    line.applies = line.is_refresh_only || text_equal(line.subcommand, "apply") ||
                   text_equal(line.subcommand, "destroy");
    struct strings extra = terraform_extra_arguments(arena, text_or(line.subcommand, "apply"));
    read_options(arena, &extra, &line);
    read_options(arena, words, &line);
    return line;
}
