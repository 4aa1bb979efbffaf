/* tfbell drift: plans a folder or reads a plan, reports, and tells whoever should hear. */
#include <errno.h>
#include <fcntl.h>
#include <openssl/rand.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "gateway/drift/deliver.h"
#include "gateway/drift/report.h"
#include "gateway/drift/terraform.h"
#include "tfbell/base/hash.h"
#include "tfbell/gateway/clock.h"

#define EXIT_DRIFT 2
#define DEFAULT_TIMEOUT "1h"
#define DEFAULT_SEND_TIMEOUT "30s"
/* More than an event lists, so that ignore_drift can take out a flood before the list is cut. */
#define MAX_FILTERED 20000

/* Who is told: by the rules, through a gateway, or with neither nobody. */
struct audience {
    struct config *config;
    struct post_target gateway;
    int64_t patience;
};

static void free_reader(void *reader)
{
    plan_reader_free(reader);
}

/* Says why if it fails. */
static bool find_audience(const struct invocation *invocation, struct audience *audience)
{
    struct error error;
    bool found = true;
    if (command_flag(invocation, "config")) {
        if (!(audience->config = command_load_config(invocation, CONFIG_TO_SEND)))
            return false;
    } else if (post_url(invocation)) {
        found = post_target_read(invocation, &audience->gateway, &error);
    } else if (text_or(getenv("TFBELL_SLACK_URL"), NULL)) {
        found = (audience->config = drift_slack_config(&error)) != NULL;
    }
    config_release_with(invocation->arena, audience->config);
    if (!found)
        command_fail(invocation, "%s", error.text);
    return found;
}

/* As it was typed if possible: a link such as `current` outlives what it points to. */
static const char *folder_name(struct arena *arena, const char *path)
{
    char *typed = arena_strdup(arena, path);
    for (size_t end = strlen(typed); end > 1 && typed[end - 1] == '/';)
        typed[--end] = '\0';
    const char *name = basename(typed);
    char *real = text_equal(name, ".") || text_equal(name, "..") ? realpath(path, NULL) : NULL;
    name = arena_strdup(arena, text_or(real ? basename(real) : name, "root"));
    free(real);
    return name;
}

static const char *default_workspace(const struct invocation *invocation)
{
    struct arena *arena = invocation->arena;
    const char *file = command_flag(invocation, "plan");
    if (!file)
        return folder_name(arena, invocation->operands.items[0]);
    const char *slash = text_starts_with(file, "/dev/") ? NULL : strrchr(file, '/');
    return folder_name(arena, slash ? arena_strndup(arena, file, (size_t)(slash - file)) : ".");
}

static bool feed_file(struct plan_reader *reader, const char *path, struct error *error)
{
    int fd = text_equal(path, "-") ? dup(STDIN_FILENO) : open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return error_set(error, "%s", strerror(errno));
    char bytes[65536];
    ssize_t length;
    do
        length = read(fd, bytes, sizeof bytes);
    while (length > 0 && plan_reader_feed(reader, bytes, (size_t)length));
    bool was_read = length >= 0 || error_set(error, "%s", strerror(errno));
    close(fd);
    return was_read;
}

static void set_kind(struct tf_event *event, enum kind kind)
{
    event->kind = kind;
    event->severity = kind_severity(kind);
}

/* Makes the event say what the plan does, or why there is none. Fails only if the file given is no
 * plan at all, which says nothing about the workspace. */
static bool assess(const struct invocation *invocation, int64_t timeout, struct tf_event *event,
                   struct error *error)
{
    struct arena *arena = invocation->arena;
    const char *file = command_flag(invocation, "plan"), *diagnostics = NULL;
    struct plan_reader *reader = plan_reader_new();
    arena_defer(arena, free_reader, reader);
    plan_reader_list_up_to(reader, MAX_FILTERED);

    struct drift_target target = {.directory = file ? NULL : invocation->operands.items[0],
                                  .binary = text_or(command_flag(invocation, "binary"), NULL),
                                  .timeout = timeout};
    bool fed = file ? feed_file(reader, file, error)
                    : drift_terraform_plan(arena, &target, reader, &diagnostics, error);
    if (fed && plan_reader_finish(reader, arena, event, error)) {
        set_kind(event, event->counts[COUNT_DRIFTED] ? KIND_DRIFT_DETECTED : KIND_DRIFT_CLEARED);
        return true;
    }
    if (file && !plan_reader_errored(reader))
        return error_prefix(error, "%s", text_equal(file, "-") ? "standard input" : file);

    set_kind(event, KIND_ASSESSMENT_FAILED);
    event->message = text_repaired(arena, error->text);
    pairs_set(arena, &event->labels, LABEL_ERROR, diagnostics);
    return true;
}

