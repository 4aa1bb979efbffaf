/* See redis_lab.h. */
#include "redis_lab.h"

#include <event2/event.h>
#include <fcntl.h>
#include <hiredis/hiredis.h>
#include <netinet/in.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#define PATIENCE (30 * SECOND)
#define MAX_WORDS 32

static pid_t spawn(const char *const *argv)
{
    pid_t pid = fork();
    assert_true(pid >= 0);
    if (pid > 0)
        return pid;
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    int null = open("/dev/null", O_WRONLY);
    dup2(null, STDOUT_FILENO);
    dup2(null, STDERR_FILENO);
    execvp(argv[0], (char *const *)argv);
    _exit(127);
}

void lab_execute(const char *const *argv)
{
    int status = -1;
    waitpid(spawn(argv), &status, 0);
    assert_int_equal(status, 0);
}

int lab_setup(void **state)
{
    signal(SIGPIPE, SIG_IGN);
    struct arena *arena = arena_new();
    struct lab *lab = ARENA_NEW(arena, struct lab);
    lab->arena = arena;
    lab->base = event_base_new();
    lab->directory =
        mkdtemp(arena_printf(arena, "%s/tfbell-redis-XXXXXX", text_or(getenv("TMPDIR"), "/tmp")));
    *state = lab;
    return lab->directory ? 0 : -1;
}

int lab_teardown(void **state)
{
    struct lab *lab = *state;
    for (size_t i = 0; i < lab->servers.count; i++)
        lab_kill(lab->servers.items[i]);
    while (lab->stores.count > 0)
        lab_close(lab, lab->stores.items[0]);
    event_base_loop(lab->base, EVLOOP_NONBLOCK);
    event_base_free(lab->base);
    lab_execute((const char *[]){"rm", "-rf", lab->directory, NULL});
    arena_free(lab->arena);
    return 0;
}

void lab_turn(struct lab *lab, int64_t started, const char *awaited)
{
    if (clock_elapsed() - started > PATIENCE)
        fail_msg("waited in vain for %s", awaited);
    event_base_loopexit(lab->base, &(struct timeval){.tv_usec = 2000});
    event_base_dispatch(lab->base);
}

/* ---- Servers. */

int lab_free_port(struct lab *lab)
{
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    socklen_t size = sizeof address;
    int fd = socket(AF_INET, SOCK_STREAM, 0);
    assert_int_equal(bind(fd, (struct sockaddr *)&address, size), 0);
    assert_int_equal(getsockname(fd, (struct sockaddr *)&address, &size), 0);
    close(fd);
    int port = ntohs(address.sin_port);
    for (size_t i = 0; i < lab->ports.count; i++)
        if (lab->ports.items[i] == port)
            return lab_free_port(lab);
    *ARRAY_ADD(lab->arena, &lab->ports) = port;
    return port;
}

static void add_reply(struct buffer *out, const redisReply *reply)
{
    if (reply->type == REDIS_REPLY_INTEGER)
        buffer_printf(out, "%lld", reply->integer);
    else if (reply->str)
        buffer_add(out, reply->str);
    for (size_t i = 0; i < reply->elements; i++) {
        add_reply(out, reply->element[i]);
        buffer_add_char(out, '\n');
    }
}

const char *lab_tell(struct lab *lab, struct lab_server *server, const char *format, ...)
{
    struct buffer text = {0};
    va_list arguments;
    va_start(arguments, format);
    buffer_vprintf(&text, format, arguments);
    va_end(arguments);
    const char *words[MAX_WORDS];
    int count = 0;
    for (char *rest = buffer_finish(&text, lab->arena); rest && count < MAX_WORDS;)
        words[count++] = strsep(&rest, " ");

    redisContext *connection = redisConnect("127.0.0.1", server->port);
    redisReply *reply = connection->err ? NULL : redisCommandArgv(connection, count, words, NULL);
    if (reply) {
        add_reply(&text, reply);
        freeReplyObject(reply);
    }
    redisFree(connection);
    return buffer_finish(&text, lab->arena);
}

void lab_restart(struct lab *lab, struct lab_server *server)
{
    lab_kill(server);
    const char *path = arena_printf(lab->arena, "%s/redis.conf", server->directory);
    server->pid =
        spawn((const char *[]){"redis-server", path, server->sentinel ? "--sentinel" : NULL, NULL});
    LAB_AWAIT(lab, *lab_tell(lab, server, "PING"));
}

static struct lab_server *start(struct lab *lab, const char *configuration, bool sentinel)
{
    struct lab_server *server = ARENA_NEW(lab->arena, struct lab_server);
    *ARRAY_ADD(lab->arena, &lab->servers) = server;
    server->port = lab_free_port(lab);
    server->sentinel = sentinel;
    server->directory = arena_printf(lab->arena, "%s/%d", lab->directory, server->port);
    assert_int_equal(mkdir(server->directory, 0700), 0);
    FILE *file = fopen(arena_printf(lab->arena, "%s/redis.conf", server->directory), "w");
    assert_non_null(file);
    fprintf(file, "bind 127.0.0.1\nport %d\ndir %s\n%s%s\n", server->port, server->directory,
            sentinel ? "" : "save \"\"\nrepl-diskless-sync-delay 0\n", configuration);
    fclose(file);
    lab_restart(lab, server);
    return server;
}

