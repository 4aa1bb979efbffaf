/* A notice as a mail. */
#pragma once

#include "email_address.h"
#include "tfbell/gateway/destination.h"

/* Headers and body, in ASCII, with CRLF line ends. */
const char *email_message(const struct attempt *attempt, const struct mailbox *from,
                          const struct mailboxes *to);
