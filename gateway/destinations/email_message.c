/* Builds a MIME message (RFC 5322, 2045 and 2047) with a text and an HTML part. */
#include "email.h"

#include <inttypes.h>
#include <string.h>
#include <time.h>

#include "tfbell/base/timestamp.h"

#define MAX_LINE 76
#define ENCODED_WORD_BYTES 39 /* as base64, these fit on a line even after "Subject: " */
/* Quoted-printable never yields "=_", so no text can hold this. */
#define BOUNDARY "=_tfbell"
/* Gmail clips a message at about 100 KB of HTML. */
#define MAX_HTML 90000

static const struct room full_room = {.items = 200, .text = 8000};

/* Whether a header can hold the text unencoded, folded at its spaces. */
static bool is_plain(const char *text)
{
    size_t word = 0;
    for (const char *at = text; *at; at++) {
        word = *at == ' ' ? 0 : word + 1;
        if (*at < ' ' || *at > '~' || word > MAX_LINE - strlen("Subject: "))
            return false;
    }
    return !strstr(text, "=?");
}

static void add_encoded_words(struct buffer *out, const char *text)
{
    while (*text) {
        size_t length = text_fit(text, ENCODED_WORD_BYTES);
        buffer_add(out, "=?UTF-8?B?");
        base64_encode(out, text, length);
        text += length;
        buffer_add(out, *text ? "?=\r\n " : "?=");
    }
}

static void add_subject(struct buffer *out, const char *subject)
{
    size_t line_start = out->length;
    buffer_add(out, "Subject:");
    if (!is_plain(subject)) {
        buffer_add_char(out, ' ');
        add_encoded_words(out, subject);
        subject = "";
    }
    while (*subject) {
        size_t word = strcspn(subject, " ");
        if (out->length - line_start + 1 + word > MAX_LINE) {
            buffer_add(out, "\r\n");
            line_start = out->length;
        }
        buffer_printf(out, " %.*s", (int)word, subject);
        subject += word + (subject[word] == ' ');
    }
    buffer_add(out, "\r\n");
}

static void add_mailbox(struct buffer *out, const struct mailbox *mailbox)
{
    if (!mailbox->name) {
        buffer_add(out, mailbox->address);
    } else if (is_plain(mailbox->name) && !strpbrk(mailbox->name, "\"\\")) {
        buffer_printf(out, "\"%s\" <%s>", mailbox->name, mailbox->address);
    } else {
        add_encoded_words(out, mailbox->name);
        buffer_printf(out, "\r\n <%s>", mailbox->address);
    }
}

static void add_mailboxes(struct buffer *out, const char *header, const struct mailbox *mailboxes,
                          size_t count)
{
    buffer_printf(out, "%s: ", header);
    for (size_t i = 0; i < count; i++) {
        add_mailbox(out, &mailboxes[i]);
        buffer_add(out, i + 1 < count ? ",\r\n " : "\r\n");
    }
}

/* tfbell never sets a locale, so the names are the English ones that RFC 5322 wants. */
static void add_date(struct buffer *out, int64_t now)
{
    time_t seconds = (time_t)(now / SECOND);
    struct tm utc;
    char date[64];
    CHECK(gmtime_r(&seconds, &utc) && strftime(date, sizeof date, "%a, %d %b %Y %T +0000", &utc));
    buffer_printf(out, "Date: %s\r\n", date);
}

/* All mails about a problem answer one root, which need not exist. A key comes back whenever its
 * workspace fails again, so the root also depends on when the problem opened. */
static void add_thread(struct arena *arena, struct buffer *out, const struct notice *notice,
                       const char *domain)
{
    const char *key = notice->opens;
    int64_t since = notice->open_since;
    if (!key && notice->closes.count) {
        key = notice->closes.items[0].key;
        since = notice->closes.items[0].since;
    }
    if (!key)
        return;
    struct hash_text root = HASH_OF(key, arena_printf(arena, "%" PRId64, since));
    buffer_printf(out, "In-Reply-To: <problem.%s@%s>\r\n", root.text, domain);
    buffer_printf(out, "References: <problem.%s@%s>\r\n", root.text, domain);
}

static void add_quoted_printable(struct buffer *out, const char *text)
{
    size_t column = 0;
    for (const unsigned char *at = (const unsigned char *)text; *at; at++) {
        if (*at == '\n') {
            buffer_add(out, "\r\n");
            column = 0;
            continue;
        }
        bool ends_line = at[1] == '\n' || at[1] == '\0';
        bool literal = (*at > ' ' && *at <= '~' && *at != '=') || (*at == ' ' && !ends_line);
        size_t width = literal ? 1 : strlen("=XX");
        if (column + width >= MAX_LINE) {
            buffer_add(out, "=\r\n");
            column = 0;
        }
        if (literal)
            buffer_add_char(out, (char)*at);
        else
            buffer_printf(out, "=%02X", *at);
        column += width;
    }
}

/* Frees `content`. */
static void add_part(struct buffer *out, const char *type, struct buffer *content)
{
    buffer_printf(out,
                  "\r\n--" BOUNDARY "\r\n"
                  "Content-Type: %s; charset=utf-8\r\n"
                  "Content-Transfer-Encoding: quoted-printable\r\n\r\n",
                  type);
    add_quoted_printable(out, buffer_text(content));
    buffer_free(content);
}

const char *email_message(const struct attempt *attempt, const struct mailbox *from,
                          const struct mailboxes *to)
{
    struct arena *arena = attempt->arena;
    const struct notice *notice = attempt->notice;
    struct buffer out = {0}, text = {0}, html = {0};
    struct room room = full_room;
    struct outline outline;
    do {
        outline = outline_of(arena, notice, attempt->now, room);
        buffer_truncate(&html, 0);
        email_html_write(&html, &outline);
    } while (html.length > MAX_HTML && room_shrink(&room));
    outline_write(&text, &outline, "");

    const char *domain = strchr(from->address, '@') + 1;
    add_date(&out, attempt->now);
    add_mailboxes(&out, "From", from, 1);
    add_mailboxes(&out, "To", to->items, to->count);
    add_subject(&out, outline.title);
    buffer_printf(&out, "Message-ID: <%s@%s>\r\n",
                  HASH_OF(notice->id, attempt->destination->name).text, domain);
    add_thread(arena, &out, notice, domain);
    buffer_add(&out, "Auto-Submitted: auto-generated\r\n"
                     "X-Auto-Response-Suppress: All\r\n"
                     "MIME-Version: 1.0\r\n"
                     "Content-Type: multipart/alternative; boundary=\"" BOUNDARY "\"\r\n");
    add_part(&out, "text/plain", &text);
    add_part(&out, "text/html", &html);
    buffer_add(&out, "\r\n--" BOUNDARY "--\r\n");
    return buffer_finish(&out, arena);
}
