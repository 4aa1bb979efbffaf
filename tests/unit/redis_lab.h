/* Real Redis servers on loopback, and a store's calls made synchronous. Each test gets a fresh
 * lab, which ends all that the test started. */
#pragma once

#include <sys/types.h>

#include "tfbell/gateway/clock.h"
#include "tfbell/gateway/store.h"
#include "unit.h"

struct lab_server {
    int port;
    pid_t pid; /* 0 while it is stopped */
    const char *directory;
    bool sentinel;
};

struct lab {
    struct arena *arena;
    struct event_base *base;
    const char *directory;
    ARRAY(struct lab_server *) servers;
    ARRAY(struct store *) stores;
    ARRAY(int) ports;
};

int lab_setup(void **state);
int lab_teardown(void **state);
#define LAB_TEST(name) cmocka_unit_test_setup_teardown(name, lab_setup, lab_teardown)

/* Runs the loop until the condition holds, and fails the test if that takes half a minute. */
#define LAB_AWAIT(lab, condition)                               \
    for (int64_t lab_started_ = clock_elapsed(); !(condition);) \
    lab_turn(lab, lab_started_, #condition)
void lab_turn(struct lab *lab, int64_t started, const char *awaited);

int lab_free_port(struct lab *lab);
void lab_execute(const char *const *argv);

/* The text is added to the server's configuration file. */
struct lab_server *lab_redis(struct lab *lab, const char *configuration);
struct lab_server *lab_sentinel(struct lab *lab, const char *configuration);
void lab_kill(struct lab_server *server);
void lab_restart(struct lab *lab, struct lab_server *server);
/* Runs a command whose words are parted by single spaces. An array comes back one item a line. */
const char *lab_tell(struct lab *lab, struct lab_server *server, const char *format, ...)
    PRINTF_LIKE(3, 4);

const char *lab_url(struct lab *lab, const struct lab_server *server);
struct store *lab_open(struct lab *lab, struct redis_settings settings);
struct store *lab_open_at(struct lab *lab, const struct lab_server *server);
void lab_close(struct lab *lab, struct store *store);

/* A reply that lasts as long as the lab. Pass lab_keep and an answer to any call of the store. */
struct lab_answer {
    struct lab *lab;
    bool done;
    struct store_reply reply;
};
struct lab_answer *lab_answer(struct lab *lab);
void lab_keep(const struct store_reply *reply, void *answer);
struct store_reply lab_wait(struct lab_answer *answer);

struct store_reply lab_commit(struct lab *lab, struct store *store, struct store_commit commit);
struct store_reply lab_put(struct lab *lab, struct store *store, const char *key,
                           const char *value);
/* NULL if it is absent or the store is unavailable. */
const char *lab_get(struct lab *lab, struct store *store, const char *key);
struct store_reply lab_push(struct lab *lab, struct store *store, struct store_push push);
struct store_reply lab_lease(struct lab *lab, struct store *store, struct store_lease lease);
enum store_status lab_finish(struct lab *lab, struct store *store, const struct store_item *item);
