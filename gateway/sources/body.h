/* What all sources do with a body. */
#pragma once

#include "tfbell/gateway/source.h"

/* Whether the body is worth parsing as JSON; if not, the error says what it is instead. */
bool body_is_text(const struct http_request *request, struct error *error);
/* The body as one JSON value, or NULL and the reason. */
const cJSON *body_parse(const struct http_request *request, struct error *error);

/* If `body` looks like something that is not for this source, sets the error to say what, and
 * where that belongs. It quotes nothing: a run task holds a live token, and a plan holds secrets.
 */
bool body_is_foreign(const struct source *source, const cJSON *body, struct error *error);
/* Refuses `body` as what it looks like or, if that is nothing known, for `reason`. */
enum source_result body_refuse(const struct source *source, const cJSON *body, const char *reason,
                               struct error *error);

/* An identity for what has none: a hash of the members of `object`, less those that `skip` (which
 * may be NULL) picks. */
const char *body_digest(struct arena *arena, const cJSON *object, bool (*skip)(const char *key));
