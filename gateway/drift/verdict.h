/* The result of checking one folder or one plan. */
#pragma once

#include "terraform.h"
#include "tfbell/rules/ruleset.h"

struct drift_verdict {
    struct tf_event shown;   /* after ignore_drift */
    const char *ignored;     /* what that took out, in words, or NULL */
    struct tf_events events; /* to be sent */
    struct strings failed_checks;
    bool has_opaque_release;
};

/* `event` says whose check it is, and when it began. `rules` may be NULL. */
struct drift_verdict verdict_of_folder(struct arena *arena, const struct drift_target *target,
                                       const struct ruleset *rules, struct tf_event event);
/* Fails only if the file is no plan at all, which says nothing about the workspace. */
bool verdict_of_file(struct arena *arena, const char *path, const struct ruleset *rules,
                     struct tf_event event, struct drift_verdict *verdict, struct error *error);
struct drift_verdict verdict_of_failure(struct arena *arena, struct tf_event event,
                                        const char *why);

/* For handing one from process to process. */
void verdict_write(struct buffer *out, const char *key, const struct drift_verdict *verdict);
bool verdict_read(struct arena *arena, const cJSON *json, struct drift_verdict *verdict);
