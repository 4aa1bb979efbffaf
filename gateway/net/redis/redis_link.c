/* hiredis is only the codec here: its own connections block on DNS, and before 1.0 lack TLS. */
#include "redis_link.h"

#include <errno.h>
#include <event2/buffer.h>
#include <event2/bufferevent.h>
#include <event2/bufferevent_ssl.h>
#include <event2/event.h>
#include <netdb.h>
#include <netinet/tcp.h>
#include <openssl/err.h>
#include <openssl/x509v3.h>
#include <stdlib.h>
#include <string.h>

#include "tfbell/gateway/clock.h"
#include "tfbell/gateway/log.h"

/* Silence is counted in ticks, not read off a clock: however long our own loop stalls, that is one
 * tick, and the server is not blamed for it. */
#define TICK 100
#define SILENT_TICKS (SECOND / TICK)

#define READ_SIZE 32768
#define MAX_SINGLE_WRITE (1 << 20)

enum stage {
    RESOLVING,
    CONNECTING,
    LOGGING_IN,
    READY,
    BROKEN,
};

struct redis_link {
    struct redis_network *network;
    struct redis_endpoint endpoint;
    const struct redis_address *login;
    struct redis_link_handler handler;
    enum stage stage;
    struct error cause; /* once BROKEN */

    struct redis_question question;
    struct redis_addresses addresses;
    size_t addresses_tried;

    struct bufferevent *socket;
    redisReader *reader;
    struct evbuffer *held; /* commands that wait for the login */
    size_t login_replies_owed;
    size_t replies_owed;
    redisReply *in_hand; /* while the handler has it */

    struct event *timer;
    int silent_ticks;
    size_t unsent; /* at the last tick */

    bool reading, closed; /* closed by a handler while reading: freed afterwards */
};

static const char *tls_reason(unsigned long code)
{
    const char *reason = ERR_reason_error_string(code);
    ERR_clear_error();
    return reason ? reason : "the connection was closed";
}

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

/* The handler hears of it from the timer, and so never from within a call. */
static void PRINTF_LIKE(2, 3) fail(struct redis_link *link, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(link->cause.text, sizeof link->cause.text, format, arguments);
    va_end(arguments);
    error_prefix(&link->cause, "%s", redis_endpoint_format(&link->endpoint).text);
    link->stage = BROKEN;
    if (link->socket)
        bufferevent_setcb(link->socket, NULL, NULL, NULL, NULL);
    clock_arm(link->timer, 0);
}

static void on_tick(evutil_socket_t unused, short what, void *context)
{
    (void)unused, (void)what;
    struct redis_link *link = context;
    if (link->stage == BROKEN) {
        struct error cause = link->cause;
        link->handler.failed(cause.text, link->handler.context);
        return;
    }
    if (link->replies_owed == 0)
        return;
    size_t unsent = link->socket ? evbuffer_get_length(bufferevent_get_output(link->socket)) : 0;
    link->silent_ticks = unsent < link->unsent ? 0 : link->silent_ticks + 1;
    link->unsent = unsent;
    if (link->silent_ticks < SILENT_TICKS) {
        clock_arm(link->timer, TICK);
        return;
    }
    link->network->timeouts++;
    fail(link, "no answer%s within a second", link->stage == RESOLVING ? " from DNS" : "");
}

static void write_command(struct redis_link *link, bool hold, size_t count, const char **words,
                          const size_t *lengths)
{
    char *bytes = NULL;
    long long length = redisFormatCommandArgv(&bytes, (int)count, words, lengths);
    CHECK(length > 0);
    struct evbuffer *out = hold ? link->held : bufferevent_get_output(link->socket);
    /* Writing at once lets Redis work while the rest of this turn of the loop runs. An error will
     * come up again when the bufferevent tries. */
    ssize_t sent = 0;
    if (!hold && !link->login->tls && evbuffer_get_length(out) == 0)
        sent = send(bufferevent_getfd(link->socket), bytes, (size_t)length, MSG_NOSIGNAL);
    if (sent < 0)
        sent = 0;
    if (sent < length)
        evbuffer_add(out, bytes + sent, (size_t)(length - sent));
    redisFreeCommand(bytes);
}

void redis_link_send(struct redis_link *link, size_t count, const char **words,
                     const size_t *lengths)
{
    if (link->stage == BROKEN)
        return;
    write_command(link, link->stage != READY, count, words, lengths);
    if (link->replies_owed++ == 0) {
        link->silent_ticks = 0;
        clock_arm(link->timer, TICK);
    }
}

