/* SMTP on worker threads. libcurl's result says little: it reports success when some recipients
 * were refused, and the same code for "later" and "never". So the verdict is read from the
 * server's replies, which libcurl passes on as headers. */
#include "tfbell/gateway/mailer.h"

#include <arpa/inet.h>
#include <ifaddrs.h>
#include <net/if.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "oauth.h"
#include "tfbell/gateway/clock.h"
#include "tfbell/gateway/worker.h"
#include "transfer.h"

#define MAX_THREADS 512
#define MAX_REPLY_TEXT 300
/* Once the mail is taken, the answer to QUIT is not worth much of a wait. */
#define QUIT_PATIENCE 500

#define SMTP_CLOSING 221
#define SMTP_AUTHENTICATED 235

struct mailer {
    struct worker_pool *threads;
    struct trust trust;
    struct oauth_cache tokens;
    char own_name[256]; /* for EHLO */
    atomic_bool stopping;
};

/* What the server's next reply answers. */
enum stage {
    STAGE_OPENING, /* the greeting, EHLO, STARTTLS or AUTH */
    STAGE_SENDER,
    STAGE_RECIPIENT,
    STAGE_DATA,
    STAGE_MESSAGE,
    STAGE_OVER,
};

/* A worker thread has this struct to itself until the mail is sent. */
struct mail_task {
    struct mailer *mailer;
    struct arena *arena;
    struct mail mail;
    struct trust trust;
    const char *token; /* if it logs in by OAuth */
    int64_t deadline;

    enum stage stage;
    size_t recipient;
    bool authenticated;
    struct buffer words; /* of the reply that is arriving */

    struct mail_reply reply;
    mail_done *done;
    void *context;
};

static const char *copy_words(struct mail_task *sending)
{
    const char *words = transfer_text(sending->arena, sending->words.data, sending->words.length);
    return text_shorten(sending->arena, text_one_line(sending->arena, words), MAX_REPLY_TEXT);
}

static void decide(struct mail_task *sending, int code, const char *text)
{
    sending->reply.code = code;
    sending->reply.text = text;
    sending->stage = STAGE_OVER;
    sending->deadline = clock_elapsed() + QUIT_PATIENCE;
}

static void judge_recipient(struct mail_task *sending, int code)
{
    struct mail_reply *reply = &sending->reply;
    const struct strings *recipients = &sending->mail.recipients;
    const char *recipient = recipients->items[sending->recipient++];
    if (code / 100 != 2)
        *ARRAY_ADD(sending->arena, &reply->refused) =
            (struct mail_refusal){recipient, code, copy_words(sending)};
    if (sending->recipient < recipients->count)
        return;
    sending->stage = STAGE_DATA;
    if (reply->refused.count < recipients->count)
        return;

    /* All were refused. The mildest refusal decides, since a 4xx is worth another try. */
    const struct mail_refusal *mildest = &reply->refused.items[0];
    for (size_t i = 1; i < reply->refused.count; i++)
        if (reply->refused.items[i].code < mildest->code)
            mildest = &reply->refused.items[i];
    decide(sending, mildest->code, mildest->text);
}

static void judge_opening(struct mail_task *sending, int code)
{
    sending->authenticated |= code == SMTP_AUTHENTICATED;
    /* A refusal here stands only if nothing follows it: HELO may work where EHLO did not. */
    bool refused = code >= 400;
    if (refused && sending->reply.code)
        return;
    sending->reply.code = refused ? code : 0;
    sending->reply.text = refused ? copy_words(sending) : NULL;
}

static void judge(struct mail_task *sending, int code)
{
    if (sending->stage == STAGE_OVER || code == SMTP_CLOSING)
        return;
    if (sending->stage == STAGE_OPENING) {
        judge_opening(sending, code);
    } else if (sending->stage == STAGE_RECIPIENT) {
        judge_recipient(sending, code);
    } else if (code >= 400 || sending->stage == STAGE_MESSAGE) {
        sending->reply.accepted = code / 100 == 2;
        decide(sending, code, copy_words(sending));
    } else {
        sending->stage = sending->stage == STAGE_SENDER ? STAGE_RECIPIENT : STAGE_MESSAGE;
    }
}

