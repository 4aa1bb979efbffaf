/* The life of the admin listener and the heartbeat. */
#include <stdlib.h>

#include "heartbeat.h"
#include "routes.h"
#include "tfbell/gateway/clock.h"
#include "tfbell/gateway/descriptors.h"

struct admin *admin_new(struct pipeline *pipeline, struct http_client *client, struct error *error)
{
    const struct db *db = pipeline_db(pipeline);
    struct http_server_settings settings = {.address = db->config->admin.listen,
                                            .max_connections = MAX_ADMIN_CONNECTIONS};
    struct admin *admin = xmalloc(sizeof *admin);
    *admin = (struct admin){.pipeline = pipeline, .started = clock_now()};
    if (settings.address) {
        admin->listener = http_server_open(db->base, &settings, router_handle, admin, error);
        if (!admin->listener) {
            free(admin);
            error_prefix(error, "admin");
            return NULL;
        }
        log_info("admin listening", "address", http_server_address(admin->listener));
    }
    admin->address = xstrdup(settings.address);
    admin->heartbeat = heartbeat_new(admin, client);
    admin_configure(admin, NULL);
    return admin;
}

void admin_observe(struct admin *admin, const struct tfc *tfc, const struct slack *slack)
{
    admin->tfc = tfc;
    admin->slack = slack;
}

void admin_configure(struct admin *admin, const char *reload_fault)
{
    free(admin->reload_fault);
    admin->reload_fault = xstrdup(reload_fault);
    if (reload_fault)
        return;
    admin->loaded = clock_now();
    if (!text_equal(admin->address, admin_rules(admin)->admin.listen))
        log_warning("a change needs a restart", "key", "admin.listen");
    heartbeat_configure(admin->heartbeat);
}

void admin_drain(struct admin *admin)
{
    if (admin->listener)
        http_server_drain(admin->listener);
    heartbeat_end(admin->heartbeat);
}

bool admin_is_busy(const struct admin *admin)
{
    return admin->listener && http_server_is_busy(admin->listener);
}

void admin_stop(struct admin *admin)
{
    if (!admin)
        return;
    admin->stopped = true;
    heartbeat_end(admin->heartbeat);
}

void admin_free(struct admin *admin)
{
    if (!admin)
        return;
    http_server_free(admin->listener);
    heartbeat_free(admin->heartbeat);
    table_clear(&admin->off_duty, free);
    table_clear(&admin->tally.by_team, free);
    free(admin->address);
    free(admin->reload_fault);
    free(admin);
}
