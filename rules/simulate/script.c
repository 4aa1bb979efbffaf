/* Reading a rule test. A misspelt key would make a test that checks nothing, so all are errors. */
#include "script.h"

#include <string.h>

#include "tfbell/base/json.h"
#include "tfbell/base/timestamp.h"
#include "tfbell/rules/match.h"
#include "tfbell/rules/transcript.h"

#define MAX_TIMES 10000

#define EVENT_TEXT(field)                                                                 \
    {                                                                                     \
        OPTION(#field, STRING, struct tf_event, field), .help = "The event's " #field "." \
    }
#define COUNT(key, index)                                                                         \
    {                                                                                             \
        .name = (key), .type = OPTION_INT, .offset = (index) * sizeof(int64_t), .max = INT32_MAX, \
        .help = "That count."                                                                     \
    }

static const struct option_spec resource_options[] = {
    {OPTION("address", STRING, struct resource, address),
     .flags = OPTION_REQUIRED | OPTION_SHORTHAND, .help = "Such as aws_iam_role.ci."},
    {OPTION("type", STRING, struct resource, type), .help = "By default, what the address says."},
    {OPTION("action", STRING, struct resource, action), .preset = "update",
     .help = "What an apply would do."},
    {OPTION("attributes", STRINGS, struct resource, attributes),
     .help = "The names of those that differ."},
    {0},
};

static bool read_resources(struct option_reader *reader, const struct node *node, void *field)
{
    static const struct option_spec entry = {
        .name = "resources", .type = OPTION_SECTION, .section = resource_options};
    struct resources *resources = field;
    bool ok = true;
    for (size_t i = 0; i < node_length(node); i++) {
        struct resource *resource = ARRAY_ADD(reader->arena, resources);
        ok &= option_read_value(reader, node_item(node, i), &entry, resource);
        const char *own = transcript_without_modules(resource->address);
        if (own && !resource->type)
            resource->type = arena_strndup(reader->arena, own, strcspn(own, "."));
    }
    return ok;
}

static bool read_time(struct option_reader *reader, const struct node *node, void *field)
{
    const char *text = option_read_text(reader, node, "time");
    return text && (timestamp_parse(text, field) ||
                    diagnose(reader->diagnostics, node->at,
                             "\"time\" is a time such as 2025-01-06T09:00:00+01:00"));
}

static const struct option_spec count_options[] = {
    COUNT("add", COUNT_ADD),
    COUNT("change", COUNT_CHANGE),
    COUNT("destroy", COUNT_DESTROY),
    COUNT("drifted", COUNT_DRIFTED),
    COUNT("checks_failed", COUNT_CHECKS_FAILED),
    {0},
};

static const struct option_spec event_options[] = {
    {OPTION("kind", WORD, struct tf_event, kind), .words = kind_names, .flags = OPTION_REQUIRED,
     .help = "Such as run.failed."},
    {OPTION("severity", WORD, struct tf_event, severity), .words = severity_names,
     .help = "By default, the kind's."},
    EVENT_TEXT(id),
    EVENT_TEXT(source),
    EVENT_TEXT(trigger),
    EVENT_TEXT(status),
    EVENT_TEXT(organization),
    EVENT_TEXT(project),
    EVENT_TEXT(workspace),
    {OPTION("team", STRING, struct tf_event, team), .help = "Short for the tag team:NAME."},
    EVENT_TEXT(run_id),
    EVENT_TEXT(phase),
    EVENT_TEXT(actor),
    EVENT_TEXT(title),
    EVENT_TEXT(message),
    EVENT_TEXT(url),
    {OPTION("time", CUSTOM, struct tf_event, time), .read = read_time,
     .schema = "{\"type\":\"string\"}", .help = "When it happened, if before it arrives."},
    {OPTION("tags", STRINGS, struct tf_event, tags),
     .help = "The workspace's tags; key:value for a pair."},
    {OPTION("labels", PAIRS, struct tf_event, labels), .help = "Labels from the source."},
    {OPTION("counts", SECTION, struct tf_event, counts), .section = count_options,
     .help = "The plan's or the assessment's counts."},
    {OPTION("resources", CUSTOM, struct tf_event, resources), .read = read_resources,
     .section = resource_options, .flags = OPTION_LIST,
     .help = "Addresses, or maps of address, type, action and attributes."},
    {0},
};

static bool check_source(struct option_reader *reader, const struct node *node, const char *name)
{
    const struct strings *sources = &((const struct rule_test_setup *)reader->scope)->sources;
    return !name || sources->count == 0 || strings_contain(sources, name) ||
           diagnose_unknown(reader->diagnostics, node_get(node, "source")->at, "source", name,
                            sources->items, sources->count);
}

static bool tag_with_team(struct option_reader *reader, const struct node *node,
                          struct tf_event *event)
{
    const struct rule_test_setup *setup = reader->scope;
    if (!event->team)
        return true;
    strings_add(reader->arena, &event->tags,
                arena_printf(reader->arena, TEAM_TAG "%s", event->team));
    return teams_find(&setup->ruleset->teams, event->team) ||
           diagnose(reader->diagnostics, node_get(node, "team")->at, "unknown team \"%s\"",
                    event->team);
}

static bool read_event(struct option_reader *reader, const struct node *node, void *field)
{
    struct tf_event *event = ARENA_NEW(reader->arena, struct tf_event);
    *event = tf_event_of(KIND_OTHER);
    *(const struct tf_event **)field = event;
    bool ok = options_read(reader, node, event_options, event);
    if (!node_get(node, "severity"))
        event->severity = kind_severity(event->kind);
    ok &= tag_with_team(reader, node, event);
    return check_source(reader, node, event->source) && ok;
}

static bool read_moment(struct option_reader *reader, const struct node *node, void *field)
{
    struct moment *moment = field;
    const char *text = option_read_text(reader, node, "at");
    if (!text)
        return false;
    moment->kind = duration_parse(text, &moment->time)    ? MOMENT_SINCE_START
                   : timestamp_parse(text, &moment->time) ? MOMENT_ABSOLUTE
                                                          : MOMENT_UNSET;
    return moment->kind != MOMENT_UNSET ||
           diagnose(reader->diagnostics, node->at,
                    "\"at\" is the time since the test began, such as 31m, or a time with its "
                    "zone, such as 2025-01-06T09:00:00+01:00");
}

static void write_node(struct buffer *out, const char *key, const struct node *node)
{
    if (node->type == NODE_SCALAR) {
        json_put_string(out, key, node->is_null ? NULL : node->text);
        return;
    }
    bool is_map = node->type == NODE_MAP;
    json_open(out, key, is_map ? '{' : '[');
    for (size_t i = 0; i < node->count; i++)
        write_node(out, is_map ? node->keys[i]->text : NULL, node->values[i]);
    json_close(out, is_map ? '}' : ']');
}

/* A silence keeps its match as JSON, and knows none of the rule file's windows. */
static bool read_conditions(struct option_reader *reader, const struct node *node, void *field)
{
    reader->vocabulary = &((const struct rule_test_setup *)reader->scope)->ruleset->vocabulary;
    if (!match_read(reader, node))
        return false;
    struct buffer json = {0};
    write_node(&json, NULL, node);
    *(const char **)field = buffer_finish(&json, reader->arena);
    return true;
}

static const struct option_spec silence_options[] = {
    {OPTION("match", CUSTOM, struct planned_silence, conditions), .read = read_conditions,
     .schema = MATCH_SCHEMA, .flags = OPTION_REQUIRED, .help = "What it holds back."},
    {OPTION("for", DURATION, struct planned_silence, span), .min = 1, .flags = OPTION_REQUIRED,
     .help = "How long it lasts."},
    {0},
};

#define ANSWER_OPTIONS(usual, note_key)                                                           \
    {OPTION("problem", STRING, struct planned_answer, problem),                                   \
     .flags = OPTION_REQUIRED | OPTION_SHORTHAND,                                                 \
     .help = "A workspace, or the key of one problem."},                                          \
        {OPTION("for", DURATION, struct planned_answer, span), .min = 1, .preset = (usual),       \
         .help = "How long it lasts."},                                                           \
        {OPTION(note_key, STRING, struct planned_answer, note), .help = "What the person says."}, \
    {                                                                                             \
        OPTION("undo", BOOL, struct planned_answer, undo), .help = "Takes it back instead."       \
    }

static const struct option_spec ack_options[] = {ANSWER_OPTIONS("1d", "note"), {0}};

static const struct option_spec accept_options[] = {
    ANSWER_OPTIONS("30d", "reason"),
    {OPTION("resources", STRINGS, struct planned_answer, resources),
     .help = "Their addresses; by default, all."},
    {0},
};

/* Gives the name under which the destination's messages are queued, or NULL once the fault is
 * reported. A test sees all destinations, and in a team's file `chat` is that team's. */
static const char *read_destination(struct option_reader *reader, const struct node *node)
{
    const struct rule_test_setup *setup = reader->scope;
    const char *team = setup->team ? setup->team->name : NULL;
    const char *name = option_read_text(reader, node, "destination");
    if (name && (team || !ruleset_target(setup->ruleset, name)))
        name = ruleset_resolve_name(reader, setup->ruleset, setup->team, name, node->at);
    const struct target *target = name ? ruleset_target_for(setup->ruleset, name, team) : NULL;
    if (name && !target && team)
        diagnose(reader->diagnostics, node->at, "\"%s\" is off for team \"%s\"", name, team);
    else if (name && !target)
        diagnose(reader->diagnostics, node->at,
                 "each team has its own \"%s\"; say whose, as in \"" TARGET_OF_TEAM "\"", name,
                 name, setup->ruleset->teams.count ? setup->ruleset->teams.items[0].name : "web");
    return target ? target->name : NULL;
}

static bool read_destinations(struct option_reader *reader, const struct node *node, void *field)
{
    node = node_split(reader->arena, node);
    bool ok = true;
    for (size_t i = 0; i < node_length(node); i++) {
        const char *name = read_destination(reader, node_item(node, i));
        ok &= name != NULL;
        if (name)
            strings_add_once(reader->arena, field, name);
    }
    return ok;
}

#define DESTINATIONS(field)                            \
    OPTION(#field, CUSTOM, struct expectation, field), \
        .read = read_destinations,                     \
        .schema = "{\"type\":[\"array\",\"string\"],\"items\":{\"type\":\"string\"}}"

static const struct option_spec expectation_options[] = {
    {DESTINATIONS(to),
     .help = "All the destinations for which something was queued since the step before."},
    {DESTINATIONS(opens), .help = "All of those that were told that a problem is open."},
    {DESTINATIONS(resolves), .help = "All of those that were told that a problem is over."},
    {OPTION("messages", PAIRS, struct expectation, messages),
     .help = "How many were queued for these destinations."},
    {OPTION("severity", WORD, struct expectation, severity), .words = severity_names,
     .help = "The event's severity after the rules."},
    {OPTION("labels", PAIRS, struct expectation, labels),
     .help = "Labels that the event has after the rules."},
    {OPTION("team", STRING, struct expectation, team), .help = "The event's team, or none."},
    {OPTION("open", INT, struct expectation, open), .max = INT32_MAX,
     .help = "How many problems are open."},
    {0},
};

static bool read_expectation(struct option_reader *reader, const struct node *node, void *field)
{
    struct expectation *expect = field;
    bool ok = options_read(reader, node, expectation_options, expect);
    const struct node *messages = node_get(node, "messages");
    for (size_t i = 0; ok && i < expect->messages.count; i++)
        ok = (expect->messages.items[i].name = read_destination(reader, messages->keys[i])) != NULL;
    for (size_t i = 0; ok && i < node->count; i++)
        if (node->values[i]->is_null)
            ok = diagnose(reader->diagnostics, node->keys[i]->at,
                          "\"%s\" expects nothing; for no destination, write `to: []`",
                          node->keys[i]->text);
    expect->node = node;
    return ok &&
           (node->count > 0 || diagnose(reader->diagnostics, node->at, "\"expect\" is empty"));
}

/* A test with one step has that step's keys as its own. */
#define STEP_OPTIONS(owner, in)                                                                  \
    {OPTION("at", CUSTOM, owner, in moment), .read = read_moment,                                \
     .schema = "{\"type\":[\"string\",\"integer\"]}",                                            \
     .help = "The time since the test began, or a time with its zone."},                         \
        {OPTION("silence", SECTION, owner, in silence), .section = silence_options,              \
         .help = "A silence that begins, before the step's event."},                             \
        {OPTION("event", CUSTOM, owner, in event), .read = read_event, .section = event_options, \
         .help = "An event that arrives."},                                                      \
        {OPTION("payload", STRING, owner, in payload),                                           \
         .help = "A file that arrives, in place of an event."},                                  \
        {OPTION("source", STRING, owner, in source),                                             \
         .help = "Where it arrives; by default, at the first source."},                          \
        {OPTION("times", INT, owner, in times), .min = 1, .max = MAX_TIMES, .preset = "1",       \
         .help = "So many such events; {n} in the workspace or run_id numbers them."},           \
        {OPTION("ack", SECTION, owner, in ack), .section = ack_options,                          \
         .help = "A problem that is acknowledged, after the step's event."},                     \
        {OPTION("accept", SECTION, owner, in accept), .section = accept_options,                 \
         .help = "Drift that is accepted, after the step's event."},                             \
        {OPTION("resolve", STRING, owner, in resolve),                                           \
         .help = "A workspace whose problems are resolved by hand, or the key of one problem."}, \
    {                                                                                            \
        OPTION("expect", CUSTOM, owner, in expect), .read = read_expectation,                    \
                                                    .section = expectation_options,              \
                                                    .help = "What must be so afterwards."        \
    }

static const struct option_spec step_options[] = {STEP_OPTIONS(struct test_step, ), {0}};

static bool check_step(struct option_reader *reader, const struct node *node,
                       struct test_step *step)
{
    step->at = node->at;
    if (step->event && step->payload)
        return diagnose(reader->diagnostics, node->at,
                        "give an \"event\" or a \"payload\", not both");
    return check_source(reader, node, step->source);
}

static bool read_steps(struct option_reader *reader, const struct node *node, void *field)
{
    struct steps *steps = field;
    bool ok = true;
    for (size_t i = 0; i < node_length(node); i++) {
        struct test_step *step = ARRAY_ADD(reader->arena, steps);
        ok &= options_read(reader, node_item(node, i), step_options, step) &&
              check_step(reader, node_item(node, i), step);
    }
    return ok;
}

const struct option_spec rule_test_options[] = {
    {OPTION("name", STRING, struct script, name), .help = "What the test shows."},
    STEP_OPTIONS(struct script, only.), // NOLINT(bugprone-macro-parentheses)
    {OPTION("steps", CUSTOM, struct script, steps), .read = read_steps, .section = step_options,
     .flags = OPTION_LIST, .help = "Several steps, in place of the keys of one."},
    {0},
};

bool script_read(struct option_reader *reader, const struct node *node, struct script *script)
{
    if (!options_read(reader, node, rule_test_options, script) ||
        !check_step(reader, node, &script->only))
        return false;
    const struct test_step *only = &script->only;
    if (script->steps.count == 0)
        *ARRAY_ADD(reader->arena, &script->steps) = *only;
    else if (only->event || only->payload || only->silence.conditions || only->resolve ||
             only->ack.problem || only->accept.problem || only->expect.node ||
             only->moment.kind != MOMENT_UNSET)
        return diagnose(reader->diagnostics, node->at,
                        "a test with \"steps\" has its events, times and expectations in them");

    bool expects = false, arrives = false;
    for (size_t i = 0; i < script->steps.count; i++) {
        expects |= script->steps.items[i].expect.node != NULL;
        arrives |= script->steps.items[i].event || script->steps.items[i].payload;
    }
    if (!arrives)
        return diagnose(reader->diagnostics, node->at,
                        "this test has no \"event\" and no \"payload\"");
    return expects || diagnose(reader->diagnostics, node->at,
                               "this test has no \"expect\", so it cannot fail");
}
