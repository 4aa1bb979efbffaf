/* A subject as JSON. A replica of release 0.1.0 writes back only the members that it knows, so
 * `timers`, `held` and `silenced` are still written, and stand in for `owed` if that is gone. */
#include "tfbell/rules/problem.h"

#include <string.h>

#include "lifecycle.h"
#include "reports.h"
#include "tfbell/base/timestamp.h"

#define MAX_SPARES 5

static struct tf_event read_event(struct arena *arena, const cJSON *json)
{
    /* Half an event still lets its problem be resolved, so damage is no reason to stop. */
    struct tf_event event = tf_event_of(KIND_OTHER);
    struct error error;
    if (!tf_event_read(arena, json, &event, &error))
        pairs_set(arena, &event.labels, LABEL_DAMAGED, arena_strdup(arena, error.text));
    return event;
}

static struct obligation *add_obligation(struct arena *arena, struct problem *problem,
                                         struct obligation obligation)
{
    struct obligation *added = ARENA_NEW(arena, struct obligation);
    *added = obligation;
    obligations_add(arena, &problem->owed, added);
    return added;
}

static struct spare *read_spares(struct arena *arena, const cJSON *json,
                                 const struct tf_events *causes)
{
    struct spare *first = NULL, **link = &first;
    const cJSON *spares = json_array(json, "spares"), *item;
    cJSON_ArrayForEach (item, spares) {
        size_t cause = (size_t)json_int(item, "cause", -1);
        if (cause >= causes->count)
            continue;
        *link = ARENA_NEW(arena, struct spare);
        **link = (struct spare){&causes->items[cause], json_int(item, "since", 0),
                                json_int(item, "due", 0), NULL};
        link = &(*link)->next;
    }
    return first;
}

static void read_owed(struct arena *arena, const cJSON *json, struct problem *problem)
{
    struct tf_events causes = {0};
    const cJSON *stored = json_array(json, "causes"), *owed = json_array(json, "owed"), *item;
    cJSON_ArrayForEach (item, stored)
        *ARRAY_ADD(arena, &causes) = read_event(arena, item);
    cJSON_ArrayForEach (item, owed) {
        size_t cause = (size_t)json_int(item, "cause", -1);
        const char *held = json_string(item, "held");
        bool reached = json_bool(item, "reached", true);
        enum severity severity = reached ? problem->severity : SEVERITY_INFO;
        severity_from_name(json_string(item, "severity"), &severity);
        add_obligation(arena, problem,
                       (struct obligation){
                           .rule = text_or(json_string(item, "rule"), ""),
                           .destination = json_string(item, "to"),
                           .cause = cause < causes.count ? &causes.items[cause] : NULL,
                           .spares = read_spares(arena, item, &causes),
                           .owes = json_bool(item, "owes", false),
                           .reached = reached,
                           .acknowledged = json_bool(item, "acknowledged", false),
                           .storm = json_string(item, "storm"),
                           .severity = severity,
                           .waits_since = json_int(item, "waits_since", 0),
                           .since = json_int(item, "since", problem->changed),
                           .fired = json_int(item, "fired", 0),
                           .after = json_int(item, "after", 0),
                           .timed = json_bool(item, "timed", false),
                           .held = !held ? HANDLING_QUEUED
                                   : text_equal(held, handling_names[HANDLING_SILENCED])
                                       ? HANDLING_SILENCED
                                       : HANDLING_HELD,
                           .until = json_int(item, "until", NEVER),
                       });
    }
}

/* These name no destination, so the next review passes them on to the rules that match. */
static void read_old_waits(struct arena *arena, const cJSON *json, struct problem *problem)
{
    struct obligation blank = {.rule = "", .since = problem->changed, .until = problem->wake};
    const cJSON *timers = json_object(json, "timers"), *item;
    cJSON_ArrayForEach (item, timers) {
        struct obligation *timer = add_obligation(arena, problem, blank);
        timer->rule = item->string;
        timer->since = json_int(item, "start", 0);
        timer->fired = json_int(item, "fired", 0);
        timer->timed = true;
    }
    struct strings held = json_strings(arena, json, "held");
    if (json_bool(json, "silenced", false))
        strings_add(arena, &held, "");
    for (size_t i = 0; i < held.count; i++) {
        struct obligation *waiting = problem_obligation(problem, held.items[i], NULL);
        waiting = waiting ? waiting : add_obligation(arena, problem, blank);
        waiting->rule = held.items[i];
        waiting->owes = true;
        waiting->held = *held.items[i] ? HANDLING_HELD : HANDLING_SILENCED;
    }
}