struct lab_server *lab_redis(struct lab *lab, const char *configuration)
{
    return start(lab, configuration, false);
}

struct lab_server *lab_sentinel(struct lab *lab, const char *configuration)
{
    return start(lab, configuration, true);
}

void lab_kill(struct lab_server *server)
{
    if (server->pid == 0)
        return;
    kill(server->pid, SIGKILL);
    waitpid(server->pid, NULL, 0);
    server->pid = 0;
}

/* ---- Stores. */

const char *lab_url(struct lab *lab, const struct lab_server *server)
{
    return arena_printf(lab->arena, "redis://127.0.0.1:%d", server->port);
}

struct store *lab_open(struct lab *lab, struct redis_settings settings)
{
    struct error error;
    struct store *store = store_open_redis(lab->base, &settings, &error);
    if (!store)
        fail_msg("%s", error.text);
    *ARRAY_ADD(lab->arena, &lab->stores) = store;
    return store;
}

struct store *lab_open_at(struct lab *lab, const struct lab_server *server)
{
    return lab_open(lab, (struct redis_settings){.url = lab_url(lab, server)});
}

void lab_close(struct lab *lab, struct store *store)
{
    for (size_t i = 0; i < lab->stores.count; i++)
        if (lab->stores.items[i] == store)
            lab->stores.items[i] = lab->stores.items[--lab->stores.count];
    store_close(store);
}

struct lab_answer *lab_answer(struct lab *lab)
{
    struct lab_answer *answer = ARENA_NEW(lab->arena, struct lab_answer);
    answer->lab = lab;
    return answer;
}

void lab_keep(const struct store_reply *reply, void *context)
{
    struct lab_answer *answer = context;
    struct arena *arena = answer->lab->arena;
    struct store_reply *kept = &answer->reply;
    *kept = (struct store_reply){.status = reply->status,
                                 .error = arena_strdup(arena, reply->error),
                                 .version = reply->version,
                                 .depth = reply->depth,
                                 .wait = reply->wait};
    for (size_t i = 0; i < reply->records.count; i++)
        ARRAY_ADD(arena, &kept->records)->value =
            arena_strdup(arena, reply->records.items[i].value);
    for (size_t i = 0; i < reply->entries.count; i++)
        ARRAY_ADD(arena, &kept->entries)->time = reply->entries.items[i].time;
    for (size_t i = 0; i < reply->items.count; i++) {
        const struct store_item *item = &reply->items.items[i];
        *ARRAY_ADD(arena, &kept->items) = (struct store_item){
            .id = item->id,
            .lease = item->lease,
            .queue = arena_strdup(arena, item->queue),
            .body = arena_strdup(arena, item->body),
        };
    }
    answer->done = true;
}

struct store_reply lab_wait(struct lab_answer *answer)
{
    while (!answer->done)
        event_base_loop(answer->lab->base, EVLOOP_ONCE);
    return answer->reply;
}

struct store_reply lab_commit(struct lab *lab, struct store *store, struct store_commit commit)
{
    struct lab_answer *answer = lab_answer(lab);
    store_commit(store, &commit, lab_keep, answer);
    return lab_wait(answer);
}

struct store_reply lab_put(struct lab *lab, struct store *store, const char *key, const char *value)
{
    struct store_write write = {.key = key, .value = value};
    return lab_commit(lab, store, (struct store_commit){.writes = {&write, 1, 1}});
}

const char *lab_get(struct lab *lab, struct store *store, const char *key)
{
    struct lab_answer *answer = lab_answer(lab);
    struct strings keys = {&key, 1, 1};
    store_get(store, &keys, lab_keep, answer);
    struct store_reply reply = lab_wait(answer);
    return reply.records.count == 1 ? reply.records.items[0].value : NULL;
}

struct store_reply lab_push(struct lab *lab, struct store *store, struct store_push push)
{
    return lab_commit(lab, store, (struct store_commit){.pushes = {&push, 1, 1}});
}

struct store_reply lab_lease(struct lab *lab, struct store *store, struct store_lease lease)
{
    struct lab_answer *answer = lab_answer(lab);
    store_lease(store, lease, lab_keep, answer);
    return lab_wait(answer);
}

enum store_status lab_finish(struct lab *lab, struct store *store, const struct store_item *item)
{
    struct store_settlement done = {.queue = item->queue, .id = item->id, .lease = item->lease};
    return lab_commit(lab, store, (struct store_commit){.settlements = {&done, 1, 1}}).status;
}
