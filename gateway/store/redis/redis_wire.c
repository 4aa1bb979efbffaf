/* Requests go as words in one MessagePack array, which Redis hands to Lua far faster than it does
 * JSON or many arguments. NULL goes as false, since nil would end a Lua array. */
#include "redis_wire.h"

#include <hiredis/hiredis.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "tfbell/base/timestamp.h"

/* These keep the script's sums exact, and its times within 13 digits. */
#define MAX_SPAN (36500 * DAY)
#define MAX_COUNT INT32_MAX
/* ElastiCache Serverless takes 3,999 arguments in a call. The command and its keys need 13. */
#define MAX_LONG_TEXTS 3900

enum msgpack_tag {
    MSGPACK_FIXSTR = 0xa0,
    MSGPACK_FALSE = 0xc2,
    MSGPACK_TRUE = 0xc3,
    MSGPACK_UINT32 = 0xce,
    MSGPACK_INT64 = 0xd3,
    MSGPACK_STRING32 = 0xdb,
    MSGPACK_ARRAY32 = 0xdd,
};
/* A small number fits in MessagePack's tag byte. */
#define MSGPACK_FIXINT_MAX 127
#define MSGPACK_FIXSTR_MAX 31

/* Sets the `width` bytes that follow the tag at `offset`. */
static void fill_in(struct redis_wire *out, size_t offset, uint64_t value, size_t width)
{
    for (size_t i = width; i > 0; i--, value >>= 8)
        out->packed.data[offset + i] = (char)value;
}

static void put_tagged(struct redis_wire *out, unsigned tag, uint64_t value, size_t width)
{
    size_t offset = out->packed.length;
    unsigned char bytes[9] = {(unsigned char)tag};
    buffer_add_bytes(&out->packed, bytes, 1 + width);
    fill_in(out, offset, value, width);
    out->words++;
}

static void put_bool(struct redis_wire *out, bool value)
{
    put_tagged(out, value ? MSGPACK_TRUE : MSGPACK_FALSE, 0, 0);
}

static void put_int(struct redis_wire *out, int64_t value)
{
    if (value >= 0 && value <= MSGPACK_FIXINT_MAX)
        put_tagged(out, (unsigned)value, 0, 0);
    else
        put_tagged(out, MSGPACK_INT64, (uint64_t)value, 8);
}

static void put_count(struct redis_wire *out, size_t count)
{
    put_int(out, count < MAX_COUNT ? (int64_t)count : MAX_COUNT);
}

static void put_span(struct redis_wire *out, int64_t span)
{
    put_int(out, span < 0 ? 0 : span < MAX_SPAN ? span : MAX_SPAN);
}

static void put_text(struct redis_wire *out, const char *text)
{
    if (!text) {
        put_bool(out, false);
        return;
    }
    size_t length = strlen(text);
    if (length <= MSGPACK_FIXSTR_MAX)
        put_tagged(out, MSGPACK_FIXSTR | (unsigned)length, 0, 0);
    else
        put_tagged(out, MSGPACK_STRING32, length, 4);
    buffer_add_bytes(&out->packed, text, length);
}

/* The word is the text's place in ARGV, where the packed words come first. */
static void put_long_text(struct redis_wire *out, const char *text)
{
    if (!text || out->texts.count == MAX_LONG_TEXTS) {
        put_text(out, text);
        return;
    }
    strings_add(out->arena, &out->texts, text);
    out->text_bytes += strlen(text);
    put_count(out, 1 + out->texts.count);
}

static void put_id(struct redis_wire *out, int64_t id)
{
    char text[24];
    snprintf(text, sizeof text, "%016" PRId64, id);
    put_text(out, text);
}

static void put_optional_id(struct redis_wire *out, int64_t id)
{
    if (id == 0)
        put_bool(out, false);
    else
        put_id(out, id);
}

static void put_strings(struct redis_wire *out, const struct strings *strings)
{
    put_count(out, strings->count);
    for (size_t i = 0; i < strings->count; i++)
        put_text(out, strings->items[i]);
}

struct wire_mark {
    size_t offset, words;
};

static struct wire_mark begin_request(struct redis_wire *out)
{
    size_t offset = out->packed.length;
    put_tagged(out, MSGPACK_UINT32, 0, 4);
    return (struct wire_mark){offset, out->words};
}

