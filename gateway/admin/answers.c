/* Acknowledging and accepting, taking either back, and listing them. */
#include "answers.h"

#include "routes.h"
#include "subjects.h"
#include "tfbell/gateway/clock.h"

struct answering {
    struct call *call;
    answer_action *action;
    struct answer answer;
    enum answer_result result;
    struct error error;
    bool is_allowed, is_of_storm;
};

static void put_statement(struct buffer *out, const struct statement *said, const char *note)
{
    json_put_string(out, "by", said->by);
    json_put_string(out, note, said->note);
    json_put_time(out, "start", said->start);
    json_put_time(out, "end", said->end);
}

static void put_place(struct buffer *out, const char *key, const struct tf_event *event)
{
    json_put_string(out, "problem", key);
    json_put_string(out, "organization", event->organization);
    json_put_string(out, "workspace", event->workspace);
    json_put_string(out, "team", event->team);
}

static void open_resource(struct buffer *out, const struct resource *resource, int64_t since)
{
    json_open(out, NULL, '{');
    json_put_string(out, "address", resource->address);
    json_put_strings(out, "attributes", &resource->attributes);
    json_put_time(out, "since", since);
}

static void write_acknowledgement(struct buffer *out, const struct problem *problem,
                                  const struct acknowledgement *ack)
{
    json_open(out, NULL, '{');
    put_place(out, problem->key, &problem->event);
    put_statement(out, &ack->said, "note");
    json_close(out, '}');
}

static void write_acceptance(struct call *call, const struct subject *subject,
                             const struct acceptance *acceptance)
{
    struct buffer *out = &call->out;
    json_open(out, NULL, '{');
    put_place(out, arena_printf(call->arena, "%s:drift", subject->key), &subject->answers->drift);
    put_statement(out, &acceptance->said, "reason");
    json_open(out, "resources", '[');
    for (size_t i = 0; i < acceptance->resources.count; i++) {
        open_resource(out, &acceptance->resources.items[i], acceptance->resources.items[i].since);
        json_close(out, '}');
    }
    json_close(out, ']');
    json_close(out, '}');
}

void answers_write_of_problem(struct call *call, const struct subject *subject,
                              const struct problem *problem)
{
    struct buffer *out = &call->out;
    const struct acknowledgement *ack =
        answers_acknowledgement(subject->answers, problem, clock_now());
    if (ack) {
        json_open(out, "acknowledged", '{');
        put_statement(out, &ack->said, "note");
        json_close(out, '}');
    } else {
        json_put_string(out, "acknowledged", NULL);
    }
    json_open(out, "resources", '[');
    for (size_t i = 0; problem->type == PROBLEM_DRIFT && i < problem->event.resources.count; i++) {
        const struct resource *resource = &problem->event.resources.items[i];
        open_resource(out, resource, problem_drifted_since(problem, resource));
        json_close(out, '}');
    }
    json_close(out, ']');
}

/* ---- Listing. Each function gives how many items it wrote. */

typedef size_t answers_writer(struct call *call, const struct subject *subject);

static size_t write_acknowledgements(struct call *call, const struct subject *subject)
{
    size_t count = 0;
    for (size_t i = 0; i < subject->problems.count; i++) {
        const struct problem *problem = &subject->problems.items[i];
        const struct acknowledgement *ack =
            answers_acknowledgement(subject->answers, problem, clock_now());
        if (!ack || !filter_takes(&call->filter, &problem->event))
            continue;
        write_acknowledgement(&call->out, problem, ack);
        count++;
    }
    return count;
}

static size_t write_acceptances(struct call *call, const struct subject *subject)
{
    size_t count = 0;
    for (size_t i = 0; i < subject->answers->acceptances.count; i++) {
        const struct acceptance *acceptance = &subject->answers->acceptances.items[i];
        if (acceptance->said.end <= clock_now() ||
            !filter_takes(&call->filter, &subject->answers->drift))
            continue;
        write_acceptance(call, subject, acceptance);
        count++;
    }
    return count;
}

