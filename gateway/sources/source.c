/* The table of source types, and the bearer tokens that several of them take. */
#include "tfbell/gateway/source.h"

#include <string.h>

#include "tfbell/base/hash.h"

#define SCHEME "Bearer "

#define TYPES(X) X(tfc) X(agent) X(kubernetes) X(infra_manager)

#define DECLARE(name) extern const struct source_type source_##name;
#define ADDRESS(name) &source_##name,

TYPES(DECLARE)
const struct source_type *const source_types[] = {TYPES(ADDRESS) NULL};

const char *bearer_token(const struct http_request *request)
{
    const char *header = pairs_get(&request->headers, "authorization");
    if (!text_starts_like(header, SCHEME))
        return NULL;
    const char *token = header + strlen(SCHEME);
    return text_or(token + strspn(token, " "), NULL);
}

bool bearer_is_secret(const struct source *source, const char *token)
{
    bool matches = false;
    for (size_t i = 0; i < source->secrets.count; i++)
        matches |= secret_equal(token, source->secrets.items[i]);
    return matches;
}

bool bearer_authenticate(const struct source *source, const struct http_request *request,
                         int64_t now, struct error *error)
{
    (void)now;
    const char *token = bearer_token(request);
    if (!token)
        return error_set(error, "the token is missing: send \"Authorization: Bearer SECRET\"");
    return bearer_is_secret(source, token) ||
           error_set(error, "the bearer token is not this source's secret");
}
