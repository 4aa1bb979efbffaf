/* One entry of a plan's `resource_changes` or `resource_drift`, gathered as it is scanned. */
#pragma once

#include "scan.h"
#include "tfbell/base/table.h"
#include "tfbell/rules/event.h"

/* The steps from the top of a plan to an entry. */
#define PLAN_ENTRY_DEPTH 2

enum plan_action {
    PLAN_NOTHING = 1 << 0, /* no-op, or read */
    PLAN_CREATE = 1 << 1,
    PLAN_UPDATE = 1 << 2,
    PLAN_DELETE = 1 << 3,
    PLAN_FORGET = 1 << 4,
    PLAN_OTHER = 1 << 5, /* an action that tfbell does not know */
};

/* All zeroes is an empty one. Its texts are as the plan writes them. */
struct plan_entry {
    struct arena *arena;
    const char *address, *type, *deposed;
    uint64_t identity; /* of the address */
    unsigned actions;
    bool is_unmanaged; /* a data source, or an ephemeral resource */
    bool moved, imported;

    bool has_before, has_after;
    struct table attributes;
    struct table objects; /* of a helm_release: the keys of `resources` */
    bool too_many_attributes;
};

/* Takes a value from within the entry. */
void plan_entry_take(struct plan_entry *entry, const struct scan_value *value);
/* Call at its end. An update that only trades null for an empty value becomes no action. */
void plan_entry_end(struct plan_entry *entry);
void plan_entry_clear(struct plan_entry *entry);

/* What happens to the resource, in a word; NULL if nothing does. */
const char *plan_entry_action(const struct plan_entry *entry);
/* A refresh turns many a null into "", [] or {}: `essential` leaves such attributes out. */
struct resource plan_entry_resource(struct arena *arena, const struct plan_entry *entry,
                                    bool essential);

/* Whether it is a release whose Kubernetes objects the Helm provider does not look at. */
bool plan_entry_is_opaque_release(const struct plan_entry *entry);
