/* tfbell report */
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "gateway/cli/shared/columns.h"
#include "gateway/cli/shared/remote.h"
#include "tfbell/base/timestamp.h"

/* The gateway reads its whole history before it answers. */
#define PATIENCE (10 * MINUTE)

static const struct flag flags[] = {
    FLAGS_REMOTE,
    {"since", 0, "WHEN", "a duration or a time (default: 7d)"},
    {"by", 0, "WHAT", "team (the default), project, organization or workspace"},
    {"team", 0, "NAME", "only this team's"},
    {0},
};

/* A code span, in which Markdown makes no link, mentions nobody and starts no cell. */
static const char *name_of(struct arena *arena, const cJSON *item)
{
    char *name = arena_strdup(arena, text_one_line(arena, text_or(json_string(item, "name"), "")));
    for (char *at = name; (at = strpbrk(at, "`|"));)
        *at = *at == '`' ? '\'' : '/';
    return arena_printf(arena, "`%s`", name);
}

static const char *number_of(struct arena *arena, const cJSON *json, const char *key)
{
    return arena_printf(arena, "%" PRId64, json_int(json, key, 0));
}

static const char *span_of(struct arena *arena, const cJSON *json, const char *key)
{
    int64_t seconds = json_int(json, key, -1);
    return seconds < 0 ? "-" : arena_strdup(arena, duration_format(seconds * SECOND).text);
}

static void print_table(struct arena *arena, const cJSON *report)
{
    struct columns table = {.arena = arena, .is_markdown = true};
    char *heading = arena_strdup(arena, text_or(json_string(report, "by"), "group"));
    heading[0] &= ~0x20;
    COLUMNS_ADD(&table, heading, "Runs", "Failed", "Pages", "To ack", "To fix", "Drift", "Oldest");
    const cJSON *groups = json_array(report, "groups"), *group;
    cJSON_ArrayForEach (group, groups) {
        const cJSON *drift = json_object(group, "open_drift");
        COLUMNS_ADD(&table, name_of(arena, group), number_of(arena, group, "runs"),
                    number_of(arena, group, "failed"), number_of(arena, group, "pages"),
                    span_of(arena, json_object(group, "time_to_acknowledge"), "median_seconds"),
                    span_of(arena, json_object(group, "time_to_fix"), "median_seconds"),
                    number_of(arena, drift, "count"), span_of(arena, drift, "longest_seconds"));
    }
    columns_print(&table);
    puts("\nTimes are medians. Drift counts what is open now, and Oldest is its age.");
}

static void print_noisiest(struct arena *arena, const char *label, const cJSON *list)
{
    struct strings parts = {0};
    const cJSON *item;
    cJSON_ArrayForEach (item, list)
        strings_add(arena, &parts,
                    arena_printf(arena, "%s (%s)", name_of(arena, item),
                                 number_of(arena, item, "messages")));
    if (parts.count > 0)
        columns_print_line(
            arena_printf(arena, "- %s: %s", label, strings_join(arena, &parts, ", ")));
}

static void print_markdown(struct arena *arena, const cJSON *report)
{
    const char *since = text_or(json_string(report, "since"), "");
    const char *history_since = text_or(json_string(report, "history_since"), "");
    printf("# Terraform from %.10s to %.10s\n\n", since, text_or(json_string(report, "until"), ""));
    if (strncmp(history_since, since, strlen("2025-01-06")) > 0)
        printf("The history begins on %.10s.\n\n", history_since);
    const cJSON *groups = json_array(report, "groups"), *group;
    if (cJSON_GetArraySize(groups) == 0) {
        puts("Nothing happened, and no problem is open.");
        return;
    }
    print_table(arena, report);
    cJSON_ArrayForEach (group, groups) {
        if (json_int(group, "messages", 0) == 0)
            continue;
        printf("\n## The noisiest in %s, by messages\n\n", name_of(arena, group));
        print_noisiest(arena, "Workspaces", json_array(group, "noisiest_workspaces"));
        print_noisiest(arena, "Rules", json_array(group, "noisiest_rules"));
    }
}

static int run(const struct invocation *invocation)
{
    static const char *const parameters[] = {"since", "by", "team"};
    struct remote remote;
    if (!remote_open(invocation, &remote))
        return EXIT_FAILED;
    remote.timeout = PATIENCE;

    struct buffer path = {0};
    buffer_add(&path, "/report");
    for (size_t i = 0; i < COUNT_OF(parameters); i++) {
        buffer_printf(&path, "%c%s=", i ? '&' : '?', parameters[i]);
        text_add_percent_encoded(&path, text_or(command_flag(invocation, parameters[i]), ""));
    }
    const cJSON *report =
        remote_call(&remote, "GET", buffer_finish(&path, remote.arena), NULL, NULL);
    if (!report)
        return EXIT_FAILED;
    if (remote.json)
        puts(remote_json_text(remote.arena, report));
    else
        print_markdown(remote.arena, report);
    return EXIT_DONE;
}

const struct command command_report = {
    .name = "report",
    .usage = "[-c FILE] [--since 7d] [--by team] [--json]",
    .summary = "Sum up runs, failures, pages and drift for each team",
    .details = "The report is Markdown, for a weekly meeting or a chat.",
    .flags = flags,
    .run = run,
};
