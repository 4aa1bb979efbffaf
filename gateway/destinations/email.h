/* The parts of the `email` destination: addresses, the MIME message, and its HTML. */
#pragma once

#include "outline.h"
#include "tfbell/gateway/destination.h"

/* As people write it: "ops@example.com" or "Ops <ops@example.com>". */
struct mailbox {
    const char *name; /* may be NULL */
    const char *address;
};

struct mailboxes {
    struct mailbox *items;
    size_t count;
    size_t capacity;
};

/* Adds the addresses in `text`, which commas or semicolons separate, but for those already there.
 * An address that passes can go as it is into a header and an SMTP command. */
bool email_addresses_parse(struct arena *arena, const char *text, struct mailboxes *mailboxes,
                           struct error *error);

/* Headers and body, in ASCII, with CRLF line ends. */
const char *email_message(const struct attempt *attempt, const struct mailbox *from,
                          const struct mailboxes *to);
void email_html_write(struct buffer *out, const struct outline *outline);