/* Fills in the length of the request, and that of the whole array. */
static void end_request(struct redis_wire *out, struct wire_mark start)
{
    fill_in(out, start.offset, out->words - start.words, 4);
    fill_in(out, 0, out->words - 1, 4);
    out->requests++;
}

/* ---- Requests. */

static void put_proof(struct redis_wire *out, const struct store_settlement *settlement)
{
    put_id(out, settlement->id);
    put_text(out, settlement->queue);
    put_int(out, settlement->lease);
    put_int(out, settlement->fate);
}

static void put_guard(struct redis_wire *out, const struct store_guard *guard)
{
    put_text(out, guard->key);
    put_int(out, guard->version);
}

static void put_write(struct redis_wire *out, const struct store_write *write)
{
    put_text(out, write->key);
    put_long_text(out, write->value);
    put_span(out, write->lifetime);
}

static void put_settlement(struct redis_wire *out, const struct store_settlement *settlement)
{
    put_id(out, settlement->id);
    put_int(out, settlement->fate);
    put_span(out, settlement->delay);
    put_span(out, settlement->pause);
    put_text(out, settlement->progress);
    put_text(out, settlement->error);
    put_long_text(out, settlement->note);
}

static void put_entry(struct redis_wire *out, const struct store_entry *entry)
{
    put_int(out, entry->time);
    put_long_text(out, entry->body);
    put_strings(out, &entry->terms);
}

static void put_push(struct redis_wire *out, const struct store_push *push)
{
    put_text(out, push->queue);
    put_text(out, push->lane);
    put_long_text(out, push->body);
    put_span(out, push->delay);
    put_bool(out, push->solo);
    put_count(out, push->entry_number);
    put_optional_id(out, push->entry);
}

/* A Redis that is out of memory still takes what settles or only deletes. */
static bool only_adds(const struct store_commit *commit)
{
    bool adds = commit->claim || commit->pushes.count > 0 || commit->entries.count > 0;
    for (size_t i = 0; i < commit->writes.count; i++)
        adds |= commit->writes.items[i].value != NULL;
    return adds && commit->settlements.count == 0;
}

#define PUT_EACH(out, array, put)              \
    for (size_t i = 0; i < (array).count; i++) \
    put(out, &(array).items[i])

/* The script reads claims, guards and leases first, so that it can refuse before it writes. */
static void put_commit(struct redis_wire *out, const struct store_commit *commit)
{
    put_text(out, "commit");
    put_text(out, commit->claim);
    put_span(out, commit->claim_lifetime != 0 ? commit->claim_lifetime : NEVER);
    put_bool(out, only_adds(commit));
    put_count(out, commit->guards.count);
    put_count(out, commit->writes.count);
    put_count(out, commit->settlements.count);
    put_count(out, commit->entries.count);
    put_count(out, commit->pushes.count);
    PUT_EACH(out, commit->settlements, put_proof);
    PUT_EACH(out, commit->guards, put_guard);
    PUT_EACH(out, commit->writes, put_write);
    PUT_EACH(out, commit->settlements, put_settlement);
    PUT_EACH(out, commit->entries, put_entry);
    PUT_EACH(out, commit->pushes, put_push);
}

static void put_list(struct redis_wire *out, const char *prefix, const char *after, size_t limit)
{
    struct buffer from = {0};
    if (after && strcmp(after, prefix) >= 0)
        buffer_printf(&from, "(%s", after);
    else
        buffer_printf(&from, "[%s", prefix);
    put_text(out, "list");
    put_text(out, prefix);
    put_text(out, buffer_text(&from));
    put_count(out, limit);
    buffer_free(&from);
}

static void put_lease(struct redis_wire *out, const struct store_lease *lease)
{
    put_text(out, "lease");
    put_text(out, lease->queue);
    put_count(out, lease->limit);
    put_int(out, lease->interval_us);
    put_int(out, lease->burst);
    put_int(out, REDIS_LEASE_TERM);
    put_count(out, lease->gather_over);
    put_int(out, STORE_GATHER_ITEMS);
    put_int(out, STORE_GATHER_BYTES);
    put_text(out, lease->shared.interval_us ? lease->shared.name.text : NULL);
    put_int(out, lease->shared.interval_us);
    put_int(out, lease->shared.burst);
    put_int(out, lease->refund);
}

