/* Signing as standardwebhooks.com describes. */
#include "tfbell/gateway/signature.h"

#include <string.h>

#include "tfbell/base/hash.h"

#define SECRET_PREFIX "whsec_"

/* The key is the decoded bytes of "whsec_BASE64", and the bytes themselves of anything else. */
static void add_key(struct buffer *key, const char *secret)
{
    if (text_starts_with(secret, SECRET_PREFIX)) {
        const char *encoded = secret + strlen(SECRET_PREFIX);
        if (base64_decode(key, encoded, strlen(encoded)) && key->length > 0)
            return;
        buffer_truncate(key, 0);
    }
    buffer_add(key, secret);
}

const char *signature_header(struct arena *arena, const struct strings *secrets, const char *id,
                             const char *timestamp, const char *body)
{
    struct buffer content = {0}, out = {0};
    buffer_printf(&content, "%s.%s.", id, timestamp);
    buffer_add(&content, body);
    for (size_t i = 0; i < secrets->count; i++) {
        struct buffer key = {0};
        add_key(&key, secrets->items[i]);
        struct mac mac = hmac_sha256(buffer_text(&key), key.length, content.data, content.length);
        buffer_free(&key);
        buffer_add(&out, i ? " v1," : "v1,");
        base64_encode(&out, mac.bytes, mac.length);
    }
    buffer_free(&content);
    return buffer_finish(&out, arena);
}
