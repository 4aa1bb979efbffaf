/* One open problem, as the API shows it. */
#include "problem.h"

#include "answers.h"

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

void problem_write(struct call *call, const struct subject *subject, const struct problem *problem,
                   int64_t silenced_until)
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
