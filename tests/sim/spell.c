/* A scenario's names and rule files as text, for the gateway to read and for people. */
#include "scenario.h"

const char *const destination_words[] = {
    "chat",  "team-a",       "team-b",
    "pager", "backup-pager", [DESTINATIONS] = "\"team-{{labels.owner}}\"",
    "team"};
const char *const happening_words[] = {
    "run.planning",   "run.needs_attention", "run.applying", "run.applied",  "run.failed",
    "drift.detected", "drift.cleared",       "check.failed", "check.passed", "workspace.deleted"};
const char *const phase_words[] = {NULL, "plan", "apply"};
const char *const level_words[] = {NULL, "info", "warning", "error", "critical"};
const char *const resource_words[] = {"iam", "bucket", "dns"};
static const char *const owner_words[] = {NULL, "a", "b", "c"};
static const char *const workspace_patterns[] = {"ws0*", "ws1*", "ws2*", "ws3*", "ws4*", "ws5*"};

struct word spell_workspace(const struct post *post)
{
    struct word word;
    snprintf(word.text, sizeof word.text, "ws%d%s", post->workspace, post->renamed ? "-new" : "");
    return word;
}

struct word spell_problem(const struct post *post)
{
    struct word word;
    const char *type = post->kind == DRIFTED ? "drift" : post->kind == FAILED ? "run" : "checks";
    if (post->kind == NEEDS_ATTENTION)
        snprintf(word.text, sizeof word.text, "tfc:acme:%s:approval=run-%d",
                 spell_workspace(post).text, post->run);
    else
        snprintf(word.text, sizeof word.text, "tfc:acme:%s:%s", spell_workspace(post).text, type);
    return word;
}

struct word spell_minute(int minute)
{
    static const char *const days[] = {"Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun"};
    struct word word;
    snprintf(word.text, sizeof word.text, "%s %02d:%02d", days[minute / HOURS(24) % 7],
             minute / 60 % 24, minute % 60);
    return word;
}

bool conditions_given(const struct conditions *c)
{
    return c->kinds || c->workspaces || c->resources || c->phase || c->severity ||
           c->min_severity || c->owner || c->min_count || c->window;
}

/* One map in YAML's flow style. */
struct map {
    FILE *out;
    const char *separator;
};

static void put_key(struct map *map, const char *key)
{
    fputs(map->separator, map->out);
    fputs(key, map->out);
    fputs(": ", map->out);
    map->separator = ", ";
}

static void put(struct map *map, const char *key, const char *value)
{
    if (!value)
        return;
    put_key(map, key);
    fputs(value, map->out);
}

static void put_minutes(struct map *map, const char *key, int minutes)
{
    if (!minutes)
        return;
    put_key(map, key);
    fprintf(map->out, "%dm", minutes);
}

static void put_list(struct map *map, const char *key, unsigned bits, const char *const *words)
{
    if (!bits)
        return;
    put_key(map, key);
    fputc('[', map->out);
    for (; bits; bits >>= 1, words++) {
        if (bits & 1) {
            fputs(*words, map->out);
            fputs(bits > 1 ? ", " : "]", map->out);
        }
    }
}

void spell_conditions(FILE *out, const struct conditions *conditions)
{
    struct map map = {out, "{"};
    put_list(&map, "kind", conditions->kinds, happening_words);
    put_list(&map, "workspace", conditions->workspaces, workspace_patterns);
    put_list(&map, "resource_type", conditions->resources, resource_words);
    put(&map, "phase", phase_words[conditions->phase]);
    put(&map, "severity", level_words[conditions->severity]);
    put(&map, "min_severity", level_words[conditions->min_severity]);
    put(&map, conditions->by_team ? "team" : "labels.owner", owner_words[conditions->owner]);
    put(&map, "window", conditions->window ? "office" : NULL);
    if (conditions->min_count) {
        put_key(&map, "min_count");
        fprintf(out, "%d", conditions->min_count);
    }
    fputc('}', out);
}

static void put_match(struct map *map, const struct rule_plan *rule)
{
    if (conditions_given(&rule->match) && conditions_given(&rule->or_match)) {
        put(map, "match", "[");
        spell_conditions(map->out, &rule->match);
        fputs(", ", map->out);
        spell_conditions(map->out, &rule->or_match);
        fputc(']', map->out);
    } else if (conditions_given(&rule->match)) {
        put_key(map, "match");
        spell_conditions(map->out, &rule->match);
    }
    if (conditions_given(&rule->unless)) {
        put_key(map, "unless");
        spell_conditions(map->out, &rule->unless);
    }
}

