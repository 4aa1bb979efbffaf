/* Chance from a seed (SplitMix64), the same on every machine. Roll once in a statement: C leaves
 * the order of two rolls in one expression to the compiler. */
#pragma once

#include "scenario.h"

struct dice {
    uint64_t state;
    /* Each scenario leaves most features out, so that those it has meet often. */
    unsigned features;
    int workspaces;
    unsigned troubles;
    int names; /* of rules, so far */
};

enum feature {
    WITH_AFTER,
    WITH_REMIND,
    WITH_DIGESTS,
    WITH_HOLDS,
    WITH_WINDOWS,
    WITH_STORMS,
    WITH_TEAMS,
    WITH_FALLBACKS,
    WITH_DISORDER,
    WITH_SILENCES,
    WITH_RELOADS,
    WITH_RENAMES,
    WITH_RESOLVES,
    WITH_BAD_DESTINATIONS,
    WITH_OUTAGES,
    WITH_DURING,
    WITH_COUNTS,
    WITH_ONCE,
    WITH_BLOCKERS,
    WITH_STORM_WAITS,
    WITH_SHARED_STORMS,
    FEATURES
};

static inline uint64_t roll(struct dice *dice)
{
    uint64_t z = dice->state += 0x9e3779b97f4a7c15u;
    z = (z ^ z >> 30) * 0xbf58476d1ce4e5b9u;
    z = (z ^ z >> 27) * 0x94d049bb133111ebu;
    return z ^ z >> 31;
}

static inline int between(struct dice *dice, int low, int high)
{
    return low + (int)(roll(dice) % (uint64_t)(high - low + 1));
}

static inline bool one_in(struct dice *dice, int n)
{
    return between(dice, 1, n) == 1;
}

static inline bool has(const struct dice *dice, enum feature feature)
{
    return dice->features & BIT(feature);
}

#define ONE_OF(dice, ...) \
    ((const int[]){__VA_ARGS__}[between(dice, 0, LENGTH(((const int[]){__VA_ARGS__})) - 1)])

/* ---- draw_rules.c */

enum trouble draw_trouble(struct dice *dice);
struct conditions draw_conditions(struct dice *dice);
void draw_settings(struct dice *dice, struct settings *settings);
void draw_rule_file(struct dice *dice, struct rule_file *file);
/* Changes it as someone might before a reload. */
void draw_edit(struct dice *dice, struct rule_file *file);

/* ---- draw_teams.c */

void draw_teams(struct dice *dice, struct scenario *scenario);
