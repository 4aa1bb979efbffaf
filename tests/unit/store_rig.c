#include "store_rig.h"

#include <arpa/inet.h>
#include <event2/event.h>
#include <ftw.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tfbell/gateway/clock.h"

#define TEST_TIME_LIMIT MINUTE

struct rig rig;

/* ---- A Redis server. */

static struct {
    pid_t pid;
    struct sockaddr_in address;
    int stores; /* each test has a prefix of its own */
} redis;

static void choose_free_port(void)
{
    redis.address = (struct sockaddr_in){.sin_family = AF_INET};
    redis.address.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
    socklen_t length = sizeof redis.address;
    int probe = socket(AF_INET, SOCK_STREAM, 0);
    CHECK(probe >= 0);
    CHECK(bind(probe, (struct sockaddr *)&redis.address, length) == 0);
    CHECK(getsockname(probe, (struct sockaddr *)&redis.address, &length) == 0);
    close(probe);
}

static bool redis_listens(void)
{
    int probe = socket(AF_INET, SOCK_STREAM, 0);
    CHECK(probe >= 0);
    bool connected = connect(probe, (struct sockaddr *)&redis.address, sizeof redis.address) == 0;
    close(probe);
    return connected;
}

int rig_start_redis(void **state)
{
    choose_free_port();
    char port[8];
    snprintf(port, sizeof port, "%d", ntohs(redis.address.sin_port));
    redis.pid = fork();
    CHECK(redis.pid >= 0);
    if (redis.pid == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        execlp("redis-server", "redis-server", "--bind", "127.0.0.1", "--port", port, "--save", "",
               "--logfile", "/dev/null", (char *)NULL);
        perror("redis-server");
        _exit(127);
    }
    for (int64_t end = clock_elapsed() + TEST_TIME_LIMIT; clock_elapsed() < end; usleep(5000)) {
        if (waitpid(redis.pid, NULL, WNOHANG) != 0) {
            redis.pid = 0;
            return -1;
        }
        if (redis_listens())
            return 0;
    }
    return -1;
}

int rig_stop_redis(void **state)
{
    if (redis.pid > 0) {
        kill(redis.pid, SIGKILL);
        waitpid(redis.pid, NULL, 0);
    }
    return 0;
}

/* ---- Life cycle. */

static void open_sqlite(struct rig *self)
{
    struct error error;
    self->store = store_open_sqlite(self->base, self->folder, false, NULL, &error);
    if (!self->store)
        fail_msg("%s", error.text);
}

static void open_redis(struct rig *self)
{
    struct redis_settings settings = {
        .url = arena_printf(self->arena, "redis://127.0.0.1:%d", ntohs(redis.address.sin_port)),
        .prefix = arena_printf(self->arena, "test%d", redis.stores),
    };
    struct error error;
    self->store = store_open_redis(self->base, &settings, &error);
    if (!self->store)
        fail_msg("%s", error.text);
}

static int set_up(void (*open)(struct rig *))
{
    rig = (struct rig){.arena = arena_new(), .base = event_base_new(), .open = open};
    rig.deadline = clock_elapsed() + TEST_TIME_LIMIT;
    rig.folder =
        mkdtemp(arena_printf(rig.arena, "%s/tfbell-XXXXXX", text_or(getenv("TMPDIR"), "/tmp")));
    assert_non_null(rig.folder);
    open(&rig);
    return 0;
}

int rig_set_up_sqlite(void **state)
{
    return set_up(open_sqlite);
}

int rig_set_up_redis(void **state)
{
    redis.stores++;
    return set_up(open_redis);
}

void rig_close(void)
{
    if (rig.store)
        store_close(rig.store);
    rig.store = NULL;
}

void rig_reopen(void)
{
    rig_close();
    rig.open(&rig);
}

static int remove_path(const char *path, const struct stat *status, int type, struct FTW *place)
{
    return remove(path);
}

