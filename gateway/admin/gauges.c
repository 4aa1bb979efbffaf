/* /metrics: the counters of the process, and the checkup as gauges. */
#include "checkup.h"
#include "routes.h"
#include "tfbell/gateway/metrics.h"

#define CONTENT_TYPE "text/plain; version=0.0.4; charset=utf-8"

struct gauge {
    struct buffer *out;
    const char *name, *label;
};

static struct gauge declare(struct buffer *out, const char *name, const char *label,
                            const char *help)
{
    buffer_printf(out, "# HELP %s %s\n# TYPE %s gauge\n", name, help, name);
    return (struct gauge){out, name, label};
}

/* Label values are names from the rule file, which need no escaping. */
static void set(struct gauge gauge, const char *label_value, double value)
{
    buffer_add(gauge.out, gauge.name);
    if (gauge.label)
        buffer_printf(gauge.out, "{%s=\"%s\"}", gauge.label, label_value);
    buffer_printf(gauge.out, " %.15g\n", value);
}

static void single(struct buffer *out, const char *name, const char *help, double value)
{
    set(declare(out, name, NULL, help), NULL, value);
}

static void write_health(struct buffer *out, const struct admin *admin,
                         const struct checkup *checkup)
{
    set(declare(out, "tfbell_build_info", "version", "Always 1."), TFBELL_VERSION, 1);
    single(out, "tfbell_start_time_seconds", "When the process started.",
           (double)admin->started / SECOND);
    single(out, "tfbell_last_reload_successful", "Whether the rule file loads as it stands.",
           !admin->reload_fault);
    single(out, "tfbell_store_up", "Whether events can be stored, if only in the spool.",
           checkup->ready);
    if (!checkup->has_spool)
        return;
    single(out, "tfbell_redis_up", "Whether Redis takes writes.", !checkup->store_error);
    single(out, "tfbell_spool_backlog", "What this replica has yet to tell Redis.",
           (double)checkup->spooled);
}

static void write_queues(struct buffer *out, const struct checkup *checkup)
{
    const struct queue_totals *first = checkup->backlogs.items;
    size_t count = checkup->backlogs.count;
    struct gauge gauge =
        declare(out, "tfbell_queue_depth", "destination", "Messages that wait to be sent.");
    for (size_t i = 0; i < count; i++)
        set(gauge, first[i].name, (double)first[i].pending);
    gauge = declare(out, "tfbell_queue_oldest_age_seconds", "destination",
                    "How long the oldest of them has waited.");
    for (size_t i = 0; i < count; i++)
        set(gauge, first[i].name, (double)first[i].oldest_age / SECOND);
    gauge = declare(out, "tfbell_dead_deliveries", "destination",
                    "Messages that were given up on, and are kept for a retry by hand.");
    for (size_t i = 0; i < count; i++)
        set(gauge, first[i].name, (double)first[i].dead);
    gauge = declare(out, "tfbell_destination_up", "destination",
                    "0 if the last attempt to send there failed.");
    for (size_t i = 0; i < count; i++)
        set(gauge, first[i].name, !first[i].failure);
    gauge = declare(out, "tfbell_slack_connected", "destination",
                    "Whether clicks on its buttons can reach this replica.");
    for (size_t i = 0; i < count; i++)
        if (first[i].buttons.has_buttons)
            set(gauge, first[i].name, first[i].buttons.connected);
}

static void write_problems(struct buffer *out, const struct tally *tally)
{
    struct gauge gauge = declare(out, "tfbell_open_problems", "severity", "Open problems.");
    for (size_t i = 0; tally && i < SEVERITIES; i++)
        set(gauge, severity_names[i], (double)tally->open[i]);
}

static void write_teams(struct buffer *out, const struct teams *teams, const struct tally *tally)
{
    struct gauge gauge =
        declare(out, "tfbell_open_problems_by_team", "team", "Open problems, by their team.");
    for (size_t i = 0; tally && i <= teams->count; i++) {
        const char *team = i < teams->count ? teams->items[i].name : "";
        const int64_t *open = table_get(&tally->by_team, team);
        int64_t total = 0;
        for (size_t severity = 0; open && severity < SEVERITIES; severity++)
            total += open[severity];
        set(gauge, team, (double)total);
    }
}

static void write_sources(struct buffer *out, const struct checkup *checkup)
{
    const struct source_health *first = checkup->sources.items;
    size_t count = checkup->sources.count;
    struct gauge gauge = declare(out, "tfbell_api_token_accepted", "source",
                                 "0 if the latest answer of the API was a 401.");
    for (size_t i = 0; i < count; i++)
        if (first[i].has_api)
            set(gauge, first[i].source->name, !first[i].token_refused);
    gauge = declare(out, "tfbell_poller_up", "source", "0 if polls are overdue.");
    for (size_t i = 0; i < count; i++)
        if (first[i].polls_here)
            set(gauge, first[i].source->name, !first[i].overdue);
    gauge = declare(out, "tfbell_last_poll_time_seconds", "source",
                    "When this replica last polled without a fault.");
    for (size_t i = 0; i < count; i++)
        if (first[i].last_poll)
            set(gauge, first[i].source->name, (double)first[i].last_poll / SECOND);
}

/* A counter that is born at 1 shows no increase, so a lone refusal would raise no alert. */
static void start_counters(const struct config *config)
{
    for (size_t i = 0; i < config->sources.count; i++) {
        metrics_add(METRIC_REFUSALS, config->sources.items[i].name, "400", 0);
        metrics_add(METRIC_REFUSALS, config->sources.items[i].name, "401", 0);
    }
}

static void on_checkup(const struct checkup *checkup, void *context)
{
    struct call *call = context;
    if (!checkup) {
        call_refuse(call, 503, "the gateway is stopping");
        return;
    }
    start_counters(checkup->config);
    metrics_write(&call->out);
    write_health(&call->out, call->admin, checkup);
    write_queues(&call->out, checkup);
    write_sources(&call->out, checkup);
    write_problems(&call->out, checkup->tally);
    write_teams(&call->out, &checkup->config->ruleset.teams, checkup->tally);
    http_answer(call->request, 200, CONTENT_TYPE, call->out.data, call->out.length);
}

void gauges_show(struct call *call)
{
    checkup_take(call->admin, true, on_checkup, call);
}
