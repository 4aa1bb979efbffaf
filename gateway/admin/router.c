/* Checks a request's token, method and parameters, and hands it to its route. */
#include <openssl/crypto.h>
#include <string.h>

#include "routes.h"
#include "tfbell/base/hash.h"

#define API "/api/v1"
#define USUAL_PAGE 100
#define MAX_PAGE 500
#define TAKES(...) ((const char *const[]){__VA_ARGS__, NULL})
#define PAGING "limit", "cursor"
#define NARROWING PAGING, FILTER_PARAMETERS
#define AS_SEEN "since", "revision"

static void show_alive(struct call *call)
{
    call_confirm(call, "status", "ok");
}

static void show_ready(struct call *call)
{
    if (!intake_is_ready(pipeline_intake(call->admin->pipeline)))
        call_refuse(call, 503, "events cannot be stored now");
    else
        call_confirm(call, "status", "ok");
}

enum audience {
    ADMIN_ONLY,
    TEAMS_TOO, /* only for a route that keeps to `call->filter` */
    OPEN,      /* it is outside /api/, where no token is asked for */
};

static const struct route {
    const char *method, *path;
    void (*serve)(struct call *);
    const char *const *parameters;
    enum audience audience;
} routes[] = {
    {"GET", "/healthz", show_alive, NULL, OPEN},
    {"GET", "/readyz", show_ready, NULL, OPEN},
    {"GET", "/metrics", gauges_show, NULL, OPEN},
    {"GET", API "/status", status_show, NULL, TEAMS_TOO},
    {"GET", API "/activity", activity_show, NULL, ADMIN_ONLY},
    {"GET", API "/report", report_show, TAKES("since", "by", "team"), TEAMS_TOO},
    {"GET", API "/problems", problems_list, TAKES(NARROWING, "match", "order"), TEAMS_TOO},
    {"DELETE", API "/problems/*", problems_resolve, TAKES(AS_SEEN, "members"), TEAMS_TOO},
    {"POST", API "/problems/*/ack", answers_acknowledge, TAKES(AS_SEEN), TEAMS_TOO},
    {"DELETE", API "/problems/*/ack", answers_unacknowledge, TAKES(AS_SEEN), TEAMS_TOO},
    {"POST", API "/problems/*/accept", answers_accept, TAKES(AS_SEEN), TEAMS_TOO},
    {"DELETE", API "/problems/*/accept", answers_unaccept, TAKES("resource"), TEAMS_TOO},
    {"GET", API "/acks", answers_list_acknowledgements, TAKES(NARROWING), TEAMS_TOO},
    {"GET", API "/acceptances", answers_list_acceptances, TAKES(NARROWING), TEAMS_TOO},
    {"GET", API "/events", events_list, TAKES(NARROWING, "since", "spool"), TEAMS_TOO},
    {"GET", API "/history", history_list, TAKES(PAGING), ADMIN_ONLY},
    {"GET", API "/deliveries", deliveries_list, TAKES(NARROWING, "state", "destination", "spool"),
     TEAMS_TOO},
    {"POST", API "/deliveries/*/retry", dead_retry, NULL, TEAMS_TOO},
    {"DELETE", API "/deliveries/*", dead_discard, NULL, TEAMS_TOO},
    {"GET", API "/silences", silences_list, TAKES(PAGING), TEAMS_TOO},
    {"POST", API "/silences", silences_add, NULL, TEAMS_TOO},
    {"DELETE", API "/silences/*", silences_remove, NULL, TEAMS_TOO},
};

static bool is_among(const char *given, const struct strings *tokens)
{
    bool matches = false;
    for (size_t i = 0; given && i < tokens->count; i++)
        matches |= secret_equal(given, tokens->items[i]);
    return matches;
}

/* A team's token narrows the call to that team. */
static bool take_token(struct call *call)
{
    const char *given = bearer_token(call->request);
    const struct teams *teams = call->filter.teams;
    for (size_t i = 0; i < teams->count; i++)
        if (is_among(given, &teams->items[i].tokens))
            call->filter.own = teams->items[i].name;
    return call->filter.own || is_among(given, &call->config->admin.tokens);
}

static bool match_path(struct call *call, const char *pattern)
{
    const char *path = call->request->path, *star = strchr(pattern, '*');
    if (!star)
        return strcmp(path, pattern) == 0;
    size_t lead = (size_t)(star - pattern);
    if (strncmp(path, pattern, lead) != 0)
        return false;
    size_t length = strcspn(path + lead, "/");
    call->operand = arena_strndup(call->arena, path + lead, length);
    return length > 0 && strcmp(path + lead + length, star + 1) == 0;
}

