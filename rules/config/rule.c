/* The keys of a rule, and which of them make sense together. */
#include "rule.h"

#include <string.h>
#include <strings.h>

#include "rules/event/field.h"
#include "tfbell/rules/template.h"

#define RULE_NAME_MAX 200
#define STORM_COUNT_MAX 10000

#define TEXT_SCHEMA "{\"type\":[\"string\",\"number\"],\"minLength\":1}"
#define TEXTS_SCHEMA "{\"type\":[\"string\",\"array\"],\"minItems\":1,\"items\":" TEXT_SCHEMA "}"
#define LABELS_SCHEMA                                                                              \
    "{\"type\":\"object\",\"additionalProperties\":{\"type\":[\"string\",\"number\",\"boolean\"]}" \
    "}"

static const struct rule_scope *scope_of(const struct option_reader *reader)
{
    return reader->scope;
}

static const struct ruleset *ruleset_of(const struct option_reader *reader)
{
    return scope_of(reader)->ruleset;
}

/* A key whose value is `null` was left out. */
static const struct node *given(const struct node *rule, const char *key)
{
    const struct node *value = node_get(rule, key);

    return value && !value->is_null ? value : NULL;
}

/* These give a value's text, or NULL once the fault is reported. */
typedef const char *read_text_fn(struct option_reader *reader, const struct node *node);

static const char *read_filled(struct option_reader *reader, const struct node *node,
                               const char *key)
{
    const char *text = option_read_text(reader, node, key);

    if (!text || text[strspn(text, " \t\r\n")] != '\0')
        return arena_strdup(reader->arena, text);
    diagnose(reader->diagnostics, node->at, "\"%s\" is empty", key);
    return NULL;
}

static const char *read_template(struct option_reader *reader, const struct node *node,
                                 const char *key)
{
    const char *text = read_filled(reader, node, key);

    if (text && !rule_check_template(reader, node, text))
        return NULL;
    if (text && strstr(text, "${"))
        diagnose_warning(reader->diagnostics, node->at,
                         "${...} is not substituted inside rules, and stays as it is written");
    return text;
}

static bool read_list(struct option_reader *reader, const struct node *node, const char *key,
                      read_text_fn *read_item, struct strings *list)
{
    node = node_split(reader->arena, node);
    bool ok = node_length(node) > 0 || diagnose(reader->diagnostics, node->at,
                                                "\"%s\" is empty; fill it or leave it out", key);

    for (size_t i = 0; i < node_length(node); i++) {
        const char *text = read_item(reader, node_item(node, i));
        if (text)
            strings_add(reader->arena, list, text);
        else
            ok = false;
    }
    return ok;
}

static bool read_name(struct option_reader *reader, const struct node *node, void *field)
{
    const char **name = field;

    *name = text_one_line(reader->arena, read_filled(reader, node, "name"));
    if (*name && strlen(*name) > RULE_NAME_MAX)
        return diagnose(reader->diagnostics, node->at, "a rule's name may be at most %d bytes long",
                        RULE_NAME_MAX);
    return *name != NULL;
}

static bool read_match(struct option_reader *reader, const struct node *node, void *field)
{
    const struct match **match = field;

    *match = match_read(reader, node);
    return *match != NULL;
}

static bool read_set(struct option_reader *reader, const struct node *node, void *field)
{
    if (node->faulty)
        return false;
    if (node->type != NODE_MAP || node->count == 0)
        return diagnose(reader->diagnostics, node->at,
                        "\"set\" gives labels their values, as in {owner: \"{{tag.team}}\"}");

    struct pairs *labels = field;
    bool ok = true;
    for (size_t i = 0; i < node->count; i++) {
        const struct node *key = node->keys[i];
        const char *value = read_template(reader, node->values[i], key->text);
        if (!value)
            ok = false;
        else if (!*key->text || text_starts_with(key->text, "labels."))
            ok = diagnose(reader->diagnostics, key->at,
                          "the keys of \"set\" are bare names of labels, such as owner");
        else
            *ARRAY_ADD(reader->arena, labels) =
                (struct pair){arena_strdup(reader->arena, key->text), value};
    }
    return ok;
}

static bool pages(const struct target *target)
{
    return target->pages;
}

static bool pings_by_id(const struct target *target)
{
    return target->pings_by_id;
}