static struct pairs read_pairs(struct arena *arena, const cJSON *json, const char *name)
{
    struct pairs pairs = {0};
    const cJSON *object = json_object(json, name), *item;
    cJSON_ArrayForEach (item, object)
        pairs_set(arena, &pairs, item->string, cJSON_GetStringValue(item));
    return pairs;
}

static bool is_first_report(const struct problem *problem)
{
    return problem->revision <= 1 && problem->seen == problem->changed &&
           problem->since == problem->event.time;
}

static void read_reports(struct arena *arena, const cJSON *json, struct problem *problem)
{
    struct reports *reports = &problem->reports;
    const cJSON *times = json_array(json, "reports"), *item;
    cJSON_ArrayForEach (item, times)
        *ARRAY_ADD(arena, &reports->times) = (int64_t)item->valuedouble;
    reports->earlier = json_int(json, "earlier_reports", 0);
    if (times)
        return;
    *ARRAY_ADD(arena, &reports->times) = problem->event.time;
    /* Release 0.1.0 counts only changes, which each failed run is, but a repeat is not. */
    if (!is_first_report(problem))
        reports->earlier =
            problem->type != PROBLEM_NONE && problem_types[problem->type].change == CHANGE_ALWAYS
                ? problem->revision - 1
                : COUNT_UNKNOWN;
}

static void read_problem(struct arena *arena, const cJSON *json, struct problem *problem)
{
    problem->event = read_event(arena, json_get(json, "event"));
    problem->type = lifecycle_opens(problem->event.kind);
    problem->key = text_or(problem->event.problem, "");
    severity_from_name(json_string(json, "severity"), &problem->severity);
    problem->since = json_int(json, "since", 0);
    problem->revision = json_int(json, "revision", 0);
    problem->changed = json_int(json, "changed", 0);
    problem->seen = json_int(json, "seen", problem->changed);
    problem->reasons = json_strings(arena, json, "reasons");
    problem->storms = read_pairs(arena, json, "storms");
    problem->wake = json_int(json, "wake", NEVER);

    const cJSON *told = json_object(json, "told"), *item;
    cJSON_ArrayForEach (item, told)
        *ARRAY_ADD(arena, &problem->told) = (struct told){
            .destination = item->string,
            .time = json_int(item, "time", 0),
            .revision = json_int(item, "revision", 0),
            .directly = json_bool(item, "directly", true),
            .spooled = json_bool(item, "spooled", false),
            .digest = json_string(item, "digest"),
        };
    if (json_array(json, "owed"))
        read_owed(arena, json, problem);
    else
        read_old_waits(arena, json, problem);
    read_reports(arena, json, problem);
    reports_number(arena, problem);
}

static void read_storm(struct arena *arena, const cJSON *json, struct storm *storm)
{
    storm->name = json_string(json, "name");
    storm->joined = json_int(json, "joined", 0);
    storm->total = json_int(json, "total", 0);
    storm->open = json_int(json, "open", 0);
    storm->update_at = json_int(json, "update_at", 0);
    storm->update_pause = json_int(json, "update_pause", 0);
    storm->unlisted = storm->name && !json_bool(json, "listed", false);

    const cJSON *sent = json_array(json, "sent"), *members = json_array(json, "members"), *item;
    const cJSON *counted = json_array(json, "counted"), *which = counted ? counted->child : NULL;
    cJSON_ArrayForEach (item, sent) {
        *ARRAY_ADD(arena, &storm->sent) = (struct counted){
            (int64_t)item->valuedouble, json_string(which, "problem"), json_int(which, "since", 0)};
        which = which ? which->next : NULL;
    }
    cJSON_ArrayForEach (item, members)
        *ARRAY_ADD(arena, &storm->members) = read_event(arena, item);
}

