/* Reading what Terraform, OpenTofu or Terragrunt prints, in whatever pieces it comes. */
#pragma once

#include "errors.h"
#include "tfbell/rules/transcript.h"

struct terraform_output {
    struct drift_errors errors;
    struct transcript transcript;
    struct strings *listing; /* if it is not NULL, it gets the first lines of standard output */
    struct buffer unended[2];
};

struct terraform_output terraform_output_of(struct arena *arena);
void terraform_output_take(struct terraform_output *output, bool is_stderr, const char *bytes,
                           size_t length);
/* Ends both streams, and gives the errors as drift_errors_finish does. */
const char *terraform_output_finish(struct terraform_output *output, bool failed);
