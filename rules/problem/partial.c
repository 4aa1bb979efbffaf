/* A partial plan that finds nothing arrives as assessment.recovered, which alone clears no drift.
 */
#include "partial.h"

#include "folder.h"
#include "tfbell/base/table.h"

static void count_up(int64_t *count, bool applies)
{
    *count += applies && *count != COUNT_UNKNOWN;
}

static void carry_over(struct arena *arena, struct tf_event *event, const struct resource *resource)
{
    const char *action = resource->action;
    bool replaces = text_equal(action, "replace");
    *ARRAY_ADD(arena, &event->resources) = *resource;
    count_up(&event->counts[COUNT_ADD], replaces || text_equal(action, "create"));
    count_up(&event->counts[COUNT_CHANGE], text_equal(action, "update"));
    count_up(&event->counts[COUNT_DESTROY], replaces || text_equal(action, "delete"));
}

/* Gives how many of `known` the plan did not look at, listed or not. */
static int64_t add_unseen(struct arena *arena, struct tf_event *event, const struct tf_event *known)
{
    struct table seen = {0};
    for (size_t i = 0; i < event->resources.count; i++)
        table_put(&seen, event->resources.items[i].address, event);
    for (size_t i = 0; i < event->unchanged.count; i++)
        table_put(&seen, event->unchanged.items[i], event);

    int64_t listed = (int64_t)known->resources.count, all = known->counts[COUNT_DRIFTED];
    int64_t unseen = all > listed ? all - listed : listed == 0;
    for (size_t i = 0; i < known->resources.count; i++) {
        if (!table_get(&seen, known->resources.items[i].address)) {
            carry_over(arena, event, &known->resources.items[i]);
            unseen++;
        }
    }
    table_clear(&seen, NULL);
    return unseen;
}

const char *partial_complete(struct arena *arena, const struct subject *subject,
                             struct tf_event *event)
{
    bool is_clean = event->kind == KIND_ASSESSMENT_RECOVERED;
    if (!tf_event_has_flag(event, LABEL_PARTIAL) ||
        !(is_clean || event->kind == KIND_DRIFT_DETECTED))
        return NULL;
    const struct problem *problem =
        subject_problem(subject, folder_problem_key(arena, subject, PROBLEM_DRIFT, event));
    if (!problem)
        return NULL;

    struct tf_event known = tf_event_fork(arena, &problem->event);
    struct tf_event whole = tf_event_fork(arena, event);
    int64_t unseen = add_unseen(arena, &whole, &known);
    bool fixes_nothing = whole.resources.count == known.resources.count;
    if (!(is_clean && fixes_nothing)) {
        int64_t found = event->counts[COUNT_DRIFTED];
        whole.counts[COUNT_DRIFTED] = (found > 0 ? found : 0) + unseen;
        if (is_clean) {
            whole.kind = unseen ? KIND_DRIFT_DETECTED : KIND_DRIFT_CLEARED;
            whole.severity = kind_severity(whole.kind);
        }
        whole.title = NULL;
        *event = whole;
    }
    return unseen ? "the plan is partial: drift that it did not look at stays open"
                  : "the plan is partial, but it looked at all that had drifted";
}
