/* An event in one line. It may be all that a phone's lock screen shows. */
#include "tfbell/rules/event.h"

#include <inttypes.h>

static const char *label(const struct tf_event *event, const char *name)
{
    return pairs_get(&event->labels, name);
}

static const char *within(struct arena *arena, const char *outer, const char *inner)
{
    return outer && inner ? arena_printf(arena, "%s/%s", outer, inner) : inner;
}

static bool is_about_an_agent(const struct tf_event *event)
{
    bool is_about_a_job =
        event->kind >= KIND_AGENT_JOB_STARTED && event->kind <= KIND_AGENT_JOB_FAILED;
    bool is_about_a_run = event->kind == KIND_AGENT_HOOK || is_about_a_job;
    bool is_agent_kind = text_starts_with(kind_names[event->kind], "agent.");
    return label(event, LABEL_AGENT) && (!event->workspace || (is_agent_kind && !is_about_a_run));
}

const char *tf_event_place(struct arena *arena, const struct tf_event *event)
{
    if (label(event, LABEL_OBJECT))
        return arena_printf(
            arena, "%s %s", text_or(label(event, LABEL_OBJECT_KIND), "object"),
            within(arena, label(event, LABEL_NAMESPACE), label(event, LABEL_OBJECT)));
    if (is_about_an_agent(event))
        return arena_printf(arena, "agent %s", label(event, LABEL_AGENT));
    if (event->workspace)
        return within(arena, event->organization, event->workspace);
    if (label(event, LABEL_POOL))
        return arena_printf(arena, "pool %s", label(event, LABEL_POOL));
    return event->organization;
}

static const char *what_happened(struct arena *arena, const struct tf_event *event)
{
    if (event->kind == KIND_RUN_FAILED && text_equal(event->phase, "apply"))
        return "Apply failed";
    if (event->kind == KIND_WORKSPACE_DESTROY_RESULT && event->severity >= SEVERITY_ERROR)
        return "Auto destroy failed";
    if (event->kind == KIND_OTHER && event->trigger)
        return arena_printf(arena, "Notification \"%s\"", event->trigger);
    if (event->kind == KIND_CLUSTER_WARNING || event->kind == KIND_CLUSTER_NORMAL)
        return text_or(label(event, LABEL_REASON), kind_headline(event->kind));
    return kind_headline(event->kind);
}

static void add_count(struct buffer *out, int64_t count, const char *noun)
{
    if (count > 0)
        buffer_printf(out, ": %" PRId64 " %s%s", count, noun, text_plural(count));
}

const char *tf_event_headline(struct arena *arena, const struct tf_event *event)
{
    struct buffer out = {0};
    buffer_add(&out, what_happened(arena, event));

    const char *place = tf_event_place(arena, event);
    if (place) {
        bool is_a_thing = label(event, LABEL_OBJECT) || is_about_an_agent(event);
        buffer_add(&out, is_a_thing ? " on " : " in ");
        buffer_add(&out, place);
    }
    if (event->kind == KIND_DRIFT_DETECTED)
        add_count(&out, event->counts[COUNT_DRIFTED], "resource");
    if (event->kind == KIND_CHECK_FAILED)
        add_count(&out, event->counts[COUNT_CHECKS_FAILED], "check");
    bool destroys = event->kind == KIND_RUN_NEEDS_ATTENTION && event->counts[COUNT_DESTROY] > 0;
    if (destroys)
        buffer_printf(&out, ": %" PRId64 " to destroy", event->counts[COUNT_DESTROY]);
    if (label(event, LABEL_STOPPED_BY))
        buffer_printf(&out, "%s stopped by %s", destroys ? "," : ":",
                      label(event, LABEL_STOPPED_BY));
    return text_one_line(arena, buffer_finish(&out, arena));
}