/* "250-more follows" or "250 the last line". */
static size_t on_reply_line(char *line, size_t size, size_t length, void *context)
{
    (void)size;
    struct mail_task *sending = context;
    char digits[4] = "";
    if (length >= sizeof digits)
        memcpy(digits, line, 3);
    if (strspn(digits, "0123456789") != 3)
        return length;
    if (sending->words.length <= MAX_REPLY_TEXT)
        buffer_add_bytes(&sending->words, line + 4, length - 4);
    if (line[3] != '-') {
        judge(sending, (int)strtol(digits, NULL, 10));
        buffer_truncate(&sending->words, 0);
    }
    return length;
}

/* Runs between the opening and MAIL FROM. Offered no AUTH, libcurl would go on without it. */
static int on_opened(void *context, char *server, char *local, int server_port, int local_port)
{
    (void)server, (void)local, (void)server_port, (void)local_port;
    struct mail_task *sending = context;
    if (sending->mail.username && !sending->authenticated) {
        decide(sending, 0,
               sending->mail.require_tls
                   ? "a username is set, but the server offers no AUTH"
                   : "a username is set, but the server offers no AUTH; it may need TLS first");
        return CURL_PREREQFUNC_ABORT;
    }
    sending->stage = STAGE_SENDER;
    return CURL_PREREQFUNC_OK;
}

/* Called about once a second, also in the waits that libcurl's timeout does not cover. */
static int on_progress(void *context, curl_off_t a, curl_off_t b, curl_off_t c, curl_off_t d)
{
    (void)a, (void)b, (void)c, (void)d;
    const struct mail_task *sending = context;
    return sending->mailer->stopping || clock_elapsed() >= sending->deadline;
}

static const char *describe_failure(const struct mail_task *sending, CURLcode result,
                                    const char *detail)
{
    if (sending->mailer->stopping)
        return "cut short by shutdown";
    if (result == CURLE_USE_SSL_FAILED)
        return "TLS is required, but the server does not offer STARTTLS";
    if (result == CURLE_LOGIN_DENIED && sending->token)
        return "the server refuses the token, or does not offer AUTH XOAUTH2";
    if (result == CURLE_LOGIN_DENIED)
        return "the server offers neither AUTH PLAIN nor AUTH LOGIN";
    if (result != CURLE_ABORTED_BY_CALLBACK && result != CURLE_OPERATION_TIMEDOUT)
        return transfer_error(sending->arena, result ? result : CURLE_WEIRD_SERVER_REPLY, detail);
    if (sending->stage == STAGE_MESSAGE)
        return "timed out waiting for the server to confirm the message";
    return "timed out waiting for the server";
}

/* libcurl greets with the URL's path, or else with the host's name cut at its first dot. */
static const char *url_with_name(const struct mail_task *sending)
{
    const char *url = sending->mail.url;
    if (!text_equal(transfer_url_part(sending->arena, url, NULL, CURLUPART_PATH, 0), "/"))
        return url;
    struct buffer path = {0};
    buffer_add_char(&path, '/');
    text_add_percent_encoded(&path, sending->mailer->own_name);
    const char *location = buffer_finish(&path, sending->arena);
    return text_or(transfer_url_part(sending->arena, url, location, CURLUPART_URL, 0), url);
}

static void set_deadline(CURL *easy, struct mail_task *sending)
{
    curl_easy_setopt(easy, CURLOPT_TIMEOUT_MS, (long)sending->mail.timeout);
    curl_easy_setopt(easy, CURLOPT_NOPROGRESS, 0L);
    curl_easy_setopt(easy, CURLOPT_XFERINFOFUNCTION, on_progress);
    curl_easy_setopt(easy, CURLOPT_XFERINFODATA, sending);
}

