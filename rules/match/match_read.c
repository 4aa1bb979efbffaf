/* Reads `match`, `unless` and silences. Kinds and severities are few, so their patterns are tried
 * here, once, and become sets of bits; that also finds the patterns that can match nothing. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "slips.h"

_Static_assert(KIND_COUNT <= 64, "a set of kinds must fit in a uint64_t");
#define BIT(index) (UINT64_C(1) << (index))
/* How much of a list of patterns an explanation repeats. */
#define WANTED_MAX 200

/* Has explanations read: FIELD "value" HOLDS WANTED. */
static void word_condition(struct condition *condition, const char *field, const char *holds,
                           const char *fails, const char *wanted)
{
    bool found = field_find(field, FIELD_IN_TEMPLATE, &condition->field);

    CHECK(found);
    condition->key = field;
    condition->holds = holds;
    condition->fails = fails;
    condition->wanted = wanted;
}

static bool read_drift(struct option_reader *reader, const struct node *node,
                       struct condition *condition)
{
    static const struct option_spec option = {.name = "drift", .type = OPTION_BOOL};
    bool drift = false;

    if (!option_read_value(reader, node, &option, &drift))
        return false;
    condition->type = CONDITION_KINDS;
    condition->allowed = drift ? BIT(KIND_DRIFT_DETECTED) : ~BIT(KIND_DRIFT_DETECTED);
    word_condition(condition, "kind", drift ? "is" : "is not", drift ? "is not" : "is", "drift");
    return true;
}

static bool read_min_severity(struct option_reader *reader, const struct node *node,
                              struct condition *condition)
{
    static const struct option_spec option = {
        .name = "min_severity", .type = OPTION_WORD, .words = severity_names};
    enum severity least = SEVERITY_INFO;

    if (!option_read_value(reader, node, &option, &least))
        return false;
    condition->type = CONDITION_SEVERITIES;
    condition->allowed = UINT64_MAX << least;
    word_condition(condition, "severity", "is at least", "is below", severity_names[least]);
    return true;
}

static bool read_min_destroy(struct option_reader *reader, const struct node *node,
                             struct condition *condition)
{
    static const struct option_spec option = {
        .name = "min_destroy", .type = OPTION_INT, .max = INT32_MAX};
    if (!option_read_value(reader, node, &option, &condition->least))
        return false;
    condition->type = CONDITION_MIN_DESTROY;
    word_condition(condition, "counts.destroy", "reaches", "does not reach",
                   arena_printf(reader->arena, "min_destroy %" PRId64, condition->least));
    return true;
}

static bool read_min_count(struct option_reader *reader, const struct node *node,
                           struct condition *condition)
{
    static const struct option_spec option = {
        .name = "min_count", .type = OPTION_INT, .min = 1, .max = INT32_MAX};
    condition->type = CONDITION_MIN_COUNT;
    condition->key = "min_count";
    return option_read_value(reader, node, &option, &condition->least);
}

static bool read_min_cost(struct option_reader *reader, const struct node *node,
                          struct condition *condition)
{
    const char *text = option_read_text(reader, node, "min_cost");
    if (!text)
        return false;
    text += *text == '$';
    char *end;
    double dollars = strtod(text, &end);
    if (!*text || *end || text[strspn(text, "0123456789.")] || dollars > INT32_MAX)
        return diagnose(reader->diagnostics, node->at,
                        "\"min_cost\" must be dollars a month, such as 1500 or 12.50");
    condition->type = CONDITION_MIN_COST;
    condition->least = (int64_t)(dollars * 100 + 0.5);
    word_condition(condition, "labels." LABEL_COST_CHANGE, "reaches", "does not reach",
                   arena_printf(reader->arena, "min_cost %s", text));
    return true;
}

static bool read_window(struct option_reader *reader, const struct node *node,
                        struct condition *condition)
{
    const struct window *window = window_read_name(reader, node, "window");

    if (!window)
        return false;
    condition->type = CONDITION_WINDOW;
    condition->window = *window;
    return true;
}

