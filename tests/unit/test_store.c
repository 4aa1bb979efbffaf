/* What store.h promises, checked against each back end. `test_store redis` runs one of them, and a
 * second argument picks tests by a pattern. What must not happen yet is set an hour away, and what
 * must happen is waited for, so that no test depends on the speed of the machine. */
#include <stdlib.h>
#include <string.h>

#include "store_rig.h"
#include "tfbell/gateway/clock.h"
#include "tfbell/gateway/log.h"

#define SOON 20
#define assert_status(reply, expected) assert_int_equal((reply).status, expected)
#define assert_about(delay, expected) assert_in_range(delay, (expected)-2 * MINUTE, (expected) + 1)
#define assert_settles(item, ...) assert_int_equal(SETTLE(item, __VA_ARGS__), STORE_OK)

static const char awkward[] = "'\"\\ %s {x} [\"a\"]\n\t\x1f|:*é😀";

static int64_t put(const char *key, const char *value)
{
    return COMMIT(.writes = WRITES({.key = key, .value = value})).version;
}

/* ---- Records. */

static void records_are_written_replaced_and_deleted(void **state)
{
    assert_null(rig_get("k").value);
    assert_int_equal(rig_get("k").version, 0);
    int64_t first = put("k", "one");
    assert_true(first != 0);
    assert_int_equal(rig_get("k").version, first);
    assert_string_equal(rig_get("k").value, "one");
    assert_true(put("k", "") != first);
    assert_string_equal(rig_get("k").value, "");
    put("k", NULL);
    assert_null(rig_get("k").value);
    assert_int_equal(rig_get("k").version, 0);
}

static void get_gives_a_record_for_each_key_in_order(void **state)
{
    int64_t version =
        COMMIT(.writes = WRITES({.key = "a", .value = "1"}, {.key = "b", .value = "2"})).version;
    struct strings keys = STRINGS("b", "none", "a", "b");
    struct answer *answer = rig_expect();
    store_get(rig.store, &keys, rig_on_reply, answer);
    struct store_reply reply = rig_await(answer);
    assert_words(reply, "b none a b");
    assert_string_equal(reply.records.items[0].value, "2");
    assert_null(reply.records.items[1].value);
    assert_int_equal(reply.records.items[2].version, version);
    assert_int_equal(reply.records.items[3].version, version);
}

static void versions_never_repeat(void **state)
{
    int64_t first = put("k", "v");
    put("k", NULL);
    int64_t second = put("k", "v");
    assert_true(second != first);
    rig_wipe();
    assert_null(rig_get("k").value);
    int64_t third = put("k", "v");
    assert_true(third != first && third != second);
}

static void an_expired_record_is_absent(void **state)
{
    COMMIT(.writes =
               WRITES({"r:hour", "v", HOUR}, {"r:renewed", "v", SOON}, {"r:short", "v", SOON}));
    put("r:renewed", "for ever");
    EVENTUALLY(!rig_get("r:short").value);
    assert_int_equal(rig_get("r:short").version, 0);
    assert_words(rig_list("r:", NULL, 10), "r:hour r:renewed");
    COMMIT(.guards = GUARDS({"r:short", 0}));
}

static void records_are_listed_by_prefix_in_byte_order(void **state)
{
    const char *keys[] = {"p:b", "p:é", "p:", "p:B", "p;", "p:a", "p:ab", "o:z", "p", "p:gone"};
    for (size_t i = 0; i < COUNT_OF(keys); i++)
        put(keys[i], keys[i]);
    put("p:gone", NULL);
    assert_words(rig_list("p:", NULL, 10), "p: p:B p:a p:ab p:b p:é");
    assert_words(rig_list("p:", NULL, 2), "p: p:B");
    assert_words(rig_list("p:", "p:a", 2), "p:ab p:b");
    assert_words(rig_list("p:", "a", 1), "p:");
    assert_words(rig_list("p:", "p:é", 2), "");
    assert_words(rig_list("p*", NULL, 2), "");
    assert_words(rig_list("", NULL, 2), "o:z p");
    struct store_record record = rig_list("o:", NULL, 1).records.items[0];
    assert_string_equal(record.value, "o:z");
    assert_int_equal(record.version, rig_get("o:z").version);
}

static void expired_records_do_not_shorten_a_page(void **state)
{
    COMMIT(.writes = WRITES({"a", "v", SOON}, {"b", "v", SOON}, {"c", "v", 0}, {"d", "v", 0}));
    EVENTUALLY(!rig_get("b").value);
    assert_words(rig_list("", NULL, 2), "c d");
}

/* ---- Commits. */

static void a_claim_is_taken_once_within_its_lifetime(void **state)
{
    COMMIT(.claim = "long", .claim_lifetime = HOUR);
    COMMIT(.claim = "short", .claim_lifetime = SOON);
    EVENTUALLY(TRY_COMMIT(.claim = "short", .claim_lifetime = HOUR).status == STORE_OK);
    assert_status(TRY_COMMIT(.claim = "short", .claim_lifetime = HOUR), STORE_DUPLICATE);
    assert_status(TRY_COMMIT(.claim = "long", .claim_lifetime = HOUR), STORE_DUPLICATE);
    assert_null(rig_get("long").value);
}

