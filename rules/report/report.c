/* Everything is counted from the stored entries, so those of release 0.1.0 count too. Only numbers
 * and names are kept, never an event. */
#include "tfbell/rules/report.h"

#include <stdlib.h>
#include <string.h>

#include "rules/problem/lifecycle.h"
#include "rules/problem/rename.h"
#include "tfbell/base/timestamp.h"
#include "tfbell/rules/history.h"

#define MAX_GROUPS 2000
#define MAX_DAYS 366
#define NOISIEST 5

const char *const grouping_names[] = {"team", "project", "organization", "workspace", NULL};

struct counts {
    int64_t runs, failed, pages, messages;
};

struct durations {
    int64_t *items;
    size_t count, capacity;
};

struct group {
    const char *name;
    struct counts counts;
    int64_t open;
    struct durations to_acknowledge, to_fix, drift_ages;
    struct table workspaces, rules; /* messages by name, as an int64_t each */
};

/* A problem that is open at the entry in hand. */
struct opening {
    int64_t since;
    bool is_acknowledged;
    bool is_fault; /* an approval or a storm ends without anything being fixed */
};

struct report {
    struct report_plan plan;
    struct arena *arena;
    int64_t oldest; /* the time of the history's first entry, or 0 */
    ARRAY(struct group *) groups;
    struct table by_name, openings;
    struct table runs, failed_runs; /* sets */
    struct counts days[MAX_DAYS];   /* today first */
};

struct report *report_new(struct report_plan plan)
{
    struct arena *arena = arena_new();
    struct report *report = ARENA_NEW(arena, struct report);
    report->plan = plan;
    report->arena = arena;
    return report;
}

void report_free(struct report *report)
{
    for (size_t i = 0; i < report->groups.count; i++) {
        table_clear(&report->groups.items[i]->workspaces, NULL);
        table_clear(&report->groups.items[i]->rules, NULL);
    }
    table_clear(&report->by_name, NULL);
    table_clear(&report->openings, free);
    table_clear(&report->runs, NULL);
    table_clear(&report->failed_runs, NULL);
    arena_free(report->arena);
}

/* NULL if the report leaves the event out. */
static struct group *group_of(struct report *report, struct arena *scratch,
                              const struct tf_event *event)
{
    const struct report_plan *plan = &report->plan;
    const char *team = teams_of_stored(&plan->ruleset->teams, event);
    if (plan->team && !text_equal(team, plan->team))
        return NULL;
    const char *names[] = {team, event->project, event->organization,
                           event->workspace ? tf_event_place(scratch, event) : NULL};
    const char *name = text_or(names[plan->by], "(none)");
    if (report->groups.count >= MAX_GROUPS && !table_get(&report->by_name, name))
        name = "(others)";

    struct group *group = table_get(&report->by_name, name);
    if (!group) {
        group = ARENA_NEW(report->arena, struct group);
        group->name = arena_strdup(report->arena, name);
        table_put(&report->by_name, name, group);
        *ARRAY_ADD(report->arena, &report->groups) = group; // NOLINT(bugprone-sizeof-expression)
    }
    return group;
}

static void add_duration(struct report *report, struct durations *list, int64_t from, int64_t to)
{
    *ARRAY_ADD(report->arena, list) = to > from ? to - from : 0;
}

/* `group` is NULL if the entry counts for none. */
static void follow_problems(struct report *report, struct group *group,
                            const struct tf_event *event)
{
    bool is_fix = event->kind != KIND_PROBLEM_EXPIRED && event->kind != KIND_WORKSPACE_DELETED &&
                  !pairs_get(&event->labels, LABEL_ACCEPTED);
    for (size_t i = 0; i < event->resolves.count; i++) {
        struct opening *ended = table_remove(&report->openings, event->resolves.items[i]);
        if (group && ended && ended->is_fault && is_fix)
            add_duration(report, &group->to_fix, ended->since, event->time);
        free(ended);
    }
    if (!event->problem)
        return;

    struct opening *opening = table_get(&report->openings, event->problem);
    enum problem_type type = lifecycle_opens(event->kind);
    if (!opening && type != PROBLEM_NONE) {
        opening = xmalloc(sizeof *opening);
        *opening = (struct opening){.since = event->time,
                                    .is_fault = type != PROBLEM_APPROVAL && type != PROBLEM_STORM};
        table_put(&report->openings, event->problem, opening);
    } else if (opening && event->kind == KIND_PROBLEM_ACKNOWLEDGED && !opening->is_acknowledged) {
        opening->is_acknowledged = true;
        if (group)
            add_duration(report, &group->to_acknowledge, opening->since, event->time);
    }
}

