/* Events per hour. The history only grows at its end, so each request reads on from where the last
 * one stopped. Since all comes from the store, every replica arrives at the same numbers. */
#include "routes.h"
#include "tfbell/gateway/clock.h"

#define PAGE 250
#define LONGEST_READ SECOND

struct activity_reading {
    struct call *call;
    int64_t first_hour;
    int64_t deadline;
};

static struct activity_hour *slot_of(struct activity *activity, int64_t time)
{
    return &activity->hours[time / HOUR % ACTIVITY_HOURS];
}

static void count(struct activity *activity, const struct store_entry *entry)
{
    struct activity_hour *hour = slot_of(activity, entry->time);
    int64_t start = entry->time - entry->time % HOUR;
    if (hour->start < start)
        *hour = (struct activity_hour){.start = start};

    struct arena *arena = arena_new();
    const cJSON *json = json_parse_stored(arena, entry->body);
    const char *name = text_or(json_string(json_object(json, "event"), "severity"), "");
    enum severity severity;
    if (hour->start == start && severity_from_name(name, &severity) &&
        text_equal(json_string(json, "occasion"), occasion_names[OCCASION_EVENT]))
        hour->events[severity]++;
    arena_free(arena);
}

static void answer(const struct activity_reading *reading, bool complete)
{
    struct buffer *out = &reading->call->out;
    json_open(out, NULL, '{');
    json_open(out, "hours", '[');
    for (int64_t i = 0; i < ACTIVITY_HOURS; i++) {
        int64_t start = reading->first_hour + i * HOUR;
        const struct activity_hour *hour = slot_of(&reading->call->admin->activity, start);
        json_open(out, NULL, '{');
        json_put_time(out, "start", start);
        for (size_t severity = 0; severity < SEVERITIES; severity++)
            json_put_int(out, severity_names[severity],
                         hour->start == start ? hour->events[severity] : 0);
        json_close(out, '}');
    }
    json_close(out, ']');
    json_put_bool(out, "complete", complete);
    json_close(out, '}');
    call_answer(reading->call);
}

static void read_on(struct activity_reading *reading);

/* The last page gives no cursor and so is read again, as is one that two requests both ask for. */
static void on_entries(const struct store_reply *reply, void *context)
{
    struct activity_reading *reading = context;
    struct activity *activity = &reading->call->admin->activity;
    if (call_failed(reading->call, reply))
        return;
    for (size_t i = 0; i < reply->entries.count; i++) {
        const struct store_entry *entry = &reply->entries.items[i];
        if (entry->id <= activity->last_entry)
            continue;
        count(activity, entry);
        activity->last_entry = entry->id;
    }
    if (reply->cursor)
        activity->cursor = reply->cursor;
    if (reply->cursor && clock_elapsed() < reading->deadline)
        read_on(reading);
    else
        answer(reading, !reply->cursor);
}

static void read_on(struct activity_reading *reading)
{
    struct admin *admin = reading->call->admin;
    struct store_search search = {.since = reading->first_hour,
                                  .cursor = admin->activity.cursor,
                                  .oldest_first = true,
                                  .limit = PAGE};
    store_search(pipeline_db(admin->pipeline)->store, search, on_entries, reading);
}

void activity_show(struct call *call)
{
    struct activity_reading *reading = ARENA_NEW(call->arena, struct activity_reading);
    *reading = (struct activity_reading){call, (clock_now() / HOUR - ACTIVITY_HOURS + 1) * HOUR,
                                         clock_elapsed() + LONGEST_READ};
    struct activity *activity = &call->admin->activity;
    if (activity->last_asked < reading->first_hour)
        activity->cursor = 0; /* nobody has asked for a day: skip what lies between */
    activity->last_asked = clock_now();
    read_on(reading);
}