static void guards_compare_versions(void **state)
{
    int64_t version = put("k", "v");
    COMMIT(.guards = GUARDS({"k", version}, {"none", 0}));
    assert_status(TRY_COMMIT(.guards = GUARDS({"k", 0})), STORE_CONFLICT);
    assert_status(TRY_COMMIT(.guards = GUARDS({"k", version + 1})), STORE_CONFLICT);
    assert_status(TRY_COMMIT(.guards = GUARDS({"k", version}, {"none", version})), STORE_CONFLICT);
}

static void a_refused_commit_changes_nothing(void **state)
{
    rig_push("a1");
    struct store_item item = rig_lease_one();
    struct store_commit commit = {
        .claim = "claim",
        .claim_lifetime = HOUR,
        .guards = GUARDS({"k", 1}),
        .writes = WRITES({"k", "v", 0}),
        .pushes = PUSHES({.queue = "q", .body = "new"}),
        .settlements = SETTLEMENTS({.queue = "q", .id = item.id, .lease = item.lease}),
        .entries = ENTRIES({.time = clock_now(), .body = "entry"}),
    };
    assert_status(rig_commit(&commit), STORE_CONFLICT);
    assert_null(rig_get("k").value);
    assert_words(rig_browse(false, 0, 10), "a1");
    assert_words(SEARCH(.since = 0), "");

    commit.guards.items[0].version = 0;
    rig_ok(rig_commit(&commit));
    assert_string_equal(rig_get("k").value, "v");
    assert_words(rig_browse(false, 0, 10), "new");
    assert_words(SEARCH(.since = 0), "entry");
}

static void the_first_refusal_that_applies_is_given(void **state)
{
    COMMIT(.claim = "claim", .claim_lifetime = HOUR);
    struct store_commit commit = {
        .claim = "claim",
        .claim_lifetime = HOUR,
        .guards = GUARDS({"k", 1}),
        .settlements = SETTLEMENTS({.queue = "q", .id = 1, .lease = 1}),
    };
    assert_status(rig_commit(&commit), STORE_LEASE_LOST);
    commit.settlements.count = 0;
    assert_status(rig_commit(&commit), STORE_DUPLICATE);
}

static void requests_take_effect_in_order(void **state)
{
    enum {
        ROUNDS = 300
    };
    struct strings keys = STRINGS("k");
    struct answer *commits[ROUNDS], *gets[ROUNDS];
    for (int i = 0; i < ROUNDS; i++) {
        struct store_commit *commit = ARENA_NEW(rig.arena, struct store_commit);
        commit->claim = arena_printf(rig.arena, "%d", i / 2);
        commit->claim_lifetime = HOUR;
        *ARRAY_ADD(rig.arena, &commit->writes) =
            (struct store_write){"k", arena_printf(rig.arena, "%d", i), 0};
        store_commit(rig.store, commit, rig_on_reply, commits[i] = rig_expect());
        store_get(rig.store, &keys, rig_on_reply, gets[i] = rig_expect());
    }
    for (int i = 0; i < ROUNDS; i++) {
        assert_status(rig_await(commits[i]), i % 2 ? STORE_DUPLICATE : STORE_OK);
        assert_string_equal(rig_await(gets[i]).records.items[0].value,
                            arena_printf(rig.arena, "%d", i - i % 2));
    }
}

static void any_text_comes_back_as_it_went_in(void **state)
{
    COMMIT(.claim = awkward, .claim_lifetime = HOUR, .writes = WRITES({awkward, awkward, 0}),
           .pushes =
               PUSHES({.queue = awkward, .lane = awkward, .body = awkward, .entry_number = 1}),
           .entries = ENTRIES({.time = clock_now(), .body = awkward, .terms = STRINGS(awkward)}));
    assert_string_equal(rig_get(awkward).value, awkward);
    assert_words(rig_queues(), awkward);
    struct store_item item = LEASE(.queue = awkward).items.items[0];
    assert_settles(item, .fate = STORE_RETRY, .progress = awkward, .error = awkward,
                   .note = awkward);
    item = rig_find(item.id).items.items[0];
    const char *note = SEARCH(.terms = STRINGS(awkward)).entries.items[0].notes.items[0];
    const char *texts[] = {item.queue, item.lane, item.body, item.progress, item.error, note};
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        assert_string_equal(texts[i], awkward);

    put("007", "1e3");
    assert_string_equal(rig_get("007").value, "1e3");
    put("large", rig_filler(1 << 20));
    assert_int_equal(strlen(rig_get("large").value), 1 << 20);
}

/* ---- Queues. */

static void a_lane_lets_out_one_item_at_a_time_in_order(void **state)
{
    rig_push("a1 a2 b1 -1 -2 a3");
    struct store_reply reply = LEASE(.limit = 10);
    assert_words(reply, "a1 b1 -1 -2");
    assert_int_equal(reply.depth, 6);
    assert_int_equal(reply.wait, NEVER);
    assert_false(reply.gathered);
    assert_words(LEASE(.limit = 10), "");

    assert_settles(reply.items.items[0], .fate = STORE_DONE);
    reply = LEASE(.limit = 10);
    assert_words(reply, "a2");
    assert_int_equal(reply.depth, 5);
}

