/* Making a failing scenario short: try it without each thing in turn, until nothing can go. */
#include <stddef.h>
#include <string.h>

#include "play.h"

struct shrinking {
    struct scenario *scenario;
    struct scenario trial;
    const char *check;
    bool shrank;
};

static void try(struct shrinking *s)
{
    struct tally ignored = {0};
    if (play(&s->trial, SILENTLY, &ignored).check == s->check) {
        *s->scenario = s->trial;
        s->shrank = true;
    }
    s->trial = *s->scenario;
}

static void drop_steps(struct shrinking *s)
{
    struct scenario *trial = &s->trial;
    for (int i = trial->count; i-- > 0;) {
        trial->count--;
        memmove(&trial->steps[i], &trial->steps[i + 1],
                (size_t)(trial->count - i) * sizeof(struct step));
        try(s);
    }
}

/* Sets part of a rule to zero, in every file that has the rule; with no size, drops the rule. */
static bool clear_rule(struct scenario *scenario, int name, size_t offset, size_t size)
{
    static const struct rule_plan empty;
    bool changed = false;
    for (struct rule_file *file = scenario->files; file <= scenario->files + MAX_RELOADS; file++) {
        for (int i = 0; i < file->count; i++) {
            struct rule_plan *rule = &file->rules[i];
            if (rule->name != name)
                continue;
            if (size && (rule->to || rule->to_team)) {
                changed |= memcmp((char *)rule + offset, &empty, size) != 0;
                memset((char *)rule + offset, 0, size);
            } else if (!size && file->count > 1) {
                memmove(rule, rule + 1, (size_t)(--file->count - i) * sizeof *rule);
                changed = true;
            }
        }
    }
    return changed;
}

#define PART(member)                                                                \
    {                                                                               \
        offsetof(struct rule_plan, member), sizeof(((struct rule_plan *)0)->member) \
    }

static void simplify_rules(struct shrinking *s)
{
    static const struct {
        size_t offset, size;
    } parts[] = {
        {0, 0},           PART(or_match),     PART(unless),
        PART(match),      PART(match.window), PART(severity),
        PART(stop),       PART(otherwise),    PART(always),
        PART(worded),     PART(hold),         PART(after),
        PART(remind),     PART(storm_count),  PART(during),
        PART(once),       PART(unless_open),  PART(match.min_count),
        PART(storm_wait), PART(storm_to),     PART(storm_shared),
    };
    for (int name = 1; name <= MAX_RULES + MAX_RELOADS; name++)
        for (int i = 0; i < LENGTH(parts); i++)
            if (clear_rule(&s->trial, name, parts[i].offset, parts[i].size))
                try(s);
}

static void simplify_settings(struct shrinking *s)
{
    struct settings *settings = &s->trial.settings;
    for (int i = 0; i < DESTINATIONS; i++) {
        if (settings->fallback[i] != NONE) {
            settings->fallback[i] = NONE;
            try(s);
        }
    }
    if (settings->unresolved || settings->ignored_resources) {
        settings->unresolved = settings->ignored_resources = 0;
        try(s);
    }
}

void shrink(struct scenario *scenario)
{
    struct tally ignored = {0};
    struct shrinking s = {scenario, *scenario, play(scenario, SILENTLY, &ignored).check, true};
    while (s.check && s.shrank) {
        s.shrank = false;
        drop_steps(&s);
        simplify_rules(&s);
        simplify_settings(&s);
    }
}
