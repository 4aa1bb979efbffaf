/* tfbell enroll: gives each workspace, or its project, a notification named tfbell that works.
 * Nothing is remembered between runs: each reads what is there and changes only what is wrong. */
#include <curl/curl.h>
#include <stdio.h>
#include <string.h>

#include "gateway/client/post.h"
#include "tfbell/gateway/survey.h"

/* After this many failures in a row that no one workspace explains, the rest would fail too. */
#define MAX_FAILURES_IN_A_ROW 5

enum result {
    RESULT_MADE,
    RESULT_REPAIRED,
    RESULT_UNCHANGED,
    RESULT_COVERED, /* a workspace that needs none, since its project has one */
    RESULT_REFUSED,
    RESULT_COUNT
};

struct enrolment {
    const char *url, *secret;
    bool dry_run, push_secret;
    bool whole_projects; /* no workspace is left out, so a project's hook may be changed */
    bool make_projects;  /* and may be made */

    size_t counts[RESULT_COUNT];
    size_t workspaces_tried;
    size_t behind; /* in a dry run: hooks that lack only the newest triggers */
    int failures_in_a_row;
    struct strings refusals; /* kept for the end, where they are seen */
    enum trigger_set oldest; /* of the sets that hooks were left with */
};

/* The work on one place. */
struct enroll_task {
    const struct notification *existing;
    enum trigger_set triggers;
    const char *faults; /* of `existing` */
    bool works;         /* the place now has a working hook */
};

static void finish(struct place *place, enum result result, const char *detail)
{
    static const char *const done[] = {"made", "repaired"}, *const due[] = {"make", "repair"};
    struct survey *survey = place->survey;
    struct enrolment *enrolment = survey->work;
    struct enroll_task *task = place->work;
    enrolment->counts[result]++;
    task->works = result != RESULT_REFUSED;
    if (task->works && enrolment->oldest < task->triggers)
        enrolment->oldest = task->triggers;

    const char *line =
        detail ? arena_printf(survey->arena, "%s: %s", place->label, detail) : place->label;
    if (result == RESULT_REFUSED)
        strings_add(survey->arena, &enrolment->refusals, line);
    else if (result <= RESULT_REPAIRED && enrolment->dry_run)
        printf("would %s %s\n", due[result], line);
    else if (result <= RESULT_REPAIRED)
        printf("%s %s\n", done[result], line);
    survey_done(place);
}

/* A 400 while `writing` means that the server could not verify the URL. */
static void refuse(struct place *place, const struct tfc_reply *reply, bool writing)
{
    struct survey *survey = place->survey;
    struct enrolment *enrolment = survey->work;
    const char *cause = survey_failure(survey, reply);
    bool unverified = writing && reply->status == 400;
    if (tfc_reply_is_denial(reply))
        cause = "the token is not an admin of it or is an organization token, or it is gone";
    else if (reply->status == 401)
        survey_stop(survey, "the API refuses the token");
    else if (++enrolment->failures_in_a_row >= MAX_FAILURES_IN_A_ROW)
        survey_stop(survey, unverified
                                ? "verification fails everywhere. The server must be able to reach "
                                  "the URL, and tfbell must be serving there with this secret"
                            : reply->status == 422 ? "the API finds every hook invalid"
                                                   : "the API keeps failing");
    finish(place, RESULT_REFUSED, cause);
}

/* What is wrong with the place's hook, or NULL. */
static const char *find_faults(const struct place *place, enum trigger_set triggers)
{
    struct arena *arena = place->survey->arena;
    const struct enrolment *enrolment = place->survey->work;
    const struct enroll_task *task = place->work;
    const struct notification *hook = task->existing;
    struct strings faults = {0};
    if (!hook->enabled)
        strings_add(arena, &faults, "it was disabled");
    if (!text_equal(hook->url, enrolment->url))
        strings_add(arena, &faults, "it had another URL");
    if (hook->failure)
        strings_add(arena, &faults, arena_printf(arena, "its latest delivery %s", hook->failure));
    struct strings lacked = notification_lacks(arena, hook, triggers);
    if (lacked.count > 0)
        strings_add(arena, &faults,
                    arena_printf(arena, "it lacked %s", strings_join(arena, &lacked, ", ")));
    if (enrolment->push_secret)
        strings_add(arena, &faults, "the secret is pushed");
    return faults.count > 0 ? strings_join(arena, &faults, "; ") : NULL;
}

/* The organization's other hooks start from the set that was taken here. Never from one without the
 * assessment triggers, in case a server refuses those for only some workspaces. */
static void remember_triggers(struct place *place)
{
    const struct enroll_task *task = place->work;
    enum trigger_set known = task->triggers < TRIGGERS_CHECKS ? task->triggers : TRIGGERS_CHECKS;
    if (place->organization->triggers < known)
        place->organization->triggers = known;
}

static void write_hook(struct place *place);