static void an_item_tells_about_itself(void **state)
{
    COMMIT(.pushes = PUSHES({.queue = "q", .lane = "lane", .body = "1"},
                            {.queue = "other", .lane = "lane", .body = "2"},
                            {.queue = "q", .body = "3"}));
    struct store_item first = rig_lease_one(), third = rig_lease_one();
    struct store_item second = LEASE(.queue = "other").items.items[0];
    assert_true(0 < first.id && first.id < second.id && second.id < third.id);
    assert_string_equal(first.queue, "q");
    assert_string_equal(first.lane, "lane");
    assert_null(third.lane);
    assert_null(first.progress);
    assert_null(first.error);
    assert_true(first.attempts == 0 && first.wait == 0 && first.entry == 0 && !first.dead);
    assert_in_range(first.age, 0, MINUTE);
    EVENTUALLY(rig_find(first.id).items.items[0].age >= SOON);

    assert_settles(third, .fate = STORE_DONE);
    assert_words(rig_find(third.id), "");
    rig_push("-4");
    assert_true(rig_lease_one().id > third.id);
}

static void a_lease_says_how_long_to_wait(void **state)
{
    assert_int_equal(LEASE(.limit = 1).wait, NEVER);
    assert_int_equal(LEASE(.limit = 1).depth, 0);
    rig_push("a1+ a2 b1 c1");
    assert_int_equal(LEASE(.limit = 1).wait, 0);
    struct store_reply reply = LEASE(.limit = 1);
    assert_words(reply, "c1");
    assert_about(reply.wait, HOUR);
    assert_words(LEASE(.limit = 1), "");
    assert_about(rig_browse(false, 0, 1).items.items[0].wait, HOUR);
}

static void the_longest_due_goes_first(void **state)
{
    COMMIT(.pushes = PUSHES({.queue = "q", .body = "later", .delay = 2 * SOON},
                            {.queue = "q", .body = "soon", .delay = SOON},
                            {.queue = "q", .body = "now"}));
    EVENTUALLY(rig_browse(false, 0, 1).items.items[0].wait == 0);
    assert_words(LEASE(.limit = 3), "now soon later");
}

static void items_due_together_go_in_order_of_id(void **state)
{
    const char *words = "-1 -2 -3 -4 -5 -6 -7 -8 -9 -10 -11 -12 -13 -14 -15 -16 -17";
    rig_push(words);
    assert_words(LEASE(.limit = 100), words);
}

static void a_retry_counts_and_keeps_its_place(void **state)
{
    rig_push("a1 a2");
    assert_settles(rig_lease_one(), .fate = STORE_RETRY, .progress = "half", .error = "500");
    assert_settles(rig_lease_one(), .fate = STORE_RELEASE);
    struct store_item item = rig_lease_one();
    assert_string_equal(item.body, "a1");
    assert_int_equal(item.attempts, 1);
    assert_string_equal(item.progress, "half");
    assert_string_equal(item.error, "500");

    assert_settles(item, .fate = STORE_RETRY, .delay = HOUR, .error = "503");
    assert_words(LEASE(.limit = 10), "");
    assert_about(LEASE(.limit = 10).wait, HOUR);
    item = rig_find(item.id).items.items[0];
    assert_int_equal(item.attempts, 2);
    assert_string_equal(item.progress, "half");
    assert_string_equal(item.error, "503");
}

static void a_dead_item_holds_nothing_up(void **state)
{
    rig_push("a1 a2");
    struct store_item dead = rig_lease_one();
    assert_settles(dead, .fate = STORE_DEAD, .error = "404");
    struct store_reply reply = LEASE(.limit = 10);
    assert_words(reply, "a2");
    assert_int_equal(reply.depth, 1);
    assert_words(rig_browse(false, 0, 10), "a2");
    assert_words(rig_browse(true, 0, 10), "a1");
    dead = rig_find(dead.id).items.items[0];
    assert_true(dead.dead && dead.attempts == 1);
    assert_string_equal(dead.error, "404");
}

static void a_dead_item_is_discarded_once_without_a_lease(void **state)
{
    rig_push("a1 a2");
    assert_settles(rig_lease_one(), .fate = STORE_DEAD);
    struct store_item dead = rig_browse(true, 0, 1).items.items[0];
    struct store_item pending = rig_browse(false, 0, 1).items.items[0];
    assert_int_equal(SETTLE(pending, .fate = STORE_DISCARD), STORE_LEASE_LOST);
    assert_settles(dead, .fate = STORE_DISCARD);
    assert_int_equal(SETTLE(dead, .fate = STORE_DISCARD), STORE_LEASE_LOST);
    assert_words(rig_find(dead.id), "");
    assert_int_equal(rig_queues().queues.items[0].dead, 0);
}

static void only_the_present_lease_settles(void **state)
{
    rig_push("a1");
    struct store_item first = rig_lease_one();
    assert_settles(first, .fate = STORE_RELEASE);
    struct store_item second = rig_lease_one();
    assert_int_equal(SETTLE(first, .fate = STORE_DONE), STORE_LEASE_LOST);
    assert_settles(second, .fate = STORE_DONE);
    assert_int_equal(SETTLE(second, .fate = STORE_DONE), STORE_LEASE_LOST);
}

static void settlements_come_before_pushes(void **state)
{
    rig_push("a1");
    struct store_item item = rig_lease_one();
    COMMIT(.pushes = PUSHES({.queue = "q", .lane = "a", .body = "a2"}),
           .settlements = SETTLEMENTS({.queue = "q", .id = item.id, .lease = item.lease}));
    assert_words(LEASE(.limit = 10), "a2");
}

