/* Opening a team's file; team.h declares what reads on in it. */
#pragma once

#include "tfbell/rules/team.h"

/* The reader of `include`. */
bool team_file_read(struct option_reader *reader, const struct node *node, void *field);
