/* Notices when the rule file, or a file that it names, has changed. */
#pragma once

#include "tfbell/base/hash.h"
#include "tfbell/base/text.h"

struct watch {
    struct hash_text loaded; /* the files' state when they were last read */
    struct hash_text seen;   /* and when they were last looked at */
};

/* Call it just before reading the files. */
void watch_reset(struct watch *watch, const struct strings *files);

/* True once they have changed and then held still since the last call: half a file may be valid. */
bool watch_has_changed(struct watch *watch, const struct strings *files);

/* The first that is a pipe, or NULL. Reading one again could hold up the loop for ever. */
const char *watch_find_pipe(const struct strings *files);
