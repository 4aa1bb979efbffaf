/* Keeps the clients and pollers in step with the rule file. */
#include "tfbell/gateway/tfc.h"

#include <stdlib.h>

#include "gateway/tfc/poll/poller.h"

struct account {
    char *source;
    struct tfc_api *api;
    struct poller *poller; /* NULL unless it polls */
};

struct tfc {
    struct event_base *base;
    struct pipeline *pipeline;
    struct http_client *http;
    struct account *accounts;
    size_t count;
};

struct tfc *tfc_new(struct event_base *base, struct pipeline *pipeline, struct http_client *http)
{
    struct tfc *tfc = xmalloc(sizeof *tfc);
    *tfc = (struct tfc){.base = base, .pipeline = pipeline, .http = http};
    return tfc;
}

static struct account *find(const struct tfc *tfc, const char *source)
{
    for (size_t i = 0; i < tfc->count; i++)
        if (text_equal(tfc->accounts[i].source, source))
            return &tfc->accounts[i];
    return NULL;
}

struct tfc_api *tfc_client(const struct tfc *tfc, const char *source)
{
    const struct account *account = find(tfc, source);
    return account ? account->api : NULL;
}

static void stop_polling(struct account *account)
{
    poller_free(account->poller);
    account->poller = NULL;
}

/* The account leaves the list first, as the callbacks of failed calls may ask for its client. */
static void close_account(struct tfc *tfc, size_t index)
{
    struct account account = tfc->accounts[index];
    tfc->accounts[index] = tfc->accounts[--tfc->count];
    stop_polling(&account);
    tfc_api_free(account.api);
    free(account.source);
}

static void configure_account(struct tfc *tfc, struct config *config, const char *source,
                              const struct tfc_settings *settings)
{
    struct account *account = find(tfc, source);
    if (!account) {
        tfc->accounts = xrealloc(tfc->accounts, (tfc->count + 1) * sizeof *account);
        account = &tfc->accounts[tfc->count++];
        *account = (struct account){.source = xstrdup(source),
                                    .api = tfc_api_new(tfc->base, tfc->http, source, settings)};
    }
    tfc_api_configure(account->api, settings);
    if (!settings->poll)
        stop_polling(account);
    else if (account->poller)
        poller_configure(account->poller, config);
    else
        account->poller = poller_new(tfc->pipeline, account->api, config, source);
}

void tfc_configure(struct tfc *tfc, struct config *config)
{
    for (size_t i = tfc->count; i-- > 0;) {
        const struct source *source = config_source(config, tfc->accounts[i].source);
        if (!source || !tfc_settings_of(source))
            close_account(tfc, i);
    }
    for (size_t i = 0; i < config->sources.count; i++) {
        const struct source *source = &config->sources.items[i];
        if (tfc_settings_of(source))
            configure_account(tfc, config, source->name, tfc_settings_of(source));
    }
}

bool tfc_health(const struct tfc *tfc, const char *source, struct tfc_health *health)
{
    const struct account *account = find(tfc, source);
    if (!account)
        return false;
    struct poller *poller = account->poller;
    *health = (struct tfc_health){.token_refused = tfc_api_token_is_refused(account->api),
                                  .leading = poller && poller_is_leading(poller),
                                  .last_poll = poller ? poller_last_good(poller) : 0};
    return true;
}

void tfc_stop(struct tfc *tfc)
{
    for (size_t i = 0; i < tfc->count; i++)
        stop_polling(&tfc->accounts[i]);
}

void tfc_free(struct tfc *tfc)
{
    if (!tfc)
        return;
    while (tfc->count > 0)
        close_account(tfc, tfc->count - 1);
    free(tfc->accounts);
    free(tfc);
}
