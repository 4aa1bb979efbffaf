/* The `api` section of source type `tfc`. */
#pragma once

#include "tfbell/gateway/tfc_api.h"

extern const struct option_spec tfc_options[];

void tfc_settings_validate(struct option_reader *reader, const struct node *map,
                           struct source *source);