static bool get_token(struct mail_task *sending)
{
    struct oauth_cache *tokens = &sending->mailer->tokens;
    sending->token = oauth_cached(sending->arena, tokens, &sending->mail.oauth);
    if (sending->token)
        return true;
    struct error error;
    char detail[CURL_ERROR_SIZE] = "";
    CURL *easy = transfer_new(TRANSFER_HTTP, &sending->trust, detail);
    set_deadline(easy, sending);
    sending->token =
        oauth_fetch(sending->arena, tokens, &sending->mail.oauth, easy, detail, &error);
    int status = transfer_status(easy);
    curl_easy_cleanup(easy);
    if (sending->token)
        return true;
    decide(sending, 0, arena_printf(sending->arena, "no token from \"token_url\": %s", error.text));
    sending->reply.login_failed = status > 0 && status < 500;
    return false;
}

static void set_session(CURL *easy, struct mail_task *sending)
{
    const struct mail *mail = &sending->mail;
    curl_easy_setopt(easy, CURLOPT_URL, url_with_name(sending));
    curl_easy_setopt(easy, CURLOPT_PROXY, "");
    curl_easy_setopt(easy, CURLOPT_USE_SSL,
                     mail->require_tls ? (long)CURLUSESSL_ALL : (long)CURLUSESSL_NONE);
    curl_easy_setopt(easy, CURLOPT_USERNAME, mail->username);
    if (sending->token) {
        curl_easy_setopt(easy, CURLOPT_XOAUTH2_BEARER, sending->token);
        curl_easy_setopt(easy, CURLOPT_LOGIN_OPTIONS, "AUTH=XOAUTH2");
    } else if (mail->username) {
        curl_easy_setopt(easy, CURLOPT_PASSWORD, mail->password);
        /* libcurl would prefer GSSAPI or NTLM, which Exchange offers and a password fails. */
        curl_easy_setopt(easy, CURLOPT_LOGIN_OPTIONS, "AUTH=PLAIN;AUTH=LOGIN");
    }
    curl_easy_setopt(easy, CURLOPT_FORBID_REUSE, 1L);
    curl_easy_setopt(easy, CURLOPT_PREREQFUNCTION, on_opened);
    curl_easy_setopt(easy, CURLOPT_PREREQDATA, sending);
    curl_easy_setopt(easy, CURLOPT_HEADERFUNCTION, on_reply_line);
    curl_easy_setopt(easy, CURLOPT_HEADERDATA, sending);

    set_deadline(easy, sending);
    curl_easy_setopt(easy, CURLOPT_SERVER_RESPONSE_TIMEOUT, (long)(mail->timeout / SECOND + 1));
}

static void set_message(CURL *easy, const char *from, struct curl_slist *recipients, FILE *message)
{
    curl_easy_setopt(easy, CURLOPT_MAIL_FROM, from);
    curl_easy_setopt(easy, CURLOPT_MAIL_RCPT, recipients);
#if CURL_AT_LEAST_VERSION(8, 2, 0)
    curl_easy_setopt(easy, CURLOPT_MAIL_RCPT_ALLOWFAILS, 1L);
#else
    curl_easy_setopt(easy, CURLOPT_MAIL_RCPT_ALLLOWFAILS, 1L);
#endif
    curl_easy_setopt(easy, CURLOPT_UPLOAD, 1L);
    curl_easy_setopt(easy, CURLOPT_READDATA, message);
}

/* libcurl would send what follows a line break as a command of its own. */
static bool envelope_is_sound(const struct mail *mail)
{
    for (size_t i = 0; i < mail->recipients.count; i++)
        if (strpbrk(mail->recipients.items[i], "\r\n"))
            return false;
    return mail->recipients.count > 0 && !strpbrk(mail->from, "\r\n");
}

