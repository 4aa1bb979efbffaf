/* Hashes, signatures and their encodings. */
#include "tfbell/base/hash.h"

#include <openssl/crypto.h>
#include <openssl/evp.h>
#include <openssl/params.h>
#include <openssl/sha.h>
#include <pthread.h>
#include <string.h>

static const char hex_digits[] = "0123456789abcdef";
static const char base64_digits[] =
    "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";

/* Looking an algorithm up costs more than hashing a short text, so it is done once. */
static EVP_MD *sha256_algorithm;

static void fetch_sha256(void)
{
    sha256_algorithm = EVP_MD_fetch(NULL, "SHA256", NULL);
}

static void sha256(const void *bytes, size_t length, unsigned char digest[SHA256_DIGEST_LENGTH])
{
    static pthread_once_t fetched = PTHREAD_ONCE_INIT;
    pthread_once(&fetched, fetch_sha256);
    CHECK(EVP_Digest(bytes, length, digest, NULL, sha256_algorithm, NULL));
}

struct hash_text hash_bytes(const void *bytes, size_t length)
{
    unsigned char digest[SHA256_DIGEST_LENGTH];
    sha256(bytes, length, digest);
    struct hash_text hash = {""};
    for (size_t i = 0; i < (sizeof hash.text - 1) / 2; i++) {
        hash.text[2 * i] = hex_digits[digest[i] >> 4];
        hash.text[2 * i + 1] = hex_digits[digest[i] & 15];
    }
    return hash;
}

struct hash_text hash_parts(const char *const *parts, size_t count)
{
    struct buffer joined = {0};
    for (size_t i = 0; i < count; i++) {
        buffer_add(&joined, parts[i] ? parts[i] : "\xFF"); /* which UTF-8 never holds */
        buffer_add_char(&joined, '\0');
    }
    struct hash_text hash = hash_bytes(buffer_text(&joined), joined.length);
    buffer_free(&joined);
    return hash;
}

/* Setting a context up costs more than signing a webhook, so each thread keeps its own. */
static struct mac hmac(EVP_MAC_CTX **context, char *digest, const void *key, size_t key_length,
                       const void *data, size_t length)
{
    if (!*context) {
        EVP_MAC *algorithm = EVP_MAC_fetch(NULL, "HMAC", NULL);
        OSSL_PARAM settings[] = {OSSL_PARAM_construct_utf8_string("digest", digest, 0),
                                 OSSL_PARAM_END};
        CHECK(algorithm && (*context = EVP_MAC_CTX_new(algorithm)) &&
              EVP_MAC_CTX_set_params(*context, settings));
        EVP_MAC_free(algorithm);
    }
    struct mac mac = {0};
    CHECK(EVP_MAC_init(*context, key_length ? key : "", key_length, NULL) &&
          EVP_MAC_update(*context, data, length) &&
          EVP_MAC_final(*context, mac.bytes, &mac.length, sizeof mac.bytes));
    return mac;
}

struct mac hmac_sha256(const void *key, size_t key_length, const void *data, size_t length)
{
    static _Thread_local EVP_MAC_CTX *context;
    return hmac(&context, "SHA256", key, key_length, data, length);
}

struct mac hmac_sha512(const void *key, size_t key_length, const void *data, size_t length)
{
    static _Thread_local EVP_MAC_CTX *context;
    return hmac(&context, "SHA512", key, key_length, data, length);
}

bool secret_equal(const char *a, const char *b)
{
    /* Comparing digests hides the lengths too. */
    unsigned char a_digest[SHA256_DIGEST_LENGTH], b_digest[SHA256_DIGEST_LENGTH];
    sha256(a, strlen(a), a_digest);
    sha256(b, strlen(b), b_digest);
    return CRYPTO_memcmp(a_digest, b_digest, sizeof a_digest) == 0;
}

void hex_encode(struct buffer *out, const void *bytes, size_t length)
{
    char *end = buffer_reserve(out, 2 * length);
    out->length += 2 * length;
    for (const unsigned char *at = bytes; length > 0; at++, length--) {
        *end++ = hex_digits[*at >> 4];
        *end++ = hex_digits[*at & 15];
    }
    *end = '\0';
}

void base64_encode(struct buffer *out, const void *bytes, size_t length)
{
    enum {
        PIECE = 3 * 64
    };
    for (size_t at = 0; at < length; at += PIECE) {
        unsigned char encoded[PIECE / 3 * 4 + 1];
        size_t piece = length - at < PIECE ? length - at : PIECE;
        int count = EVP_EncodeBlock(encoded, (const unsigned char *)bytes + at, (int)piece);
        buffer_add_bytes(out, encoded, (size_t)count);
    }
}

/* OpenSSL's decoder reads neither the URL alphabet nor unpadded text. */
bool base64_decode(struct buffer *out, const char *text, size_t length)
{
    for (int padding = 0; padding < 2 && length > 0 && text[length - 1] == '='; padding++)
        length--;
    if (length % 4 == 1)
        return false;

    uint32_t bits = 0;
    int bit_count = 0;
    for (size_t i = 0; i < length; i++) {
        int c = text[i] == '-' ? '+' : text[i] == '_' ? '/' : text[i];
        const char *digit = c ? strchr(base64_digits, c) : NULL;
        if (!digit)
            return false;
        bits = bits << 6 | (uint32_t)(digit - base64_digits);
        if ((bit_count += 6) >= 8) {
            bit_count -= 8;
            buffer_add_char(out, (char)(bits >> bit_count & 0xFF));
        }
    }
    return true;
}
