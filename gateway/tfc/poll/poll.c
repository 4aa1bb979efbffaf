/* How a poll moves on. */
#include "poll.h"

static void run_step(struct poll *poll)
{
    if (poll->abandoned || !*poll->steps)
        poll->done(poll);
    else
        (*poll->steps)(poll);
}

void poll_next_item(struct poll *poll)
{
    poll->item++;
    run_step(poll);
}

void poll_next_step(struct poll *poll)
{
    poll->steps++;
    poll->item = 0;
    run_step(poll);
}

void poll_complain(struct poll *poll, const char *what, const char *why)
{
    if (!poll->trouble)
        poll->trouble = arena_printf(poll->arena, "%s: %s", what, text_or(why, "it failed"));
}

void poll_give_up(struct poll *poll, const char *what, const char *why)
{
    poll_complain(poll, what, why);
    notes_clear(&poll->memory->notes);
    poll->memory->loaded = false;
    poll->done(poll);
}
