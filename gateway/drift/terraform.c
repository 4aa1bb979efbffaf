/* init, plan and show. A plan file holds every secret in the clear, so it is a file in memory with
 * no name, which goes when this process does, however that ends. */
#include "terraform.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "directory.h"
#include "output.h"
#include "step.h"
#include "tfbell/gateway/clock.h"

/* More than an event lists, so that ignore_drift can take out a flood before the list is cut. */
#define MAX_FILTERED 20000
#define LOCK_INTERVAL 50
/* A job's TF_CLI_ARGS may have -refresh=false, under which no plan would see drift. The last wins.
 */
#define PLAN_OPTIONS "-input=false", "-lock=false", "-refresh=true", "-no-color", "-json"

struct terraform_session {
    struct arena *arena;
    const char *directory;
    const char *binary;
    bool is_terragrunt;
    int64_t deadline;

    const char *plan_file; /* NULL once the plan has to do without */
    struct module_code code;
    struct strings listing;

    /* Of the step in hand. */
    struct plan_reader *reader; /* takes its standard output, if it is not NULL */
    bool reader_is_done;
    struct terraform_output output;
    const char *diagnostics;
};

/* The command runs in another folder. Links stay, since version managers go by their names. */
static const char *if_runnable(struct arena *arena, const char *path)
{
    struct stat status;
    if (stat(path, &status) != 0 || !S_ISREG(status.st_mode) || access(path, X_OK) != 0)
        return NULL;
    return directory_absolute(arena, path);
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
    if (!name && directory_has_terragrunt(session->arena, session->directory))
        name = "terragrunt";
    session->is_terragrunt = name && text_starts_with(basename(name), "terragrunt");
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

static bool start_session(struct terraform_session *session, struct arena *arena,
                          const struct drift_target *target, struct error *error)
{
    *session = (struct terraform_session){.arena = arena,
                                          .directory = target->directory,
                                          .deadline = clock_elapsed() + target->timeout};
    struct stat status;
    if (stat(target->directory, &status) != 0)
        return error_set(error, "%s: %s", target->directory, strerror(errno));
    if (!S_ISDIR(status.st_mode))
        return error_set(error, "%s is not a folder; a plan needs --plan", target->directory);
    return find_binary(session, target->binary, error);
}

static bool on_output(bool is_stderr, const char *bytes, size_t length, void *context)
{
    struct terraform_session *session = context;
    if (session->reader && !is_stderr)
        session->reader_is_done = !plan_reader_feed(session->reader, bytes, length);
    else
        terraform_output_take(&session->output, is_stderr, bytes, length);
    return !session->reader_is_done;
}

/* `step` names it in an error. */
static bool run_step(struct terraform_session *session, const char *step,
                     const char *const *arguments, struct error *error)
{
    struct error cause;
    int status = 0;
    session->output = terraform_output_of(session->arena);
    struct strings extra = terraform_extra_arguments(session->arena, step);
    terraform_add_values(session->arena, &extra, &session->output.errors.values);
    session->listing.count = 0;
    session->output.listing = &session->listing;
    bool exited = drift_step_run(arguments, session->directory, session->deadline, on_output,
                                 session, &status, &cause);
    session->diagnostics = terraform_output_finish(&session->output, status != 0);

    /* If the plan reader stopped the command, plan_reader_finish gives the better error. */
    if (session->reader_is_done && !session->diagnostics)
        return true;
    /* TF_CLI_ARGS may ask for -detailed-exitcode. */
    if (exited && (status == 0 || (status == EXIT_HAS_CHANGES && text_equal(step, "plan"))))
        return true;
    if (exited)
        error_set(&cause, "failed with status %d", status);
    return error_set(error, "`%s %s` %s", basename(session->binary), step, cause.text);
}

#define RUN(session, error, step, ...)                                                         \
    run_step(session, step, (const char *const[]){(session)->binary, step, __VA_ARGS__, NULL}, \
             error)

/* Two inits at once can spoil a shared plugin cache. One that hangs is not waited out. */
static int lock_plugin_cache(const struct terraform_session *session)
{
    int cache = open(text_or(getenv("TF_PLUGIN_CACHE_DIR"), ""), O_RDONLY | O_CLOEXEC);
    int64_t limit = (clock_elapsed() + session->deadline) / 2;
    while (cache >= 0 && flock(cache, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK &&
           clock_elapsed() < limit)
        poll(NULL, 0, LOCK_INTERVAL);
    return cache;
}

static bool init(struct terraform_session *session, struct error *error)
{
    int lock = lock_plugin_cache(session);
    bool done = RUN(session, error, "init", "-input=false", "-lock=false", "-no-color");
    if (lock >= 0)
        close(lock);
    return done;
}

/* A folder needs init again whenever its code gains a provider or a module. */
static bool after_init(struct terraform_session *session,
                       bool (*action)(struct terraform_session *, struct error *),
                       struct error *error)
{
    struct arena *arena = session->arena;
    if (access(directory_of_data(arena, session->directory), F_OK) == 0 ||
        (session->is_terragrunt && directory_has(arena, session->directory, ".terragrunt-cache")) ||
        /* With no provider, module or backend, init leaves nothing behind. */
        directory_has(arena, session->directory, "terraform.tfstate")) {
        if (action(session, error))
            return true;
        if (!session->output.errors.wants_init)
            return false;
    }
    return init(session, error) && action(session, error);
}

/* On HCP Terraform, -out is refused or leaves a run that someone could apply. */
static bool plan(struct terraform_session *session, struct error *error)
{
    session->code = directory_read_all_code(session->arena, session->directory);
    bool is_remote =
        !text_or(getenv("TF_FORCE_LOCAL_BACKEND"), NULL) &&
        (session->code.runs_on_hcp || directory_is_on_hcp(session->arena, session->directory));
    if (session->plan_file && !is_remote) {
        if (RUN(session, error, "plan", PLAN_OPTIONS,
                arena_printf(session->arena, "-out=%s", session->plan_file)))
            return true;
        if (!session->output.errors.refuses_out)
            return false;
    }
    session->plan_file = NULL;
    return RUN(session, error, "plan", PLAN_OPTIONS);
}

/* `show` costs as much as a small plan, and most plans leave it nothing to add. */
static bool needs_show(const struct terraform_session *session)
{
    const struct transcript *told = &session->output.transcript;
    return !told->has_planned || told->change_count > 0 || told->outside.count > 0 ||
           told->planned[COUNT_ADD] + told->planned[COUNT_CHANGE] + told->planned[COUNT_DESTROY] >
               0 ||
           told->notes.partial || told->notes.failed_checks.count > 0 || session->code.has_checks ||
           session->code.has_release || session->is_terragrunt; /* whose code is elsewhere */
}

static void free_reader(void *reader)
{
    plan_reader_free(reader);
}

struct plan_reader *drift_plan_reader(struct arena *arena)
{
    struct plan_reader *reader = plan_reader_new();
    arena_defer(arena, free_reader, reader);
    plan_reader_list_up_to(reader, MAX_FILTERED);
    return reader;
}

static bool show(struct terraform_session *session, struct tf_event *event, struct error *error)
{
    session->reader = drift_plan_reader(session->arena);
    return RUN(session, error, "show", "-no-color", "-json", session->plan_file) &&
           plan_reader_finish(session->reader, session->arena, event, error);
}

static bool read_plan(struct terraform_session *session, struct tf_event *event,
                      struct plan_notes *notes, struct error *error)
{
    struct arena *arena = session->arena;
    struct transcript told = session->output.transcript;
    if (!session->plan_file || !needs_show(session)) {
        struct strings extra = terraform_extra_arguments(arena, "plan");
        *notes = told.notes;
        notes->has_checks = session->code.has_checks;
        return transcript_read_plan(&told, terraform_has_option(&extra, "refresh-only"), event,
                                    error);
    }
    if (!show(session, event, error))
        return false;
    *notes = *plan_reader_notes(session->reader);
    notes->partial |= told.notes.partial; /* OpenTofu only warns of it */
    return true;
}

bool drift_terraform_plan(struct arena *arena, const struct drift_target *target,
                          struct tf_event *event, struct plan_notes *notes, struct error *error)
{
    struct terraform_session session;
    if (!start_session(&session, arena, target, error))
        return false;
    int file = memfd_create("plan", MFD_CLOEXEC);
    if (file < 0)
        return error_set(error, "cannot make a file for the plan: %s", strerror(errno));
    /* Not /dev/fd, since a wrapper need not pass descriptors on. */
    session.plan_file = arena_printf(arena, "/proc/%d/fd/%d", (int)getpid(), file);
    bool planned = after_init(&session, plan, error) && read_plan(&session, event, notes, error);
    close(file);
    if (!planned)
        pairs_set(arena, &event->labels, LABEL_ERROR, session.diagnostics);
    return planned;
}

const struct plan_notes *terraform_show_saved(struct arena *arena,
                                              const struct drift_target *target, const char *file,
                                              struct error *error)
{
    struct terraform_session session;
    struct tf_event unused = tf_event_of(KIND_OTHER);
    if (!start_session(&session, arena, target, error))
        return NULL;
    session.plan_file = file;
    return show(&session, &unused, error) ? plan_reader_notes(session.reader) : NULL;
}

/* Terragrunt has no shortcut for `workspace`. */
static bool list(struct terraform_session *session, const char *what, struct error *error)
{
    const char *const through_run[] = {session->binary, "run", "--", what, "list", NULL};
    return session->is_terragrunt ? run_step(session, what, through_run, error)
                                  : RUN(session, error, what, "list");
}

static bool list_workspaces(struct terraform_session *session, struct error *error)
{
    return list(session, "workspace", error);
}

static bool default_is_empty(struct terraform_session *session)
{
    struct error ignored;
    setenv("TF_WORKSPACE", "default", 1);
    if (list(session, "state", &ignored))
        return session->listing.count == 0;
    return strstr(text_or(session->diagnostics, ""), "No state file") != NULL;
}

bool drift_terraform_workspaces(struct arena *arena, const struct drift_target *target,
                                struct tf_event *event, struct strings *names, struct error *error)
{
    struct terraform_session session;
    unsetenv("TF_WORKSPACE");
    if (!start_session(&session, arena, target, error) ||
        !after_init(&session, list_workspaces, error)) {
        pairs_set(arena, &event->labels, LABEL_ERROR, session.diagnostics);
        return false;
    }
    bool has_default = false;
    for (size_t i = 0; i < session.listing.count; i++) {
        const char *line = session.listing.items[i], *name = line + strspn(line, "* ");
        has_default |= text_equal(name, "default");
        if (name == line + strlen("* ") && *name && !text_equal(name, "default"))
            strings_add(arena, names, name);
    }
    /* `default` always exists, and if it is unused its plan would show everything as to be created.
     */
    if (names->count == 0 || (has_default && !default_is_empty(&session)))
        strings_add(arena, names, "default");
    return true;
}

struct strings terraform_extra_arguments(struct arena *arena, const char *subcommand)
{
    const char *own = getenv(arena_printf(arena, "TF_CLI_ARGS_%s", subcommand));
    char *rest = arena_printf(arena, "%s %s", text_or(getenv("TF_CLI_ARGS"), ""), text_or(own, ""));
    struct strings words = {0};
    for (const char *word; (word = strsep(&rest, " \t\n\"'"));)
        if (*word)
            strings_add(arena, &words, word);
    return words;
}

bool terraform_has_option(const struct strings *arguments, const char *name)
{
    for (size_t i = 0; i < arguments->count; i++) {
        const char *word = arguments->items[i], *option = word + strspn(word, "-");
        if (option == word || !text_starts_with(option, name))
            continue;
        const char *value = option + strlen(name);
        if (!*value || (*value == '=' && !text_equal(value, "=false")))
            return true;
    }
    return false;
}

const char *terraform_value_at(const struct strings *arguments, size_t index, const char *name)
{
    const char *word = arguments->items[index], *option = word + strspn(word, "-");
    if (option == word || !text_starts_with(option, name))
        return NULL;
    const char *rest = option + strlen(name);
    if (!*rest && index + 1 < arguments->count)
        return arguments->items[index + 1];
    return *rest == '=' ? rest + 1 : NULL;
}

void terraform_add_values(struct arena *arena, const struct strings *arguments,
                          struct strings *values)
{
    for (size_t i = 0; i < arguments->count; i++) {
        const char *variable = terraform_value_at(arguments, i, "var");
        /* The quotes of -var='NAME=VALUE' have made two words of it. */
        if (text_equal(variable, "") && i + 1 < arguments->count)
            variable = arguments->items[i + 1];
        const char *equals = strchr(text_or(variable, ""), '=');
        if (equals)
            strings_add(arena, values, equals + 1);
    }
}
