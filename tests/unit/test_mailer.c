/* The mailer's verdicts, against a server that gives scripted replies. TLS and a real server are
 * left to the end-to-end tests. */
#include <arpa/inet.h>
#include <curl/curl.h>
#include <event2/event.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "tfbell/base/timestamp.h"
#include "tfbell/gateway/mailer.h"
#include "unit.h"

#define SCRIPT(...) ((const char *const[]){__VA_ARGS__, NULL})
#define OPENING "220 hello", "250 mail.example"
#define ENVELOPE OPENING, "250 ok", "250 ok", "250 ok", "354 go on"

static struct scene {
    struct arena *arena;
    struct event_base *base;
    struct mailer *mailer;
    struct mail mail;
    struct mail_reply reply;
    const char *refusals;

    int listener;
    pthread_t server;
    const char *const *script; /* when it ends, the server only listens */
    atomic_bool script_ended;
    struct buffer heard;
} scene;

static void *play_script(void *unused)
{
    int fd = accept(scene.listener, NULL, NULL);
    FILE *input = fdopen(fd, "r");
    const char *const *next = scene.script;
    char line[1000] = "";
    bool in_message = false;
    do {
        buffer_add(&scene.heard, line);
        if (in_message && strcmp(line, ".\r\n") != 0)
            continue;
        in_message = text_starts_with(*next, "354");
        if (*next)
            dprintf(fd, "%s\r\n", *next++);
        else
            scene.script_ended = true;
    } while (fgets(line, sizeof line, input));
    fclose(input);
    return unused;
}

static int set_up(void **state)
{
    scene = (struct scene){.arena = arena_new(), .base = event_base_new(), .refusals = ""};
    scene.mailer = mailer_new(scene.base);
    scene.listener = socket(AF_INET, SOCK_STREAM, 0);
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    socklen_t size = sizeof address;
    assert_int_equal(bind(scene.listener, (struct sockaddr *)&address, size), 0);
    assert_int_equal(getsockname(scene.listener, (struct sockaddr *)&address, &size), 0);
    scene.mail = (struct mail){
        .url = arena_printf(scene.arena, "smtp://127.0.0.1:%d", ntohs(address.sin_port)),
        .from = "bell@example.com",
        .message = "Subject: hi\r\n\r\n.a dot\r\n",
        .timeout = HOUR,
    };
    strings_add(scene.arena, &scene.mail.recipients, "a@example.com");
    strings_add(scene.arena, &scene.mail.recipients, "b@example.com");
    return listen(scene.listener, 1);
}

static int tear_down(void **state)
{
    mailer_free(scene.mailer);
    close(scene.listener);
    event_base_free(scene.base);
    buffer_free(&scene.heard);
    arena_free(scene.arena);
    return 0;
}

static void keep_reply(const struct mail_reply *reply, void *context)
{
    scene.reply = *reply;
    scene.reply.text = arena_strdup(scene.arena, reply->text);
    for (size_t i = 0; i < reply->refused.count; i++) {
        const struct mail_refusal *refusal = &reply->refused.items[i];
        scene.refusals = arena_printf(scene.arena, "%s%s %d %s;", scene.refusals,
                                      refusal->recipient, refusal->code, refusal->text);
    }
    event_base_loopbreak(scene.base);
}

static void start(const char *const *script)
{
    scene.script = script;
    assert_int_equal(pthread_create(&scene.server, NULL, play_script, NULL), 0);
    mailer_send(scene.mailer, &scene.mail, keep_reply, NULL);
}

static void expect(const char *const *script, bool accepted, int code, const char *text)
{
    start(script);
    event_base_dispatch(scene.base);
    pthread_join(scene.server, NULL);
    assert_contains(scene.reply.text, text);
    assert_int_equal(scene.reply.accepted, accepted);
    assert_int_equal(scene.reply.code, code);
}

static void one_refused_recipient_does_not_stop_the_others(void **state)
{
    expect(SCRIPT(OPENING, "250 ok", "550-no such\r\n550 user", "250 ok", "354 go on",
                  "250 queued as 7", "221 bye"),
           true, 250, "queued as 7");
    assert_string_equal(scene.refusals, "a@example.com 550 no such user;");
    assert_contains(scene.heard.data, "\r\n..a dot\r\n.\r\n");
}

