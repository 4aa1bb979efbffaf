/* The report: the history and then the open problems are read a page at a time, between which the
 * store does its other work. A report keeps a little of every run and problem, so they are made one
 * after the other. */
#include "tfbell/rules/report.h"

#include "routes.h"
#include "subjects.h"
#include "tfbell/gateway/clock.h"

#define PAGE 200
#define USUAL_SPAN (7 * DAY)

struct report_reading {
    struct call *call;
    struct report *report;
    int64_t until;               /* a busy gateway adds to the history faster than this would end */
    struct report_reading *next; /* the one that waits behind it */
};

static void read_entries(struct report_reading *reading, int64_t cursor);

static void end_reading(struct report_reading *reading)
{
    struct admin *admin = reading->call->admin;
    report_free(reading->report);
    admin->reports = reading->next;
    while (admin->stopped && admin->reports) {
        struct report_reading *waiting = admin->reports;
        admin->reports = waiting->next;
        report_free(waiting->report);
        call_refuse(waiting->call, 503, "the gateway is stopping");
    }
    if (admin->reports)
        read_entries(admin->reports, 0);
}

static bool failed(struct report_reading *reading, const struct store_reply *reply)
{
    if (reply->status == STORE_OK && !reading->call->admin->stopped)
        return false;
    end_reading(reading);
    return call_failed(reading->call, reply);
}

static void on_subjects(const struct store_reply *reply, const struct subject_page *page,
                        void *context)
{
    struct report_reading *reading = context;
    struct call *call = reading->call;
    if (failed(reading, reply))
        return;
    for (size_t i = 0; i < page->subjects.count; i++)
        for (size_t j = 0; j < page->subjects.items[i].problems.count; j++)
            report_add_open(reading->report, &page->subjects.items[i].problems.items[j]);
    if (page->next) {
        subjects_read(call->admin, SUBJECTS_OPEN, page->next, PAGE, on_subjects, reading);
        return;
    }
    report_write(&call->out, reading->report);
    end_reading(reading);
    call_answer(call);
}

static store_done on_entries;

static void read_entries(struct report_reading *reading, int64_t cursor)
{
    store_search(admin_db(reading->call->admin, false)->store,
                 (struct store_search){.cursor = cursor, .oldest_first = true, .limit = PAGE},
                 on_entries, reading);
}

static void on_entries(const struct store_reply *reply, void *context)
{
    struct report_reading *reading = context;
    if (failed(reading, reply))
        return;
    size_t taken = 0;
    for (size_t i = 0; i < reply->entries.count; i++) {
        const struct store_entry *entry = &reply->entries.items[i];
        if (entry->time > reading->until)
            continue;
        report_add_entry(reading->report, entry->time, entry->body);
        taken++;
    }
    if (reply->cursor && (taken > 0 || reply->entries.count == 0))
        read_entries(reading, reply->cursor);
    else
        subjects_read(reading->call->admin, SUBJECTS_OPEN, NULL, PAGE, on_subjects, reading);
}

static bool read_plan(struct call *call, struct report_plan *plan, struct error *error)
{
    const char *by = text_or(call_parameter(call, "by"), grouping_names[GROUP_BY_TEAM]);
    while (grouping_names[plan->by] && !text_equal(by, grouping_names[plan->by]))
        plan->by++;
    if (!grouping_names[plan->by])
        return error_set(error, "\"by\" must be team, project, organization or workspace");

    const char *own = call->filter.own, *name = text_or(call_parameter(call, "team"), own);
    const struct team *team = teams_find(&plan->ruleset->teams, name);
    if (own && (!team || !text_equal(team->name, own)))
        return error_set(error, "\"team\" must be %s, whose token this is", own);
    if (name && !team)
        return error_set(error, "\"team\" must be one of the rule file's teams");
    plan->team = team ? team->name : NULL;
    return call_read_since(call, &plan->since, error);
}

void report_show(struct call *call)
{
    int64_t now = clock_now();
    struct report_plan plan = {
        .ruleset = &call->config->ruleset, .since = now - USUAL_SPAN, .now = now};
    struct error error;
    if (!read_plan(call, &plan, &error)) {
        call_refuse(call, 400, "%s", error.text);
    } else {
        struct report_reading *reading = ARENA_NEW(call->arena, struct report_reading);
        *reading = (struct report_reading){call, report_new(plan), now, NULL};
        struct report_reading **place = &call->admin->reports;
        while (*place)
            place = &(*place)->next;
        *place = reading;
        if (call->admin->reports == reading)
            read_entries(reading, 0);
    }
}