static void spell_storm(FILE *out, const struct rule_plan *rule)
{
    struct map map = {out, ", "};
    fprintf(out, ", storm: {count: %d, within: %dm", rule->storm_count, rule->storm_within);
    put(&map, "by", rule->storm_by_owner ? rule->by_team ? "[team]" : "[labels.owner]" : NULL);
    put_minutes(&map, "wait", rule->storm_wait);
    put_list(&map, "to", rule->storm_to, destination_words);
    if (rule->storm_shared)
        fprintf(out, ", name: s%d", SHARED_STORM);
    fputc('}', out);
}

static void spell_rule(FILE *out, const struct rule_plan *rule)
{
    struct map map = {out, ", "};
    fprintf(out, "  - {name: r%d", rule->name);
    put_match(&map, rule);
    unsigned team = rule->to_team ? BIT(DESTINATIONS + rule->by_team) : 0;
    put_list(&map, "to", rule->to | team, destination_words);
    put(&map, "severity", level_words[rule->severity]);
    if (rule->set_owner)
        fprintf(out, ", set: {owner: %s}", owner_words[rule->set_owner]);
    put(&map, "stop", rule->stop ? "true" : NULL);
    put(&map, "otherwise", rule->otherwise ? "true" : NULL);
    put(&map, "always", rule->always ? "true" : NULL);
    if (rule->worded)
        fputs(", title: \"{{title}}!\", text: Look, mention: here", out);
    put_minutes(&map, "after", rule->after);
    put_minutes(&map, "remind", rule->remind);
    put(&map, "during", rule->during && (rule->after || rule->remind) ? "office" : NULL);
    put(&map, "once", rule->once ? "true" : NULL);
    if (conditions_given(&rule->unless_open)) {
        put(&map, "unless_open", rule->same_owner ? "{same: labels.owner, match: " : "{match: ");
        spell_conditions(out, &rule->unless_open);
        fputc('}', out);
    }
    put(&map, "hold_until", rule->hold ? "office" : NULL);
    put_minutes(&map, "digest", rule->digest_every);
    if (rule->digest_at)
        fprintf(out, ", digest: {at: \"%02d:00\"}", rule->digest_at);
    if (rule->storm_count)
        spell_storm(out, rule);
    fputs("}\n", out);
}

static void spell_teams(FILE *out, const struct rule_file *file)
{
    fputs("teams:\n", out);
    for (enum owner owner = OWNER_A; owner <= OWNER_WITHOUT_TEAM; owner++) {
        unsigned workspaces = 0;
        for (int i = 0; i < MAX_WORKSPACES; i++)
            workspaces |= file->owners[i] == owner ? BIT(i) : 0;
        fprintf(out, "  %s: {vars: {from: \"%02d:00\", to: \"%02d:00\"}", owner_words[owner],
                file->opens, file->shuts);
        struct map map = {out, ", "};
        put_list(&map, "workspaces", workspaces, workspace_patterns);
        put(&map, "include", owner == OWNER_A ? "a.yaml" : NULL);
        fputs("}\n", out);
    }
    fputs("  idle: {vars: {from: \"03:00\", to: \"04:00\"}}\n", out);
}

void spell_team_file(FILE *out, const struct rule_file *file)
{
    fputs("rules:\n", out);
    for (int i = 0; i < file->count; i++)
        if (file->rules[i].own)
            spell_rule(out, &file->rules[i]);
}

void spell_rule_file(FILE *out, const struct rule_file *file, const struct settings *settings)
{
    bool needs_window = false;
    for (int i = 0; i < file->count; i++) {
        const struct rule_plan *rule = &file->rules[i];
        needs_window |= rule->hold || rule->during || rule->match.window || rule->unless.window;
    }
    if (settings->teams)
        spell_teams(out, file);
    if (needs_window && settings->team_hours)
        fputs("windows: {office: {from: \"{{team.from}}\", to: \"{{team.to}}\"}}\n", out);
    else if (needs_window)
        fprintf(out, "windows: {office: {from: \"%02d:00\", to: \"%02d:00\"}}\n", file->opens,
                file->shuts);
    if (settings->ignored_resources) {
        struct map map = {out, "ignore_drift: [{"};
        put_list(&map, "resource_type", settings->ignored_resources, resource_words);
        fputs("}]\n", out);
    }
    fputs("rules:\n", out);
    if (settings->teams)
        fputs("  - {name: owner, set: {owner: \"{{team}}\"}}\n", out);
    for (int i = 0; i < file->count; i++)
        if (!file->rules[i].own)
            spell_rule(out, &file->rules[i]);
}