/* The first target that an entry of `to` may stand for, and that passes `test` if there is one. */
static const struct target *reachable_target(const struct ruleset *ruleset, const char *to,
                                             bool (*test)(const struct target *))
{
    const char *placeholder = strstr(to, "{{");

    if (!placeholder) {
        const struct target *target = ruleset_target(ruleset, to);
        target = target ? target : ruleset_team_target(ruleset, to);
        return target && (!test || test(target)) ? target : NULL;
    }
    for (size_t i = 0; i < ruleset->targets.count; i++) {
        const struct target *target = &ruleset->targets.items[i];
        if (strncmp(target->name, to, (size_t)(placeholder - to)) == 0 && !target->is_private &&
            (!test || test(target)))
            return target;
    }
    return NULL;
}

static const char *read_destination(struct option_reader *reader, const struct node *node)
{
    const char *to = read_template(reader, node, "to");
    if (!to)
        return NULL;

    const char *placeholder = strstr(to, "{{");
    if (!placeholder)
        return ruleset_resolve_name(reader, ruleset_of(reader), scope_of(reader)->team, to,
                                    node->at);
    if (scope_of(reader)->team)
        diagnose(reader->diagnostics, node->at,
                 "a team's file must write out each destination's name, without placeholders");
    else if (placeholder == to)
        diagnose(reader->diagnostics, node->at,
                 "\"%s\" needs a literal prefix, as in \"team-%s\", or an event could choose any "
                 "destination",
                 to, to);
    else if (reachable_target(ruleset_of(reader), to, NULL))
        return to;
    else
        diagnose(reader->diagnostics, node->at, "no destination's name starts with \"%.*s\"",
                 (int)(placeholder - to), to);
    return NULL;
}

static bool read_to(struct option_reader *reader, const struct node *node, void *field)
{
    return read_list(reader, node, "to", read_destination, field);
}

static bool read_wording(struct option_reader *reader, const struct node *node, void *field)
{
    return (*(const char **)field = read_template(reader, node, reader->key)) != NULL;
}

static bool read_runbook(struct option_reader *reader, const struct node *node, void *field)
{
    const char *url = text_one_line(reader->arena, read_template(reader, node, "runbook"));

    *(const char **)field = url;
    if (url && !text_is_web_url(url) && !text_starts_with(url, "{{"))
        return diagnose(reader->diagnostics, node->at,
                        "\"runbook\" is a link, and starts with https://; words go in \"note\"");
    return url != NULL;
}

static bool consists_of(const char *text, const char *characters)
{
    return *text && text[strspn(text, characters)] == '\0';
}

/* Slack's ids start with U or W for a user, and with S for a group. */
static const char *read_one_mention(struct option_reader *reader, const struct node *node)
{
    const char *text = text_one_line(reader->arena, read_filled(reader, node, "mention"));
    if (!text)
        return NULL;

    const char *bare = text + (text[0] == '@');
    if (strcasecmp(bare, "here") == 0)
        return "here";
    if (strcasecmp(bare, "channel") == 0)
        return "channel";
    if (consists_of(bare, CAPITALS DIGITS) && strchr("UWS", bare[0]) && bare[1])
        return bare;
    if (bare != text && consists_of(bare, LETTERS_AND_DIGITS "._-"))
        return text;
    diagnose(reader->diagnostics, node->at,
             "cannot mention \"%s\"; write here, channel, a Slack user or group id such as "
             "U012AB3CD or S012AB3CD, or for Mattermost \"@username\"",
             text);
    return NULL;
}

/* Reads the mentions that do not use `{{team...}}`; read_team_mentions reads those that do. */
static bool read_mention(struct option_reader *reader, const struct node *node, void *field)
{
    if (!team_is_used(node))
        return read_list(reader, node, "mention", read_one_mention, field);
    bool ok = true;
    for (size_t i = 0; i < node_length(node); i++)
        if (!team_is_used(node_item(node, i)))
            ok &= read_list(reader, node_item(node, i), "mention", read_one_mention, field);
    return ok;
}

static bool read_team_mentions(struct option_reader *reader, const struct node *node,
                               struct rule *rule)
{
    if (!team_is_used(node))
        return true;
    struct teams teams = rule_scope_teams(scope_of(reader));
    bool ok = teams_exist(reader, &teams, node);
    rule->team_mentions = arena_alloc(reader->arena, teams.count * sizeof *rule->team_mentions);
    for (size_t i = 0; i < teams.count; i++) {
        for (size_t j = 0; j < node_length(node); j++) {
            struct team_filling filling = {.reader = reader, .team = &teams.items[i]};
            const struct node *filled = team_fill(&filling, node_item(node, j));
            ok &= !filling.failed &&
                  (filling.off ||
                   read_list(reader, filled, "mention", read_one_mention, &rule->team_mentions[i]));
        }
    }
    return ok;
}