/* The conditions that are not patterns on a field. Those that are come from field.c. */
static const struct {
    const char *key;
    bool (*read)(struct option_reader *, const struct node *, struct condition *);
    const char *schema;
} others[] = {
    {"drift", read_drift, "{\"type\":[\"boolean\",\"string\"]}"},
    {"min_severity", read_min_severity,
     "{\"anyOf\":[{\"enum\":[\"info\",\"warning\",\"error\",\"critical\"]},"
     "{\"type\":\"string\",\"pattern\":\"^([iI][nN][fF][oO]|[wW][aA][rR][nN][iI][nN][gG]|"
     "[eE][rR][rR][oO][rR]|[cC][rR][iI][tT][iI][cC][aA][lL])$\"}]}"},
    {"min_destroy", read_min_destroy, "{\"type\":[\"integer\",\"string\"],\"minimum\":0}"},
    {"min_count", read_min_count, "{\"type\":[\"integer\",\"string\"],\"minimum\":1}"},
    {"min_cost", read_min_cost, "{\"type\":[\"number\",\"string\"],\"minimum\":0}"},
    {"window", read_window, "{\"type\":\"string\"}"},
};

/* Turns the condition's patterns into the set of the `names` that they match. */
static bool collect_names(struct option_reader *reader, struct condition *condition,
                          enum condition_type type, const char *const *names, size_t count)
{
    bool ok = true;

    condition->type = type;
    for (size_t i = 0; i < condition->patterns.list.count; i++) {
        const struct written_pattern *written = &condition->patterns.list.items[i];
        uint64_t matched = 0;
        for (size_t name = 0; name < count; name++) {
            if (pattern_test(written->pattern, names[name]) != MATCH_NO)
                matched |= BIT(name);
        }
        condition->allowed |= matched;
        if (matched)
            continue;

        const char *nearest = text_nearest(written->text, names, count);
        if (nearest)
            ok = diagnose(reader->diagnostics, written->at,
                          "\"%s\" matches no %s; did you mean \"%s\"?", written->text,
                          condition->key, nearest);
        else
            ok = diagnose(reader->diagnostics, written->at, "\"%s\" matches no %s; %s",
                          written->text, condition->key,
                          type == CONDITION_KINDS
                              ? "kinds look like run.failed, drift.detected or agent.*"
                              : "there are info, warning, error and critical");
    }
    return ok;
}

static bool read_patterns(struct option_reader *reader, const struct node *node,
                          struct condition *condition)
{
    struct buffer wanted = {0};
    bool ok = patterns_read(reader, node, condition->key, &condition->patterns);

    for (size_t i = 0; i < condition->patterns.list.count; i++)
        buffer_printf(&wanted, "%s%s", i ? " or " : "", condition->patterns.list.items[i].text);
    condition->wanted =
        text_shorten(reader->arena, buffer_finish(&wanted, reader->arena), WANTED_MAX);
    condition->holds = "matches";
    condition->fails = "does not match";

    if (text_equal(condition->key, "kind"))
        ok &= collect_names(reader, condition, CONDITION_KINDS, kind_names, KIND_COUNT);
    if (text_equal(condition->key, "severity"))
        ok &= collect_names(reader, condition, CONDITION_SEVERITIES, severity_names,
                            SEVERITY_CRITICAL + 1);
    return ok;
}

static bool refuse_key(struct option_reader *reader, const struct node *key)
{
    struct strings known = {0};

    if (text_equal(key->text, "labels"))
        return diagnose(reader->diagnostics, key->at,
                        "unknown key \"labels\"; name the label, as in \"labels.pool\"");
    field_candidates(reader->arena, key->text, FIELD_IN_MATCH, &known);
    for (size_t i = 0; i < COUNT_OF(others); i++)
        strings_add(reader->arena, &known, others[i].key);
    return diagnose_unknown(reader->diagnostics, key->at, "key", key->text, known.items,
                            known.count);
}

static bool read_condition(struct option_reader *reader, const struct node *key,
                           const struct node *value, struct condition *condition)
{
    for (size_t i = 0; i < COUNT_OF(others); i++)
        if (text_equal(key->text, others[i].key))
            return others[i].read(reader, value, condition);

    condition->key = arena_strdup(reader->arena, key->text);
    if (!field_find(condition->key, FIELD_IN_MATCH, &condition->field))
        return refuse_key(reader, key);
    return read_patterns(reader, value, condition);
}

