/* Hashes, signatures and their encodings, over OpenSSL. */
#pragma once

#include "tfbell/base/buffer.h"

struct hash_text {
    char text[25];
};

/* 96 bits of SHA-256 as hex, for identities. A NULL part differs from an empty one, and parts
 * cannot run into each other. */
struct hash_text hash_parts(const char *const *parts, size_t count);
#define HASH_OF(...) \
    hash_parts((const char *const[]){__VA_ARGS__}, COUNT_OF(((const char *const[]){__VA_ARGS__})))
struct hash_text hash_bytes(const void *bytes, size_t length);

struct mac {
    unsigned char bytes[64];
    size_t length;
};

struct mac hmac_sha256(const void *key, size_t key_length, const void *data, size_t length);
struct mac hmac_sha512(const void *key, size_t key_length, const void *data, size_t length);

/* Takes a time that tells nothing of where, or whether, the two differ. */
bool secret_equal(const char *a, const char *b);
/* The same where the length is no secret, which is much cheaper. */
bool signature_equal(const char *a, const char *b);

void hex_encode(struct buffer *out, const void *bytes, size_t length);
void base64_encode(struct buffer *out, const void *bytes, size_t length);
/* Reads the standard and the URL alphabet, padded or not. */
bool base64_decode(struct buffer *out, const char *text, size_t length);
