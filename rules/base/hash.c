/* Hashes, signatures and their encodings. */
#include "tfbell/base/hash.h"

#include <openssl/crypto.h>
#include <openssl/evp.h>
#include <openssl/hmac.h>
#include <openssl/sha.h>
#include <string.h>

static const char hex_digits[] = "0123456789abcdef";
static const char base64_digits[] =
    "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";

/* OpenSSL's hex is in capitals, and stored ids are in small letters. */
static void write_hex(char *out, const unsigned char *bytes, size_t length)
{
    for (; length > 0; bytes++, length--) {
        *out++ = hex_digits[*bytes >> 4];
        *out++ = hex_digits[*bytes & 15];
    }
    *out = '\0';
}

/* OpenSSL's SHA256() looks the algorithm up on every call, which costs more than a short hash. */
static EVP_MD *sha256;

static void fetch_sha256(void)
{
    CHECK((sha256 = EVP_MD_fetch(NULL, "SHA256", NULL)));
}

struct hash_text hash_bytes(const void *bytes, size_t length)
{
    unsigned char digest[SHA256_DIGEST_LENGTH];
    static CRYPTO_ONCE once = CRYPTO_ONCE_STATIC_INIT;
    CHECK(CRYPTO_THREAD_run_once(&once, fetch_sha256) &&
          EVP_Digest(bytes, length, digest, NULL, sha256, NULL));
    struct hash_text hash;
    write_hex(hash.text, digest, (sizeof hash.text - 1) / 2);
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

static struct mac hmac(const EVP_MD *digest, const void *key, size_t key_length, const void *data,
                       size_t length)
{
    struct mac mac = {0};
    unsigned size;
    CHECK(HMAC(digest, key_length ? key : "", (int)key_length, data, length, mac.bytes, &size));
    mac.length = size;
    return mac;
}

struct mac hmac_sha256(const void *key, size_t key_length, const void *data, size_t length)
{
    return hmac(EVP_sha256(), key, key_length, data, length);
}

struct mac hmac_sha512(const void *key, size_t key_length, const void *data, size_t length)
{
    return hmac(EVP_sha512(), key, key_length, data, length);
}

bool secret_equal(const char *a, const char *b)
{
    /* Comparing digests hides the lengths too. */
    unsigned char a_digest[SHA256_DIGEST_LENGTH], b_digest[SHA256_DIGEST_LENGTH];
    SHA256((const void *)a, strlen(a), a_digest);
    SHA256((const void *)b, strlen(b), b_digest);
    return CRYPTO_memcmp(a_digest, b_digest, sizeof a_digest) == 0;
}

bool signature_equal(const char *a, const char *b)
{
    size_t length = strlen(a);
    return length == strlen(b) && CRYPTO_memcmp(a, b, length) == 0;
}

void hex_encode(struct buffer *out, const void *bytes, size_t length)
{
    write_hex(buffer_reserve(out, 2 * length), bytes, length);
    out->length += 2 * length;
}

void base64_encode(struct buffer *out, const void *bytes, size_t length)
{
    char *end = buffer_reserve(out, (length + 2) / 3 * 4);
    out->length += (size_t)EVP_EncodeBlock((unsigned char *)end, bytes, (int)length);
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
