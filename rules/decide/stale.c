/* The wait has a record of its own, since a healthy workspace is on no list that a reload reads. */
#include "stale.h"

#include "tfbell/base/hash.h"
#include "tfbell/base/timestamp.h"

struct last_check {
    struct tf_event event; /* only what says whose it is */
    int64_t arrived;
    int64_t wake; /* of the wake-up that is on its way, or 0 */
};

static int64_t limit_of(const struct ruleset *ruleset, const char *source)
{
    for (size_t i = 0; i < ruleset->stale_limits.count; i++)
        if (text_equal(ruleset->stale_limits.items[i].source, source))
            return ruleset->stale_limits.items[i].after;
    return 0;
}

static bool load(struct ledger *ledger, const char *key, struct last_check *last)
{
    const cJSON *json = json_parse_stored(ledger->arena, ledger_get(ledger, key));
    struct error ignored;
    *last = (struct last_check){tf_event_of(KIND_ASSESSMENT_STALE), json_int(json, "arrived", 0),
                                json_int(json, "wake", 0)};
    return tf_event_read(ledger->arena, json_get(json, "event"), &last->event, &ignored);
}

static bool wakes_in_time(const struct ledger *ledger, const struct last_check *last, int64_t due)
{
    return last->wake > ledger->now && last->wake <= due;
}

static void save(struct ledger *ledger, const char *key, struct last_check *last, int64_t due)
{
    if (!wakes_in_time(ledger, last, due)) {
        last->wake = due;
        ledger_wake(ledger, due, "review", key);
    }
    struct buffer out = {0};
    json_open(&out, NULL, '{');
    tf_event_write_brief(&out, "event", &last->event);
    json_put_int(&out, "arrived", last->arrived);
    json_put_int(&out, "wake", last->wake);
    json_close(&out, '}');
    ledger_put(ledger, key, buffer_finish(&out, ledger->arena), 0);
}

/* It keeps the check's tags and labels, so that the same team's rules route it. */
static struct tf_event stale_after(struct arena *arena, const struct tf_event *check)
{
    static const char *const of_one_check[] = {LABEL_ERROR,  LABEL_LATE,        LABEL_PARTIAL,
                                               LABEL_FOLDER, LABEL_FOLDER_LINK, LABEL_TF_WORKSPACE};
    struct tf_event event = tf_event_of(KIND_ASSESSMENT_STALE);
    event.source = check->source;
    event.organization = check->organization;
    event.project = check->project;
    event.workspace = check->workspace;
    event.tags = check->tags;
    event.url = check->url;
    /* Any check that began later ends it, even one that is under way when it is announced. */
    event.time = check->time + 1;
    for (size_t i = 0; i < check->labels.count; i++)
        *ARRAY_ADD(arena, &event.labels) = check->labels.items[i];
    for (size_t i = 0; i < COUNT_OF(of_one_check); i++)
        pairs_remove(&event.labels, of_one_check[i]);
    return event;
}

static bool is_check(enum kind kind)
{
    return kind == KIND_DRIFT_DETECTED || kind == KIND_DRIFT_CLEARED ||
           kind == KIND_ASSESSMENT_FAILED || kind == KIND_ASSESSMENT_RECOVERED;
}

void stale_note(struct ledger *ledger, const char *subject_key, const struct tf_event *event,
                int64_t arrived)
{
    int64_t limit = limit_of(ledger->ruleset, event->source);
    if (!limit)
        return;
    const char *key = arena_printf(ledger->arena, STALE_PREFIX "%s", subject_key);
    if (event->kind == KIND_WORKSPACE_DELETED && ledger_get(ledger, key))
        ledger_put(ledger, key, NULL, 0);
    if (!is_check(event->kind))
        return;

    struct last_check last;
    load(ledger, key, &last);
    if (event->time >= last.event.time)
        last.event = stale_after(ledger->arena, event);
    if (last.arrived < arrived)
        last.arrived = arrived;
    save(ledger, key, &last, last.arrived + limit);
}

bool stale_review(struct ledger *ledger, const char *key, struct tf_event *stale)
{
    struct last_check last;
    if (!load(ledger, key, &last))
        return false;
    int64_t limit = limit_of(ledger->ruleset, last.event.source), due = last.arrived + limit;
    if (limit && ledger->now < due) {
        if (!wakes_in_time(ledger, &last, due))
            save(ledger, key, &last, due);
        return false;
    }
    ledger_put(ledger, key, NULL, 0);
    *stale = last.event;
    stale->message = arena_printf(
        ledger->arena, "No drift check since %s. Is the job that runs `tfbell drift` still alive?",
        timestamp_format(last.arrived / SECOND * SECOND).text);
    tf_event_admit(ledger->arena, stale, stale->source,
                   HASH_OF(key, timestamp_format(last.arrived).text).text, ledger->now);
    return limit != 0;
}
