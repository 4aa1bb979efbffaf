/* tfbell drift: plans folders or reads a plan, reports, and tells whoever should hear. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "gateway/drift/batch.h"
#include "gateway/drift/directory.h"
#include "gateway/drift/naming.h"
#include "gateway/drift/report.h"
#include "gateway/drift/search.h"
#include "tfbell/gateway/clock.h"

#define EXIT_DRIFT 2
#define DEFAULT_TIMEOUT "1h"
#define DEFAULT_SEND_TIMEOUT "30s"
#define DEFAULT_JOBS "4"
#define MAX_JOBS 256

static int exit_status_of(const struct invocation *invocation, const struct drift_verdict *verdicts,
                          size_t count)
{
    int status = EXIT_DONE;
    for (size_t i = 0; i < count; i++) {
        const struct tf_event *event = &verdicts[i].shown;
        if (event->kind == KIND_ASSESSMENT_FAILED)
            status =
                command_fail(invocation, "%s: %s", text_or(event->workspace, "?"), event->message);
        else if (event->kind == KIND_DRIFT_DETECTED && status == EXIT_DONE)
            status = EXIT_DRIFT;
    }
    if (status != EXIT_FAILED && (fflush(stdout) != 0 || ferror(stdout)))
        return command_fail(invocation, "cannot write to standard output");
    return status;
}

static const char *folder_of_file(struct arena *arena, const char *file)
{
    const char *slash = text_starts_with(file, "/dev/") ? NULL : strrchr(file, '/');
    return slash ? arena_strndup(arena, file, (size_t)(slash - file) + 1) : ".";
}

static int check_one(const struct batch_plan *plan)
{
    const struct invocation *invocation = plan->invocation;
    struct arena *arena = invocation->arena;
    const struct config *config = plan->audience->config;
    const struct ruleset *rules = config ? &config->ruleset : NULL;
    const char *file = command_flag(invocation, "plan"), *advice;
    struct drift_target target = plan->target;
    target.directory = file ? folder_of_file(arena, file) : invocation->operands.items[0];

    /* The event's time is the check's start, so that a slow check cannot overrule a later one. */
    struct tf_event event = plan->blank;
    event.time = clock_now();
    naming_default(arena, &event, directory_name(arena, target.directory), target.directory);
    struct drift_verdict verdict;
    struct error error;
    if (!file)
        verdict = verdict_of_folder(arena, &target, rules, event);
    else if (!verdict_of_file(arena, file, rules, event, &verdict, &error))
        return command_fail(invocation, "%s", error.text);

    if (plan->prints_json)
        drift_report_json(arena, &verdict.shown);
    else
        drift_report_text(arena, &verdict);
    fflush(stdout);
    bool sent = audience_tell(arena, plan->audience, &verdict.events, &advice, &error);
    if (advice)
        command_fail(invocation, "%s", advice);
    return sent ? exit_status_of(invocation, &verdict, 1)
                : command_fail(invocation, "%s", error.text);
}

static int check_many(struct batch_plan *plan)
{
    const struct invocation *invocation = plan->invocation;
    struct arena *arena = invocation->arena;
    const char *top = invocation->operands.items[0];
    struct search_result found = {0};
    struct error error;
    if (!command_flag(invocation, "recursive"))
        pairs_set(arena, &found.folders, directory_name(arena, top), top);
    else if (!search_folders(arena, top, &found, &error))
        return command_fail(invocation, "%s", error.text);
    plan->folders = found.folders;

    struct batch_result result = drift_batch_run(plan);
    if (!plan->prints_json)
        drift_report_table(arena, result.verdicts.items, result.verdicts.count, found.shared);
    fflush(stdout);
    int status = exit_status_of(invocation, result.verdicts.items, result.verdicts.count);
    return result.all_sent ? status : EXIT_FAILED;
}

static bool read_duration(const struct invocation *invocation, const char *flag, const char *preset,
                          int64_t *duration)
{
    if (duration_parse(text_or(command_flag(invocation, flag), preset), duration) && *duration > 0)
        return true;
    command_misused(invocation, "--%s takes a duration, such as %s", flag, preset);
    return false;
}

