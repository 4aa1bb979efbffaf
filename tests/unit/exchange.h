/* Drives a destination with no network: a test renders a request, and makes up the reply. */
#pragma once

#include "tfbell/base/timestamp.h"
#include "tfbell/gateway/config.h"

#define EXCHANGE_NOW INT64_C(1700000000000)

struct exchange {
    struct arena *arena;
    struct notice notice;
    struct attempt attempt;
};

/* cmocka fixtures; the state is a struct exchange. */
int exchange_setup(void **state);
int exchange_teardown(void **state);
#define EXCHANGE_TEST(test) cmocka_unit_test_setup_teardown(test, exchange_setup, exchange_teardown)

/* Takes the destination's entry in a rule file. The memo stays, as it does across a reload. */
void exchange_configure(struct exchange *exchange, const char *entry);
/* What `tfbell check` says of an entry that it must refuse. */
const char *exchange_refusal(struct exchange *exchange, const char *entry);

/* Starts on a new notice, which a rule sent, about acme/prod-db. `run_id` may be NULL. */
struct notice *exchange_begin(struct exchange *exchange, enum kind kind, const char *run_id);
/* Makes the notice end a problem, a failed run, that opened two hours ago. */
struct closed_problem *exchange_close(struct exchange *exchange, const char *key);
/* Makes the notice a digest of `count` drifted workspaces, all new. */
struct notice *exchange_begin_digest(struct exchange *exchange, size_t count);

struct outbound exchange_render(struct exchange *exchange);
/* The body of the next request, which must be JSON in UTF-8. */
const cJSON *exchange_body(struct exchange *exchange);
struct outcome exchange_reply(struct exchange *exchange, struct http_reply reply);
struct outcome exchange_answer(struct exchange *exchange, int status, const char *body);