static void on_written(const struct tfc_reply *reply, void *context)
{
    struct place *place = context;
    struct enrolment *enrolment = place->survey->work;
    struct enroll_task *task = place->work;
    if (reply->status == 422 && task->triggers < TRIGGERS_RUNS) {
        task->triggers++;
        write_hook(place);
    } else if (reply->error) {
        refuse(place, reply, true);
    } else {
        enrolment->failures_in_a_row = 0;
        remember_triggers(place);
        finish(place, task->existing ? RESULT_REPAIRED : RESULT_MADE, task->faults);
    }
}

static void write_hook(struct place *place)
{
    struct enrolment *enrolment = place->survey->work;
    struct enroll_task *task = place->work;
    const struct notification *existing = task->existing;
    task->faults = existing ? find_faults(place, task->triggers) : NULL;
    if (existing && !task->faults) {
        remember_triggers(place);
        finish(place, RESULT_UNCHANGED, NULL);
    } else if (enrolment->dry_run && existing && !find_faults(place, TRIGGERS_CHECKS)) {
        /* Only writing would tell whether the server has the triggers that it lacks. */
        enrolment->behind++;
        finish(place, RESULT_UNCHANGED, NULL);
    } else if (enrolment->dry_run) {
        finish(place, existing ? RESULT_REPAIRED : RESULT_MADE, task->faults);
    } else {
        struct arena *arena = arena_new();
        const char *path = existing
                               ? tfc_path(arena, "/notification-configurations/%s", existing->id)
                               : notification_list_path(arena, place->is_project, place->facts.id);
        const char *body =
            notification_body(arena, existing, enrolment->url, enrolment->secret, task->triggers);
        survey_call(place, existing ? "PATCH" : "POST", path, body, on_written);
        arena_free(arena);
    }
}

/* Names need not be unique. Of several, the one that is nearest to right is ours. */
static const struct notification *find_ours(const struct place *place, const char *url)
{
    const struct notification *ours = NULL;
    int best = -1;
    for (size_t i = 0; i < place->notifications.count; i++) {
        const struct notification *hook = &place->notifications.items[i];
        int merit = 4 * hook->generic + 2 * text_equal(hook->url, url) + hook->enabled;
        if (text_equal(hook->name, NOTIFICATION_NAME) && merit > best) {
            ours = hook;
            best = merit;
        }
    }
    return ours;
}

static bool is_covered(const struct place *place)
{
    const struct enroll_task *above = place->project ? place->project->work : NULL;
    return above && above->works;
}

/* A project that is not to be changed still covers its workspaces, if its hook is in order. */
static void leave_project(struct place *project)
{
    struct enroll_task *task = project->work;
    task->works =
        task->existing && task->existing->generic && !find_faults(project, TRIGGERS_CHECKS);
    survey_done(project);
}

static void on_listed(const struct tfc_reply *reply, void *context)
{
    struct place *place = context;
    struct enrolment *enrolment = place->survey->work;
    struct enroll_task *task = place->work;
    task->existing = find_ours(place, enrolment->url);
    task->triggers = place->organization->triggers;

    if (place->is_project && tfc_reply_is_denial(reply)) {
        if (enrolment->make_projects)
            fprintf(stderr,
                    "%s: the server has no project notifications, or the token is not an admin "
                    "of it; enrolling its workspaces instead\n",
                    place->label);
        survey_done(place);
    } else if (is_covered(place) && !task->existing &&
               (!reply->error || tfc_reply_is_denial(reply))) {
        finish(place, RESULT_COVERED, NULL);
    } else if (reply->error) {
        refuse(place, reply, false);
    } else if (place->is_project &&
               !(task->existing ? enrolment->whole_projects : enrolment->make_projects)) {
        leave_project(place);
    } else if (task->existing && !task->existing->generic) {
        finish(place, RESULT_REFUSED,
               "its notification named " NOTIFICATION_NAME " is no webhook; rename that one");
    } else if (!task->existing && place->notifications.count >= NOTIFICATIONS_MAX) {
        finish(place, RESULT_REFUSED, "it has as many notifications as the server allows");
    } else {
        write_hook(place);
    }
}

static void start(struct place *place)
{
    struct enrolment *enrolment = place->survey->work;
    enrolment->workspaces_tried += !place->is_project;
    place->work = ARENA_NEW(place->survey->arena, struct enroll_task);
    survey_read_notifications(place, on_listed);
}

static void remark_on_triggers(const struct survey *survey, const struct enrolment *enrolment)
{
    struct notification taken = {.triggers =
                                     notification_lacks(survey->arena, NULL, enrolment->oldest)};
    struct strings lost = notification_lacks(survey->arena, &taken, TRIGGERS_GRANULAR);
    if (lost.count > 0)
        fprintf(stderr, "the server does not take these triggers: %s\n",
                strings_join(survey->arena, &lost, ", "));
    if (enrolment->behind > 0)
        fprintf(stderr, "%zu of those unchanged would get newer triggers, if the server has them\n",
                enrolment->behind);
}

