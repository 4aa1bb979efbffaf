/* The public keys that senders publish as JSON Web Key Sets, fetched when they are needed. */
#pragma once

#include "tfbell/base/table.h"
#include "tfbell/gateway/http_client.h"
#include "tfbell/gateway/source.h"

struct key_cache {
    struct http_client *client;
    struct table sets; /* by URL */
};

/* `key` lasts only during the call. Without one, `trouble` says why the set could not be had, and
 * is NULL if the set just has no such key. */
typedef void key_found(const cJSON *key, const char *trouble, void *context);

/* Calls `done` exactly once, perhaps from within this call. The name must last until then. */
void key_cache_find(struct key_cache *cache, const struct key_name *name, key_found *done,
                    void *context);
/* Call once the client has answered everything. */
void key_cache_free(struct key_cache *cache);
