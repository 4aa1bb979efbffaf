/* tfbell try: sends a marked test message to each destination, with no store and no retries. */
#include <event2/event.h>
#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

#include "gateway/command/command.h"
#include "tfbell/base/hash.h"
#include "tfbell/gateway/clock.h"
#include "tfbell/gateway/sender.h"

struct try_session {
    const char *external_url;
    struct event_base *base;
    struct sender *sender;
    size_t running;
};

struct trial {
    struct try_session *session;
    struct notice notice;
    struct attempt attempt;
    struct outcome outcome;
};

/* The notice's id is new each time, or a receiver would drop the second test as a duplicate. */
static struct notice test_notice(struct arena *arena, const char *destination)
{
    int64_t now = clock_now();
    const char *unique = arena_printf(arena, "%" PRId64 " %ld", now, (long)getpid());
    struct notice notice = {
        .id = arena_printf(arena, "msg_%s", HASH_OF(unique, destination).text),
        .event = tf_event_of(KIND_OTHER),
        .test = true,
    };
    notice.event.trigger = "test";
    notice.event.title = arena_printf(arena, "Test message from tfbell to %s", destination);
    tf_event_admit(arena, &notice.event, "try", notice.id, now);
    return notice;
}

static void on_outcome(const struct outcome *outcome, void *context)
{
    struct trial *trial = context;
    trial->outcome = *outcome;
    if (outcome->verdict == VERDICT_MORE)
        sender_send(trial->session->sender, &trial->attempt, on_outcome, trial);
    else if (--trial->session->running == 0)
        event_base_loopbreak(trial->session->base);
}

static void start(struct arena *arena, struct try_session *session, struct trial *trial,
                  const struct destination *destination)
{
    trial->session = session;
    trial->notice = test_notice(arena, destination->name);
    trial->notice.external_url = session->external_url;
    trial->attempt = (struct attempt){
        .arena = arena,
        .destination = destination,
        .notice = &trial->notice,
        .now = clock_now(),
        .progress = sender_tree(arena, NULL),
        .memo = sender_tree(arena, NULL),
    };
    session->running++;
    sender_send(session->sender, &trial->attempt, on_outcome, trial);
}

static int report(const struct invocation *invocation, const struct trial *trials, size_t count)
{
    struct strings failed = {0};
    for (size_t i = 0; i < count; i++) {
        const char *name = trials[i].attempt.destination->name;
        const struct outcome *outcome = &trials[i].outcome;
        /* A mail that only some recipients got is sent, with a reason; as a test it has failed. */
        if (outcome->verdict == VERDICT_SENT && !*outcome->reason) {
            printf("%s: sent\n", name);
            continue;
        }
        printf("%s: %s: %s\n", name, outcome->verdict == VERDICT_SENT ? "sent in part" : "failed",
               outcome->reason);
        strings_add(invocation->arena, &failed, name);
    }
    fflush(stdout);
    if (failed.count == 0)
        return EXIT_DONE;
    return command_fail(invocation, "%zu of %zu failed: %s", failed.count, count,
                        strings_join(invocation->arena, &failed, ", "));
}

static int try_all(const struct invocation *invocation, const struct config *config,
                   const struct strings *names)
{
    struct try_session session = {.base = event_base_new()};
    CHECK(session.base);
    session.external_url = config->ruleset.external_url;
    session.sender = sender_new(session.base);

    int status;
    struct error error;
    if (sender_trust(session.sender, config->ca_file, &error)) {
        struct trial *trials = arena_alloc(invocation->arena, names->count * sizeof *trials);
        for (size_t i = 0; i < names->count; i++)
            start(invocation->arena, &session, &trials[i],
                  config_destination(config, names->items[i]));
        event_base_loop(session.base, EVLOOP_NO_EXIT_ON_EMPTY);
        status = report(invocation, trials, names->count);
    } else {
        status = command_fail(invocation, "%s", error.text);
    }
    sender_free(session.sender);
    event_base_free(session.base);
    return status;
}

static int run(const struct invocation *invocation)
{
    const struct config *config = command_load_config(invocation, CONFIG_TO_SEND);
    if (!config)
        return EXIT_FAILED;
    struct arena *arena = invocation->arena;
    struct strings all = {0}, chosen = {0};
    for (size_t i = 0; i < config->destinations.count; i++)
        strings_add(arena, &all, config->destinations.items[i].name);
    if (all.count == 0)
        return command_fail(invocation, "%s has no destinations", config->path);

    for (size_t i = 0; i < invocation->operands.count; i++) {
        const char *name = invocation->operands.items[i];
        const char *nearest = text_nearest(name, all.items, all.count);
        if (config_destination(config, name))
            strings_add_once(arena, &chosen, name);
        else if (nearest)
            return command_fail(invocation, "unknown destination \"%s\"; did you mean \"%s\"?",
                                name, nearest);
        else
            return command_fail(invocation, "unknown destination \"%s\"; there are: %s", name,
                                strings_join(arena, &all, ", "));
    }
    return try_all(invocation, config, chosen.count ? &chosen : &all);
}

static const struct flag flags[] = {FLAG_CONFIG, {0}};

const struct command command_try = {
    .name = "try",
    .usage = "[-c FILE] [DESTINATION]...",
    .summary = "Send a test message to each destination",
    .details = "Tries those that are named, or else all, once each, and exits 1 if any failed.\n"
               "PagerDuty gets a real alert, which is resolved at once.",
    .flags = flags,
    .max_operands = SIZE_MAX,
    .run = run,
};
