/* The client of the admin API. */
#include "remote.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "gateway/client/post.h"
#include "tfbell/base/timestamp.h"

#define TIMEOUT (30 * SECOND)
#define MAX_REPLY (256 << 20)
#define PAGE 500
/* A longer table is printed in parts, whose columns may widen. */
#define CELLS_AT_ONCE 30000

/* Each of FLAGS_FILTER, and its parameter. */
static const struct pair filters[] = {
    {"search", "q"}, {"team", "team"},           {"project", "project"},
    {"tag", "tag"},  {"workspace", "workspace"}, {"run-id", "run_id"},
    {"id", "id"},    {"kind", "kind"},
};

/* A listener on every address is on loopback too. */
static const char *reachable(struct arena *arena, const char *address)
{
    const char *port = strrchr(address, ':');
    if (port == address || text_starts_with(address, "0.0.0.0:") || text_starts_with(address, "*:"))
        return arena_printf(arena, "127.0.0.1%s", port);
    return text_starts_with(address, "[::]:") ? arena_printf(arena, "[::1]%s", port) : address;
}

bool remote_open(const struct invocation *invocation, struct remote *remote)
{
    struct arena *arena = invocation->arena;
    struct config *config = command_load_config(invocation, CONFIG_TO_ADMINISTER);
    if (!config)
        return false;
    const char *address = text_or(command_flag(invocation, "address"), config->admin.listen);
    struct error error;
    bool good = http_server_address_is_valid(address, &error) &&
                (!text_ends_with(address, ":0") ||
                 error_set(&error, "the admin listener picks its own port: give --address"));
    if (!good) {
        command_fail(invocation, "%s", error.text);
        return false;
    }
    *remote = (struct remote){
        .invocation = invocation,
        .arena = arena,
        .json = command_flag(invocation, "json") != NULL,
        .timeout = TIMEOUT,
        .origin = arena_printf(arena, "http://%s", reachable(arena, address)),
        .authorization = arena_printf(arena, "Bearer %s", config->admin.tokens.items[0]),
    };
    return true;
}

static const char *url_of(const struct remote *remote, const char *path, const char *operand)
{
    struct buffer url = {0};
    const char *slot = operand ? strstr(path, "%s") : NULL;
    buffer_printf(&url, "%s/api/v1", remote->origin);
    if (slot) {
        buffer_add_bytes(&url, path, (size_t)(slot - path));
        text_add_percent_encoded(&url, operand);
    }
    buffer_add(&url, slot ? slot + strlen("%s") : path);
    return buffer_finish(&url, remote->arena);
}

/* NULL if nothing says who it is. */
static const char *actor_of(const struct remote *remote)
{
    const char *user = text_or(getenv("SUDO_USER"), getenv("USER"));
    struct buffer name = {0};
    text_add_percent_encoded(&name,
                             text_or(command_flag(remote->invocation, "by"), text_or(user, "")));
    return text_or(buffer_finish(&name, remote->arena), NULL);
}

const cJSON *remote_call(const struct remote *remote, const char *method, const char *path,
                         const char *operand, const char *body)
{
    struct arena *arena = remote->arena;
    struct http_call call = {
        .method = method,
        .url = url_of(remote, path, operand),
        .body = !body && text_equal(method, "POST") ? "" : body,
        .body_length = body ? strlen(body) : 0,
        .max_reply = MAX_REPLY,
        .direct = true,
    };
    pairs_set(arena, &call.headers, "Authorization", remote->authorization);
    pairs_set(arena, &call.headers, "Tfbell-Actor", actor_of(remote));
    pairs_set(arena, &call.headers, "Content-Type", body ? "application/json" : NULL);
    struct http_reply reply = post_and_wait(arena, &(struct post_target){0}, call, remote->timeout);

    struct error error;
    const cJSON *answer = json_parse(arena, reply.body, reply.body_length, &error);
    const char *cause = text_one_line(arena, json_string(answer, "error"));
    if (reply.status == 200 && cJSON_IsObject(answer))
        return answer;
    if (reply.status == 0)
        command_fail(remote->invocation, "no gateway answers at %s: %s", remote->origin,
                     reply.error);
    else if (cause)
        command_fail(remote->invocation, "%s%s%s", text_or(operand, ""), operand ? ": " : "",
                     cause);
    else
        command_fail(remote->invocation, "%s answers %d, and not as an admin listener does",
                     remote->origin, reply.status);
    return NULL;
}

/* JSON lets DEL and the C1 controls stand as they are, and some terminals obey those. */
static const char *escape_controls(struct arena *arena, struct buffer *json)
{
    struct buffer out = {0};
    for (const unsigned char *at = (const unsigned char *)buffer_text(json); *at; at++) {
        bool is_c1 = at[0] == 0xC2 && at[1] >= 0x80 && at[1] <= 0x9F;
        at += is_c1;
        if (is_c1 || *at == 0x7F)
            buffer_printf(&out, "\\u%04x", *at);
        else
            buffer_add_bytes(&out, (const char *)at, 1);
    }
    buffer_free(json);
    return buffer_finish(&out, arena);
}

const char *remote_json_text(struct arena *arena, const cJSON *json)
{
    struct buffer out = {0};
    json_put_tree(&out, NULL, json);
    return escape_controls(arena, &out);
}

