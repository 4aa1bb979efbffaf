/* Listing open problems: by subject or, if asked, first by severity. The store has them by subject
 * alone, so a walk keeps one page's worth of each severity, and ends early once the worst fill the
 * page.
 *
 * A cursor is "SEVERITY SUBJECT", of the last item given. */
#include <string.h>

#include "answers.h"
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
    const char *after;   /* the cursor's subject; a walk from there looks only for `worst` */
    struct rank ranks[SEVERITIES];
};

/* ---- One problem, as the API shows it. */

static void write_told(struct call *call, const struct problem *problem)
{
    struct buffer *out = &call->out;
    json_open(out, "told", '[');
    for (size_t i = 0; i < problem->told.count; i++) {
        const struct told *told = &problem->told.items[i];
        json_open(out, NULL, '{');
        json_put_string(out, "destination", told->destination);
        call_put_time(call, "time", told->time);
        json_put_string(out, "digest", told->digest);
        json_put_bool(out, "died", told->revision == 0);
        json_close(out, '}');
    }
    json_close(out, ']');
}

static void write_waiting(struct call *call, const struct problem *problem)
{
    struct buffer *out = &call->out;
    struct waits waits = problem_waits(call->arena, problem);
    json_open(out, "waiting", '{');
    json_open(out, "timers", '[');
    for (size_t i = 0; i < waits.timers.count; i++) {
        const struct obligation *timer = waits.timers.items[i];
        json_open(out, NULL, '{');
        json_put_string(out, "rule", timer->rule);
        call_put_time(call, "start", timer->since);
        call_put_time(call, "fired", timer->fired);
        json_close(out, '}');
    }
    json_close(out, ']');
    json_put_strings(out, "held", &waits.held);
    json_put_bool(out, "silenced", waits.silenced);
    call_put_time(call, "until", problem->wake);
    json_close(out, '}');
}

static void write_storms(struct call *call, const struct subject *subject,
                         const struct problem *problem)
{
    struct buffer *out = &call->out;
    json_open(out, "storms", '[');
    for (size_t i = 0; i < problem->storms.count; i++)
        json_put_string(out, NULL,
                        arena_printf(call->arena, "%s:storm", problem->storms.items[i].name));
    json_close(out, ']');
    if (problem->type != PROBLEM_STORM) {
        json_put_string(out, "storm", NULL);
        return;
    }
    json_open(out, "storm", '{');
    json_put_int(out, "total", subject->storm.total);
    json_put_int(out, "open", subject->storm.open);
    json_close(out, '}');
}

/* `silenced_until` is 0 if no silence covers the problem. */
static void write_problem(struct call *call, const struct subject *subject,
                          const struct problem *problem, int64_t silenced_until)
{
    struct buffer *out = &call->out;
    struct tf_event event = problem->event;
    event.severity = problem->severity;
    event.title = event.title ? event.title : tf_event_headline(call->arena, &event);
    json_open(out, NULL, '{');
    json_put_string(out, "key", problem->key);
    json_put_string(out, "kind", kind_names[event.kind]);
    json_put_string(out, "severity", severity_names[event.severity]);
    json_put_string(out, "title", event.title);
    json_put_string(out, "source", event.source);
    json_put_string(out, "organization", event.organization);
    json_put_string(out, "workspace", event.workspace);
    json_put_string(out, "team", event.team);
    json_put_string(out, "run_id", event.run_id);
    json_put_string(out, "url", event.url);
    call_put_time(call, "since", problem->since);
    call_put_time(call, "changed", problem->changed);
    json_put_int(out, "revision", problem->revision);
    answers_write_of_problem(call, subject, problem);
    write_told(call, problem);
    write_waiting(call, problem);
    call_put_time(call, "silenced_until", silenced_until);
    write_storms(call, subject, problem);
    tf_event_write(out, "event", &event);
    json_close(out, '}');
}

/* ---- The walk. */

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
        write_problem(call, subject, problem, silenced_until(listing, &event));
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
    subjects_read(call->admin, SUBJECTS_OPEN_WITH_ANSWERS, after, ROUND_SUBJECTS, on_subjects,
                  listing);
}

static void on_subjects(const struct store_reply *reply, const struct subject_page *page,
                        void *context)
{
    struct problem_listing *listing = context;
    if (call_failed(listing->call, reply))
        return;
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
    char *rest = arena_strdup(listing->call->arena, listing->call->cursor);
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
    else if (call->cursor && !read_cursor(listing))
        call_refuse_cursor(call);
    else if (conditions && !(listing->match = silence_compile(call->arena, conditions, &error)))
        call_refuse(call, 400, "%s", error.text);
    else
        silences_read(call, on_silences, listing);
}
