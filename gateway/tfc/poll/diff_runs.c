/* Runs. Each has a note from when it is first seen until it is both finished and behind the
 * horizon. So a finished run without a note is old if it is behind the horizon, and else news. */
#include "diff_internal.h"

#include <string.h>

#include "tfbell/base/timestamp.h"
#include "tfbell/gateway/tfc_event.h"

/* A run that applies by itself may be confirmable for a moment. */
#define AUTO_APPLY_GRACE MINUTE

struct run_note {
    const char *workspace, *actor;
    int64_t created;
    struct strings said; /* the statuses that have been yielded */
    bool finished;
    const char *pool; /* for which it is queued, and since when */
    int64_t queued;
};

/* One look at one run. */
struct look {
    struct arena *scratch;
    struct diff *diff;
    const struct workspace_note *owner;
    const cJSON *run;
    struct run_note note;
    bool baseline;
    int64_t time; /* of the latest step so far */
};

static bool read_note(struct arena *scratch, const struct diff *diff, const char *id,
                      struct run_note *note)
{
    const cJSON *json = diff_recall(scratch, diff, NOTE_RUN, id);
    *note = (struct run_note){.workspace = json_string(json, "workspace"),
                              .actor = json_string(json, "actor"),
                              .created = json_int(json, "created", 0),
                              .said = json_strings(scratch, json, "said"),
                              .finished = json_bool(json, "finished", false),
                              .pool = json_string(json, "pool"),
                              .queued = json_int(json, "queued", 0)};
    return json != NULL;
}

static void write_note(struct diff *diff, const char *id, const struct run_note *note)
{
    struct buffer out = {0};
    json_open(&out, NULL, '{');
    json_put_string(&out, "workspace", note->workspace);
    json_put_optional(&out, "actor", note->actor);
    json_put_int(&out, "created", note->created);
    json_put_strings(&out, "said", &note->said);
    json_put_bool(&out, "finished", note->finished);
    if (note->pool) {
        json_put_string(&out, "pool", note->pool);
        json_put_int(&out, "queued", note->queued);
    }
    json_close(&out, '}');
    diff_note(diff, NOTE_RUN, id, &out);
}

static const cJSON *stamps_of(const cJSON *run)
{
    return json_object(tfc_attributes(run), "status-timestamps");
}

/* 0 if it has not had that status. */
static int64_t reached(const struct look *look, const char *status)
{
    char *name = arena_printf(look->scratch, "%s-at", status);
    for (char *c = name; (c = strchr(c, '_'));)
        *c = '-';
    int64_t time;
    return timestamp_parse(json_string(stamps_of(look->run), name), &time) ? time : 0;
}

/* Not every status has a stamp of its own name. */
static int64_t reached_present(const struct look *look, const char *status)
{
    int64_t own = reached(look, status), latest = look->time, time;
    const cJSON *stamps = stamps_of(look->run), *stamp;
    cJSON_ArrayForEach (stamp, stamps)
        if (timestamp_parse(cJSON_GetStringValue(stamp), &time) && time > latest)
            latest = time;
    /* Its creation may be before the end of an earlier run, which would then outrank it. */
    if (!stamps && look->note.finished && text_equal(tfc_id(look->run), look->owner->run))
        return look->diff->began;
    return own ? own : latest;
}

static bool is_final(const char *status)
{
    /* Only a final status outranks a trigger. */
    return tfc_run_kind(status, "run:created", NULL) != KIND_RUN_CREATED;
}

static bool is_waiting(const struct look *look, const char *status)
{
    if (text_ends_with(status, "policy_override") || text_ends_with(status, "_awaiting_decision"))
        return true;
    return json_bool(json_object(tfc_attributes(look->run), "actions"), "is-confirmable", false) &&
           (!tfc_flag(look->run, "auto-apply") ||
            look->diff->now - reached_present(look, status) >= AUTO_APPLY_GRACE);
}