static void a_pause_holds_the_whole_queue_and_only_grows(void **state)
{
    rig_push("a1 b1 c1 d1");
    COMMIT(.pushes = PUSHES({.queue = "other", .body = "free"}));
    assert_settles(rig_lease_one(), .fate = STORE_DONE, .pause = SOON);
    EVENTUALLY(LEASE(.limit = 1).items.count == 1);

    struct store_item c1 = rig_lease_one(), d1 = rig_lease_one();
    assert_settles(c1, .fate = STORE_RETRY, .pause = HOUR);
    assert_settles(d1, .fate = STORE_DONE, .pause = 1);
    assert_words(LEASE(.limit = 10), "");
    assert_about(LEASE(.limit = 10).wait, HOUR);
    assert_words(LEASE(.queue = "other"), "free");
}

static void a_rate_spaces_items_evenly(void **state)
{
    rig_push("-1 -2 -3");
    struct store_reply reply = LEASE(.interval_us = HOUR * 1000);
    assert_words(reply, "-1");
    assert_about(reply.wait, HOUR);
    assert_words(LEASE(.interval_us = HOUR * 1000), "");
}

static void a_burst_goes_at_once_and_the_rest_at_the_rate(void **state)
{
    rig_push("-1 -2 -3 -4");
    assert_words(LEASE(.interval_us = HOUR * 1000, .burst = 2, .limit = 1), "-1");
    struct store_reply reply = LEASE(.interval_us = HOUR * 1000, .burst = 2);
    assert_words(reply, "-2 -3");
    assert_about(reply.wait, HOUR);
}

static void queues_that_share_a_rate_get_turns_in_the_order_that_they_ask(void **state)
{
    struct store_shared_rate hourly = {{"key"}, HOUR * 1000, 1};
    static const char *const queues[] = {"a", "a", "b", "c"};
    for (size_t i = 0; i < COUNT_OF(queues); i++)
        COMMIT(.pushes = PUSHES({.queue = queues[i], .body = queues[i]}));
    assert_words(LEASE(.queue = "idle", .shared = hourly), "");
    assert_words(LEASE(.queue = "a", .shared = hourly), "a");
    assert_words(LEASE(.queue = "b", .shared = hourly), "b");
    for (int again = 0; again < 2; again++) {
        int64_t first = LEASE(.queue = "c", .shared = hourly).wait;
        int64_t second = LEASE(.queue = "a", .shared = hourly).wait;
        assert_about(first, HOUR);
        assert_about(second, 2 * HOUR);
    }
}

static void a_lease_that_is_refunded_counts_against_neither_rate(void **state)
{
    struct store_lease hourly = {.interval_us = HOUR * 1000, .shared = {{"key"}, HOUR * 1000, 0}};
    rig_push("-1 -2 -3");
    assert_words(rig_lease(hourly), "-1");
    hourly.refund = 1;
    assert_words(rig_lease(hourly), "-2");
    hourly.refund = 0;
    assert_words(rig_lease(hourly), "");
}

static void idle_time_earns_only_a_small_burst(void **state)
{
    for (int i = 0; i < 4; i++)
        rig_push("-1 -2 -3 -4 -5 -6 -7 -8 -9 -10");
    int64_t start = clock_elapsed();
    EVENTUALLY(clock_elapsed() > start + 100);
    start = clock_elapsed();
    size_t leased = LEASE(.interval_us = 5000).items.count;
    assert_in_range(leased, 1, 3);
    EVENTUALLY((leased += LEASE(.interval_us = 5000).items.count) == 40);
    assert_true(clock_elapsed() - start >= 36 * 5);
}

static void queues_are_listed_by_name_while_they_hold_anything(void **state)
{
    assert_words(rig_queues(), "");
    COMMIT(.pushes = PUSHES({.queue = "z", .body = "z"}, {.queue = "done", .body = "d"},
                            {.queue = "a", .body = "a", .solo = true}));
    rig_push("a1 a2 b1");
    rig_lease_one();
    assert_settles(LEASE(.queue = "done").items.items[0], .fate = STORE_DONE);
    assert_settles(LEASE(.queue = "z").items.items[0], .fate = STORE_DEAD);
    EVENTUALLY(rig_queues().queues.items[1].oldest_age >= SOON);

    struct store_reply reply = rig_queues();
    assert_words(reply, "a q z");
    const struct store_queue *queues = reply.queues.items;
    assert_in_range(queues[0].oldest_age, SOON, MINUTE);
    assert_true(queues[1].pending == 3 && queues[1].dead == 0);
    assert_true(queues[2].pending == 0 && queues[2].dead == 1 && queues[2].oldest_age == 0);
}

static void browsing_pages_in_order_and_leases_nothing(void **state)
{
    rig_push("a1+ a2 b1! -1 b2");
    struct store_reply page = rig_browse(false, 0, 2);
    assert_words(page, "a1+ a2");
    assert_words(rig_browse(false, page.items.items[1].id, 10), "b1! -1 b2");
    assert_words(LEASE(.limit = 10), "b1! -1");
    assert_words(rig_browse(false, 0, 10), "a1+ a2 b1! -1 b2");
}

/* ---- Gathering. */

