/* tfbell audit: lists the workspaces in which something could go wrong with nobody told. */
#include <stdio.h>

#include "gateway/cli/shared/columns.h"
#include "gateway/command/command.h"
#include "tfbell/gateway/survey.h"
#include "tfbell/rules/pattern.h"

#define EXIT_BLIND_SPOTS 2

/* Those about hooks come first, from the worst hook to the best. */
enum spot {
    SPOT_HOOK_MISSING,
    SPOT_HOOK_DISABLED,
    SPOT_HOOK_FAILING,
    SPOT_HOOK_PARTIAL,
    SPOT_HOOK_UNKNOWN,
    SPOT_LOCAL_EXECUTION,
    SPOT_ASSESSMENTS_OFF,
    SPOT_ASSESSMENTS_PAUSED,
    SPOT_UNROUTED,
    SPOT_NONE
};

static const char *const spot_names[SPOT_NONE] = {
    "hook_missing",    "hook_disabled",   "hook_failing",       "hook_partial", "hook_unknown",
    "local_execution", "assessments_off", "assessments_paused", "unrouted",
};

struct audit_finding {
    enum spot spot;
    const char *detail;
    const struct place *workspace;
};

struct audit {
    bool ignored[SPOT_NONE];
    ARRAY(struct audit_finding) findings;
    size_t unknown; /* findings of SPOT_HOOK_UNKNOWN */
};

static bool read_ignored(const struct invocation *invocation, struct audit *audit,
                         struct error *error)
{
    for (size_t i = 0; i < invocation->flags.count; i++) {
        const struct pair *flag = &invocation->flags.items[i];
        if (!text_equal(flag->name, "ignore"))
            continue;
        const struct pattern *pattern = pattern_compile(invocation->arena, flag->value, error);
        if (!pattern)
            return error_prefix(error, "--ignore");
        bool any = false;
        for (size_t spot = 0; spot < SPOT_NONE; spot++)
            if (pattern_test(pattern, spot_names[spot]) == MATCH_YES)
                any = audit->ignored[spot] = true;
        struct strings names = {.items = (const char **)spot_names, .count = SPOT_NONE};
        if (!any)
            return error_set(error, "--ignore \"%s\" matches none of: %s", flag->value,
                             strings_join(invocation->arena, &names, ", "));
    }
    return true;
}

static const char *vital_omission(const struct notification *hook, const struct place *workspace)
{
    if (!notification_covers(hook, "run:run_errored"))
        return "failed runs";
    if (!notification_covers(hook, "run:completed"))
        return "completed runs, which resolve failures";
    return workspace->assessed && !notification_covers(hook, "assessment:drifted") ? "drift" : NULL;
}

static struct audit_finding judge_hook(const struct place *workspace, const struct place *owner,
                                       const struct notification *hook)
{
    struct arena *arena = workspace->survey->arena;
    const char *which = arena_printf(arena, "%s\"%s\"", owner->is_project ? "the project's " : "",
                                     text_one_line(arena, text_or(hook->name, "")));
    if (!hook->enabled)
        return (struct audit_finding){SPOT_HOOK_DISABLED,
                                      arena_printf(arena, "%s is disabled", which), workspace};
    if (hook->failure)
        return (struct audit_finding){
            SPOT_HOOK_FAILING,
            arena_printf(arena, "the latest delivery of %s %s", which, hook->failure), workspace};

    const char *unsent = vital_omission(hook, workspace);
    if (unsent)
        return (struct audit_finding){SPOT_HOOK_PARTIAL,
                                      arena_printf(arena, "%s does not send %s", which, unsent),
                                      workspace};
    return (struct audit_finding){.spot = SPOT_NONE};
}

/* Judges the best of the workspace's and its project's hooks that have been read so far. A hook
 * with another name than tfbell counts if its URL is the source's. */
static struct audit_finding judge_hooks(const struct place *workspace)
{
    struct audit_finding best = {SPOT_HOOK_MISSING, "no notification goes to tfbell", workspace};
    for (const struct place *owner = workspace; owner; owner = owner->project) {
        for (size_t i = 0; i < owner->notifications.count; i++) {
            const struct notification *hook = &owner->notifications.items[i];
            if (!hook->generic || !(text_equal(hook->name, NOTIFICATION_NAME) ||
                                    notification_url_is_of(hook->url, owner->survey->source->name)))
                continue;
            struct audit_finding finding = judge_hook(workspace, owner, hook);
            if (finding.spot > best.spot)
                best = finding;
        }
    }
    return best;
}