static struct counts count_run(struct report *report, struct arena *scratch,
                               const struct tf_event *event)
{
    if (!kind_is_run(event->kind))
        return (struct counts){0};
    const char *run = arena_printf(
        scratch, "%s/%s %s", text_or(event->organization, ""), text_or(event->workspace, ""),
        event->run_id ? event->run_id : timestamp_format(event->time).text);
    return (struct counts){
        .runs = !table_put(&report->runs, run, report),
        .failed = event->kind == KIND_RUN_FAILED && !table_put(&report->failed_runs, run, report),
    };
}

static void count_noise(struct report *report, struct table *table, const char *name)
{
    if (!name)
        return;
    int64_t *count = table_get(table, name);
    if (!count)
        table_put(table, name, count = ARENA_NEW(report->arena, int64_t));
    ++*count;
}

static void count_messages(struct report *report, struct arena *scratch, struct group *group,
                           const cJSON *entry, const struct tf_event *event, struct counts *counts)
{
    const cJSON *deliveries = json_array(entry, "deliveries"), *delivery;
    cJSON_ArrayForEach (delivery, deliveries) {
        if (!text_equal(json_string(delivery, "handling"), handling_names[HANDLING_QUEUED]))
            continue;
        counts->messages++;
        counts->pages += history_is_page(report->plan.ruleset, delivery, event);
        count_noise(report, &group->rules, json_string(delivery, "rule"));
        count_noise(report, &group->workspaces,
                    event->workspace ? tf_event_place(scratch, event) : NULL);
    }
}

static void add_counts(struct counts *total, struct counts more)
{
    total->runs += more.runs;
    total->failed += more.failed;
    total->pages += more.pages;
    total->messages += more.messages;
}

/* A fallback or rejoin repeats an earlier entry. A withdrawal leaves its problem open, unless that
 * was under a workspace's former name. */
static bool may_open_or_close(const cJSON *entry, const struct tf_event *event)
{
    if (history_is_occasion(entry, OCCASION_WITHDRAWAL))
        return text_starts_with(event->message, RENAME_ENDING);
    return !history_is_occasion(entry, OCCASION_FALLBACK) &&
           !history_is_occasion(entry, OCCASION_REJOIN);
}

static void count_entry(struct report *report, struct arena *scratch, int64_t time,
                        const cJSON *entry)
{
    struct tf_event event = tf_event_of(KIND_OTHER);
    struct error ignored;
    if (!tf_event_read(scratch, json_get(entry, "event"), &event, &ignored) ||
        event.kind == KIND_SILENCE_ADDED || event.kind == KIND_SILENCE_REMOVED)
        return;
    struct group *group = time >= report->plan.since ? group_of(report, scratch, &event) : NULL;
    if (may_open_or_close(entry, &event))
        follow_problems(report, group, &event);
    if (!group || history_is_occasion(entry, OCCASION_ANSWER) ||
        history_is_occasion(entry, OCCASION_UPDATE))
        return;

    struct counts counts = {0};
    if (history_is_occasion(entry, OCCASION_EVENT))
        counts = count_run(report, scratch, &event);
    count_messages(report, scratch, group, entry, &event, &counts);
    add_counts(&group->counts, counts);
    int64_t days_ago = report->plan.now / DAY - time / DAY;
    if (days_ago >= 0 && days_ago < MAX_DAYS)
        add_counts(&report->days[days_ago], counts);
}

void report_add_entry(struct report *report, int64_t time, const char *entry)
{
    report->oldest = report->oldest ? report->oldest : time;
    /* Parsing is most of the cost, and most older entries have nothing to do with a problem. */
    if (time < report->plan.since && !strstr(entry, "\"problem\":") &&
        !strstr(entry, "\"resolves\":"))
        return;
    struct arena *scratch = arena_new();
    count_entry(report, scratch, time, json_parse_stored(scratch, entry));
    arena_free(scratch);
}

void report_add_open(struct report *report, const struct problem *problem)
{
    struct arena *scratch = arena_new();
    struct group *group = group_of(report, scratch, &problem->event);
    if (group)
        group->open++;
    if (group && problem->type == PROBLEM_DRIFT)
        add_duration(report, &group->drift_ages, problem->since, report->plan.now);
    arena_free(scratch);
}