static void a_backlog_is_gathered_once_it_is_over_the_mark(void **state)
{
    rig_push("a1 b1+ a2 -1+");
    struct store_reply reply = LEASE(.gather_over = 4);
    assert_words(reply, "a1");
    assert_false(reply.gathered);
    assert_settles(reply.items.items[0], .fate = STORE_RELEASE);

    reply = LEASE(.limit = 1, .gather_over = 3);
    assert_words(reply, "a1 b1+ a2 -1+");
    assert_true(reply.gathered);
    assert_int_equal(reply.wait, NEVER);
    for (size_t i = reply.items.count; i-- > 0;)
        assert_settles(reply.items.items[i], .fate = STORE_DONE);
    assert_words(rig_queues(), "");
}

static void nothing_is_gathered_until_something_is_due(void **state)
{
    rig_push("a1+ a2 -1+");
    assert_words(LEASE(.gather_over = 1), "");
    assert_about(LEASE(.gather_over = 1).wait, HOUR);
}

static void gathering_stops_at_solo_and_leased_items(void **state)
{
    rig_push("a1 a2 b1 b2! b3 c1! c2 -1! -2");
    assert_string_equal(rig_lease_one().body, "a1");
    struct store_reply reply = LEASE(.gather_over = 1);
    assert_words(reply, "b1 -2");
    assert_int_equal(reply.wait, 0);
    reply = LEASE(.gather_over = 1);
    assert_words(reply, "c1! -1!");
    assert_false(reply.gathered);
}

static void a_lane_stays_shut_while_any_of_it_is_out(void **state)
{
    rig_push("a1 a2 a3");
    const struct store_item *items = LEASE(.gather_over = 1).items.items;
    assert_settles(items[0], .fate = STORE_RELEASE);
    assert_settles(items[1], .fate = STORE_DEAD);
    assert_words(LEASE(.limit = 10), "");
    assert_settles(items[2], .fate = STORE_RELEASE);
    assert_settles(rig_lease_one(), .fate = STORE_DONE);
    assert_words(LEASE(.limit = 10), "a3");
}

static void a_lane_keeps_its_order_when_items_leave_its_middle_and_end(void **state)
{
    rig_push("a1 a2 a3 a4 a5");
    const struct store_item *items = LEASE(.gather_over = 1).items.items;
    assert_settles(items[4], .fate = STORE_DONE);
    assert_settles(items[1], .fate = STORE_DEAD);
    assert_settles(items[1], .fate = STORE_DISCARD);
    assert_settles(items[2], .fate = STORE_DEAD);
    assert_settles(items[3], .fate = STORE_RELEASE);
    rig_push("a6");
    assert_settles(items[0], .fate = STORE_DONE);
    for (const char **body = (const char *[]){"a4", "a6", NULL}; *body; body++) {
        struct store_reply reply = LEASE(.limit = 10);
        assert_words(reply, *body);
        assert_settles(reply.items.items[0], .fate = STORE_DONE);
    }
    rig_push("a7");
    assert_words(LEASE(.limit = 10), "a7");
}

static void a_gathering_counts_as_one_for_the_rate(void **state)
{
    rig_push("-1 -2 -3");
    assert_words(LEASE(.gather_over = 1, .interval_us = HOUR * 1000), "-1 -2 -3");
    rig_push("-4 -5");
    struct store_reply reply = LEASE(.gather_over = 1, .interval_us = HOUR * 1000);
    assert_words(reply, "");
    assert_about(reply.wait, HOUR);
}

static void a_gathering_takes_the_oldest_up_to_its_limits(void **state)
{
    struct store_commit commit = {0};
    for (int i = 0; i < STORE_GATHER_ITEMS + 50; i++)
        *ARRAY_ADD(rig.arena, &commit.pushes) = (struct store_push){
            .queue = "q", .lane = i % 3 ? "a" : NULL, .body = arena_printf(rig.arena, "%d", i)};
    for (int i = 0; i < 5; i++)
        *ARRAY_ADD(rig.arena, &commit.pushes) =
            (struct store_push){.queue = "large", .body = rig_filler(STORE_GATHER_BYTES * 3 / 10)};
    rig_ok(rig_commit(&commit));

    struct store_reply reply = LEASE(.gather_over = 10);
    assert_int_equal(reply.items.count, STORE_GATHER_ITEMS);
    for (size_t i = 0; i < STORE_GATHER_ITEMS; i++)
        assert_string_equal(reply.items.items[i].body, arena_printf(rig.arena, "%zu", i));
    assert_int_equal(LEASE(.queue = "large", .gather_over = 1).items.count, 3);
}

/* ---- The log. */

static void entries_are_found_by_all_their_terms_and_their_time(void **state)
{
    int64_t now = clock_now();
    COMMIT(.entries = ENTRIES({.time = now - 30, .body = "1", .terms = STRINGS("w:a", "k:x")},
                              {.time = now - 10, .body = "2", .terms = STRINGS("w:ab", "k:x")},
                              {.time = now - 40, .body = "3", .terms = STRINGS("k:y", "w:a")},
                              {.time = now - 20, .body = "4"}));
    assert_words(SEARCH(.since = 0), "4 3 2 1");
    assert_words(SEARCH(.oldest_first = true), "1 2 3 4");
    assert_words(SEARCH(.terms = STRINGS("w:a")), "3 1");
    assert_words(SEARCH(.terms = STRINGS("k:x", "w:a")), "1");
    assert_words(SEARCH(.terms = STRINGS("w:a", "none")), "");
    assert_words(SEARCH(.since = now - 20), "4 2");
    assert_words(SEARCH(.since = now - 30, .oldest_first = true, .limit = 1), "1 2 4");
    assert_words(SEARCH(.since = now), "");
    const struct store_entry *entries = SEARCH(.since = 0).entries.items;
    assert_int_equal(entries[0].time, now - 20);
    assert_true(entries[0].id > entries[1].id);
}