static void with_all_refused_a_temporary_refusal_decides(void **state)
{
    expect(SCRIPT(OPENING, "250 ok", "550 unknown", "451 greylisted", "221 bye"), false, 451,
           "greylisted");
    assert_int_equal(scene.reply.refused.count, 2);
}

static void refusals_come_in_the_servers_words(void **state)
{
    expect(SCRIPT("421 too busy"), false, 421, "too busy");
    expect(SCRIPT(OPENING, "553 not your address", "221 bye"), false, 553, "not your address");
    expect(SCRIPT(ENVELOPE, "554 spam \xff", "221 bye"), false, 554, "spam \uFFFD");
}

static void a_server_without_ehlo_still_gets_the_mail(void **state)
{
    expect(SCRIPT("220 hello", "502 what", "250 hi", "250 ok", "250 ok", "250 ok", "354 go on",
                  "250 queued", "221 bye"),
           true, 250, "queued");
}

static void credentials_are_not_skipped_in_silence(void **state)
{
    scene.mail.username = "robin";
    scene.mail.password = "s3cret";
    expect(SCRIPT(OPENING, "221 bye"), false, 0, "offers no AUTH");
    expect(SCRIPT("220 hello", "250-hi\r\n250 AUTH NTLM"), false, 0, "neither AUTH PLAIN");
    expect(SCRIPT("220 hello", "250-hi\r\n250 AUTH NTLM PLAIN", "334 ", "535 wrong password"),
           false, 535, "wrong password");
    assert_lacks(scene.heard.data, "MAIL FROM");
}

static void credentials_wait_for_the_tls_that_is_required(void **state)
{
    scene.mail.username = "robin";
    scene.mail.password = "s3cret";
    scene.mail.require_tls = true;
    expect(SCRIPT("220 hello", "250-hi\r\n250 AUTH PLAIN"), false, 0, "does not offer STARTTLS");
    assert_lacks(scene.heard.data, "AUTH");
}

static void an_unanswered_quit_changes_nothing(void **state)
{
    expect(SCRIPT(ENVELOPE, "250 queued"), true, 250, "queued");
}

static void an_unanswered_message_times_out(void **state)
{
    scene.mail.timeout = SECOND;
    expect(SCRIPT(ENVELOPE), false, 0, "timed out");
}

static void freeing_cuts_a_send_short(void **state)
{
    const char *const *script = SCRIPT(ENVELOPE);
    start(script);
    while (!scene.script_ended)
        usleep(1000);
    mailer_free(scene.mailer);
    scene.mailer = NULL;
    pthread_join(scene.server, NULL);
    assert_false(scene.reply.accepted);
    assert_contains(scene.reply.text, "shutdown");
}

static void an_address_cannot_add_a_command(void **state)
{
    strings_add(scene.arena, &scene.mail.recipients, "c@example.com>\r\nRSET");
    mailer_send(scene.mailer, &scene.mail, keep_reply, NULL);
    event_base_dispatch(scene.base);
    assert_contains(scene.reply.text, "line break");
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(one_refused_recipient_does_not_stop_the_others),
        TEST(with_all_refused_a_temporary_refusal_decides),
        TEST(refusals_come_in_the_servers_words),
        TEST(a_server_without_ehlo_still_gets_the_mail),
        TEST(credentials_are_not_skipped_in_silence),
        TEST(credentials_wait_for_the_tls_that_is_required),
        TEST(an_unanswered_quit_changes_nothing),
        TEST(an_unanswered_message_times_out),
        TEST(freeing_cuts_a_send_short),
        TEST(an_address_cannot_add_a_command),
    };
    signal(SIGPIPE, SIG_IGN);
    curl_global_init(CURL_GLOBAL_DEFAULT);
    int failures = cmocka_run_group_tests(tests, NULL, NULL);
    curl_global_cleanup();
    return failures;
}
