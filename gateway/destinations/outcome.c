/* Verdicts, and reasons that hold no secret even when the peer echoes the request. */
#include "outcome.h"

#include <stdio.h>
#include <string.h>
#include <sys/param.h>

#define MASK "[hidden]"
/* Shorter pieces of a secret say little about it, and would blank out ordinary words. */
#define SHORTEST_PIECE 6
/* No word is this long, but a credential in base64 or hex is. */
#define SHORTEST_TOKEN 20

/* A peer may echo one segment of a path, or the whole with its punctuation escaped. */
static void add_pieces(struct arena *arena, struct strings *secrets, const char *text)
{
    while (*text) {
        size_t length = strcspn(text, "/?&=:@%+ ");
        if (length >= SHORTEST_PIECE)
            strings_add(arena, secrets, arena_strndup(arena, text, length));
        text += length + (text[length] != '\0');
    }
}

static void add_secret(struct arena *arena, struct strings *secrets, const char *secret)
{
    if (!secret || !*secret)
        return;
    strings_add(arena, secrets, secret);
    add_pieces(arena, secrets, secret);
}

/* All of a URL is secret but its host, which a network error needs to name. */
static void add_url(struct arena *arena, struct strings *secrets, const char *url)
{
    const char *authority = url ? strstr(url, "://") : NULL;
    if (!authority)
        return;
    authority += strlen("://");
    const char *path = authority + strcspn(authority, "/?");
    const char *at = memrchr(authority, '@', (size_t)(path - authority));
    if (at)
        add_secret(arena, secrets, arena_strndup(arena, authority, (size_t)(at - authority)));
    if (strlen(path) > 1)
        add_secret(arena, secrets, path);
}

static void add_secrets(struct arena *arena, struct strings *secrets,
                        const struct option_spec *table, const void *settings)
{
    for (const struct option_spec *option = table; option->name; option++) {
        const void *field = (const char *)settings + option->offset;
        if (option->type == OPTION_SECTION)
            add_secrets(arena, secrets, option->section, field);
        if (!(option->flags & OPTION_SECRET))
            continue;
        if (option->type == OPTION_URL) {
            add_url(arena, secrets, *(const char *const *)field);
        } else if (option->type == OPTION_STRINGS) {
            const struct strings *list = field;
            for (size_t i = 0; i < list->count; i++)
                add_secret(arena, secrets, list->items[i]);
        } else if (option->type == OPTION_PAIRS) {
            const struct pairs *map = field;
            for (size_t i = 0; i < map->count; i++)
                add_secret(arena, secrets, map->items[i].value);
        } else {
            CHECK(option->type == OPTION_STRING);
            add_secret(arena, secrets, *(const char *const *)field);
        }
    }
}

/* How many bytes must be hidden, starting here. */
static size_t hidden_length(const char *text, const struct strings *secrets)
{
    size_t word = strspn(text, LETTERS_AND_DIGITS "+");
    size_t longest = word >= SHORTEST_TOKEN ? word : 0;
    if (text_starts_with(text + word, "://") || text_starts_with(text + word, ":\\/\\/"))
        longest = strcspn(text, " \"'<>");
    for (size_t i = 0; i < secrets->count; i++) {
        size_t length = strlen(secrets->items[i]);
        if (length > longest && strncasecmp(text, secrets->items[i], length) == 0)
            longest = length;
    }
    return longest;
}

struct outcome outcome_of(const struct attempt *attempt, enum verdict verdict, const char *format,
                          ...)
{
    struct arena *arena = attempt->arena;
    struct buffer raw = {0}, text = {0};
    va_list arguments;
    va_start(arguments, format);
    buffer_vprintf(&raw, format, arguments);
    va_end(arguments);
    const char *rest = text_one_line(arena, text_from_bytes(arena, buffer_text(&raw), raw.length));
    buffer_free(&raw);

    struct outcome outcome = {.verdict = verdict};
    struct strings secrets = {0};
    add_secrets(arena, &secrets, attempt->destination->type->options,
                attempt->destination->settings);
    while (*rest && text.length <= sizeof outcome.reason) {
        size_t hidden = hidden_length(rest, &secrets);
        if (hidden)
            buffer_add(&text, MASK);
        else
            buffer_add_char(&text, *rest);
        rest += hidden ? hidden : 1;
    }
    snprintf(outcome.reason, sizeof outcome.reason, "%s",
             text_shorten(arena, buffer_finish(&text, arena), sizeof outcome.reason - 1));
    return outcome;
}

int64_t outcome_pause(const struct attempt *attempt, int64_t wanted)
{
    return MAX(THROTTLE_PAUSE, MIN(wanted, attempt->destination->retry.max));
}

struct outcome outcome_of_http(struct attempt *attempt, union inbound inbound)
{
    const struct http_reply *reply = inbound.http;
    int status = reply->status;
    if (status >= 200 && status < 300)
        return (struct outcome){.verdict = VERDICT_SENT};
    if (status == 0)
        return outcome_of(attempt, VERDICT_RETRY, "%s", text_or(reply->error, "no answer"));
    if (status >= 300 && status < 400)
        return outcome_of(attempt, VERDICT_REJECTED,
                          "HTTP %d: redirects are not followed; give the final URL", status);

    /* An ingress gives these during a deploy, and a receiver until its secret is corrected. */
    bool refused = status == 401 || status == 403 || status == 404;
    bool temporary = refused || status == 408 || status == 429 || status >= 500;
    struct outcome outcome =
        outcome_of(attempt, temporary ? VERDICT_RETRY : VERDICT_REJECTED, "HTTP %d%s%s", status,
                   *reply->body ? ": " : "", reply->body);
    outcome.refused = refused;
    if (temporary)
        outcome.pause = reply->retry_after;
    if (status == 429 && outcome.pause == 0)
        outcome.pause = THROTTLE_PAUSE;
    return outcome;
}
