/* Reading mail addresses: the part of RFC 5322 that is in use, and nothing that could break out of
 * a header or an SMTP command. */
#include "email.h"

#include <string.h>

#define MAX_ADDRESS 254 /* RFC 5321 4.5.3.1.3 */
#define MAX_NAME 200

static bool is_made_of(const char *text, size_t length, const char *characters)
{
    return length > 0 && strspn(text, characters) == length && text[0] != '.' &&
           text[length - 1] != '.';
}

static bool is_address(const char *text)
{
    const char *at = strchr(text, '@');
    return at && strlen(text) <= MAX_ADDRESS && !strstr(text, "..") &&
           is_made_of(text, (size_t)(at - text), LETTERS_AND_DIGITS ".!#$%&'*+-/=?^_`{|}~") &&
           is_made_of(at + 1, strlen(at + 1), LETTERS_AND_DIGITS ".-_");
}

/* Up to the first separator that is not within quotes. */
static size_t entry_length(const char *text)
{
    bool quoted = false;
    size_t length = 0;
    for (; text[length] && (quoted || !strchr(",;", text[length])); length++) {
        if (text[length] == '"')
            quoted = !quoted;
        else if (quoted && text[length] == '\\' && text[length + 1])
            length++;
    }
    return length;
}

static const char *unquote(struct arena *arena, const char *text, size_t length)
{
    struct buffer name = {0};
    for (size_t i = 0; i < length; i++) {
        if (text[i] == '\\' && i + 1 < length)
            buffer_add_char(&name, text[++i]);
        else if (text[i] != '"')
            buffer_add_char(&name, text[i]);
    }
    const char *line = text_one_line(arena, buffer_finish(&name, arena));
    return text_or(text_shorten(arena, line, MAX_NAME), NULL);
}

static bool parse_entry(struct arena *arena, const char *entry, struct mailbox *mailbox)
{
    *mailbox = (struct mailbox){.address = entry};
    const char *bracket = strrchr(entry, '<');
    if (bracket && text_ends_with(entry, ">")) {
        /* Two addresses with no comma between them: the first must not pass for a name. */
        if (entry[0] != '"' && strchr(entry, '<') != bracket)
            return false;
        mailbox->name = unquote(arena, entry, (size_t)(bracket - entry));
        mailbox->address =
            text_one_line(arena, arena_strndup(arena, bracket + 1, strlen(bracket) - 2));
    }
    return is_address(mailbox->address);
}

static bool is_listed(const struct mailboxes *mailboxes, const char *address)
{
    for (size_t i = 0; i < mailboxes->count; i++)
        if (strcasecmp(mailboxes->items[i].address, address) == 0)
            return true;
    return false;
}

bool email_addresses_parse(struct arena *arena, const char *text, struct mailboxes *mailboxes,
                           struct error *error)
{
    while (*text) {
        size_t length = entry_length(text);
        const char *entry = text_one_line(arena, arena_strndup(arena, text, length));
        text += length + (text[length] != '\0');
        if (!*entry)
            continue;

        struct mailbox mailbox;
        if (!parse_entry(arena, entry, &mailbox))
            return error_set(error,
                             "\"%s\" is not a mail address; write ops@example.com or "
                             "Name <ops@example.com>, the address in ASCII",
                             text_shorten(arena, entry, MAX_NAME));
        if (!is_listed(mailboxes, mailbox.address))
            *ARRAY_ADD(arena, mailboxes) = mailbox;
    }
    return true;
}
