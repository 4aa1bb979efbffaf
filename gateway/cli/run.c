/* tfbell run: runs Terraform in a CI job, and tells how it went. */
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "gateway/drift/deliver.h"
#include "gateway/drift/directory.h"
#include "gateway/drift/naming.h"
#include "gateway/run/run.h"
#include "tfbell/gateway/child.h"
#include "tfbell/gateway/clock.h"

#define PATIENCE (8 * SECOND)
#define LAST_SECOND 9 /* at which sending is cut off, whatever it waits for */

/* What the user should hear of the sending, or NULL. */
static const char *send_event(const struct invocation *invocation, struct tf_event *event)
{
    struct arena *arena = invocation->arena;
    struct audience audience = {.patience = PATIENCE};
    struct buffer report = {0};
    struct error error;
    const char *advice;
    if (!audience_find(invocation, &audience, &report)) {
        const char *why = buffer_finish(&report, arena);
        why += text_starts_with(why, "tfbell run: ") ? strlen("tfbell run: ") : 0;
        return arena_printf(arena, "nothing was sent: %s",
                            text_shorten(arena, text_one_line(arena, why), 400));
    }
    buffer_free(&report);
    if (!audience.config && !audience.gateway.url)
        return "nothing was sent: give -c or --url, or set TFBELL_URL or TFBELL_SLACK_URL";
    if (!audience_tell(arena, &audience, &(struct tf_events){event, 1, 1}, &advice, &error))
        return text_one_line(arena, arena_strdup(arena, error.text));
    return advice;
}

/* Sends from a child whose stderr is /dev/null, so that a crash or a hang there cannot change the
 * job's exit status, and adds at most one line to its output. */
static void send_apart(const struct invocation *invocation, const struct command_line *line,
                       const struct transcript *told, struct tf_event *event)
{
    pid_t pid = fork();
    if (pid == 0) {
        sigset_t none;
        sigemptyset(&none);
        sigprocmask(SIG_SETMASK, &none, NULL);
        /* A runner that cancels a job repeats its signal, and the news should still get out. */
        signal(SIGINT, SIG_IGN);
        signal(SIGTERM, SIG_IGN);
        signal(SIGALRM, SIG_DFL);
        const char *doubt = judge_saved_plan(invocation->arena, line, told, event);
        naming_admit(invocation->arena, event);
        alarm(LAST_SECOND);
        int complaints = dup(STDERR_FILENO);
        dup2(open("/dev/null", O_WRONLY), STDERR_FILENO);
        const char *trouble = text_or(send_event(invocation, event), doubt);
        if (trouble)
            dprintf(complaints, "tfbell run: %s\n", trouble);
        _exit(0);
    }
    int status = 0;
    if (pid < 0 || waitpid(pid, &status, 0) < 0 || status != 0)
        command_fail(invocation, "the result may not have been sent: sending was cut off");
}

static int run(const struct invocation *invocation)
{
    struct arena *arena = invocation->arena;
    struct tf_event event = tf_event_of(KIND_RUN_APPLIED);
    if (!naming_read(invocation, &event))
        return EXIT_USAGE;
    child_open_standard_files();
    struct command_line line = command_line_read(arena, &invocation->operands);
    naming_default(arena, &event, directory_name(arena, line.directory), line.directory);
    ci_describe(arena, &event);
    event.time = clock_now();

    struct strings words = invocation->operands;
    strings_add(arena, &words, NULL);
    struct terraform_output output = terraform_output_of(arena);
    output.errors.values = line.values;
    struct command_ending ending = {0};
    if (!passthrough_run(words.items, &output, &ending)) {
        command_fail(invocation, "cannot start a process: %s", strerror(errno));
        return CHILD_NOT_RUNNABLE;
    }
    if (judge_command(arena, &line, &ending, &output, &event))
        send_apart(invocation, &line, &output.transcript, &event);
    return child_exit_likewise(ending.status);
}

static const struct flag flags[] = {FLAGS_OF_NAMING, FLAG_RULES, FLAG_URL, {0}};

const struct command command_run = {
    .name = "run",
    .usage = "[OPTION]... -- COMMAND...",
    .summary = "Run terraform, tofu or terragrunt, and say whether the apply worked",
    .details =
        "COMMAND's input, output, signals and exit status pass through unchanged. The result\n"
        "goes by the rules of -c, else to the gateway at --url, else to the Slack webhook\n"
        "$TFBELL_SLACK_URL. Trouble with that is one line on standard error.\n\n" POST_DETAILS,
    .flags = flags,
    .min_operands = 1,
    .max_operands = SIZE_MAX,
    .run = run,
};
