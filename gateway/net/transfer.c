/* libcurl as tfbell sets it up. Left alone it parses the system's CA bundle for each connection,
 * some 30 ms of CPU, and can only replace that bundle, not add to it; so it is handed one ready
 * OpenSSL store instead. */
#include "transfer.h"

#include <ctype.h>
#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/ssl.h>
#include <string.h>

#include "tfbell/base/encoding.h"
#include "tfbell/base/text.h"
#include "tfbell/base/timestamp.h"
#include "tfbell/gateway/file.h"

#define MAX_CA_FILE (4 << 20)
#define DEFAULT_TIMEOUT (30 * SECOND)

static bool curl_uses_openssl(void)
{
    return text_starts_with(curl_version_info(CURLVERSION_NOW)->ssl_version, "OpenSSL");
}

/* NULL unless there is at least one certificate, and none is damaged. */
static STACK_OF(X509) * parse_certificates(const struct buffer *pem)
{
    STACK_OF(X509) *certificates = sk_X509_new_null();
    BIO *input = BIO_new_mem_buf(buffer_text(pem), (int)pem->length);
    CHECK(certificates && input);
    for (X509 *certificate; (certificate = PEM_read_bio_X509_AUX(input, NULL, NULL, ""));)
        sk_X509_push(certificates, certificate);
    bool reached_end = ERR_GET_REASON(ERR_peek_last_error()) == PEM_R_NO_START_LINE;
    ERR_clear_error();
    BIO_free(input);
    if (reached_end && sk_X509_num(certificates) > 0)
        return certificates;
    sk_X509_pop_free(certificates, X509_free);
    return NULL;
}

static STACK_OF(X509) * read_certificates(const char *path, struct error *error)
{
    struct buffer bytes = {0}, decoded = {0};
    STACK_OF(X509) *certificates = NULL;
    if (file_read(path, MAX_CA_FILE, &bytes, error)) {
        encoding_to_utf8(&decoded, bytes.data, bytes.length);
        certificates = parse_certificates(&decoded);
        if (!certificates)
            error_set(error, "%s holds no certificate in PEM form, or a damaged one", path);
    }
    buffer_free(&decoded);
    buffer_free(&bytes);
    return certificates;
}

bool trust_load(struct trust *trust, const char *ca_file, struct error *error)
{
    if (!ca_file && !trust->extra)
        return true;
    if (!curl_uses_openssl())
        return error_set(error, "ca_file needs a libcurl that was built with OpenSSL");
    STACK_OF(X509) *extra = ca_file ? read_certificates(ca_file, error) : NULL;
    if (ca_file && !extra)
        return false;
    trust_free(trust);
    trust->extra = extra;
    return true;
}

static X509_STORE *store_of(struct trust *trust)
{
    if (trust->store)
        return trust->store;
    trust->store = X509_STORE_new();
    CHECK(trust->store);
    X509_STORE_set_default_paths(trust->store);
    /* As in curl, an intermediate certificate is enough to trust what it signed. */
    X509_STORE_set_flags(trust->store, X509_V_FLAG_PARTIAL_CHAIN);
    for (int i = 0; i < sk_X509_num(trust->extra); i++)
        X509_STORE_add_cert(trust->store, sk_X509_value(trust->extra, i));
    return trust->store;
}

struct trust trust_share(struct trust *trust)
{
    X509_STORE_up_ref(store_of(trust));
    return (struct trust){.store = trust->store};
}

void trust_free(struct trust *trust)
{
    sk_X509_pop_free(trust->extra, X509_free);
    X509_STORE_free(trust->store);
    *trust = (struct trust){0};
}

static CURLcode on_tls_context(CURL *easy, void *context, void *trust)
{
    (void)easy;
    SSL_CTX_set1_verify_cert_store(context, store_of(trust));
    return CURLE_OK;
}

static void set_trust(CURL *easy, struct trust *trust)
{
    if (!curl_uses_openssl())
        return;
    curl_easy_setopt(easy, CURLOPT_CAINFO, NULL);
    curl_easy_setopt(easy, CURLOPT_CAPATH, NULL);
    curl_easy_setopt(easy, CURLOPT_SSL_CTX_FUNCTION, on_tls_context);
    curl_easy_setopt(easy, CURLOPT_SSL_CTX_DATA, trust);
    /* A resumed session is not verified again, so it would outlive the trust in its CA. */
    curl_easy_setopt(easy, CURLOPT_SSL_SESSIONID_CACHE, 0L);
}

CURL *transfer_new(enum transfer_protocol protocol, struct trust *trust, char *detail)
{
    CURL *easy = curl_easy_init();
    CHECK(easy);
#if CURL_AT_LEAST_VERSION(7, 85, 0)
    curl_easy_setopt(easy, CURLOPT_PROTOCOLS_STR,
                     protocol == TRANSFER_HTTP ? "http,https" : "smtp,smtps");
#else
    curl_easy_setopt(easy, CURLOPT_PROTOCOLS,
                     protocol == TRANSFER_HTTP ? (long)(CURLPROTO_HTTP | CURLPROTO_HTTPS)
                                               : (long)(CURLPROTO_SMTP | CURLPROTO_SMTPS));
#endif
#if CURL_AT_LEAST_VERSION(7, 87, 0)
    /* Without this, giving up on a transfer waits for its DNS lookup. */
    curl_easy_setopt(easy, CURLOPT_QUICK_EXIT, 1L);
#endif
    curl_easy_setopt(easy, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(easy, CURLOPT_ERRORBUFFER, detail);
    curl_easy_setopt(easy, CURLOPT_SSLVERSION, (long)CURL_SSLVERSION_TLSv1_2);
    set_trust(easy, trust);
    return easy;
}

long transfer_bound_timeout(int64_t timeout)
{
    return (long)(timeout <= 0 ? DEFAULT_TIMEOUT : timeout < DAY ? timeout : DAY);
}

int transfer_status(CURL *easy)
{
    long status = 0;
    curl_easy_getinfo(easy, CURLINFO_RESPONSE_CODE, &status);
    return (int)status;
}

const char *transfer_error(struct arena *arena, CURLcode code, const char *detail)
{
    /* About a URL or a proxy that it cannot parse, libcurl quotes the text, password and all. */
    bool may_quote = code == CURLE_URL_MALFORMAT || code == CURLE_UNSUPPORTED_PROTOCOL ||
                     strstr(detail, "://") || strchr(detail, '@');
    if (may_quote || !*detail)
        return curl_easy_strerror(code);
    return text_one_line(arena, transfer_text(arena, detail, strlen(detail)));
}

char *transfer_text(struct arena *arena, const char *bytes, size_t length)
{
    for (; length > 0 && isspace((unsigned char)*bytes); length--)
        bytes++;
    while (length > 0 && isspace((unsigned char)bytes[length - 1]))
        length--;
    return text_from_bytes(arena, bytes, length);
}

struct curl_slist *transfer_list_add(struct curl_slist *list, const char *text)
{
    list = curl_slist_append(list, text);
    CHECK(list);
    return list;
}

const char *transfer_url_part(struct arena *arena, const char *url, const char *location,
                              CURLUPart which, unsigned flags)
{
    CURLU *parsed = curl_url();
    CHECK(parsed);
    char *part = NULL;
    if (curl_url_set(parsed, CURLUPART_URL, url, 0) == CURLUE_OK &&
        (!location || curl_url_set(parsed, CURLUPART_URL, location, 0) == CURLUE_OK))
        curl_url_get(parsed, which, &part, flags);
    curl_url_cleanup(parsed);
    arena_defer(arena, curl_free, part);
    return part;
}
