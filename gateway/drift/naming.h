/* The flags by which `drift` and `run` say whose an event is. */
#pragma once

#include "gateway/command/command.h"

/* clang-format off */
#define FLAGS_OF_NAMING \
    {"workspace", 0, "NAME", "what to call it (default: the folder's name)"}, \
    {"organization", 0, "NAME", "the organization that it belongs to"}, \
    {"tag", 0, "TAG", "a tag for rules to match; may be repeated"}, \
    {"label", 0, "KEY=VALUE", "a label for rules to match; may be repeated"}, \
    {"link", 0, "URL", "a page for the message to link to"}
/* clang-format on */

/* Sets what the flags give. False, once it has said so, on wrong usage. */
bool naming_read(const struct invocation *invocation, struct tf_event *event);

/* Unless --workspace has named the event, makes it that folder's, under that name. */
void naming_default(struct arena *arena, struct tf_event *event, const char *name,
                    const char *directory);

/* Admits the event under an identity that no other has. */
void naming_admit(struct arena *arena, struct tf_event *event);