static void read_times(const cJSON *json, int64_t *times)
{
    for (size_t type = 0; json && type < PROBLEM_TYPES; type++)
        times[type] = json_int(json, problem_types[type].name, 0);
}

static void read_said(struct arena *arena, const cJSON *list, struct subject *subject)
{
    const cJSON *item;
    cJSON_ArrayForEach (item, list)
        *ARRAY_ADD(arena, &subject->said) = (struct said){
            .problem = text_or(json_string(item, "problem"), ""),
            .destination = text_or(json_string(item, "to"), ""),
            .opened = {json_int(item, "opened_from", 0), json_int(item, "opened_until", 0)},
            .closed = {json_int(item, "closed_from", 0), json_int(item, "closed_until", 0)},
            .awaited = json_int(item, "awaited", 0),
            .astray = json_bool(item, "astray", false),
            .noted = json_int(item, "noted", 0),
        };
}

struct subject *subject_decode(struct arena *arena, const char *key, const char *record)
{
    const cJSON *json = json_parse_stored(arena, record);
    struct subject *subject = ARENA_NEW(arena, struct subject);
    subject->key = key;
    subject->runs = json_string(json, "runs");
    subject->wake = json_int(json, "wake", 0);
    read_storm(arena, json_object(json, "storm"), &subject->storm);
    read_times(json_object(json, "closed"), subject->closed);
    subject->closers = read_pairs(arena, json, "closers");
    subject->normal = read_pairs(arena, json, "normal");
    read_times(json_object(json, "ended"), subject->ended);
    read_said(arena, json_array(json, "said"), subject);
    subject->stormed = read_pairs(arena, json, "stormed");
    subject->last_anonymous = json_string(json, "last_anonymous");
    subject->anonymous_count = json_int(json, "anonymous_count", 0);
    subject->workspace_id = json_string(json, "workspace_id");
    subject->renamed = json_bool(json, "renamed", false);
    subject->formerly = json_strings(arena, json, "formerly");

    const cJSON *problems = json_array(json, "problems"), *item;
    cJSON_ArrayForEach (item, problems) {
        struct problem problem = {0};
        read_problem(arena, item, &problem);
        if (problem.type != PROBLEM_NONE)
            *ARRAY_ADD(arena, &subject->problems) = problem;
        else
            subject->damage = text_or(pairs_get(&problem.event.labels, LABEL_DAMAGED),
                                      "its event opens no problem");
    }
    subject->indexed = subject->problems.count > 0;
    return subject;
}

static void put_nonzero(struct buffer *out, const char *key, int64_t value)
{
    if (value)
        json_put_int(out, key, value);
}

static void put_flag(struct buffer *out, const char *key, bool value, bool usual)
{
    if (value != usual)
        json_put_bool(out, key, value);
}

static void put_pairs(struct buffer *out, const char *key, const struct pairs *pairs)
{
    if (pairs->count == 0)
        return;
    json_open(out, key, '{');
    for (size_t i = 0; i < pairs->count; i++)
        json_put_string(out, pairs->items[i].name, pairs->items[i].value);
    json_close(out, '}');
}

static void write_told(struct buffer *out, const struct problem *problem)
{
    json_open(out, "told", '{');
    for (size_t i = 0; i < problem->told.count; i++) {
        const struct told *told = &problem->told.items[i];
        json_open(out, told->destination, '{');
        json_put_int(out, "time", told->time);
        json_put_int(out, "revision", told->revision);
        put_flag(out, "directly", told->directly, true);
        put_flag(out, "spooled", told->spooled, false);
        json_put_optional(out, "digest", told->digest);
        json_close(out, '}');
    }
    json_close(out, '}');
}

static void write_cause(struct arena *arena, struct buffer *out, const struct tf_event *cause,
                        struct causes *causes)
{
    json_put_int(out, "cause", (int64_t)causes_add_once(arena, causes, cause));
}