/* ---- Logging in. Commands wait for it, lest they run as another user or in another database. */

static void become_ready(struct redis_link *link)
{
    link->stage = READY;
    bufferevent_write_buffer(link->socket, link->held);
}

static void log_in(struct redis_link *link)
{
    const struct redis_address *login = link->login;
    link->stage = LOGGING_IN;
    if (login->user || login->password) {
        const char *words[3] = {"AUTH"};
        size_t count = 1;
        if (login->user)
            words[count++] = login->user;
        words[count++] = login->password ? login->password : "";
        write_command(link, false, count, words, NULL);
        link->login_replies_owed++;
    }
    if (login->database != 0) {
        struct log_number database = log_number(login->database);
        write_command(link, false, 2, (const char *[]){"SELECT", database.text}, NULL);
        link->login_replies_owed++;
    }
    if (link->login_replies_owed == 0)
        become_ready(link);
}

static void on_login_reply(struct redis_link *link, const redisReply *reply)
{
    link->login_replies_owed--;
    if (reply->type != REDIS_REPLY_ERROR) {
        if (link->login_replies_owed == 0)
            become_ready(link);
    } else if (link->login->database != 0 && link->login_replies_owed == 0) {
        fail(link, "cannot select database %d: %s", link->login->database, reply->str);
    } else if (strstr(reply->str, "unknown command")) {
        fail(link, "the server does not know AUTH"); /* its own words quote the password */
    } else {
        fail(link, "the password was refused: %s", reply->str);
    }
}

/* ---- Reading. */

static void feed_reader(struct redis_link *link)
{
    char bytes[READ_SIZE];
    ssize_t length;
    while ((length = (ssize_t)bufferevent_read(link->socket, bytes, sizeof bytes)) > 0)
        redisReaderFeed(link->reader, bytes, (size_t)length);
    if (link->login->tls)
        return;
    /* libevent reads only 4 KB a turn, which would spread a large reply over many busy turns. */
    for (size_t total = 0; total < MAX_SINGLE_WRITE; total += (size_t)length) {
        length = recv(bufferevent_getfd(link->socket), bytes, sizeof bytes, 0);
        if (length <= 0)
            break;
        redisReaderFeed(link->reader, bytes, (size_t)length);
    }
}

redisReply *redis_link_keep_reply(struct redis_link *link)
{
    redisReply *reply = link->in_hand;
    link->in_hand = NULL;
    return reply;
}

static bool take_reply(struct redis_link *link)
{
    void *taken = NULL;
    if (redisReaderGetReply(link->reader, &taken) != REDIS_OK)
        fail(link, "the answer is not in Redis's protocol: %s", link->reader->errstr);
    if (!taken)
        return false;
    link->in_hand = taken;
    if (link->stage == LOGGING_IN) {
        on_login_reply(link, taken);
    } else if (link->replies_owed == 0) {
        fail(link, "an answer came that nothing asked for");
    } else {
        link->replies_owed--;
        link->handler.reply(taken, link->handler.context);
    }
    freeReplyObject(redis_link_keep_reply(link));
    return true;
}

static void on_readable(struct bufferevent *socket, void *context)
{
    (void)socket;
    struct redis_link *link = context;
    link->silent_ticks = 0;
    feed_reader(link);
    link->reading = true;
    while (!link->closed && link->stage != BROKEN && take_reply(link))
        continue;
    link->reading = false;
    if (link->closed)
        redis_link_close(link);
}

/* ---- Connecting. */

static bool certifies(X509 *certificate, const char *host)
{
    if (redis_host_is_numeric(host))
        return X509_check_ip_asc(certificate, host, 0) == 1;
    return *host &&
           X509_check_host(certificate, host, 0, X509_CHECK_FLAG_NO_PARTIAL_WILDCARDS, NULL) == 1;
}

/* OpenSSL has verified the chain by now, but it cannot be told to take either of two hosts. */
static bool peer_is_meant(struct redis_link *link)
{
    X509 *certificate = SSL_get_peer_certificate(bufferevent_openssl_get_ssl(link->socket));
    bool meant = certificate && (certifies(certificate, link->endpoint.host) ||
                                 certifies(certificate, link->login->endpoint.host));
    X509_free(certificate);
    return meant;
}