struct answer_listing {
    struct call *call;
    answers_writer *write;
};

static void on_subjects(const struct store_reply *reply, const struct subject_page *page,
                        void *context)
{
    const struct answer_listing *listing = context;
    struct call *call = listing->call;
    if (call_failed(call, reply))
        return;
    call_open_list(call);
    size_t done = 0;
    for (size_t written = 0;
         done < page->subjects.count && written < call->limit && !call_is_full(call); done++)
        written += listing->write(call, &page->subjects.items[done]);
    call_answer_list(call,
                     done < page->subjects.count ? page->subjects.items[done - 1].key : page->next);
}

static void list(struct call *call, answers_writer *write)
{
    struct answer_listing *listing = ARENA_NEW(call->arena, struct answer_listing);
    *listing = (struct answer_listing){call, write};
    subjects_read(call->admin, SUBJECTS_ANSWERED, call->cursor, call->limit + 1, on_subjects,
                  listing);
}

void answers_list_acknowledgements(struct call *call)
{
    list(call, write_acknowledgements);
}

void answers_list_acceptances(struct call *call)
{
    list(call, write_acceptances);
}

/* ---- Acting. */

bool answers_read_request(struct call *call, struct answer *answer)
{
    const char *since = call_parameter(call, "since"), *revision = call_parameter(call, "revision");
    *answer = (struct answer){.problem = call->operand, .actor = call_actor(call)};
    if (since && !timestamp_parse(since, &answer->since))
        call_refuse(call, 400, "\"since\" must be the time that the problem has in the list");
    else if (revision && (!call_parse_number(revision, &answer->revision) || !answer->revision))
        call_refuse(call, 400, "\"revision\" must be the number that the problem has in the list");
    else
        return true;
    return false;
}

/* Drift that is accepted whole is no open problem, and is still its team's. */
bool answers_are_allowed(const struct call *call, struct ledger *ledger)
{
    if (!call->filter.own)
        return true;
    struct subject *subject =
        subject_load(ledger, problem_subject_key(ledger->arena, call->operand));
    const struct problem *problem = subject_problem(subject, call->operand);
    return filter_allows(&call->filter,
                         problem ? &problem->event : &answers_load(ledger, subject)->drift);
}

/* The answer depends on the key alone, so that it tells nothing of other teams' problems. */
void answers_forbid(struct call *call)
{
    if (text_ends_with(call->operand, ":storm"))
        call_refuse(call, 403,
                    "a team can act on its own members of a shared storm, not on the whole");
    else
        call_refuse(call, 404, "no open problem has that key");
}

bool answers_refuse(struct call *call, enum answer_result result, const struct error *error)
{
    static const int statuses[] = {
        [ANSWER_ABSENT] = 404, [ANSWER_STALE] = 409, [ANSWER_REFUSED] = 400};
    if (statuses[result])
        call_refuse(call, statuses[result], "%s", error->text);
    return statuses[result] != 0;
}

/* The answer is written here, while the ledger that it comes from lasts. */
static void act(struct ledger *ledger, struct store_commit *commit, void *context)
{
    (void)commit;
    struct answering *answering = context;
    struct call *call = answering->call;
    answering->result = ANSWER_DONE; /* an earlier run of this step may have left another */
    answering->is_allowed = answers_are_allowed(call, ledger);
    if (!answering->is_allowed)
        return;
    answering->result = answering->action(ledger, &answering->answer, &answering->error);
    buffer_truncate(&call->out, 0);
    if (answering->result >= ANSWER_ABSENT)
        return;

    const struct subject *subject =
        subject_load(ledger, problem_subject_key(ledger->arena, call->operand));
    const struct answers *answers = subject->answers;
    const struct problem *problem = subject_problem(subject, call->operand);
    answering->is_of_storm = problem && problem->type == PROBLEM_STORM;
    if (problem && answering->action == answer_acknowledge)
        write_acknowledgement(&call->out, problem,
                              answers_acknowledgement(answers, problem, ledger->now));
    else if (answering->action == answer_accept)
        write_acceptance(call, subject,
                         &answers->acceptances.items[answers->acceptances.count - 1]);
}