static void a_long_log_is_paged_through_without_gaps(void **state)
{
    enum {
        COUNT = 1500
    };
    struct store_commit commit = {0};
    for (int i = 0; i < COUNT; i++) {
        struct store_entry *entry = ARRAY_ADD(rig.arena, &commit.entries);
        *entry =
            (struct store_entry){.time = clock_now(), .body = arena_printf(rig.arena, "%d", i)};
        strings_add(rig.arena, &entry->terms, i % 3 ? "other" : "third");
        strings_add(rig.arena, &entry->terms, arena_printf(rig.arena, "n:%d", i % 700));
    }
    rig_ok(rig_commit(&commit));

    struct store_reply down = SEARCH(.terms = STRINGS("third"), .limit = 7);
    struct store_reply up = SEARCH(.terms = STRINGS("third"), .limit = 64, .oldest_first = true);
    assert_int_equal(down.entries.count, COUNT / 3);
    assert_int_equal(up.entries.count, COUNT / 3);
    for (size_t i = 0; i < COUNT / 3; i++) {
        assert_string_equal(up.entries.items[i].body, arena_printf(rig.arena, "%zu", i * 3));
        assert_int_equal(up.entries.items[i].id, down.entries.items[COUNT / 3 - 1 - i].id);
    }
    for (int n = 0; n < 700; n++)
        assert_int_equal(SEARCH(.terms = STRINGS(arena_printf(rig.arena, "n:%d", n))).entries.count,
                         n < COUNT % 700 ? 3 : 2);
}

static void notes_go_to_the_entry_of_their_item(void **state)
{
    COMMIT(.entries =
               ENTRIES({.time = clock_now(), .body = "1"}, {.time = clock_now(), .body = "2"}),
           .pushes = PUSHES({.queue = "q", .body = "first", .entry_number = 2}));
    struct store_item item = rig_lease_one();
    assert_int_equal(item.entry, SEARCH(.since = 0).entries.items[0].id);
    assert_settles(item, .fate = STORE_RETRY, .note = "retry");
    assert_settles(rig_lease_one(), .fate = STORE_DEAD, .note = "dead");
    assert_settles(item, .fate = STORE_DISCARD, .note = "discarded");

    COMMIT(.pushes = PUSHES({.queue = "q", .body = "again", .entry = item.entry},
                            {.queue = "q", .body = "of no entry"}));
    assert_settles(rig_lease_one(), .fate = STORE_DONE, .note = "sent");
    assert_settles(rig_lease_one(), .fate = STORE_DONE, .note = "nowhere");
    const struct store_entry *entries = SEARCH(.since = 0).entries.items;
    assert_string_equal(strings_join(rig.arena, &entries[0].notes, " "),
                        "retry dead discarded sent");
    assert_int_equal(entries[1].notes.count, 0);
}

/* ---- Limits and life cycle. */

static void old_entries_are_trimmed_and_their_items_stay(void **state)
{
    store_set_limits(rig.store, (struct store_limits){.log_age = DAY, .bytes = 1 << 30});
    COMMIT(.entries = ENTRIES({.time = clock_now() - 2 * DAY, .body = "old", .terms = STRINGS("t")},
                              {.time = clock_now(), .body = "new", .terms = STRINGS("t")}),
           .pushes = PUSHES({.queue = "q", .body = "item", .entry_number = 1}));
    EVENTUALLY(SEARCH(.since = 0).entries.count == 1);
    assert_settles(rig_lease_one(), .fate = STORE_DONE, .note = "too late");
    struct store_reply reply = SEARCH(.terms = STRINGS("t"));
    assert_words(reply, "new");
    assert_int_equal(reply.entries.items[0].notes.count, 0);
}

static void history_makes_room_and_pending_items_never_do(void **state)
{
    enum {
        LIMIT = 1 << 20,
        PIECE = 16 << 10
    };
    store_set_limits(rig.store, (struct store_limits){.log_age = DAY, .bytes = LIMIT});
    const char *piece = rig_filler(PIECE);
    put("record", "stays");
    for (int i = 0; i < 2 * LIMIT / PIECE; i++)
        COMMIT(.claim = arena_printf(rig.arena, "entry %d", i), .claim_lifetime = HOUR,
               .entries = ENTRIES({.time = clock_now(), .body = piece}));
    EVENTUALLY(SEARCH(.since = 0).entries.count <= LIMIT / PIECE);
    assert_true(SEARCH(.since = 0).entries.count >= LIMIT / PIECE / 4);

    struct store_commit commit = {.claim_lifetime = HOUR,
                                  .pushes = PUSHES({.queue = "q", .body = piece})};
    struct store_reply reply;
    int accepted = -1;
    do {
        assert_true(++accepted < 2 * LIMIT / PIECE);
        commit.claim = arena_printf(rig.arena, "item %d", accepted);
        reply = rig_commit(&commit);
    } while (reply.status == STORE_OK);
    assert_status(reply, STORE_UNAVAILABLE);
    assert_non_null(reply.error);
    assert_true(accepted >= LIMIT / PIECE / 2);
    assert_int_equal(rig_queues().queues.items[0].pending, accepted);
    assert_string_equal(rig_get("record").value, "stays");

    for (int i = 0; i < accepted / 2; i++)
        assert_settles(rig_lease_one(), .fate = STORE_DONE);
    EVENTUALLY(rig_commit(&commit).status == STORE_OK);
    EVENTUALLY(!store_trouble(rig.store));
}

