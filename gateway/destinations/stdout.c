/* Standard output: messages as text for a first run, or events as JSON Lines for a log. */
#include "outline.h"
#include "tfbell/gateway/destination.h"

enum format {
    FORMAT_TEXT,
    FORMAT_JSON,
};

struct stdout_settings {
    enum format format;
};

static const char *const format_names[] = {"text", "json", NULL};

static const struct option_spec options[] = {
    {OPTION("format", WORD, struct stdout_settings, format), .words = format_names,
     .preset = "text", .help = "Messages as text, or one event a line as JSON."},
    {0},
};

static void add_line(struct buffer *out, const struct tf_event *event)
{
    tf_event_write(out, NULL, event);
    buffer_add_char(out, '\n');
}

static struct outbound render(struct attempt *attempt)
{
    const struct stdout_settings *settings = attempt->destination->settings;
    const struct notice *notice = attempt->notice;
    struct buffer out = {0};
    if (settings->format == FORMAT_TEXT) {
        notice_describe_at(attempt->arena, &out, notice, attempt->now);
    } else if (notice->form == NOTICE_DIGEST || notice->form == NOTICE_SUMMARY) {
        for (size_t i = 0; i < notice->members.count; i++)
            add_line(&out, &notice->members.items[i].event);
    } else {
        struct tf_event event = outline_event(attempt->arena, notice);
        add_line(&out, &event);
    }
    return (struct outbound){TRANSPORT_STDOUT, .text = buffer_finish(&out, attempt->arena)};
}

const struct destination_type destination_stdout = {
    .name = "stdout",
    .options = options,
    .settings_size = sizeof(struct stdout_settings),
    .rate = "off",
    .concurrency = "1",
    .collapse = "off",
    .timeout = "10s",
    .render = render,
};
