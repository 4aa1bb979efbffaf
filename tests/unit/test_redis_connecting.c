/* Settings, logins and TLS. */
#include <string.h>

#include "gateway/net/redis/redis_address.h"
#include "redis_lab.h"

static struct redis_address parse(struct lab *lab, const char *url)
{
    struct redis_address address;
    struct error error;
    if (!redis_address_parse(lab->arena, url, REDIS_PORT, &address, &error))
        fail_msg("%s: %s", url, error.text);
    return address;
}

static void urls_are_read_as_people_write_them(void **state)
{
    struct redis_address full = parse(*state, " REDISS://b%40b:p%2Fw+d@[::1]:7000/3\r\n");
    assert_true(full.tls);
    assert_string_equal(full.user, "b@b");
    assert_string_equal(full.password, "p/w+d");
    assert_string_equal(redis_endpoint_format(&full.endpoint).text, "[::1]:7000");
    assert_int_equal(full.database, 3);

    struct redis_address pasted = parse(*state, "redis://:a/b@c:d#50%@cache/");
    assert_null(pasted.user);
    assert_string_equal(pasted.password, "a/b@c:d#50%");
    assert_string_equal(redis_endpoint_format(&pasted.endpoint).text, "cache:6379");

    assert_string_equal(parse(*state, "redis://lone@cache").password, "lone");
    assert_null(parse(*state, "redis://:@cache").password);
}

