/* An outline as plain text, for terminals and mail. */
#include <string.h>

#include "outline.h"
#include "tfbell/gateway/destination.h"

static const struct room terminal_room = {.items = 200, .text = 4000};

static void write_lines(struct buffer *out, const char *indent, const char *lead, const char *text)
{
    while (text && *text) {
        size_t length = strcspn(text, "\n");
        buffer_printf(out, "%s%s%.*s\n", indent, lead, (int)length, text);
        text += length + (text[length] == '\n');
    }
}

void outline_write_item(struct buffer *out, const struct outline_item *item)
{
    buffer_add(out, item->text);
    if (item->detail)
        buffer_printf(out, " (%s)", item->detail);
}

static void write_list(struct buffer *out, const struct outline_list *list, const char *indent)
{
    buffer_printf(out, "%s%s:\n", indent, list->heading);
    for (size_t i = 0; i < list->items.count; i++) {
        buffer_printf(out, "%s- ", indent);
        outline_write_item(out, &list->items.items[i]);
        buffer_add_char(out, '\n');
        write_lines(out, indent, "  ", list->items.items[i].url);
    }
    write_lines(out, indent, "", list->more);
}

/* Indented text is set apart already; text that is not needs blank lines between its parts. */
static void end_part(struct buffer *out, const char *indent)
{
    if (!*indent && out->data[out->length - 2] != '\n')
        buffer_add_char(out, '\n');
}

void outline_write(struct buffer *out, const struct outline *outline, const char *indent)
{
    buffer_printf(out, "%s [%s]\n", outline->title, outline->status);
    for (size_t i = 0; i < outline->links.count; i++) {
        const struct pair *link = &outline->links.items[i];
        if (i == 0 && outline->has_own_link)
            write_lines(out, indent, "", link->value);
        else
            buffer_printf(out, "%s%s: %s\n", indent, link->name, link->value);
    }
    end_part(out, indent);
    for (size_t i = 0; i < outline->notes.count; i++)
        write_lines(out, indent, "", outline->notes.items[i]);
    end_part(out, indent);
    write_lines(out, indent, "", outline->text);
    end_part(out, indent);
    for (size_t i = 0; i < outline->facts.count; i++)
        buffer_printf(out, "%s%s: %s\n", indent, outline->facts.items[i].name,
                      outline->facts.items[i].value);
    end_part(out, indent);
    write_lines(out, indent, "| ", outline->excerpt);
    for (size_t i = 0; i < outline->lists.count; i++) {
        end_part(out, indent);
        write_list(out, &outline->lists.items[i], indent);
    }
    end_part(out, indent);
    write_lines(out, indent, "", outline->total);
    write_lines(out, indent, "", outline->footer);
}

void notice_describe_at(struct arena *arena, struct buffer *out, const struct notice *notice,
                        int64_t now)
{
    struct outline outline = outline_of(arena, notice, now, terminal_room);
    outline_write(out, &outline, "  ");
}

void markup_escape(struct buffer *out, const char *text, const char *special)
{
    static const char *const escapes[] = {
        ['&'] = "&amp;", ['<'] = "&lt;", ['>'] = "&gt;", ['"'] = "&quot;", ['\n'] = "<br>"};
    for (; *text; text++) {
        if (strchr(special, *text))
            buffer_add(out, escapes[(unsigned char)*text]);
        else
            buffer_add_char(out, *text);
    }
}
