/* Workspaces: what it means when one has changed, or is new or gone. */
#include "diff_internal.h"

/* The API answers alike for what is deleted and what the token may no longer see. If more than
 * this many vanish at once, and more than this share of all, the token is taken to have lost
 * access. */
#define MOST_DELETED_AT_ONCE 20
#define MOST_DELETED_PERCENT 25
#define MAX_FORMER_NAMES 4

#define FIELD(name, type, member) NOTE_FIELD(name, type, workspace_note, member)
static const struct note_field fields[] = {
    FIELD("name", TEXT, facts.name),
    FIELD("project", TEXT, facts.project),
    FIELD("tags", TEXTS, facts.tags),
    FIELD("pool", TEXT, facts.pool),
    FIELD("pool_id", TEXT, facts.pool_id),
    FIELD("lacks_bindings", FLAG, facts.lacks_bindings),
    FIELD("former_names", TEXTS, former_names),
    FIELD("run", TEXT, run),
    FIELD("run_created", NUMBER, run_created),
    FIELD("result", TEXT, health.result),
    FIELD("time", NUMBER, health.time),
    FIELD("watched", NUMBER, health.watched),
    FIELD("said", NUMBER, health.said),
    FIELD("failed", FLAG, health.failed),
    FIELD("hidden", FLAG, health.hidden),
    FIELD("stale", FLAG, health.stale),
    FIELD("drifted", FLAG, health.drifted),
    FIELD("failing", FLAG, health.failing),
    FIELD("baseline", FLAG, health.baseline),
    {0},
};

bool workspace_note_read(const struct diff *diff, const char *id, struct workspace_note *note)
{
    *note = (struct workspace_note){.facts.id = id};
    return notes_read(diff->scratch, diff->notes, NOTE_WORKSPACE, id, fields, note);
}

void workspace_note_write(struct diff *diff, const struct workspace_note *note)
{
    notes_write(diff->notes, NOTE_WORKSPACE, note->facts.id, fields, note);
}

struct tf_event workspace_note_event(const struct diff *diff, const struct workspace_note *note,
                                     enum kind kind)
{
    struct tf_event event = tf_event_of(kind);
    event.organization = diff->organization;
    event.workspace = note->facts.name;
    event.url =
        tfc_workspace_url(diff->scratch, diff->settings->url, event.organization, event.workspace);
    tfc_facts_apply(diff->scratch, &note->facts, &event);
    return event;
}

static void look_at_run(struct diff *diff, struct workspace_note *note,
                        const struct tfc_reply *reply, const cJSON *workspace, bool known)
{
    const char *id = tfc_id(tfc_relation(workspace, "current-run"));
    const cJSON *run = tfc_related(reply, workspace, "current-run");
    int64_t created = tfc_time(run, "created-at");
    /* A saved plan takes its turn when it is confirmed, which may be weeks later. */
    if (tfc_flag(run, "save-plan") && tfc_run_confirmed(diff->scratch, run))
        created = tfc_run_confirmed(diff->scratch, run);
    bool moved = id && !text_equal(id, note->run);
    if (moved)
        strings_add(diff->arena, &diff->moved, arena_strdup(diff->arena, note->facts.id));
    note->run = id;
    if (run)
        diff_run_of(diff, note, reply, run, known && moved && created >= note->run_created);
    else if (moved && !note->health.baseline)
        diff_await_run(diff, note, id);
    note->run_created = created > note->run_created ? created : note->run_created;
}

/* A workspace that has never run, has no resources or runs elsewhere is not assessed. A server that
 * does not point to assessments at all would make every workspace look stale. */
static bool is_assessed(const struct tfc_reply *reply, const cJSON *workspace)
{
    const cJSON *pointer =
        json_object(json_object(workspace, "relationships"), "current-assessment-result");
    return cJSON_HasObjectItem(pointer, "data") &&
           (tfc_flag(workspace, "assessments-enabled") ||
            tfc_flag(tfc_related(reply, workspace, "organization"), "assessments-enforced")) &&
           !text_equal(tfc_string(workspace, "execution-mode"), "local") &&
           json_int(tfc_attributes(workspace), "resource-count", 1) > 0 &&
           (tfc_relation(workspace, "current-run") ||
            tfc_relation(workspace, "current-assessment-result"));
}