static int conclude(const struct invocation *invocation, const struct audience *audience,
                    struct tf_event *event)
{
    struct arena *arena = invocation->arena;
    struct tf_event shown = tf_event_fork(arena, event);
    shown.source = DRIFT_SOURCE;
    shown.time = shown.time ? shown.time : clock_now();
    if (audience->config)
        shown.team = teams_owner(&audience->config->ruleset.teams, &shown, shown.time, NULL);
    const char *ignored =
        audience->config ? drift_filter_apply(arena, audience->config->ruleset.ignore_drift, &shown)
                         : NULL;
    unsigned char noise[16];
    CHECK(RAND_bytes(noise, sizeof noise) == 1);
    struct hash_text identity = hash_bytes(noise, sizeof noise);
    size_t found = event->resources.count;
    tf_event_admit(arena, event, DRIFT_SOURCE, identity.text, clock_now());
    tf_event_admit(arena, &shown, DRIFT_SOURCE, identity.text, clock_now());

    if (command_flag(invocation, "json"))
        drift_report_json(arena, &shown);
    else
        drift_report_text(arena, &shown, ignored);
    bool printed = fflush(stdout) == 0;

    /* The rules filter it again, and record what they took out; but a cut list they cannot. */
    const struct tf_event *sent = event->resources.count == found ? event : &shown;
    struct error error;
    if ((audience->config &&
         !drift_deliver(arena, audience->config, sent, audience->patience, &error)) ||
        (audience->gateway.url &&
         !drift_post(arena, &audience->gateway, sent, audience->patience, &error)))
        return command_fail(invocation, "%s", error.text);
    if (shown.kind == KIND_ASSESSMENT_FAILED)
        return command_fail(invocation, "%s: %s", text_or(shown.workspace, "?"), shown.message);
    if (!printed)
        return command_fail(invocation, "cannot write to standard output");
    return shown.kind == KIND_DRIFT_DETECTED ? EXIT_DRIFT : EXIT_DONE;
}

static bool read_duration(const struct invocation *invocation, const char *flag, const char *preset,
                          int64_t *duration)
{
    if (duration_parse(text_or(command_flag(invocation, flag), preset), duration) && *duration > 0)
        return true;
    command_misused(invocation, "--%s takes a duration, such as %s", flag, preset);
    return false;
}

static int run(const struct invocation *invocation)
{
    struct arena *arena = invocation->arena;
    if ((command_flag(invocation, "plan") != NULL) == (invocation->operands.count > 0))
        return command_misused(invocation, "give either a folder or --plan FILE");
    int64_t timeout;
    struct audience audience = {0};
    if (!read_duration(invocation, "timeout", DEFAULT_TIMEOUT, &timeout) ||
        !read_duration(invocation, "send-timeout", DEFAULT_SEND_TIMEOUT, &audience.patience))
        return EXIT_USAGE;
    if (!find_audience(invocation, &audience))
        return EXIT_FAILED;

    /* Its time is its start, so that a slow check cannot overrule one that began later. */
    struct tf_event event = tf_event_of(KIND_DRIFT_CLEARED);
    event.time = clock_now();
    event.organization = text_repaired(arena, command_flag(invocation, "organization"));
    event.workspace = text_repaired(
        arena, text_or(command_flag(invocation, "workspace"), default_workspace(invocation)));
    struct error error;
    if (!assess(invocation, timeout, &event, &error))
        return command_fail(invocation, "%s", error.text);
    return conclude(invocation, &audience, &event);
}

static const struct flag flags[] = {
    {"plan", 0, "FILE", "read the output of `terraform show -json`; - is standard input"},
    {"workspace", 0, "NAME", "what to call it (default: the folder's name)"},
    {"organization", 0, "NAME", "the organization that it belongs to"},
    {"binary", 0, "PROGRAM", "what to plan with (default: terraform, then tofu)"},
    {"timeout", 0, "DURATION", "how long planning may take (default: " DEFAULT_TIMEOUT ")"},
    {"send-timeout", 0, "DURATION",
     "how long sending may take (default: " DEFAULT_SEND_TIMEOUT ")"},
    {"json", 0, NULL, "print the event instead of a report"},
    {"config", 'c', "FILE", "route and deliver by this rule file, without a server"},
    FLAG_URL,
    {0},
};

const struct command command_drift = {
    .name = "drift",
    .usage = "[OPTION]... (DIR | --plan FILE)",
    .summary = "Check a Terraform folder for drift, and say so when that changes",
    .details =
        "The result goes by the rules of -c, else to the gateway at --url, else to the Slack\n"
        "webhook $TFBELL_SLACK_URL. With none of them it is only printed.\n"
        "Exit status: 0 no drift, 2 drift, 1 the check or the sending failed.\n\n" POST_DETAILS,
    .flags = flags,
    .max_operands = 1,
    .run = run,
};
