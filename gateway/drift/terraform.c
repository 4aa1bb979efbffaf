/* init, plan and show. A plan file holds every secret in the clear, so it is a file in memory with
 * no name, which goes when this process does, however that ends. */
#include "terraform.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "errors.h"
#include "step.h"
#include "tfbell/gateway/clock.h"

#define EXIT_HAS_CHANGES 2 /* should TF_CLI_ARGS ask for -detailed-exitcode */

struct terraform_session {
    struct arena *arena;
    const char *directory;
    const char *binary, *plan_file;
    int64_t deadline;

    struct plan_reader *reader; /* takes the output of the step in hand, if it is not NULL */
    bool reader_is_done;
    struct drift_errors errors; /* of that step */
    const char *diagnostics;
};

/* The command runs in another folder. Links stay, since version managers go by their names. */
static const char *if_runnable(struct arena *arena, const char *path)
{
    struct stat status;
    if (stat(path, &status) != 0 || !S_ISREG(status.st_mode) || access(path, X_OK) != 0)
        return NULL;
    char *here = path[0] == '/' ? NULL : getcwd(NULL, 0);
    path = here ? arena_printf(arena, "%s/%s", here, path) : path;
    free(here);
    return path;
}

static const char *search_path(void)
{
    return text_or(getenv("PATH"), "/usr/local/bin:/usr/bin:/bin");
}

static const char *find_program(struct arena *arena, const char *name)
{
    if (strchr(name, '/'))
        return if_runnable(arena, name);
    const char *found = NULL;
    char *folders = arena_strdup(arena, search_path());
    for (const char *folder; !found && (folder = strsep(&folders, ":"));)
        found = if_runnable(arena, arena_printf(arena, "%s/%s", text_or(folder, "."), name));
    return found;
}

static bool find_binary(struct terraform_session *session, const char *name, struct error *error)
{
    session->binary = find_program(session->arena, text_or(name, "terraform"));
    if (!session->binary && !name)
        session->binary = find_program(session->arena, "tofu");
    if (session->binary)
        return true;
    if (name && strchr(name, '/'))
        return error_set(error, "%s is not a program that can be run", name);
    return error_set(error, "cannot find %s; give --binary a whole path, or add to PATH (%s)",
                     text_or(name, "terraform or tofu"), search_path());
}

static bool on_stdout(const char *bytes, size_t length, void *context)
{
    struct terraform_session *session = context;
    if (session->reader)
        session->reader_is_done = !plan_reader_feed(session->reader, bytes, length);
    else
        drift_errors_take_json(&session->errors, bytes, length);
    return !session->reader_is_done;
}

static bool on_stderr(const char *bytes, size_t length, void *context)
{
    drift_errors_take_text(&((struct terraform_session *)context)->errors, bytes, length);
    return true;
}

static bool run_step(struct terraform_session *session, const char *const *arguments,
                     struct error *error)
{
    const char *step = arguments[1];
    struct step_output output = {on_stdout, on_stderr, session};
    struct error cause;
    int status = 0;
    session->errors = (struct drift_errors){.arena = session->arena};
    bool exited =
        drift_step_run(arguments, session->directory, session->deadline, &output, &status, &cause);
    session->diagnostics = drift_errors_finish(&session->errors, status != 0);

    /* A reader that stopped the command has the better explanation. */
    if (session->reader_is_done && !session->diagnostics)
        return true;
    if (exited && (status == 0 || (status == EXIT_HAS_CHANGES && text_equal(step, "plan"))))
        return true;
    if (exited)
        error_set(&cause, "failed with status %d", status);
    return error_set(error, "`%s %s` %s", basename(session->binary), step, cause.text);
}

#define RUN(session, error, ...) \
    run_step(session, (const char *const[]){(session)->binary, __VA_ARGS__, NULL}, error)

static bool init(struct terraform_session *session, struct error *error)
{
    return RUN(session, error, "init", "-input=false", "-lock=false", "-no-color");
}

static bool plan(struct terraform_session *session, struct error *error)
{
    return RUN(session, error, "plan", "-input=false", "-lock=false", "-no-color", "-json",
               arena_printf(session->arena, "-out=%s", session->plan_file));
}

static bool was_initialised(const struct terraform_session *session)
{
    const char *data = text_or(getenv("TF_DATA_DIR"), ".terraform");
    if (data[0] != '/')
        data = arena_printf(session->arena, "%s/%s", session->directory, data);
    return access(data, F_OK) == 0;
}

/* A folder needs init again whenever its code gains a provider or a module. */
static bool init_and_plan(struct terraform_session *session, struct error *error)
{
    if (was_initialised(session)) {
        if (plan(session, error))
            return true;
        if (!session->errors.wants_init)
            return false;
    }
    return init(session, error) && plan(session, error);
}

static bool show(struct terraform_session *session, struct plan_reader *reader, struct error *error)
{
    session->reader = reader;
    return RUN(session, error, "show", "-no-color", "-json", session->plan_file);
}

bool drift_terraform_plan(struct arena *arena, const struct drift_target *target,
                          struct plan_reader *reader, const char **diagnostics, struct error *error)
{
    struct terraform_session session = {.arena = arena,
                                        .directory = target->directory,
                                        .deadline = clock_elapsed() + target->timeout};
    struct stat status;
    *diagnostics = NULL;
    if (stat(target->directory, &status) != 0)
        return error_set(error, "%s: %s", target->directory, strerror(errno));
    if (!S_ISDIR(status.st_mode))
        return error_set(error, "%s is not a folder; a plan needs --plan", target->directory);
    if (!find_binary(&session, target->binary, error))
        return false;

    int file = memfd_create("plan", MFD_CLOEXEC);
    if (file < 0)
        return error_set(error, "cannot make a file for the plan: %s", strerror(errno));
    /* Not /dev/fd, since a wrapper need not pass descriptors on. */
    session.plan_file = arena_printf(arena, "/proc/%d/fd/%d", (int)getpid(), file);
    bool planned = init_and_plan(&session, error) && show(&session, reader, error);
    close(file);
    *diagnostics = session.diagnostics;
    return planned;
}