static void look_at_health(struct diff *diff, struct workspace_note *note,
                           const struct tfc_reply *reply, const cJSON *workspace, bool known)
{
    struct health_note *health = &note->health;
    const char *id = tfc_id(tfc_relation(workspace, "current-assessment-result"));
    const cJSON *result = tfc_related(reply, workspace, "current-assessment-result");
    bool assessed = is_assessed(reply, workspace);
    if (!assessed && health->watched)
        diff_health_turned_off(diff, note);
    else if (assessed && !health->watched)
        health->watched = !known && id ? 1 : diff->now; /* 1: since its last result */

    /* A result from before assessments were turned off says nothing about today. */
    if (!known && !assessed)
        health->result = id;
    bool is_new = id && !text_equal(id, health->result);
    if (is_new && !result) {
        *ARRAY_ADD(diff->arena, &diff->unread) =
            (struct pair){arena_strdup(diff->arena, note->facts.id), arena_strdup(diff->arena, id)};
        return;
    }
    if (is_new)
        diff_health_result(diff, note, result);
    diff_health_staleness(diff, note);
    health->baseline = false;
}

/* A workspace that has no note, but was created before the horizon, has only come into sight. */
static void welcome(struct diff *diff, struct workspace_note *note, const cJSON *workspace)
{
    int64_t *created = ARENA_NEW(diff->arena, int64_t);
    *created = tfc_time(workspace, "created-at");
    note->health.baseline = diff->baseline || (*created && *created < diff->horizon - SECOND);
    if (!diff->baseline)
        table_put(&diff->newcomers, note->facts.name, created);
}

static void index_former_names(struct diff *diff, const struct workspace_note *note)
{
    for (size_t i = 0; i < note->former_names.count; i++)
        table_put(&diff->formerly, note->former_names.items[i],
                  arena_strdup(diff->arena, note->facts.id));
}

static void take_facts(struct arena *arena, struct workspace_note *note, struct tfc_facts facts)
{
    struct strings names = {0};
    if (note->facts.name && !text_equal(note->facts.name, facts.name))
        strings_add(arena, &names, note->facts.name);
    for (size_t i = 0; i < note->former_names.count && names.count < MAX_FORMER_NAMES; i++)
        strings_add_once(arena, &names, note->former_names.items[i]);
    note->former_names = names;
    note->facts = facts;
}

void diff_workspace(struct diff *diff, const struct tfc_reply *reply, const cJSON *workspace)
{
    if (!tfc_id(workspace) || !tfc_string(workspace, "name"))
        return;
    struct workspace_note note;
    bool known = workspace_note_read(diff, tfc_id(workspace), &note);
    take_facts(diff->scratch, &note, tfc_workspace_facts(diff->scratch, reply, workspace));
    index_former_names(diff, &note);
    if (note.facts.organization && !text_equal(note.facts.organization, diff->organization))
        diff->organization = arena_strdup(diff->arena, note.facts.organization);
    table_put(&diff->seen, note.facts.id, diff);
    table_put(&diff->listed, note.facts.name, arena_strdup(diff->arena, note.facts.id));

    if (!known)
        welcome(diff, &note, workspace);
    look_at_run(diff, &note, reply, workspace, known);
    look_at_health(diff, &note, reply, workspace, known);
    workspace_note_write(diff, &note);
}

struct strings diff_missing_workspaces(struct diff *diff, size_t *hidden)
{
    struct strings all = notes_under(diff->arena, diff->notes, NOTE_WORKSPACE), missing = {0};
    for (size_t i = 0; i < all.count; i++)
        if (!table_get(&diff->seen, all.items[i]))
            strings_add(diff->arena, &missing, all.items[i]);

    bool too_many = missing.count > MOST_DELETED_AT_ONCE &&
                    missing.count * 100 > all.count * MOST_DELETED_PERCENT;
    *hidden = too_many ? missing.count : 0;
    for (size_t i = 0; i < *hidden; i++)
        notes_write(diff->notes, NOTE_WORKSPACE, missing.items[i], NULL, NULL);
    return too_many ? (struct strings){0} : missing;
}

void diff_workspace_gone(struct diff *diff, const char *id)
{
    struct workspace_note note;
    if (workspace_note_read(diff, id, &note) && note.facts.name) {
        struct tf_event event = workspace_note_event(diff, &note, KIND_WORKSPACE_DELETED);
        event.trigger = "workspace:deleted";
        /* Problems go by name, so the deletion is dated before a new workspace of the same name. */
        const int64_t *succeeded = table_get(&diff->newcomers, note.facts.name);
        event.time = succeeded && *succeeded ? *succeeded / SECOND * SECOND - 1 : diff->now;
        diff_yield(diff, &event, tfc_deletion_identity(diff->scratch, id));
        index_former_names(diff, &note);
    }
    notes_write(diff->notes, NOTE_WORKSPACE, id, NULL, NULL);
}