static void put_search(struct redis_wire *out, const struct store_search *search)
{
    put_text(out, "search");
    put_strings(out, &search->terms);
    put_int(out, search->since);
    if (search->cursor == 0)
        put_bool(out, false);
    else
        put_int(out, search->cursor);
    put_bool(out, search->oldest_first);
    put_count(out, search->limit);
}

void redis_wire_request(struct redis_wire *out, const struct store_request *request)
{
    struct wire_mark start = begin_request(out);
    switch (request->operation) {
    case STORE_OP_COMMIT:
        put_commit(out, request->commit);
        break;
    case STORE_OP_GET:
        put_text(out, "get");
        put_strings(out, request->keys);
        break;
    case STORE_OP_LIST:
        put_list(out, request->list.prefix, request->list.after, request->list.limit);
        break;
    case STORE_OP_LEASE:
        put_lease(out, &request->lease);
        break;
    case STORE_OP_QUEUES:
        put_text(out, "queues");
        break;
    case STORE_OP_BROWSE:
        put_text(out, "browse");
        put_text(out, request->browse.queue);
        put_bool(out, request->browse.dead);
        put_id(out, request->browse.after);
        put_count(out, request->browse.limit);
        break;
    case STORE_OP_FIND:
        put_text(out, "find");
        put_id(out, request->id);
        break;
    case STORE_OP_SEARCH:
        put_search(out, &request->search);
        break;
    }
    end_request(out, start);
}

void redis_wire_settings(struct redis_wire *out, int64_t highest_id, struct store_limits limits,
                         int64_t max_memory)
{
    put_tagged(out, MSGPACK_ARRAY32, 4, 4);
    put_int(out, highest_id);
    put_span(out, limits.log_age);
    put_int(out, limits.bytes);
    put_int(out, max_memory);
}

void redis_wire_renewal(struct redis_wire *out, int64_t term, const struct redis_lease *leases,
                        size_t count)
{
    struct wire_mark start = begin_request(out);
    put_text(out, "renew");
    put_int(out, term);
    put_count(out, count);
    for (size_t i = 0; i < count; i++) {
        put_id(out, leases[i].item);
        put_int(out, leases[i].proof);
    }
    end_request(out, start);
}

void redis_wire_tidy(struct redis_wire *out)
{
    struct wire_mark start = begin_request(out);
    put_text(out, "tidy");
    end_request(out, start);
}

size_t redis_wire_size(const struct redis_wire *wire)
{
    return wire->packed.length + wire->text_bytes;
}

void redis_wire_clear(struct redis_wire *wire)
{
    buffer_truncate(&wire->packed, 0);
    wire->texts.count = wire->words = wire->text_bytes = wire->requests = 0;
}

/* ---- Answers. Lua's false arrives as nil, and its true as 1. */

static const redisReply *at(const redisReply *array, size_t index)
{
    static const redisReply nothing = {.type = REDIS_REPLY_NIL};
    return index < array->elements ? array->element[index] : &nothing;
}

static const char *text_at(const redisReply *array, size_t index)
{
    return at(array, index)->str;
}

static int64_t int_at(const redisReply *array, size_t index)
{
    const redisReply *value = at(array, index);
    return value->str ? strtoll(value->str, NULL, 10) : value->integer;
}

static int64_t span_at(const redisReply *array, size_t index)
{
    int64_t span = int_at(array, index);
    return span > 0 ? span : 0;
}

/* A version, a status negated, or why there is no room. */
static void read_commit(const redisReply *answer, struct store_reply *reply)
{
    if (answer->integer > 0) {
        reply->version = answer->integer;
    } else if (answer->integer < 0 && answer->integer > -STORE_UNAVAILABLE) {
        reply->status = (enum store_status)llabs(answer->integer);
    } else {
        reply->status = STORE_UNAVAILABLE;
        reply->error = text_or(answer->str, "Redis gave an answer that makes no sense");
    }
}

