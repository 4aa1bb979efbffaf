/* The public listener's routes. A hook is authenticated, then parsed, then stored, and only then
 * answered with 200: its sender may never try again. */
#include "tfbell/gateway/hooks.h"

#include <stdlib.h>
#include <string.h>

#include "key_cache.h"
#include "tfbell/gateway/clock.h"
#include "tfbell/gateway/metrics.h"

#define HOOKS_PATH "/hooks/"
#define RETRY_AFTER_SECONDS "5"
/* In a minute, of each status, so that a scanner hides no other fault. */
#define MAX_REFUSALS_LOGGED 60
#define MAX_PATH_LOGGED 100

struct log_budget {
    int status;
    int64_t renewed_at;
    int64_t refusals; /* since then */
};

struct hooks {
    struct intake *intake;
    struct key_cache keys;
    struct log_budget budgets[5];
};

/* One request, in its own arena. */
struct hook {
    struct hooks *hooks;
    struct http_request *request;
    const struct source *source; /* NULL if the path names none */
};

static void settle(struct log_budget *budget)
{
    if (budget->refusals > MAX_REFUSALS_LOGGED)
        log_warning("refusals not logged", "status", log_number(budget->status).text, "count",
                    log_number(budget->refusals - MAX_REFUSALS_LOGGED).text);
    budget->refusals = 0;
    budget->renewed_at = clock_elapsed();
}

/* Runs for every request, health checks too, so that the count of a flood's refusals is logged soon
 * after it ends. */
static void renew_budgets(struct hooks *hooks)
{
    int64_t now = clock_elapsed();
    for (size_t i = 0; i < COUNT_OF(hooks->budgets); i++)
        if (now - hooks->budgets[i].renewed_at >= MINUTE)
            settle(&hooks->budgets[i]);
}

static bool may_log(struct hooks *hooks, int status)
{
    for (size_t i = 0; i < COUNT_OF(hooks->budgets); i++)
        if (hooks->budgets[i].status == status)
            return ++hooks->budgets[i].refusals <= MAX_REFUSALS_LOGGED;
    return true;
}

/* The query may hold a token, and so may what follows "&", "=" or ";" in a mistyped path. */
static const char *path_to_log(const struct http_request *request)
{
    const char *path = arena_strndup(request->arena, request->path, strcspn(request->path, "?&=;"));
    return text_shorten(request->arena, path, MAX_PATH_LOGGED);
}

/* `detail` is for the log alone, and may be NULL. */
static void refuse(const struct hook *hook, int status, const char *cause, const char *detail)
{
    struct http_request *request = hook->request;
    /* Anyone can make up a path, so only the name of a real source may become a label. */
    metrics_add(METRIC_REFUSALS, hook->source ? hook->source->name : NULL, log_number(status).text,
                1);
    if (may_log(hook->hooks, status))
        LOG_AT(status >= 500 ? LOG_LEVEL_ERROR : LOG_LEVEL_WARNING, "refused", "status",
               log_number(status).text, "source", hook->source ? hook->source->name : NULL, "path",
               hook->source ? NULL : path_to_log(request), "peer", request->peer, "reason", cause,
               "detail", detail);
    if (status == 503)
        http_answer_header(request, "Retry-After", RETRY_AFTER_SECONDS);
    http_answer_error(request, status, cause);
}

static void refuse_method(const struct hook *hook, const char *allowed)
{
    http_answer_header(hook->request, "Allow", allowed);
    refuse(hook, 405, arena_printf(hook->request->arena, "this takes only %s", allowed), NULL);
}

static void acknowledge(struct http_request *request, const struct intake_result *result,
                        const char *ignored)
{
    struct buffer out = {0};
    json_open(&out, NULL, '{');
    json_put_int(&out, "accepted", (int64_t)result->accepted);
    json_put_int(&out, "duplicates", (int64_t)result->duplicates);
    json_put_optional(&out, "ignored", ignored);
    json_put_optional(&out, "advice", result->advice);
    json_close(&out, '}');
    http_answer_json(request, 200, buffer_text(&out));
    buffer_free(&out);
}

static void on_stored(const struct intake_result *result, void *context)
{
    const struct hook *hook = context;
    if (result->error)
        refuse(hook, 503, "the event cannot be stored now; send it again", result->error);
    else
        acknowledge(hook->request, result, NULL);
}

