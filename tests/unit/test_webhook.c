/* Standard Webhooks: signatures and bodies. */
#include "exchange.h"
#include "tfbell/gateway/signature.h"
#include "unit.h"

#define VECTOR "v1,hUVxIYXs8Zy9GDiZD1uQbBwXoZGMAB6RVLdZZ3ffmek="

static const char *sign(struct exchange *exchange, const char *first, const char *second)
{
    const char *items[] = {first, second};
    struct strings secrets = {.items = items, .count = second ? 2 : 1};
    return signature_header(exchange->arena, &secrets, "evt_1", "1700000000", "{\"a\":1}");
}

static void signatures_match_the_known_vector(void **state)
{
    const char *secret = "whsec_AAECAwQFBgcICQoLDA0ODxAREhMUFRYXGBkaGxwdHh8=";
    assert_string_equal(sign(*state, secret, NULL), VECTOR);
    assert_string_equal(sign(*state, secret, secret), VECTOR " " VECTOR);
    assert_string_equal(sign(*state, "plain", NULL), sign(*state, "whsec_cGxhaW4=", NULL));
}

static void a_retry_keeps_its_id_and_is_signed_afresh(void **state)
{
    struct exchange *exchange = *state;
    exchange_configure(exchange,
                       "{type: webhook, url: 'https://a.invalid', secret: s, headers: {A: b}}");
    exchange_begin(exchange, KIND_RUN_FAILED, "run-1");
    struct pairs first = exchange_render(exchange).http.headers;
    exchange->attempt.now += MINUTE;
    struct pairs second = exchange_render(exchange).http.headers;
    assert_string_equal(pairs_get(&second, "A"), "b");
    assert_string_equal(pairs_get(&second, "webhook-id"), pairs_get(&first, "webhook-id"));
    assert_string_equal(pairs_get(&second, "webhook-timestamp"), "1700000060");
    assert_string_not_equal(pairs_get(&second, "webhook-signature"),
                            pairs_get(&first, "webhook-signature"));
}

static void the_body_is_the_event_or_a_digest(void **state)
{
    exchange_configure(*state, "{type: webhook, url: 'https://a.invalid'}");
    exchange_begin(*state, KIND_RUN_FAILED, "run-1")->title = "{{workspace}} broke";
    const cJSON *body = exchange_body(*state);
    assert_string_equal(json_string(body, "type"), "run.failed");
    assert_string_equal(json_string(json_object(body, "data"), "title"), "prod-db broke");

    exchange_begin_digest(*state, 3)->total = 5;
    body = exchange_body(*state);
    assert_string_equal(json_string(body, "type"), "digest");
    assert_int_equal(json_int(json_object(body, "data"), "total", 0), 5);
    assert_int_equal(cJSON_GetArraySize(json_array(json_object(body, "data"), "events")), 3);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        EXCHANGE_TEST(signatures_match_the_known_vector),
        EXCHANGE_TEST(a_retry_keeps_its_id_and_is_signed_afresh),
        EXCHANGE_TEST(the_body_is_the_event_or_a_digest),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