static void remove_data(void)
{
    rig_close();
    assert_int_equal(nftw(rig.folder, remove_path, 8, FTW_DEPTH | FTW_PHYS), 0);
}

void rig_wipe(void)
{
    remove_data();
    assert_int_equal(mkdir(rig.folder, 0700), 0);
    redis.stores++;
    rig.open(&rig);
}

int rig_tear_down(void **state)
{
    remove_data();
    event_base_free(rig.base);
    arena_free(rig.arena);
    return 0;
}

/* ---- Waiting for replies. */

void rig_idle(void)
{
    if (clock_elapsed() > rig.deadline)
        fail_msg("gave up waiting");
    event_base_loopexit(rig.base, &(struct timeval){.tv_usec = 2000});
    event_base_dispatch(rig.base);
}

static const char *keep(const char *text)
{
    return arena_strdup(rig.arena, text);
}

static void keep_entries(struct store_reply *to, const struct store_reply *from)
{
    for (size_t i = 0; i < from->entries.count; i++) {
        const struct store_entry *entry = &from->entries.items[i];
        struct store_entry *copy = ARRAY_ADD(rig.arena, &to->entries);
        *copy =
            (struct store_entry){.id = entry->id, .time = entry->time, .body = keep(entry->body)};
        for (size_t j = 0; j < entry->notes.count; j++)
            strings_add(rig.arena, &copy->notes, keep(entry->notes.items[j]));
    }
}

static void keep_items(struct store_reply *to, const struct store_reply *from)
{
    for (size_t i = 0; i < from->items.count; i++) {
        struct store_item item = from->items.items[i];
        item.queue = keep(item.queue);
        item.lane = keep(item.lane);
        item.body = keep(item.body);
        item.progress = keep(item.progress);
        item.error = keep(item.error);
        *ARRAY_ADD(rig.arena, &to->items) = item;
    }
}

struct answer *rig_expect(void)
{
    return ARENA_NEW(rig.arena, struct answer);
}

void rig_on_reply(const struct store_reply *reply, void *answer)
{
    CHECK(++((struct answer *)answer)->calls == 1);
    struct store_reply *copy = &((struct answer *)answer)->reply;
    *copy = (struct store_reply){.status = reply->status,
                                 .error = keep(reply->error),
                                 .version = reply->version,
                                 .gathered = reply->gathered,
                                 .depth = reply->depth,
                                 .wait = reply->wait,
                                 .cursor = reply->cursor};
    for (size_t i = 0; i < reply->records.count; i++) {
        struct store_record record = reply->records.items[i];
        *ARRAY_ADD(rig.arena, &copy->records) =
            (struct store_record){keep(record.key), keep(record.value), record.version};
    }
    for (size_t i = 0; i < reply->queues.count; i++) {
        struct store_queue queue = reply->queues.items[i];
        queue.name = keep(queue.name);
        *ARRAY_ADD(rig.arena, &copy->queues) = queue;
    }
    keep_items(copy, reply);
    keep_entries(copy, reply);
}

struct store_reply rig_await(struct answer *answer)
{
    while (!answer->calls) {
        if (clock_elapsed() > rig.deadline)
            fail_msg("no reply came");
        event_base_loop(rig.base, EVLOOP_ONCE);
    }
    return answer->reply;
}

static struct store_reply await_new(struct answer *answer)
{
    assert_int_equal(answer->calls, 0); /* never from within the call */
    return rig_await(answer);
}

struct store_reply rig_ok(struct store_reply reply)
{
    if (reply.status != STORE_OK)
        fail_msg("status %d: %s", reply.status, text_or(reply.error, "no error given"));
    return reply;
}

/* ---- Requests. */

struct store_reply rig_commit(const struct store_commit *commit)
{
    struct answer *answer = rig_expect();
    store_commit(rig.store, commit, rig_on_reply, answer);
    return await_new(answer);
}