static uint64_t allowed_by(const struct clause *clause, enum condition_type type)
{
    uint64_t allowed = UINT64_MAX;

    for (size_t i = 0; i < clause->count; i++) {
        if (clause->conditions[i].type == type)
            allowed &= clause->conditions[i].allowed;
    }
    return allowed;
}

static bool read_clause(struct option_reader *reader, const struct node *map, struct clause *clause)
{
    if (map->faulty)
        return false;
    if (map->type != NODE_MAP || map->count == 0)
        return diagnose(reader->diagnostics, map->at,
                        "%s; write conditions such as {kind: run.failed}, or leave it out",
                        map->is_null || (map->type != NODE_SCALAR && map->count == 0)
                            ? "this match is empty"
                            : "a match is a map, or a list of maps");

    bool ok = true;
    clause->count = map->count;
    clause->conditions = arena_alloc(reader->arena, map->count * sizeof(*clause->conditions));
    for (size_t i = 0; i < map->count; i++)
        ok &= read_condition(reader, map->keys[i], map->values[i], &clause->conditions[i]);
    slips_in_clause(reader, map, clause);

    if (ok && !allowed_by(clause, CONDITION_KINDS))
        diagnose_warning(reader->diagnostics, map->at,
                         "this can never hold: \"kind\" and \"drift\" contradict each other");
    if (ok && !allowed_by(clause, CONDITION_SEVERITIES))
        diagnose_warning(
            reader->diagnostics, map->at,
            "this can never hold: \"severity\" and \"min_severity\" contradict each other");
    return ok;
}

const struct match *match_read(struct option_reader *reader, const struct node *node)
{
    struct match *match = ARENA_NEW(reader->arena, struct match);
    bool is_list = node->type == NODE_LIST && node->count > 0;
    bool ok = true;

    match->count = is_list ? node->count : 1;
    match->clauses = arena_alloc(reader->arena, match->count * sizeof(*match->clauses));
    for (size_t i = 0; i < match->count; i++)
        ok &= read_clause(reader, is_list ? node->values[i] : node, &match->clauses[i]);
    return ok ? match : NULL;
}

bool match_takes_kind(const struct match *match, enum kind kind)
{
    for (size_t i = 0; i < match->count; i++)
        if (allowed_by(&match->clauses[i], CONDITION_KINDS) & BIT(kind))
            return true;
    return false;
}

bool match_has(const struct match *match, const char *key)
{
    for (size_t i = 0; match && i < match->count; i++)
        for (size_t j = 0; j < match->clauses[i].count; j++)
            if (text_equal(match->clauses[i].conditions[j].key, key))
                return true;
    return false;
}

bool match_counts(const struct match *match)
{
    return match_has(match, "min_count");
}

bool match_takes_only_storms(const struct match *match)
{
    uint64_t kinds = 0;

    for (size_t i = 0; i < match->count; i++) {
        const struct clause *clause = &match->clauses[i];
        kinds |= allowed_by(clause, CONDITION_KINDS);
        for (size_t j = 0; j < clause->count; j++)
            if (text_equal(clause->conditions[j].key, "source") &&
                patterns_test(&clause->conditions[j].patterns, OWN_SOURCE) == MATCH_NO)
                return false;
    }
    return kinds && !(kinds & ~(BIT(KIND_STORM_STARTED) | BIT(KIND_STORM_ENDED)));
}

void match_write_schema(struct arena *arena, struct buffer *out, const char *key)
{
    struct strings fields = {0};

    field_candidates(arena, "", FIELD_IN_MATCH, &fields);
    json_open(out, key, '{');
    json_put_string(out, "type", "object");
    json_put_int(out, "minProperties", 1);
    json_put_bool(out, "additionalProperties", false);
    json_open(out, "properties", '{');
    for (size_t i = 0; i < fields.count; i++)
        if (!strchr(fields.items[i], '.'))
            json_put_raw(out, fields.items[i], PATTERNS_SCHEMA);
    for (size_t i = 0; i < COUNT_OF(others); i++)
        json_put_raw(out, others[i].key, others[i].schema);
    json_close(out, '}');
    json_put_raw(out, "patternProperties",
                 "{\"^<<$\":{},\"^(tag|labels)[.].\":" PATTERNS_SCHEMA "}");
    json_close(out, '}');
}
