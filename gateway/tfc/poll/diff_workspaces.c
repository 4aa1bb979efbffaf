/* Workspaces: what it means when one has changed, or is new or gone. */
#include "diff_internal.h"

#include "tfbell/base/timestamp.h"
#include "tfbell/gateway/tfc_event.h"

/* The API answers alike for what is deleted and what the token may no longer see. More than this
 * many at once, if they are also more than this share of all, are taken for the second. */
#define MOST_DELETED_AT_ONCE 20
#define MOST_DELETED_PERCENT 25
#define MAX_FORMER_NAMES 4

static void look_at_run(struct arena *scratch, struct census *census, struct workspace_note *note,
                        const struct tfc_reply *reply, const cJSON *workspace, bool known)
{
    const char *id = tfc_id(tfc_relation(workspace, "current-run"));
    const cJSON *run = tfc_related(reply, workspace, "current-run");
    int64_t created = tfc_time(run, "created-at");
    bool moved = id && !text_equal(id, note->run);
    if (moved)
        strings_add(census->arena, &census->moved, arena_strdup(census->arena, note->facts.id));
    note->run = id;
    if (run)
        census_run_of(scratch, census, note, reply, run,
                      known && moved && created >= note->run_created);
    else if (moved && !note->health.baseline)
        census_await_run(census, note, id);
    note->run_created = created > note->run_created ? created : note->run_created;
}

/* A workspace that has never run, or that runs elsewhere, has nothing to assess. A server that
 * does not point to assessments at all would make every workspace look stale. */
static bool is_assessed(const struct tfc_reply *reply, const cJSON *workspace)
{
    const cJSON *pointer =
        json_object(json_object(workspace, "relationships"), "current-assessment-result");
    return cJSON_HasObjectItem(pointer, "data") &&
           (tfc_flag(workspace, "assessments-enabled") ||
            tfc_flag(tfc_related(reply, workspace, "organization"), "assessments-enforced")) &&
           !text_equal(tfc_string(workspace, "execution-mode"), "local") &&
           (tfc_relation(workspace, "current-run") ||
            tfc_relation(workspace, "current-assessment-result"));
}

static void look_at_health(struct arena *scratch, struct census *census,
                           struct workspace_note *note, const struct tfc_reply *reply,
                           const cJSON *workspace, bool known)
{
    struct health *health = &note->health;
    const char *id = tfc_id(tfc_relation(workspace, "current-assessment-result"));
    const cJSON *result = tfc_related(reply, workspace, "current-assessment-result");
    bool assessed = is_assessed(reply, workspace);
    if (!assessed && health->watched)
        census_health_turned_off(scratch, census, note);
    else if (assessed && !health->watched)
        health->watched = !known && id ? 1 : census->now; /* 1: for as long as anyone knows */

    /* A result from before assessments were turned off says nothing about today. */
    if (!known && !assessed)
        health->result = id;
    bool is_new = id && !text_equal(id, health->result);
    if (is_new && !result) {
        *ARRAY_ADD(census->arena, &census->unread) = (struct pair){
            arena_strdup(census->arena, note->facts.id), arena_strdup(census->arena, id)};
        return;
    }
    if (is_new)
        census_health_result(scratch, census, note, result);
    census_health_staleness(scratch, census, note);
    health->baseline = false;
}

/* One that is new to the notes but not to the server has only come into the token's sight. */
static void welcome(struct census *census, struct workspace_note *note, const cJSON *workspace)
{
    int64_t *created = ARENA_NEW(census->arena, int64_t);
    *created = tfc_time(workspace, "created-at");
    note->health.baseline = census->baseline || (*created && *created < census->horizon - SECOND);
    if (!census->baseline)
        table_put(&census->newcomers, note->facts.name, created);
}

static void index_former_names(struct census *census, const struct workspace_note *note)
{
    for (size_t i = 0; i < note->former_names.count; i++)
        table_put(&census->formerly, note->former_names.items[i],
                  arena_strdup(census->arena, note->facts.id));
}

static void take_facts(struct arena *scratch, struct workspace_note *note, struct tfc_facts facts)
{
    struct strings names = {0};
    if (note->facts.name && !text_equal(note->facts.name, facts.name))
        strings_add(scratch, &names, note->facts.name);
    for (size_t i = 0; i < note->former_names.count && names.count < MAX_FORMER_NAMES; i++)
        strings_add_once(scratch, &names, note->former_names.items[i]);
    note->former_names = names;
    note->facts = facts;
}

void census_workspace(struct census *census, const struct tfc_reply *reply, const cJSON *workspace)
{
    if (!tfc_id(workspace) || !tfc_string(workspace, "name"))
        return;
    struct arena *scratch = arena_new();
    struct workspace_note note;
    bool known = workspace_note_read(scratch, census, tfc_id(workspace), &note);
    take_facts(scratch, &note, tfc_workspace_facts(scratch, reply, workspace));
    index_former_names(census, &note);
    if (note.facts.organization && !text_equal(note.facts.organization, census->organization))
        census->organization = arena_strdup(census->arena, note.facts.organization);
    table_put(&census->seen, note.facts.id, census);
    table_put(&census->listed, note.facts.name, arena_strdup(census->arena, note.facts.id));

    if (!known)
        welcome(census, &note, workspace);
    look_at_run(scratch, census, &note, reply, workspace, known);
    look_at_health(scratch, census, &note, reply, workspace, known);
    workspace_note_write(census, &note);
    arena_free(scratch);
}

struct strings census_missing_workspaces(struct census *census, size_t *hidden)
{
    struct strings all = notes_under(census->arena, census->notes, NOTE_WORKSPACE), missing = {0};
    for (size_t i = 0; i < all.count; i++)
        if (!table_get(&census->seen, all.items[i]))
            strings_add(census->arena, &missing, all.items[i]);

    bool too_many = missing.count > MOST_DELETED_AT_ONCE &&
                    missing.count * 100 > all.count * MOST_DELETED_PERCENT;
    *hidden = too_many ? missing.count : 0;
    for (size_t i = 0; i < *hidden; i++)
        census_note(census, NOTE_WORKSPACE, missing.items[i], NULL);
    return too_many ? (struct strings){0} : missing;
}

void census_workspace_gone(struct census *census, const char *id)
{
    struct arena *scratch = arena_new();
    struct workspace_note note;
    if (workspace_note_read(scratch, census, id, &note) && note.facts.name) {
        struct tf_event event =
            workspace_note_event(scratch, census, &note, KIND_WORKSPACE_DELETED);
        event.trigger = "workspace:deleted";
        /* Problems go by name, and those of a successor must stay open. */
        const int64_t *succeeded = table_get(&census->newcomers, note.facts.name);
        event.time = succeeded && *succeeded ? *succeeded / SECOND * SECOND - 1 : census->now;
        census_yield(census, &event, tfc_deletion_identity(scratch, id));
        index_former_names(census, &note);
    }
    census_note(census, NOTE_WORKSPACE, id, NULL);
    arena_free(scratch);
}