static void take(struct hook *hook)
{
    const struct source *source = hook->source;
    struct http_request *request = hook->request;
    struct tf_events events = {0};
    struct error error = {0};
    enum source_result result = source->type->parse(source, request, clock_now(), &events, &error);
    if (result == SOURCE_REFUSED) {
        refuse(hook, 400, error.text, NULL);
        return;
    }

    const char *remark = text_or(error.text, NULL);
    if (events.count == 0) {
        log_info("nothing to route", "source", source->name, "peer", request->peer, "reason",
                 remark);
        acknowledge(request, &(struct intake_result){0}, result == SOURCE_IGNORED ? remark : NULL);
        return;
    }
    if (remark)
        log_warning("accepted in part", "source", source->name, "peer", request->peer, "reason",
                    remark);
    intake_submit(hook->hooks->intake, events.items, events.count, on_stored, hook);
}

static void on_key(const cJSON *key, const char *trouble, void *context)
{
    struct hook *hook = context;
    struct error error;
    if (trouble)
        refuse(hook, 503, "the token cannot be checked now; send it again", trouble);
    else if (!key)
        refuse(hook, 401, "the token names a key that its issuer does not publish", NULL);
    else if (!hook->source->type->is_signed_by(hook->request, key, &error))
        refuse(hook, 401, error.text, NULL);
    else
        take(hook);
}

/* `insecure` excuses a source from having credentials, not from those that it has. */
static bool is_open_to_all(const struct source *source)
{
    return source->insecure && source->secrets.count == 0 && !source->needs_no_secret;
}

static void authenticate(struct hook *hook)
{
    const struct source *source = hook->source;
    const struct source_type *type = source->type;
    int64_t now = clock_now();
    struct key_name key;
    struct error error = {0};
    if (is_open_to_all(source) || type->authenticate(source, hook->request, now, &error))
        take(hook);
    else if (type->name_key && type->name_key(source, hook->request, now, &key, &error))
        key_cache_find(&hook->hooks->keys, &key, on_key, hook);
    else
        refuse(hook, 401, error.text, NULL);
}

static void serve_hook(struct hook *hook)
{
    struct http_request *request = hook->request;
    /* A reload must not take the source from under a request that is waiting. */
    struct config *config = config_retain(intake_config(hook->hooks->intake));
    config_release_with(request->arena, config);

    const char *name = request->path + strlen(HOOKS_PATH);
    if (text_ends_with(name, "/"))
        name = arena_strndup(request->arena, name, strlen(name) - 1);
    hook->source = config_source(config, name);
    if (!hook->source)
        refuse(hook, 404, "there is no source of that name", NULL);
    else if (!text_equal(request->method, "POST"))
        refuse_method(hook, "POST");
    else
        authenticate(hook);
}

/* The answer does not name the store's trouble, since this listener faces the internet. */
static void serve_probe(const struct hook *hook, bool is_well)
{
    struct http_request *request = hook->request;
    if (!text_equal(request->method, "GET") && !text_equal(request->method, "HEAD")) {
        refuse_method(hook, "GET, HEAD");
    } else if (is_well) {
        http_answer_json(request, 200, "{\"status\":\"ok\"}");
    } else {
        http_answer_header(request, "Retry-After", RETRY_AFTER_SECONDS);
        http_answer_error(request, 503, "events cannot be stored now");
    }
}

void hooks_handle(struct http_request *request, void *context)
{
    struct hooks *hooks = context;
    struct hook *hook = ARENA_NEW(request->arena, struct hook);
    *hook = (struct hook){.hooks = hooks, .request = request};
    renew_budgets(hooks);

    if (text_starts_with(request->path, HOOKS_PATH))
        serve_hook(hook);
    else if (text_equal(request->path, "/healthz"))
        serve_probe(hook, true);
    else if (text_equal(request->path, "/readyz"))
        serve_probe(hook, intake_is_ready(hooks->intake));
    else
        refuse(hook, 404, "nothing is here; notifications go to " HOOKS_PATH "SOURCE", NULL);
}

struct hooks *hooks_new(struct intake *intake, struct http_client *client)
{
    struct hooks *hooks = xmalloc(sizeof(*hooks));
    *hooks = (struct hooks){
        .intake = intake,
        .keys.client = client,
        .budgets =
            {{.status = 400}, {.status = 401}, {.status = 404}, {.status = 405}, {.status = 503}},
    };
    return hooks;
}

void hooks_free(struct hooks *hooks)
{
    if (!hooks)
        return;
    for (size_t i = 0; i < COUNT_OF(hooks->budgets); i++)
        settle(&hooks->budgets[i]);
    key_cache_free(&hooks->keys);
    free(hooks);
}
