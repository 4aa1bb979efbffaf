/* One Redis that misbehaves, and stores that share one. */
#include <event2/event.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "redis_lab.h"

static const struct store_lease one = {.queue = "q", .limit = 1};

static struct lab_answer *start_put(struct lab *lab, struct store *store, const char *value)
{
    struct store_commit *commit = ARENA_NEW(lab->arena, struct store_commit);
    *ARRAY_ADD(lab->arena, &commit->writes) = (struct store_write){.key = "key", .value = value};
    struct lab_answer *answer = lab_answer(lab);
    store_commit(store, commit, lab_keep, answer);
    return answer;
}

static void push(struct lab *lab, struct store *store, const char *lane, const char *body)
{
    struct store_push item = {.queue = "q", .lane = lane, .body = body};
    assert_int_equal(lab_push(lab, store, item).status, STORE_OK);
}

static bool troubled_by(struct store *store, const char *cause)
{
    return store_trouble(store) && strstr(store_trouble(store), cause);
}

static void requests_keep_their_order_while_the_script_is_flushed(void **state)
{
    struct lab *lab = *state;
    struct lab_server *server = lab_redis(lab, "");
    struct store *store = lab_open_at(lab, server);
    struct lab_answer *answers[600];
    for (size_t i = 0; i < COUNT_OF(answers); i++)
        answers[i] = start_put(lab, store, arena_printf(lab->arena, "%zu", i));
    int64_t version = 0;
    for (size_t i = 0; i < COUNT_OF(answers); i++) {
        if (i % 100 == 0)
            lab_tell(lab, server, "SCRIPT FLUSH");
        assert_true(lab_wait(answers[i]).version > version);
        version = answers[i]->reply.version;
    }
    assert_string_equal(lab_get(lab, store, "key"), "599");
}

static void versions_and_ids_do_not_repeat_after_a_flush(void **state)
{
    struct lab *lab = *state;
    struct lab_server *server = lab_redis(lab, "");
    struct store *store = lab_open_at(lab, server);
    int64_t version = lab_put(lab, store, "key", "value").version;
    push(lab, store, "lane", "before");
    struct store_item before = lab_lease(lab, store, one).items.items[0];

    lab_tell(lab, server, "FLUSHALL");
    struct store *newcomer = lab_open_at(lab, server);
    assert_true(lab_put(lab, newcomer, "key", "value").version > version);
    push(lab, newcomer, "lane", "after");
    assert_true(lab_lease(lab, newcomer, one).items.items[0].id > before.id);
    assert_int_equal(lab_finish(lab, store, &before), STORE_LEASE_LOST);
}

static void an_evicted_key_does_not_wedge_the_store(void **state)
{
    struct lab *lab = *state;
    struct lab_server *server = lab_redis(lab, "");
    struct store *store = lab_open_at(lab, server);
    lab_put(lab, store, "key", "kept");
    push(lab, store, "lane", "evicted");
    assert_string_equal(lab_tell(lab, server, "DEL tfbell:{store}:items"), "1");
    push(lab, store, "lane", "next");
    assert_string_equal(lab_lease(lab, store, one).items.items[0].body, "next");
    assert_string_equal(lab_get(lab, store, "key"), "kept");
}

static void an_idle_store_notices_a_restart_and_comes_back(void **state)
{
    struct lab *lab = *state;
    /* With the default, everysec, Redis puts off its write during a sync, and a kill loses it. */
    struct lab_server *server = lab_redis(lab, "appendonly yes\nappendfsync always");
    lab_kill(server);
    struct store *store = lab_open_at(lab, server);
    assert_contains(lab_put(lab, store, "key", "early").error, "refused");
    lab_restart(lab, server);
    LAB_AWAIT(lab, !store_trouble(store));
    assert_int_equal(lab_put(lab, store, "key", "value").status, STORE_OK);

    lab_kill(server);
    LAB_AWAIT(lab, store_trouble(store));
    lab_restart(lab, server);
    LAB_AWAIT(lab, !store_trouble(store));
    assert_string_equal(lab_get(lab, store, "key"), "value");
}

