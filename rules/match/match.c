/* Tests an event against conditions, and says why in words. */
#include <inttypes.h>
#include <stdlib.h>

#include "condition.h"

/* How much of the event an explanation quotes. */
#define QUOTED_BYTES_MAX 80
#define QUOTED_VALUES_MAX 3

static enum match_result result_of(bool holds)
{
    return holds ? MATCH_YES : MATCH_NO;
}

/* Stops at the first value on which a pattern runs past its limits: there may be a thousand more
 * like it. */
static enum match_result test_patterns(const struct condition *condition,
                                       const struct tf_event *event)
{
    struct field_cursor cursor = {0};

    for (const char *value; (value = field_next(&condition->field, event, &cursor));) {
        enum match_result result = patterns_test(&condition->patterns, value);
        if (result != MATCH_NO)
            return result;
    }
    return MATCH_NO;
}

static enum match_result test_condition(const struct condition *condition,
                                        const struct tf_event *event, int64_t now)
{
    switch (condition->type) {
    case CONDITION_KINDS:
        return result_of(condition->allowed >> event->kind & 1);
    case CONDITION_SEVERITIES:
        return result_of(condition->allowed >> event->severity & 1);
    case CONDITION_MIN_DESTROY:
        return result_of(event->counts[COUNT_DESTROY] >= condition->least);
    case CONDITION_MIN_COUNT:
        return event->reports == COUNT_UNKNOWN ? MATCH_UNSURE
                                               : result_of(event->reports >= condition->least);
    case CONDITION_MIN_COST: {
        const char *dollars = pairs_get(&event->labels, LABEL_COST_CHANGE);
        return result_of(dollars && strtod(dollars, NULL) * 100 + 0.5 >= (double)condition->least);
    }
    case CONDITION_WINDOW:
        return result_of(window_is_open(window_for(&condition->window, event->team), now));
    default:
        return test_patterns(condition, event);
    }
}

static void add_all(struct buffer *why, const char *a, const char *b, const char *c)
{
    buffer_add(why, a);
    buffer_add(why, b);
    buffer_add(why, c);
}

static void add_quoted(struct buffer *why, const char *value)
{
    size_t length = text_fit(value, QUOTED_BYTES_MAX);

    buffer_add_char(why, '"');
    size_t start = why->length;
    buffer_add_bytes(why, value, length);
    for (size_t i = start; i < why->length; i++) {
        if ((unsigned char)why->data[i] < ' ' || why->data[i] == '\x7f')
            why->data[i] = ' ';
    }
    buffer_add(why, value[length] ? "…\"" : "\"");
}

static void explain_no_element(struct buffer *why, const struct condition *condition,
                               const struct tf_event *event)
{
    struct field_cursor cursor = {0};
    size_t total = 0;

    add_all(why, "no ", condition->key, " matches ");
    add_all(why, condition->wanted, " (the event has ", "");
    for (const char *value; (value = field_next(&condition->field, event, &cursor)); total++) {
        if (total >= QUOTED_VALUES_MAX)
            continue;
        buffer_add(why, total ? ", " : "");
        add_quoted(why, value);
    }
    if (total > QUOTED_VALUES_MAX)
        buffer_printf(why, " and %zu more", total - QUOTED_VALUES_MAX);
    buffer_add(why, total ? ")" : "none)");
}

/* Names the field's value that decided: of a list, the first that matched or may match. */
static void explain_field(struct buffer *why, const struct condition *condition,
                          const struct tf_event *event, enum match_result result)
{
    struct field_cursor cursor = {0};
    const char *value = field_next(&condition->field, event, &cursor);

    if (!value) {
        add_all(why, condition->key, " is unknown, so it ", condition->fails);
        add_all(why, " ", condition->wanted, "");
        return;
    }
    if (result != MATCH_NO && condition->type == CONDITION_PATTERNS) {
        for (const char *next; (next = field_next(&condition->field, event, &cursor)) &&
                               patterns_test(&condition->patterns, value) == MATCH_NO;)
            value = next;
    }
    add_all(why, condition->key, " ", "");
    add_quoted(why, value);
    if (result == MATCH_UNSURE) {
        add_all(why, " could not be tested, as ", condition->wanted, " ran past its limits");
    } else {
        add_all(why, " ", result == MATCH_YES ? condition->holds : condition->fails, " ");
        buffer_add(why, condition->wanted);
    }
}

static void explain_count(struct buffer *why, const struct condition *condition,
                          const struct tf_event *event, enum match_result result)
{
    if (event->reports > 0)
        buffer_printf(why, "it is report %" PRId64 " of its problem", event->reports);
    else
        buffer_add(why, event->reports ? "release 0.1.0 kept no count" : "it opens no problem");
    buffer_printf(why, ", so it %s min_count %" PRId64,
                  result == MATCH_YES  ? "reaches"
                  : result == MATCH_NO ? "does not reach"
                                       : "may reach",
                  condition->least);
}

static void explain(struct buffer *why, const struct condition *condition,
                    const struct tf_event *event, enum match_result result)
{
    if (condition->type == CONDITION_WINDOW)
        add_all(why, "window \"", condition->window.name,
                result == MATCH_YES ? "\" is open" : "\" is closed");
    else if (condition->type == CONDITION_MIN_COUNT)
        explain_count(why, condition, event, result);
    else if (result == MATCH_NO && field_is_list(&condition->field))
        explain_no_element(why, condition, event);
    else
        explain_field(why, condition, event, result);
}

static enum match_result test_clause(const struct clause *clause, const struct tf_event *event,
                                     int64_t now, struct buffer *why)
{
    const struct condition *unsure = NULL;

    for (size_t i = 0; i < clause->count; i++) {
        const struct condition *condition = &clause->conditions[i];
        enum match_result result = test_condition(condition, event, now);
        if (result == MATCH_NO) {
            if (why)
                explain(why, condition, event, result);
            return result;
        }
        if (result == MATCH_UNSURE)
            unsure = condition;
    }
    if (unsure) {
        if (why)
            explain(why, unsure, event, MATCH_UNSURE);
        return MATCH_UNSURE;
    }
    for (size_t i = 0; why && i < clause->count; i++) {
        buffer_add(why, i ? " and " : "");
        explain(why, &clause->conditions[i], event, MATCH_YES);
    }
    return MATCH_YES;
}

enum match_result match_test(const struct match *match, const struct tf_event *event, int64_t now,
                             struct buffer *why)
{
    if (match->count == 1)
        return test_clause(match->clauses, event, now, why);

    enum match_result best = MATCH_NO;
    for (size_t i = 0; i < match->count; i++) {
        enum match_result result = test_clause(&match->clauses[i], event, now, NULL);
        if (result == MATCH_YES)
            return why ? test_clause(&match->clauses[i], event, now, why) : result;
        if (result == MATCH_UNSURE)
            best = result;
    }
    for (size_t i = 0; why && i < match->count; i++) {
        buffer_add(why, i ? "; " : "");
        test_clause(&match->clauses[i], event, now, why);
    }
    return best;
}
