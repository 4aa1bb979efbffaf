/* Lays out an outline for Slack and Mattermost. The title is the message's text, which is what a
 * notification shows; the rest goes in an attachment, since only that can have a colour.
 *
 * Nothing from an event can ping or form a disguised link: it is escaped, and Slack is told not
 * to look for mentions in it. */
#include "slack.h"

#include <ctype.h>
#include <string.h>
#include <sys/param.h>

#include "outline.h"

/* From Slack's reference for Block Kit and chat.update. They count characters; bytes are safe. */
#define MAX_SECTION 3000
#define MAX_FIELD 2000
#define MAX_FIELDS 10
#define MAX_TEXT 3900
/* Our own limits. The last keeps a message far from Slack's 50 blocks and Mattermost's 16,383
 * bytes. */
#define MAX_TITLE 1000
#define MAX_MENTIONS 1000
#define MAX_LINK 2100
#define MAX_BODY 12000

#define ZERO_WIDTH_SPACE "\xE2\x80\x8B"

static const struct room full_room = {.items = 30, .text = 2000};

struct dialect {
    escape_fn *text, *code;
    const char *bold;
};

/* Markup, in the order of reading. Each part fits a section. */
struct message {
    const char *title;
    const char *color;
    struct strings above, fields, below;
    const char *footer;
};

static void slack_escape(struct buffer *out, const char *text)
{
    markup_escape(out, text, "&<>");
}

/* A backtick cannot be escaped, so one that would end the code gives way to a look-alike. */
static void slack_escape_code(struct buffer *out, const char *text)
{
    for (; *text; text++)
        slack_escape(out, *text == '`' ? "ˋ" : (char[]){*text, '\0'});
}

/* Mattermost acts on a bare @name, though not within an address, and on Markdown's links. */
static void mattermost_escape(struct buffer *out, const char *text)
{
    for (const char *at = text; *at; at++) {
        if (strchr("\\[]`", *at))
            buffer_add_char(out, '\\');
        slack_escape(out, (char[]){*at, '\0'});
        if (*at == '@' && (at == text || !isalnum((unsigned char)at[-1])))
            buffer_add(out, ZERO_WIDTH_SPACE);
    }
}

/* In its code Mattermost decodes no entity, yet it still translates <!channel>. */
static void mattermost_escape_code(struct buffer *out, const char *text)
{
    for (; *text; text++) {
        buffer_add(out, *text == '`' ? "ˋ" : *text == '<' ? "‹" : (char[]){*text, '\0'});
        if (*text == '@')
            buffer_add(out, ZERO_WIDTH_SPACE);
    }
}

static const struct dialect slack = {slack_escape, slack_escape_code, "*"};
static const struct dialect mattermost = {mattermost_escape, mattermost_escape_code, "**"};

/* Shortens markup to `limit` bytes, but never within a character, an entity or a link. */
static void cut(struct buffer *out, size_t limit)
{
    if (out->length <= limit)
        return;
    size_t end = text_fit(out->data, limit - strlen("…"));
    const char *link = memrchr(out->data, '<', end);
    if (link && !memchr(link, '>', end - (size_t)(link - out->data)))
        end = (size_t)(link - out->data);
    const char *entity = memrchr(out->data, '&', end);
    if (entity && out->data + end - entity < (ptrdiff_t)strlen("&amp;"))
        end = (size_t)(entity - out->data);
    buffer_truncate(out, end);
    buffer_add(out, "…");
}

/* Slack refuses an empty section. */
static void add_part(struct arena *arena, struct strings *parts, struct buffer *part, size_t limit)
{
    cut(part, limit);
    const char *text = buffer_finish(part, arena);
    if (text[strspn(text, " \t\r\n")] != '\0')
        strings_add(arena, parts, text);
}

static void add_link(struct buffer *out, const struct dialect *dialect, const char *url,
                     const char *label)
{
    size_t start = out->length;
    buffer_add_char(out, '<');
    for (; url && *url; url++) {
        if (strchr("|<> ()`", *url) || (*url == '@' && dialect == &mattermost))
            buffer_printf(out, "%%%02X", (unsigned)*url);
        else
            slack_escape(out, (char[]){*url, '\0'});
    }
    bool is_linked = url && out->length - start <= MAX_LINK;
    if (is_linked)
        buffer_add_char(out, '|');
    else
        buffer_truncate(out, start);
    dialect->text(out, label);
    if (is_linked)
        buffer_add_char(out, '>');
}

static void add_bold(struct buffer *out, const struct dialect *dialect, const char *text)
{
    buffer_add(out, dialect->bold);
    dialect->text(out, text);
    buffer_add(out, dialect->bold);
}

static void add_mention(struct buffer *out, const struct dialect *dialect, const char *name)
{
    static const char *const groups[] = {"here", "channel", "everyone", NULL};
    name += *name == '@';
    int group = text_index(name, groups);
    if (*name == '<')
        buffer_add(out, name);
    else if (dialect == &mattermost)
        buffer_printf(out, "@%s", name);
    else if (group >= 0)
        buffer_printf(out, "<!%s>", groups[group]);
    else
        buffer_printf(out, *name == 'S' ? "<!subteam^%s>" : "<@%s>", name);
}

