/* The table of source types. */
#include "tfbell/gateway/source.h"

#define TYPES(X) X(tfc) X(agent) X(kubernetes) X(infra_manager)

#define DECLARE(name) extern const struct source_type source_##name;
#define ADDRESS(name) &source_##name,

TYPES(DECLARE)
const struct source_type *const source_types[] = {TYPES(ADDRESS) NULL};
