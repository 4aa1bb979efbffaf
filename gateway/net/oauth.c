/* The lock is never held during a request, so a slow token server holds up only its own mail. */
#include "oauth.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "tfbell/base/hash.h"
#include "tfbell/base/json.h"
#include "tfbell/gateway/clock.h"
#include "transfer.h"

#define MAX_ANSWER (64 << 10)
/* A token is not used this close to its end, which could come in the middle of a login. */
#define MARGIN MINUTE
#define USUAL_SECONDS 3600

struct oauth_token {
    int64_t usable_until; /* by clock_elapsed */
    char text[];
};

static struct hash_text key_of(const struct oauth_client *client)
{
    return HASH_OF(client->token_url, client->id, client->secret, client->scope);
}

void oauth_cache_free(struct oauth_cache *cache)
{
    table_clear(&cache->tokens, free);
    pthread_mutex_destroy(&cache->lock);
}

const char *oauth_cached(struct arena *arena, struct oauth_cache *cache,
                         const struct oauth_client *client)
{
    pthread_mutex_lock(&cache->lock);
    const struct oauth_token *token = table_get(&cache->tokens, key_of(client).text);
    const char *text =
        token && clock_elapsed() < token->usable_until ? arena_strdup(arena, token->text) : NULL;
    pthread_mutex_unlock(&cache->lock);
    return text;
}

void oauth_forget(struct oauth_cache *cache, const struct oauth_client *client)
{
    pthread_mutex_lock(&cache->lock);
    free(table_remove(&cache->tokens, key_of(client).text));
    pthread_mutex_unlock(&cache->lock);
}

static void keep(struct oauth_cache *cache, const struct oauth_client *client, const char *text,
                 int64_t seconds)
{
    size_t size = strlen(text) + 1;
    struct oauth_token *token = xmalloc(sizeof *token + size);
    token->usable_until = clock_elapsed() + MAX(0, MIN(seconds, DAY / SECOND)) * SECOND - MARGIN;
    memcpy(token->text, text, size);
    pthread_mutex_lock(&cache->lock);
    free(table_put(&cache->tokens, key_of(client).text, token));
    pthread_mutex_unlock(&cache->lock);
}

static size_t on_body(char *bytes, size_t size, size_t length, void *context)
{
    (void)size;
    struct buffer *body = context;
    if (body->length + length > MAX_ANSWER)
        return 0;
    buffer_add_bytes(body, bytes, length);
    return length;
}

const char *oauth_fetch(struct arena *arena, struct oauth_cache *cache,
                        const struct oauth_client *client, CURL *easy, const char *detail,
                        struct error *error)
{
    struct buffer form = {0}, body = {0};
    buffer_add(&form, "grant_type=client_credentials&client_id=");
    text_add_percent_encoded(&form, client->id);
    buffer_add(&form, "&client_secret=");
    text_add_percent_encoded(&form, client->secret);
    buffer_add(&form, "&scope=");
    text_add_percent_encoded(&form, client->scope);
    curl_easy_setopt(easy, CURLOPT_URL, client->token_url);
    curl_easy_setopt(easy, CURLOPT_POSTFIELDS, buffer_finish(&form, arena));
    curl_easy_setopt(easy, CURLOPT_WRITEFUNCTION, on_body);
    curl_easy_setopt(easy, CURLOPT_WRITEDATA, &body);
    CURLcode result = curl_easy_perform(easy);
    size_t length = body.length;
    const char *text = buffer_finish(&body, arena);
    if (result != CURLE_OK) {
        error_set(error, "%s", transfer_error(arena, result, detail));
        return NULL;
    }

    int status = transfer_status(easy);
    const cJSON *answer = json_parse(arena, text, length, error);
    const char *token = json_string(answer, "access_token");
    if (status != 200 || !token) {
        error_set(error, "HTTP %d: %s", status,
                  text_or(json_string(answer, "error_description"),
                          text_or(json_string(answer, "error"), "the answer has no access_token")));
        return NULL;
    }
    keep(cache, client, token, json_int(answer, "expires_in", USUAL_SECONDS));
    return token;
}
