/* The order of a round. Events are durable before the notes say that they were yielded, so a crash
 * in between can only yield them again, under the same ids. */
#include "poll_steps.h"

#include "poll_fetch.h"
#include "poll_store.h"
#include "tfbell/gateway/clock.h"

static void begin_census(struct round *round)
{
    round->census = census_begin(round->arena, &round->memory->notes, round->source,
                                 round->organization, round->settings, clock_now());
    round_next_step(round);
}

static void finish_census(struct round *round)
{
    round->events = census_finish(round->census, round->saw_all_runs);
    round_next_step(round);
}

static round_step *const steps[] = {
    round_load_notes,
    begin_census,
    round_list_workspaces,
    round_read_assessments,
    round_list_runs,
    round_list_moved_runs,
    round_list_unfinished_runs,
    round_read_missing_runs,
    round_read_missing_workspaces,
    round_list_pools,
    round_list_agents,
    round_review_problems,
    finish_census,
    round_drop_repeats,
    round_submit,
    round_save_notes,
    NULL,
};

void round_start(struct round *round)
{
    round->steps = steps;
    steps[0](round);
}
