/* A plan. How its bytes are cut into pieces changes nothing. */
#include "fuzz.h"
#include "tfbell/rules/plan.h"

/* The event as JSON, or else the error. */
static const char *read_plan(struct arena *arena, const char *bytes, size_t length, size_t piece)
{
    struct plan_reader *reader = plan_reader_new();
    for (size_t at = 0; at < length; at += piece)
        if (!plan_reader_feed(reader, bytes + at, length - at < piece ? length - at : piece))
            break;
    struct tf_event event = tf_event_of(KIND_DRIFT_DETECTED);
    struct error error = {""};
    bool is_plan = plan_reader_finish(reader, arena, &event, &error);
    plan_reader_free(reader);
    if (!is_plan) {
        check_error(&error);
        return arena_strdup(arena, error.text);
    }
    CHECK(event.counts[COUNT_DRIFTED] >= (int64_t)event.resources.count);
    tf_event_admit(arena, &event, "drift", "plan", FUZZ_NOW);
    check_event(arena, &event);
    return arrival_encode(arena, &(struct arrival){.event = event});
}

void fuzz(struct arena *arena, const char *bytes, size_t length)
{
    const char *whole = read_plan(arena, bytes, length, length);
    CHECK(text_equal(whole, read_plan(arena, bytes, length, 1 + length % 7)));
}