static bool read_jobs(const struct invocation *invocation, size_t *jobs)
{
    char *end;
    long count = strtol(text_or(command_flag(invocation, "jobs"), DEFAULT_JOBS), &end, 10);
    *jobs = (size_t)count;
    if (!*end && count >= 1 && count <= MAX_JOBS)
        return true;
    command_misused(invocation, "--jobs takes a number from 1 to %d", MAX_JOBS);
    return false;
}

static int run(const struct invocation *invocation)
{
    struct audience audience = {0};
    struct batch_plan plan = {
        .invocation = invocation,
        .audience = &audience,
        .target.binary = text_or(command_flag(invocation, "binary"), NULL),
        .blank = tf_event_of(KIND_DRIFT_CLEARED),
        .all_workspaces = command_flag(invocation, "all-workspaces") != NULL,
        .prints_json = command_flag(invocation, "json") != NULL,
    };
    bool has_plan = command_flag(invocation, "plan"),
         is_recursive = command_flag(invocation, "recursive");
    bool is_many = is_recursive || plan.all_workspaces;
    if (is_many && (has_plan || invocation->operands.count == 0))
        return command_misused(invocation,
                               "--recursive and --all-workspaces need a folder, and no --plan");
    if (has_plan == (invocation->operands.count > 0))
        return command_misused(invocation, "give either a folder or --plan FILE");
    /* As from an unset variable, which says nothing about any workspace. */
    if (!has_plan && !*invocation->operands.items[0])
        return command_fail(invocation, "the folder's name is empty");
    if (!read_duration(invocation, "timeout", DEFAULT_TIMEOUT, &plan.target.timeout) ||
        !read_duration(invocation, "send-timeout", DEFAULT_SEND_TIMEOUT, &audience.patience) ||
        !read_jobs(invocation, &plan.jobs) || !naming_read(invocation, &plan.blank))
        return EXIT_USAGE;
    if (is_recursive && plan.blank.workspace)
        return command_misused(invocation, "--recursive names each folder by its path; for a name "
                                           "that they share, give --organization, not --workspace");

    struct buffer report = {0};
    bool found = audience_find(invocation, &audience, &report);
    fputs(buffer_finish(&report, invocation->arena), stderr);
    if (!found)
        return EXIT_FAILED;
    return is_many ? check_many(&plan) : check_one(&plan);
}

static const struct flag flags[] = {
    {"plan", 0, "FILE", "read the output of `terraform show -json`; - is standard input"},
    {"recursive", 0, NULL, "check every root module and Terragrunt unit below DIR"},
    {"all-workspaces", 0, NULL, "check each of a folder's Terraform workspaces"},
    {"jobs", 0, "NUMBER", "how many to check at once (default: " DEFAULT_JOBS ")"},
    FLAGS_OF_NAMING,
    {"binary", 0, "PROGRAM", "what to plan with (default: terraform, tofu or terragrunt)"},
    {"timeout", 0, "DURATION", "how long one folder may take (default: " DEFAULT_TIMEOUT ")"},
    {"send-timeout", 0, "DURATION",
     "how long sending may take (default: " DEFAULT_SEND_TIMEOUT ")"},
    {"json", 0, NULL, "print the event instead of a report, one a line"},
    FLAG_RULES,
    FLAG_URL,
    {0},
};

const struct command command_drift = {
    .name = "drift",
    .usage = "[OPTION]... ([--recursive] DIR | --plan FILE)",
    .summary = "Check Terraform folders for drift, and say so when that changes",
    .details =
        "The result goes by the rules of -c, else to the gateway at --url, else to the Slack\n"
        "webhook $TFBELL_SLACK_URL. With none of them it is only printed.\n"
        "Exit status: 0 no drift, 2 drift, 1 a check or the sending failed.\n\n" POST_DETAILS,
    .flags = flags,
    .max_operands = 1,
    .run = run,
};