struct strings rule_mentions(const struct ruleset *ruleset, const struct rule *rule,
                             const char *team)
{
    const struct team *owner = rule->team_mentions ? teams_find(&ruleset->teams, team) : NULL;
    return owner ? rule->team_mentions[rule->team ? 0 : owner - ruleset->teams.items]
                 : rule->mentions;
}

static bool read_digest(struct option_reader *reader, const struct node *node, void *field)
{
    return (*(const struct cadence **)field = cadence_read(reader, node)) != NULL;
}

static bool read_window(struct option_reader *reader, const struct node *node, void *field)
{
    const struct window **window = field;

    *window = window_read_name(reader, node, reader->key);
    return *window != NULL;
}

/* A field's name, as the template that gives its value. */
static const char *read_field(struct option_reader *reader, const struct node *node)
{
    const char *name = read_filled(reader, node, "field");
    struct strings known = {0};
    struct field field;
    struct error error;

    if (!name)
        return NULL;
    const char *template = arena_printf(reader->arena, "{{%s}}", name);
    if (field_find(name, FIELD_IN_TEMPLATE, &field) && template_check(template, &error))
        return template;
    field_candidates(reader->arena, name, FIELD_IN_TEMPLATE, &known);
    diagnose_unknown(reader->diagnostics, node->at, "field", name, known.items, known.count);
    return NULL;
}

static bool read_storm_by(struct option_reader *reader, const struct node *node, void *field)
{
    if (node->type == NODE_LIST && node->count == 0)
        return true;
    return read_list(reader, node, "by", read_field, field);
}

static bool read_same(struct option_reader *reader, const struct node *node, void *field)
{
    return read_list(reader, node, "same", read_field, field);
}

static const struct option_spec unless_open_options[] = {
    {OPTION("match", CUSTOM, struct unless_open, match), .flags = OPTION_REQUIRED,
     .read = read_match, .schema = MATCH_SCHEMA, .help = "Conditions on the other problem."},
    {OPTION("same", CUSTOM, struct unless_open, same), .read = read_same, .schema = TEXTS_SCHEMA,
     .help = "Fields, such as labels.pool, that the two problems must have in common."},
    {0},
};

static const struct option_spec storm_options[] = {
    {OPTION("count", INT, struct storm_limit, count), .flags = OPTION_REQUIRED, .min = 1,
     .max = STORM_COUNT_MAX, .help = "How many problems are sent singly before a storm starts."},
    {OPTION("within", DURATION, struct storm_limit, within), .flags = OPTION_REQUIRED, .min = 1,
     .help = "The time in which they are counted."},
    {OPTION("by", CUSTOM, struct storm_limit, by), .read = read_storm_by,
     .schema = "{\"type\":[\"string\",\"array\"],\"items\":" TEXT_SCHEMA "}",
     .help = "Fields, such as labels.pool, whose values are counted apart."},
    {OPTION("wait", DURATION, struct storm_limit, wait), .min = 1,
     .help = "How long a problem waits, so that it can join a storm that forms meanwhile."},
    {OPTION("to", CUSTOM, struct storm_limit, to), .read = read_to, .schema = TEXTS_SCHEMA,
     .help = "Where the storm goes, in place of the rule's destinations."},
    {OPTION("name", CUSTOM, struct storm_limit, name), .read = read_name, .schema = TEXT_SCHEMA,
     .help = "Rules that name one storm share its count and its members."},
    {0},
};