static void a_frozen_redis_is_out_of_reach_until_it_thaws(void **state)
{
    struct lab *lab = *state;
    struct lab_server *server = lab_redis(lab, "");
    struct store *store = lab_open_at(lab, server);
    lab_put(lab, store, "key", "value");
    kill(server->pid, SIGSTOP);
    assert_contains(lab_put(lab, store, "key", "frozen").error, "no answer within a second");

    struct lab_answer *next = start_put(lab, store, "refused");
    assert_false(next->done);
    event_base_loop(lab->base, EVLOOP_NONBLOCK);
    assert_int_equal(next->reply.status, STORE_UNAVAILABLE);

    kill(server->pid, SIGCONT);
    LAB_AWAIT(lab, !store_trouble(store));
    assert_string_not_equal(lab_get(lab, store, "key"), "refused");
}

static void our_own_stall_is_not_blamed_on_redis(void **state)
{
    struct lab *lab = *state;
    struct lab_server *server = lab_redis(lab, "");
    struct store *store = lab_open_at(lab, server);
    lab_put(lab, store, "key", "value");
    kill(server->pid, SIGSTOP);
    struct lab_answer *answer = start_put(lab, store, "late");
    event_base_loop(lab->base, EVLOOP_NONBLOCK);
    kill(server->pid, SIGCONT);
    usleep(1300 * 1000);
    assert_int_equal(lab_wait(answer).status, STORE_OK);
}

static void a_redis_that_refuses_writes_is_named_until_it_takes_them(void **state)
{
    struct lab *lab = *state;
    struct lab_server *server = lab_redis(lab, ""), *master = lab_redis(lab, "");
    struct store *store = lab_open_at(lab, server);
    lab_tell(lab, server, "REPLICAOF 127.0.0.1 %d", master->port);
    LAB_AWAIT(lab, troubled_by(store, "READONLY"));
    lab_tell(lab, server, "REPLICAOF NO ONE");
    LAB_AWAIT(lab, !store_trouble(store));

    lab_tell(lab, server, "CONFIG SET min-replicas-to-write 1");
    assert_contains(lab_put(lab, store, "key", "value").error, "NOREPLICAS");
    lab_tell(lab, server, "CONFIG SET min-replicas-to-write 0");
    LAB_AWAIT(lab, !store_trouble(store));
    assert_null(lab_get(lab, store, "key"));
}

static void a_full_redis_takes_nothing_new_but_lets_the_backlog_drain(void **state)
{
    struct lab *lab = *state;
    struct lab_server *server = lab_redis(lab, "");
    struct store *store = lab_open_at(lab, server);
    push(lab, store, "lane", "first");
    push(lab, store, "lane", "second");
    lab_tell(lab, server, "CONFIG SET maxmemory 1");

    struct store_commit claim = {.claim = "event", .claim_lifetime = HOUR};
    assert_contains(lab_commit(lab, store, claim).error, "OOM");
    assert_true(troubled_by(store, "OOM"));
    for (int i = 0; i < 2; i++) {
        struct store_reply leased = lab_lease(lab, store, one);
        assert_int_equal(leased.items.count, 1);
        assert_int_equal(lab_finish(lab, store, &leased.items.items[0]), STORE_OK);
    }

    lab_tell(lab, server, "CONFIG SET maxmemory 0");
    LAB_AWAIT(lab, !store_trouble(store));
    assert_int_equal(lab_commit(lab, store, claim).status, STORE_OK);
}

static void the_log_stays_within_half_of_maxmemory(void **state)
{
    struct lab *lab = *state;
    struct lab_server *server = lab_redis(lab, "maxmemory 8mb");
    struct store *store = lab_open_at(lab, server);
    const char *terms[] = {"all", "of", "them"};
    struct store_entry entries[100];
    const char *body = arena_printf(lab->arena, "%1000s", "");
    for (size_t i = 0; i < COUNT_OF(entries); i++)
        entries[i] =
            (struct store_entry){.time = clock_now(), .body = body, .terms = {terms, 3, 3}};
    struct store_commit commit = {.entries = {entries, COUNT_OF(entries), 0}};
    for (int i = 0; i < 150; i++)
        assert_int_equal(lab_commit(lab, store, commit).status, STORE_OK);

    long used = 0;
    for (const char **key = (const char *[]){"log", "log-index", NULL}; *key; key++)
        used += strtol(lab_tell(lab, server, "MEMORY USAGE tfbell:{store}:%s SAMPLES 0", *key),
                       NULL, 10);
    assert_in_range(used, 2 << 20, 9 << 19);
}

