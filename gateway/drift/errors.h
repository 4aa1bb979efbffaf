/* Why a Terraform command failed, picked out of what it printed. */
#pragma once

#include "tfbell/base/text.h"

/* All zeroes, but for the arena, is an empty one. */
struct drift_errors {
    struct arena *arena;
    struct strings lines; /* "Summary (main.tf line 3, aws_instance.web)" */
    size_t count;         /* those that are not in `lines` included */
    bool wants_init;
    const char *first_words; /* of the text */

    struct buffer json_line, text_line; /* not ended yet */
    int lines_since_error;              /* of text; 0 if a location can no longer follow */
};

/* Take the next bytes of a -json stream, or of text without colour. */
void drift_errors_take_json(struct drift_errors *errors, const char *bytes, size_t length);
void drift_errors_take_text(struct drift_errors *errors, const char *bytes, size_t length);

/* Ends both streams, and gives the errors one a line, or NULL if there were none. */
const char *drift_errors_finish(struct drift_errors *errors, bool failed);
