/* The steps of a round that use the store. */
#pragma once

#include "poll.h"

round_step round_load_notes, round_review_problems, round_drop_repeats, round_submit,
    round_save_notes;