static const char *title_of(struct arena *arena, const struct dialect *dialect,
                            const struct notice *notice, int64_t now, bool ping)
{
    struct buffer out = {0};
    outline_add_title(&out, notice, now, dialect->text, NULL);
    const char *title = text_one_line(arena, buffer_finish(&out, arena));
    /* A rule's own title has whatever markup its author gave it. */
    const char *bold = notice->title ? "" : dialect->bold;
    buffer_printf(&out, "%s%s", bold, title);
    cut(&out, MAX_TITLE);
    buffer_add(&out, bold);

    for (size_t i = 0; ping && i < notice->mentions.count; i++) {
        buffer_add_char(&out, ' ');
        add_mention(&out, dialect, notice->mentions.items[i]);
    }
    cut(&out, MAX_TITLE + MAX_MENTIONS);
    return buffer_finish(&out, arena);
}

/* Adds a line to `part`, after moving that to `parts` if it is too full. */
static void add_line(struct arena *arena, struct strings *parts, struct buffer *part,
                     struct buffer *line)
{
    if (part->length + 1 + line->length > MAX_SECTION)
        add_part(arena, parts, part, MAX_SECTION);
    buffer_printf(part, "%s%s", part->length ? "\n" : "", buffer_text(line));
    buffer_free(line);
}

static void add_list(struct arena *arena, struct strings *parts, const struct dialect *dialect,
                     const struct outline_list *list)
{
    struct buffer part = {0}, line = {0};
    add_bold(&part, dialect, list->heading);
    for (size_t i = 0; i < list->items.count; i++) {
        const struct outline_item *item = &list->items.items[i];
        buffer_add(&line, "• ");
        if (list->code) {
            buffer_add_char(&line, '`');
            dialect->code(&line, item->text);
            buffer_add_char(&line, '`');
        } else {
            add_link(&line, dialect, item->url, item->text);
        }
        if (item->detail) {
            buffer_add(&line, " – ");
            dialect->text(&line, item->detail);
        }
        add_line(arena, parts, &part, &line);
    }
    if (list->more) {
        buffer_add(&line, list->more);
        add_line(arena, parts, &part, &line);
    }
    add_part(arena, parts, &part, MAX_SECTION);
}

static void add_opening(struct arena *arena, struct message *message, const struct dialect *dialect,
                        const struct notice *notice, const struct outline *outline, size_t room)
{
    struct buffer part = {0}, line = {0};
    buffer_printf(&part, "%s%c%s%s", dialect->bold, toupper(outline->status[0]),
                  outline->status + 1, dialect->bold);
    for (size_t i = 0; i < outline->links.count; i++) {
        buffer_add(&part, " · ");
        add_link(&part, dialect, outline->links.items[i].value, outline->links.items[i].name);
    }
    for (size_t i = 0; i < outline->notes.count; i++) {
        dialect->text(&line, outline->notes.items[i]);
        add_line(arena, &message->above, &part, &line);
    }
    add_part(arena, &message->above, &part, MAX_SECTION);

    if (notice->text)
        template_fill(&part, notice->text, &notice->event, dialect->text, NULL);
    else if (outline->text)
        dialect->text(&part, outline->text);
    add_part(arena, &message->above, &part, room < full_room.text ? room : MAX_SECTION);
}

static void add_details(struct arena *arena, struct message *message, const struct dialect *dialect,
                        const struct outline *outline)
{
    struct buffer part = {0};
    for (size_t i = 0; i < outline->facts.count; i++) {
        add_bold(&part, dialect, arena_printf(arena, "%s:", outline->facts.items[i].name));
        buffer_add_char(&part, ' ');
        dialect->text(&part, outline->facts.items[i].value);
        add_part(arena, &message->fields, &part, MAX_FIELD);
    }
    if (outline->excerpt) {
        buffer_add(&part, "```\n");
        dialect->code(&part, outline->excerpt);
        cut(&part, MAX_SECTION - strlen("\n```"));
        buffer_add(&part, "\n```");
        add_part(arena, &message->below, &part, MAX_SECTION);
    }
    for (size_t i = 0; i < outline->lists.count; i++)
        add_list(arena, &message->below, dialect, &outline->lists.items[i]);
    if (outline->total)
        strings_add(arena, &message->below, outline->total);
    dialect->text(&part, outline->footer);
    message->footer = buffer_finish(&part, arena);
}

/* All but the title, as one text. */
static const char *body_of(struct arena *arena, const struct message *message)
{
    const struct strings *groups[] = {&message->above, &message->fields, &message->below};
    struct buffer out = {0};
    for (size_t i = 0; i < COUNT_OF(groups); i++)
        for (size_t j = 0; j < groups[i]->count; j++)
            buffer_printf(&out, "%s\n", groups[i]->items[j]);
    buffer_add(&out, message->footer);
    return buffer_finish(&out, arena);
}

