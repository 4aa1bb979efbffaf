/* What destinations share in making requests, and in keeping their place between them. */
#pragma once

#include "tfbell/gateway/destination.h"

/* A POST of the JSON in `body`, which is left empty. */
struct outbound request_json(struct arena *arena, const char *url, struct buffer *body);

/* `path` under a base URL that may end in slashes. */
const char *request_url(struct arena *arena, const char *base, const char *path);

/* Members of an attempt's `progress` and `memo`. Setting replaces, and NULL removes. */
void state_set(cJSON *object, const char *key, const char *value);
void state_set_int(cJSON *object, const char *key, int64_t value);
/* Members that are sets of strings. */
void state_add(cJSON *object, const char *key, const char *value);
bool state_has(const cJSON *object, const char *key, const char *value);
void state_clear(cJSON *object);