static bool read_spool(struct call *call, struct error *error)
{
    const char *given = text_or(call_parameter(call, "spool"), "false");
    bool has_spool = admin_db(call->admin, true) != NULL;
    call->in_spool = text_equal(given, "true");
    if (!call->in_spool && !text_equal(given, "false"))
        return error_set(error, "\"spool\" must be true or false");
    if (call->in_spool && !has_spool)
        return error_set(error, "\"spool\": there is none, since this gateway has no Redis");
    if (!call->in_spool && has_spool)
        call->advice = "; spool=true, or --spool, shows what this replica has without it";
    return true;
}

static bool read_cursor(struct call *call)
{
    const char *hex = call_parameter(call, "cursor");
    long length = 0;
    char *bytes = hex ? (char *)OPENSSL_hexstr2buf(hex, &length) : NULL;
    if (bytes && text_is_clean(bytes, (size_t)length))
        call->cursor = arena_strndup(call->arena, bytes, (size_t)length);
    OPENSSL_free(bytes);
    return !hex || call->cursor;
}

/* A filter that was mistyped and ignored would give a wrong answer that looks right. */
static bool check_parameters(struct call *call, const struct route *route, struct error *error)
{
    struct strings known = strings_of(route->parameters), seen = {0};
    for (size_t i = 0; i < call->request->query.count; i++) {
        const char *name = call->request->query.items[i].name;
        if (!strings_contain(&known, name))
            return error_set(error, "unknown parameter \"%s\"; this takes %s",
                             text_shorten(call->arena, name, CALL_MAX_NAME_SHOWN),
                             text_or(strings_join(call->arena, &known, ", "), "none"));
        if (strings_contain(&seen, name))
            return error_set(error, "\"%s\" is given twice", name);
        /* As from an unset variable. Taken as absent, it would make the change a wider one. */
        if (!text_equal(route->method, "GET") && !call_parameter(call, name))
            return error_set(error, "\"%s\" is empty; give it a value or leave it out", name);
        strings_add(call->arena, &seen, name);
    }

    int64_t limit = USUAL_PAGE;
    const char *given = call_parameter(call, "limit");
    if (given && (!call_parse_number(given, &limit) || limit < 1 || limit > MAX_PAGE))
        return error_set(error, "\"limit\" must be a number from 1 to %d", MAX_PAGE);
    call->limit = (size_t)limit;
    return filter_read(call->arena, &call->request->query, &call->filter, error) &&
           (!strings_contain(&known, "spool") || read_spool(call, error));
}

static void dispatch(struct call *call, bool is_api)
{
    const char *method = text_equal(call->request->method, "HEAD") ? "GET" : call->request->method;
    struct strings allowed = {0};
    for (const struct route *route = routes; route < routes + COUNT_OF(routes); route++) {
        struct error error;
        if (!match_path(call, route->path))
            continue;
        strings_add(call->arena, &allowed, route->method);
        if (!text_equal(method, route->method))
            continue;
        if (call->filter.own && route->audience != TEAMS_TOO)
            call_refuse(call, 403, "this takes the admin token, not a team's");
        else if (is_api && !check_parameters(call, route, &error))
            call_refuse(call, 400, "%s", error.text);
        else if (is_api && !read_cursor(call))
            call_refuse_cursor(call);
        else
            route->serve(call);
        return;
    }

    if (allowed.count == 0) {
        call_refuse(call, 404, "nothing is here");
        return;
    }
    const char *methods = strings_join(call->arena, &allowed, ", ");
    http_answer_header(call->request, "Allow", methods);
    call_refuse(call, 405, "this takes only %s", methods);
}

void router_handle(struct http_request *request, void *admin)
{
    http_answer_header(request, "Cache-Control", "no-store");
    http_answer_header(request, "X-Content-Type-Options", "nosniff");
    if (page_serve(request))
        return;

    struct call *call = call_new(admin, request);
    bool is_api = text_starts_with(request->path, "/api/");
    if (is_api && !take_token(call)) {
        http_answer_header(request, "WWW-Authenticate", "Bearer");
        call_refuse(call, 401, "%s",
                    bearer_token(request)
                        ? "the bearer token is not the admin token, nor a team's"
                        : "the token is missing: send \"Authorization: Bearer TOKEN\"");
        return;
    }
    dispatch(call, is_api);
}