#define SMALL_STORE (1 << 20)
#define BULKY (16 << 10)
#define BULKY_THAT_FIT (SMALL_STORE / BULKY)

/* An event whose one bulky item dies. Gives the item's id. */
static int64_t add_dead(const char *queue, int number)
{
    COMMIT(.claim = arena_printf(rig.arena, "%s %d", queue, number), .claim_lifetime = HOUR,
           .entries = ENTRIES({.time = clock_now(), .body = rig_filler(BULKY / 4)}),
           .pushes =
               PUSHES({.queue = queue, .lane = "a", .body = rig_filler(BULKY), .entry_number = 1}));
    struct store_item item = LEASE(.queue = queue).items.items[0];
    assert_settles(item, .fate = STORE_DEAD, .note = "refused");
    return item.id;
}

static bool is_kept(int64_t id)
{
    return rig_find(id).items.count == 1;
}

static void a_flood_of_dead_items_makes_room_from_its_own_oldest(void **state)
{
    store_set_limits(rig.store, (struct store_limits){.log_age = DAY, .bytes = SMALL_STORE});
    int64_t bystander = add_dead("other", 0), ids[3 * BULKY_THAT_FIT];
    rig_push("waiting+");
    for (int i = 0; i < (int)COUNT_OF(ids); i++)
        ids[i] = add_dead("q", i);
    assert_null(store_trouble(rig.store));
    assert_true(is_kept(bystander));
    assert_true(SEARCH(.since = 0).entries.count >= BULKY_THAT_FIT / 4);

    store_set_limits(rig.store, (struct store_limits){0}); /* so that no more go while we count */
    struct store_reply dead = rig_browse(true, 0, 1000);
    assert_int_equal(rig_queues().queues.items[1].dead, dead.items.count);
    assert_in_range(dead.items.count, BULKY_THAT_FIT / 4, BULKY_THAT_FIT);
    assert_int_equal(dead.items.items[0].id, ids[COUNT_OF(ids) - dead.items.count]);
    assert_words(rig_browse(false, 0, 10), "waiting+");
}

static void a_few_dead_items_outlast_the_history(void **state)
{
    store_set_limits(rig.store, (struct store_limits){.log_age = DAY, .bytes = SMALL_STORE});
    int64_t id = add_dead("q", 0);
    for (int i = 0; i < 2 * BULKY_THAT_FIT; i++)
        COMMIT(.entries = ENTRIES({.time = clock_now(), .body = rig_filler(BULKY)}));
    EVENTUALLY(SEARCH(.since = 0).entries.count <= BULKY_THAT_FIT);
    assert_true(is_kept(id));
}

static void nothing_is_refused_while_a_dead_item_takes_up_room(void **state)
{
    for (int i = 0; i < BULKY_THAT_FIT; i++) {
        add_dead("one", i);
        add_dead("two", i);
    }
    store_set_limits(rig.store, (struct store_limits){.log_age = DAY, .bytes = SMALL_STORE});
    struct store_commit commit = {.claim_lifetime = HOUR,
                                  .pushes = PUSHES({.queue = "q", .body = rig_filler(BULKY)})};
    int accepted = -1;
    do {
        assert_true(++accepted < 2 * BULKY_THAT_FIT);
        commit.claim = arena_printf(rig.arena, "item %d", accepted);
    } while (rig_commit(&commit).status == STORE_OK);
    struct store_reply left = rig_queues();
    assert_words(left, "q");
    assert_int_equal(left.queues.items[0].pending, accepted);
}

static void everything_but_leases_outlasts_the_process(void **state)
{
    int64_t version =
        COMMIT(.claim = "claim", .claim_lifetime = HOUR, .writes = WRITES({"k", "v", 0}),
               .entries = ENTRIES({.time = clock_now(), .body = "entry"}),
               .pushes = PUSHES({.queue = "paused", .body = "p"}))
            .version;
    assert_settles(LEASE(.queue = "paused").items.items[0], .fate = STORE_RELEASE, .pause = HOUR);
    rig_push("a1 a2");
    struct store_item before = rig_lease_one();
    rig_reopen();

    assert_int_equal(rig_get("k").version, version);
    assert_status(TRY_COMMIT(.claim = "claim", .claim_lifetime = HOUR), STORE_DUPLICATE);
    assert_words(SEARCH(.since = 0), "entry");
    assert_about(LEASE(.queue = "paused").wait, HOUR);
    struct store_item after = rig_lease_one();
    assert_int_equal(after.id, before.id);
    assert_int_equal(after.attempts, 0);
    assert_int_equal(SETTLE(before, .fate = STORE_DONE), STORE_LEASE_LOST);
    assert_settles(after, .fate = STORE_DONE);
}

static void ask_again(const struct store_reply *reply, void *answer)
{
    store_queues(rig.store, rig_on_reply, answer);
}

