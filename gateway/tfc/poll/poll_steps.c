/* The order of a poll. Events are durable before the notes say that they were yielded, so a crash
 * in between can only yield them again, under the same ids. */
#include "poll_steps.h"

#include "poll_fetch.h"
#include "poll_store.h"
#include "tfbell/gateway/clock.h"

static void begin_diff(struct poll *poll)
{
    poll->diff = diff_begin(poll->arena, &poll->memory->notes, poll->source, poll->organization,
                            poll->settings, clock_now());
    poll_next_step(poll);
}

static void finish_diff(struct poll *poll)
{
    poll->events = diff_finish(poll->diff, poll->saw_all_runs);
    poll_next_step(poll);
}

static poll_step *const steps[] = {
    poll_load_notes,
    begin_diff,
    poll_list_workspaces,
    poll_read_assessments,
    poll_list_runs,
    poll_list_moved_runs,
    poll_list_unfinished_runs,
    poll_read_missing_runs,
    poll_read_missing_workspaces,
    poll_list_pools,
    poll_list_agents,
    poll_review_problems,
    finish_diff,
    poll_drop_repeats,
    poll_submit,
    poll_save_notes,
    NULL,
};

void poll_start(struct poll *poll)
{
    poll->steps = steps;
    steps[0](poll);
}
