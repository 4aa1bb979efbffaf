/* The little that tfbell needs to know of a folder's Terraform or Terragrunt code. */
#pragma once

#include "tfbell/base/text.h"

/* All zeroes is a module of which nothing is read yet. */
struct module_code {
    struct strings sources; /* of the modules that it calls, as written */
    bool has_source;        /* of a Terragrunt unit, however it is computed */
    bool has_backend;       /* with settings: an empty block is as usual in a shared module */
    bool runs_on_hcp;       /* a `cloud` block, or the `remote` backend */
    bool has_checks, has_release;
};

/* Each adds what one file says. What cannot be understood says nothing. */
void module_read_hcl(struct arena *arena, struct module_code *code, const char *text);
void module_read_json(struct arena *arena, struct module_code *code, const char *text);
