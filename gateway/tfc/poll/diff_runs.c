/* Runs. Each has a note from when it is first seen until it has finished for good and is behind
 * the horizon. So a finished run without a note is old if it is behind the horizon, and else news.
 */
#include "diff_internal.h"

/* A run that applies by itself may be confirmable for a moment. */
#define AUTO_APPLY_GRACE MINUTE

struct run_note {
    const char *workspace, *actor;
    int64_t created;
    struct strings said; /* the statuses that have been yielded */
    bool finished;
    bool saved;       /* it has finished as a plan that can still be applied, or discarded */
    const char *pool; /* the id of the pool for which it is queued, or NULL */
    int64_t queued;   /* since when */
};

/* One look at one run. */
struct look {
    struct diff *diff;
    const struct workspace_note *owner;
    const cJSON *run;
    struct run_note note;
    bool baseline;
    int64_t time; /* of the latest step so far */
};

#define FIELD(member, type) NOTE_FIELD(#member, type, run_note, member)
static const struct note_field fields[] = {
    FIELD(workspace, TEXT), FIELD(actor, TEXT),    FIELD(created, NUMBER),
    FIELD(said, TEXTS),     FIELD(finished, FLAG), FIELD(saved, FLAG),
    FIELD(pool, TEXT),      FIELD(queued, NUMBER), {0},
};

static bool read_note(const struct diff *diff, const char *id, struct run_note *note)
{
    return notes_read(diff->scratch, diff->notes, NOTE_RUN, id, fields, note);
}

static int64_t reached(const struct look *look, const char *status)
{
    return tfc_reached(look->diff->scratch, look->run, status);
}

/* When it reached its present status: by its latest stamp, if that status has none of its own. */
static int64_t reached_present(const struct look *look, const char *status)
{
    int64_t own = reached(look, status), latest = look->time, time;
    const cJSON *stamps = tfc_stamps(look->run), *stamp;
    cJSON_ArrayForEach (stamp, stamps)
        if (timestamp_parse(cJSON_GetStringValue(stamp), &time) && time > latest)
            latest = time;
    /* With no stamps, dating a current run by its creation could put it before an earlier run's
     * end. */
    if (!stamps && look->note.finished && text_equal(tfc_id(look->run), look->owner->run))
        return look->diff->began;
    return own ? own : latest;
}

static bool is_final(const char *status)
{
    /* tfc_run_kind goes by the trigger unless the status is a final one. */
    return tfc_run_kind(status, "run:created", NULL) != KIND_RUN_CREATED;
}

static bool is_saved(const char *status)
{
    return tfc_run_kind(status, NULL, NULL) == KIND_RUN_PLAN_SAVED;
}

static bool is_waiting(const struct look *look, const char *status)
{
    return tfc_run_awaits_override(look->run) ||
           (tfc_run_is_confirmable(look->run) &&
            (!tfc_flag(look->run, "auto-apply") ||
             look->diff->now - reached_present(look, status) >= AUTO_APPLY_GRACE));
}

/* Yields what the webhook with that trigger would have, unless that has been done. */
static void step(struct look *look, const char *status, const char *trigger, int64_t time)
{
    struct arena *arena = look->diff->scratch;
    look->time = time > look->time ? time : look->time;
    if (strings_contain(&look->note.said, status))
        return;
    strings_add(arena, &look->note.said, status);
    enum kind kind = tfc_run_kind(status, trigger, NULL);
    if (tfc_flag(look->run, "plan-only") || (look->baseline && kind != KIND_RUN_NEEDS_ATTENTION))
        return;

    struct tf_event event = workspace_note_event(look->diff, look->owner, kind);
    event.trigger = trigger;
    event.status = status;
    event.time = look->time;
    event.run_id = tfc_id(look->run);
    event.message = tfc_string(look->run, "message");
    event.url = arena_printf(arena, "%s%s", text_or(event.url, ""),
                             tfc_path(arena, "/runs/%s", event.run_id));
    const char *identity = tfc_run_identity(arena, &event); /* before a trial changes its kind */
    tfc_run_qualify(arena, look->run, &event);
    if (look->baseline)
        pairs_set(arena, &event.labels, LABEL_BASELINE, "true");
    diff_yield(look->diff, &event, identity)->run_created = look->note.created;
}

static const char *final_trigger(const char *status)
{
    enum kind kind = tfc_run_kind(status, NULL, NULL);
    return kind == KIND_RUN_APPLIED || kind == KIND_RUN_NO_CHANGES || kind == KIND_RUN_PLAN_SAVED
               ? "run:completed"
               : "run:errored";
}

/* Yields each step that the stamps show. They do not show whether the run waited at a past one. */
static void retrace(struct look *look, const char *status)
{
    step(look, "pending", "run:created", look->note.created / SECOND * SECOND);
    if (reached(look, "planning") || text_equal(status, "planning"))
        step(look, "planning", "run:planning", reached(look, "planning"));
    if (reached(look, "applying") || text_equal(status, "applying"))
        step(look, "applying", "run:applying", reached(look, "applying"));

    look->note.finished = is_final(status);
    look->note.saved = is_saved(status);
    if (look->note.finished)
        step(look, status, final_trigger(status), reached_present(look, status));
    else if (is_waiting(look, status))
        step(look, status, "run:needs_attention", reached_present(look, status));

    /* A `pending` run waits for its workspace, not for an agent. */
    bool queued = text_equal(status, "plan_queued") || text_equal(status, "apply_queued");
    look->note.pool = queued ? look->owner->facts.pool_id : NULL;
    look->note.queued = look->note.pool ? reached_present(look, status) : 0;
}

