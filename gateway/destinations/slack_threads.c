/* A bot's memory of its messages. It is read and written with every message, so it stays small. */
#include "slack_threads.h"

#include "request.h"

#define MAX_FINISHED 10 /* kept only so that a straggling step finds its run */
#define MAX_THREADS 200

enum stage {
    STAGE_CREATED,
    STAGE_PLANNING,
    STAGE_PLANNED,
    STAGE_APPLYING,
    STAGE_FINISHED,
};

static enum stage stage_of(enum kind kind)
{
    switch (kind) {
    case KIND_RUN_CREATED:
        return STAGE_CREATED;
    case KIND_RUN_PLANNING:
        return STAGE_PLANNING;
    case KIND_RUN_NEEDS_ATTENTION:
    case KIND_RUN_POLICY_FAILED:
    case KIND_RUN_PLAN_SAVED:
        return STAGE_PLANNED;
    case KIND_RUN_APPLYING:
        return STAGE_APPLYING;
    default:
        return STAGE_FINISHED;
    }
}

static cJSON *threads_of(cJSON *memo)
{
    return cJSON_GetObjectItemCaseSensitive(memo, "threads");
}

const char *slack_run_of(const struct tf_event *event)
{
    return kind_is_run(event->kind) ? event->run_id : NULL;
}

cJSON *slack_thread_find(cJSON *memo, const char *channel, const char *field, const char *value)
{
    if (!value || !text_equal(json_string(memo, "for"), channel))
        return NULL;
    cJSON *threads = threads_of(memo), *thread;
    cJSON_ArrayForEach (thread, threads)
        if (text_equal(json_string(thread, field), value))
            return thread;
    return NULL;
}

cJSON *slack_thread_add(cJSON *memo, const char *channel, const cJSON *answer)
{
    if (!text_equal(json_string(memo, "for"), channel) || !json_array(memo, "threads")) {
        state_clear(memo);
        state_set(memo, "for", channel);
        CHECK(cJSON_AddArrayToObject(memo, "threads"));
    }
    cJSON *thread = cJSON_CreateObject();
    CHECK(cJSON_AddItemToArray(threads_of(memo), thread));
    /* An edit needs the channel's id, where a post takes its name too. */
    state_set(thread, "channel", text_or(json_string(answer, "channel"), channel));
    state_set(thread, "ts", json_string(answer, "ts"));
    return thread;
}

void slack_thread_forget(cJSON *memo, cJSON *thread)
{
    cJSON_Delete(cJSON_DetachItemViaPointer(threads_of(memo), thread));
}

void slack_thread_show(cJSON *thread, const struct tf_event *event)
{
    state_set(thread, THREAD_RUN, slack_run_of(event));
    state_set_int(thread, "stage", stage_of(event->kind));
    state_set_int(thread, "time", event->time);
}

bool slack_thread_is_ahead(const cJSON *thread, const struct tf_event *event)
{
    int64_t shown = json_int(thread, "stage", STAGE_CREATED), stage = stage_of(event->kind);
    if (!slack_run_of(event))
        return false;
    return shown != stage ? shown > stage : json_int(thread, "time", 0) > event->time;
}

bool slack_thread_has_moved_on(const cJSON *thread, const cJSON *copy)
{
    int64_t stage = json_int(thread, "stage", 0), before = json_int(copy, "stage", 0);
    return stage != before ? stage > before
                           : json_int(thread, "time", 0) > json_int(copy, "time", 0);
}

void slack_threads_assign(cJSON *memo, const char *problem, cJSON *thread)
{
    cJSON *threads = threads_of(memo), *other;
    cJSON_ArrayForEach (other, threads)
        if (text_equal(json_string(other, THREAD_PROBLEM), problem))
            state_set(other, THREAD_PROBLEM, NULL);
    if (thread)
        state_set(thread, THREAD_PROBLEM, problem);
}

/* From least to most worth keeping. */
enum worth {
    WORTH_NOTHING,
    WORTH_FINISHED_RUN,
    WORTH_LIVE_RUN,
    WORTH_OPEN_PROBLEM,
};

static enum worth worth_of(const cJSON *thread)
{
    if (json_string(thread, THREAD_PROBLEM))
        return WORTH_OPEN_PROBLEM;
    if (!json_string(thread, THREAD_RUN))
        return WORTH_NOTHING;
    return json_int(thread, "stage", 0) == STAGE_FINISHED ? WORTH_FINISHED_RUN : WORTH_LIVE_RUN;
}

static void forget_oldest(cJSON *memo, enum worth worth, int count)
{
    cJSON *threads = threads_of(memo);
    for (cJSON *thread = threads->child, *next; thread && count > 0; thread = next) {
        next = thread->next;
        if (worth_of(thread) == worth) {
            slack_thread_forget(memo, thread);
            count--;
        }
    }
}

void slack_threads_prune(cJSON *memo)
{
    const cJSON *threads = json_array(memo, "threads"), *thread;
    if (!threads)
        return;
    int finished = 0;
    cJSON_ArrayForEach (thread, threads)
        finished += worth_of(thread) == WORTH_FINISHED_RUN;
    forget_oldest(memo, WORTH_NOTHING, cJSON_GetArraySize(threads));
    forget_oldest(memo, WORTH_FINISHED_RUN, finished - MAX_FINISHED);
    for (enum worth worth = WORTH_FINISHED_RUN; worth <= WORTH_OPEN_PROBLEM; worth++)
        forget_oldest(memo, worth, cJSON_GetArraySize(threads) - MAX_THREADS);
}
