/* The steps of a round that ask the API. */
#pragma once

#include "poll.h"

round_step round_list_workspaces, round_read_assessments, round_list_runs, round_list_moved_runs,
    round_list_unfinished_runs, round_read_missing_runs, round_read_missing_workspaces,
    round_list_pools, round_list_agents;
