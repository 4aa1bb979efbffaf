/* tfbell backtest: reads the history, without disturbing a gateway that runs, and prints Markdown.
 */
#include "tfbell/rules/backtest.h"

#include <event2/event.h>

#include "gateway/cli/shared/backtest_report.h"
#include "gateway/cli/shared/remote.h"
#include "tfbell/gateway/clock.h"

#define PAGE 500
#define EXIT_LOST_PAGES 2

struct history_reading {
    struct store *store;
    struct backtest *backtest;
    int64_t until; /* a busy gateway adds to the history faster than this would end */
    bool done, failed;
    struct error error;
};

static void take(struct history_reading *reading, int64_t time, const char *entry)
{
    if (time <= reading->until)
        backtest_add(reading->backtest, time, entry);
    else
        reading->done = true;
}

static void on_page(const struct store_reply *reply, void *context)
{
    struct history_reading *reading = context;
    if (reply->status != STORE_OK)
        reading->failed = !error_set(&reading->error, "cannot read the history: %s",
                                     text_or(reply->error, "it failed"));
    reading->done = reading->failed || reply->cursor == 0;
    for (size_t i = 0; i < reply->entries.count; i++)
        take(reading, reply->entries.items[i].time, reply->entries.items[i].body);
    if (!reading->done)
        store_search(
            reading->store,
            (struct store_search){.cursor = reply->cursor, .oldest_first = true, .limit = PAGE},
            on_page, reading);
}

/* Other secrets may be unset, but not those that say where the store is. */
static bool is_located(const struct config *config)
{
    for (size_t i = 0; i < config->redis.sentinels.count; i++)
        if (option_is_placeholder(config->redis.sentinels.items[i]))
            return false;
    return !option_is_placeholder(config_uses_redis(config) ? config->redis.url : config->data_dir);
}

static bool read_store(const struct config *config, struct history_reading *reading)
{
    if (!is_located(config))
        return error_set(&reading->error, "the history cannot be found while \"%s\" is not set",
                         config_uses_redis(config) ? "redis" : "data_dir");
    struct event_base *base = event_base_new();
    reading->store = config_uses_redis(config)
                         ? store_open_redis(base, &config->redis, &reading->error)
                         : store_open_sqlite(base, config->data_dir, true, NULL, &reading->error);
    if (reading->store) {
        store_search(reading->store, (struct store_search){.oldest_first = true, .limit = PAGE},
                     on_page, reading);
        while (!reading->done)
            event_base_loop(base, EVLOOP_ONCE);
        store_close(reading->store);
    }
    event_base_free(base);
    return reading->done && !reading->failed;
}

/* Says why on stderr if it fails. */
static bool ask_gateway(const struct invocation *invocation, struct history_reading *reading)
{
    struct remote remote;
    if (!remote_open(invocation, &remote))
        return false;
    for (const char *cursor = ""; !reading->done;) {
        remote.arena = arena_new();
        const char *path = arena_printf(remote.arena, "/history?limit=%d&cursor=%s", PAGE, cursor);
        const cJSON *page = remote_call(&remote, "GET", path, NULL, NULL);
        const cJSON *items = json_array(page, "items"), *item;
        cJSON_ArrayForEach (item, items) {
            int64_t time;
            if (timestamp_parse(text_or(json_string(item, "time"), ""), &time))
                take(reading, time, json_string(item, "entry"));
        }
        cursor = arena_strdup(invocation->arena, json_string(page, "next"));
        reading->failed = !page;
        reading->done |= !cursor;
        arena_free(remote.arena);
    }
    return !reading->failed;
}

static bool read_history(const struct invocation *invocation, const struct config *config,
                         struct history_reading *reading)
{
    if (command_flag(invocation, "address"))
        return ask_gateway(invocation, reading);
    if (read_store(config, reading))
        return true;
    command_fail(invocation, "%s", reading->error.text);
    return false;
}

static int run_backtest(const struct invocation *invocation)
{
    const char *fail_on = command_flag(invocation, "fail-on");
    if (fail_on && !text_equal(fail_on, "lost-pages"))
        return command_misused(invocation, "--fail-on takes lost-pages");
    const char *given = text_or(command_flag(invocation, "since"), "30d");
    int64_t now = clock_now(), since;
    if (duration_parse(given, &since))
        since = now - since;
    else if (!timestamp_parse(given, &since))
        return command_misused(
            invocation,
            "--since takes a duration such as 30d, or a time such as 2025-01-06T00:00:00Z");
    struct config *config = command_load_config(invocation, CONFIG_TO_INSPECT);
    if (!config)
        return EXIT_FAILED;

    log_configure(LOG_LEVEL_ERROR, LOG_FORMAT_TEXT);
    struct shelf *shelf = store_open_shelf();
    struct history_reading reading = {.backtest = backtest_new(&config->ruleset, since, shelf),
                                      .until = now};
    int status = EXIT_FAILED;
    if (read_history(invocation, config, &reading)) {
        struct backtest_result result = backtest_finish(reading.backtest, now);
        if (!shelf->trouble)
            (command_flag(invocation, "json") ? backtest_print_json
                                              : backtest_print_markdown)(&result, since);
        status = fail_on && result.found[BACKTEST_LOST_PAGES] ? EXIT_LOST_PAGES : EXIT_DONE;
    }
    if (shelf->trouble)
        status =
            command_fail(invocation, "a long history needs room in $TMPDIR: %s", shelf->trouble);
    backtest_free(reading.backtest);
    return status;
}

const struct command command_backtest = {
    .name = "backtest",
    .usage = "[-c FILE] [--address HOST:PORT] [--since 30d] [--fail-on lost-pages] [--json]",
    .summary = "Replay the history through a rule file, and show what would change",
    .details = "It reads the store that FILE names, sends nothing, and works beside a running\n"
               "gateway. The report is Markdown, for a pull request.",
    .flags = (const struct flag[]){FLAG_CONFIG,
                                   {"since", 0, "WHEN", "a duration or a time (default: 30d)"},
                                   {"address", 0, "HOST:PORT",
                                    "ask this admin listener for the history, and read no store"},
                                   {"fail-on", 0, "WHAT",
                                    "with lost-pages: exit 2 if any destination would lose a page"},
                                   {"json", 0, NULL, "print JSON"},
                                   {0}},
    .run = run_backtest,
};
