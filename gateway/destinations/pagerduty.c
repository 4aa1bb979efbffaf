/* PagerDuty's Events API v2. A notice first resolves what it closes and then triggers what it
 * opens, one request at a time. Both are safe to repeat, as they carry a dedup_key.
 *
 * Only the routing key that triggered an alert can resolve it. So the memo holds, for each open
 * problem, hashes of the keys that were used; where it cannot tell, every key is tried. */
#include <string.h>

#include "outcome.h"
#include "outline.h"
#include "request.h"

/* From PagerDuty's documentation of the Events API. Its 512 KB is far beyond what `room` allows. */
#define MAX_SUMMARY 1024
#define MAX_NAME 255
#define REST_AFTER_429 (30 * SECOND) /* it sends no Retry-After */
#define REST_KEY_LENGTH 20
/* Our own limit on the memo. A problem that falls out of it is resolved through every key. */
#define MAX_REMEMBERED 500

/* Members of `progress`. */
#define DONE "done"
#define REFUSAL "refusal"

static const struct room room = {.items = 100, .text = 8000};

struct pagerduty_settings {
    struct strings keys;
    const char *url;
};

static const struct option_spec options[] = {
    {OPTION("routing_key", STRINGS, struct pagerduty_settings, keys),
     .flags = OPTION_REQUIRED | OPTION_SECRET,
     .help = "The integration key. In a list the first triggers, and the rest still resolve."},
    {OPTION("url", URL, struct pagerduty_settings, url), .preset = "https://events.pagerduty.com",
     .help = "The base of the Events API; https://events.eu.pagerduty.com for EU accounts."},
    {0},
};

enum action {
    ACTION_NONE,
    ACTION_RESOLVE,
    ACTION_ACKNOWLEDGE,
    ACTION_TRIGGER,
    ACTION_CHANGE,
};

static const char *const action_names[] = {[ACTION_RESOLVE] = "resolve",
                                           [ACTION_ACKNOWLEDGE] = "acknowledge",
                                           [ACTION_TRIGGER] = "trigger"};

struct pagerduty_step {
    enum action action;
    const char *alert; /* the dedup_key */
    const char *key;
};

static void validate(struct option_reader *reader, const struct node *map,
                     struct destination *destination)
{
    const struct pagerduty_settings *settings = destination->settings;
    const struct node *keys = node_get(map, "routing_key");
    if (keys && keys->type == NODE_LIST && keys->count == 0)
        diagnose(reader->diagnostics, keys->at, "\"routing_key\" needs at least one key");
    for (size_t i = 0; keys && i < settings->keys.count; i++)
        if (strlen(settings->keys.items[i]) == REST_KEY_LENGTH &&
            !option_is_placeholder(settings->keys.items[i]))
            diagnose_warning(
                reader->diagnostics, keys->at,
                "\"routing_key\" has 20 characters, as a REST API key does; the Events "
                "API needs a service's integration key, which has 32");
    destination->account = settings->keys.count ? settings->keys.items[0] : NULL;
    destination->remembers = true;
}

/* Whether the action is on an alert that is open already, and goes to each key that may hold it. */
static bool follows_trigger(enum action action)
{
    return action == ACTION_RESOLVE || action == ACTION_ACKNOWLEDGE;
}

static struct hash_text step_id(struct pagerduty_step step)
{
    return follows_trigger(step.action) ? HASH_OF(action_names[step.action], step.alert, step.key)
                                        : HASH_OF("tell");
}

static bool is_due(const struct attempt *attempt, struct pagerduty_step step)
{
    return step.action != ACTION_NONE && !state_has(attempt->progress, DONE, step_id(step).text);
}

static bool has_triggered(const struct attempt *attempt, const char *problem, const char *key)
{
    return state_has(attempt->memo, problem, HASH_OF(key).text);
}

static struct pagerduty_step next_follow_up(const struct attempt *attempt, enum action action,
                                            const char *problem)
{
    const struct strings *keys =
        &((const struct pagerduty_settings *)attempt->destination->settings)->keys;
    bool is_known = false;
    for (size_t i = 0; i < keys->count; i++)
        is_known |= has_triggered(attempt, problem, keys->items[i]);
    for (size_t i = 0; i < keys->count; i++) {
        struct pagerduty_step step = {action, problem, keys->items[i]};
        if ((!is_known || has_triggered(attempt, problem, step.key)) && is_due(attempt, step))
            return step;
    }
    return (struct pagerduty_step){.action = ACTION_NONE};
}