static void on_acted(const struct store_reply *reply, void *context)
{
    const struct answering *answering = context;
    struct call *call = answering->call;
    if (call_failed(call, reply) || answers_refuse(call, answering->result, &answering->error))
        return;
    if (!answering->is_allowed) {
        answers_forbid(call);
        return;
    }
    /* Its members may be waiting for the end that it had before. */
    if (answering->is_of_storm)
        pipeline_review(call->admin->pipeline);
    if (call->out.length > 0)
        call_answer(call);
    else
        call_confirm(call, "removed", call->operand);
}

static void start(struct call *call, answer_action *action,
                  bool (*read)(struct call *, struct answer *, struct error *))
{
    struct answering *answering = ARENA_NEW(call->arena, struct answering);
    *answering = (struct answering){.call = call, .action = action};
    if (!answers_read_request(call, &answering->answer))
        return;
    if (read && !read(call, &answering->answer, &answering->error))
        call_refuse(call, 400, "%s", answering->error.text);
    else
        db_transact(pipeline_db(call->admin->pipeline), act, on_acted, answering);
}

/* Reads "for", the text under the key `note`, and "resources" if that is allowed. */
static bool read_body(struct call *call, const char *note, bool takes_resources,
                      struct answer *answer, struct error *error)
{
    const struct http_request *request = call->request;
    if (request->body_length == 0)
        return true;
    const cJSON *json = json_parse(call->arena, request->body, request->body_length, error), *item;
    if (!cJSON_IsObject(json))
        return json && error_set(error, "the body must be an object");
    cJSON_ArrayForEach (item, json)
        if (!text_equal(item->string, "for") && !text_equal(item->string, note) &&
            !(takes_resources && text_equal(item->string, "resources")))
            return error_set(error, "unknown key \"%s\"; this takes %sfor and %s",
                             text_shorten(call->arena, item->string, CALL_MAX_NAME_SHOWN),
                             takes_resources ? "resources, " : "", note);

    if (json_get(json, "for") && !call_read_span(json, &answer->span, error))
        return false;
    if (json_get(json, note) && !cJSON_IsString(json_get(json, note)))
        return error_set(error, "\"%s\" must be text", note);
    answer->note = text_or(text_one_line(call->arena, json_string(json, note)), NULL);

    /* A list that is empty, or was misread so, would accept everything. */
    const cJSON *resources = json_get(json, "resources");
    answer->addresses = json_strings(call->arena, json, "resources");
    return !resources ||
           (cJSON_IsArray(resources) && answer->addresses.count > 0 &&
            answer->addresses.count == (size_t)cJSON_GetArraySize(resources)) ||
           error_set(error, "\"resources\" must be a list of addresses; leave it out for all");
}

static bool read_acknowledgement(struct call *call, struct answer *answer, struct error *error)
{
    answer->span = ANSWER_USUAL_ACK;
    return read_body(call, "note", false, answer, error);
}

static bool read_acceptance(struct call *call, struct answer *answer, struct error *error)
{
    return read_body(call, "reason", true, answer, error) &&
           (answer->span ||
            error_set(error, "\"for\" is missing: say how long, such as \"30d\"")) &&
           (answer->note || error_set(error, "\"reason\" is missing: say why the drift may stay"));
}

static bool read_resource(struct call *call, struct answer *answer, struct error *error)
{
    (void)error;
    if (call_parameter(call, "resource"))
        strings_add(call->arena, &answer->addresses, call_parameter(call, "resource"));
    return true;
}

void answers_acknowledge(struct call *call)
{
    start(call, answer_acknowledge, read_acknowledgement);
}

void answers_unacknowledge(struct call *call)
{
    start(call, answer_unacknowledge, NULL);
}

void answers_accept(struct call *call)
{
    start(call, answer_accept, read_acceptance);
}

void answers_unaccept(struct call *call)
{
    start(call, answer_unaccept, read_resource);
}