/* Yields what the webhook with that trigger would have, unless that has been done. */
static void step(struct look *look, const char *status, const char *trigger, int64_t time)
{
    struct arena *scratch = look->scratch;
    look->time = time > look->time ? time : look->time;
    if (strings_contain(&look->note.said, status))
        return;
    strings_add(scratch, &look->note.said, status);
    enum kind kind = tfc_run_kind(status, trigger, NULL);
    if (look->baseline && kind != KIND_RUN_NEEDS_ATTENTION)
        return;

    struct tf_event event = workspace_note_event(scratch, look->diff, look->owner, kind);
    event.trigger = trigger;
    event.status = status;
    event.time = look->time;
    event.run_id = tfc_id(look->run);
    event.message = tfc_string(look->run, "message");
    event.url = arena_printf(scratch, "%s%s", text_or(event.url, ""),
                             tfc_path(scratch, "/runs/%s", event.run_id));
    tfc_run_flag(scratch, look->run, &event);
    if (look->baseline)
        pairs_set(scratch, &event.labels, LABEL_BASELINE, "true");
    diff_yield(look->diff, &event, tfc_run_identity(scratch, &event))->run_created =
        look->note.created;
}

static const char *final_trigger(const char *status)
{
    enum kind kind = tfc_run_kind(status, NULL, NULL);
    return kind == KIND_RUN_APPLIED || kind == KIND_RUN_NO_CHANGES || kind == KIND_RUN_PLAN_SAVED
               ? "run:completed"
               : "run:errored";
}

/* The stamps tell the whole way, but not whether it waited at any point that it has passed. */
static void retrace(struct look *look, const char *status)
{
    step(look, "pending", "run:created", look->note.created / SECOND * SECOND);
    if (reached(look, "planning") || text_equal(status, "planning"))
        step(look, "planning", "run:planning", reached(look, "planning"));
    if (reached(look, "applying") || text_equal(status, "applying"))
        step(look, "applying", "run:applying", reached(look, "applying"));

    look->note.finished = is_final(status);
    if (look->note.finished)
        step(look, status, final_trigger(status), reached_present(look, status));
    else if (is_waiting(look, status))
        step(look, status, "run:needs_attention", reached_present(look, status));

    /* A `pending` run waits for its workspace, not for an agent. */
    bool queued = text_equal(status, "plan_queued") || text_equal(status, "apply_queued");
    look->note.pool = queued ? look->owner->facts.pool_id : NULL;
    look->note.queued = reached_present(look, status);
}

static int64_t note_creation(struct diff *diff, const cJSON *run)
{
    int64_t created = tfc_time(run, "created-at");
    if (created > diff->newest_run)
        diff->newest_run = created;
    return created;
}

void diff_run_of(struct arena *scratch, struct diff *diff, const struct workspace_note *owner,
                 const struct tfc_reply *reply, const cJSON *run, bool is_news)
{
    const char *id = tfc_id(run), *status = tfc_string(run, "status");
    int64_t created = note_creation(diff, run);
    if (!id || !status)
        return;
    if (tfc_flag(run, "plan-only")) {
        diff_run_gone(diff, id);
        return;
    }
    struct look look = {.scratch = scratch, .diff = diff, .owner = owner, .run = run};
    if (!read_note(scratch, diff, id, &look.note)) {
        look.baseline = diff->baseline || (owner->health.baseline && created < diff->horizon);
        if (is_final(status) && (look.baseline || (created < diff->horizon && !is_news)))
            return;
    }
    table_put(&diff->seen, id, diff);
    look.note.workspace = owner->facts.id;
    look.note.created = created;
    look.note.actor =
        text_or(tfc_string(tfc_related(reply, run, "created-by"), "username"), look.note.actor);
    retrace(&look, status);
    write_note(diff, id, &look.note);
}

void diff_await_run(struct diff *diff, const struct workspace_note *owner, const char *id)
{
    struct run_note note;
    if (!read_note(diff->arena, diff, id, &note))
        write_note(diff, id, &(struct run_note){.workspace = owner->facts.id});
}

bool diff_run_is_open(struct arena *scratch, const struct diff *diff, const char *id)
{
    struct run_note note;
    return read_note(scratch, diff, id, &note) && !note.finished &&
           !strings_contain(&note.said, "applying");
}

