/* Loads a rule file: its top-level keys, and the order in which the sections are read. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "sections.h"
#include "tfbell/base/timestamp.h"
#include "tfbell/gateway/file.h"
#include "tfbell/rules/rule_test.h"

#define DEFAULT_PATH "/etc/tfbell/tfbell.yaml"
#define BEATS_UNTIL_STUCK 5

static const struct retry_policy default_retry = {SECOND, 5 * MINUTE, DAY};

static const char *const log_levels[] = {"debug", "info", "warning", "error", NULL};
static const char *const log_formats[] = {"text", "json", NULL};
static const char *const redis_schemes[] = {"redis", "rediss", NULL};

/* A section without an offset has rows that point into the config itself. */
#define FLAT_SECTION(key, table) .name = (key), .type = OPTION_SECTION, .section = (table)
#define READ_ELSEWHERE(key) \
    .name = (key), .type = OPTION_CUSTOM, .schema = "{\"$ref\":\"#/definitions/" key "\"}"

static const struct option_spec tls_options[] = {
    {OPTION("cert", PATH, struct config, tls.cert), .flags = OPTION_REQUIRED,
     .help = "The certificate and its chain, as PEM."},
    {OPTION("key", PATH, struct config, tls.key), .flags = OPTION_REQUIRED,
     .help = "The certificate's private key, as PEM."},
    {0},
};

static const struct option_spec redis_options[] = {
    {OPTION("url", URL, struct redis_settings, url), .words = redis_schemes,
     .flags = OPTION_SECRET | OPTION_SHORTHAND, .help = "The server; rediss:// is TLS."},
    {OPTION("ca_file", PATH, struct redis_settings, ca_file),
     .help = "The authority that signed the server's certificate."},
    {OPTION("prefix", STRING, struct redis_settings, prefix),
     .help = "Starts every key, so that gateways can share a server without acting as one."},
    {OPTION("sentinels", STRINGS, struct redis_settings, sentinels), .flags = OPTION_COMMAS,
     .help = "The Sentinels to ask for the master."},
    {OPTION("master", STRING, struct redis_settings, master),
     .help = "The name under which the Sentinels know the master."},
    {0},
};

static const struct option_spec dedup_options[] = {
    {OPTION("window", DURATION, struct config, ruleset.dedup_window), .preset = "24h", .min = 1,
     .help = "How long an event is remembered, so that it is sent only once."},
    {OPTION("repeat", DURATION, struct config, ruleset.dedup_repeat), .preset = "7d",
     .help = "How long a problem that has not changed is kept quiet."},
    {0},
};

static const struct option_spec log_options[] = {
    {OPTION("level", WORD, struct config, log.level), .words = log_levels, .preset = "info",
     .flags = OPTION_SHORTHAND, .help = "The least that is worth a line."},
    {OPTION("format", WORD, struct config, log.format), .words = log_formats, .preset = "text",
     .help = "How lines are written."},
    {0},
};

static const struct option_spec admin_options[] = {
    {OPTION("listen", STRING, struct config, admin.listen), .preset = "127.0.0.1:9464",
     .help = "The address of the admin listener, as HOST:PORT."},
    {OPTION("token", STRINGS, struct config, admin.tokens),
     .flags = OPTION_REQUIRED | OPTION_SECRET,
     .help = "The bearer token that all its data needs; or a list, for rotation."},
    {0},
};

static const struct option_spec heartbeat_options[] = {
    {OPTION("url", URL, struct config, heartbeat.url),
     .flags = OPTION_REQUIRED | OPTION_SECRET | OPTION_SHORTHAND,
     .help = "What to ping, with GET."},
    {OPTION("every", DURATION, struct config, heartbeat.every), .preset = "1m", .min = 50,
     .help = "How often."},
    {OPTION("stuck_after", DURATION, struct config, heartbeat.stuck_after), .min = 1,
     .help = "How long a message may wait before pings stop; by default, five times `every`."},
    {0},
};

