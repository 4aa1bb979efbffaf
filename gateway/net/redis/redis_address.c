/* Reading Redis URLs. libcurl's parser would refuse the unencoded passwords that people paste. */
#include "redis_address.h"

#include <ctype.h>
#include <event2/http.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "tfbell/base/text.h"

#define MAX_PORT 65535
#define MAX_DIGITS 9

static bool skip(const char **text, const char *word)
{
    if (!text_starts_like(*text, word))
        return false;
    *text += strlen(word);
    return true;
}

/* -1 if there is none. */
static int read_number(const char **text)
{
    size_t digits = strspn(*text, "0123456789");
    if (digits == 0 || digits > MAX_DIGITS)
        return -1;
    int number = (int)strtol(*text, NULL, 10);
    *text += digits;
    return number;
}

static const char *trim(struct arena *arena, const char *text)
{
    while (isspace((unsigned char)*text))
        text++;
    size_t length = strlen(text);
    while (length > 0 && isspace((unsigned char)text[length - 1]))
        length--;
    return arena_strndup(arena, text, length);
}

/* NULL if it is empty. */
static const char *decode(struct arena *arena, const char *start, const char *end)
{
    if (start == end)
        return NULL;
    char *text = evhttp_uridecode(arena_strndup(arena, start, (size_t)(end - start)), 0, NULL);
    CHECK(text);
    arena_defer(arena, free, text);
    return text;
}

/* The login ends at the last "@", since people rarely encode the passwords that they paste. A lone
 * word is a password, as it is to redis-cli. */
static void read_login(struct arena *arena, const char **text, struct redis_address *address)
{
    const char *end = strrchr(*text, '@');
    if (!end)
        return;
    const char *colon = memchr(*text, ':', (size_t)(end - *text));
    address->user = colon ? decode(arena, *text, colon) : NULL;
    address->password = decode(arena, colon ? colon + 1 : *text, end);
    *text = end + 1;
}

static bool read_endpoint(const char **text, int port, struct redis_endpoint *endpoint,
                          struct error *error)
{
    bool bracketed = skip(text, "[");
    const char *host = *text;
    size_t length = strcspn(host, bracketed ? "]" : ":/?#");
    *text += length;
    if (bracketed && !skip(text, "]"))
        return error_set(error, "the IPv6 address lacks its \"]\"");
    if (!bracketed && strchr(host, ':') != strrchr(host, ':'))
        return error_set(error, "an IPv6 address needs brackets, as in [::1]:6379");
    if (skip(text, ":"))
        port = read_number(text);
    if (port < 1 || port > MAX_PORT)
        return error_set(error, "the port must be a number from 1 to %d", MAX_PORT);
    if (!redis_endpoint_set(endpoint, host, length, port))
        return error_set(error, "the host is missing, or is no name or address");
    return true;
}

bool redis_address_parse(struct arena *arena, const char *url, int default_port,
                         struct redis_address *address, struct error *error)
{
    const char *text = trim(arena, url);
    *address = (struct redis_address){.tls = skip(&text, "rediss://")};
    if (!address->tls && !skip(&text, "redis://"))
        return error_set(error, "the URL must start with redis:// or rediss://");
    read_login(arena, &text, address);
    if (!read_endpoint(&text, default_port, &address->endpoint, error))
        return false;
    if (skip(&text, "/") && *text)
        address->database = read_number(&text);
    if (*text || address->database < 0)
        return error_set(error, "only a database number, such as /0, may follow the host and port");
    return true;
}

bool redis_endpoint_set(struct redis_endpoint *endpoint, const char *host, size_t host_length,
                        long long port)
{
    if (host_length == 0 || host_length >= sizeof endpoint->host || port < 1 || port > MAX_PORT)
        return false;
    for (size_t i = 0; i < host_length; i++)
        if (!isalnum((unsigned char)host[i]) && (!host[i] || !strchr("-._:%", host[i])))
            return false;
    memmove(endpoint->host, host, host_length);
    endpoint->host[host_length] = '\0';
    endpoint->port = (int)port;
    return true;
}

bool redis_endpoint_equal(const struct redis_endpoint *a, const struct redis_endpoint *b)
{
    return a->port == b->port && strcmp(a->host, b->host) == 0;
}

struct redis_endpoint_text redis_endpoint_format(const struct redis_endpoint *endpoint)
{
    struct redis_endpoint_text out;
    snprintf(out.text, sizeof out.text, strchr(endpoint->host, ':') ? "[%s]:%d" : "%s:%d",
             endpoint->host, endpoint->port);
    return out;
}
