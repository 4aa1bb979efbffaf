/* Why a Terraform command failed, picked out of what it printed. */
#pragma once

#include "tfbell/base/json.h"

/* All zeroes, but for the arena, is an empty one. */
struct drift_errors {
    struct arena *arena;
    struct strings values; /* to be hidden, besides those of TF_VAR_ variables */
    struct strings lines;  /* "Summary (main.tf line 3, aws_instance.web)" */
    size_t count;          /* those that are not in `lines` included */
    bool wants_init;
    bool refuses_out;        /* HCP Terraform will save no plan for this workspace */
    const char *first_words; /* on standard error */

    int lines_since_error; /* of text; 0 if a location can no longer follow */
    const char *address;   /* of the error whose location is awaited, or NULL */
};

/* Take a message of a -json stream, or a line of text without colour. */
void drift_errors_take_json(struct drift_errors *errors, struct arena *scratch,
                            const cJSON *message);
void drift_errors_take_text(struct drift_errors *errors, struct arena *scratch, const char *line);

/* Gives the errors one a line, or NULL if there were none. */
const char *drift_errors_finish(struct drift_errors *errors, bool failed);
