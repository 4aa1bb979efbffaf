/* The listener's side of TLS. */
#include "server_tls.h"

#include <errno.h>
#include <openssl/err.h>
#include <string.h>
#include <unistd.h>

/* For TLS 1.2: forward secrecy and authenticated encryption, as TLS 1.3 always has. */
#define CIPHERS "ECDHE+AESGCM:ECDHE+CHACHA20"

static bool is_readable(const char *what, const char *path, struct error *error)
{
    return access(path, R_OK) == 0 ||
           error_set(error, "cannot read the TLS %s %s: %s", what, path, strerror(errno));
}

static const char *first_cause(void)
{
    const char *cause = ERR_reason_error_string(ERR_peek_error());
    return cause ? cause : "unreadable";
}

static bool use_files(SSL_CTX *context, const char *cert_file, const char *key_file,
                      struct error *error)
{
    if (!cert_file || !key_file)
        return error_set(error, "TLS needs both a certificate and a key");
    if (!is_readable("certificate", cert_file, error) || !is_readable("key", key_file, error))
        return false;
    /* The key goes first: then a mismatch shows in the last check, and not as a bad key. */
    if (SSL_CTX_use_PrivateKey_file(context, key_file, SSL_FILETYPE_PEM) != 1)
        return error_set(error, "%s is not a TLS key in PEM form without a passphrase", key_file);
    if (SSL_CTX_use_certificate_chain_file(context, cert_file) != 1)
        return error_set(error, "%s is not a usable TLS certificate in PEM form (%s)", cert_file,
                         first_cause());
    if (SSL_CTX_check_private_key(context) != 1)
        return error_set(error, "the TLS key %s does not match the certificate %s", key_file,
                         cert_file);
    return true;
}

SSL_CTX *server_tls_load(const char *cert_file, const char *key_file, struct error *error)
{
    SSL_CTX *context = SSL_CTX_new(TLS_server_method());
    CHECK(context);
    ERR_clear_error();
    SSL_CTX_set_min_proto_version(context, TLS1_2_VERSION);
    SSL_CTX_set_cipher_list(context, CIPHERS);
    SSL_CTX_set_options(context, SSL_OP_NO_RENEGOTIATION);
    /* Both keep memory down: tickets need no cache, and an idle connection needs no buffers. */
    SSL_CTX_set_session_cache_mode(context, SSL_SESS_CACHE_OFF);
    SSL_CTX_set_mode(context, SSL_MODE_RELEASE_BUFFERS);
    /* An empty passphrase, or OpenSSL would ask for one on the terminal. */
    SSL_CTX_set_default_passwd_cb_userdata(context, "");

    bool loaded = use_files(context, cert_file, key_file, error);
    ERR_clear_error();
    if (loaded)
        return context;
    SSL_CTX_free(context);
    return NULL;
}