const struct option_spec config_options[] = {
    {OPTION("listen", STRING, struct config, listen), .flags = OPTION_MAY_BE_OFF,
     .preset = "127.0.0.1:8080", .help = "The address to serve on, as HOST:PORT."},
    {FLAT_SECTION("tls", tls_options), .flags = OPTION_MAY_BE_OFF, .help = "Serve HTTPS."},
    {OPTION("data_dir", STRING, struct config, data_dir),
     .help = "The folder for the queue and history."},
    {OPTION("redis", SECTION, struct config, redis), .section = redis_options,
     .flags = OPTION_MAY_BE_OFF, .help = "Share state with other replicas through Redis."},
    {FLAT_SECTION("dedup", dedup_options), .help = "What counts as a repeat."},
    {OPTION("retry", SECTION, struct config, retry), .section = config_retry_options,
     .help = "How failed deliveries are tried again."},
    {OPTION("ca_file", PATH, struct config, ca_file),
     .help = "Authorities to trust beside the system's, for everything outbound."},
    {FLAT_SECTION("log", log_options), .help = "The log on standard error."},
    {OPTION("history", DURATION, struct config, limits.log_age), .preset = "30d", .min = 1,
     .help = "How long events and deliveries stay on record."},
    {OPTION("max_storage", SIZE, struct config, limits.bytes), .preset = "1GiB", .min = 1 << 20,
     .help = "The most that is stored; history is trimmed to fit."},
    {FLAT_SECTION("admin", admin_options), .flags = OPTION_MAY_BE_OFF,
     .help = "A second listener, for the status page, the admin API and metrics."},
    {OPTION("external_url", URL, struct config, ruleset.external_url), .flags = OPTION_MAY_BE_OFF,
     .help = "Where people reach the status page; messages then link to it."},
    {FLAT_SECTION("heartbeat", heartbeat_options), .flags = OPTION_MAY_BE_OFF,
     .help = "Ping a dead man's switch for as long as all is well."},
    {READ_ELSEWHERE("sources"), .help = "What sends events, by name."},
    {READ_ELSEWHERE("teams"), .help = "Who owns what, by name."},
    {READ_ELSEWHERE("destinations"), .flags = OPTION_REQUIRED, .help = "Where to send, by name."},
    {READ_ELSEWHERE("windows"), .help = "Times of the week, by name."},
    {READ_ELSEWHERE("rules"), .flags = OPTION_REQUIRED, .help = "Which events go where."},
    {READ_ELSEWHERE("ignore_drift"), .help = "Drift that is not worth telling."},
    {READ_ELSEWHERE("tests"), .help = "What `tfbell check` expects the rules to do."},
    {0},
};

static void check_readable(struct option_reader *reader, const struct node *map, const char *key,
                           const char *path, bool needed)
{
    if (!path || option_is_placeholder(path) || access(path, R_OK) == 0)
        return;
    const char *why = strerror(errno);
    /* The value is not a path, but the PEM text itself. */
    if (strstr(path, "-----BEGIN"))
        diagnose(reader->diagnostics, config_position(map, key),
                 "\"%s\" must be the path of a file, not its contents", key);
    else if (needed)
        diagnose(reader->diagnostics, config_position(map, key), "cannot read %s: %s", path, why);
    else
        diagnose_absence(reader->diagnostics, config_position(map, key), "cannot read %s: %s", path,
                         why);
}

static void check_address(struct option_reader *reader, const struct node *map, const char *address)
{
    struct error error;
    if (address && !option_is_placeholder(address) &&
        !http_server_address_is_valid(address, &error))
        diagnose(reader->diagnostics, config_position(map, "listen"), "%s", error.text);
}

static void check_admin(struct option_reader *reader, const struct node *node,
                        struct config *config)
{
    const struct node *token = node_get(node, "token");
    if (token && token->type == NODE_LIST && token->count == 0)
        diagnose(reader->diagnostics, token->at, "\"token\" is empty");
    check_address(reader, node, config->admin.listen);
    if (config->admin.tokens.count == 0)
        config->admin.listen = NULL; /* only its preset */
}