static void read_records(struct arena *arena, const redisReply *list, struct store_reply *reply)
{
    for (size_t i = 0; i < list->elements; i++) {
        const redisReply *row = list->element[i];
        *ARRAY_ADD(arena, &reply->records) = (struct store_record){
            .key = text_at(row, 0), .value = text_at(row, 1), .version = int_at(row, 2)};
    }
}

static void read_items(struct arena *arena, const redisReply *list, struct store_reply *reply)
{
    for (size_t i = 0; i < list->elements; i++) {
        const redisReply *row = list->element[i];
        *ARRAY_ADD(arena, &reply->items) = (struct store_item){
            .id = int_at(row, 0),
            .queue = text_at(row, 1),
            .lane = text_at(row, 2),
            .body = text_at(row, 3),
            .progress = text_at(row, 4),
            .error = text_at(row, 5),
            .attempts = int_at(row, 6),
            .age = span_at(row, 7),
            .wait = span_at(row, 8),
            .entry = int_at(row, 9),
            .lease = int_at(row, 10),
            .dead = int_at(row, 11) != 0,
        };
    }
}

static int compare_queues(const void *a, const void *b)
{
    return strcmp(((const struct store_queue *)a)->name, ((const struct store_queue *)b)->name);
}

static void read_queues(struct arena *arena, const redisReply *list, struct store_reply *reply)
{
    for (size_t i = 0; i < list->elements; i++) {
        const redisReply *row = list->element[i];
        *ARRAY_ADD(arena, &reply->queues) = (struct store_queue){
            .name = text_or(text_at(row, 0), ""),
            .pending = int_at(row, 1),
            .dead = int_at(row, 2),
            .oldest_age = int_at(row, 3),
        };
    }
    if (reply->queues.count > 1)
        qsort(reply->queues.items, reply->queues.count, sizeof(struct store_queue), compare_queues);
}

static void read_entries(struct arena *arena, const redisReply *list, struct store_reply *reply)
{
    for (size_t i = 0; i < list->elements; i++) {
        const redisReply *row = list->element[i], *notes = at(row, 3);
        struct store_entry *entry = ARRAY_ADD(arena, &reply->entries);
        entry->id = int_at(row, 0);
        entry->time = int_at(row, 1);
        entry->body = text_at(row, 2);
        for (size_t n = 0; n < notes->elements; n++)
            strings_add(arena, &entry->notes, text_at(notes, n));
    }
}

struct store_reply redis_wire_answer(struct arena *arena, enum store_operation operation,
                                     const redisReply *answer)
{
    struct store_reply reply = {.status = STORE_OK};
    switch (operation) {
    case STORE_OP_COMMIT:
        read_commit(answer, &reply);
        break;
    case STORE_OP_GET:
    case STORE_OP_LIST:
        read_records(arena, answer, &reply);
        break;
    case STORE_OP_LEASE:
        reply.gathered = int_at(answer, 0) != 0;
        reply.depth = int_at(answer, 1);
        reply.wait = int_at(answer, 2) < 0 ? NEVER : int_at(answer, 2);
        read_items(arena, at(answer, 3), &reply);
        break;
    case STORE_OP_QUEUES:
        read_queues(arena, answer, &reply);
        break;
    case STORE_OP_BROWSE:
    case STORE_OP_FIND:
        read_items(arena, answer, &reply);
        break;
    case STORE_OP_SEARCH:
        reply.cursor = int_at(answer, 0);
        read_entries(arena, at(answer, 1), &reply);
        break;
    }
    return reply;
}

struct redis_outcome redis_wire_outcome(const redisReply *reply)
{
    return (struct redis_outcome){
        .highest_id = int_at(reply, 0),
        .full = text_at(reply, 1),
        .untidy = int_at(reply, 2) != 0,
        .answers = at(reply, 3)->element,
        .count = at(reply, 3)->elements,
    };
}

struct store_drops redis_wire_drops(struct arena *arena, const redisReply *reply)
{
    struct store_drops drops = {0};
    for (size_t i = 0; i < at(reply, 4)->elements; i++) {
        const redisReply *drop = at(at(reply, 4), i);
        store_drops_add(arena, &drops, (struct store_drop){text_at(drop, 0), int_at(drop, 1)});
    }
    return drops;
}