static void what_is_delivered_and_trimmed_leaves_only_placeholders(void **state)
{
    struct lab *lab = *state;
    struct lab_server *server = lab_redis(lab, "");
    struct store *store = lab_open_at(lab, server);
    const char *terms[] = {"one", "two"};
    struct store_entry entry = {.time = clock_now(), .body = "entry", .terms = {terms, 2, 2}};
    struct store_push item = {.queue = "q", .lane = "lane", .body = "item", .entry_number = 1};
    struct store_commit commit = {.entries = {&entry, 1, 1}, .pushes = {&item, 1, 1}};
    for (int i = 0; i < 5; i++)
        assert_int_equal(lab_commit(lab, store, commit).status, STORE_OK);

    struct store_lease all = {.queue = "q", .limit = 1, .gather_over = 1};
    const struct store_item *items = lab_lease(lab, store, all).items.items;
    for (int i = 4; i >= 0; i--) {
        /* The last two notes come after their entries have gone. */
        if (i == 1) {
            store_set_limits(store, (struct store_limits){.log_age = 1});
            LAB_AWAIT(lab, text_equal(lab_tell(lab, server, "HLEN tfbell:{store}:log"), "1"));
        }
        struct store_settlement done = {
            .queue = "q", .id = items[i].id, .lease = items[i].lease, .note = "sent"};
        struct store_commit settling = {.settlements = {&done, 1, 1}};
        assert_int_equal(lab_commit(lab, store, settling).status, STORE_OK);
    }
    for (const char **key = (const char *[]){"log", "items", NULL}; *key; key++)
        assert_string_equal(lab_tell(lab, server, "HLEN tfbell:{store}:%s", *key), "1");
    for (const char **key = (const char *[]){"log-index", "item-index", NULL}; *key; key++)
        assert_string_equal(lab_tell(lab, server, "ZCARD tfbell:{store}:%s", *key), "1");
}

static void stores_share_a_queue_and_its_rate(void **state)
{
    struct lab *lab = *state;
    struct lab_server *server = lab_redis(lab, "");
    struct store *a = lab_open_at(lab, server), *b = lab_open_at(lab, server);
    push(lab, a, "one", "1a");
    push(lab, b, "one", "1b");
    push(lab, b, "two", "2a");

    struct store_lease hourly = {.queue = "q", .limit = 10, .interval_us = HOUR * 1000};
    struct store_reply first = lab_lease(lab, a, hourly), denied = lab_lease(lab, b, hourly);
    assert_int_equal(first.items.count, 1);
    assert_int_equal(denied.items.count, 0);
    assert_in_range(denied.wait, HOUR - MINUTE, HOUR);

    assert_string_equal(lab_lease(lab, b, one).items.items[0].body, "2a");
    assert_int_equal(lab_lease(lab, b, one).items.count, 0);
    assert_int_equal(lab_finish(lab, a, &first.items.items[0]), STORE_OK);
    assert_string_equal(lab_lease(lab, b, one).items.items[0].body, "1b");
}

/* The slow log gives the first 31 arguments of a call, and then "... (N more arguments)". */
static void no_call_has_more_arguments_than_elasticache_takes(void **state)
{
    struct lab *lab = *state;
    struct lab_server *server = lab_redis(lab, "slowlog-log-slower-than 0\nslowlog-max-len 9999");
    struct store *store = lab_open_at(lab, server);
    struct store_commit commit = {0};
    for (int i = 0; i < 6000; i++) {
        const char *key = arena_printf(lab->arena, "%d", i);
        *ARRAY_ADD(lab->arena, &commit.writes) = (struct store_write){.key = key, .value = key};
    }
    assert_int_equal(lab_commit(lab, store, commit).status, STORE_OK);
    assert_string_equal(lab_get(lab, store, "1"), "1");
    assert_string_equal(lab_get(lab, store, "5999"), "5999");
    const char *most =
        lab_tell(lab, server, "EVAL %s 0",
                 "local\tmost=0;for\t_,call\tin\tipairs(redis.call('SLOWLOG','GET',9999))do\t"
                 "most=math.max(most,(call[4][32]or''):match('(%d+).more.arg')or(0))end;"
                 "return\ttostring(most+31)");
    assert_in_range(strtol(most, NULL, 10), 3000, 3999);
}

