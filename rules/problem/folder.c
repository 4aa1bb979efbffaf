/* The first folder to have a problem gets the plain key, as if it were alone. */
#include "folder.h"

#include "lifecycle.h"
#include "tfbell/base/hash.h"

static const char *label(const struct tf_event *event, const char *name)
{
    return pairs_get(&event->labels, name);
}

/* "prod/network", with its Terraform workspace if it has one; NULL if the event names none. */
static const char *folder_of(struct arena *arena, const struct tf_event *event)
{
    const char *path = label(event, LABEL_FOLDER), *workspace = label(event, LABEL_TF_WORKSPACE);
    return path && workspace ? arena_printf(arena, "%s (TF_WORKSPACE=%s)", path, workspace) : path;
}

bool folder_is_same(const struct tf_event *a, const struct tf_event *b)
{
    const char *link = label(a, LABEL_FOLDER_LINK);
    if (!label(a, LABEL_FOLDER) || !label(b, LABEL_FOLDER))
        return true;
    return text_equal(label(a, LABEL_TF_WORKSPACE), label(b, LABEL_TF_WORKSPACE)) &&
           (text_equal(label(a, LABEL_FOLDER), label(b, LABEL_FOLDER)) ||
            (link && text_equal(link, label(b, LABEL_FOLDER_LINK))));
}

const char *folder_problem_key(struct arena *arena, const struct subject *subject,
                               enum problem_type type, const struct tf_event *event)
{
    const char *key = lifecycle_problem_key(arena, subject->key, type, event);
    if (type == PROBLEM_APPROVAL)
        return key;
    for (size_t i = 0; i < subject->problems.count; i++) {
        const struct problem *problem = &subject->problems.items[i];
        if (problem->type == type && folder_is_same(&problem->event, event))
            return problem->key;
    }
    if (!subject_problem(subject, key))
        return key;
    return arena_printf(arena, "%s=%.10s", key, HASH_OF(folder_of(arena, event)).text);
}

static struct hash_text digest_of(const struct tf_event *event)
{
    return HASH_OF(label(event, LABEL_FOLDER), label(event, LABEL_TF_WORKSPACE));
}

int64_t folder_closed(const struct subject *subject, enum problem_type type,
                      const struct tf_event *event)
{
    const char *closer = pairs_get(&subject->closers, problem_types[type].name);
    bool is_foreign =
        closer && label(event, LABEL_FOLDER) && !text_equal(closer, digest_of(event).text);
    return is_foreign ? 0 : subject->closed[type];
}

void folder_mark_closed(struct arena *arena, struct subject *subject, enum problem_type type,
                        const struct tf_event *event, int64_t time)
{
    if (subject->closed[type] >= time)
        return;
    subject->closed[type] = time;
    pairs_remove(&subject->closers, problem_types[type].name);
    if (label(event, LABEL_FOLDER))
        pairs_set(arena, &subject->closers, problem_types[type].name,
                  arena_strdup(arena, digest_of(event).text));
}

const char *folder_advice(struct arena *arena, const struct subject *subject,
                          const struct tf_event *event)
{
    for (size_t i = 0; i < subject->problems.count; i++) {
        const struct problem *problem = &subject->problems.items[i];
        if (!folder_is_same(&problem->event, event))
            return arena_printf(
                arena,
                "%s and %s are both called \"%s\", and %s stays open for the first. Give each its "
                "own --workspace; if the folder has only moved, give --workspace %s once",
                folder_of(arena, &problem->event), folder_of(arena, event),
                text_or(event->workspace, ""), problem->key, text_or(event->workspace, "NAME"));
    }
    return NULL;
}