const struct option_spec rule_options[] = {
    {OPTION("name", CUSTOM, struct rule, name), .read = read_name, .schema = TEXT_SCHEMA,
     .help = "A unique name, shown in logs and explanations."},
    {OPTION("match", CUSTOM, struct rule, match), .read = read_match, .schema = MATCH_SCHEMA,
     .help = "Conditions that must all hold, or a list of such maps of which one must."},
    {OPTION("unless", CUSTOM, struct rule, unless), .read = read_match, .schema = MATCH_SCHEMA,
     .help = "The rule does not apply if this holds."},
    {OPTION("otherwise", BOOL, struct rule, otherwise),
     .help = "Apply only if no earlier rule chose a destination."},
    {OPTION("always", BOOL, struct rule, always),
     .help = "Never silence, collapse or drop this rule's messages as repeats."},
    {OPTION("severity", WORD, struct rule, severity), .words = severity_names,
     .help = "Sets the event's severity."},
    {OPTION("set", CUSTOM, struct rule, set), .read = read_set, .schema = LABELS_SCHEMA,
     .help = "Gives values to labels that have none yet."},
    {OPTION("to", CUSTOM, struct rule, to), .read = read_to, .schema = TEXTS_SCHEMA,
     .help = "Destinations; after a literal prefix a name may hold placeholders."},
    {OPTION("stop", BOOL, struct rule, stop), .help = "Try no later rule."},
    {OPTION("title", CUSTOM, struct rule, title), .read = read_wording, .schema = TEXT_SCHEMA,
     .help = "Replaces the default title; may hold placeholders."},
    {OPTION("text", CUSTOM, struct rule, text), .read = read_wording, .schema = TEXT_SCHEMA,
     .help = "Replaces the default text; may hold placeholders."},
    {OPTION("runbook", CUSTOM, struct rule, runbook), .read = read_runbook, .schema = TEXT_SCHEMA,
     .help = "A link to what to do, added to the message; may hold placeholders."},
    {OPTION("note", CUSTOM, struct rule, note), .read = read_wording, .schema = TEXT_SCHEMA,
     .help = "Words on what to do, added to the message; may hold placeholders."},
    {OPTION("mention", CUSTOM, struct rule, mentions), .read = read_mention, .schema = TEXTS_SCHEMA,
     .help = "Whom Slack should ping: here, channel, or user and group ids."},
    {OPTION("after", DURATION, struct rule, after), .min = 1,
     .help = "Send only if the problem is still open after this long."},
    {OPTION("remind", DURATION, struct rule, remind), .min = 100,
     .help = "Repeat this often while the problem stays open."},
    {OPTION("during", CUSTOM, struct rule, during), .read = read_window, .schema = TEXT_SCHEMA,
     .help = "Count \"after\", and remind, only while this window is open."},
    {OPTION("once", BOOL, struct rule, once),
     .help = "Send no further failure of an open problem, unless it is more severe."},
    {OPTION("unless_open", SECTION, struct rule, unless_open), .section = unless_open_options,
     .help = "Hold messages while some other problem is open."},
    {OPTION("digest", CUSTOM, struct rule, digest), .read = read_digest, .schema = cadence_schema,
     .help = "Gather events into one message, after an interval or at a time of day."},
    {OPTION("hold_until", CUSTOM, struct rule, hold_until), .read = read_window,
     .schema = TEXT_SCHEMA, .help = "Keep messages until this window is open."},
    {OPTION("storm", SECTION, struct rule, storm), .section = storm_options,
     .help = "Turn many problems in a short time into one."},
    {0},
};

/* Timers, digests, holds and storms are stored under the rule's name, so such a rule needs one. */
static bool check_timed_keys(struct option_reader *reader, const struct node *node)
{
    static const char *const keys[] = {"after", "remind", "digest",     "hold_until",
                                       "storm", "once",   "unless_open"};

    for (size_t i = 0; i < COUNT_OF(keys); i++) {
        if (!given(node, keys[i]))
            continue;
        bool named = given(node, "name") ||
                     diagnose(reader->diagnostics, node->at,
                              "a rule with \"%s\" needs a \"name\", by which it is known after a "
                              "reload",
                              keys[i]);
        bool sends = given(node, "to") || diagnose(reader->diagnostics, node->at,
                                                   "a rule with \"%s\" needs \"to\"", keys[i]);
        return named && sends;
    }
    return true;
}

