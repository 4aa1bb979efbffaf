/* The table of destination types. */
#include "tfbell/gateway/destination.h"

#define TYPES(X) X(slack) X(pagerduty) X(email) X(teams) X(webhook) X(stdout)

#define DECLARE(name) extern const struct destination_type destination_##name;
#define ADDRESS(name) &destination_##name,

TYPES(DECLARE)
const struct destination_type *const destination_types[] = {TYPES(ADDRESS) NULL};
