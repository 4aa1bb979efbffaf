/* What passes between the Redis back end and its script; requests.lua is the other side. */
#pragma once

#include "gateway/store/backend.h"

struct redisReply;

/* How long a lease lasts unless it is renewed. */
#define REDIS_LEASE_TERM (10 * INT64_C(1000))

struct redis_lease {
    int64_t item;
    int64_t proof;
};

/* The arguments of a run. */
struct redis_wire {
    struct arena *arena; /* for the list of texts */
    struct buffer packed;
    struct strings texts; /* they point into the requests */
    size_t words, text_bytes, requests;
};

size_t redis_wire_size(const struct redis_wire *wire);
void redis_wire_clear(struct redis_wire *wire);

/* A run is its settings, then its requests. */
void redis_wire_settings(struct redis_wire *out, int64_t highest_id, struct store_limits limits,
                         int64_t max_memory);
void redis_wire_request(struct redis_wire *out, const struct store_request *request);
/* A term of 0 gives the leases up. */
void redis_wire_renewal(struct redis_wire *out, int64_t term, const struct redis_lease *leases,
                        size_t count);
void redis_wire_tidy(struct redis_wire *out);

struct redis_outcome {
    int64_t highest_id;
    const char *full; /* why there is no room, or NULL */
    bool untidy;      /* housekeeping is behind */
    struct redisReply **answers;
    size_t count;
};

/* These point into the reply. What is not shaped as it should be reads as empty. */
struct redis_outcome redis_wire_outcome(const struct redisReply *reply);
struct store_drops redis_wire_drops(struct arena *arena, const struct redisReply *reply);
struct store_reply redis_wire_answer(struct arena *arena, enum store_operation operation,
                                     const struct redisReply *answer);