/* The fullest message that fits the layout. */
static struct message compose(struct arena *arena, const struct notice *notice, int64_t now,
                              enum slack_layout layout, bool ping)
{
    const struct dialect *dialect = layout == SLACK_MATTERMOST ? &mattermost : &slack;
    const char *title = title_of(arena, dialect, notice, now, ping);
    size_t limit = layout == SLACK_PLAIN ? MAX_TEXT - strlen(title) - 1 : MAX_BODY;
    for (struct room room = full_room;;) {
        struct outline outline = outline_of(arena, notice, now, room);
        struct message message = {.title = title, .color = tone_color(outline.tone)};
        add_opening(arena, &message, dialect, notice, &outline, room.text);
        add_details(arena, &message, dialect, &outline);
        if (strlen(body_of(arena, &message)) <= limit || !room_shrink(&room))
            return message;
    }
}

static void put_markup(struct buffer *out, const char *key, const char *text)
{
    json_open(out, key, '{');
    json_put_string(out, "type", "mrkdwn");
    json_put_string(out, "text", text);
    json_put_bool(out, "verbatim", true); /* or a bare @channel would ping */
    json_close(out, '}');
}

static void put_sections(struct buffer *out, const struct strings *parts)
{
    for (size_t i = 0; i < parts->count; i++) {
        json_open(out, NULL, '{');
        json_put_string(out, "type", "section");
        put_markup(out, "text", parts->items[i]);
        json_close(out, '}');
    }
}

static void put_block_of(struct buffer *out, const char *type, const char *key,
                         const char *const *texts, size_t count)
{
    json_open(out, NULL, '{');
    json_put_string(out, "type", type);
    json_open(out, key, '[');
    for (size_t i = 0; i < count; i++)
        put_markup(out, NULL, texts[i]);
    json_close(out, ']');
    json_close(out, '}');
}

static void put_blocks(struct buffer *out, const struct message *message)
{
    json_open(out, "blocks", '[');
    put_sections(out, &message->above);
    for (size_t i = 0; i < message->fields.count; i += MAX_FIELDS)
        put_block_of(out, "section", "fields", message->fields.items + i,
                     MIN(message->fields.count - i, MAX_FIELDS));
    put_sections(out, &message->below);
    put_block_of(out, "context", "elements", &message->footer, 1);
    json_close(out, ']');
}

static void put_text(struct buffer *out, const char *key, struct buffer *text, size_t limit)
{
    cut(text, limit);
    json_put_string(out, key, buffer_text(text));
    buffer_free(text);
}

void slack_put_message(struct arena *arena, struct buffer *out, const struct notice *notice,
                       int64_t now, enum slack_layout layout, bool ping, const char *buttons)
{
    struct message message = compose(arena, notice, now, layout, ping);
    struct buffer text = {0};
    buffer_add(&text, message.title);
    if (layout == SLACK_PLAIN)
        buffer_printf(&text, "\n%s", body_of(arena, &message));
    put_text(out, "text", &text, MAX_TEXT);

    /* Buttons stay out of the attachment, which Slack folds if it is long. Blocks at this level
     * hide `text`, so they repeat it. */
    if (buttons && layout == SLACK_BLOCKS) {
        json_open(out, "blocks", '[');
        put_sections(out, &(struct strings){.items = &message.title, .count = 1});
        json_put_raw(out, NULL, buttons);
        json_close(out, ']');
    }

    /* `attachments` is sent even if empty, or an edit would keep the old ones. */
    json_open(out, "attachments", '[');
    if (layout != SLACK_PLAIN) {
        json_open(out, NULL, '{');
        json_put_string(out, "color", message.color);
        if (layout == SLACK_BLOCKS) {
            put_blocks(out, &message);
        } else {
            buffer_add(&text, body_of(arena, &message));
            put_text(out, "text", &text, MAX_BODY);
        }
        json_close(out, '}');
    }
    json_close(out, ']');
    if (layout != SLACK_MATTERMOST) {
        json_put_bool(out, "unfurl_links", false);
        json_put_bool(out, "unfurl_media", false);
    }
}

void slack_put_ending(struct arena *arena, struct buffer *out, const struct notice *notice,
                      const struct closed_problem *closed)
{
    struct buffer text = {0};
    buffer_printf(&text, ":white_check_mark: *%s:* ", outline_ending(arena, notice, closed));
    slack_escape(&text, text_or(closed->title, kind_headline(closed->kind)));
    put_text(out, "text", &text, MAX_TEXT);
}

bool slack_refused_layout(const char *error)
{
    return text_starts_with(error, "invalid_blocks") ||
           text_starts_with(error, "invalid_attachments") ||
           text_starts_with(error, "msg_blocks_too_long") ||
           text_starts_with(error, "attachment_payload_limit_exceeded");
}