/* The trigger or change event that the notice needs after its resolves, if any. */
static enum action own_action(const struct notice *notice)
{
    const struct tf_event *event = &notice->event;
    if (notice->opens || notice->test)
        return ACTION_TRIGGER;
    /* Without `opens`, a trigger for a problem or a late event would never get a resolve. */
    if (!notice->rule || event->problem || tf_event_has_flag(event, LABEL_LATE) ||
        tf_event_has_flag(event, LABEL_BASELINE))
        return ACTION_NONE;
    /* A success that resolves an alert must not trigger one, even if a rule raised its severity. */
    if (notice->closes.count &&
        (event->severity == SEVERITY_INFO || kind_severity(event->kind) == SEVERITY_INFO))
        return ACTION_NONE;
    return event->severity >= SEVERITY_WARNING ? ACTION_TRIGGER : ACTION_CHANGE;
}

/* The memo's entry for an alert that this destination has acknowledged. */
static const char *acknowledged(const struct attempt *attempt, const char *problem)
{
    return arena_printf(attempt->arena, "acknowledged %s", problem);
}

/* A trigger wakes nobody while its incident is acknowledged, and only a resolve takes that back. An
 * `always` rule triggers during an acknowledgement too, so its trigger does not end that. */
static bool must_reopen(const struct attempt *attempt)
{
    const struct notice *notice = attempt->notice;
    return notice->opens && !notice->always &&
           json_get(attempt->memo, acknowledged(attempt, notice->opens));
}

static struct pagerduty_step next_step(const struct attempt *attempt)
{
    const struct pagerduty_settings *settings = attempt->destination->settings;
    const struct notice *notice = attempt->notice;
    if (notice->acknowledges)
        return next_follow_up(attempt, ACTION_ACKNOWLEDGE, notice->about);
    for (size_t i = 0; i < notice->closes.count; i++) {
        struct pagerduty_step step =
            next_follow_up(attempt, ACTION_RESOLVE, notice->closes.items[i].key);
        if (step.action != ACTION_NONE)
            return step;
    }
    if (must_reopen(attempt)) {
        struct pagerduty_step step = next_follow_up(attempt, ACTION_RESOLVE, notice->opens);
        if (step.action != ACTION_NONE)
            return step;
    }
    struct pagerduty_step step = {own_action(notice), text_or(notice->opens, notice->event.id),
                                  settings->keys.items[0]};
    if (notice->test && !is_due(attempt, step))
        step.action = ACTION_RESOLVE;
    return is_due(attempt, step) ? step : (struct pagerduty_step){.action = ACTION_NONE};
}

static void put_list(struct buffer *out, const struct outline_list *list)
{
    json_open(out, list->heading, '[');
    for (size_t i = 0; i < list->items.count; i++) {
        struct buffer item = {0};
        outline_write_item(&item, &list->items.items[i]);
        json_put_string(out, NULL, buffer_text(&item));
        buffer_free(&item);
    }
    json_put_optional(out, NULL, list->more);
    json_close(out, ']');
}

static void put_details(struct arena *arena, struct buffer *out, const struct outline *outline)
{
    /* Through `pairs`, so that a label named "Note" or "Error" makes no second member. */
    struct pairs details = {0};
    for (size_t i = 0; i < outline->facts.count; i++)
        *ARRAY_ADD(arena, &details) = outline->facts.items[i];
    pairs_set(arena, &details, "Note", text_or(strings_join(arena, &outline->notes, "\n"), NULL));
    pairs_set(arena, &details, "Message", outline->text);
    pairs_set(arena, &details, "Error", outline->excerpt);
    pairs_set(arena, &details, "Total", outline->total);
    pairs_set(arena, &details, "Event", outline->footer);

    json_open(out, "custom_details", '{');
    for (size_t i = 0; i < details.count; i++)
        json_put_string(out, details.items[i].name, details.items[i].value);
    for (size_t i = 0; i < outline->lists.count; i++)
        put_list(out, &outline->lists.items[i]);
    json_close(out, '}');
}

static void put_links(struct buffer *out, const struct pairs *links)
{
    if (links->count == 0)
        return;
    json_open(out, "links", '[');
    for (size_t i = 0; i < links->count; i++) {
        json_open(out, NULL, '{');
        json_put_string(out, "href", links->items[i].value);
        json_put_string(out, "text", links->items[i].name);
        json_close(out, '}');
    }
    json_close(out, ']');
}

static void put_payload(const struct attempt *attempt, struct buffer *out, enum action action)
{
    struct arena *arena = attempt->arena;
    const struct tf_event *event = &attempt->notice->event;
    struct outline outline = outline_of(arena, attempt->notice, attempt->now, room);
    const char *place = text_or(tf_event_place(arena, event), text_or(event->source, "tfbell"));

    json_open(out, "payload", '{');
    json_put_string(out, "summary", text_shorten(arena, outline.title, MAX_SUMMARY));
    json_put_string(out, "source", text_shorten(arena, place, MAX_NAME));
    json_put_time(out, "timestamp", event->time);
    if (action == ACTION_TRIGGER) {
        json_put_string(out, "severity", severity_names[event->severity]);
        json_put_string(out, "class", kind_names[event->kind]);
        json_put_optional(out, "component", text_shorten(arena, event->workspace, MAX_NAME));
        json_put_optional(
            out, "group",
            text_shorten(arena, text_or(event->project, event->organization), MAX_NAME));
    }
    put_details(arena, out, &outline);
    json_close(out, '}');

    if (action == ACTION_TRIGGER)
        json_put_string(out, "client", "tfbell");
    put_links(out, &outline.links);
}

