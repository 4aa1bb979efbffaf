/* See story.h. */
#include "story.h"

#include "tfbell/base/timestamp.h"

#define MOMENTS 6 /* so few that ties are common */
#define PICK(dice, array) ((array)[dice_roll(dice, COUNT_OF(array))])

size_t dice_roll(struct dice *dice, size_t sides)
{
    dice->state = dice->state * 6364136223846793005U + 1442695040888963407U; /* Knuth's MMIX */
    return (size_t)(dice->state >> 33) % sides;
}

static struct tf_event *add(struct arena *arena, struct dice *dice, struct tf_events *story,
                            enum kind kind)
{
    struct tf_event *event = ARRAY_ADD(arena, story);
    *event = tf_event_of(kind);
    event->time = STORY_END - (int64_t)dice_roll(dice, MOMENTS) * SECOND;
    event->actor = dice_roll(dice, 2) ? "ann" : "bob";
    tf_event_admit(arena, event, "src", arena_printf(arena, "%zu", story->count), STORY_END);
    return event;
}

/* Steps are left out, as by a hook that is not subscribed to them, and their times are in no
 * order: within a run, time must not matter. */
static void add_run(struct arena *arena, struct dice *dice, struct tf_events *story)
{
    static const enum kind lives[][5] = {
        {KIND_RUN_CREATED, KIND_RUN_NEEDS_ATTENTION, KIND_RUN_APPLYING, KIND_RUN_APPLIED},
        {KIND_RUN_NEEDS_ATTENTION, KIND_RUN_APPLYING, KIND_RUN_FAILED},
        {KIND_RUN_NEEDS_ATTENTION, KIND_RUN_FAILED},
        {KIND_RUN_PLANNING, KIND_RUN_FAILED},
        {KIND_RUN_PLANNING, KIND_RUN_NO_CHANGES},
        {KIND_RUN_NEEDS_ATTENTION, KIND_RUN_DISCARDED},
        {KIND_RUN_NEEDS_ATTENTION, KIND_RUN_CANCELED},
        {KIND_RUN_PLANNING, KIND_RUN_NEEDS_ATTENTION, KIND_RUN_NEEDS_ATTENTION},
    };
    static const char *const flags[] = {LABEL_TARGETED, LABEL_REFRESH_ONLY, "a", "b", "c", "d"};
    const char *id = arena_printf(arena, "run-%zu", story->count), *flag = PICK(dice, flags);
    for (const enum kind *step = PICK(dice, lives); *step != KIND_OTHER; step++) {
        if (dice_roll(dice, 5) == 0)
            continue;
        struct tf_event *event = add(arena, dice, story, *step);
        event->run_id = id;
        event->status = arena_printf(arena, "status-%zu", story->count);
        pairs_set(arena, &event->labels, flag, "true");
    }
}

static void add_assessment(struct arena *arena, struct dice *dice, struct tf_events *story)
{
    static const enum kind kinds[] = {KIND_DRIFT_DETECTED,   KIND_DRIFT_DETECTED,
                                      KIND_DRIFT_CLEARED,    KIND_CHECK_FAILED,
                                      KIND_CHECK_PASSED,     KIND_ASSESSMENT_FAILED,
                                      KIND_ASSESSMENT_STALE, KIND_ASSESSMENT_RECOVERED};
    struct tf_event *event = add(arena, dice, story, PICK(dice, kinds));
    if (event->kind == KIND_DRIFT_DETECTED)
        event->counts[COUNT_DRIFTED] = 1 + (int64_t)dice_roll(dice, 2);
    if ((event->kind == KIND_DRIFT_DETECTED || event->kind == KIND_DRIFT_CLEARED) &&
        dice_roll(dice, 3) == 0)
        event->counts[COUNT_CHECKS_FAILED] = 0;
}

void story_of_workspace(struct arena *arena, struct dice *dice, const char *name,
                        struct tf_events *story)
{
    size_t first = story->count;
    for (size_t runs = dice_roll(dice, 4); runs > 0; runs--)
        add_run(arena, dice, story);
    for (size_t assessments = dice_roll(dice, 5); assessments > 0; assessments--)
        add_assessment(arena, dice, story);
    if (dice_roll(dice, 6) == 0)
        add(arena, dice, story, KIND_WORKSPACE_DELETED);
    for (size_t i = first; i < story->count; i++) {
        story->items[i].organization = "acme";
        story->items[i].workspace = name;
    }
}

void story_of_agent(struct arena *arena, struct dice *dice, struct tf_events *story)
{
    static const enum kind kinds[] = {
        KIND_AGENT_STARTED, KIND_AGENT_JOB_FINISHED, KIND_AGENT_RECOVERED, KIND_AGENT_JOB_STARTED,
        KIND_AGENT_STOPPED, KIND_AGENT_ERROR,        KIND_AGENT_CRASHED,   KIND_AGENT_LOST};
    for (size_t count = 1 + dice_roll(dice, 6); count > 0; count--) {
        struct tf_event *event = add(arena, dice, story, PICK(dice, kinds));
        pairs_set(arena, &event->labels, LABEL_AGENT, "runner");
    }
}