static void check_external_url(struct option_reader *reader, const struct node *root,
                               const char *url)
{
    if (url && !option_is_placeholder(url) && strpbrk(url, "?#@"))
        diagnose(reader->diagnostics, config_position(root, "external_url"),
                 "\"external_url\" goes into every message, and takes no login, ? or #");
}

/* A token that two teams share, or a team and `admin`, would show someone the wrong problems. */
static void check_team_tokens(struct option_reader *reader, const struct config *config)
{
    const struct teams *teams = &config->ruleset.teams;
    for (size_t i = 0; i < teams->count; i++) {
        const struct team *team = &teams->items[i];
        const struct node *node = node_get(team->entry, "token");
        for (size_t j = 0; j < team->tokens.count; j++) {
            const char *token = team->tokens.items[j];
            const char *twin = strings_contain(&config->admin.tokens, token) ? "admin" : NULL;
            for (size_t k = 0; k < i; k++)
                if (strings_contain(&teams->items[k].tokens, token))
                    twin = teams->items[k].name;
            if (twin && !option_is_placeholder(token))
                diagnose(reader->diagnostics, node->at,
                         "\"%s\" has the same token as \"%s\"; give each its own", team->name,
                         twin);
        }
    }
}

static void check_redis(struct option_reader *reader, const struct node *node,
                        struct config *config)
{
    struct redis_settings *redis = &config->redis;
    if (!node || node->type != NODE_MAP)
        return;
    if (redis->sentinels.count > 0 && !redis->master)
        diagnose(reader->diagnostics, node->at, "\"sentinels\" needs the name of the \"master\"");
    else if (redis->master && redis->sentinels.count == 0)
        diagnose(reader->diagnostics, node->at, "\"master\" needs \"sentinels\" to ask for it");
    else if (!node_get(node, "url") && redis->sentinels.count == 0)
        diagnose(reader->diagnostics, node->at, "\"redis\" needs a \"url\" or \"sentinels\"");
    check_readable(reader, node, "ca_file", redis->ca_file, !reader->lenient);
}

static void read_settings(struct option_reader *reader, const struct node *root,
                          struct config *config, bool serving)
{
    struct option_group top = {config_options, config, .takes_anchors = true};
    options_read_groups(reader, root, &top, 1);
    config_complete_retry(reader, node_get(root, "retry"), &config->retry, default_retry);
    check_address(reader, root, config->listen);
    check_readable(reader, node_get(root, "tls"), "cert", config->tls.cert, serving);
    check_readable(reader, node_get(root, "tls"), "key", config->tls.key, serving);
    check_redis(reader, node_get(root, "redis"), config);
    check_external_url(reader, root, config->ruleset.external_url);
    check_admin(reader, node_get(root, "admin"), config);
    if (!config->heartbeat.stuck_after)
        config->heartbeat.stuck_after =
            BEATS_UNTIL_STUCK * (config->heartbeat.every ? config->heartbeat.every : MINUTE);
    check_readable(reader, root, "ca_file", config->ca_file, !reader->lenient);
    if (!config->redis.ca_file)
        config->redis.ca_file = config->ca_file;
    config->data_dir = config->data_dir && *config->data_dir
                           ? config_path_beside(config->arena, config->path, config->data_dir)
                           : config_default_data_dir(config->arena);
}

/* An operator must get in even while the rest of the file is wrong, or its secrets are unset. */
static void read_admin_alone(struct option_reader *reader, const struct node *root,
                             struct config *config)
{
    static const struct option_spec row = {FLAT_SECTION("admin", admin_options),
                                           .flags = OPTION_MAY_BE_OFF};
    const struct node *node = node_get(root, "admin");
    if (node && !node->is_null)
        option_read_value(reader, node, &row, config);
    check_admin(reader, node, config);
    if (!config->admin.listen && reader->diagnostics->errors == 0)
        diagnose(
            reader->diagnostics, config_position(root, "admin"),
            "this needs the admin listener: add `admin: {token: ...}` and restart the gateway");
}

