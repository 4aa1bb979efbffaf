/* The record of what people have said about one subject's problems. */
#include "tfbell/rules/answer.h"

/* An emptied record stays this long, so that no older copy of it is restored in its place. */
#define AFTERLIFE (7 * DAY)

static const char *record_key(struct arena *arena, const struct subject *subject)
{
    return arena_printf(arena, ANSWERS_PREFIX "%s", subject->key);
}

static struct statement read_statement(const cJSON *json)
{
    return (struct statement){text_or(json_string(json, "by"), ANSWER_USUAL_ACTOR),
                              json_string(json, "note"), json_int(json, "start", 0),
                              json_int(json, "end", 0)};
}

static struct acknowledgement read_acknowledgement(struct arena *arena, const cJSON *json)
{
    struct acknowledgement ack = {
        .said = read_statement(json),
        .problem = text_or(json_string(json, "problem"), ""),
        .since = json_int(json, "since", 0),
        .revision = json_int(json, "revision", 0),
        .rules = json_strings(arena, json, "rules"),
        .addresses = json_strings(arena, json, "addresses"),
        .drifted = json_int(json, "drifted", COUNT_UNKNOWN),
    };
    severity_from_name(json_string(json, "severity"), &ack.severity);
    return ack;
}

/* What cannot be read is not accepted, and so alerts. */
struct answers *answers_decode(struct arena *arena, const char *record)
{
    const cJSON *json = json_parse_stored(arena, record), *item;
    struct answers *answers = ARENA_NEW(arena, struct answers);
    answers->spoken = json_int(json, "spoken", 0);
    answers->wake = json_int(json, "wake", 0);

    const cJSON *acknowledgements = json_array(json, "acknowledgements");
    cJSON_ArrayForEach (item, acknowledgements)
        *ARRAY_ADD(arena, &answers->acknowledgements) = read_acknowledgement(arena, item);

    struct error ignored;
    answers->drift = tf_event_of(KIND_OTHER);
    if (!tf_event_read(arena, json_get(json, "drift"), &answers->drift, &ignored))
        return answers;
    const cJSON *acceptances = json_array(json, "acceptances");
    cJSON_ArrayForEach (item, acceptances) {
        struct tf_event holder = tf_event_of(KIND_OTHER);
        if (tf_event_read(arena, item, &holder, &ignored))
            *ARRAY_ADD(arena, &answers->acceptances) =
                (struct acceptance){read_statement(item), holder.resources};
    }
    return answers;
}

struct answers *answers_load(struct ledger *ledger, struct subject *subject)
{
    if (!subject->answers)
        subject->answers =
            answers_decode(ledger->arena, ledger_get(ledger, record_key(ledger->arena, subject)));
    return subject->answers;
}

static void open_statement(struct buffer *out, const struct statement *said)
{
    json_open(out, NULL, '{');
    json_put_string(out, "by", said->by);
    json_put_optional(out, "note", said->note);
    json_put_int(out, "start", said->start);
    json_put_int(out, "end", said->end);
}

static void write_acknowledgement(struct buffer *out, const struct acknowledgement *ack)
{
    open_statement(out, &ack->said);
    json_put_string(out, "problem", ack->problem);
    json_put_int(out, "since", ack->since);
    json_put_int(out, "revision", ack->revision);
    json_put_string(out, "severity", severity_names[ack->severity]);
    json_put_strings(out, "rules", &ack->rules);
    json_put_strings(out, "addresses", &ack->addresses);
    json_put_int(out, "drifted", ack->drifted);
    json_close(out, '}');
}

void answers_save(struct ledger *ledger, const struct subject *subject)
{
    const struct answers *answers = subject->answers;
    int64_t last_end = ledger->now;
    struct buffer out = {0};
    json_open(&out, NULL, '{');
    json_put_int(&out, "spoken", answers->spoken);
    json_put_int(&out, "wake", answers->wake);

    json_open(&out, "acknowledgements", '[');
    for (size_t i = 0; i < answers->acknowledgements.count; i++) {
        const struct acknowledgement *ack = &answers->acknowledgements.items[i];
        if (ack->said.end <= ledger->now)
            continue;
        write_acknowledgement(&out, ack);
        last_end = ack->said.end > last_end ? ack->said.end : last_end;
    }
    json_close(&out, ']');

    json_open(&out, "acceptances", '[');
    for (size_t i = 0; i < answers->acceptances.count; i++) {
        open_statement(&out, &answers->acceptances.items[i].said);
        resources_write_stored(&out, &answers->acceptances.items[i].resources);
        json_close(&out, '}');
    }
    json_close(&out, ']');
    if (answers->acceptances.count)
        tf_event_write_brief(&out, "drift", &answers->drift);
    json_close(&out, '}');

    ledger_put(ledger, record_key(ledger->arena, subject), buffer_finish(&out, ledger->arena),
               answers->acceptances.count ? 0 : last_end - ledger->now + AFTERLIFE);
}

struct acknowledgement *answers_acknowledgement(const struct answers *answers,
                                                const struct problem *problem, int64_t now)
{
    for (size_t i = 0; answers && problem && i < answers->acknowledgements.count; i++) {
        struct acknowledgement *ack = &answers->acknowledgements.items[i];
        if (ack->said.end > now && ack->since == problem->since &&
            text_equal(ack->problem, problem->key))
            return ack;
    }
    return NULL;
}

const char *statement_words(struct arena *arena, const struct statement *said)
{
    struct time_text end = timestamp_format(said->end);
    return arena_printf(arena, "by %s until %.10s %.5s UTC", said->by, end.text, end.text + 11);
}