static void send_on_thread(void *job)
{
    struct mail_task *sending = job;
    if (!envelope_is_sound(&sending->mail)) {
        decide(sending, 0, "there is no recipient, or an address has a line break");
        return;
    }
    sending->deadline = clock_elapsed() + sending->mail.timeout;
    if (sending->mail.oauth.token_url && !get_token(sending))
        return;
    struct curl_slist *recipients = NULL;
    for (size_t i = 0; i < sending->mail.recipients.count; i++)
        recipients = transfer_list_add(recipients, sending->mail.recipients.items[i]);

    char detail[CURL_ERROR_SIZE] = "";
    CURL *easy = transfer_new(TRANSFER_SMTP, &sending->trust, detail);
    set_session(easy, sending);
    FILE *message = fmemopen((char *)sending->mail.message, strlen(sending->mail.message), "r");
    CHECK(message);
    set_message(easy, sending->mail.from, recipients, message);
    CURLcode result = curl_easy_perform(easy);
    sending->reply.login_failed = result == CURLE_LOGIN_DENIED;
    if (sending->reply.login_failed && sending->token)
        oauth_forget(&sending->mailer->tokens, &sending->mail.oauth);
    if (!sending->reply.text)
        sending->reply.text = describe_failure(sending, result, detail);
    curl_easy_cleanup(easy);
    curl_slist_free_all(recipients);
    fclose(message);
}

static void report(void *job)
{
    struct mail_task *sending = job;
    sending->done(&sending->reply, sending->context);
    trust_free(&sending->trust);
    buffer_free(&sending->words);
    arena_free(sending->arena);
}

void mailer_send(struct mailer *mailer, const struct mail *mail, mail_done *done, void *context)
{
    struct arena *arena = arena_new();
    struct mail_task *sending = ARENA_NEW(arena, struct mail_task);
    *sending = (struct mail_task){
        .mailer = mailer, .arena = arena, .mail = *mail, .done = done, .context = context};
    sending->mail.username = text_or(mail->username, NULL);
    sending->mail.timeout = transfer_bound_timeout(mail->timeout);
    if (mail->require_tls || mail->oauth.token_url || text_starts_like(mail->url, "smtps:"))
        sending->trust = trust_share(&mailer->trust);
    worker_pool_run(mailer->threads, send_on_thread, report, sending);
}

/* RFC 5321 wants a full name in EHLO, or else an address in brackets. Asking DNS could block. */
static void find_own_name(char *name, size_t size)
{
    if (gethostname(name, size - 1) == 0 && strchr(name, '.') &&
        !text_starts_with(name, "localhost"))
        return;
    char address[INET_ADDRSTRLEN] = "127.0.0.1";
    struct ifaddrs *all = NULL;
    for (const struct ifaddrs *one = getifaddrs(&all) == 0 ? all : NULL; one; one = one->ifa_next) {
        if (one->ifa_addr && one->ifa_addr->sa_family == AF_INET && one->ifa_flags & IFF_UP &&
            !(one->ifa_flags & IFF_LOOPBACK)) {
            inet_ntop(AF_INET, &((const struct sockaddr_in *)(const void *)one->ifa_addr)->sin_addr,
                      address, sizeof address);
            break;
        }
    }
    if (all)
        freeifaddrs(all);
    snprintf(name, size, "[%s]", address);
}

struct mailer *mailer_new(struct event_base *base)
{
    struct mailer *mailer = xcalloc(1, sizeof *mailer);
    mailer->threads = worker_pool_new(base, MAX_THREADS);
    pthread_mutex_init(&mailer->tokens.lock, NULL);
    find_own_name(mailer->own_name, sizeof mailer->own_name);
    return mailer;
}

bool mailer_trust(struct mailer *mailer, const char *ca_file, struct error *error)
{
    return trust_load(&mailer->trust, ca_file, error);
}

void mailer_free(struct mailer *mailer)
{
    if (!mailer)
        return;
    mailer->stopping = true;
    worker_pool_free(mailer->threads);
    oauth_cache_free(&mailer->tokens);
    trust_free(&mailer->trust);
    free(mailer);
}
