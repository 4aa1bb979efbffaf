/* URLs are read by libcurl's own parser, so that this and the transfer cannot disagree. */
#include "origin.h"

#include <curl/curl.h>
#include <strings.h>

/* `location` may be NULL. Gives NULL if either is malformed; else the caller calls curl_free. */
static char *part_of(const char *url, const char *location, CURLUPart which, unsigned flags)
{
    CURLU *parsed = curl_url();
    CHECK(parsed);
    char *part = NULL;
    if (curl_url_set(parsed, CURLUPART_URL, url, 0) == CURLUE_OK &&
        (!location || curl_url_set(parsed, CURLUPART_URL, location, 0) == CURLUE_OK))
        curl_url_get(parsed, which, &part, flags);
    curl_url_cleanup(parsed);
    return part;
}

static bool share(const char *a, const char *b, CURLUPart which)
{
    char *of_a = part_of(a, NULL, which, CURLU_DEFAULT_PORT);
    char *of_b = part_of(b, NULL, which, CURLU_DEFAULT_PORT);
    bool same = of_a && of_b && strcasecmp(of_a, of_b) == 0;
    curl_free(of_a);
    curl_free(of_b);
    return same;
}

bool origin_is_shared(const char *a, const char *b)
{
    return share(a, b, CURLUPART_SCHEME) && share(a, b, CURLUPART_HOST) &&
           share(a, b, CURLUPART_PORT);
}

static bool is_secure(const char *url)
{
    return strncasecmp(url, "https:", sizeof "https:" - 1) == 0;
}

const char *origin_follow(struct arena *arena, const char *url, const char *location)
{
    char *target = location && *location ? part_of(url, location, CURLUPART_URL, 0) : NULL;
    const char *copy = arena_strdup(arena, target);
    curl_free(target);
    return copy && (is_secure(copy) || !is_secure(url)) ? copy : NULL;
}
