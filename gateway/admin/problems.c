/* Listing open problems: by subject or, if asked, first by severity. The store has them by subject
 * alone, so a walk keeps one page's worth of each severity, and ends early once the worst fill the
 * page.
 *
 * A cursor is "SEVERITY SUBJECT", of the last item given. */
#include <string.h>

#include "problem.h"
#include "routes.h"
#include "subjects.h"
#include "tfbell/gateway/clock.h"

#define ROUND_SUBJECTS 200

/* One subject's problems of one severity. A page ends on a whole one. */
struct problem_batch {
    const char *subject, *json;
    size_t count;
};

struct rank {
    ARRAY(struct problem_batch) batches;
    size_t count, bytes;
};

struct cover {
    const struct match *match;
    int64_t end;
};

struct problem_listing {
    struct call *call;
    const struct match *match; /* of a silence that is being tried out, or NULL */
    const char *only;          /* the one subject that can have what is asked for, or NULL */
    ARRAY(struct cover) silences;

    bool by_severity;    /* otherwise all problems rank as critical */
    enum severity worst; /* that this walk looks for */
    const char *after;   /* if the walk began there, it looks for no other severity */
    struct rank ranks[SEVERITIES];
};

static bool overflows(const struct call *call, size_t count, size_t bytes)
{
    return count > call->limit || bytes >= CALL_FULL_BYTES;
}

/* Asking for a storm gives its members too, which is all that a team sees of a shared one. */
static bool is_wanted(const struct problem_listing *listing, const struct problem *problem,
                      struct tf_event event)
{
    const struct filter *filter = &listing->call->filter;
    event.problem = problem->key;
    event.resolves = (struct strings){0};
    for (size_t i = 0; filter->problem && i < problem->storms.count; i++) {
        const char *storm = problem->storms.items[i].name;
        if (text_starts_with(filter->problem, storm) &&
            text_equal(filter->problem + strlen(storm), ":storm"))
            event.problem = filter->problem;
    }
    return filter_takes(filter, &event) &&
           (!listing->match || match_test(listing->match, &event, clock_now(), NULL) == MATCH_YES);
}

static int64_t silenced_until(const struct problem_listing *listing, const struct tf_event *event)
{
    int64_t end = 0;
    for (size_t i = 0; i < listing->silences.count; i++) {
        const struct cover *cover = &listing->silences.items[i];
        if (cover->end > end && match_test(cover->match, event, clock_now(), NULL) == MATCH_YES)
            end = cover->end;
    }
    return end;
}

/* `call->out` serves as scratch until the page is put together. */
static void gather(struct problem_listing *listing, const struct subject *subject,
                   enum severity severity)
{
    struct call *call = listing->call;
    struct rank *rank = &listing->ranks[severity];
    if (overflows(call, rank->count, rank->bytes))
        return;
    size_t count = 0;
    for (size_t i = 0; i < subject->problems.count; i++) {
        const struct problem *problem = &subject->problems.items[i];
        struct tf_event event = problem->event;
        event.severity = problem->severity;
        enum severity ranks_as = listing->by_severity ? problem->severity : SEVERITY_CRITICAL;
        if (ranks_as != severity || !is_wanted(listing, problem, event))
            continue;
        problem_write(call, subject, problem, silenced_until(listing, &event));
        count++;
    }
    if (count == 0)
        return;
    rank->count += count;
    rank->bytes += call->out.length;
    *ARRAY_ADD(call->arena, &rank->batches) = (struct problem_batch){
        arena_strdup(call->arena, subject->key), buffer_finish(&call->out, call->arena), count};
}

/* Whether nothing that is still unread could get onto the page. */
static bool is_settled(const struct problem_listing *listing)
{
    size_t count = 0, bytes = 0;
    for (size_t severity = listing->worst; severity < SEVERITIES; severity++) {
        count += listing->ranks[severity].count;
        bytes += listing->ranks[severity].bytes;
    }
    return overflows(listing->call, count, bytes);
}

