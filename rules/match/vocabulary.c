/* Warns of conditions that ask for a word which no event has. Where a sender may choose its own
 * words, only a near miss of a known one gets a warning. */
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "slips.h"

#define MAX_LABELS_COMPARED 200 /* in search of a near miss, which is slow */
#define WORDS(...) ((const char *const[]){__VA_ARGS__, NULL})

/* Labels whose value is "true" whenever they are set. */
static const char *const flag_labels[] = {"baseline", "late",  "partial", "refresh_only",
                                          "targeted", "trial", NULL};

// clang-format off
/* The other labels that sources and the core set; a test compares the list with the code. */
static const char *const other_labels[] = {
    "accepted", "agent", "agent_id", "agent_key", "auto_destroy_at", "branch", "cause", "cluster",
    "commit", "commit_url", "component", "cost_change", "damaged", "error", "folder", "folder_link",
    "hook", "incomplete", "job", "location", "namespace", "object", "object_kind", "pool",
    "pool_id", "pull_request_url", "reason", "silence", "stopped_by", "storm", "tag",
    "tf_workspace", "until", "was_accepted", NULL};

static const char *const statuses[] = {
    "applied", "applying", "apply_queued", "assessed", "assessing", "canceled", "confirmed",
    "cost_estimated", "cost_estimating", "discarded", "errored", "fetching", "fetching_completed",
    "force_canceled", "pending", "planned", "planned_and_finished", "planned_and_saved", "planning",
    "plan_queued", "policy_checked", "policy_checking", "policy_override", "policy_soft_failed",
    "post_apply_completed", "post_apply_running", "post_plan_awaiting_decision",
    "post_plan_completed", "post_plan_running", "pre_apply_awaiting_decision",
    "pre_apply_completed", "pre_apply_running", "pre_plan_awaiting_decision", "pre_plan_completed",
    "pre_plan_running", "queuing", "queuing_apply", "tf_policy_override", NULL};

static const char *const triggers[] = {
    "run:applying", "run:completed", "run:cost_estimated", "run:created", "run:errored",
    "run:needs_attention", "run:pending_apply_approval", "run:planning", "run:policies_checked",
    "run:policy_override_required", "run:policy_soft_failed", "run:run_canceled", "run:run_errored",
    "assessment:check_failure", "assessment:drifted", "assessment:failed", "change_request:created",
    "workspace:auto_destroy_reminder", "workspace:auto_destroy_results",
    "workspace:auto_destroy_run_results", "workspace:deleted", "test", NULL};
// clang-format on

/* How a mistaken word starts, and the words that it stands for in one field or another. */
static const struct {
    const char *start;
    const char *meant[2];
} confusions[] = {
    {"appl", {"apply"}},
    {"plan", {"plan"}},
    {"fail", {"errored", "run:errored"}},
    {"run:fail", {"run:errored"}},
    {"succe", {"applied", "run:completed"}},
    {"complet", {"applied", "run:completed"}},
    {"drift", {"assessment:drifted"}},
};

/* ---- Learning. */

static void learn_labels(struct arena *arena, struct vocabulary *vocabulary, const struct node *map)
{
    for (size_t i = 0; map && map->type == NODE_MAP && i < map->count; i++)
        strings_add(arena, &vocabulary->labels, map->keys[i]->text);
}

static void learn_event(struct arena *arena, struct vocabulary *vocabulary, const struct node *step)
{
    const struct node *event = node_get(step, "event");
    const struct node *organization = node_get(event, "organization");
    const struct node *workspace = node_get(event, "workspace");
    learn_labels(arena, vocabulary, node_get(event, "labels"));
    if (organization && organization->text && workspace && workspace->text &&
        !strchr(workspace->text, '/'))
        strings_add(arena, &vocabulary->full_names,
                    arena_printf(arena, "%s/%s", organization->text, workspace->text));
}

static void drop_repeats(struct strings *names)
{
    size_t kept = 0;
    strings_sort(names);
    for (size_t i = 0; i < names->count; i++)
        if (kept == 0 || !text_equal(names->items[kept - 1], names->items[i]))
            names->items[kept++] = names->items[i];
    names->count = kept;
}

