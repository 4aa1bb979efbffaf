/* The first sentence gives the all-clear only if no destination loses anything. */
#include "backtest_report.h"

#include <inttypes.h>
#include <stdio.h>

#include "tfbell/base/timestamp.h"

#define LISTED 25

static void print_finding_json(const struct backtest_finding *finding, int64_t place)
{
    const struct tf_event *event = &finding->event;
    struct buffer out = {0};
    json_open(&out, NULL, '{');
    json_put_optional(&out, "destination", finding->destination);
    json_put_string(&out, "id", event->id);
    json_put_string(&out, "kind", kind_names[event->kind]);
    json_put_string(&out, "problem", event->problem);
    json_put_string(&out, "workspace", event->workspace);
    json_put_string(&out, "team", event->team);
    json_put_string(&out, "run_id", event->run_id);
    json_put_string(&out, "title", event->title);
    json_put_string(&out, "url", event->url);
    json_put_time(&out, "time", event->time);
    if (finding->list != BACKTEST_LOST_PAGES)
        json_put_bool(&out, "reached_before", finding->list == BACKTEST_NEW_MISSES);
    json_close(&out, '}');
    printf("%s%s", place ? "," : "", buffer_text(&out));
    buffer_free(&out);
}

void backtest_print_json(const struct backtest_result *result, int64_t since)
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
        json_put_int(&out, "lost_pages", destination->lost_pages);
        json_put_int(&out, "lost_lines", destination->lost_lines);
        json_close(&out, '}');
    }
    json_close(&out, ']');

    /* These lists may be long, so they go out as they are read. */
    printf("%s,\"lost_pages\":[", buffer_text(&out));
    buffer_free(&out);
    backtest_each(result, BACKTEST_LOST_PAGES, print_finding_json);
    printf("],\"unreached\":[");
    backtest_each(result, BACKTEST_NEW_MISSES, print_finding_json);
    if (result->found[BACKTEST_NEW_MISSES] && result->found[BACKTEST_OLD_MISSES])
        putchar(',');
    backtest_each(result, BACKTEST_OLD_MISSES, print_finding_json);
    puts("]}");
}

/* Writes the text as a code span, in which Markdown makes no link and mentions nobody. */
static void print_code(const char *text)
{
    putchar('`');
    for (; *text; text++)
        putchar(*text == '`' ? '\'' : *text);
    putchar('`');
}

static void print_finding(const struct backtest_finding *finding, int64_t place)
{
    const struct tf_event *event = &finding->event;
    if (place >= LISTED)
        return;
    printf("- %s ", timestamp_format(event->time - event->time % SECOND).text);
    print_code(text_or(event->title, text_or(event->problem, event->id)));
    printf("%s%s\n", finding->destination ? " to " : "", text_or(finding->destination, ""));
}

static void print_list(const struct backtest_result *result, enum backtest_list list,
                       const char *heading)
{
    if (result->found[list] > 0)
        printf("\n%s\n\n", heading);
    backtest_each(result, list, print_finding);
    if (result->found[list] > LISTED)
        printf("- and %" PRId64 " more, which --json lists\n", result->found[list] - LISTED);
}

static void print_losses(const struct backtest_result *result)
{
    int64_t losers = 0, messages = 0, pages = 0, lines = 0;
    int64_t unreached = result->found[BACKTEST_NEW_MISSES];
    for (size_t i = 0; i < result->destinations.count; i++) {
        const struct backtest_destination *row = &result->destinations.items[i];
        losers += row->lost || row->lost_pages || row->lost_lines;
        messages += row->lost;
        pages += row->lost_pages;
        lines += row->lost_lines;
    }

    if (losers == 0 && unreached == 0)
        printf(" Nobody would have lost a page or a message.");
    if (losers > 0)
        printf(" **%" PRId64 " destination%s would have lost %" PRId64 " message%s, with %" PRId64
               " page%s**",
               losers, text_plural(losers), messages, text_plural(messages), pages,
               text_plural(pages));
    if (lines > 0)
        printf(", and %" PRId64 " line%s of digests and storms", lines, text_plural(lines));
    if (losers > 0)
        putchar('.');
    if (unreached > 0)
        printf(" **%" PRId64 " problem%s** that somebody heard of would have reached nobody.",
               unreached, text_plural(unreached));
    putchar('\n');
}

static void print_changed_rows(const struct backtest_result *result)
{
    size_t count = 0;
    for (size_t i = 0; i < result->destinations.count; i++) {
        const struct backtest_destination *row = &result->destinations.items[i];
        if (!row->gained && !row->lost && !row->lost_pages && !row->lost_lines)
            continue;
        if (count++ == 0)
            puts("\n| Destination | Messages before | After | Gained | Lost | Pages lost | Lines "
                 "lost |"
                 "\n|---|--:|--:|--:|--:|--:|--:|");
        printf("| %s | %" PRId64 " | %" PRId64 " | %" PRId64 " | %" PRId64 " | %" PRId64
               " | %" PRId64 " |\n",
               row->name, row->before, row->after, row->gained, row->lost, row->lost_pages,
               row->lost_lines);
    }
}

void backtest_print_markdown(const struct backtest_result *result, int64_t since)
{
    int64_t more = result->pages_after - result->pages_before;
    printf("With these rules, the %" PRId64 " event%s since %.10s would have made ", result->events,
           text_plural(result->events), timestamp_format(since).text);
    if (more == 0)
        printf("**as many pages** (%" PRId64 ").", result->pages_after);
    else
        printf("**%" PRId64 " %s page%s** (%" PRId64 " in place of %" PRId64 ").", imaxabs(more),
               more < 0 ? "fewer" : "more", text_plural(imaxabs(more)), result->pages_after,
               result->pages_before);
    print_losses(result);
    print_changed_rows(result);
    print_list(result, BACKTEST_LOST_PAGES, "These pages would not have been sent:");
    print_list(result, BACKTEST_NEW_MISSES, "These would have reached nobody:");
    print_list(result, BACKTEST_OLD_MISSES, "These reached nobody, and still would not:");
    if (result->silenced)
        printf("\nSilences held back %" PRId64
               " event%s. The replay has no silences, so it counts their messages as gained.\n",
               result->silenced, text_plural(result->silenced));
}