static void answer(const struct problem_listing *listing)
{
    struct call *call = listing->call;
    size_t written = 0, count = 0, bytes = 0;
    const char *last = NULL;
    call_open_list(call);
    for (size_t severity = SEVERITIES; severity-- > 0;) {
        const struct rank *rank = &listing->ranks[severity];
        for (size_t i = 0; i < rank->batches.count && written < call->limit && !call_is_full(call);
             i++) {
            const struct problem_batch *batch = &rank->batches.items[i];
            json_put_raw(&call->out, NULL, batch->json);
            written += batch->count;
            last = arena_printf(call->arena, "%s %s", severity_names[severity], batch->subject);
        }
        count += rank->count;
        bytes += rank->bytes;
    }
    call_answer_list(call, written < count || overflows(call, count, bytes) ? last : NULL);
}

static subjects_done on_subjects;

static void read_on(struct problem_listing *listing, const char *after)
{
    struct call *call = listing->call;
    const char *only = listing->only;
    /* The store lists what follows a key, so this starts just short of the one that is wanted. */
    if (only && *only && !after)
        after = arena_strndup(call->arena, only, text_fit(only, strlen(only) - 1));
    subjects_read_with_answers(call->admin, PROBLEM_INDEX, after, ROUND_SUBJECTS, on_subjects,
                               listing);
}

static void on_subjects(const struct subject_page *page, void *context)
{
    struct problem_listing *listing = context;
    if (page->error) {
        call_failed(listing->call,
                    &(struct store_reply){.status = STORE_UNAVAILABLE, .error = page->error});
        return;
    }
    for (size_t i = 0; i < page->subjects.count; i++)
        for (enum severity severity = listing->after ? listing->worst : SEVERITY_INFO;
             severity <= listing->worst; severity++)
            gather(listing, &page->subjects.items[i], severity);

    bool is_open = !is_settled(listing);
    if (is_open && page->next && (!listing->only || strcmp(page->next, listing->only) < 0)) {
        read_on(listing, page->next);
    } else if (is_open && listing->by_severity && listing->after &&
               listing->worst > SEVERITY_INFO) {
        listing->worst--;
        listing->after = NULL;
        read_on(listing, NULL);
    } else {
        answer(listing);
    }
}

static void on_silences(const struct store_reply *reply, void *context)
{
    struct problem_listing *listing = context;
    struct arena *arena = listing->call->arena;
    if (call_failed(listing->call, reply))
        return;
    struct silences all = silences_decode(arena, reply->records.items->value, clock_now());
    for (size_t i = 0; i < all.count; i++) {
        struct error ignored;
        const struct match *match = silence_compile(arena, all.items[i].conditions, &ignored);
        if (match)
            *ARRAY_ADD(arena, &listing->silences) = (struct cover){match, all.items[i].end};
    }
    read_on(listing, listing->after);
}

static bool read_cursor(struct problem_listing *listing)
{
    const char *cursor;
    if (!call_read_cursor(listing->call, &cursor))
        return false;
    if (!cursor)
        return true;
    char *rest = arena_strdup(listing->call->arena, cursor);
    const char *severity = strsep(&rest, " ");
    listing->after = rest;
    return rest && severity_from_name(severity, &listing->worst);
}

void problems_list(struct call *call)
{
    struct problem_listing *listing = ARENA_NEW(call->arena, struct problem_listing);
    const char *order = call_parameter(call, "order");
    *listing = (struct problem_listing){
        .call = call, .by_severity = order != NULL, .worst = SEVERITY_CRITICAL};
    const char *key = call->filter.problem, *conditions = call_parameter(call, "match");
    if (key && !text_ends_with(key, ":storm"))
        listing->only = problem_subject_key(call->arena, key);

    struct error error;
    if (order && !text_equal(order, "severity"))
        call_refuse(call, 400, "\"order\" can only be \"severity\"");
    else if (!read_cursor(listing))
        call_refuse_cursor(call);
    else if (conditions && !(listing->match = silence_compile(call->arena, conditions, &error)))
        call_refuse(call, 400, "%s", error.text);
    else
        silences_read(call, on_silences, listing);
}
