/* The parts of a rule file that have a file of their own here. */
#pragma once

#include "tfbell/gateway/config.h"

/* Both report every fault, and add what they can so that later parts report no false ones. */
void config_read_sources(struct option_reader *reader, const struct node *map,
                         struct config *config);
void config_read_destinations(struct option_reader *reader, const struct node *map,
                              struct config *config);

/* The keys of the top level, and those that every source and every destination takes. A
 * destination's presets depend on its type. */
extern const struct option_spec config_options[];
extern const struct option_spec config_source_options[];
const struct option_spec *config_destination_options(struct arena *arena,
                                                     const struct destination_type *type);

/* Keys that are left out stay zero, for config_complete_retry to fill from `inherited`. */
extern const struct option_spec config_retry_options[];
void config_complete_retry(struct option_reader *reader, const struct node *node,
                           struct retry_policy *retry, struct retry_policy inherited);

/* `sources` and `destinations` are both maps from a name to an entry that has a type. These report
 * what is wrong; `what` is "source" or "destination". */
size_t config_count_entries(struct option_reader *reader, const struct node *map, const char *what);
void config_check_name(struct option_reader *reader, const struct node *name, const char *what);
/* The index of the entry's type in `types`, or -1. */
int config_read_type(struct option_reader *reader, const struct node *entry, const char *what,
                     const struct strings *types);

/* Where the map's key has its value, or else where the map is. */
struct position config_position(const struct node *map, const char *key);

/* The real environment and files. Each path that is located goes into the config's `files`. */
struct surroundings config_surroundings(struct config *config);
const char *config_default_data_dir(struct arena *arena);
