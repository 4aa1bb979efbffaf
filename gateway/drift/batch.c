/* Each check is a process of its own, with its own environment, deadline and signals. So is the
 * sending, one at a time, so that neither a slow folder nor a slow destination holds up the rest.
 */
#include "batch.h"

#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "directory.h"
#include "naming.h"
#include "report.h"
#include "tfbell/gateway/clock.h"
#include "tfbell/gateway/file.h"

struct folder_task {
    const char *name, *directory;
    const char *workspace; /* Terraform's; NULL leaves it to the environment */
    bool lists;            /* it only finds the workspaces, which become tasks in turn */
    bool has_started;
    pid_t pid;  /* while it runs */
    int answer; /* a file that it writes */
};

struct folder_batch {
    const struct batch_plan *plan;
    struct arena *arena;
    ARRAY(struct folder_task) tasks;
    size_t running, finished;
    struct tf_events unsent;
    pid_t sender; /* or 0 */
    struct batch_result result;
};

static struct tf_event event_of(const struct folder_batch *batch, const struct folder_task *task)
{
    struct arena *arena = batch->arena;
    struct tf_event event = tf_event_fork(arena, &batch->plan->blank);
    event.time = clock_now();
    naming_default(arena, &event, task->name, task->directory);
    /* Whichever workspace is selected in the folder, the task's is the one that counts. */
    if (task->workspace || task->lists)
        pairs_remove(&event.labels, LABEL_TF_WORKSPACE);
    if (task->workspace && !text_equal(task->workspace, "default")) {
        event.workspace = arena_printf(arena, "%s:%s", event.workspace, task->workspace);
        if (pairs_get(&event.labels, LABEL_FOLDER))
            pairs_set(arena, &event.labels, LABEL_TF_WORKSPACE, task->workspace);
    }
    return event;
}

static struct drift_target target_of(const struct folder_batch *batch,
                                     const struct folder_task *task)
{
    struct drift_target target = batch->plan->target;
    target.directory = task->directory;
    const char *program = basename(text_or(target.binary, ""));
    if (!target.binary || !(text_equal(program, "terraform") || text_equal(program, "tofu")) ||
        !directory_has_terragrunt(batch->arena, task->directory))
        return target;

    /* A unit still needs Terragrunt, which is to run that program from a folder of its own. */
    if (strchr(target.binary, '/'))
        target.binary = directory_absolute(batch->arena, target.binary);
    setenv("TG_TF_PATH", target.binary, 1);
    target.binary = NULL;
    return target;
}

static _Noreturn void work(const struct folder_batch *batch, const struct folder_task *task)
{
    struct arena *arena = batch->arena;
    const struct config *config = batch->plan->audience->config;
    prctl(PR_SET_PDEATHSIG, SIGTERM);
    if (task->workspace)
        setenv("TF_WORKSPACE", task->workspace, 1);
    struct drift_target target = target_of(batch, task);
    struct tf_event event = event_of(batch, task);
    struct strings workspaces = {0};
    struct error error;

    struct buffer out = {0};
    json_open(&out, NULL, '{');
    if (task->lists && drift_terraform_workspaces(arena, &target, &event, &workspaces, &error)) {
        json_put_strings(&out, "workspaces", &workspaces);
    } else {
        struct drift_verdict verdict =
            task->lists
                ? verdict_of_failure(arena, event, error.text)
                : verdict_of_folder(arena, &target, config ? &config->ruleset : NULL, event);
        verdict_write(&out, "verdict", &verdict);
    }
    json_close(&out, '}');
    _exit(write(task->answer, out.data, out.length) < 0);
}

static void add_verdict(struct folder_batch *batch, struct drift_verdict verdict)
{
    *ARRAY_ADD(batch->arena, &batch->result.verdicts) = verdict;
    for (size_t i = 0; i < verdict.events.count; i++)
        *ARRAY_ADD(batch->arena, &batch->unsent) = verdict.events.items[i];
    if (batch->plan->prints_json)
        drift_report_json(batch->arena, &verdict.shown);
    fflush(stdout);
}

static void add_workspaces(struct folder_batch *batch, struct folder_task lister,
                           const struct strings *names)
{
    for (size_t i = 0; i < names->count; i++)
        *ARRAY_ADD(batch->arena, &batch->tasks) = (struct folder_task){
            .name = lister.name, .directory = lister.directory, .workspace = names->items[i]};
    if (strings_contain(names, "default"))
        return;
    /* A failed `workspace list` opens its problem under the folder's own name. With no `default`
     * workspace no check has that name, so the problem is closed here.
     */
    struct tf_event recovered = event_of(batch, &lister);
    recovered.kind = KIND_ASSESSMENT_RECOVERED;
    naming_admit(batch->arena, &recovered);
    *ARRAY_ADD(batch->arena, &batch->unsent) = recovered;
}

