/* The steps of a poll that ask the API. */
#pragma once

#include "poll.h"

poll_step poll_list_workspaces, poll_read_assessments, poll_list_runs, poll_list_moved_runs,
    poll_list_unfinished_runs, poll_read_missing_runs, poll_read_missing_workspaces,
    poll_list_pools, poll_list_agents;