/* A denial is a missing permission, or something that an older server does not have. */
static void finish_reading(const struct tfc_reply *reply, void *context)
{
    struct place *place = context;
    struct survey *survey = place->survey;
    if (reply->error && !tfc_reply_is_denial(reply))
        survey_stop(survey, arena_printf(survey->arena, "cannot read %s: %s", place->label,
                                         survey_failure(survey, reply)));
    survey_done(place);
}

static void on_hooks(const struct tfc_reply *reply, void *context)
{
    struct place *place = context;
    place->hooks_hidden = tfc_reply_is_denial(reply);
    finish_reading(reply, place);
}

static void read_hooks(struct place *place)
{
    if (place->is_project || (!place->local && judge_hooks(place).spot != SPOT_NONE))
        survey_read_notifications(place, on_hooks);
    else
        survey_done(place);
}

static void on_tags(const struct tfc_reply *reply, void *context)
{
    struct place *place = context;
    if (!reply->error)
        tfc_facts_add_bindings(place->survey->arena, &place->facts, reply);
    finish_reading(reply, place);
}

static void read_tags(struct place *place)
{
    const char *path =
        tfc_path(place->survey->arena, "/workspaces/%s/effective-tag-bindings", place->facts.id);
    if (place->facts.lacks_bindings)
        survey_call(place, "GET", path, NULL, on_tags);
    else
        survey_done(place);
}

static void add(struct audit *audit, const struct place *workspace, enum spot spot,
                const char *detail)
{
    if (spot == SPOT_NONE || audit->ignored[spot])
        return;
    *ARRAY_ADD(workspace->survey->arena, &audit->findings) =
        (struct audit_finding){spot, detail, workspace};
    audit->unknown += spot == SPOT_HOOK_UNKNOWN;
}

static bool pauses_assessments(const char *run_status)
{
    return TEXT_IS_ONE_OF(run_status, "errored", "discarded", "canceled", "force_canceled");
}

static void examine(struct audit *audit, const struct place *workspace)
{
    struct arena *arena = workspace->survey->arena;
    if (workspace->local) {
        add(audit, workspace, SPOT_LOCAL_EXECUTION, "the server never sees its runs");
        return;
    }
    struct audit_finding hooks = judge_hooks(workspace);
    if (workspace->hooks_hidden)
        add(audit, workspace, SPOT_HOOK_UNKNOWN,
            "only an admin's team or user token can read its hooks");
    else
        add(audit, workspace, hooks.spot, hooks.detail);

    if (!workspace->assessed)
        add(audit, workspace, SPOT_ASSESSMENTS_OFF, "nothing looks for drift");
    else if (pauses_assessments(workspace->run_status))
        add(audit, workspace, SPOT_ASSESSMENTS_PAUSED,
            arena_printf(arena, "its latest run ended as %s", workspace->run_status));

    const char *gap =
        audit->ignored[SPOT_UNROUTED] ? NULL : coverage_gap(workspace->survey, &workspace->facts);
    if (gap)
        add(audit, workspace, SPOT_UNROUTED, gap);
}

static void print_json(const struct survey *survey, const struct audit *audit)
{
    struct buffer out = {0};
    json_open(&out, NULL, '{');
    json_put_int(&out, "workspaces", (int64_t)survey->workspaces.count);
    json_open(&out, "findings", '[');
    for (size_t i = 0; i < audit->findings.count; i++) {
        const struct audit_finding *finding = &audit->findings.items[i];
        const struct tfc_facts *facts = &finding->workspace->facts;
        json_open(&out, NULL, '{');
        json_put_string(&out, "organization", facts->organization);
        json_put_string(&out, "project", facts->project);
        json_put_string(&out, "workspace", facts->name);
        json_put_string(&out, "kind", spot_names[finding->spot]);
        json_put_string(&out, "detail", finding->detail);
        json_close(&out, '}');
    }
    json_close(&out, ']');
    json_close(&out, '}');
    puts(buffer_text(&out));
    buffer_free(&out);
}