static void senseless_settings_are_refused_without_quoting_the_password(void **state)
{
    struct lab *lab = *state;
    const char *sentinel = "127.0.0.1:0";
    const struct {
        struct redis_settings settings;
        const char *complaint;
    } cases[] = {
        {{.url = "http://:hunter2@127.0.0.1"}, "redis:// or rediss://"},
        {{.url = "redis://:hunter2@"}, "host is missing"},
        {{.url = "redis://user:hunter2"}, "port"},
        {{.url = "redis://:hunter2@127.0.0.1:70000"}, "port"},
        {{.url = "redis://:hunter2@::1"}, "brackets"},
        {{.url = "redis://127.0.0.1/0?password=hunter2"}, "database number"},
        {{.url = "rediss://127.0.0.1:1", .ca_file = "/nonexistent.pem"}, "/nonexistent.pem"},
        {{.url = "redis://127.0.0.1:1", .prefix = "a{}"}, "prefix"},
        {{.master = "main"}, "sentinels"},
        {{.sentinels = {&sentinel, 1, 1}}, "master"},
        {{.sentinels = {&sentinel, 1, 1}, .master = "main"}, "sentinel 1: the port"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct error error;
        assert_null(store_open_redis(lab->base, &cases[i].settings, &error));
        assert_contains(error.text, cases[i].complaint);
        assert_lacks(error.text, "hunter2");
    }
}

static struct store_reply write_through(struct lab *lab, const char *start, int port,
                                        const char *path, const char *ca_file)
{
    const char *url = arena_printf(lab->arena, "%s:%d%s", start, port, path);
    struct store *store = lab_open(lab, (struct redis_settings){.url = url, .ca_file = ca_file});
    return lab_put(lab, store, "key", "value");
}

static void an_acl_user_needs_only_the_documented_rights(void **state)
{
    struct lab *lab = *state;
    struct lab_server *server = lab_redis(
        lab, "user bell on >p@ss/word ~tfbell:* +@read +@write +@scripting +@connection +time");
    struct store_reply reply =
        write_through(lab, "redis://bell:p%40ss%2Fword@localhost", server->port, "/2", NULL);
    assert_int_equal(reply.status, STORE_OK);
    const char *keyspace = lab_tell(lab, server, "INFO keyspace");
    assert_contains(keyspace, "db2:");
    assert_lacks(keyspace, "db0:");
}

static void a_wrong_or_missing_password_is_named_but_not_quoted(void **state)
{
    struct lab *lab = *state;
    int port = lab_redis(lab, "requirepass right")->port;
    struct store_reply wrong = write_through(lab, "redis://:hunter2@127.0.0.1", port, "", NULL);
    assert_int_equal(wrong.status, STORE_UNAVAILABLE);
    assert_contains(wrong.error, "password was refused");
    assert_lacks(wrong.error, "hunter2");
    assert_contains(write_through(lab, "redis://127.0.0.1", port, "", NULL).error, "NOAUTH");
    assert_int_equal(write_through(lab, "redis://:right@127.0.0.1", port, "", NULL).status,
                     STORE_OK);

    port = lab_redis(lab, "rename-command AUTH \"\"")->port;
    assert_lacks(write_through(lab, "redis://:hunter2@127.0.0.1", port, "", NULL).error, "hunter2");
}

static void nothing_is_written_when_the_database_does_not_exist(void **state)
{
    struct lab *lab = *state;
    struct lab_server *server = lab_redis(lab, "");
    assert_contains(write_through(lab, "redis://127.0.0.1", server->port, "/99", NULL).error,
                    "database 99");
    assert_string_equal(lab_tell(lab, server, "DBSIZE"), "0");
}

static void tls_needs_a_trusted_certificate_for_the_right_name(void **state)
{
    struct lab *lab = *state;
    const char *cert = arena_printf(lab->arena, "%s/cert.pem", lab->directory);
    const char *key = arena_printf(lab->arena, "%s/key.pem", lab->directory);
    lab_execute((const char *[]){"openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt",
                                 "ec_paramgen_curve:P-256", "-nodes", "-subj", "/CN=test",
                                 "-addext", "subjectAltName=DNS:localhost", "-keyout", key, "-out",
                                 cert, NULL});
    int port = lab_free_port(lab);
    lab_redis(lab,
              arena_printf(lab->arena,
                           "tls-port %d\ntls-cert-file %s\ntls-key-file %s\ntls-auth-clients no",
                           port, cert, key));

    assert_contains(write_through(lab, "rediss://127.0.0.1", port, "", cert).error, "host name");
    assert_contains(write_through(lab, "rediss://localhost", port, "", NULL).error, "not trusted");
    assert_int_equal(write_through(lab, "redis://localhost", port, "", NULL).status,
                     STORE_UNAVAILABLE);

    const char *url = arena_printf(lab->arena, "rediss://localhost:%d/1", port);
    struct store *store = lab_open(lab, (struct redis_settings){.url = url, .ca_file = cert});
    const char *large = arena_printf(lab->arena, "%3000000s", "large");
    assert_int_equal(lab_put(lab, store, "key", large).status, STORE_OK);
    assert_true(text_equal(lab_get(lab, store, "key"), large));
}

static void redis_is_reached_over_ipv6(void **state)
{
    struct lab *lab = *state;
    struct lab_server *server = lab_redis(lab, "");
    if (!text_equal(lab_tell(lab, server, "CONFIG SET bind ::1"), "OK"))
        skip(); /* this machine has no IPv6 loopback */
    assert_int_equal(write_through(lab, "redis://[::1]", server->port, "", NULL).status, STORE_OK);
}

static void prefixes_keep_gateways_apart(void **state)
{
    struct lab *lab = *state;
    struct lab_server *server = lab_redis(lab, "");
    struct store *usual = lab_open_at(lab, server);
    struct store *other =
        lab_open(lab, (struct redis_settings){.url = lab_url(lab, server), .prefix = "other"});
    lab_put(lab, usual, "key", "usual");
    assert_null(lab_get(lab, other, "key"));
    lab_put(lab, other, "key", "other");
    assert_string_equal(lab_get(lab, usual, "key"), "usual");
    assert_int_equal(strlen(lab_tell(lab, server, "KEYS *")),
                     strlen(lab_tell(lab, server, "KEYS tfbell:*")) +
                         strlen(lab_tell(lab, server, "KEYS other:*")));
}

static void a_newer_format_is_refused_and_left_untouched(void **state)
{
    struct lab *lab = *state;
    struct lab_server *server = lab_redis(lab, "");
    lab_tell(lab, server, "HSET tfbell:{store}:meta format 2");
    assert_contains(lab_put(lab, lab_open_at(lab, server), "key", "value").error, "format 2");
    assert_string_equal(lab_tell(lab, server, "DBSIZE"), "1");
    assert_string_equal(lab_tell(lab, server, "HGETALL tfbell:{store}:meta"), "format\n2\n");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        LAB_TEST(urls_are_read_as_people_write_them),
        LAB_TEST(senseless_settings_are_refused_without_quoting_the_password),
        LAB_TEST(an_acl_user_needs_only_the_documented_rights),
        LAB_TEST(a_wrong_or_missing_password_is_named_but_not_quoted),
        LAB_TEST(nothing_is_written_when_the_database_does_not_exist),
        LAB_TEST(tls_needs_a_trusted_certificate_for_the_right_name),
        LAB_TEST(redis_is_reached_over_ipv6),
        LAB_TEST(prefixes_keep_gateways_apart),
        LAB_TEST(a_newer_format_is_refused_and_left_untouched),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
