/* An entry is shown as its event, with its deliveries joined to the notes of their attempts. */
#include "entry.h"

#include "tfbell/gateway/log.h"
#include "tfbell/rules/simulation.h"

struct attempt_notes {
    const cJSON **items;
    size_t count;
};

static const char *state_after(const char *outcome)
{
    return text_equal(outcome, "retry") || text_equal(outcome, "requeued") ? "pending" : outcome;
}

/* Gives the delivery's state after its last attempt. */
static const char *write_attempts(struct buffer *out, const char *id, struct attempt_notes notes)
{
    const char *state = "pending";
    json_open(out, "attempts", '[');
    for (size_t i = 0; id && i < notes.count; i++) {
        const cJSON *note = notes.items[i];
        if (!text_equal(json_string(note, "id"), id))
            continue;
        json_open(out, NULL, '{');
        json_put_string(out, "time", json_string(note, "time"));
        if (json_int(note, "attempt", 0) > 0)
            json_put_int(out, "attempt", json_int(note, "attempt", 0));
        else
            json_put_string(out, "attempt", NULL);
        json_put_string(out, "outcome", json_string(note, "outcome"));
        json_put_string(out, "reason", json_string(note, "reason"));
        json_close(out, '}');
        state = state_after(json_string(note, "outcome"));
    }
    json_close(out, ']');
    return state;
}

/* A digest or storm is a separate entry, which a search by workspace or run misses, so name it
 * here. */
static const char *usual_reason(const char *handling)
{
    if (text_equal(handling, handling_names[HANDLING_STORM]))
        return "a storm.started went in its place";
    if (text_equal(handling, handling_names[HANDLING_DIGEST]))
        return "it goes with the rule's next digest";
    return NULL;
}

static void write_deliveries(struct buffer *out, const cJSON *deliveries,
                             struct attempt_notes notes)
{
    const cJSON *delivery;
    json_open(out, "deliveries", '[');
    cJSON_ArrayForEach (delivery, deliveries) {
        const char *id = json_string(delivery, "id"), *handling = json_string(delivery, "handling");
        json_open(out, NULL, '{');
        json_put_string(out, "destination", json_string(delivery, "destination"));
        json_put_string(out, "rule", json_string(delivery, "rule"));
        json_put_string(out, "handling", handling);
        if (json_get(delivery, "page"))
            json_put_bool(out, "page", json_bool(delivery, "page", false));
        json_put_string(out, "reason",
                        text_or(json_string(delivery, "reason"), usual_reason(handling)));
        const char *state = write_attempts(out, id, notes);
        json_put_string(out, "state", id ? state : handling);
        json_close(out, '}');
    }
    json_close(out, ']');
}

/* An event that cannot be read whole is shown with the fields that could be. */
struct tf_event entry_event(struct arena *arena, const cJSON *json)
{
    struct tf_event event = tf_event_of(KIND_OTHER);
    struct error ignored;
    tf_event_read(arena, json, &event, &ignored);
    return event;
}

static void write_verdicts(const struct decision *decision, int64_t now, void *out)
{
    (void)now;
    if (decision->occasion == OCCASION_EVENT)
        history_write_verdicts(out, decision);
}

static void try_rules_again(struct arena *arena, struct buffer *out, int64_t time,
                            const cJSON *json, const struct ruleset *ruleset)
{
    const cJSON *original = json_get(json, "original");
    struct arrival arrival = {
        .event = entry_event(arena, original ? original : json_get(json, "event"))};
    if (!arrival.event.id || !arrival.event.source)
        return;
    json_open(out, "now", '{');
    struct simulation *simulation = simulation_new(ruleset, time, true, write_verdicts, out);
    simulation_submit(simulation, &arrival);
    simulation_free(simulation);
    json_close(out, '}');
}

void entry_write(struct arena *arena, struct buffer *out, const struct store_entry *entry,
                 const cJSON *json, const struct ruleset *ruleset)
{
    struct attempt_notes notes = {arena_alloc(arena, (entry->notes.count + 1) * sizeof(void *)), 0};
    for (; notes.count < entry->notes.count; notes.count++)
        notes.items[notes.count] = json_parse_stored(arena, entry->notes.items[notes.count]);
    struct tf_event event = entry_event(arena, json_get(json, "event"));
    tf_event_write(out, NULL, &event);
    buffer_truncate(out, out->length - 1); /* its closing brace: the rest joins the same object */

    struct strings remarks = json_strings(arena, json, "remarks");
    int64_t unexplained = json_int(json, "unexplained", 0);
    if (unexplained > 0 && ruleset)
        try_rules_again(arena, out, entry->time, json, ruleset);
    else if (unexplained > 0)
        strings_add(arena, &remarks,
                    "not every rule's verdict is on record: look the event up by its id, and all "
                    "rules are tried again");
    json_put_string(out, "entry", log_number(entry->id).text);
    json_put_time(out, "decided", entry->time);
    json_put_string(out, "occasion", json_string(json, "occasion"));
    json_put_strings(out, "remarks", &remarks);
    json_put_int(out, "unexplained", unexplained);
    if (json_array(json, "rules"))
        json_put_tree(out, "rules", json_array(json, "rules"));
    else
        json_put_raw(out, "rules", "[]");
    write_deliveries(out, json_array(json, "deliveries"), notes);
    json_close(out, '}');
}