static void closing_gives_leases_up_at_once(void **state)
{
    struct lab *lab = *state;
    struct lab_server *server = lab_redis(lab, "");
    struct store *a = lab_open_at(lab, server), *b = lab_open_at(lab, server);
    for (int i = 0; i < 6; i++)
        push(lab, a, i % 2 ? "odd" : "even", "body");
    struct store_lease all = {.queue = "q", .limit = 1, .gather_over = 1};
    assert_int_equal(lab_lease(lab, a, all).items.count, 6);
    lab_close(lab, a);
    assert_int_equal(lab_lease(lab, b, all).items.count, 6);
}

/* The holder that dies is on a loop of its own, which then stops being run. */
static void only_a_dead_holders_lease_is_taken_over(void **state)
{
    struct lab *lab = *state;
    struct lab_server *server = lab_redis(lab, "");
    struct lab dead_lab = {.arena = lab->arena, .base = event_base_new()};
    struct store *alive = lab_open_at(lab, server), *heir = lab_open_at(lab, server);
    struct store *dead = lab_open_at(&dead_lab, server);
    push(lab, alive, "one", "renewed");
    push(lab, alive, "two", "taken");
    push(lab, alive, "three", "taken too");
    struct store_lease elsewhere = {.queue = "elsewhere", .limit = 1};
    lab_push(lab, alive, (struct store_push){.queue = "elsewhere", .body = "untouched"});
    struct store_item renewed = lab_lease(lab, alive, one).items.items[0];
    struct store_item untouched = lab_lease(&dead_lab, dead, elsewhere).items.items[0];
    struct store_lease many = {.queue = "q", .limit = 10};
    struct store_item taken = lab_lease(&dead_lab, dead, many).items.items[0];

    struct store_reply inherited;
    LAB_AWAIT(lab, (inherited = lab_lease(lab, heir, many)).items.count > 0);
    assert_int_equal(inherited.items.count, 2);
    assert_int_equal(inherited.items.items[0].id, taken.id);
    assert_int_equal(lab_finish(lab, alive, &renewed), STORE_OK);
    assert_int_equal(lab_finish(&dead_lab, dead, &taken), STORE_LEASE_LOST);
    assert_int_equal(lab_finish(&dead_lab, dead, &untouched), STORE_OK);
    lab_close(&dead_lab, dead);
    event_base_free(dead_lab.base);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        LAB_TEST(requests_keep_their_order_while_the_script_is_flushed),
        LAB_TEST(versions_and_ids_do_not_repeat_after_a_flush),
        LAB_TEST(an_evicted_key_does_not_wedge_the_store),
        LAB_TEST(an_idle_store_notices_a_restart_and_comes_back),
        LAB_TEST(a_frozen_redis_is_out_of_reach_until_it_thaws),
        LAB_TEST(our_own_stall_is_not_blamed_on_redis),
        LAB_TEST(a_redis_that_refuses_writes_is_named_until_it_takes_them),
        LAB_TEST(a_full_redis_takes_nothing_new_but_lets_the_backlog_drain),
        LAB_TEST(the_log_stays_within_half_of_maxmemory),
        LAB_TEST(what_is_delivered_and_trimmed_leaves_only_placeholders),
        LAB_TEST(stores_share_a_queue_and_its_rate),
        LAB_TEST(no_call_has_more_arguments_than_elasticache_takes),
        LAB_TEST(closing_gives_leases_up_at_once),
        LAB_TEST(only_a_dead_holders_lease_is_taken_over),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
