/* tfbell backtest: reads the history, without disturbing a gateway that runs, and prints Markdown.
 */
#include "tfbell/rules/backtest.h"

#include <event2/event.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "gateway/command/command.h"
#include "tfbell/gateway/clock.h"

#define PAGE 500
#define LISTED_MISSES 25

struct history_reading {
    struct store *store;
    struct backtest *backtest;
    int64_t until; /* a busy gateway adds to the history faster than this would end */
    bool done, failed;
    struct error error;
};

static void on_page(const struct store_reply *reply, void *context)
{
    struct history_reading *reading = context;
    if (reply->status != STORE_OK)
        reading->failed = !error_set(&reading->error, "cannot read the history: %s",
                                     text_or(reply->error, "it failed"));
    reading->done = reading->failed || reply->cursor == 0;
    for (size_t i = 0; i < reply->entries.count; i++) {
        const struct store_entry *entry = &reply->entries.items[i];
        if (entry->time <= reading->until)
            backtest_add(reading->backtest, entry->time, entry->body);
        else
            reading->done = true;
    }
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

static bool read_history(const struct config *config, struct history_reading *reading)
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

static void print_json(const struct backtest_result *result, int64_t since)
{
    struct buffer out = {0};
    json_open(&out, NULL, '{');
    json_put_time(&out, "since", since);
    json_put_int(&out, "events", result->events);
    json_put_int(&out, "silenced", result->silenced);
    json_put_int(&out, "pages_before", result->pages_before);
    json_put_int(&out, "pages_after", result->pages_after);
    json_open(&out, "destinations", '[');
    for (size_t i = 0; i < result->destinations.count; i++) {
        const struct backtest_destination *destination = &result->destinations.items[i];
        json_open(&out, NULL, '{');
        json_put_string(&out, "name", destination->name);
        json_put_int(&out, "before", destination->before);
        json_put_int(&out, "after", destination->after);
        json_put_int(&out, "gained", destination->gained);
        json_put_int(&out, "lost", destination->lost);
        json_close(&out, '}');
    }
    json_close(&out, ']');
    json_open(&out, "unreached", '[');
    for (size_t i = 0; i < result->misses.count; i++) {
        const struct tf_event *event = &result->misses.items[i].event;
        json_open(&out, NULL, '{');
        json_put_string(&out, "id", event->id);
        json_put_string(&out, "kind", kind_names[event->kind]);
        json_put_string(&out, "problem", event->problem);
        json_put_string(&out, "workspace", event->workspace);
        json_put_string(&out, "run_id", event->run_id);
        json_put_string(&out, "title", event->title);
        json_put_string(&out, "url", event->url);
        json_put_time(&out, "time", event->time);
        json_put_bool(&out, "reached_before", result->misses.items[i].reached_before);
        json_close(&out, '}');
    }
    json_close(&out, ']');
    json_close(&out, '}');
    puts(buffer_text(&out));
    buffer_free(&out);
}

static const char *plural(int64_t count)
{
    return count == 1 ? "" : "s";
}

/* Writes the text as a code span, in which Markdown makes no link and mentions nobody. */
static void print_code(const char *text)
{
    putchar('`');
    for (; *text; text++)
        putchar(*text == '`' ? '\'' : *text);
    putchar('`');
}

static void print_misses(const struct backtest_result *result, bool reached_before,
                         const char *heading)
{
    size_t count = 0;
    for (size_t i = 0; i < result->misses.count; i++) {
        const struct backtest_miss *miss = &result->misses.items[i];
        if (miss->reached_before != reached_before || count++ >= LISTED_MISSES)
            continue;
        if (count == 1)
            printf("\n%s\n\n", heading);
        printf("- %s ", timestamp_format(miss->event.time - miss->event.time % SECOND).text);
        print_code(text_or(miss->event.title, miss->event.problem));
        putchar('\n');
    }
    if (count > LISTED_MISSES)
        printf("- and %zu more, which --json lists\n", count - LISTED_MISSES);
}

static void print_markdown(const struct backtest_result *result, int64_t since)
{
    int64_t more = result->pages_after - result->pages_before, lost = 0;
    for (size_t i = 0; i < result->misses.count; i++)
        lost += result->misses.items[i].reached_before;
    printf("With these rules, the %" PRId64 " event%s since %.10s would have made ", result->events,
           plural(result->events), timestamp_format(since).text);
    if (more == 0)
        printf("**as many pages** (%" PRId64 ")", result->pages_after);
    else
        printf("**%" PRId64 " %s page%s** (%" PRId64 " in place of %" PRId64 ")", imaxabs(more),
               more < 0 ? "fewer" : "more", plural(imaxabs(more)), result->pages_after,
               result->pages_before);
    if (lost)
        printf(", and **%" PRId64
               " problem%s** that somebody heard of would have reached nobody.\n",
               lost, plural(lost));
    else
        printf(", and every problem that reached somebody still would.\n");

    printf("\n| Destination | Messages before | After | Gained | Lost |\n|---|--:|--:|--:|--:|\n");
    for (size_t i = 0; i < result->destinations.count; i++) {
        const struct backtest_destination *row = &result->destinations.items[i];
        printf("| %s | %" PRId64 " | %" PRId64 " | %" PRId64 " | %" PRId64 " |\n", row->name,
               row->before, row->after, row->gained, row->lost);
    }
    print_misses(result, true, "These would have reached nobody:");
    print_misses(result, false, "These reached nobody, and still would not:");
    if (result->silenced)
        printf("\nSilences held back %" PRId64
               " event%s. The replay has no silences, so it counts their messages as gained.\n",
               result->silenced, plural(result->silenced));
}

static int run_backtest(const struct invocation *invocation)
{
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
    struct history_reading reading = {.backtest = backtest_new(&config->ruleset, since),
                                      .until = now};
    bool was_read = read_history(config, &reading);
    if (was_read) {
        struct backtest_result result = backtest_finish(reading.backtest, now);
        (command_flag(invocation, "json") ? print_json : print_markdown)(&result, since);
    }
    backtest_free(reading.backtest);
    config_release(config);
    return was_read ? EXIT_DONE : command_fail(invocation, "%s", reading.error.text);
}

const struct command command_backtest = {
    .name = "backtest",
    .usage = "[-c FILE] [--since 30d] [--json]",
    .summary = "Replay the history through a rule file, and show what would change",
    .details = "It reads the store that FILE names, sends nothing, and works beside a running\n"
               "gateway. The report is Markdown, for a pull request.",
    .flags = (const struct flag[]){FLAG_CONFIG,
                                   {"since", 0, "WHEN", "a duration or a time (default: 30d)"},
                                   {"json", 0, NULL, "print JSON"},
                                   {0}},
    .run = run_backtest,
};