static void closing_answers_every_request(void **state)
{
    assert_words(rig_queues(), "");
    assert_null(store_trouble(rig.store));
    assert_int_equal(store_is_shared(rig.store), *state != NULL);
    struct answer *first = rig_expect(), *second = rig_expect();
    store_queues(rig.store, rig_on_reply, first);
    store_queues(rig.store, ask_again, second);
    rig_close();
    assert_int_equal(first->calls, 1);
    assert_int_equal(second->calls, 1);
    assert_status(second->reply, STORE_UNAVAILABLE);
}

static const struct CMUnitTest promises[] = {
    cmocka_unit_test(records_are_written_replaced_and_deleted),
    cmocka_unit_test(get_gives_a_record_for_each_key_in_order),
    cmocka_unit_test(versions_never_repeat),
    cmocka_unit_test(an_expired_record_is_absent),
    cmocka_unit_test(records_are_listed_by_prefix_in_byte_order),
    cmocka_unit_test(expired_records_do_not_shorten_a_page),
    cmocka_unit_test(a_claim_is_taken_once_within_its_lifetime),
    cmocka_unit_test(guards_compare_versions),
    cmocka_unit_test(a_refused_commit_changes_nothing),
    cmocka_unit_test(the_first_refusal_that_applies_is_given),
    cmocka_unit_test(requests_take_effect_in_order),
    cmocka_unit_test(any_text_comes_back_as_it_went_in),
    cmocka_unit_test(a_lane_lets_out_one_item_at_a_time_in_order),
    cmocka_unit_test(an_item_tells_about_itself),
    cmocka_unit_test(a_lease_says_how_long_to_wait),
    cmocka_unit_test(the_longest_due_goes_first),
    cmocka_unit_test(items_due_together_go_in_order_of_id),
    cmocka_unit_test(a_retry_counts_and_keeps_its_place),
    cmocka_unit_test(a_dead_item_holds_nothing_up),
    cmocka_unit_test(a_dead_item_is_discarded_once_without_a_lease),
    cmocka_unit_test(only_the_present_lease_settles),
    cmocka_unit_test(settlements_come_before_pushes),
    cmocka_unit_test(a_pause_holds_the_whole_queue_and_only_grows),
    cmocka_unit_test(a_rate_spaces_items_evenly),
    cmocka_unit_test(a_burst_goes_at_once_and_the_rest_at_the_rate),
    cmocka_unit_test(queues_that_share_a_rate_get_turns_in_the_order_that_they_ask),
    cmocka_unit_test(a_lease_that_is_refunded_counts_against_neither_rate),
    cmocka_unit_test(idle_time_earns_only_a_small_burst),
    cmocka_unit_test(queues_are_listed_by_name_while_they_hold_anything),
    cmocka_unit_test(browsing_pages_in_order_and_leases_nothing),
    cmocka_unit_test(a_backlog_is_gathered_once_it_is_over_the_mark),
    cmocka_unit_test(nothing_is_gathered_until_something_is_due),
    cmocka_unit_test(gathering_stops_at_solo_and_leased_items),
    cmocka_unit_test(a_lane_stays_shut_while_any_of_it_is_out),
    cmocka_unit_test(a_lane_keeps_its_order_when_items_leave_its_middle_and_end),
    cmocka_unit_test(a_gathering_counts_as_one_for_the_rate),
    cmocka_unit_test(a_gathering_takes_the_oldest_up_to_its_limits),
    cmocka_unit_test(entries_are_found_by_all_their_terms_and_their_time),
    cmocka_unit_test(a_long_log_is_paged_through_without_gaps),
    cmocka_unit_test(notes_go_to_the_entry_of_their_item),
    cmocka_unit_test(old_entries_are_trimmed_and_their_items_stay),
    cmocka_unit_test(history_makes_room_and_pending_items_never_do),
    cmocka_unit_test(a_flood_of_dead_items_makes_room_from_its_own_oldest),
    cmocka_unit_test(a_few_dead_items_outlast_the_history),
    cmocka_unit_test(nothing_is_refused_while_a_dead_item_takes_up_room),
    cmocka_unit_test(everything_but_leases_outlasts_the_process),
    cmocka_unit_test(closing_answers_every_request),
};

/* A test's state is not NULL if its store is shared. */
static int run_group(const char *name, CMFixtureFunction start, CMFixtureFunction set_up,
                     CMFixtureFunction stop)
{
    struct CMUnitTest tests[COUNT_OF(promises)];
    for (size_t i = 0; i < COUNT_OF(promises); i++) {
        tests[i] = promises[i];
        tests[i].setup_func = set_up;
        tests[i].teardown_func = rig_tear_down;
        tests[i].initial_state = start ? &rig : NULL;
    }
    print_message("Back end: %s\n", name);
    return cmocka_run_group_tests_name(name, tests, start, stop);
}

int main(int argc, char **argv)
{
    const char *only = argc > 1 ? argv[1] : NULL;
    if (argc > 2)
        cmocka_set_test_filter(argv[2]);
    log_configure(LOG_LEVEL_ERROR, LOG_FORMAT_TEXT);
    int failures = 0;
    if (!text_equal(only, "redis"))
        failures += run_group("sqlite", NULL, rig_set_up_sqlite, NULL);
    if (!text_equal(only, "sqlite"))
        failures += run_group("redis", rig_start_redis, rig_set_up_redis, rig_stop_redis);
    return failures ? EXIT_FAILURE : EXIT_SUCCESS;
}
