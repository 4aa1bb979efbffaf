/* How a round moves on. */
#include "poll.h"

static void run_step(struct round *round)
{
    if (round->abandoned || !*round->steps)
        round->done(round);
    else
        (*round->steps)(round);
}

void round_next_item(struct round *round)
{
    round->item++;
    run_step(round);
}

void round_next_step(struct round *round)
{
    round->steps++;
    round->item = 0;
    run_step(round);
}

void round_complain(struct round *round, const char *what, const char *why)
{
    if (!round->trouble)
        round->trouble = arena_printf(round->arena, "%s: %s", what, text_or(why, "it failed"));
}

void round_give_up(struct round *round, const char *what, const char *why)
{
    round_complain(round, what, why);
    notes_clear(&round->memory->notes);
    round->memory->loaded = false;
    round->done(round);
}
