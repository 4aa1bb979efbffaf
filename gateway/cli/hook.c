/* tfbell hook: says that tfc-agent ran a hook. A hook that fails or hangs fails the user's run, and
 * its output goes into the run's log, so this always exits 0, soon, and repeats no input. */
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/time.h>
#include <unistd.h>

#include "gateway/client/post.h"
#include "tfbell/base/hash.h"
#include "tfbell/gateway/clock.h"

#define POST_TIMEOUT (2 * SECOND)
#define DEADLINE 2400 /* leaves room to start and to exit within the promised 3 s */

static void give_up(int number)
{
    (void)number;
    static const char words[] = "tfbell hook: out of time; the run goes on\n";
    struct pollfd out = {.fd = STDERR_FILENO, .events = POLLOUT};
    if (poll(&out, 1, 0) == 1)
        (void)!write(out.fd, words, sizeof words - 1);
    _exit(EXIT_DONE);
}

/* Covers what no timeout does: a file that never opens, a resolver, an output that nobody reads. */
static void set_deadline(void)
{
    sigset_t alarm;
    sigemptyset(&alarm);
    sigaddset(&alarm, SIGALRM);
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = give_up}, NULL);
    sigprocmask(SIG_UNBLOCK, &alarm, NULL);
    struct itimerval timer = {.it_value = {DEADLINE / SECOND, DEADLINE % SECOND * 1000}};
    setitimer(ITIMER_REAL, &timer, NULL);
}

/* Only the variables that are named are read, since the run's credentials are in the same
 * environment. */
static const char *variable(struct arena *arena, const char *name)
{
    return text_or(text_one_line(arena, text_repaired(arena, getenv(name))), NULL);
}

static struct tf_event event_of(struct arena *arena, const char *hook)
{
    struct tf_event event = tf_event_of(KIND_AGENT_HOOK);
    event.time = clock_now();
    event.run_id = variable(arena, "TFC_RUN_ID");
    event.phase = strchr(hook, '-') + 1;
    event.project = variable(arena, "TFC_PROJECT_NAME");
    event.workspace = variable(arena, "TFC_WORKSPACE_NAME");

    const char *slug = variable(arena, "TFC_WORKSPACE_SLUG");
    const char *slash = slug ? strchr(slug, '/') : NULL;
    if (slash) {
        event.organization = arena_strndup(arena, slug, (size_t)(slash - slug));
        event.workspace = text_or(event.workspace, slash + 1);
    }

    static const struct pair labels[] = {
        {LABEL_AGENT, "TFC_AGENT_NAME"},
        {"branch", "TFC_CONFIGURATION_VERSION_GIT_BRANCH"},
        {"commit", "TFC_CONFIGURATION_VERSION_GIT_COMMIT_SHA"},
        {"tag", "TFC_CONFIGURATION_VERSION_GIT_TAG"},
    };
    pairs_set(arena, &event.labels, "hook", hook);
    for (size_t i = 0; i < COUNT_OF(labels); i++)
        pairs_set(arena, &event.labels, labels[i].name, variable(arena, labels[i].value));

    /* Without a run id, two calls cannot be told to be one happening, so each is an event of its
     * own. */
    const char *run = event.run_id ? event.run_id
                                   : arena_printf(arena, "%s/%d", timestamp_format(event.time).text,
                                                  (int)getpid());
    event.id = arena_printf(arena, "%s/%s", run, hook);
    return event;
}

static int run(const struct invocation *invocation)
{
    set_deadline();
    struct arena *arena = invocation->arena;
    const char *hook = invocation->operands.items[0];
    if (!TEXT_IS_ONE_OF(hook, "pre-plan", "post-plan", "pre-apply", "post-apply"))
        return command_misused(invocation, "there is no such hook");

    struct post_target target;
    struct error error;
    if (!post_target_read(invocation, &target, &error)) {
        /* That error names the path, which by a slip may be the secret itself. */
        bool names_path = text_starts_with(error.text, "TFBELL_SECRET_FILE");
        return command_fail(invocation, "%s",
                            names_path ? "TFBELL_SECRET_FILE is unreadable or empty" : error.text);
    }

    struct tf_event event = event_of(arena, hook);
    struct hash_text id = HASH_OF(event.id);
    struct http_call call =
        post_as_webhook(arena, &target, id.text, post_event_body(arena, &event), event.time);
    struct http_reply reply = post_and_wait(arena, &target, call, POST_TIMEOUT);
    if (!post_succeeded(&reply, &error))
        return command_fail(invocation, "%s; the run goes on", error.text);
    return EXIT_DONE;
}

static const struct flag flags[] = {FLAG_URL, {0}};

const struct command command_hook = {
    .name = "hook",
    .usage = "[--url URL] pre-plan|post-plan|pre-apply|post-apply",
    .summary = "Report a run from one of tfc-agent's hooks",
    .details = "Posts agent.hook to a source of type agent. Always exits 0, within 3 "
               "seconds.\n" POST_DETAILS,
    .flags = flags,
    .min_operands = 1,
    .max_operands = 1,
    .never_fails = true,
    .run = run,
};
