/* Mail addresses as people write them: "ops@example.com" or "Ops <ops@example.com>". */
#pragma once

#include "tfbell/base/error.h"
#include "tfbell/base/text.h"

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