int remote_each(const struct remote *remote, const char *method, const char *path,
                const struct strings *operands, void (*show)(const cJSON *answer))
{
    int status = EXIT_DONE;
    for (size_t i = 0; i < operands->count; i++) {
        struct remote one = *remote;
        one.arena = arena_new();
        const cJSON *answer = remote_call(&one, method, path, operands->items[i], remote->body);
        if (!answer)
            status = EXIT_FAILED;
        else if (remote->json)
            puts(remote_json_text(one.arena, answer));
        else
            show(answer);
        arena_free(one.arena);
    }
    return status;
}

static const char *page_path(const struct remote *remote, const struct remote_list *list,
                             size_t wanted, const char *cursor)
{
    struct buffer path = {0};
    buffer_printf(&path, "%s?limit=%zu&cursor=", list->path, wanted < PAGE ? wanted : PAGE);
    text_add_percent_encoded(&path, text_or(cursor, ""));
    for (size_t i = 0; i < list->query.count; i++) {
        buffer_printf(&path, "&%s=", list->query.items[i].name);
        text_add_percent_encoded(&path, list->query.items[i].value);
    }
    for (size_t i = 0; i < COUNT_OF(filters); i++) {
        const char *value = command_flag(remote->invocation, filters[i].name);
        if (!value)
            continue;
        buffer_printf(&path, "&%s=", filters[i].value);
        text_add_percent_encoded(&path, value);
    }
    if (command_flag(remote->invocation, "spool"))
        buffer_add(&path, "&spool=true");
    return buffer_finish(&path, remote->arena);
}

bool remote_is_filtered(const struct invocation *invocation)
{
    for (size_t i = 0; i < COUNT_OF(filters); i++)
        if (command_flag(invocation, filters[i].name))
            return true;
    return false;
}

const char *remote_empty_filter(const struct invocation *invocation)
{
    for (size_t i = 0; i < COUNT_OF(filters); i++) {
        /* A search drops blanks of every sort, and quotation marks. */
        const char *value =
            text_one_line(invocation->arena, command_flag(invocation, filters[i].name));
        if (value && !value[strspn(value, " \"")])
            return filters[i].name;
    }
    return NULL;
}

bool remote_ids(const struct remote *remote, const struct remote_list *list, struct strings *ids)
{
    const char *next = NULL;
    bool failed;
    do {
        struct remote one = *remote;
        one.arena = arena_new();
        const cJSON *page = remote_call(&one, "GET", page_path(&one, list, PAGE, next), NULL, NULL);
        const cJSON *found = json_array(page, "items"), *item;
        cJSON_ArrayForEach (item, found)
            strings_add(remote->arena, ids,
                        arena_strdup(remote->arena, text_or(json_string(item, "id"), "")));
        next = arena_strdup(remote->arena, json_string(page, "next"));
        failed = !page;
        arena_free(one.arena);
    } while (next);
    return !failed;
}

/* A list on its way to stdout. Only one page of it is in memory at a time. */
struct list_printer {
    const struct remote_list *list;
    struct columns table;
    size_t count;
};

static void print_item(struct list_printer *printer, const struct remote *remote, const cJSON *item)
{
    const char *const *heading = printer->list->heading;
    bool is_first = printer->count++ == 0;
    if (remote->json) {
        printf("%s%s", is_first ? "{\"items\":[" : ",", remote_json_text(remote->arena, item));
        return;
    }
    if (is_first && heading)
        columns_add(&printer->table, heading, strings_of(heading).count);
    else if (!is_first && !heading)
        putchar('\n');
    printer->list->show(&printer->table, item);
    if (!heading || printer->table.cells.count >= CELLS_AT_ONCE) {
        columns_print(&printer->table);
        arena_free(printer->table.arena);
        printer->table.arena = arena_new();
    }
}

static void print_end(struct list_printer *printer, const struct remote *remote, const char *next)
{
    if (remote->json) {
        struct buffer cursor = {0};
        json_put_string(&cursor, NULL, next);
        printf("%s],\"next\":%s}\n", printer->count ? "" : "{\"items\":[", buffer_text(&cursor));
        buffer_free(&cursor);
    } else if (printer->count == 0) {
        puts(remote_is_filtered(remote->invocation)
                 ? text_or(printer->list->when_none_match, "Nothing matches.")
                 : printer->list->when_empty);
    }
    fflush(stdout);
    if (next)
        fprintf(stderr, "These are the first %zu; --limit shows more.\n", printer->count);
}

int remote_list(const struct invocation *invocation, const struct remote_list *list)
{
    struct arena *arena = invocation->arena;
    char *end;
    long limit = strtol(text_or(command_flag(invocation, "limit"), list->usual_limit), &end, 10);
    if (limit < 1 || *end)
        return command_misused(invocation, "--limit must be a number above 0");
    struct remote remote;
    if (!remote_open(invocation, &remote))
        return EXIT_FAILED;

    struct list_printer printer = {.list = list, .table = {.arena = arena_new()}};
    const char *next = NULL;
    bool failed;
    do {
        remote.arena = arena_new();
        const char *path = page_path(&remote, list, (size_t)limit - printer.count, next);
        const cJSON *page = remote_call(&remote, "GET", path, NULL, NULL);
        const cJSON *found = json_array(page, "items"), *item;
        cJSON_ArrayForEach (item, found)
            print_item(&printer, &remote, item);
        next = arena_strdup(arena, json_string(page, "next"));
        failed = !page;
        arena_free(remote.arena);
    } while (next && printer.count < (size_t)limit);

    columns_print(&printer.table);
    arena_free(printer.table.arena);
    if (!failed)
        print_end(&printer, &remote, next);
    return failed ? EXIT_FAILED : EXIT_DONE;
}
