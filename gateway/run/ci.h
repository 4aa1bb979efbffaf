/* What the variables of GitHub Actions, GitLab CI and Atlantis say of the job. */
#pragma once

#include "tfbell/rules/event.h"

/* Sets the run's id, the actor and the commit, and the link unless there is one. */
void ci_describe(struct arena *arena, struct tf_event *event);
/* Whether the job is of a pull request. */
bool ci_is_review(void);
