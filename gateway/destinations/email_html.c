/* Lays out an outline as HTML for mail programs: one column, tables, inline styles, and nothing
 * to be fetched. */
#include "email.h"

#define SANS "font-family:-apple-system,'Segoe UI',Roboto,Helvetica,Arial,sans-serif;"
#define MONO "font-family:ui-monospace,Menlo,Consolas,monospace;font-size:13px;"
#define MUTED "color:#57606a;"
#define RULE "1px solid #e1e4e8"
#define TABLE "<table role=\"presentation\" cellpadding=\"0\" cellspacing=\"0\" "

static void add_text(struct buffer *out, const char *text)
{
    markup_escape(out, text, "&<>\"\n");
}

/* Adds nothing if there is no text. */
static void add_element(struct buffer *out, const char *tag, const char *style, const char *text)
{
    if (!text)
        return;
    buffer_printf(out, "<%s style=\"%s\">", tag, style);
    add_text(out, text);
    buffer_printf(out, "</%s>\n", tag);
}

static void add_link(struct buffer *out, const char *url, const char *style, const char *text)
{
    buffer_add(out, "<a href=\"");
    add_text(out, url);
    buffer_printf(out, "\" style=\"%s\">", style);
    add_text(out, text);
    buffer_add(out, "</a>");
}

static void add_facts(struct buffer *out, const struct pairs *facts)
{
    if (facts->count == 0)
        return;
    buffer_add(out, TABLE "style=\"margin-top:16px;font-size:14px;line-height:20px\">\n");
    for (size_t i = 0; i < facts->count; i++) {
        buffer_add(out, "<tr valign=\"top\">");
        add_element(out, "td", MUTED "padding:2px 16px 2px 0;width:90px", facts->items[i].name);
        add_element(out, "td", "padding:2px 0", facts->items[i].value);
        buffer_add(out, "</tr>");
    }
    buffer_add(out, "</table>\n");
}

static void add_list(struct buffer *out, const struct outline_list *list)
{
    add_element(out, "h2", "margin:24px 0 6px;font-size:15px", list->heading);
    for (size_t i = 0; i < list->items.count; i++) {
        const struct outline_item *item = &list->items.items[i];
        buffer_add(out, "<div style=\"padding:6px 0;border-top:" RULE "\">");
        if (item->url)
            add_link(out, item->url, "color:#0969da;text-decoration:none", item->text);
        else
            add_element(out, "div", list->code ? MONO : "", item->text);
        add_element(out, "div", MUTED "font-size:13px", item->detail);
        buffer_add(out, "</div>\n");
    }
    add_element(out, "div", MUTED "padding:6px 0;border-top:" RULE, list->more);
}

static void add_buttons(struct buffer *out, const struct pairs *links)
{
    if (links->count == 0)
        return;
    buffer_add(out, "<p style=\"margin:12px 0 0\">");
    for (size_t i = 0; i < links->count; i++) {
        add_link(out, links->items[i].value,
                 "display:inline-block;margin:4px 4px 0 0;padding:9px 16px;background:#24292f;"
                 "color:#ffffff;border-radius:6px;font-weight:600;text-decoration:none",
                 links->items[i].name);
        buffer_add_char(out, '\n');
    }
    buffer_add(out, "</p>\n");
}

static void add_content(struct buffer *out, const struct outline *outline)
{
    buffer_printf(out,
                  "<div style=\"color:%s;font-size:12px;font-weight:700;letter-spacing:1px;"
                  "text-transform:uppercase\">%s</div>\n",
                  tone_color(outline->tone), outline->status);
    add_element(out, "h1", "margin:4px 0 0;font-size:20px;line-height:26px", outline->title);
    for (size_t i = 0; i < outline->notes.count; i++)
        add_element(out, "p",
                    "margin:12px 0 0;padding:8px 12px;background:#eef3f8;border-radius:6px",
                    outline->notes.items[i]);
    add_element(out, "p", "margin:12px 0 0", outline->text);
    add_buttons(out, &outline->links);
    add_facts(out, &outline->facts);
    add_element(out, "pre",
                MONO "margin:16px 0 0;padding:12px;line-height:19px;background:#f6f8fa;"
                     "border:" RULE ";border-radius:6px;white-space:pre-wrap",
                outline->excerpt);
    for (size_t i = 0; i < outline->lists.count; i++)
        add_list(out, &outline->lists.items[i]);
    add_element(out, "p", "margin:16px 0 0", outline->total);
    add_element(out, "p", MUTED "margin:24px 0 0;font-size:12px;line-height:18px", outline->footer);
}

void email_html_write(struct buffer *out, const struct outline *outline)
{
    buffer_add(out,
               "<!DOCTYPE html>\n<html lang=\"en\"><head><meta charset=\"utf-8\">\n"
               "<meta name=\"viewport\" content=\"width=device-width,initial-scale=1\"><title>");
    add_text(out, outline->title);
    buffer_add(out, "</title></head>\n<body style=\"margin:0;padding:12px;background:#f3f4f6\">\n");
    buffer_printf(out,
                  TABLE "align=\"center\" style=\"width:100%%;max-width:640px;table-layout:fixed\">"
                        "<tr>\n<td style=\"" SANS "font-size:15px;line-height:22px;color:#1f2328;"
                        "padding:20px;background:#ffffff;border-top:4px solid %s;"
                        "word-break:break-word;overflow-wrap:anywhere\">\n",
                  tone_color(outline->tone));
    add_content(out, outline);
    buffer_add(out, "</td></tr></table></body></html>\n");
}
