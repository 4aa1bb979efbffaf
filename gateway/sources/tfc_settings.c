/* Reads the `api` section of source type `tfc`. */
#include "tfc_settings.h"

#include <string.h>

#include "tfbell/base/timestamp.h"

#define API_PREFIX "/api/v2"
#define MIN_POLL 100

static const struct option_spec api_options[] = {
    {OPTION("url", URL, struct tfc_settings, url), .preset = "https://app.terraform.io",
     .help = "The server: HCP Terraform or your Terraform Enterprise."},
    {OPTION("token", STRING, struct tfc_settings, token), .flags = OPTION_REQUIRED | OPTION_SECRET,
     .help = "A user, team or organization token."},
    {OPTION("organizations", STRINGS, struct tfc_settings, organizations),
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
    {OPTION("mask", CUSTOM, struct tfc_settings, mask), .read = tfc_mask_read,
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
