/* From decisions to a commit, and to one log line each. */
#include "commit.h"

#include "tfbell/gateway/db.h"
#include "tfbell/gateway/metrics.h"
#include "tfbell/rules/history.h"

static void prepare_decision(struct arena *arena, const struct decision *decision,
                             struct store_commit *commit, int64_t now)
{
    *ARRAY_ADD(arena, &commit->entries) =
        (struct store_entry){.time = now,
                             .body = history_entry(arena, decision),
                             .terms = history_terms(arena, decision)};

    for (size_t i = 0; i < decision->dispositions.count; i++) {
        const struct disposition *disposition = &decision->dispositions.items[i];
        const struct notice *notice = disposition->notice;
        if (notice)
            *ARRAY_ADD(arena, &commit->pushes) = (struct store_push){
                .queue = arena_printf(arena, QUEUE_OF_DESTINATION "%s", disposition->destination),
                .lane = decision->lane,
                .body = notice_encode(arena, notice),
                .delay = notice->delay,
                .solo = notice->always || notice->members.count > 0,
                .entry_number = commit->entries.count,
            };
    }
}

void commit_prepare(const struct ledger *ledger, struct store_commit *commit, int64_t now)
{
    struct arena *arena = ledger->arena;
    for (size_t i = 0; i < ledger->writes.count; i++) {
        const struct ledger_write *write = &ledger->writes.items[i];
        *ARRAY_ADD(arena, &commit->writes) =
            (struct store_write){write->key, write->value, write->lifetime};
    }
    for (size_t i = 0; i < ledger->decisions.count; i++)
        prepare_decision(arena, ledger->decisions.items[i], commit, now);
    for (size_t i = 0; i < ledger->wakeups.count; i++) {
        const struct wakeup *wakeup = &ledger->wakeups.items[i];
        *ARRAY_ADD(arena, &commit->pushes) =
            (struct store_push){.queue = QUEUE_WAKEUPS,
                                .body = wakeup->body,
                                .delay = wakeup->time > now ? wakeup->time - now : 0};
    }
}

static const char *joined(struct arena *arena, const struct strings *list, const char *separator)
{
    return list->count == 0   ? NULL
           : list->count == 1 ? list->items[0]
                              : strings_join(arena, list, separator);
}

static void report_decision(const struct ledger *ledger, const struct decision *decision,
                            bool spooled)
{
    struct arena *arena = ledger->arena;
    const struct tf_event *event = &decision->event;
    struct strings to = {0}, withheld = {0}, rules = {0};
    for (size_t i = 0; i < decision->dispositions.count; i++) {
        const struct disposition *disposition = &decision->dispositions.items[i];
        const char *handling = handling_names[disposition->handling];
        if (disposition->notice)
            strings_add(arena, &to, disposition->destination);
        else
            strings_add_once(arena, &withheld,
                             arena_printf(arena, "%s:%s", disposition->destination, handling));
        if (!spooled || disposition->notice)
            metrics_add(METRIC_MESSAGES, disposition->destination, handling, 1);
    }
    for (size_t i = 0; i < decision->verdicts.count; i++)
        if (decision->verdicts.items[i].matched)
            strings_add(arena, &rules, decision->verdicts.items[i].rule);

    log_info(decision->occasion == OCCASION_EVENT ? "accepted" : occasion_names[decision->occasion],
             "event", event->id, "source", event->source, "kind", kind_names[event->kind],
             "severity", severity_names[event->severity], "workspace", event->workspace, "run",
             event->run_id, "rules", joined(arena, &rules, ","), "to",
             strings_join(arena, &to, ","), "withheld", joined(arena, &withheld, ","), "problem",
             event->problem, "resolves", joined(arena, &event->resolves, ","), "by",
             decision->occasion == OCCASION_ANSWER ? event->actor : NULL, "late",
             tf_event_has_flag(event, LABEL_LATE) ? "true" : NULL, "spooled",
             spooled ? "true" : NULL, "remarks", joined(arena, &decision->remarks, "; "));
    for (size_t i = 0; i < decision->warnings.count; i++)
        log_warning("rule fault", "event", event->id, "reason", decision->warnings.items[i]);
}

/* The end of a problem goes to whoever heard of it, who may have been renamed or removed since. */
static void warn_of_stranded(const struct ledger *ledger, const struct decision *decision)
{
    for (size_t i = 0; i < decision->dispositions.count; i++) {
        const struct disposition *queued = &decision->dispositions.items[i];
        if (queued->notice && queued->notice->closes.count > 0 &&
            !ruleset_target(ledger->ruleset, queued->destination))
            log_warning("a resolve waits for a destination that the rule file lacks", "event",
                        decision->event.id, "destination", queued->destination, "remedy",
                        "list it again under that name until it has gone");
    }
}

void commit_report(const struct ledger *ledger, bool spooled)
{
    for (size_t i = 0; i < ledger->damage.count; i++)
        log_error("stored event is damaged", "record", ledger->damage.items[i].name, "reason",
                  ledger->damage.items[i].value);
    for (size_t i = 0; i < ledger->decisions.count; i++) {
        report_decision(ledger, ledger->decisions.items[i], spooled);
        warn_of_stranded(ledger, ledger->decisions.items[i]);
    }
}
