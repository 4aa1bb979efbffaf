/* The fields of an event by name, as conditions and templates read them. */
#pragma once

#include "tfbell/rules/event.h"

enum field_use {
    FIELD_IN_MATCH = 1,
    FIELD_IN_TEMPLATE = 2,
};

struct field {
    const struct field_spec *spec;
    const char *key; /* of `labels.KEY` and `tag.KEY`; points into the name that was looked up */
};

bool field_find(const char *name, enum field_use use, struct field *field);
/* Whether the field is a list, such as the tags, rather than one value. */
bool field_is_list(const struct field *field);
/* Adds the names that `word` could have been meant as, for text_nearest. */
void field_candidates(struct arena *arena, const char *word, enum field_use use,
                      struct strings *names);

/* All zeroes starts at the first value. */
struct field_cursor {
    size_t index;
    char scratch[32];
};

/* The field's next value, or NULL after the last. A field that is unknown has none. */
const char *field_next(const struct field *field, const struct tf_event *event,
                       struct field_cursor *cursor);
