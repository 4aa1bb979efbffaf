/* How a tour finds its places. */
#pragma once

#include "tfbell/base/timestamp.h"
#include "tfbell/gateway/survey.h"

/* How long a call may be held up by 429s: twice the API's longest window. */
#define TOUR_PATIENCE (2 * MINUTE)

/* Fills the tour's `projects` and `workspaces`. */
bool tour_walk(struct tour *tour, const struct selection *selection, struct error *error);
