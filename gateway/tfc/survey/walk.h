/* How a survey finds its places. */
#pragma once

#include "tfbell/base/timestamp.h"
#include "tfbell/gateway/survey.h"

/* How long a call may be held up by 429s: twice the API's longest window. */
#define SURVEY_PATIENCE (2 * MINUTE)

/* Fills the survey's `projects` and `workspaces`. */
bool survey_walk(struct survey *survey, const struct selection *selection, struct error *error);
