/* Checks a JSON Web Token. Its claims come first, so that a token that could never pass costs
 * neither a fetch of keys nor an RSA operation. */
#include "oidc.h"

#include <openssl/core_names.h>
#include <openssl/err.h>
#include <openssl/evp.h>
#include <openssl/param_build.h>
#include <string.h>

#include "tfbell/base/hash.h"
#include "tfbell/base/timestamp.h"

#define CLOCK_SKEW_SECONDS 60
#define MIN_KEY_BITS 2048 /* RFC 7518, section 3.3 */

const struct option_spec oidc_options[] = {
    {OPTION("audience", STRING, struct oidc_settings, audience), .flags = OPTION_REQUIRED,
     .help = "The token's audience, which is the push endpoint's URL unless the subscription sets "
             "one."},
    {OPTION("email", STRINGS, struct oidc_settings, emails),
     .flags = OPTION_REQUIRED | OPTION_COMMAS,
     .help = "The service account that the subscription pushes as."},
    {OPTION("issuer", STRING, struct oidc_settings, issuer),
     .preset = "https://accounts.google.com", .help = "Who issues the tokens."},
    {OPTION("jwks_url", URL, struct oidc_settings, jwks_url),
     .preset = "https://www.googleapis.com/oauth2/v3/certs",
     .help = "Where the issuer publishes its keys, as a JSON Web Key Set."},
    {0},
};

struct bytes {
    const unsigned char *data;
    size_t length; /* 0 if it was not base64 */
};

static struct bytes decode(struct arena *arena, const char *text, size_t length)
{
    struct buffer out = {0};
    size_t decoded = base64_decode(&out, text, length) ? out.length : 0;
    return (struct bytes){(const unsigned char *)buffer_finish(&out, arena), decoded};
}

static const cJSON *decode_json(struct arena *arena, const char *start, const char *end)
{
    struct bytes json = decode(arena, start, (size_t)(end - start));
    return json_try(arena, (const char *)json.data, json.length);
}

/* Google's tokens name their issuer with or without the scheme. */
static bool is_from(const cJSON *claims, const char *issuer)
{
    const char *given = json_string(claims, "iss");
    return text_equal(given, issuer) || (text_equal(issuer, "https://accounts.google.com") &&
                                         text_equal(given, "accounts.google.com"));
}

static bool is_for(struct arena *arena, const cJSON *claims, const char *audience)
{
    struct strings several = json_strings(arena, claims, "aud");
    return text_equal(json_string(claims, "aud"), audience) || strings_contain(&several, audience);
}

bool oidc_check_claims(struct arena *arena, const struct oidc_settings *settings, const char *token,
                       int64_t now, struct key_name *key, struct error *error)
{
    const char *first_dot = strchr(token, '.');
    const char *second_dot = first_dot ? strchr(first_dot + 1, '.') : NULL;
    if (!second_dot || strchr(second_dot + 1, '.'))
        return error_set(error, "the bearer token is no OIDC token");
    const cJSON *header = decode_json(arena, token, first_dot);
    const cJSON *claims = decode_json(arena, first_dot + 1, second_dot);
    *key = (struct key_name){.url = settings->jwks_url, .id = json_string(header, "kid")};
    int64_t seconds = now / SECOND;
    const char *email = json_string(claims, "email");

    if (!text_equal(json_string(header, "alg"), "RS256") || !key->id)
        return error_set(error, "the token must be signed with RS256, and name its key");
    if (!is_from(claims, settings->issuer))
        return error_set(error, "the token's issuer is not oidc.issuer");
    if (!is_for(arena, claims, settings->audience))
        return error_set(error, "the token's audience is not oidc.audience");
    if (json_int(claims, "exp", 0) < seconds - CLOCK_SKEW_SECONDS)
        return error_set(error, "the token has expired");
    if (json_int(claims, "nbf", json_int(claims, "iat", 0)) > seconds + CLOCK_SKEW_SECONDS)
        return error_set(error, "the token is not valid yet; is this machine's clock right?");
    if (!email || !strings_contain(&settings->emails, email))
        return error_set(error, "the token's email is not oidc.email");
    if (!json_bool(claims, "email_verified", false))
        return error_set(error, "the token's email is not verified");
    return true;
}

static BIGNUM *number_of(struct arena *arena, const cJSON *key, const char *name)
{
    const char *text = text_or(json_string(key, name), "");
    struct bytes bytes = decode(arena, text, strlen(text));
    return bytes.length ? BN_bin2bn(bytes.data, (int)bytes.length, NULL) : NULL;
}

/* NULL unless the JSON Web Key is an RSA key. */
static EVP_PKEY *import_key(struct arena *arena, const cJSON *key)
{
    BIGNUM *modulus = number_of(arena, key, "n"), *exponent = number_of(arena, key, "e");
    OSSL_PARAM_BLD *builder = OSSL_PARAM_BLD_new();
    EVP_PKEY_CTX *context = EVP_PKEY_CTX_new_from_name(NULL, "RSA", NULL);
    CHECK(builder && context);

    OSSL_PARAM *parameters = NULL;
    if (modulus && exponent && OSSL_PARAM_BLD_push_BN(builder, OSSL_PKEY_PARAM_RSA_N, modulus) &&
        OSSL_PARAM_BLD_push_BN(builder, OSSL_PKEY_PARAM_RSA_E, exponent))
        parameters = OSSL_PARAM_BLD_to_param(builder);
    EVP_PKEY *imported = NULL;
    if (parameters && EVP_PKEY_fromdata_init(context) == 1)
        EVP_PKEY_fromdata(context, &imported, EVP_PKEY_PUBLIC_KEY, parameters);

    OSSL_PARAM_free(parameters);
    EVP_PKEY_CTX_free(context);
    OSSL_PARAM_BLD_free(builder);
    BN_free(exponent);
    BN_free(modulus);
    return imported;
}

static bool verify(struct arena *arena, const char *token, EVP_PKEY *key)
{
    const char *dot = strrchr(token, '.');
    if (!dot)
        return false;
    struct bytes signature = decode(arena, dot + 1, strlen(dot + 1));
    EVP_MD_CTX *context = EVP_MD_CTX_new();
    CHECK(context);
    bool good = EVP_DigestVerifyInit(context, NULL, EVP_sha256(), NULL, key) == 1 &&
                EVP_DigestVerify(context, signature.data, signature.length,
                                 (const unsigned char *)token, (size_t)(dot - token)) == 1;
    EVP_MD_CTX_free(context);
    return good;
}

bool oidc_is_signed_by(const struct http_request *request, const cJSON *key, struct error *error)
{
    EVP_PKEY *imported = import_key(request->arena, key);
    bool good;
    if (!imported || EVP_PKEY_get_bits(imported) < MIN_KEY_BITS)
        good = error_set(error, "the token's key is no RSA key of %d bits or more", MIN_KEY_BITS);
    else
        good = verify(request->arena, bearer_token(request), imported) ||
               error_set(error, "the token's signature is wrong");
    EVP_PKEY_free(imported);
    /* An error left in this thread's queue would be blamed on the next TLS connection. */
    ERR_clear_error();
    return good;
}
