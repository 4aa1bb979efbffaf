/* Finding the folders of a repository that are there to be planned. */
#pragma once

#include "tfbell/base/error.h"
#include "tfbell/base/text.h"

struct search_result {
    struct pairs folders; /* name and path, in order; one that cannot be read is among them */
    size_t shared;        /* modules that were left out */
};

bool search_folders(struct arena *arena, const char *top, struct search_result *result,
                    struct error *error);