enum store_status rig_settle(struct store_item item, struct store_settlement settlement)
{
    settlement.queue = item.queue;
    settlement.id = item.id;
    settlement.lease = item.lease;
    return TRY_COMMIT(.settlements = {.items = &settlement, .count = 1}).status;
}

struct store_record rig_get(const char *key)
{
    struct answer *answer = rig_expect();
    struct strings keys = STRINGS(key);
    store_get(rig.store, &keys, rig_on_reply, answer);
    struct store_reply reply = rig_ok(await_new(answer));
    assert_int_equal(reply.records.count, 1);
    return reply.records.items[0];
}

struct store_reply rig_list(const char *prefix, const char *after, size_t limit)
{
    struct answer *answer = rig_expect();
    store_list(rig.store, prefix, after, limit, rig_on_reply, answer);
    return rig_ok(await_new(answer));
}

struct store_reply rig_lease(struct store_lease lease)
{
    lease.queue = text_or(lease.queue, "q");
    lease.limit = lease.limit ? lease.limit : 100;
    struct answer *answer = rig_expect();
    store_lease(rig.store, lease, rig_on_reply, answer);
    return rig_ok(await_new(answer));
}

struct store_reply rig_queues(void)
{
    struct answer *answer = rig_expect();
    store_queues(rig.store, rig_on_reply, answer);
    return rig_ok(await_new(answer));
}

struct store_reply rig_browse(bool dead, int64_t after, size_t limit)
{
    struct answer *answer = rig_expect();
    store_browse(rig.store, "q", dead, after, limit, rig_on_reply, answer);
    return rig_ok(await_new(answer));
}

struct store_reply rig_find(int64_t id)
{
    struct answer *answer = rig_expect();
    store_find(rig.store, id, rig_on_reply, answer);
    return rig_ok(await_new(answer));
}

struct store_reply rig_search(struct store_search search)
{
    search.limit = search.limit ? search.limit : 100;
    struct store_reply all = {0};
    do {
        struct answer *answer = rig_expect();
        store_search(rig.store, search, rig_on_reply, answer);
        struct store_reply page = rig_ok(await_new(answer));
        assert_true(page.entries.count <= search.limit);
        for (size_t i = 0; i < page.entries.count; i++)
            *ARRAY_ADD(rig.arena, &all.entries) = page.entries.items[i];
        search.cursor = page.cursor;
    } while (search.cursor);
    return all;
}

/* ---- Shorthand. */

void rig_push(const char *words)
{
    struct store_commit commit = {0};
    char *rest = arena_strdup(rig.arena, words);
    for (const char *word; (word = strsep(&rest, " "));)
        *ARRAY_ADD(rig.arena, &commit.pushes) = (struct store_push){
            .queue = "q",
            .lane = *word == '-' ? NULL : arena_strndup(rig.arena, word, 1),
            .body = word,
            .solo = text_ends_with(word, "!"),
            .delay = text_ends_with(word, "+") ? HOUR : 0,
        };
    rig_ok(rig_commit(&commit));
}

struct store_item rig_lease_one(void)
{
    struct store_reply reply = LEASE(.limit = 1);
    assert_int_equal(reply.items.count, 1);
    return reply.items.items[0];
}

const char *rig_words(struct store_reply reply)
{
    struct strings words = {0};
    for (size_t i = 0; i < reply.records.count; i++)
        strings_add(rig.arena, &words, reply.records.items[i].key);
    for (size_t i = 0; i < reply.items.count; i++)
        strings_add(rig.arena, &words, reply.items.items[i].body);
    for (size_t i = 0; i < reply.queues.count; i++)
        strings_add(rig.arena, &words, reply.queues.items[i].name);
    for (size_t i = 0; i < reply.entries.count; i++)
        strings_add(rig.arena, &words, reply.entries.items[i].body);
    return strings_join(rig.arena, &words, " ");
}

const char *rig_filler(size_t length)
{
    return memset(arena_alloc(rig.arena, length + 1), 'x', length);
}
