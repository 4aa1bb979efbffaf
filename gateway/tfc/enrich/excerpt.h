/* Picks the errors out of a run's log, piece by piece and in bounded memory. */
#pragma once

#include "tfbell/gateway/tfc_api.h"

#define EXCERPT_MAX 500

/* All zeroes is a reader at the start of a log. */
struct excerpt_reader {
    struct buffer line;
    bool overlong; /* the line is being skipped */
    enum {
        EXCERPT_OUTSIDE,
        EXCERPT_IN_ERROR,
        EXCERPT_IN_SNIPPET
    } place;
    struct buffer errors;
    struct buffer verdict; /* the runner's own last word, for a log with no error in it */
};

/* Takes Terraform's text, coloured or not, and its JSON lines. False once it has enough. */
bool excerpt_feed(struct excerpt_reader *reader, const char *bytes, size_t length);
/* The errors, less source snippets and their values; NULL if there are none. Not yet masked. */
const char *excerpt_finish(struct excerpt_reader *reader, struct arena *arena);
void excerpt_free(struct excerpt_reader *reader);

/* Masks, and only then cuts: half a secret would match no pattern. NULL if the mask failed. */
const char *excerpt_for_show(struct arena *arena, const struct tfc_mask *mask, const char *errors);