void vocabulary_learn(struct arena *arena, struct vocabulary *vocabulary, const struct node *root)
{
    const struct node *rules = node_get(root, "rules"), *tests = node_get(root, "tests");
    for (size_t i = 0; i < node_length(rules); i++)
        learn_labels(arena, vocabulary, node_get(node_item(rules, i), "set"));
    for (size_t i = 0; i < node_length(tests); i++) {
        const struct node *steps = node_get(node_item(tests, i), "steps");
        learn_event(arena, vocabulary, node_item(tests, i));
        for (size_t j = 0; j < node_length(steps); j++)
            learn_event(arena, vocabulary, node_item(steps, j));
    }
    drop_repeats(&vocabulary->labels);
}

/* ---- Checking. */

static int by_name(const void *name, const void *item)
{
    return strcmp(name, *(const char *const *)item);
}

static bool is_defined(const struct vocabulary *vocabulary, const char *label)
{
    const struct strings *labels = &vocabulary->labels;
    return labels->count && bsearch(label, labels->items, labels->count, sizeof(char *), by_name);
}

static bool matches_any(const struct written_pattern *written, struct strings words)
{
    for (size_t i = 0; i < words.count; i++)
        if (pattern_test(written->pattern, words.items[i]) != MATCH_NO)
            return true;
    return false;
}

/* Of the sources that the clause may match, the speaker whose words are least known. `of_commands`
 * stands for `tfbell drift` and `tfbell run`, which need no source in the file. */
static enum speaker speaker_of(const struct slip_check *check, enum speaker of_commands)
{
    const struct vocabulary *vocabulary = check->reader->vocabulary;
    if (!vocabulary)
        return SPEAKER_USER;
    bool is_for_commands = vocabulary->sources.count == 0 ||
                           (check->sources && patterns_test(check->sources, DRIFT_SOURCE));
    enum speaker speaker = is_for_commands ? of_commands : SPEAKER_TFC;
    for (size_t i = 0; i < vocabulary->sources.count; i++) {
        const struct known_source *source = &vocabulary->sources.items[i];
        if (source->speaker > speaker &&
            (!check->sources || patterns_test(check->sources, source->name)))
            speaker = source->speaker;
    }
    return speaker;
}

static const char *meant_word(const char *text, struct strings words)
{
    for (size_t i = 0; i < words.count; i++)
        if (strchr(words.items[i], ':') && strcasecmp(strchr(words.items[i], ':') + 1, text) == 0)
            return words.items[i];
    for (size_t i = 0; i < COUNT_OF(confusions); i++)
        for (size_t j = 0; j < COUNT_OF(confusions[i].meant); j++)
            if (text_starts_like(text, confusions[i].start) && confusions[i].meant[j] &&
                strings_contain(&words, confusions[i].meant[j]))
                return confusions[i].meant[j];
    return text_nearest(text, words.items, words.count);
}

/* `otherwise` is the advice if no word is near, or NULL if a far one may be right. */
static const char *word_advice(const struct slip_check *check,
                               const struct written_pattern *written, struct strings words,
                               const char *otherwise)
{
    struct arena *arena = check->scratch;
    const char *meant = matches_any(written, words) ? "" : meant_word(written->text, words);
    if (meant ? !*meant : !otherwise)
        return NULL;
    return arena_printf(arena, "matches no %s; %s", check->key,
                        meant ? arena_printf(arena, "did you mean \"%s\"?", meant) : otherwise);
}

static const char *source_advice(const struct slip_check *check,
                                 const struct written_pattern *written)
{
    const struct vocabulary *vocabulary = check->reader->vocabulary;
    struct strings names = {0};
    for (size_t i = 0; vocabulary && i < vocabulary->sources.count; i++)
        strings_add(check->scratch, &names, vocabulary->sources.items[i].name);
    if (names.count == 0 || matches_any(written, strings_of(WORDS(DRIFT_SOURCE, OWN_SOURCE))))
        return NULL;
    return word_advice(check, written, names,
                       arena_printf(check->scratch, "their names are %s",
                                    strings_join(check->scratch, &names, ", ")));
}