static void on_connected(struct redis_link *link)
{
    int on = 1;
    setsockopt(bufferevent_getfd(link->socket), IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
    link->silent_ticks = 0;
    if (link->login->tls && !peer_is_meant(link))
        fail(link, "TLS: the certificate is not for this host name");
    else
        log_in(link);
}

static void connect_next(struct redis_link *link, const char *last_failure);

static void on_event(struct bufferevent *socket, short what, void *context)
{
    struct redis_link *link = context;
    int code = what & BEV_EVENT_ERROR ? errno : 0;
    if (what & BEV_EVENT_CONNECTED) {
        on_connected(link);
        return;
    }
    const char *reason = code ? strerror(code) : "the server closed the connection";
    SSL *ssl = link->login->tls ? bufferevent_openssl_get_ssl(socket) : NULL;
    unsigned long tls_code = ssl ? bufferevent_get_openssl_error(socket) : 0;
    if (ssl && SSL_get_verify_result(ssl) != X509_V_OK)
        fail(link, "TLS: the certificate is not trusted: %s",
             X509_verify_cert_error_string(SSL_get_verify_result(ssl)));
    else if (ERR_GET_LIB(tls_code) == ERR_LIB_SSL)
        fail(link, "TLS: %s", tls_reason(tls_code));
    else if (link->stage == CONNECTING)
        connect_next(link, reason);
    else
        fail(link, "%s", reason);
}

static struct bufferevent *new_socket(struct redis_link *link)
{
    struct redis_network *network = link->network;
    /* Callbacks are not deferred: one that is pending when the loop ends leaks the socket. */
    int options = BEV_OPT_CLOSE_ON_FREE;
    if (!link->login->tls)
        return bufferevent_socket_new(network->base, -1, options);
    SSL *ssl = SSL_new(network->tls);
    CHECK(ssl);
    const char *name = link->endpoint.host;
    if (redis_host_is_numeric(name))
        name = link->login->endpoint.host;
    if (*name && !redis_host_is_numeric(name))
        SSL_set_tlsext_host_name(ssl, name);
    return bufferevent_openssl_socket_new(network->base, -1, ssl, BUFFEREVENT_SSL_CONNECTING,
                                          options);
}

static bool start_connecting(struct redis_link *link, const char *numeric_host)
{
    struct addrinfo hints = {.ai_flags = AI_NUMERICHOST | AI_NUMERICSERV}, *address = NULL;
    if (getaddrinfo(numeric_host, log_number(link->endpoint.port).text, &hints, &address) != 0)
        return false;
    if (link->socket)
        bufferevent_free(link->socket);
    link->socket = new_socket(link);
    CHECK(link->socket);
    bufferevent_set_max_single_write(link->socket, MAX_SINGLE_WRITE);
    int status =
        bufferevent_socket_connect(link->socket, address->ai_addr, (int)address->ai_addrlen);
    freeaddrinfo(address);
    if (status != 0)
        return false;
    bufferevent_setcb(link->socket, on_readable, NULL, on_event, link);
    bufferevent_enable(link->socket, EV_READ | EV_WRITE);
    return true;
}

static void connect_next(struct redis_link *link, const char *last_failure)
{
    while (link->addresses_tried < link->addresses.count) {
        size_t index = (link->network->timeouts + link->addresses_tried++) % link->addresses.count;
        if (start_connecting(link, link->addresses.items[index]))
            return;
        last_failure = strerror(errno);
    }
    fail(link, "cannot connect: %s", last_failure);
}

static void on_resolved(const struct redis_addresses *addresses, void *context)
{
    struct redis_link *link = context;
    if (link->stage == BROKEN)
        return;
    link->addresses = *addresses;
    link->stage = CONNECTING;
    link->silent_ticks = 0;
    connect_next(link, addresses->error);
}

struct redis_link *redis_link_open(struct redis_network *network,
                                   const struct redis_endpoint *endpoint,
                                   const struct redis_address *login,
                                   struct redis_link_handler handler)
{
    struct redis_link *link = xmalloc(sizeof *link);
    *link = (struct redis_link){
        .network = network,
        .endpoint = *endpoint,
        .login = login,
        .handler = handler,
        .question = {.answer = on_resolved, .context = link},
        .reader = redisReaderCreate(),
        .held = evbuffer_new(),
        .timer = evtimer_new(network->base, on_tick, link),
    };
    CHECK(link->reader && link->held && link->timer);
    redis_resolver_ask(network->resolver, endpoint->host, &link->question);
    return link;
}

void redis_link_close(struct redis_link *link)
{
    if (!link)
        return;
    link->closed = true;
    if (link->reading)
        return;
    redis_resolver_withdraw(&link->question);
    if (link->socket)
        bufferevent_free(link->socket);
    redisReaderFree(link->reader);
    evbuffer_free(link->held);
    event_free(link->timer);
    free(link);
}