static int compare_durations(const void *left, const void *right)
{
    int64_t a = *(const int64_t *)left, b = *(const int64_t *)right;
    return (a > b) - (a < b);
}

static void write_durations(struct buffer *out, const char *key, struct durations *list)
{
    size_t count = list->count;
    json_open(out, key, '{');
    json_put_int(out, "count", (int64_t)count);
    if (count > 0) {
        qsort(list->items, count, sizeof *list->items, compare_durations);
        json_put_int(out, "median_seconds",
                     (list->items[(count - 1) / 2] + list->items[count / 2]) / 2 / SECOND);
        json_put_int(out, "longest_seconds", list->items[count - 1] / SECOND);
    } else {
        json_put_string(out, "median_seconds", NULL);
        json_put_string(out, "longest_seconds", NULL);
    }
    json_close(out, '}');
}

struct noise {
    const char *name;
    int64_t messages;
};

/* Keeps the loudest in order, and in a tie by name. */
static void rank(const char *name, void *count, void *ranking)
{
    struct noise noise = {name, *(const int64_t *)count}, *place = ranking;
    for (size_t i = 0; i < NOISIEST && noise.name; i++, place++) {
        if (noise.messages > place->messages ||
            (noise.messages == place->messages && strcmp(noise.name, place->name) < 0)) {
            struct noise displaced = *place;
            *place = noise;
            noise = displaced;
        }
    }
}

static void write_noisiest(struct buffer *out, const char *key, const struct table *table)
{
    struct noise ranking[NOISIEST] = {{0}};
    table_each(table, rank, ranking);
    json_open(out, key, '[');
    for (size_t i = 0; i < NOISIEST && ranking[i].name; i++) {
        json_open(out, NULL, '{');
        json_put_string(out, "name", ranking[i].name);
        json_put_int(out, "messages", ranking[i].messages);
        json_close(out, '}');
    }
    json_close(out, ']');
}

static void put_counts(struct buffer *out, const struct counts *counts)
{
    json_put_int(out, "runs", counts->runs);
    json_put_int(out, "failed", counts->failed);
    json_put_int(out, "pages", counts->pages);
    json_put_int(out, "messages", counts->messages);
}

static void write_group(struct buffer *out, struct group *group)
{
    json_open(out, NULL, '{');
    json_put_string(out, "name", group->name);
    put_counts(out, &group->counts);
    json_put_int(out, "open", group->open);
    write_durations(out, "time_to_acknowledge", &group->to_acknowledge);
    write_durations(out, "time_to_fix", &group->to_fix);
    write_durations(out, "open_drift", &group->drift_ages);
    write_noisiest(out, "noisiest_workspaces", &group->workspaces);
    write_noisiest(out, "noisiest_rules", &group->rules);
    json_close(out, '}');
}

static int compare_groups(const void *left, const void *right)
{
    const struct group *a = *(struct group *const *)left, *b = *(struct group *const *)right;
    if (a->counts.pages != b->counts.pages)
        return a->counts.pages > b->counts.pages ? -1 : 1;
    if (a->counts.failed != b->counts.failed)
        return a->counts.failed > b->counts.failed ? -1 : 1;
    return strcmp(a->name, b->name);
}

void report_write(struct buffer *out, struct report *report)
{
    const struct report_plan *plan = &report->plan;
    json_open(out, NULL, '{');
    json_put_time(out, "since", plan->since);
    json_put_time(out, "until", plan->now);
    json_put_time(out, "history_since", report->oldest ? report->oldest : plan->now);
    json_put_string(out, "by", grouping_names[plan->by]);

    if (report->groups.count > 1)
        qsort(report->groups.items, report->groups.count, sizeof(struct group *), compare_groups);
    json_open(out, "groups", '[');
    for (size_t i = 0; i < report->groups.count; i++)
        write_group(out, report->groups.items[i]);
    json_close(out, ']');

    int64_t today = plan->now / DAY, first = today - plan->since / DAY;
    json_open(out, "days", '[');
    for (int64_t days_ago = first < MAX_DAYS ? first : MAX_DAYS - 1; days_ago >= 0; days_ago--) {
        json_open(out, NULL, '{');
        json_put_time(out, "start", (today - days_ago) * DAY);
        put_counts(out, &report->days[days_ago]);
        json_close(out, '}');
    }
    json_close(out, ']');
    json_close(out, '}');
}
