/* What the events of one rule file can say. A condition that asks for anything else is a slip. */
#pragma once

#include "tfbell/rules/document.h"

/* Problems are kept by source, so this is how one `tfbell drift` finds what another opened. */
#define DRIFT_SOURCE "drift"

/* Who chooses the words of a source's events, from the most known to the least. */
enum speaker {
    SPEAKER_TFC = -1,
    SPEAKER_VENDOR, /* it has statuses and triggers of its own */
    SPEAKER_USER,   /* workspaces, phases and labels may be anything too */
};

struct known_source {
    const char *name;
    enum speaker speaker;
};

struct vocabulary {
    ARRAY(struct known_source) sources;
    struct strings labels;     /* that rules set, or that the events of tests have; sorted */
    struct strings full_names; /* ORGANIZATION/WORKSPACE, of the events of tests */
};

/* Adds what the `rules` and `tests` of a file tell. `root` may be NULL. */
void vocabulary_learn(struct arena *arena, struct vocabulary *vocabulary, const struct node *root);