static struct outbound render(struct attempt *attempt)
{
    const struct pagerduty_settings *settings = attempt->destination->settings;
    struct pagerduty_step step = next_step(attempt);
    if (step.action == ACTION_NONE)
        return (struct outbound){.transport = TRANSPORT_NONE};

    struct buffer body = {0};
    json_open(&body, NULL, '{');
    json_put_string(&body, "routing_key", step.key);
    if (step.action != ACTION_CHANGE) {
        json_put_string(&body, "event_action", action_names[step.action]);
        json_put_string(&body, "dedup_key", step.alert);
    }
    if (!follows_trigger(step.action))
        put_payload(attempt, &body, step.action);
    json_close(&body, '}');

    const char *path = step.action == ACTION_CHANGE ? "v2/change/enqueue" : "v2/enqueue";
    return request_json(attempt->arena, request_url(attempt->arena, settings->url, path), &body);
}

static void remember_trigger(struct attempt *attempt, struct pagerduty_step step)
{
    /* If the memo lacks the key of an earlier trigger, it must stay empty, so that the resolve goes
     * through every key and not only through this one. */
    if (attempt->notice->update && !json_get(attempt->memo, step.alert))
        return;
    state_add(attempt->memo, step.alert, HASH_OF(step.key).text);
    if (cJSON_GetArraySize(attempt->memo) > MAX_REMEMBERED)
        cJSON_DeleteItemFromArray(attempt->memo, 0);
}

/* A refused step holds up no other: a retired key must not keep the next page from going out. The
 * notice is rejected at the end instead, ready to start over if someone retries it. */
static struct outcome conclude(struct attempt *attempt)
{
    const struct notice *notice = attempt->notice;
    const char *refusal = json_string(attempt->progress, REFUSAL);
    if (refusal) {
        struct outcome outcome = outcome_of(attempt, VERDICT_REJECTED, "%s", refusal);
        state_clear(attempt->progress);
        return outcome;
    }
    for (size_t i = 0; i < notice->closes.count; i++) {
        const char *problem = notice->closes.items[i].key;
        state_set(attempt->memo, acknowledged(attempt, problem), NULL);
        if (!text_equal(problem, notice->opens))
            state_set(attempt->memo, problem, NULL);
    }
    if (must_reopen(attempt))
        state_set(attempt->memo, acknowledged(attempt, notice->opens), NULL);
    return (struct outcome){.verdict = VERDICT_SENT};
}

static struct outcome judge(struct attempt *attempt, union inbound inbound)
{
    struct pagerduty_step step = next_step(attempt);
    struct outcome outcome = outcome_of_http(attempt, inbound);
    /* A trigger that timed out may have arrived all the same. */
    if (step.action == ACTION_TRIGGER && attempt->notice->opens &&
        outcome.verdict != VERDICT_REJECTED)
        remember_trigger(attempt, step);
    if (step.action == ACTION_ACKNOWLEDGE && outcome.verdict != VERDICT_REJECTED)
        state_set(attempt->memo, acknowledged(attempt, step.alert), "yes");
    if (inbound.http->status == 429 && !inbound.http->retry_after)
        outcome.pause = outcome_pause(attempt, REST_AFTER_429);
    if (outcome.verdict == VERDICT_RETRY)
        return outcome;

    if (outcome.verdict == VERDICT_REJECTED)
        state_set(attempt->progress, REFUSAL, outcome.reason);
    state_add(attempt->progress, DONE, step_id(step).text);
    bool own_was_refused = outcome.verdict == VERDICT_REJECTED && !follows_trigger(step.action);
    if (!own_was_refused && next_step(attempt).action != ACTION_NONE)
        return (struct outcome){.verdict = VERDICT_MORE};
    return conclude(attempt);
}

const struct destination_type destination_pagerduty = {
    .name = "pagerduty",
    .options = options,
    .settings_size = sizeof(struct pagerduty_settings),
    .pages = true,
    .shows_answers = true,
    .rate = "120/m", /* for each key, says PagerDuty's documentation */
    .concurrency = "4",
    .collapse = "off",
    .timeout = "15s",
    .validate = validate,
    .render = render,
    .judge = judge,
};
