/* Searching the history. An id is no term of it, since each term slows every event down; so a
 * search by id reads on through whatever the other filters leave. */
#include <string.h>

#include "entry.h"
#include "routes.h"
#include "tfbell/gateway/clock.h"

/* A page is read in rounds, between which the store does its other work. */
#define ROUND_ENTRIES 100
#define LONGEST_READ SECOND

struct event_listing {
    struct call *call;
    struct store *store;
    struct store_search search;
    const char *id; /* of the one event that is wanted, or NULL */
    size_t room;
    int64_t deadline;
};

/* A search by id is over at the event's arrival, as all else about it came later. Says if it is. */
static bool take(struct event_listing *listing, const struct store_entry *entry)
{
    if (listing->id && !strstr(entry->body, listing->id))
        return false;
    struct call *call = listing->call;
    struct arena *arena = arena_new();
    const cJSON *json = json_parse_stored(arena, entry->body);
    bool is_over = false;
    if (!listing->id || text_equal(json_string(json_object(json, "event"), "id"), listing->id)) {
        is_over = listing->id &&
                  text_equal(json_string(json, "occasion"), occasion_names[OCCASION_EVENT]);
        entry_write(arena, &call->out, entry, json,
                    is_over ? &admin_rules(call->admin)->ruleset : NULL);
        listing->room--;
    }
    arena_free(arena);
    return is_over;
}

/* How many of the entries are sure to fit on the page. */
static size_t fitting(const struct event_listing *listing, const struct store_reply *reply)
{
    size_t count = 0;
    for (size_t room = listing->room; count < reply->entries.count && room > 0; count++)
        room -= !listing->id || strstr(reply->entries.items[count].body, listing->id);
    return count;
}

static void read_on(struct event_listing *listing);

static void on_found(const struct store_reply *reply, void *context)
{
    struct event_listing *listing = context;
    struct call *call = listing->call;
    if (call_failed(call, reply))
        return;
    /* Only the store can make a cursor, so a round that is too long is asked for again. */
    listing->search.limit = fitting(listing, reply);
    if (listing->search.limit < reply->entries.count) {
        store_search(listing->store, listing->search, on_found, listing);
        return;
    }

    bool is_over = false;
    for (size_t i = 0; i < reply->entries.count && !is_over; i++)
        is_over = take(listing, &reply->entries.items[i]);
    listing->search.cursor = reply->cursor;
    if (is_over || !reply->cursor)
        call_answer_list(call, NULL);
    else if (listing->room == 0 || call_is_full(call) || clock_elapsed() > listing->deadline)
        call_answer_list(call, log_number(reply->cursor).text);
    else
        read_on(listing);
}

static void read_on(struct event_listing *listing)
{
    listing->search.limit =
        listing->id || listing->room > ROUND_ENTRIES ? ROUND_ENTRIES : listing->room;
    store_search(listing->store, listing->search, on_found, listing);
}

static void add_term(struct event_listing *listing, const char *prefix, const char *value)
{
    struct arena *arena = listing->call->arena;
    if (value)
        strings_add(arena, &listing->search.terms, arena_printf(arena, "%s%s", prefix, value));
}

static bool read_kind(struct event_listing *listing, const char *name, struct error *error)
{
    enum kind kind;
    if (!name)
        return true;
    if (kind_from_name(name, &kind)) {
        add_term(listing, HISTORY_KIND, kind_names[kind]);
        return true;
    }
    const char *nearest = text_nearest(name, kind_names, KIND_COUNT);
    return error_set(error, "\"kind\" must be one kind of event, such as \"%s\"",
                     text_or(nearest, kind_names[KIND_RUN_FAILED]));
}

void events_list(struct call *call)
{
    struct event_listing *listing = ARENA_NEW(call->arena, struct event_listing);
    *listing = (struct event_listing){
        .call = call,
        .id = call_parameter(call, "id"),
        .room = call->limit,
        .deadline = clock_elapsed() + LONGEST_READ,
    };
    add_term(listing, HISTORY_WORKSPACE, call_parameter(call, "workspace"));
    add_term(listing, HISTORY_TEAM, call_parameter(call, "team"));
    add_term(listing, HISTORY_RUN, call_parameter(call, "run_id"));

    const char *cursor;
    bool in_spool;
    struct error error;
    if (!call_read_cursor(call, &cursor) ||
        (cursor && !call_parse_number(cursor, &listing->search.cursor))) {
        call_refuse_cursor(call);
    } else if (!read_kind(listing, call_parameter(call, "kind"), &error) ||
               !call_read_since(call, &listing->search.since, &error) ||
               !call_read_spool(call, &in_spool, &error)) {
        call_refuse(call, 400, "%s", error.text);
    } else {
        listing->store = admin_db(call->admin, in_spool)->store;
        call_open_list(call);
        read_on(listing);
    }
}
