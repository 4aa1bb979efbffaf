/* Drawing what happens: first in the estate, then on the way to the gateway, then around it. */
#include <string.h>

#include "dice.h"

#define START HOURS(8)

struct author {
    struct dice dice;
    struct scenario *scenario;
    int minute;
    int posts, runs;
    int skew; /* how many seconds the sender's clock is ahead */
    bool has_api;
    unsigned anonymous, renamed; /* workspaces */
    unsigned drift[MAX_WORKSPACES];
};

/* Keeps the steps in the order of their minutes. What does not fit is left out. */
static void add(struct author *author, struct step step)
{
    struct scenario *scenario = author->scenario;
    if (scenario->count == MAX_STEPS)
        return;
    int at = scenario->count++;
    for (; at > 0 && scenario->steps[at - 1].minute > step.minute; at--)
        scenario->steps[at] = scenario->steps[at - 1];
    scenario->steps[at] = step;
}

static int a_while(struct dice *dice)
{
    return TICK * ONE_OF(dice, 0, 1, 1, 2, 4, 8, 15, 30);
}

static void send(struct author *author, struct post post, enum happening kind)
{
    struct dice *dice = &author->dice;
    post.kind = kind;
    post.identity = ++author->posts;
    post.second = author->minute * 60 - 100 + author->posts + author->skew;
    post.anonymous = author->anonymous & BIT(post.workspace);
    post.renamed = author->renamed & BIT(post.workspace);

    struct step step = {.minute = author->minute, .action = POST, .post = post};
    if (has(dice, WITH_DISORDER) && !post.anonymous && one_in(dice, 3))
        step.minute += TICK + a_while(dice);
    do {
        step.replica = one_in(dice, 5);
        add(author, step);
        step.minute += a_while(dice);
    } while (has(dice, WITH_DISORDER) && one_in(dice, 8));
}

static void draw_run(struct author *author, int workspace, bool needs_approval)
{
    struct dice *dice = &author->dice;
    struct post post = {.workspace = workspace};
    enum phase reached = ONE_OF(dice, PLAN, APPLY, APPLY);
    bool fails = reached == PLAN || one_in(dice, 2);
    if (author->anonymous & BIT(workspace)) {
        post.phase = fails ? reached : NO_PHASE;
        send(author, post, fails ? FAILED : APPLIED);
        return;
    }

    post.run = ++author->runs;
    if (needs_approval) {
        send(author, post, NEEDS_ATTENTION);
        if (one_in(dice, 3))
            return;
        author->minute += a_while(dice);
    } else if (!author->has_api && one_in(dice, 2)) {
        send(author, post, PLANNING);
    }
    if (!author->has_api && reached == APPLY && fails)
        send(author, post, APPLYING);
    post.phase = author->has_api ? reached : NO_PHASE;
    post.targeted = !fails && one_in(dice, 10);
    send(author, post, fails ? FAILED : APPLIED);
}

static void draw_happening(struct author *author, int workspace)
{
    struct dice *dice = &author->dice;
    struct post post = {.workspace = workspace};
    enum trouble trouble = author->anonymous & BIT(workspace) ? RUN : draw_trouble(dice);
    if (has(dice, WITH_RENAMES) && !(author->anonymous & BIT(workspace)) && one_in(dice, 4))
        author->renamed |= BIT(workspace);

    if (one_in(dice, 60)) {
        send(author, post, DELETED);
    } else if (trouble == RUN || trouble == APPROVAL) {
        draw_run(author, workspace, trouble == APPROVAL);
    } else if (one_in(dice, 4)) {
        send(author, post, trouble == DRIFT ? DRIFT_CLEARED : CHECK_PASSED);
    } else if (trouble == DRIFT) {
        if (!author->drift[workspace] || one_in(dice, 2))
            author->drift[workspace] = (unsigned)between(dice, 1, BIT(RESOURCE_TYPES) - 1);
        post.resources = author->drift[workspace];
        send(author, post, DRIFTED);
    } else {
        post.failed_checks = between(dice, 1, 2);
        send(author, post, CHECK_FAILED);
    }
}

static struct step sometime(struct author *author, enum action action)
{
    int last = (author->minute - START) / TICK + 8;
    return (struct step){.minute = START + TICK * between(&author->dice, -2, last),
                         .action = action};
}

static void draw_silence(struct author *author, int index)
{
    struct dice *dice = &author->dice;
    struct step step = sometime(author, SILENCE);
    step.index = index;
    step.silenced = one_in(dice, 2) ? draw_conditions(dice)
                                    : (struct conditions){.workspaces = BIT(dice->workspaces) - 1};
    step.until = step.minute + TICK * ONE_OF(dice, 3, 10, 20, 45);
    add(author, step);
    step.action = UNSILENCE;
    step.minute += a_while(dice);
    if (one_in(dice, 4))
        add(author, step);
}

static void draw_reloads(struct author *author)
{
    struct rule_file *files = author->scenario->files;
    struct step step = sometime(author, RELOAD);
    int count = between(&author->dice, 1, MAX_RELOADS);
    for (step.index = 1; step.index <= count; step.index++) {
        files[step.index] = files[step.index - 1];
        draw_edit(&author->dice, &files[step.index]);
        add(author, step);
        step.minute += a_while(&author->dice);
    }
}

