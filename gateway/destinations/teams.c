/* Microsoft Teams, through a Workflows webhook, as an Adaptive Card. All text goes in TextRuns,
 * which unlike TextBlocks and FactSets are not read as Markdown. */
#include <ctype.h>

#include "outcome.h"
#include "outline.h"
#include "request.h"

/* Microsoft's reference for the Teams connector says "about 28 KB". */
#define MAX_MESSAGE 26000

static const struct room full_room = {.items = 40, .text = 3000};

struct teams_settings {
    const char *url;
    const char *connection;
};

static const struct option_spec options[] = {
    {OPTION("url", URL, struct teams_settings, url), .flags = OPTION_REQUIRED | OPTION_SECRET,
     .help = "The URL of a workflow that posts a card when it receives a webhook request."},
    {OPTION("connection", STRING, struct teams_settings, connection),
     .help = "Any name for the Teams connection that the flow posts through, to share its limit."},
    {0},
};

struct text_run {
    const char *text; /* without it the run is left out */
    bool bold, subtle, code;
    const char *size, *color, *url;
};

static void put_open_url(struct buffer *out, const char *key, const char *title, const char *url)
{
    json_open(out, key, '{');
    json_put_string(out, "type", "Action.OpenUrl");
    json_put_optional(out, "title", title);
    json_put_string(out, "url", url);
    json_close(out, '}');
}

static void put_run(struct buffer *out, const struct text_run *run)
{
    if (!run->text)
        return;
    json_open(out, NULL, '{');
    json_put_string(out, "type", "TextRun");
    json_put_string(out, "text", run->text);
    json_put_optional(out, "weight", run->bold ? "Bolder" : NULL);
    json_put_optional(out, "fontType", run->code ? "Monospace" : NULL);
    json_put_optional(out, "size", run->size);
    json_put_optional(out, "color", run->color);
    if (run->subtle)
        json_put_bool(out, "isSubtle", true);
    if (run->url)
        put_open_url(out, "selectAction", NULL, run->url);
    json_close(out, '}');
}

/* A line of up to two runs; a `tight` one sits right under the one before. */
static void put_line(struct buffer *out, bool tight, struct text_run first, struct text_run second)
{
    if (!first.text)
        return;
    json_open(out, NULL, '{');
    json_put_string(out, "type", "RichTextBlock");
    json_put_optional(out, "spacing", tight ? "None" : NULL);
    json_open(out, "inlines", '[');
    put_run(out, &first);
    put_run(out, &second);
    json_close(out, ']');
    json_close(out, '}');
}

static void put_paragraph(struct buffer *out, bool tight, struct text_run run)
{
    put_line(out, tight, run, (struct text_run){0});
}

static void put_list(struct arena *arena, struct buffer *out, const struct outline_list *list)
{
    put_paragraph(out, false, (struct text_run){.text = list->heading, .bold = true});
    for (size_t i = 0; i < list->items.count; i++) {
        const struct outline_item *item = &list->items.items[i];
        const char *detail = item->detail ? arena_printf(arena, " – %s", item->detail) : NULL;
        put_line(out, true,
                 (struct text_run){.text = item->text, .code = list->code, .url = item->url},
                 (struct text_run){.text = detail, .subtle = true});
    }
    put_paragraph(out, true, (struct text_run){.text = list->more, .subtle = true});
}

static void put_body(struct arena *arena, struct buffer *out, const struct outline *outline)
{
    static const char *const colors[] = {[TONE_NEUTRAL] = "Default",
                                         [TONE_GOOD] = "Good",
                                         [TONE_WARNING] = "Warning",
                                         [TONE_BAD] = "Attention"};
    const char *status =
        arena_printf(arena, "%c%s", toupper(*outline->status), outline->status + 1);
    json_open(out, "body", '[');
    put_paragraph(out, false,
                  (struct text_run){.text = outline->title, .bold = true, .size = "Medium"});
    put_paragraph(out, true,
                  (struct text_run){.text = status, .bold = true, .color = colors[outline->tone]});
    for (size_t i = 0; i < outline->notes.count; i++)
        put_paragraph(out, i > 0, (struct text_run){.text = outline->notes.items[i]});
    put_paragraph(out, false, (struct text_run){.text = outline->text});
    for (size_t i = 0; i < outline->facts.count; i++) {
        const struct pair *fact = &outline->facts.items[i];
        put_line(out, i > 0,
                 (struct text_run){.text = arena_printf(arena, "%s: ", fact->name), .bold = true},
                 (struct text_run){.text = fact->value});
    }
    put_paragraph(out, false, (struct text_run){.text = outline->excerpt, .code = true});
    for (size_t i = 0; i < outline->lists.count; i++)
        put_list(arena, out, &outline->lists.items[i]);
    put_paragraph(out, false, (struct text_run){.text = outline->total});
    put_paragraph(out, false,
                  (struct text_run){.text = outline->footer, .subtle = true, .size = "Small"});
    json_close(out, ']');
}

static void put_card(struct arena *arena, struct buffer *out, const struct outline *outline)
{
    json_open(out, "content", '{');
    json_put_string(out, "$schema", "http://adaptivecards.io/schemas/adaptive-card.json");
    json_put_string(out, "type", "AdaptiveCard");
    json_put_string(out, "version", "1.2");
    json_put_raw(out, "msteams", "{\"width\":\"full\"}");
    put_body(arena, out, outline);
    if (outline->links.count > 0) {
        json_open(out, "actions", '[');
        for (size_t i = 0; i < outline->links.count; i++)
            put_open_url(out, NULL, outline->links.items[i].name, outline->links.items[i].value);
        json_close(out, ']');
    }
    json_close(out, '}');
}

static struct outbound render(struct attempt *attempt)
{
    const struct teams_settings *settings = attempt->destination->settings;
    struct buffer body = {0};
    struct room room = full_room;
    do {
        struct outline outline = outline_of(attempt->arena, attempt->notice, attempt->now, room);
        buffer_truncate(&body, 0);
        json_open(&body, NULL, '{');
        json_put_string(&body, "type", "message");
        json_open(&body, "attachments", '[');
        json_open(&body, NULL, '{');
        json_put_string(&body, "contentType", "application/vnd.microsoft.card.adaptive");
        json_put_raw(&body, "contentUrl", "null");
        put_card(attempt->arena, &body, &outline);
        json_close(&body, '}');
        json_close(&body, ']');
        json_close(&body, '}');
    } while (body.length > MAX_MESSAGE && room_shrink(&room));
    return request_json(attempt->arena, settings->url, &body);
}

static void validate(struct option_reader *reader, const struct node *map,
                     struct destination *destination)
{
    (void)reader, (void)map;
    const struct teams_settings *settings = destination->settings;
    destination->account = text_or(settings->connection, settings->url);
}

const struct destination_type destination_teams = {
    .name = "teams",
    .options = options,
    .settings_size = sizeof(struct teams_settings),
    /* The flow bot may post 25 times in 300 seconds: ten at once, and fifteen more. */
    .rate = "3/m",
    .burst = 9,
    .concurrency = "1",
    .collapse = "10",
    .timeout = "30s",
    .validate = validate,
    .render = render,
    .judge = outcome_of_http,
};