static void read_root(const struct node *root, struct config *config, enum config_purpose purpose,
                      struct diagnostics *diagnostics)
{
    if (root->type != NODE_MAP) {
        diagnose(diagnostics, root->at, "a rule file is a map with \"destinations\" and \"rules\"");
        return;
    }
    struct surroundings surroundings = config_surroundings(config);
    struct option_reader reader = {
        .arena = config->arena,
        .diagnostics = diagnostics,
        .surroundings = &surroundings,
        .vocabulary = &config->ruleset.vocabulary,
        .substitute = true,
        .lenient = purpose == CONFIG_TO_INSPECT || purpose == CONFIG_TO_SURVEY,
    };
    if (purpose == CONFIG_TO_ADMINISTER) {
        read_admin_alone(&reader, root, config);
        return;
    }
    read_settings(&reader, root, config, purpose == CONFIG_TO_SERVE);

    const struct node *sources = node_get(root, "sources");
    bool lenient = reader.lenient;
    reader.lenient = purpose != CONFIG_TO_SERVE && purpose != CONFIG_TO_SURVEY;
    config_read_sources(&reader, sources, config);
    reader.lenient = lenient;
    if (purpose == CONFIG_TO_SERVE && (!sources || sources->count == 0))
        diagnose(diagnostics, config_position(root, "sources"),
                 "there is nothing to serve: add an entry to \"sources\"");

    teams_read(&reader, node_get(root, "teams"), &config->ruleset.teams);
    check_team_tokens(&reader, config);
    config_read_destinations(&reader, node_get(root, "destinations"), config);
    ruleset_read(&reader, root, &config->ruleset);

    const struct node *tests = node_get(root, "tests");
    config->tests = tests && !tests->is_null ? tests : NULL;
    if (diagnostics->errors && purpose == CONFIG_TO_INSPECT)
        rule_tests_check(&config->ruleset, config->tests, diagnostics);
}

struct config *config_parse(const char *path, const char *text, size_t length,
                            enum config_purpose purpose, struct buffer *report)
{
    struct arena *arena = arena_new();
    struct config *config = ARENA_NEW(arena, struct config);
    *config = (struct config){.path = arena_strdup(arena, path), .arena = arena, .references = 1};
    if (!text_equal(path, "-"))
        strings_add(arena, &config->files, config->path);

    struct diagnostics diagnostics = {.arena = arena, .file = config->path};
    const struct node *root = document_parse(arena, text, length, &diagnostics);
    if (root)
        read_root(root, config, purpose, &diagnostics);
    diagnostics_format(&diagnostics, report);
    config->has_doubts = diagnostics.doubts > 0;
    if (team_files_report(&config->ruleset.teams, report) + diagnostics.errors == 0)
        return config;
    arena_free(arena);
    return NULL;
}

struct config *config_load(const char *path, enum config_purpose purpose, struct buffer *report)
{
    struct buffer text = {0};
    struct error error;
    struct config *config = NULL;
    if (file_read(path, DOCUMENT_MAX_BYTES, &text, &error))
        config = config_parse(path, buffer_text(&text), text.length, purpose, report);
    else
        buffer_printf(report, "%s\n", error.text);
    buffer_free(&text);
    return config;
}

const char *config_path(const char *given)
{
    return given ? given : text_or(getenv("TFBELL_CONFIG"), DEFAULT_PATH);
}

struct config *config_retain(struct config *config)
{
    config->references++;
    return config;
}

void config_release(struct config *config)
{
    if (config && --config->references == 0)
        arena_free(config->arena);
}

static void release(void *config)
{
    config_release(config);
}

void config_release_with(struct arena *arena, struct config *config)
{
    arena_defer(arena, release, config);
}

bool config_uses_redis(const struct config *config)
{
    return config->redis.url || config->redis.sentinels.count > 0;
}

const struct source *config_source(const struct config *config, const char *name)
{
    for (size_t i = 0; i < config->sources.count; i++)
        if (text_equal(config->sources.items[i].name, name))
            return &config->sources.items[i];
    return NULL;
}

const struct destination *config_destination(const struct config *config, const char *name)
{
    /* The destinations and the ruleset's targets are in the same order. */
    const struct target *target = ruleset_target(&config->ruleset, name);
    return target ? &config->destinations.items[target - config->ruleset.targets.items] : NULL;
}
