/* hiredis is only the codec here: its own connections block on DNS, and before 1.0 lack TLS. */
#include "redis_link.h"

#include <arpa/inet.h>
#include <errno.h>
#include <netinet/tcp.h>
#include <openssl/err.h>
#include <openssl/x509v3.h>
#include <poll.h>
#include <string.h>
#include <unistd.h>

#include "redis_resolver.h"
#include "tfbell/gateway/log.h"

#define READ_SIZE 32768

SSL_CTX *redis_tls_new(const char *ca_file, struct error *error)
{
    SSL_CTX *tls = SSL_CTX_new(TLS_client_method());
    CHECK(tls);
    SSL_CTX_set_min_proto_version(tls, TLS1_2_VERSION);
    SSL_CTX_set_verify(tls, SSL_VERIFY_PEER, NULL);
    SSL_CTX_set_default_verify_paths(tls);
    errno = 0;
    if (ca_file && SSL_CTX_load_verify_locations(tls, ca_file, NULL) != 1) {
        error_set(error, "cannot use ca_file %s: %s", ca_file,
                  errno ? strerror(errno) : "it holds no PEM certificate");
        ERR_clear_error();
        SSL_CTX_free(tls);
        return NULL;
    }
    return tls;
}

void redis_link_close(struct redis_link *link)
{
    if (link->stream) {
        BIO_free_all(link->stream);
        redisReaderFree(link->reader);
    }
    link->stream = NULL;
}

void redis_link_free(struct redis_link *link)
{
    redis_link_close(link);
    redis_abandon_lookups(&link->lookups);
}

bool redis_link_is_open(const struct redis_link *link)
{
    return link->stream &&
           poll(&(struct pollfd){(int)BIO_get_fd(link->stream, NULL), POLLRDHUP, 0}, 1, 0) == 0;
}

/* Closes the link, and puts the server's name before `error`. */
static bool give_up(struct redis_link *link, struct error *error)
{
    redis_link_close(link);
    return error_prefix(error, "%s", redis_endpoint_format(&link->endpoint).text);
}

/* After a read, a write or a handshake that got nowhere. A socket with a timeout is interrupted
 * when this process is stopped and continued, which is no fault of the server's. */
static bool may_try_again(struct redis_link *link, struct error *error)
{
    int code = errno;
    unsigned long tls_code = ERR_peek_error();
    ERR_clear_error();
    if (code == EINTR)
        return true;
    link->timeouts += code == EAGAIN;
    if (code == EAGAIN)
        error_set(error, "no answer within a second");
    else if (ERR_GET_LIB(tls_code) == ERR_LIB_SSL)
        error_set(error, "TLS: %s", ERR_reason_error_string(tls_code));
    else
        error_set(error, "%s", code ? strerror(code) : "the server closed the connection");
    return false;
}

static bool write_all(struct redis_link *link, const char *bytes, size_t length,
                      struct error *error)
{
    for (size_t written = 0; length > 0; bytes += written, length -= written) {
        errno = 0;
        written = 0;
        if (!BIO_write_ex(link->stream, bytes, length, &written) && !may_try_again(link, error))
            return false;
    }
    return true;
}

static redisReply *read_reply(struct redis_link *link, struct error *error)
{
    void *reply = NULL;
    while (redisReaderGetReply(link->reader, &reply) == REDIS_OK && !reply) {
        char bytes[READ_SIZE];
        errno = 0;
        int length = BIO_read(link->stream, bytes, sizeof bytes);
        if (length > 0)
            redisReaderFeed(link->reader, bytes, (size_t)length);
        else if (!may_try_again(link, error))
            return NULL;
    }
    if (!reply)
        error_set(error, "the answer is not in Redis's protocol: %s", link->reader->errstr);
    return reply;
}

redisReply *redis_link_call(struct redis_link *link, struct error *error, size_t count,
                            const char **words, const size_t *lengths)
{
    char *bytes = NULL;
    long long length = redisFormatCommandArgv(&bytes, (int)count, words, lengths);
    CHECK(length > 0);
    redisReply *reply =
        write_all(link, bytes, (size_t)length, error) ? read_reply(link, error) : NULL;
    redisFreeCommand(bytes);
    if (!reply)
        give_up(link, error);
    return reply;
}