static bool check_combinations(struct option_reader *reader, const struct node *node,
                               const struct rule *rule)
{
    static const char *const clashes[][2] = {
        {"digest", "after"},
        {"digest", "remind"},
        {"digest", "hold_until"},
        {"digest", "storm"},
    };
    bool ok = true;

    for (size_t i = 0; i < COUNT_OF(clashes); i++) {
        const struct node *second = given(node, clashes[i][1]);
        if (second && given(node, clashes[i][0]))
            ok = diagnose(reader->diagnostics, second->at,
                          "\"%s\" and \"%s\" cannot be in one rule; give each its own",
                          clashes[i][0], clashes[i][1]);
    }
    const char *holds = given(node, "storm")         ? "storm"
                        : given(node, "unless_open") ? "unless_open"
                        : rule->once                 ? "once"
                                                     : NULL;
    if (rule->always && holds)
        ok = diagnose(reader->diagnostics, given(node, holds)->at,
                      "\"%s\" holds messages back, which \"always\" forbids", holds);
    if (rule->during && !given(node, "after") && !given(node, "remind"))
        ok = diagnose(reader->diagnostics, given(node, "during")->at,
                      "\"during\" needs \"after\" or \"remind\"; to keep a first message until the "
                      "window opens, write \"hold_until\"");
    if (rule->storm.within && rule->storm.wait > rule->storm.within)
        ok = diagnose(reader->diagnostics, node_get(given(node, "storm"), "wait")->at,
                      "\"wait\" may be no longer than \"within\"");

    for (size_t i = 0; rule->digest && i < rule->to.count; i++) {
        const struct target *pager = reachable_target(ruleset_of(reader), rule->to.items[i], pages);
        if (pager)
            ok = diagnose(reader->diagnostics, given(node, "to")->at,
                          "a digest cannot go to \"%s\": PagerDuty takes single problems, so that "
                          "each can be resolved",
                          pager->name);
    }
    return ok;
}

static void check_mentions(struct option_reader *reader, const struct node *node,
                           const struct rule *rule)
{
    const char *by_name = NULL;

    size_t teams = rule->team_mentions ? rule_scope_teams(scope_of(reader)).count : 0;
    for (size_t team = 0; team <= teams; team++) {
        const struct strings *mentions = team ? &rule->team_mentions[team - 1] : &rule->mentions;
        for (size_t i = 0; i < mentions->count && !by_name; i++)
            if (mentions->items[i][0] == '@')
                by_name = mentions->items[i];
    }
    for (size_t i = 0; by_name && i < rule->to.count; i++) {
        const struct target *slack =
            reachable_target(ruleset_of(reader), rule->to.items[i], pings_by_id);
        if (slack)
            diagnose_warning(reader->diagnostics, given(node, "mention")->at,
                             "\"%s\" pings nobody in \"%s\": Slack needs the id of the user or "
                             "group, such as U012AB3CD or S012AB3CD",
                             by_name, slack->name);
    }
}

static void check_kinds(struct option_reader *reader, const struct node *node,
                        const struct rule *rule)
{
    if (rule->match && match_takes_only_storms(rule->match))
        diagnose_warning(reader->diagnostics, given(node, "match")->at,
                         "this rule never fires, since no rule sees this gateway's storms; to send "
                         "one elsewhere, write \"storm: {..., to: NAME}\"");
}

static bool check_effect(struct option_reader *reader, const struct node *node,
                         const struct rule *rule)
{
    static const char *const for_messages[] = {"title", "text", "runbook", "note", "mention"};

    if (rule->to.count > 0)
        return true;
    if (!rule->stop && !rule->sets_severity && rule->set.count == 0)
        return diagnose(reader->diagnostics, node->at,
                        "this rule does nothing; give it \"to\", \"severity\", \"set\" or "
                        "\"stop: true\"");
    for (size_t i = 0; i < COUNT_OF(for_messages); i++) {
        const struct node *value = given(node, for_messages[i]);
        if (value)
            diagnose_warning(reader->diagnostics, value->at,
                             "\"%s\" has no effect in a rule without \"to\"", for_messages[i]);
    }
    return true;
}

bool rule_read(struct option_reader *reader, const struct node *node, struct rule *rule)
{
    if (node->faulty)
        return false;
    if (node->type != NODE_MAP)
        return diagnose(reader->diagnostics, node->at,
                        "a rule is a map, such as {match: {kind: run.failed}, to: oncall}");

    bool ok = options_read(reader, node, rule_options, rule);
    rule->sets_severity = given(node, "severity") != NULL;
    for (size_t i = 0; i < rule->to.count; i++)
        rule->may_page |= reachable_target(ruleset_of(reader), rule->to.items[i], pages) != NULL;
    ok &= read_team_mentions(reader, given(node, "mention"), rule);
    ok &= rule_check_teams(reader, node);
    ok &= check_timed_keys(reader, node);
    ok &= check_combinations(reader, node, rule);
    check_mentions(reader, node, rule);
    check_kinds(reader, node, rule);
    /* After a misspelt "to", "this rule does nothing" would be a second error for one slip. */
    return ok && check_effect(reader, node, rule);
}