static void write_spares(struct arena *arena, struct buffer *out, const struct spare *spare,
                         struct causes *causes)
{
    json_open(out, "spares", '[');
    for (int i = 0; spare && i < MAX_SPARES; i++, spare = spare->next) {
        json_open(out, NULL, '{');
        write_cause(arena, out, spare->cause, causes);
        put_nonzero(out, "since", spare->since);
        put_nonzero(out, "due", spare->due);
        json_close(out, '}');
    }
    json_close(out, ']');
}

static void write_obligation(struct arena *arena, struct buffer *out, const struct problem *problem,
                             const struct obligation *obligation, struct causes *causes)
{
    json_open(out, NULL, '{');
    json_put_string(out, "rule", obligation->rule);
    json_put_optional(out, "to", obligation->destination);
    if (obligation->cause)
        write_cause(arena, out, obligation->cause, causes);
    if (obligation->spares)
        write_spares(arena, out, obligation->spares, causes);
    put_flag(out, "owes", obligation->owes, false);
    put_flag(out, "reached", obligation->reached, true);
    put_flag(out, "acknowledged", obligation->acknowledged, false);
    json_put_optional(out, "storm", obligation->storm);
    if (obligation->reached && obligation->severity != problem->severity)
        json_put_string(out, "severity", severity_names[obligation->severity]);
    put_nonzero(out, "waits_since", obligation->waits_since);
    if (obligation->since != problem->changed)
        json_put_int(out, "since", obligation->since);
    put_nonzero(out, "fired", obligation->fired);
    put_nonzero(out, "after", obligation->after);
    put_flag(out, "timed", obligation->timed, false);
    if (obligation->held != HANDLING_QUEUED)
        json_put_string(out, "held", handling_names[obligation->held]);
    if (obligation->until != NEVER)
        json_put_int(out, "until", obligation->until);
    json_close(out, '}');
}

static void write_owed(struct arena *arena, struct buffer *out, const struct problem *problem)
{
    struct causes causes = {0};
    json_open(out, "owed", '[');
    for (size_t i = 0; i < problem->owed.count; i++)
        write_obligation(arena, out, problem, problem->owed.items[i], &causes);
    json_close(out, ']');
    if (causes.count == 0)
        return;
    json_open(out, "causes", '[');
    for (size_t i = 0; i < causes.count; i++)
        tf_event_write_brief(out, NULL, causes.items[i]);
    json_close(out, ']');
}

static void write_old_waits(struct buffer *out, struct waits waits)
{
    if (waits.timers.count) {
        json_open(out, "timers", '{');
        for (size_t i = 0; i < waits.timers.count; i++) {
            json_open(out, waits.timers.items[i]->rule, '{');
            json_put_int(out, "start", waits.timers.items[i]->since);
            json_put_int(out, "fired", waits.timers.items[i]->fired);
            json_close(out, '}');
        }
        json_close(out, '}');
    }
    if (waits.held.count)
        json_put_strings(out, "held", &waits.held);
    put_flag(out, "silenced", waits.silenced, false);
}

static void write_reports(struct buffer *out, const struct problem *problem)
{
    const struct reports *reports = &problem->reports;
    if (is_first_report(problem) && reports->times.count <= 1)
        return;
    json_open(out, "reports", '[');
    for (size_t i = 0; i < reports->times.count; i++)
        json_put_int(out, NULL, reports->times.items[i]);
    json_close(out, ']');
    put_nonzero(out, "earlier_reports", reports->earlier);
}

static void write_problem(struct arena *arena, struct buffer *out, const struct problem *problem)
{
    json_open(out, NULL, '{');
    tf_event_write_brief(out, "event", &problem->event);
    json_put_string(out, "severity", severity_names[problem->severity]);
    json_put_int(out, "since", problem->since);
    json_put_int(out, "revision", problem->revision);
    json_put_int(out, "changed", problem->changed);
    if (problem->seen != problem->changed)
        json_put_int(out, "seen", problem->seen);
    if (problem->reasons.count)
        json_put_strings(out, "reasons", &problem->reasons);
    write_reports(out, problem);
    write_told(out, problem);
    write_owed(arena, out, problem);
    write_old_waits(out, problem_waits(arena, problem));
    put_pairs(out, "storms", &problem->storms);
    if (problem->wake != NEVER)
        json_put_int(out, "wake", problem->wake);
    json_close(out, '}');
}

