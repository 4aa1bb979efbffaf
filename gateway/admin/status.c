/* The checkup as JSON. It names things and quotes no setting, since settings hold secrets. */
#include "checkup.h"
#include "routes.h"
#include "tfbell/gateway/clock.h"

static void write_stores(struct buffer *out, const struct checkup *checkup)
{
    json_open(out, "store", '{');
    json_put_string(out, "type", checkup->has_spool ? "redis" : "sqlite");
    json_put_bool(out, "up", !checkup->store_error);
    json_put_string(out, "error", checkup->store_error);
    json_close(out, '}');
    if (!checkup->has_spool) {
        json_put_string(out, "spool", NULL);
        return;
    }
    json_open(out, "spool", '{');
    json_put_bool(out, "up", !checkup->spool_error);
    json_put_string(out, "error", checkup->spool_error);
    json_put_int(out, "backlog", checkup->spooled);
    json_close(out, '}');
}

static void write_rule_file(struct buffer *out, const struct admin *admin,
                            const struct config *config)
{
    json_open(out, "rule_file", '{');
    json_put_string(out, "path", config->path);
    json_put_time(out, "loaded", admin->loaded);
    json_put_int(out, "rules", (int64_t)config->ruleset.rules.count);
    json_put_string(out, "error", admin->reload_fault);
    json_close(out, '}');
}

static void write_tally(struct buffer *out, const struct tally *tally)
{
    if (!tally) {
        json_put_string(out, "problems", NULL);
        return;
    }
    json_open(out, "problems", '{');
    for (size_t i = 0; i < SEVERITIES; i++)
        json_put_int(out, severity_names[i], tally->open[i]);
    json_close(out, '}');
}

static void write_backlog(struct buffer *out, const struct queue_totals *backlog)
{
    json_open(out, NULL, '{');
    json_put_string(out, "name", backlog->name);
    json_put_string(out, "type", backlog->destination ? backlog->destination->type->name : NULL);
    json_put_int(out, "pending", backlog->pending);
    json_put_int(out, "dead", backlog->dead);
    json_put_int(out, "oldest_age_seconds", backlog->oldest_age / SECOND);
    if (backlog->failure) {
        json_open(out, "trouble", '{');
        json_put_string(out, "time", backlog->failed_at);
        json_put_string(out, "reason", backlog->failure);
        json_close(out, '}');
    } else {
        json_put_string(out, "trouble", NULL);
    }
    if (backlog->buttons.has_buttons) {
        json_open(out, "buttons", '{');
        json_put_bool(out, "connected", backlog->buttons.connected);
        json_put_string(out, "error", backlog->buttons.trouble);
        json_close(out, '}');
    }
    json_close(out, '}');
}

static void write_source(struct buffer *out, const struct source_health *health)
{
    json_open(out, NULL, '{');
    json_put_string(out, "name", health->source->name);
    json_put_string(out, "type", health->source->type->name);
    json_put_string(out, "trouble", health->trouble);
    json_close(out, '}');
}

static void on_checkup(const struct checkup *checkup, void *context)
{
    struct call *call = context;
    struct buffer *out = &call->out;
    if (!checkup) {
        call_refuse(call, 503, "the gateway is stopping");
        return;
    }
    json_open(out, NULL, '{');
    json_put_string(out, "version", TFBELL_VERSION);
    json_put_time(out, "time", clock_now());
    json_put_time(out, "started", call->admin->started);
    json_put_bool(out, "ready", checkup->ready);
    json_put_string(out, "trouble", checkup->trouble);
    write_stores(out, checkup);
    write_rule_file(out, call->admin, checkup->config);
    write_tally(out, checkup->tally);
    json_open(out, "destinations", '[');
    for (size_t i = 0; i < checkup->backlogs.count; i++)
        write_backlog(out, &checkup->backlogs.items[i]);
    json_close(out, ']');
    json_open(out, "sources", '[');
    for (size_t i = 0; i < checkup->sources.count; i++)
        write_source(out, &checkup->sources.items[i]);
    json_close(out, ']');
    json_close(out, '}');
    call_answer(call);
}

void status_show(struct call *call)
{
    checkup_take(call->admin, true, on_checkup, call);
}
