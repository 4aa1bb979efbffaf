/* Keeping a subject's `said`. */
#include "said.h"

#include <string.h>

#include "lifecycle.h"

const char *said_entry(struct arena *arena, const char *destination, const char *problem)
{
    return arena_printf(arena, "%s %s", destination, problem);
}

/* A problem's key has no space in it. */
static struct pair split_entry(struct arena *arena, const char *entry)
{
    const char *space = strrchr(entry, ' ');
    return space ? (struct pair){arena_strndup(arena, entry, (size_t)(space - entry)), space + 1}
                 : (struct pair){entry, ""};
}

bool said_is_listed(struct arena *arena, const struct strings *entries, const char *destination,
                    const char *problem)
{
    return entries->count > 0 && strings_contain(entries, said_entry(arena, destination, problem));
}

struct said *said_find(const struct subject *subject, const char *problem, const char *destination)
{
    for (size_t i = 0; i < subject->said.count; i++) {
        struct said *said = &subject->said.items[i];
        if (strcmp(said->problem, problem) == 0 && strcmp(said->destination, destination) == 0)
            return said;
    }
    return NULL;
}

struct said *said_note(struct ledger *ledger, struct subject *subject, const char *problem,
                       const char *destination)
{
    struct said *said = said_find(subject, problem, destination);
    if (!said) {
        said = ARRAY_ADD(ledger->arena, &subject->said);
        *said = (struct said){.problem = problem, .destination = destination};
    }
    said->noted = ledger->now;
    return said;
}

void said_await(struct ledger *ledger, struct subject *subject, const struct arrival *arrival)
{
    const struct strings *lists[] = {&arrival->opened, &arrival->resolved};
    for (size_t i = 0; i < COUNT_OF(lists); i++) {
        for (size_t j = 0; j < lists[i]->count; j++) {
            struct pair entry = split_entry(ledger->arena, lists[i]->items[j]);
            struct said *said = said_note(ledger, subject, entry.value, entry.name);
            said->awaited++;
            said->astray = true;

            /* The replay is about to overwrite when the shared queue's message was queued. */
            const struct problem *problem = subject_problem(subject, entry.value);
            const struct told *told = problem ? problem_told(problem, entry.name) : NULL;
            if (told && told->directly && !told->spooled && said->opened.from < told->time)
                said->opened.from = told->time;
        }
    }
}

static bool has_obligation_to(const struct problem *problem, const char *destination)
{
    for (size_t i = 0; i < problem->owed.count; i++)
        if (text_equal(problem->owed.items[i]->destination, destination))
            return true;
    return false;
}

void said_note_opened(struct ledger *ledger, struct problem *problem, const struct arrival *arrival)
{
    for (size_t i = 0; i < arrival->opened.count; i++) {
        struct pair entry = split_entry(ledger->arena, arrival->opened.items[i]);
        if (strcmp(entry.value, problem->key) != 0)
            continue;
        /* The spool may have told of an older state, which had the problem routed again. */
        if (arrival->again && problem_types[problem->type].is_state &&
            !has_obligation_to(problem, entry.name))
            continue;
        problem_tell(ledger, problem, entry.name, NULL);
        struct told *told = problem_told(problem, entry.name);
        told->time = arrival->spooled;
        told->spooled = true;
    }
}
