/* Standard Webhooks signatures, for those who send and those who verify. */
#pragma once

#include "tfbell/base/text.h"

/* The value of the webhook-signature header: one signature for each secret. */
const char *signature_header(struct arena *arena, const struct strings *secrets, const char *id,
                             const char *timestamp, const char *body);