void story_of_cluster_object(struct arena *arena, struct dice *dice, struct tf_events *story)
{
    static const char *const warnings[] = {"BackOff", "FailedMount"};
    static const char *const others[] = {"Scheduled", "UpToDate", "Pulled"};
    for (size_t count = 1 + dice_roll(dice, 6); count > 0; count--) {
        bool warns = dice_roll(dice, 2);
        struct pairs *labels =
            &add(arena, dice, story, warns ? KIND_CLUSTER_WARNING : KIND_CLUSTER_NORMAL)->labels;
        pairs_set(arena, labels, LABEL_REASON, warns ? PICK(dice, warnings) : PICK(dice, others));
        pairs_set(arena, labels, LABEL_CLUSTER, "eu");
        pairs_set(arena, labels, LABEL_NAMESPACE, "web");
        pairs_set(arena, labels, LABEL_OBJECT_KIND, "Pod");
        pairs_set(arena, labels, LABEL_OBJECT, "api");
    }
}

struct tf_events story_shuffle(struct arena *arena, struct dice *dice,
                               const struct tf_events *story)
{
    struct tf_events order = {0};
    for (size_t i = 0; i < story->count; i++) {
        for (size_t copies = 1 + (dice_roll(dice, 4) == 0); copies > 0; copies--) {
            ARRAY_ADD(arena, &order);
            size_t place = dice_roll(dice, order.count);
            order.items[order.count - 1] = order.items[place];
            order.items[place] = story->items[i];
        }
    }
    return order;
}

#define IS(event, ...) \
    is_one_of(event, (enum kind[]){__VA_ARGS__}, COUNT_OF(((enum kind[]){__VA_ARGS__})))

static bool is_one_of(const struct tf_event *event, const enum kind *kinds, size_t count)
{
    while (count > 0 && kinds[count - 1] != event->kind)
        count--;
    return count > 0;
}

const char *model_problem(struct arena *arena, const struct tf_event *event)
{
    if (IS(event, KIND_AGENT_ERROR, KIND_AGENT_CRASHED, KIND_AGENT_LOST))
        return "src:agent=runner:agent";
    if (IS(event, KIND_CLUSTER_WARNING))
        return "src:eu:web:Pod=api:cluster";
    if (IS(event, KIND_RUN_NEEDS_ATTENTION))
        return arena_printf(arena, "src:acme:%s:approval=%s", event->workspace, event->run_id);
    const char *row = IS(event, KIND_RUN_FAILED)                                 ? "run"
                      : IS(event, KIND_DRIFT_DETECTED)                           ? "drift"
                      : IS(event, KIND_CHECK_FAILED)                             ? "checks"
                      : IS(event, KIND_ASSESSMENT_FAILED, KIND_ASSESSMENT_STALE) ? "assessment"
                                                                                 : NULL;
    return row ? arena_printf(arena, "src:acme:%s:%s", event->workspace, row) : NULL;
}

/* The table's "closed by", for an `other` that is later. */
static bool is_cure(const struct tf_event *event, const struct tf_event *other, bool polled)
{
    bool succeeded = IS(other, KIND_RUN_APPLIED, KIND_RUN_NO_CHANGES) &&
                     !pairs_get(&other->labels, LABEL_TARGETED) &&
                     !pairs_get(&other->labels, LABEL_REFRESH_ONLY);
    switch (event->kind) {
    case KIND_RUN_FAILED:
        return succeeded;
    case KIND_DRIFT_DETECTED:
        return IS(other, KIND_DRIFT_CLEARED) || (succeeded && !polled);
    case KIND_CHECK_FAILED:
        return IS(other, KIND_CHECK_PASSED) || other->counts[COUNT_CHECKS_FAILED] == 0;
    case KIND_ASSESSMENT_FAILED:
    case KIND_ASSESSMENT_STALE:
        return IS(other, KIND_ASSESSMENT_RECOVERED, KIND_DRIFT_DETECTED, KIND_DRIFT_CLEARED,
                  KIND_CHECK_FAILED, KIND_CHECK_PASSED);
    case KIND_CLUSTER_WARNING:
        return IS(other, KIND_CLUSTER_NORMAL) &&
               !text_equal(pairs_get(&other->labels, LABEL_REASON), "Pulled");
    default:
        return IS(other, KIND_AGENT_STARTED, KIND_AGENT_JOB_FINISHED, KIND_AGENT_RECOVERED);
    }
}

static bool ends(const struct tf_event *event, const struct tf_event *other, bool polled)
{
    if (!text_equal(event->workspace, other->workspace))
        return false;
    if (IS(other, KIND_WORKSPACE_DELETED))
        return other->time >= event->time;
    if (IS(event, KIND_RUN_NEEDS_ATTENTION))
        return text_equal(event->run_id, other->run_id) &&
               !IS(other, KIND_RUN_CREATED, KIND_RUN_PLANNING, KIND_RUN_NEEDS_ATTENTION);
    return other->time > event->time && is_cure(event, other, polled);
}

bool model_is_over(const struct tf_event *event, const struct tf_events *known, bool polled)
{
    for (size_t i = 0; i < known->count; i++)
        if (ends(event, &known->items[i], polled))
            return true;
    return false;
}

struct strings model_open_problems(struct arena *arena, const struct tf_events *known, bool polled)
{
    struct strings keys = {0};
    for (size_t i = 0; i < known->count; i++) {
        const char *key = model_problem(arena, &known->items[i]);
        if (key && !model_is_over(&known->items[i], known, polled))
            strings_add_once(arena, &keys, key);
    }
    strings_sort(&keys);
    return keys;
}