static void draw_resolve(struct author *author)
{
    struct dice *dice = &author->dice;
    struct step step = author->scenario->steps[between(dice, 0, author->scenario->count - 1)];
    if (step.action != POST)
        return;
    step.action = has(dice, WITH_STORMS) && one_in(dice, 2) ? RESOLVE_STORM : RESOLVE;
    step.minute += a_while(dice);
    add(author, step);
}

/* The oracle follows no acceptance across a rename, nor one that runs out in an outage. */
static void draw_answer(struct author *author, enum action action)
{
    struct dice *dice = &author->dice;
    struct step step = author->scenario->steps[between(dice, 0, author->scenario->count - 1)];
    enum happening kind = step.post.kind;
    bool fits = action == ACCEPT ? kind == DRIFTED && !(author->renamed & BIT(step.post.workspace))
                                 : kind == DRIFTED || kind == FAILED || kind == NEEDS_ATTENTION ||
                                       kind == CHECK_FAILED;
    if (step.action != POST || !fits)
        return;
    step.action = action;
    step.minute += a_while(dice);
    step.until = step.minute + TICK * ONE_OF(dice, 3, 10, 20, 45);
    if (action == ACCEPT && has(dice, WITH_OUTAGES))
        step.until += HOURS(100);
    if (one_in(dice, 2) && step.post.resources & (step.post.resources - 1))
        step.post.resources &= step.post.resources - 1;
    add(author, step);
    step.action = action == ACCEPT ? UNACCEPT : UNACKNOWLEDGE;
    step.minute += a_while(dice);
    if (one_in(dice, 3))
        add(author, step);
}

static void draw_bad_spell(struct author *author)
{
    struct dice *dice = &author->dice;
    struct step step = sometime(author, SET_HEALTH);
    step.index = ONE_OF(dice, CHAT, CHAT, TEAM_A, PAGER, PAGER, PAGER);
    step.health = ONE_OF(dice, DOWN, DOWN, MUTE, REFUSING, REFUSING);
    bool refuses = step.health == REFUSING;
    add(author, step);
    step.minute += TICK + a_while(dice);
    step.health = UP;
    add(author, step);
    step.action = RETRY_DEAD;
    step.minute += a_while(dice);
    if (refuses && one_in(dice, 2))
        add(author, step);
}

static void draw_outage(struct author *author)
{
    struct step step = sometime(author, REDIS_DOWN);
    add(author, step);
    step.action = REDIS_UP;
    step.minute += TICK + a_while(&author->dice);
    step.luck = roll(&author->dice);
    add(author, step);
}

static int how_many(struct dice *dice, enum feature feature, int most)
{
    return has(dice, feature) ? between(dice, 1, most) : 0;
}

void draw_scenario(uint64_t seed, struct scenario *scenario)
{
    memset(scenario, 0, sizeof *scenario);
    struct author author = {.dice = {seed}, .scenario = scenario, .minute = START};
    struct dice *dice = &author.dice;
    dice->state = roll(dice);
    for (int i = 0; i < FEATURES; i++)
        dice->features |= one_in(dice, 3) ? BIT(i) : 0;
    bool stormy = has(dice, WITH_STORMS);
    dice->workspaces = stormy ? between(dice, 3, MAX_WORKSPACES) : between(dice, 1, 2);
    dice->troubles = BIT(ONE_OF(dice, RUN, RUN, DRIFT));
    if (one_in(dice, 2))
        dice->troubles |= BIT(between(dice, 0, TROUBLES - 1));
    author.has_api = one_in(dice, 2);
    author.skew = one_in(dice, 6) ? 200 : 0;
    author.anonymous = one_in(dice, 10);

    draw_settings(dice, &scenario->settings);
    draw_rule_file(dice, &scenario->files[0]);
    for (int left = between(dice, 2, 6) + 3 * stormy; left > 0; left--) {
        draw_happening(&author, between(dice, 0, dice->workspaces - 1));
        author.minute += stormy && !one_in(dice, 4) ? TICK * between(dice, 0, 2) : a_while(dice);
    }

    for (int left = how_many(dice, WITH_RESOLVES, 2); left > 0; left--)
        draw_resolve(&author);
    for (int left = how_many(dice, WITH_SILENCES, MAX_SILENCES); left > 0; left--)
        draw_silence(&author, left - 1);
    if (has(dice, WITH_RELOADS))
        draw_reloads(&author);
    for (int left = how_many(dice, WITH_BAD_DESTINATIONS, 3); left > 0; left--)
        draw_bad_spell(&author);
    for (int left = how_many(dice, WITH_OUTAGES, 2); left > 0; left--)
        draw_outage(&author);
    for (int left = ONE_OF(dice, 0, 0, 1, 3); left > 0; left--)
        draw_answer(&author, ACKNOWLEDGE);
    if (one_in(dice, 2))
        draw_answer(&author, ACCEPT);
    scenario->end = scenario->steps[scenario->count - 1].minute + HOURS(one_in(dice, 4) ? 26 : 4);
    if (has(dice, WITH_TEAMS) && one_in(dice, 2))
        draw_teams(dice, scenario);
}
