/* Reads the `api` section of source type `tfc`. */
#include "tfbell/gateway/tfc_api.h"

#include <ctype.h>
#include <string.h>

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

#include "tfbell/base/timestamp.h"

#define API_PREFIX "/api/v2"
#define MIN_POLL 100
#define HIDDEN "***"
#define MAX_STEPS 100000
#define MAX_HEAP_KIB 8192

/* `api.mask`: what to hide in an excerpt. Patterns are written as in rules, but are searched for
 * within the text, so a glob's wildcards stop at white space. */
struct tfc_mask {
    ARRAY(pcre2_code *) patterns;
};

static void free_code(void *code)
{
    pcre2_code_free(code);
}

/* Writes the pattern as a regular expression, and gives its flags. */
static uint32_t translate(struct buffer *out, const char *pattern)
{
    const char *end = strrchr(pattern, '/');
    if (*pattern == '/' && end > pattern && (!end[1] || text_equal(end, "/i"))) {
        buffer_add_bytes(out, pattern + 1, (size_t)(end - pattern - 1));
        return end[1] ? PCRE2_CASELESS : 0;
    }
    for (const char *c = pattern; *c; c++) {
        if (*c == '*' || *c == '?')
            buffer_add(out, *c == '*' ? "\\S*" : "\\S");
        else
            buffer_printf(out, ispunct((unsigned char)*c) ? "\\%c" : "%c", *c);
    }
    return PCRE2_CASELESS;
}

/* A fault does not quote the pattern, which may be the very secret that it is to hide. */
static bool add_pattern(struct option_reader *reader, const struct node *node,
                        struct tfc_mask *mask)
{
    const char *pattern = option_read_text(reader, node, "mask");
    if (!pattern)
        return false;
    struct buffer source = {0};
    uint32_t flags = translate(&source, pattern) | PCRE2_UTF | PCRE2_MATCH_INVALID_UTF |
                     PCRE2_NEVER_BACKSLASH_C | PCRE2_MULTILINE;
    int fault;
    PCRE2_SIZE offset;
    pcre2_code *code = pcre2_compile((PCRE2_SPTR)buffer_text(&source), source.length, flags, &fault,
                                     &offset, NULL);
    buffer_free(&source);
    if (!code) {
        PCRE2_UCHAR reason[160];
        pcre2_get_error_message(fault, reason, sizeof reason);
        return diagnose(reader->diagnostics, node->at,
                        "bad regular expression in \"mask\": %s at offset %zu",
                        (const char *)reason, (size_t)offset);
    }
    arena_defer(reader->arena, free_code, code);
    *ARRAY_ADD(reader->arena, &mask->patterns) = code;
    return true;
}

static bool read_mask(struct option_reader *reader, const struct node *node, void *field)
{
    struct tfc_mask *mask = ARENA_NEW(reader->arena, struct tfc_mask);
    *(const struct tfc_mask **)field = mask;
    bool good = true;
    for (size_t i = 0; i < node_length(node); i++)
        good &= add_pattern(reader, node_item(node, i), mask);
    return good;
}

/* Marks each byte that the pattern matches. */
static bool mark(const pcre2_code *code, const char *text, size_t length, char *hidden)
{
    pcre2_match_data *match = pcre2_match_data_create(1, NULL);
    pcre2_match_context *limits = pcre2_match_context_create(NULL);
    CHECK(match && limits);
    pcre2_set_match_limit(limits, MAX_STEPS);
    pcre2_set_heap_limit(limits, MAX_HEAP_KIB);
    const PCRE2_SIZE *span = pcre2_get_ovector_pointer(match);
    size_t at = 0;
    int status;
    while ((status = pcre2_match(code, (PCRE2_SPTR)text, length, at, PCRE2_NOTEMPTY, match,
                                 limits)) >= 0 &&
           span[1] > at && span[1] > span[0]) {
        memset(hidden + span[0], 1, span[1] - span[0]);
        at = span[1];
    }
    pcre2_match_context_free(limits);
    pcre2_match_data_free(match);
    return status == PCRE2_ERROR_NOMATCH;
}

/* Every pattern sees the original, so that one cannot break up what another would have hidden. */
const char *tfc_mask_apply(struct arena *arena, const struct tfc_mask *mask, const char *text)
{
    if (!mask || !text)
        return text;
    size_t length = strlen(text);
    char *hidden = arena_alloc(arena, length + 1);
    for (size_t i = 0; i < mask->patterns.count; i++)
        if (!mark(mask->patterns.items[i], text, length, hidden))
            return NULL;

    struct buffer out = {0};
    for (size_t i = 0; i < length; i++) {
        if (!hidden[i])
            buffer_add_char(&out, text[i]);
        else if (i == 0 || !hidden[i - 1])
            buffer_add(&out, HIDDEN);
    }
    return buffer_finish(&out, arena);
}

