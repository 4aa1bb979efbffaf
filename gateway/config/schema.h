#pragma once

#include "tfbell/base/memory.h"

/* The JSON Schema (draft 7, which editors know best) of a rule file, on one line. */
const char *config_schema(struct arena *arena);