static int report(const struct invocation *invocation, const struct survey *survey,
                  struct enrolment *enrolment)
{
    const size_t *counts = enrolment->counts;
    size_t untried = survey->workspaces.count - enrolment->workspaces_tried;
    strings_sort(&enrolment->refusals);
    for (size_t i = 0; i < enrolment->refusals.count; i++)
        printf("refused %s\n", enrolment->refusals.items[i]);
    printf("%s%zu made, %zu repaired, %zu unchanged, %zu refused",
           enrolment->dry_run ? "dry run: " : "", counts[RESULT_MADE], counts[RESULT_REPAIRED],
           counts[RESULT_UNCHANGED], counts[RESULT_REFUSED]);
    if (counts[RESULT_COVERED] > 0)
        printf(", %zu covered by a project", counts[RESULT_COVERED]);
    if (untried > 0)
        printf(", %zu not tried", untried);
    putchar('\n');

    remark_on_triggers(survey, enrolment);
    if (survey->stopped)
        return command_fail(invocation, "stopped: %s", survey->stopped);
    return counts[RESULT_REFUSED] > 0 ? EXIT_FAILED : EXIT_DONE;
}

static int enroll(const struct invocation *invocation, struct survey *survey)
{
    struct enrolment *enrolment = survey->work;
    const struct source *source = survey->source;
    if (source->secrets.count > 0)
        enrolment->secret = source->secrets.items[source->secrets.count - 1];
    else if (!source->insecure)
        return command_fail(invocation, "source \"%s\" has no \"secret\", so it takes no webhooks",
                            source->name);
    if (!notification_url_is_of(enrolment->url, source->name))
        fprintf(stderr, "warning: the URL does not end in /hooks/%s, where the source is served\n",
                source->name);

    survey_visit(survey, &survey->projects, "projects", start);
    survey_visit(survey, &survey->workspaces, "workspaces", start);
    return report(invocation, survey, enrolment);
}

static bool is_web_url(const char *text)
{
    CURLU *url = curl_url();
    CHECK(url);
    bool parsed = curl_url_set(url, CURLUPART_URL, text, 0) == CURLUE_OK;
    curl_url_cleanup(url);
    return parsed && !strchr(text, ' ') &&
           (text_starts_with(text, "https://") || text_starts_with(text, "http://"));
}

static int run(const struct invocation *invocation)
{
    const char *url = post_url(invocation);
    if (!url)
        return command_misused(invocation, "give the source's public URL with --url");
    if (!is_web_url(url))
        return command_misused(invocation, "--url is to be like https://HOST/hooks/SOURCE");
    struct error error;
    const struct selection *selection =
        survey_selection(invocation->arena, &invocation->flags, &error);
    if (!selection)
        return command_misused(invocation, "%s", error.text);

    bool whole_projects =
        !command_flag(invocation, "workspace") && !command_flag(invocation, "team");
    struct enrolment enrolment = {
        .url = url,
        .dry_run = command_flag(invocation, "dry-run"),
        .push_secret = command_flag(invocation, "push-secret"),
        .whole_projects = whole_projects,
        .make_projects = whole_projects && command_flag(invocation, "project"),
    };
    /* What was changed is on record even if the command is interrupted. */
    setvbuf(stdout, NULL, _IOLBF, 0);
    struct config *config = command_load_config(invocation, CONFIG_TO_SURVEY);
    if (!config)
        return EXIT_FAILED;
    struct survey survey = {.arena = invocation->arena, .config = config, .work = &enrolment};
    int status = survey_begin(&survey, command_flag(invocation, "source"), selection, &error)
                     ? enroll(invocation, &survey)
                     : command_fail(invocation, "%s", error.text);
    survey_end(&survey);
    return status;
}

static const struct flag flags[] = {
    FLAG_CONFIG,
    FLAG_URL,
    {"source", 0, "NAME", "the source, if several have an \"api\""},
    {"workspace", 0, "PATTERN", "only workspaces that match; may be repeated"},
    {"team", 0, "PATTERN", "only the workspaces of teams that match; may be repeated"},
    {"project", 0, "PATTERN", "enrol the projects that match; may be repeated"},
    {"push-secret", 0, NULL, "write the secret to hooks that look right too"},
    {"dry-run", 0, NULL, "say what would be done, and change nothing"},
    {0},
};

const struct command command_enroll = {
    .name = "enroll",
    .usage = "[-c FILE] --url URL [--workspace PATTERN] [--project PATTERN] [--dry-run]",
    .summary = "Make or repair the webhook of every workspace",
    .details = "It touches only notifications named tfbell, and is safe to repeat. The gateway\n"
               "must be serving at the URL, since the server verifies each one. Of several\n"
               "secrets it gives out the last. Exits 1 if any workspace was refused.",
    .flags = flags,
    .run = run,
};
