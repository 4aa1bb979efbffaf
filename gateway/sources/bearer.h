/* Shared secrets that are sent as they are. */
#pragma once

#include "tfbell/gateway/source.h"

/* What follows "Authorization: Bearer", or NULL. */
const char *bearer_token(const struct http_request *request);
/* Whether `token` is one of the source's secrets, in constant time. */
bool bearer_is_secret(const struct source *source, const char *token);
/* A source's `authenticate` for "Authorization: Bearer SECRET". */
bool bearer_authenticate(const struct source *source, const struct http_request *request,
                         int64_t now, struct error *error);
