/* A record for each workspace id names the subject that last had it. It is read only when a subject
 * first sees an id, so other events cost nothing more. */
#include "rename.h"

#include "lifecycle.h"
#include "tfbell/base/hash.h"
#include "tfbell/base/timestamp.h"

#define NAMED_LIFETIME (5 * (365 * DAY))
/* Each is read with every event, and a sender may give all its workspaces one id. */
#define MAX_FORMER_NAMES 8

/* Another workspace may have taken the old name since. */
static bool is_same_workspace(const struct subject *subject, const char *id)
{
    return !subject->workspace_id || text_equal(subject->workspace_id, id);
}

/* An event under one name may arrive after its end came under the other. */
static void share_ends(struct subject *subject, const struct subject *former)
{
    for (enum problem_type type = 0; type < PROBLEM_TYPES; type++)
        if (subject->closed[type] < former->closed[type])
            subject->closed[type] = former->closed[type];
}

static void take_over(struct ledger *ledger, struct subject *subject, const struct tf_event *event)
{
    struct arena *arena = ledger->arena;
    const char *key =
        arena_printf(arena, NAMED_PREFIX "%s", HASH_OF(event->source, event->workspace_id).text);
    const char *last = json_string(json_parse_stored(arena, ledger_get(ledger, key)), "subject");
    ledger_put(ledger, key, arena_printf(arena, "{\"subject\":\"%s\"}", subject->key),
               NAMED_LIFETIME);
    subject->workspace_id = event->workspace_id;
    subject->renamed = false;
    if (!last || text_equal(last, subject->key))
        return;

    struct subject *former = subject_load(ledger, last);
    if (!is_same_workspace(former, event->workspace_id))
        return;
    share_ends(subject, former);
    subject->formerly = (struct strings){0};
    strings_add(arena, &subject->formerly, last);
    for (size_t i = 0; i < former->formerly.count && subject->formerly.count < MAX_FORMER_NAMES;
         i++)
        if (!text_equal(former->formerly.items[i], subject->key))
            strings_add_once(arena, &subject->formerly, former->formerly.items[i]);
    former->renamed = true; /* so that it looks again, should the workspace be renamed back */
    subject_save(ledger, former, lifecycle_memory(event));
}

void rename_follow(struct ledger *ledger, struct subject *subject, const struct tf_event *event)
{
    if (event->workspace_id &&
        (subject->renamed || !text_equal(subject->workspace_id, event->workspace_id)))
        take_over(ledger, subject, event);

    size_t kept = 0;
    for (size_t i = 0; i < subject->formerly.count; i++) {
        const struct subject *former = subject_load(ledger, subject->formerly.items[i]);
        if (!is_same_workspace(former, subject->workspace_id))
            continue;
        share_ends(subject, former);
        if (former->problems.count > 0)
            subject->formerly.items[kept++] = former->key;
    }
    subject->formerly.count = kept;
}