void diff_run_of(struct diff *diff, const struct workspace_note *owner,
                 const struct tfc_reply *reply, const cJSON *run, bool is_news)
{
    const char *id = tfc_id(run), *status = tfc_string(run, "status");
    int64_t created = tfc_time(run, "created-at");
    if (created > diff->newest_run)
        diff->newest_run = created;
    if (!id || !status)
        return;
    /* A speculative plan yields no event, but until it has ended it may be queued for an agent. */
    if ((tfc_flag(run, "plan-only") && is_final(status)) || text_starts_with(status, "assess")) {
        diff_run_gone(diff, id);
        return;
    }
    struct look look = {.diff = diff, .owner = owner, .run = run};
    if (!read_note(diff, id, &look.note)) {
        look.baseline = diff->baseline || (owner->health.baseline && created < diff->horizon);
        bool is_old = look.baseline || (created < diff->horizon && !is_news);
        look.baseline |= is_old && is_saved(status);
        if (is_old && is_final(status) && !is_saved(status))
            return;
        /* Of an old saved plan, only what happened after it was confirmed is news. */
        if (created < diff->horizon && tfc_flag(run, "save-plan")) {
            strings_add(diff->scratch, &look.note.said, "pending");
            strings_add(diff->scratch, &look.note.said, "planning");
        }
    }
    table_put(&diff->seen, id, diff);
    look.note.workspace = owner->facts.id;
    look.note.created = created;
    look.note.actor =
        text_or(tfc_string(tfc_related(reply, run, "created-by"), "username"), look.note.actor);
    retrace(&look, status);
    notes_write(diff->notes, NOTE_RUN, id, fields, &look.note);
}

void diff_await_run(struct diff *diff, const struct workspace_note *owner, const char *id)
{
    struct run_note note;
    if (!read_note(diff, id, &note))
        notes_write(diff->notes, NOTE_RUN, id, fields,
                    &(struct run_note){.workspace = owner->facts.id});
}

bool diff_run_is_open(const struct diff *diff, const char *id)
{
    struct run_note note;
    return read_note(diff, id, &note) && !note.finished && !strings_contain(&note.said, "applying");
}

/* A run of a workspace that is too new to have been listed is left to the next diff. */
void diff_run(struct diff *diff, const struct tfc_reply *reply, const cJSON *run)
{
    struct workspace_note owner;
    if (workspace_note_read(diff, tfc_id(tfc_relation(run, "workspace")), &owner))
        diff_run_of(diff, &owner, reply, run, false);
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

/* Reads the notes of all runs, one for each call. Each lasts until the next. */
struct run_walk {
    struct strings ids;
    size_t next;
    const char *id;
    struct run_note note;
};

static bool next_run(struct diff *diff, struct run_walk *walk)
{
    if (walk->next == 0)
        walk->ids = notes_under(diff->arena, diff->notes, NOTE_RUN);
    if (walk->next == walk->ids.count)
        return false;
    diff_resume(diff, diff->now);
    walk->id = walk->ids.items[walk->next++];
    read_note(diff, walk->id, &walk->note);
    return true;
}

struct strings diff_missing_runs(struct diff *diff)
{
    struct strings missing = {0};
    for (struct run_walk run = {0}; next_run(diff, &run);) {
        if (table_get(&diff->seen, run.id))
            continue;
        /* Applying a saved plan makes it the current run, and any other apply discards it. */
        if (run.note.saved && strings_contain(&diff->moved, run.note.workspace)) {
            run.note.finished = false;
            notes_write(diff->notes, NOTE_RUN, run.id, fields, &run.note);
        }
        if (!run.note.finished)
            strings_add(diff->arena, &missing, run.id);
    }
    return missing;
}

void diff_run_gone(struct diff *diff, const char *id)
{
    notes_write(diff->notes, NOTE_RUN, id, NULL, NULL);
}

struct pool_backlog diff_backlog(struct diff *diff, const char *pool_id)
{
    for (struct run_walk run = {0}; !diff->has_backlogs && next_run(diff, &run);) {
        if (!run.note.pool)
            continue;
        struct pool_backlog *backlog = table_get(&diff->backlogs, run.note.pool);
        if (!backlog) {
            backlog = ARENA_NEW(diff->arena, struct pool_backlog);
            table_put(&diff->backlogs, run.note.pool, backlog);
        }
        if (backlog->runs++ == 0 || run.note.queued < backlog->since)
            backlog->since = run.note.queued;
    }
    diff->has_backlogs = true;
    const struct pool_backlog *backlog = table_get(&diff->backlogs, pool_id);
    return backlog ? *backlog : (struct pool_backlog){0};
}

/* The list of workspaces shows a run first, but only the list of runs says who made it. */
void diff_settle_runs(struct diff *diff)
{
    for (size_t i = 0; i < diff->findings.count; i++) {
        struct tf_event *event = &diff->findings.items[i].event;
        struct run_note note;
        diff_resume(diff, diff->now);
        if (event->run_id && read_note(diff, event->run_id, &note))
            event->actor = arena_strdup(diff->arena, note.actor);
    }
    for (struct run_walk run = {0}; next_run(diff, &run);)
        if ((run.note.finished && !run.note.saved && run.note.created < diff->horizon) ||
            !notes_read(diff->scratch, diff->notes, NOTE_WORKSPACE, run.note.workspace, NULL, NULL))
            diff_run_gone(diff, run.id);
}
