/* The checkup as JSON. It names things and quotes no setting, since settings hold secrets. */
#include "checkup.h"
#include "routes.h"
#include "tfbell/gateway/clock.h"

#define ASK_THE_ADMIN "the admin token shows why"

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

/* A fault may quote any team's part of the file. */
static void write_rule_file(struct call *call, const struct config *config)
{
    struct buffer *out = &call->out;
    const struct admin *admin = call->admin;
    const char *fault = admin->reload_fault;
    json_open(out, "rule_file", '{');
    json_put_string(out, "path", config->path);
    json_put_time(out, "loaded", admin->loaded);
    json_put_int(out, "rules", (int64_t)config->ruleset.rules.count);
    json_put_string(out, "error", fault && call->filter.own ? ASK_THE_ADMIN : fault);
    json_close(out, '}');
}

static void write_tally(struct buffer *out, const struct tally *tally, const char *team)
{
    if (!tally) {
        json_put_string(out, "problems", NULL);
        return;
    }
    const int64_t *open = team ? table_get(&tally->by_team, team) : tally->open;
    json_open(out, "problems", '{');
    for (size_t i = 0; i < SEVERITIES; i++)
        json_put_int(out, severity_names[i], open ? open[i] : 0);
    json_close(out, '}');
}

/* A team sees its own destinations, and of the shared ones only whether they work. */
static struct checkup narrow(struct call *call, const struct checkup *whole)
{
    struct checkup part = *whole;
    part.backlogs.items = NULL;
    part.backlogs.count = part.backlogs.capacity = 0;
    part.trouble = whole->store_error || whole->spool_error ? whole->trouble : NULL;
    for (size_t i = 0; i < whole->backlogs.count; i++) {
        struct queue_totals backlog = whole->backlogs.items[i];
        const char *team = call_destination_team(call, backlog.name);
        if (!backlog.destination || (team && !text_equal(team, call->filter.own)))
            continue;
        part.trouble =
            text_or(part.trouble, checkup_queue_trouble(call->arena, &backlog,
                                                        whole->config->heartbeat.stuck_after));
        if (!team) {
            backlog.pending = backlog.dead = backlog.oldest_age = 0;
            backlog.failure = backlog.failure ? ASK_THE_ADMIN : NULL;
        }
        *ARRAY_ADD(call->arena, &part.backlogs) = backlog;
    }
    for (size_t i = 0; i < whole->sources.count; i++)
        part.trouble = text_or(part.trouble, whole->sources.items[i].trouble);
    return part;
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
    struct checkup part;
    if (call->filter.own) {
        part = narrow(call, checkup);
        checkup = &part;
    }
    json_open(out, NULL, '{');
    json_put_string(out, "team", call->filter.own);
    json_put_string(out, "version", TFBELL_VERSION);
    json_put_time(out, "time", clock_now());
    json_put_time(out, "started", call->admin->started);
    json_put_bool(out, "ready", checkup->ready);
    json_put_string(out, "trouble", checkup->trouble);
    write_stores(out, checkup);
    write_rule_file(call, checkup->config);
    write_tally(out, checkup->tally, call->filter.own);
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
