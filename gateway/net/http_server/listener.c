/* Listening sockets, from addresses as users write them, and their certificates. */
#include "listener.h"

#include <errno.h>
#include <netdb.h>
#include <netinet/tcp.h>
#include <openssl/err.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "tfbell/gateway/http_server.h"

#define BACKLOG 4096
/* For TLS 1.2: forward secrecy and authenticated encryption, as TLS 1.3 always has. */
#define CIPHERS "ECDHE+AESGCM:ECDHE+CHACHA20"

struct address {
    char host[256]; /* empty for every interface */
    char port[6];
};

static bool is_port(const char *text)
{
    size_t digits = strspn(text, "0123456789");
    return digits > 0 && digits <= 5 && !text[digits] && strtol(text, NULL, 10) <= UINT16_MAX;
}

static bool parse(const char *text, struct address *address, struct error *error)
{
    const char *colon = strrchr(text, ':');
    if (!colon || !is_port(colon + 1) || strchr(text, '/'))
        return error_set(error, "\"%s\" is not HOST:PORT, [IPV6]:PORT or :PORT", text);

    size_t length = (size_t)(colon - text);
    bool bracketed = length > 2 && text[0] == '[' && colon[-1] == ']';
    if (bracketed)
        length -= 2;
    if (length >= sizeof address->host)
        return error_set(error, "the host name to listen on is too long");
    snprintf(address->host, sizeof address->host, "%.*s", (int)length, text + bracketed);
    snprintf(address->port, sizeof address->port, "%s", colon + 1);

    if (!bracketed && strchr(address->host, ':'))
        return error_set(error, "\"%s\" needs brackets around an IPv6 address: [::1]:8080", text);
    if (strpbrk(address->host, "[]@* \t"))
        return error_set(error, "\"%s\" is not HOST:PORT, [IPV6]:PORT or :PORT", text);
    return true;
}

bool http_server_address_is_valid(const char *address, struct error *error)
{
    return parse(address, &(struct address){0}, error);
}

static void set_option(int fd, int level, int name, int value)
{
    setsockopt(fd, level, name, &value, sizeof value);
}

static int listen_at(const struct addrinfo *at)
{
    int fd = socket(at->ai_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (fd < 0)
        return -1;
    set_option(fd, SOL_SOCKET, SO_REUSEADDR, 1);
    set_option(fd, IPPROTO_TCP, TCP_NODELAY, 1); /* accepted sockets inherit it */
    if (at->ai_family == AF_INET6)
        set_option(fd, IPPROTO_IPV6, IPV6_V6ONLY, 0);
    if (bind(fd, at->ai_addr, at->ai_addrlen) == 0 && listen(fd, BACKLOG) == 0)
        return fd;
    int cause = errno;
    close(fd);
    errno = cause;
    return -1;
}

/* Tries the preferred family first, and another address only if this machine lacks that one. */
static int listen_at_best(const struct addrinfo *choices, int preferred)
{
    for (int pass = 0; pass < 2; pass++) {
        for (const struct addrinfo *at = choices; at; at = at->ai_next) {
            if ((at->ai_family == preferred) != (pass == 0))
                continue;
            int fd = listen_at(at);
            if (fd >= 0 || (errno != EAFNOSUPPORT && errno != EADDRNOTAVAIL))
                return fd;
        }
    }
    return -1;
}

static const char *describe(int cause)
{
    switch (cause) {
    case EADDRINUSE:
        return "the address is already in use; is another tfbell running?";
    case EADDRNOTAVAIL:
        return "this machine has no such address";
    case EACCES:
        return "permission denied; a port below 1024 needs CAP_NET_BIND_SERVICE";
    default:
        return strerror(cause);
    }
}

int listener_open(const char *text, struct error *error)
{
    struct address address = {0};
    if (!parse(text, &address, error))
        return -1;
    const char *host = *address.host ? address.host : NULL;
    struct addrinfo hints = {.ai_flags = AI_PASSIVE | AI_NUMERICSERV, .ai_socktype = SOCK_STREAM};
    struct addrinfo *choices;
    int failure = getaddrinfo(host, address.port, &hints, &choices);
    if (failure) {
        error_set(error, "cannot listen on %s: %s", text, gai_strerror(failure));
        return -1;
    }
    /* IPv6's wildcard takes IPv4 too, while "localhost" means 127.0.0.1 to most clients. */
    int fd = listen_at_best(choices, host ? AF_INET : AF_INET6);
    if (fd < 0)
        error_set(error, "cannot listen on %s: %s", text, describe(errno));
    freeaddrinfo(choices);
    return fd;
}

struct listener_name listener_name(int fd)
{
    struct sockaddr_storage bound = {0};
    socklen_t size = sizeof bound;
    char host[INET6_ADDRSTRLEN] = "", port[6] = "";
    if (getsockname(fd, (struct sockaddr *)&bound, &size) == 0)
        getnameinfo((struct sockaddr *)&bound, size, host, sizeof host, port, sizeof port,
                    NI_NUMERICHOST | NI_NUMERICSERV);
    struct listener_name name;
    snprintf(name.text, sizeof name.text, strchr(host, ':') ? "[%s]:%s" : "%s:%s", host, port);
    return name;
}

static bool is_readable(const char *what, const char *path, struct error *error)
{
    return access(path, R_OK) == 0 ||
           error_set(error, "cannot read the TLS %s %s: %s", what, path, strerror(errno));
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
                         text_or(ERR_reason_error_string(ERR_peek_error()), "unreadable"));
    if (SSL_CTX_check_private_key(context) != 1)
        return error_set(error, "the TLS key %s does not match the certificate %s", key_file,
                         cert_file);
    return true;
}

SSL_CTX *listener_load_tls(const char *cert_file, const char *key_file, struct error *error)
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