static void print_table(const struct survey *survey, const struct audit *audit)
{
    const struct audit_finding *findings = audit->findings.items;
    size_t count = audit->findings.count, affected = 0;
    struct columns table = {.arena = survey->arena, .wraps = true};
    COLUMNS_ADD(&table, "WORKSPACE", "FINDING", "DETAIL");
    for (size_t i = 0; i < count; i++) {
        COLUMNS_ADD(&table, findings[i].workspace->label, spot_names[findings[i].spot],
                    findings[i].detail);
        affected += i == 0 || findings[i].workspace != findings[i - 1].workspace;
    }
    if (count > 0)
        columns_print(&table);
    printf("%sWorkspaces with a blind spot: %zu of %zu\n", count > 0 ? "\n" : "", affected,
           survey->workspaces.count);
}

/* Also ignores all findings about hooks for a gateway that only polls. */
static bool hooks_matter(const struct survey *survey, struct audit *audit)
{
    bool only_polls = !survey->config->listen && tfc_settings_of(survey->source)->poll > 0;
    bool matter = false;
    for (size_t spot = 0; spot <= SPOT_HOOK_UNKNOWN; spot++) {
        audit->ignored[spot] |= only_polls;
        matter |= !audit->ignored[spot];
    }
    return matter;
}

static int audit_all(const struct invocation *invocation, struct survey *survey)
{
    struct audit *audit = survey->work;
    if (hooks_matter(survey, audit)) {
        survey_visit(survey, &survey->projects, "projects", read_hooks);
        survey_visit(survey, &survey->workspaces, "workspaces", read_hooks);
    }
    if (!audit->ignored[SPOT_UNROUTED])
        survey_visit(survey, &survey->workspaces, "tags", read_tags);
    if (survey->stopped)
        return command_fail(invocation, "%s", survey->stopped);

    for (size_t i = 0; i < survey->workspaces.count; i++)
        examine(audit, survey->workspaces.items[i]);
    if (command_flag(invocation, "json"))
        print_json(survey, audit);
    else
        print_table(survey, audit);

    fflush(stdout);
    if (audit->unknown > 0)
        return command_fail(invocation,
                            "the token cannot read the hooks of %zu of the workspaces; use an "
                            "admin's team or user token (an organization token never can), or "
                            "--ignore hook_unknown",
                            audit->unknown);
    return audit->findings.count > 0 ? EXIT_BLIND_SPOTS : EXIT_DONE;
}

static int run(const struct invocation *invocation)
{
    struct audit audit = {0};
    struct error error;
    const struct selection *selection =
        survey_selection(invocation->arena, &invocation->flags, &error);
    if (!selection || !read_ignored(invocation, &audit, &error))
        return command_misused(invocation, "%s", error.text);
    struct config *config = command_load_config(invocation, CONFIG_TO_INSPECT);
    if (!config)
        return EXIT_FAILED;
    struct survey survey = {.arena = invocation->arena, .config = config, .work = &audit};
    int status = survey_begin(&survey, command_flag(invocation, "source"), selection, &error)
                     ? audit_all(invocation, &survey)
                     : command_fail(invocation, "%s", error.text);
    survey_end(&survey);
    return status;
}

static const struct flag flags[] = {
    FLAG_CONFIG,
    {"source", 0, "NAME", "the source, if several have an \"api\""},
    {"workspace", 0, "PATTERN", "only workspaces that match; may be repeated"},
    {"team", 0, "PATTERN", "only the workspaces of teams that match; may be repeated"},
    {"project", 0, "PATTERN", "only in projects that match; may be repeated"},
    {"ignore", 0, "PATTERN", "leave out findings of that kind; may be repeated"},
    {"json", 0, NULL, "print JSON"},
    {0},
};

const struct command command_audit = {
    .name = "audit",
    .usage = "[-c FILE] [--ignore PATTERN] [--json]",
    .summary = "List the workspaces whose troubles nobody would hear of",
    .details = "Findings: hook_missing, hook_disabled, hook_failing, hook_partial, hook_unknown,\n"
               "local_execution, assessments_off, assessments_paused and unrouted.\n"
               "Exit status: 0 none, 1 could not audit, 2 blind spots.",
    .flags = flags,
    .run = run,
};
