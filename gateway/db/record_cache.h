/* The records that were last read or written, so that most decisions need no read. It may be out
 * of date: the commit's guards find that out. */
#pragma once

#include "tfbell/gateway/store.h"

struct record_cache *record_cache_new(void);
void record_cache_free(struct record_cache *cache);

/* NULL if it is not there; valid until the cache next changes. */
const struct store_record *record_cache_get(struct record_cache *cache, const char *key);
void record_cache_put(struct record_cache *cache, const struct store_record *record);
void record_cache_forget(struct record_cache *cache, const char *key);
