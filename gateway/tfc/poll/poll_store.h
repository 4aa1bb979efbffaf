/* The steps of a poll that use the store. */
#pragma once

#include "poll.h"

poll_step poll_load_notes, poll_review_problems, poll_drop_repeats, poll_submit, poll_save_notes;