static void finish_task(struct folder_batch *batch, struct folder_task *task)
{
    struct arena *arena = batch->arena;
    struct buffer text = {0};
    struct error ignored;
    file_read(arena_printf(arena, "/proc/self/fd/%d", task->answer), SIZE_MAX, &text, &ignored);
    const cJSON *answer = json_parse_stored(arena, buffer_text(&text));
    buffer_free(&text);
    close(task->answer);
    task->pid = 0;
    batch->running--;
    batch->finished++;

    struct strings workspaces = json_strings(arena, answer, "workspaces");
    struct drift_verdict verdict;
    if (workspaces.count > 0)
        add_workspaces(batch, *task, &workspaces);
    else if (verdict_read(arena, json_get(answer, "verdict"), &verdict))
        add_verdict(batch, verdict);
    else
        add_verdict(batch, verdict_of_failure(arena, event_of(batch, task),
                                              "the check was killed, or could not be started"));
}

/* Terragrunt copies a unit's code into its cache for each command. */
static bool must_wait(const struct folder_batch *batch, const struct folder_task *task)
{
    for (size_t i = 0; task->workspace && i < batch->tasks.count; i++)
        if (batch->tasks.items[i].pid && batch->tasks.items[i].directory == task->directory)
            return directory_has_terragrunt(batch->arena, task->directory);
    return false;
}

static void start_tasks(struct folder_batch *batch)
{
    for (size_t i = 0; i < batch->tasks.count && batch->running < batch->plan->jobs; i++) {
        struct folder_task *task = &batch->tasks.items[i];
        if (task->has_started || must_wait(batch, task))
            continue;
        task->has_started = true;
        batch->running++;
        task->answer = memfd_create("answer", MFD_CLOEXEC);
        task->pid = task->answer < 0 ? -1 : fork();
        if (task->pid == 0)
            work(batch, task);
        if (task->pid < 0)
            finish_task(batch, task);
    }
}

/* On a terminal: erases the line of progress, and unless `is_over` writes a new one. */
static void show_progress(const struct folder_batch *batch, bool is_over)
{
    if (!isatty(STDERR_FILENO))
        return;
    fputs("\r\x1b[K", stderr);
    if (!is_over)
        fprintf(stderr, "%zu of %zu done%s\r", batch->finished, batch->tasks.count,
                batch->running ? "" : ", sending");
}

static _Noreturn void send_unsent(const struct folder_batch *batch)
{
    const char *advice;
    struct error error;
    bool sent = audience_tell(batch->arena, batch->plan->audience, &batch->unsent, &advice, &error);
    if (advice)
        command_fail(batch->plan->invocation, "%s", advice);
    _exit(sent ? EXIT_DONE : command_fail(batch->plan->invocation, "%s", error.text));
}

static void start_sender(struct folder_batch *batch)
{
    const struct audience *audience = batch->plan->audience;
    if (batch->sender || batch->unsent.count == 0 || (!audience->config && !audience->gateway.url))
        return;
    batch->sender = fork();
    if (batch->sender == 0)
        send_unsent(batch);
    if (batch->sender < 0) {
        command_fail(batch->plan->invocation, "cannot start sending: %s", strerror(errno));
        batch->result.all_sent = false;
        batch->sender = 0;
    }
    batch->unsent.count = 0;
}

static void reap_one(struct folder_batch *batch)
{
    int status = 0;
    pid_t pid = wait(&status);
    show_progress(batch, true);
    if (pid == batch->sender) {
        batch->result.all_sent &= status == 0;
        batch->sender = 0;
    }
    for (size_t i = 0; i < batch->tasks.count; i++)
        if (batch->tasks.items[i].pid == pid)
            finish_task(batch, &batch->tasks.items[i]);
}

static int by_name(const void *a, const void *b)
{
    const struct drift_verdict *first = a, *second = b;
    return strcmp(text_or(first->shown.workspace, ""), text_or(second->shown.workspace, ""));
}

struct batch_result drift_batch_run(const struct batch_plan *plan)
{
    struct folder_batch batch = {
        .plan = plan, .arena = plan->invocation->arena, .result.all_sent = true};
    for (size_t i = 0; i < plan->folders.count; i++)
        *ARRAY_ADD(batch.arena, &batch.tasks) =
            (struct folder_task){.name = plan->folders.items[i].name,
                                 .directory = plan->folders.items[i].value,
                                 .lists = plan->all_workspaces};
    signal(SIGCHLD, SIG_DFL); /* if it were ignored, there would be nothing to wait for */
    for (;;) {
        start_tasks(&batch);
        start_sender(&batch);
        if (batch.running == 0 && !batch.sender)
            break;
        show_progress(&batch, false);
        reap_one(&batch);
    }
    if (batch.result.verdicts.count > 0)
        qsort(batch.result.verdicts.items, batch.result.verdicts.count,
              sizeof(struct drift_verdict), by_name);
    return batch.result;
}
