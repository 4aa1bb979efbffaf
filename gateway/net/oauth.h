/* Access tokens by OAuth's client credentials grant (RFC 6749, 4.4), for the mailer's threads. */
#pragma once

#include <curl/curl.h>
#include <pthread.h>

#include "tfbell/base/table.h"
#include "tfbell/gateway/mailer.h"

/* The tokens in use, in memory only. Threads may share it, once its lock is set up. */
struct oauth_cache {
    pthread_mutex_t lock;
    struct table tokens;
};

void oauth_cache_free(struct oauth_cache *cache);

/* A token that is good for a while yet, or NULL. */
const char *oauth_cached(struct arena *arena, struct oauth_cache *cache,
                         const struct oauth_client *client);
/* Asks for a new token with `easy`, an HTTP handle whose error buffer is `detail`, and keeps it.
 * It blocks. */
const char *oauth_fetch(struct arena *arena, struct oauth_cache *cache,
                        const struct oauth_client *client, CURL *easy, const char *detail,
                        struct error *error);
void oauth_forget(struct oauth_cache *cache, const struct oauth_client *client);