static const struct option_spec api_options[] = {
    {OPTION("url", URL, struct tfc_settings, url), .preset = "https://app.terraform.io",
     .help = "The server: HCP Terraform or your Terraform Enterprise."},
    {OPTION("token", STRING, struct tfc_settings, token),
     .flags = OPTION_REQUIRED | OPTION_SECRET | OPTION_TRIMMED,
     .help = "A user, team or organization token."},
    {OPTION("organizations", STRINGS, struct tfc_settings, organizations), .flags = OPTION_COMMAS,
     .help = "The organizations to watch; by default all that the token can see."},
    {OPTION("poll", DURATION, struct tfc_settings, poll), .preset = "1m", .min = MIN_POLL,
     .max = DAY, .flags = OPTION_MAY_BE_OFF, .help = "How often to poll; off only enriches."},
    {OPTION("stale_after", DURATION, struct tfc_settings, stale_after), .preset = "48h",
     .min = SECOND, .flags = OPTION_MAY_BE_OFF,
     .help = "How long a workspace may go without a health assessment."},
    {OPTION("starved_after", DURATION, struct tfc_settings, starved_after), .preset = "10m",
     .min = SECOND, .flags = OPTION_MAY_BE_OFF,
     .help = "How long runs may be queued for a pool that has no live agent."},
    {OPTION("excerpts", BOOL, struct tfc_settings, excerpts), .preset = "false",
     .help = "Add a short excerpt of the error to a failed run."},
    {OPTION("mask", CUSTOM, struct tfc_settings, mask), .read = read_mask,
     .schema = "{\"type\":[\"string\",\"array\"],\"minLength\":1,\"items\":{\"type\":\"string\"}}",
     .help = "Patterns for what to hide in an excerpt."},
    {0},
};

/* The source's settings are the section itself. */
const struct option_spec tfc_options[] = {
    {.name = "api",
     .type = OPTION_SECTION,
     .section = api_options,
     .flags = OPTION_MAY_BE_OFF,
     .help = "Use the API, to add what webhooks leave out and to poll."},
    {0},
};

/* People paste the server's address, the API's, or that of the page that they have open. */
static const char *server_of(struct arena *arena, const char *url)
{
    char *server = arena_strndup(arena, url, strcspn(url, "?#"));
    char *path = strchr(strstr(server, "://") + strlen("://"), '/');
    if (!path)
        return server;
    if (text_starts_with(path, "/app/") || text_equal(path, "/app"))
        *path = '\0';
    char *prefix = strstr(path, API_PREFIX);
    if (prefix)
        *prefix = '\0';
    while (text_ends_with(path, "/"))
        path[strlen(path) - 1] = '\0';
    return server;
}

static bool has_credentials(const char *url)
{
    const char *host = strstr(url, "://") + strlen("://");
    return host[strcspn(host, "@/")] == '@';
}

void tfc_settings_validate(struct option_reader *reader, const struct node *map,
                           struct source *source)
{
    struct tfc_settings *settings = source->settings;
    if (!settings->token)
        return;
    source->enriches = true;
    source->polls = settings->poll > 0;
    const struct node *api = node_get(map, "api");
    settings->url = server_of(reader->arena, settings->url);
    if (has_credentials(settings->url))
        diagnose(reader->diagnostics, api->at,
                 "\"url\" must have no user or password: it is in the links of messages");
    settings->token = text_one_line(reader->arena, settings->token);
    if (!*settings->token)
        diagnose(reader->diagnostics, api->at, "\"token\" is blank");

    struct strings organizations = {0};
    for (size_t i = 0; i < settings->organizations.count; i++) {
        const char *name = text_one_line(reader->arena, settings->organizations.items[i]);
        if (!option_is_placeholder(name) && (!*name || strpbrk(name, " ,/*")))
            diagnose(reader->diagnostics, node_get(api, "organizations")->at,
                     "\"organizations\" must be a list of names, such as [acme, acme-labs]");
        strings_add_once(reader->arena, &organizations, name);
    }
    settings->organizations = organizations;
}

const struct tfc_settings *tfc_settings_of(const struct source *source)
{
    const struct tfc_settings *settings = source->settings;
    return source->type->options == tfc_options && settings && settings->token ? settings : NULL;
}
