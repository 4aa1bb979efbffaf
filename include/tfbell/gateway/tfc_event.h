/* What HCP Terraform's words mean. A webhook and a poll that see the same happening must give it
 * the same kind and identity, so both ask here. */
#pragma once

#include "tfbell/rules/event.h"

#define TFC_SIGNATURE_HEADER "X-TFE-Notification-Signature"

/* The status decides where it can; then a granular trigger, in either field; then an old one. Any
 * may be NULL. KIND_OTHER if none says anything. No status alone means that a run needs attention:
 * a caller who knows that passes "run:needs_attention". */
enum kind tfc_run_kind(const char *status, const char *trigger, const char *trigger_type);

/* Whether the event needs attention by a trigger that may also be sent for a run that goes on. */
bool tfc_run_may_not_wait(const struct tf_event *event);

/* For tf_event_admit. The event needs its kind, `run_id` and `status`. */
const char *tfc_run_identity(struct arena *arena, const struct tf_event *event);
const char *tfc_assessment_identity(struct arena *arena, const char *result_id, enum kind kind);
const char *tfc_deletion_identity(struct arena *arena, const char *workspace_id);

/* The workspace's page on the server that `any_url` points at. NULL if anything is unknown. */
const char *tfc_workspace_url(struct arena *arena, const char *any_url, const char *organization,
                              const char *workspace);

/* The value of TFC_SIGNATURE_HEADER. */
const char *tfc_signature(struct arena *arena, const char *secret, const char *body, size_t length);