/* An entry for each time in `sent`, where release 0.1.0 expects bare numbers. */
static void write_counted(struct buffer *out, const struct storm *storm)
{
    json_open(out, "counted", '[');
    for (size_t i = 0; i < storm->sent.count; i++) {
        json_open(out, NULL, '{');
        json_put_optional(out, "problem", storm->sent.items[i].problem);
        put_nonzero(out, "since", storm->sent.items[i].since);
        json_close(out, '}');
    }
    json_close(out, ']');
}

static void write_storm(struct buffer *out, const struct storm *storm)
{
    json_open(out, "storm", '{');
    json_put_optional(out, "name", storm->name);
    json_put_int(out, "joined", storm->joined);
    json_put_int(out, "total", storm->total);
    json_put_int(out, "open", storm->open);
    put_nonzero(out, "update_at", storm->update_at);
    put_nonzero(out, "update_pause", storm->update_pause);
    if (storm->name && !storm->unlisted)
        json_put_bool(out, "listed", true);
    json_open(out, "sent", '[');
    for (size_t i = 0; i < storm->sent.count; i++)
        json_put_int(out, NULL, storm->sent.items[i].time);
    json_close(out, ']');
    if (storm->sent.count > 0 && storm->sent.items[storm->sent.count - 1].problem)
        write_counted(out, storm);
    json_open(out, "members", '[');
    for (size_t i = 0; i < storm->members.count; i++)
        tf_event_write_brief(out, NULL, &storm->members.items[i]);
    json_close(out, ']');
    json_close(out, '}');
}

static void write_times(struct buffer *out, const char *key, const int64_t *times)
{
    json_open(out, key, '{');
    for (size_t type = 0; type < PROBLEM_TYPES; type++)
        put_nonzero(out, problem_types[type].name, times[type]);
    json_close(out, '}');
}

static void write_said(struct buffer *out, const struct subject *subject)
{
    json_open(out, "said", '[');
    for (size_t i = 0; i < subject->said.count; i++) {
        const struct said *said = &subject->said.items[i];
        json_open(out, NULL, '{');
        json_put_string(out, "problem", said->problem);
        json_put_string(out, "to", said->destination);
        put_nonzero(out, "opened_from", said->opened.from);
        put_nonzero(out, "opened_until", said->opened.until);
        put_nonzero(out, "closed_from", said->closed.from);
        put_nonzero(out, "closed_until", said->closed.until);
        put_nonzero(out, "awaited", said->awaited);
        put_flag(out, "astray", said->astray, false);
        json_put_int(out, "noted", said->noted);
        json_close(out, '}');
    }
    json_close(out, ']');
}

const char *subject_encode(struct arena *arena, const struct subject *subject)
{
    struct buffer out = {0};
    json_open(&out, NULL, '{');
    json_open(&out, "problems", '[');
    for (size_t i = 0; i < subject->problems.count; i++)
        write_problem(arena, &out, &subject->problems.items[i]);
    json_close(&out, ']');
    write_times(&out, "closed", subject->closed);
    put_pairs(&out, "closers", &subject->closers);
    put_pairs(&out, "normal", &subject->normal);
    write_times(&out, "ended", subject->ended);
    json_put_optional(&out, "runs", subject->runs);
    if (subject->storm.sent.count || subject->storm.name)
        write_storm(&out, &subject->storm);
    put_pairs(&out, "stormed", &subject->stormed);
    if (subject->said.count)
        write_said(&out, subject);
    json_put_optional(&out, "last_anonymous", subject->last_anonymous);
    put_nonzero(&out, "anonymous_count", subject->anonymous_count);
    json_put_optional(&out, "workspace_id", subject->workspace_id);
    put_flag(&out, "renamed", subject->renamed, false);
    if (subject->formerly.count)
        json_put_strings(&out, "formerly", &subject->formerly);
    put_nonzero(&out, "wake", subject->wake);
    json_close(&out, '}');
    return buffer_finish(&out, arena);
}
