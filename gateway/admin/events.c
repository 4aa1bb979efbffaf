/* Searching the history. The store's terms are exact, and few since each slows every event down.
 * They shorten a search where they can, and the filter then judges every entry that is read. */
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
    struct strings spelled; /* terms that hold only if the request has their case right */
    bool is_narrowed;
    size_t room;
    int64_t deadline;
};

/* Writes the entry if the filter takes it. True if that ends the search: one by id goes back only
 * to the event's arrival, since its other entries are newer. */
static bool take(struct event_listing *listing, const struct store_entry *entry)
{
    struct call *call = listing->call;
    if (!filter_may_take(&call->filter, entry->body))
        return false;
    struct arena *arena = arena_new();
    const cJSON *json = json_parse_stored(arena, entry->body);
    struct tf_event event = entry_event(arena, json_get(json, "event"));
    bool is_over = false;
    if (filter_takes(&call->filter, &event)) {
        is_over =
            filter_value(&call->filter, FILTER_ID) && history_is_occasion(json, OCCASION_EVENT);
        entry_write(arena, &call->out, entry, json, is_over ? &call->config->ruleset : NULL);
        listing->room--;
    }
    arena_free(arena);
    return is_over;
}

static void read_on(struct event_listing *listing);

static void on_found(const struct store_reply *reply, void *context)
{
    struct event_listing *listing = context;
    struct call *call = listing->call;
    if (call_failed(call, reply))
        return;
    size_t length = call->out.length, room = listing->room, read = 0;
    bool is_over = false;
    while (read < reply->entries.count && listing->room > 0 && !is_over)
        is_over = take(listing, &reply->entries.items[read++]);

    /* Only the store can make a cursor, so a round that is too long is asked for again. */
    if (!is_over && read < reply->entries.count) {
        buffer_truncate(&call->out, length);
        listing->room = room;
        listing->search.limit = read;
        store_search(listing->store, listing->search, on_found, listing);
        return;
    }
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
        listing->is_narrowed || listing->room > ROUND_ENTRIES ? ROUND_ENTRIES : listing->room;
    store_search(listing->store, listing->search, on_found, listing);
}

/* If some entry has the workspace or run id in that very case, the store's terms narrow the search.
 * Otherwise the filter, which ignores case, reads every entry. */
static void on_spelling_tried(const struct store_reply *reply, void *context)
{
    struct event_listing *listing = context;
    if (call_failed(listing->call, reply))
        return;
    for (size_t i = 0; reply->entries.count > 0 && i < listing->spelled.count; i++)
        strings_add(listing->call->arena, &listing->search.terms, listing->spelled.items[i]);
    read_on(listing);
}

static void add_term(struct arena *arena, struct strings *terms, const char *prefix,
                     const char *value)
{
    if (value)
        strings_add(arena, terms, arena_printf(arena, "%s%s", prefix, value));
}

static void start(struct event_listing *listing)
{
    struct arena *arena = listing->call->arena;
    const struct filter *filter = &listing->call->filter;
    const struct team *team =
        teams_find(filter->teams, text_or(filter->own, filter_value(filter, FILTER_TEAM)));
    add_term(arena, &listing->search.terms, HISTORY_TEAM, team ? team->name : NULL);
    add_term(arena, &listing->spelled, HISTORY_WORKSPACE, filter_value(filter, FILTER_WORKSPACE));
    add_term(arena, &listing->spelled, HISTORY_RUN, filter_value(filter, FILTER_RUN));
    enum kind kind;
    if (kind_from_name(text_or(filter_value(filter, FILTER_KIND), ""), &kind))
        add_term(arena, &listing->search.terms, HISTORY_KIND, kind_names[kind]);
    listing->is_narrowed = filter->terms.count > 0 || filter->problem;

    call_open_list(listing->call);
    if (listing->spelled.count > 0)
        store_search(listing->store, (struct store_search){.terms = listing->spelled, .limit = 1},
                     on_spelling_tried, listing);
    else
        read_on(listing);
}

void events_list(struct call *call)
{
    struct event_listing *listing = ARENA_NEW(call->arena, struct event_listing);
    *listing = (struct event_listing){
        .call = call,
        .store = admin_db(call->admin, call->in_spool)->store,
        .room = call->limit,
        .deadline = clock_elapsed() + LONGEST_READ,
    };

    struct error error;
    if (call->cursor && !call_parse_number(call->cursor, &listing->search.cursor))
        call_refuse_cursor(call);
    else if (!call_read_since(call, &listing->search.since, &error))
        call_refuse(call, 400, "%s", error.text);
    else
        start(listing);
}