/* HCP Terraform adds words now and then, and an expression can ask for those without a warning. */
static const char *vendor_word_advice(const struct slip_check *check,
                                      const struct written_pattern *written,
                                      const char *const *words)
{
    if (pattern_is_expression(written->pattern) || speaker_of(check, SPEAKER_TFC) != SPEAKER_TFC ||
        matches_any(written, strings_of(words)))
        return NULL;
    /* The `status` of problem.resolved and problem.expired is the kind that they end. */
    if (matches_any(written, strings_of(kind_names)))
        return words == statuses ? NULL : "is no trigger; write \"kind\" in place of \"trigger\"";
    return word_advice(check, written, strings_of(words),
                       "use \"kind\", or write '/^WORD$/' for a word that is new in HCP Terraform");
}

static const char *workspace_advice(const struct slip_check *check,
                                    const struct written_pattern *written)
{
    const char *text = written->text, *slash = strchr(text, '/');
    bool has_no_paths = speaker_of(check, SPEAKER_USER) != SPEAKER_USER;
    if (pattern_is_expression(written->pattern))
        return NULL;
    if (slash && (has_no_paths || (check->reader->vocabulary &&
                                   matches_any(written, check->reader->vocabulary->full_names))))
        return arena_printf(check->scratch,
                            "matches no workspace, whose name leaves out the organization; write "
                            "workspace: \"%s\"%s",
                            slash + 1,
                            check->is_clause
                                ? arena_printf(check->scratch, " and organization: \"%.*s\"",
                                               (int)(slash - text), text)
                                : "");
    if (has_no_paths && strchr(text, ' '))
        return "matches no workspace, whose name has no spaces; write several as [a, b]";
    return NULL;
}

const char *vocabulary_advice(const struct slip_check *check, const struct written_pattern *written)
{
    const char *key = check->key;
    struct strings flags = strings_of(flag_labels);
    if (text_equal(key, "source"))
        return source_advice(check, written);
    if (text_equal(key, "workspace"))
        return workspace_advice(check, written);
    if (text_equal(key, "status") || text_equal(key, "trigger"))
        return vendor_word_advice(check, written, text_equal(key, "status") ? statuses : triggers);
    if (text_equal(key, "phase"))
        return word_advice(
            check, written, strings_of(WORDS("plan", "apply")),
            speaker_of(check, SPEAKER_TFC) == SPEAKER_USER ? NULL : "there are plan and apply");
    if (text_starts_with(key, "labels.") && strings_contain(&flags, key + strlen("labels.")) &&
        check->reader->vocabulary &&
        !is_defined(check->reader->vocabulary, key + strlen("labels.")) &&
        !matches_any(written, strings_of(WORDS("true"))))
        return "never matches, as this label is \"true\" or absent; write \"true\", under "
               "\"unless\" for the opposite";
    return NULL;
}

const char *vocabulary_label_advice(const struct slip_check *check, const char *label)
{
    const struct vocabulary *vocabulary = check->reader->vocabulary;
    if (!vocabulary || is_defined(vocabulary, label))
        return NULL;
    const struct strings lists[] = {strings_of(flag_labels), strings_of(other_labels),
                                    vocabulary->labels};
    const char *meant = NULL;
    for (size_t i = 0; i < COUNT_OF(lists); i++) {
        for (size_t j = 0; j < lists[i].count && j < MAX_LABELS_COMPARED; j++) {
            if (text_equal(label, lists[i].items[j]))
                return NULL;
            if (text_is_one_slip_from(label, lists[i].items[j]))
                meant = lists[i].items[j];
        }
    }
    if (meant)
        return arena_printf(check->scratch, "did you mean \"labels.%s\"?", meant);
    if (speaker_of(check, SPEAKER_USER) == SPEAKER_USER)
        return NULL;
    return arena_printf(check->scratch,
                        "write \"tag.%s\" for a workspace's tag, or give it with \"set\"", label);
}
