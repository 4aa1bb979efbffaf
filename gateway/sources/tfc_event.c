/* HCP Terraform's statuses and triggers as kinds, and the identities of its happenings. */
#include "tfbell/gateway/tfc_event.h"

#include <string.h>

#include "tfbell/base/hash.h"

struct meaning {
    const char *word;
    enum kind kind;
};

static const struct meaning final_statuses[] = {
    {"applied", KIND_RUN_APPLIED},
    {"planned_and_finished", KIND_RUN_NO_CHANGES},
    {"planned_and_saved", KIND_RUN_PLAN_SAVED},
    {"errored", KIND_RUN_FAILED},
    {"canceled", KIND_RUN_CANCELED},
    {"force_canceled", KIND_RUN_CANCELED},
    {"discarded", KIND_RUN_DISCARDED},
    {"policy_soft_failed", KIND_RUN_POLICY_FAILED},
    {NULL, KIND_OTHER},
};

/* The granular ones come first, since they say more. */
static const struct meaning triggers[] = {
    {"run:pending_apply_approval", KIND_RUN_NEEDS_ATTENTION},
    {"run:cost_estimated", KIND_RUN_NEEDS_ATTENTION},
    {"run:policy_override_required", KIND_RUN_NEEDS_ATTENTION},
    {"run:policies_checked", KIND_RUN_NEEDS_ATTENTION},
    {"run:run_errored", KIND_RUN_FAILED},
    {"run:run_canceled", KIND_RUN_CANCELED},
    {"run:policy_soft_failed", KIND_RUN_POLICY_FAILED},
    {"run:created", KIND_RUN_CREATED},
    {"run:planning", KIND_RUN_PLANNING},
    {"run:needs_attention", KIND_RUN_NEEDS_ATTENTION},
    {"run:applying", KIND_RUN_APPLYING},
    {"run:completed", KIND_RUN_APPLIED},
    {"run:errored", KIND_RUN_FAILED},
    {NULL, KIND_OTHER},
};

/* These decide only where there is no trigger, as in a poll. */
static const struct meaning passing_statuses[] = {
    {"pending", KIND_RUN_CREATED},
    {"planning", KIND_RUN_PLANNING},
    {"applying", KIND_RUN_APPLYING},
    {NULL, KIND_OTHER},
};

static enum kind look_up(const struct meaning *row, const char *word, const char *other_word)
{
    const char *const words[] = {text_or(word, ""), text_or(other_word, ""), NULL};
    while (row->word && text_index(row->word, words) < 0)
        row++;
    return row->kind;
}

enum kind tfc_run_kind(const char *status, const char *trigger, const char *trigger_type)
{
    enum kind kind = look_up(final_statuses, status, NULL);
    if (kind != KIND_OTHER)
        return kind;
    if (trigger || trigger_type)
        return look_up(triggers, trigger, trigger_type);
    return look_up(passing_statuses, status, NULL);
}

bool tfc_run_may_not_wait(const struct tf_event *event)
{
    return event->kind == KIND_RUN_NEEDS_ATTENTION &&
           (text_equal(event->trigger, "run:cost_estimated") ||
            text_equal(event->trigger, "run:policies_checked"));
}

const char *tfc_run_identity(struct arena *arena, const struct tf_event *event)
{
    /* A run can wait more than once: for a policy override, and then for approval. */
    bool is_unknown = event->kind == KIND_OTHER;
    const char *status =
        is_unknown || event->kind == KIND_RUN_NEEDS_ATTENTION ? event->status : NULL;
    const char *trigger = is_unknown ? event->trigger : NULL;
    return arena_strdup(
        arena, HASH_OF("run", event->run_id, kind_names[event->kind], status, trigger).text);
}

const char *tfc_assessment_identity(struct arena *arena, const char *result_id, enum kind kind)
{
    return arena_strdup(arena, HASH_OF("assessment", result_id, kind_names[kind]).text);
}

const char *tfc_deletion_identity(struct arena *arena, const char *workspace_id)
{
    return arena_strdup(arena, HASH_OF("deletion", workspace_id).text);
}

const char *tfc_workspace_url(struct arena *arena, const char *any_url, const char *organization,
                              const char *workspace)
{
    const char *host = any_url ? strstr(any_url, "://") : NULL;
    if (!host || !organization || !workspace)
        return NULL;
    host += strlen("://");

    struct buffer url = {0};
    buffer_add_bytes(&url, any_url, (size_t)(host - any_url) + strcspn(host, "/?#"));
    buffer_add(&url, "/app/");
    text_add_percent_encoded(&url, organization);
    buffer_add(&url, "/workspaces/");
    text_add_percent_encoded(&url, workspace);
    return buffer_finish(&url, arena);
}

const char *tfc_signature(struct arena *arena, const char *secret, const char *body, size_t length)
{
    struct mac mac = hmac_sha512(secret, strlen(secret), body, length);
    struct buffer hex = {0};
    hex_encode(&hex, mac.bytes, mac.length);
    return buffer_finish(&hex, arena);
}