/* A run of a workspace that is too new to have been listed is left to the next diff. */
void diff_run(struct diff *diff, const struct tfc_reply *reply, const cJSON *run)
{
    struct arena *scratch = arena_new();
    struct workspace_note owner;
    if (workspace_note_read(scratch, diff, tfc_id(tfc_relation(run, "workspace")), &owner))
        diff_run_of(scratch, diff, &owner, reply, run, false);
    arena_free(scratch);
}

bool diff_run_page(struct diff *diff, const struct tfc_reply *reply)
{
    int64_t oldest = NEVER;
    const cJSON *run;
    cJSON_ArrayForEach (run, reply->data) {
        diff_run(diff, reply, run);
        oldest = tfc_time(run, "created-at");
    }
    return !diff->baseline && (oldest >= diff->horizon || !diff_is_newest_first(reply));
}

bool diff_is_newest_first(const struct tfc_reply *page)
{
    const cJSON *last = cJSON_GetArrayItem(page->data, cJSON_GetArraySize(page->data) - 1);
    return tfc_time(page->data->child, "created-at") >= tfc_time(last, "created-at");
}

bool diff_is_mostly_finished(const struct tfc_reply *page)
{
    int finished = 0;
    const cJSON *run;
    cJSON_ArrayForEach (run, page->data)
        finished += is_final(tfc_string(run, "status"));
    return 2 * finished > cJSON_GetArraySize(page->data);
}

typedef void run_visit(struct diff *diff, const char *id, const struct run_note *note,
                       void *context);

static void each_run(struct diff *diff, run_visit *visit, void *context)
{
    struct arena *arena = arena_new();
    struct strings ids = notes_under(arena, diff->notes, NOTE_RUN);
    for (size_t i = 0; i < ids.count; i++) {
        struct arena *scratch = arena_new();
        struct run_note note;
        read_note(scratch, diff, ids.items[i], &note);
        visit(diff, ids.items[i], &note, context);
        arena_free(scratch);
    }
    arena_free(arena);
}

static void add_if_missing(struct diff *diff, const char *id, const struct run_note *note,
                           void *missing)
{
    if (!note->finished && !table_get(&diff->seen, id))
        strings_add(diff->arena, missing, arena_strdup(diff->arena, id));
}

struct strings diff_missing_runs(struct diff *diff)
{
    struct strings missing = {0};
    each_run(diff, add_if_missing, &missing);
    return missing;
}

void diff_run_gone(struct diff *diff, const char *id)
{
    diff_note(diff, NOTE_RUN, id, NULL);
}

static void add_to_backlog(struct diff *diff, const char *id, const struct run_note *note,
                           void *context)
{
    (void)id, (void)context;
    if (!note->pool)
        return;
    struct pool_backlog *backlog = table_get(&diff->backlogs, note->pool);
    if (!backlog) {
        backlog = ARENA_NEW(diff->arena, struct pool_backlog);
        table_put(&diff->backlogs, note->pool, backlog);
    }
    if (backlog->runs++ == 0 || note->queued < backlog->since)
        backlog->since = note->queued;
}

struct pool_backlog diff_backlog(struct diff *diff, const char *pool_id)
{
    if (!diff->has_backlogs)
        each_run(diff, add_to_backlog, NULL);
    diff->has_backlogs = true;
    const struct pool_backlog *backlog = table_get(&diff->backlogs, pool_id);
    return backlog ? *backlog : (struct pool_backlog){0};
}

static void forget_if_past(struct diff *diff, const char *id, const struct run_note *note,
                           void *context)
{
    (void)context;
    struct arena *scratch = arena_new();
    if ((note->finished && note->created < diff->horizon) ||
        !diff_recall(scratch, diff, NOTE_WORKSPACE, note->workspace))
        diff_run_gone(diff, id);
    arena_free(scratch);
}

/* The list of workspaces shows a run first, but only the list of runs says who made it. */
void diff_settle_runs(struct diff *diff)
{
    for (size_t i = 0; i < diff->findings.count; i++) {
        struct tf_event *event = &diff->findings.items[i].event;
        struct arena *scratch = arena_new();
        struct run_note note;
        if (event->run_id && read_note(scratch, diff, event->run_id, &note))
            event->actor = arena_strdup(diff->arena, note.actor);
        arena_free(scratch);
    }
    each_run(diff, forget_if_past, NULL);
}
