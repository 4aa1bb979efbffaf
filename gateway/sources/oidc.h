/* OpenID Connect tokens, as Google signs them for a Pub/Sub push: RS256 and nothing else. */
#pragma once

#include "tfbell/gateway/source.h"

struct oidc_settings {
    const char *audience; /* NULL if the section is left out */
    struct strings emails;
    const char *issuer;
    const char *jwks_url;
};

extern const struct option_spec oidc_options[];

/* Whether the token's claims are those that the settings ask for; if so, names the key that must
 * have signed it. Until oidc_is_signed_by agrees, that proves nothing. */
bool oidc_check_claims(struct arena *arena, const struct oidc_settings *settings, const char *token,
                       int64_t now, struct key_name *key, struct error *error);
/* A source's `is_signed_by`: whether that JSON Web Key signed the request's bearer token. */
bool oidc_is_signed_by(const struct http_request *request, const cJSON *key, struct error *error);