/* The socket, or -1. */
static int connect_to(const struct addrinfo *address)
{
    int fd = socket(address->ai_family, SOCK_STREAM | SOCK_CLOEXEC, 0), on = 1;
    struct timeval second = {.tv_sec = 1};
    setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &second, sizeof second);
    setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &second, sizeof second);
    setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
    if (fd < 0 || connect(fd, address->ai_addr, address->ai_addrlen) == 0)
        return fd;
    int code = errno;
    close(fd);
    errno = code;
    return -1;
}

static bool open_socket(struct redis_link *link, struct error *error)
{
    struct addrinfo *found =
        redis_resolve(&link->lookups, link->endpoint.host, link->endpoint.port, error);
    if (!found)
        return false;
    const struct addrinfo *at = found;
    for (size_t i = 0; i < link->timeouts; i++)
        at = at->ai_next ? at->ai_next : found;
    const struct addrinfo *first = at;
    int fd;
    while ((fd = connect_to(at)) < 0 && errno != EINPROGRESS &&
           (at = at->ai_next ? at->ai_next : found) != first)
        continue;
    int code = errno;
    freeaddrinfo(found);
    link->timeouts += fd < 0 && code == EINPROGRESS;
    if (fd < 0)
        return code == EINPROGRESS ? error_set(error, "no answer within a second")
                                   : error_set(error, "cannot connect: %s", strerror(code));
    link->stream = BIO_new_socket(fd, BIO_CLOSE);
    link->reader = redisReaderCreate();
    CHECK(link->stream && link->reader);
    return true;
}

static bool is_numeric(const char *host)
{
    struct in6_addr binary;
    return inet_pton(AF_INET, host, &binary) == 1 || inet_pton(AF_INET6, host, &binary) == 1;
}

static bool certifies(X509 *certificate, const char *host)
{
    if (is_numeric(host))
        return X509_check_ip_asc(certificate, host, 0) == 1;
    return *host &&
           X509_check_host(certificate, host, 0, X509_CHECK_FLAG_NO_PARTIAL_WILDCARDS, NULL) == 1;
}

static bool shake_hands(struct redis_link *link, const char *other_host, struct error *error)
{
    SSL *ssl = NULL;
    link->stream = BIO_push(BIO_new_ssl(link->tls, 1), link->stream);
    BIO_get_ssl(link->stream, &ssl);
    CHECK(ssl);
    const char *name = is_numeric(link->endpoint.host) ? other_host : link->endpoint.host;
    if (*name && !is_numeric(name))
        SSL_set_tlsext_host_name(ssl, name);
    for (errno = 0; SSL_connect(ssl) != 1; errno = 0) {
        if (may_try_again(link, error))
            continue;
        long verdict = SSL_get_verify_result(ssl);
        return verdict != X509_V_OK && error_set(error, "TLS: the certificate is not trusted: %s",
                                                 X509_verify_cert_error_string(verdict));
    }
    /* OpenSSL has verified the chain, but it cannot be told to take either of two hosts. */
    X509 *certificate = SSL_get0_peer_certificate(ssl);
    return (certificate &&
            (certifies(certificate, link->endpoint.host) || certifies(certificate, other_host))) ||
           error_set(error, "TLS: the certificate is not for this host name");
}

static bool is_accepted(struct redis_link *link, redisReply *reply, const char *refusal,
                        struct error *error)
{
    bool accepted = reply && reply->type != REDIS_REPLY_ERROR;
    if (reply && !accepted) {
        /* The words of a server that does not know AUTH quote the password. */
        error_set(error, "%s: %s", refusal,
                  strstr(reply->str, "unknown command") ? "the server does not know the command"
                                                        : reply->str);
        give_up(link, error);
    }
    freeReplyObject(reply);
    return accepted;
}

bool redis_link_open(struct redis_link *link, const struct redis_endpoint *endpoint,
                     const struct redis_address *login, struct error *error)
{
    redis_link_close(link);
    link->endpoint = *endpoint;
    if (!open_socket(link, error) ||
        (login->tls && !shake_hands(link, login->endpoint.host, error)))
        return give_up(link, error);

    const char *password = login->password ? login->password : "";
    if ((login->user || login->password) &&
        !is_accepted(link,
                     login->user ? REDIS_LINK_CALL(link, error, "AUTH", login->user, password)
                                 : REDIS_LINK_CALL(link, error, "AUTH", password),
                     "the password was refused", error))
        return false;
    char refusal[40];
    snprintf(refusal, sizeof refusal, "cannot select database %d", login->database);
    return login->database == 0 ||
           is_accepted(link,
                       REDIS_LINK_CALL(link, error, "SELECT", log_number(login->database).text),
                       refusal, error);
}
