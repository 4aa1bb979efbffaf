/* Faults that the simulation has found, as scenarios written by hand: a seed tells another story as
 * soon as the drawing changes. The oracle judges these as it does any other. */
#include "scenario.h"

#define AT(hour, minute) (HOURS(hour) + (minute))
#define POSTS(time, ...)                           \
    {                                              \
        time, POST, .post = {.kind = __VA_ARGS__ } \
    }
#define POSTS_TO_B(time, ...)                                   \
    {                                                           \
        time, POST, .post = {.kind = __VA_ARGS__}, .replica = 1 \
    }
#define DOES(time, ...)             \
    {                               \
        time, .action = __VA_ARGS__ \
    }
#define SILENCES(time, id, end) \
    DOES(time, SILENCE, .index = (id), .silenced = {.workspaces = 1}, .until = (end))
#define OF(hour, minute) .second = (AT(hour, minute) * 60)

enum {
    IAM = 1,
    BUCKET = 2
};

/* The window is open from 10:00 to 12:00. */
static const struct sketch {
    const char *name;
    struct rule_plan rules[2], reloaded[2];
    bool pager_falls_back; /* to chat */
    bool repeats_soon;
    struct step steps[8];
} cases[] = {
    {"a silenced failure that ends an approval in an outage pages after the silence",
     {{1, .to = BIT(PAGER)}},
     .steps = {POSTS(AT(8, 0), NEEDS_ATTENTION, .run = 9), SILENCES(AT(8, 4), 0, AT(8, 20)),
               DOES(AT(8, 8), REDIS_DOWN), POSTS(AT(8, 12), FAILED, .run = 9),
               DOES(AT(8, 40), REDIS_UP)}},
    {"a copy of a resolve does not close the fallback's alert for the next failure",
     {{1, .match = {.phase = APPLY, .kinds = BIT(FAILED)}, .to = BIT(CHAT)}, {2, .to = BIT(PAGER)}},
     .pager_falls_back = true,
     .steps = {POSTS(AT(8, 0), FAILED, .phase = PLAN),
               DOES(AT(8, 4), SET_HEALTH, .index = PAGER, .health = DOWN), POSTS(AT(8, 8), APPLIED),
               POSTS(AT(8, 12), FAILED, .phase = APPLY)}},
    {"a fallback's copy settles what a hold owed it",
     {{1, .to = BIT(PAGER)}, {2, .to = BIT(CHAT), .hold = true}},
     .pager_falls_back = true,
     .steps = {DOES(AT(8, 0), SET_HEALTH, .index = PAGER, .health = DOWN),
               POSTS(AT(8, 4), FAILED)}},
    {"a replay goes by the windows of when the event came",
     {{1, .match = {.window = true}, .to = BIT(PAGER)}},
     .steps = {DOES(AT(9, 0), REDIS_DOWN), POSTS(AT(9, 4), FAILED), DOES(AT(10, 4), REDIS_UP)}},
    {"a replay goes by the silences of when a success came",
     {{1, .to = BIT(CHAT)}},
     .steps = {SILENCES(AT(8, 0), 0, AT(8, 20)), DOES(AT(8, 4), REDIS_DOWN),
               POSTS(AT(8, 8), APPLIED), DOES(AT(8, 40), REDIS_UP)}},
    {"a replay does not send what an `always` rule held and is over",
     {{1, .match = {.kinds = BIT(FAILED)}, .to = BIT(PAGER), .always = true, .hold = true}},
     .steps = {DOES(AT(9, 0), REDIS_DOWN), POSTS(AT(9, 4), FAILED), POSTS(AT(9, 8), APPLIED),
               DOES(AT(10, 4), REDIS_UP)}},
    {"a replay does not send a late failure that came while its window was shut",
     {{1, .match = {.kinds = BIT(FAILED)}, .to = BIT(CHAT), .hold = true}},
     .steps = {POSTS(AT(9, 0), APPLIED), DOES(AT(9, 4), REDIS_DOWN),
               POSTS(AT(9, 8), FAILED, OF(8, 0)), DOES(AT(10, 4), REDIS_UP)}},
    {"drift that two spools took is not resolved while it lasts",
     {{1, .unless = {.window = true}, .to = BIT(PAGER)}},
     .steps = {DOES(AT(9, 0), REDIS_DOWN), POSTS_TO_B(AT(9, 4), DRIFTED, .resources = IAM),
               POSTS(AT(10, 4), DRIFTED, .resources = IAM), DOES(AT(10, 8), REDIS_UP, .luck = 3)}},
    {"a success without an id counts, though another spool took the failure before it",
     {{1, .match = {.kinds = BIT(FAILED)}, .to = BIT(PAGER)}},
     .steps = {DOES(AT(8, 0), REDIS_DOWN), POSTS(AT(8, 4), APPLIED, .anonymous = true),
               POSTS_TO_B(AT(8, 4), FAILED, .anonymous = true),
               POSTS(AT(8, 8), APPLIED, .anonymous = true), DOES(AT(8, 40), REDIS_UP)}},
    {"a refused message of a spool is not sent again for a resolve from long before",
     {{1, .match = {.kinds = BIT(FAILED)}, .to = BIT(CHAT)}},
     .steps = {POSTS(AT(8, 0), FAILED), POSTS(AT(8, 4), APPLIED), POSTS(AT(8, 8), FAILED),
               DOES(AT(8, 12), SET_HEALTH, .index = CHAT, .health = REFUSING),
               DOES(AT(8, 16), REDIS_DOWN), POSTS(AT(8, 20), FAILED), DOES(AT(8, 40), REDIS_UP)}},
    {"a dead message is not retried for drift that went in an outage",
     {{1, .match = {.resources = IAM}, .to = BIT(CHAT)}},
     .steps = {DOES(AT(8, 0), SET_HEALTH, .index = CHAT, .health = REFUSING),
               POSTS(AT(8, 4), DRIFTED, .resources = IAM), DOES(AT(8, 8), REDIS_DOWN),
               POSTS(AT(8, 12), DRIFTED, .resources = BUCKET), DOES(AT(8, 40), REDIS_UP),
               DOES(AT(9, 0), RETRY_DEAD, .index = CHAT)}},
    {"an `always` rule that holds keeps an older assessment too",
     {{1, .to = BIT(CHAT), .always = true, .hold = true}},
     .steps = {POSTS(AT(8, 0), DRIFTED, .resources = IAM),
               POSTS(AT(8, 4), DRIFTED, .resources = BUCKET, OF(7, 0))}},
    {"a rule for failed plans owes nothing once the run proves to have been applying",
     {{1, .match = {.kinds = BIT(FAILED), .phase = PLAN}, .to = BIT(PAGER), .after = 20}},
     .steps = {POSTS(AT(8, 0), PLANNING, .run = 9), POSTS(AT(8, 4), FAILED, .run = 9),
               POSTS(AT(8, 8), APPLYING, .run = 9, OF(8, 0))}},
    {"a failed plan keeps its page when the next failure proves to have been applying",
     {{1, .match = {.kinds = BIT(FAILED), .phase = PLAN}, .to = BIT(PAGER), .after = 20}},
     .steps = {POSTS(AT(8, 0), FAILED, .phase = PLAN), POSTS(AT(8, 4), PLANNING, .run = 9),
               POSTS(AT(8, 8), FAILED, .run = 9), POSTS(AT(8, 12), APPLYING, .run = 9, OF(8, 6))}},
    {"a failed plan pages once, though the next failure passed for a plan at first",
     {{1, .match = {.kinds = BIT(FAILED), .phase = PLAN}, .to = BIT(PAGER), .after = 20}},
     .steps = {POSTS(AT(8, 0), FAILED, .phase = PLAN), POSTS(AT(8, 40), PLANNING, .run = 9),
               POSTS(AT(8, 44), FAILED, .run = 9),
               POSTS(AT(8, 48), APPLYING, .run = 9, OF(8, 42))}},
    {"a first message and its overdue reminder are one",
     {{1, .match = {.kinds = BIT(FAILED), .phase = APPLY}, .to = BIT(PAGER), .remind = 100}},
     .steps = {POSTS(AT(8, 0), FAILED, .run = 9), POSTS(AT(10, 0), APPLYING, .run = 9, OF(7, 0))}},
    {"an earlier failure is not sent again when its phase shows",
     {{1, .match = {.kinds = BIT(FAILED)}, .to = BIT(CHAT), .remind = HOURS(24)}},
     .repeats_soon = true,
     .steps = {POSTS(AT(8, 0), FAILED, .run = 9), POSTS(AT(8, 8), FAILED),
               POSTS(AT(10, 0), APPLYING, .run = 9, OF(7, 58))}},
    {"a failure that arrives late waits its whole `after`",
     {{1, .match = {.phase = APPLY}, .to = BIT(PAGER), .after = 20}},
     .steps = {POSTS(AT(8, 0), FAILED, .phase = APPLY), POSTS(AT(8, 28), FAILED, .phase = PLAN),
               POSTS(AT(9, 12), FAILED, .phase = APPLY, OF(8, 10))}},
    {"a failure under a former name is late after a success under the new one",
     {{1, .match = {.kinds = BIT(FAILED)}, .to = BIT(PAGER)}},
     .steps = {POSTS(AT(8, 0), APPLIED, .renamed = true), POSTS(AT(8, 4), FAILED, OF(7, 0))}},
    {"a destination that a rule names twice gets one line",
     {{1, .set_owner = OWNER_A}, {2, .to = BIT(TEAM_A), .to_team = true, .digest_every = 20}},
     .steps = {POSTS(AT(8, 0), APPLIED)}},
    {"the end of a second silence is told to the rules of that hour",
     {{1, .unless = {.window = true}, .to = BIT(PAGER)},
      {2, .match = {.window = true}, .to = BIT(CHAT)}},
     .steps = {SILENCES(AT(8, 0), 0, AT(10, 20)), POSTS(AT(8, 4), FAILED),
               SILENCES(AT(10, 8), 1, AT(11, 0))}},
    {"a silenced message is no repeat of an audit digest",
     {{1, .to = BIT(CHAT), .always = true, .digest_every = 60}, {2, .to = BIT(CHAT)}},
     .steps = {SILENCES(AT(8, 0), 0, AT(9, 20)), POSTS(AT(8, 4), DRIFTED, .resources = IAM),
               POSTS(AT(8, 8), DRIFTED, .resources = IAM)}},
    {"a storm that follows one resolved by hand counts its members anew",
     {{1, .to = BIT(CHAT), .remind = 100, .storm_count = 1, .storm_within = 30}},
     .steps = {POSTS(AT(8, 8), FAILED), POSTS(AT(8, 24), FAILED, .workspace = 1),
               POSTS(AT(8, 32), FAILED, .workspace = 2), DOES(AT(8, 40), RESOLVE_STORM),
               POSTS(AT(9, 40), FAILED, .workspace = 3)}},
    {"a destination that is new to an escalation does not wait for its reminder",
     {{1, .to = BIT(CHAT), .after = 8, .remind = HOURS(24)}},
     {{1, .to = BIT(CHAT) | BIT(PAGER), .after = 8, .remind = HOURS(24)}},
     .steps = {POSTS(AT(8, 0), FAILED), DOES(AT(8, 24), RELOAD, .index = 1),
               POSTS(AT(8, 24), FAILED)}},
    {"what a removed rule owed passes to an `always` rule",
     {{1, .to = BIT(CHAT), .after = 120}},
     {{2, .to = BIT(CHAT), .always = true}},
     .steps = {POSTS(AT(8, 0), FAILED), DOES(AT(8, 4), RELOAD, .index = 1)}},
    {"a renamed rule keeps its message from a rule whose window is shut",
     {{1, .match = {.window = true}, .to = BIT(CHAT)}, {2, .to = BIT(CHAT), .hold = true}},
     {{1, .match = {.window = true}, .to = BIT(CHAT)}, {3, .to = BIT(CHAT)}},
     .steps = {POSTS(AT(8, 0), FAILED), DOES(AT(8, 4), RELOAD, .index = 1)}},
    {"a line that an acknowledgement held is not added to that of another digest",
     {{1, .to = BIT(CHAT), .digest_every = 20},
      {2, .match = {.phase = APPLY}, .to = BIT(CHAT), .digest_every = 20}},
     .steps = {POSTS(AT(8, 0), FAILED, .phase = PLAN),
               DOES(AT(8, 4), ACKNOWLEDGE, .post = {FAILED}, .until = AT(8, 16)),
               POSTS(AT(8, 8), FAILED, .phase = APPLY)}},
    {"a spool's page is resolved if the other spool took the drift that replaced it",
     {{1, .match = {.resources = IAM}, .to = BIT(PAGER), .hold = true}},
     .steps = {POSTS(AT(8, 0), DRIFTED, .resources = IAM, .identity = 9),
               DOES(AT(9, 36), REDIS_DOWN),
               POSTS(AT(10, 0), DRIFTED, .resources = IAM, .identity = 9, .second = AT(7, 59) * 60),
               POSTS_TO_B(AT(10, 20), DRIFTED, .resources = BUCKET),
               DOES(AT(11, 40), REDIS_UP, .luck = 3)}},
    {"a problem that ceases to hold others back wakes them",
     {{1, .to = BIT(CHAT), .unless_open = {.phase = APPLY}, .digest_every = 20}},
     .steps = {DOES(AT(8, 0), REDIS_DOWN), POSTS(AT(8, 4), FAILED, .phase = APPLY),
               POSTS(AT(8, 16), FAILED, .phase = PLAN, .workspace = 1),
               POSTS(AT(8, 20), FAILED, .phase = PLAN), DOES(AT(8, 56), REDIS_UP)}},
    {"a reminder that is out of hours does not prolong the wait for a storm",
     {{1, .match = {.kinds = BIT(FAILED), .phase = APPLY}, .to = BIT(PAGER), .remind = 20,
       .during = true, .storm_count = 2, .storm_within = 30, .storm_wait = 8}},
     .steps = {DOES(AT(11, 0), REDIS_DOWN), POSTS_TO_B(AT(11, 4), APPLYING, .run = 9),
               POSTS(AT(11, 4), FAILED, .run = 9), DOES(AT(12, 8), REDIS_UP)}},
    {"an escalation survives a late report that takes its cause to another rule",
     {{1, .match = {.kinds = BIT(FAILED), .min_count = 3}, .to = BIT(CHAT)},
      {2, .to = BIT(PAGER), .otherwise = true, .after = 60}},
     .steps = {POSTS(AT(8, 8), FAILED), POSTS(AT(8, 12), FAILED),
               POSTS(AT(8, 16), FAILED, OF(8, 0))}},
    {"an earlier failure that paged as a plan does not page again as an apply",
     {{1, .match = {.kinds = BIT(FAILED), .phase = PLAN},
       .or_match = {.kinds = BIT(FAILED), .phase = APPLY}, .to = BIT(PAGER)}},
     .repeats_soon = true,
     .steps = {POSTS(AT(8, 0), PLANNING, .run = 9), POSTS(AT(8, 4), FAILED, .run = 9),
               POSTS(AT(8, 8), FAILED, .phase = PLAN),
               POSTS(AT(10, 0), APPLYING, .run = 9, OF(8, 0))}},
    {"a failure that a late success makes the first goes to the rules for a first",
     {{1, .match = {.kinds = BIT(FAILED), .min_count = 2}, .to = BIT(CHAT), .stop = true},
      {2, .match = {.kinds = BIT(FAILED)}, .to = BIT(PAGER)}},
     .steps = {POSTS(AT(8, 0), FAILED), POSTS(AT(8, 20), FAILED),
               POSTS(AT(8, 24), APPLIED, OF(8, 10))}},
    {"a late failure that takes over an escalation waits its whole `after`",
     {{1, .match = {.kinds = BIT(FAILED), .min_count = 2}, .to = BIT(CHAT), .stop = true},
      {2, .to = BIT(PAGER), .after = 120}},
     .steps = {POSTS(AT(8, 16), FAILED), POSTS(AT(8, 44), FAILED, OF(8, 0))}},
    {"a resolve by hand holds for a workspace's other name",
     {{1, .match = {.kinds = BIT(FAILED)}, .to = BIT(PAGER)}},
     .steps = {POSTS(AT(8, 0), FAILED, .renamed = true), POSTS(AT(8, 4), PLANNING, OF(7, 0)),
               DOES(AT(8, 8), RESOLVE, .post = {FAILED, .renamed = true}),
               POSTS(AT(8, 12), FAILED, OF(7, 10))}},
    {"`once` does not take a failed plan's page for a critical one",
     {{1, .match = {.kinds = BIT(FAILED), .phase = PLAN}, .to = BIT(PAGER), .stop = true},
      {2, .match = {.kinds = BIT(FAILED)}, .to = BIT(PAGER), .severity = CRITICAL, .once = true}},
     .steps = {POSTS(AT(8, 0), PLANNING, .run = 9), POSTS(AT(8, 4), FAILED, .run = 9),
               POSTS(AT(8, 8), APPLYING, .run = 9, OF(8, 0)),
               POSTS(AT(9, 0), FAILED, .phase = APPLY)}},
    {"a spool's copy to a fallback settles what a silence kept from it",
     {{1, .to = BIT(CHAT)}, {2, .to = BIT(PAGER), .always = true}},
     .pager_falls_back = true,
     .steps = {SILENCES(AT(8, 0), 0, AT(9, 0)),
               DOES(AT(8, 0), SET_HEALTH, .index = PAGER, .health = REFUSING),
               DOES(AT(8, 4), REDIS_DOWN), POSTS(AT(8, 8), FAILED), DOES(AT(8, 12), REDIS_UP)}},
    {"a correction goes, though the replay ends the failure that it names",
     {{1, .to = BIT(PAGER)}},
     .steps = {POSTS(AT(8, 0), FAILED), DOES(AT(8, 36), REDIS_DOWN), POSTS(AT(9, 0), FAILED),
               POSTS(AT(9, 36), APPLIED), POSTS(AT(9, 56), FAILED),
               POSTS_TO_B(AT(10, 4), APPLIED, OF(8, 58)), DOES(AT(10, 40), REDIS_UP, .luck = 3)}},
    {"a spool's page for older drift is resolved, though it raises the count",
     {{1, .match = {.resources = IAM}, .to = BIT(PAGER), .hold = true},
      {2, .match = {.kinds = BIT(DRIFTED), .min_count = 3}, .to = BIT(CHAT)}},
     .steps = {POSTS(AT(8, 0), DRIFTED, .resources = IAM), DOES(AT(9, 36), REDIS_DOWN),
               POSTS(AT(10, 8), DRIFTED, .resources = IAM),
               POSTS_TO_B(AT(10, 20), DRIFTED, .resources = BUCKET),
               DOES(AT(11, 40), REDIS_UP, .luck = 3)}},
    {"a hold that is blocked does not take another hold's event with it",
     {{1, .to = BIT(PAGER), .unless_open = {.kinds = BIT(FAILED)}, .hold = true},
      {2, .to = BIT(PAGER), .hold = true}},
     .steps = {POSTS(AT(8, 0), FAILED), POSTS(AT(8, 4), DELETED, .workspace = 1)}},
    {"a failed apply is sent singly, though a digest had it before its phase showed",
     {{1, .to = BIT(CHAT), .digest_every = 20},
      {2, .match = {.kinds = BIT(FAILED), .phase = APPLY}, .to = BIT(CHAT)}},
     .steps = {DOES(AT(8, 0), REDIS_DOWN), POSTS(AT(8, 4), FAILED, .run = 9),
               POSTS(AT(8, 8), APPLYING, .run = 9, OF(8, 0)), DOES(AT(8, 40), REDIS_UP)}},
    {"accepted drift comes back, though a late report raised the count of the rest",
     {{1, .match = {.resources = BUCKET, .min_count = 2}, .to = BIT(PAGER)}},
     .steps = {POSTS(AT(8, 8), DRIFTED, .resources = IAM),
               DOES(AT(9, 12), ACCEPT, .post = {DRIFTED, .resources = IAM}, .until = AT(12, 12)),
               POSTS(AT(9, 20), DRIFTED, .resources = IAM | BUCKET),
               POSTS(AT(9, 36), DRIFTED, .resources = IAM | BUCKET, OF(9, 14))}},
    {"a late report starts the clock of a rule whose window is shut",
     {{1, .match = {.kinds = BIT(FAILED), .min_count = 2, .window = true}, .to = BIT(PAGER),
       .after = 120}},
     .steps = {POSTS(AT(8, 20), FAILED), POSTS(AT(8, 24), FAILED, OF(8, 0))}},
    {"a storm that has yet to go does not hold back its own members",
     {{1, .to = BIT(PAGER), .unless_open = {.min_severity = ERROR}, .storm_count = 1,
       .storm_within = 30, .storm_wait = 8}},
     .steps = {POSTS(AT(8, 0), DRIFTED, .resources = IAM), POSTS(AT(8, 0), FAILED, .workspace = 1),
               POSTS(AT(8, 4), APPLIED, .workspace = 1)}},
    {"`once` holds, though another rule's digest has died",
     {{1, .to = BIT(CHAT), .once = true}, {2, .to = BIT(CHAT), .digest_every = 20}},
     .steps = {POSTS(AT(8, 0), FAILED), POSTS(AT(8, 8), FAILED),
               DOES(AT(8, 24), SET_HEALTH, .index = CHAT, .health = REFUSING),
               POSTS(AT(8, 48), FAILED)}},
    {"a replay does not send singly the repeat of a storm's member",
     {{1, .to = BIT(PAGER), .storm_count = 1, .storm_within = 30}},
     .steps = {POSTS(AT(8, 0), FAILED), POSTS(AT(8, 16), FAILED, .workspace = 1),
               DOES(AT(8, 20), REDIS_DOWN),
               POSTS(AT(8, 24), CHECK_FAILED, .workspace = 2, .failed_checks = 1),
               POSTS(AT(9, 36), CHECK_FAILED, .workspace = 2, .failed_checks = 1),
               DOES(AT(10, 24), REDIS_UP)}},
    {"an escalation that a reload puts off no longer waits for a storm",
     {{1, .to = BIT(CHAT), .after = 20, .storm_count = 1, .storm_within = 10, .storm_wait = 4},
      {2, .to = BIT(CHAT), .after = 28}},
     {{1, .to = BIT(CHAT), .after = 120}, {2, .to = BIT(CHAT), .after = 28}},
     .steps = {POSTS(AT(8, 0), FAILED), DOES(AT(8, 20), RELOAD, .index = 1)}},
    {"two rules that a reload makes swap their failures send both",
     {{1, .match = {.phase = PLAN}, .to = BIT(CHAT), .hold = true},
      {2, .match = {.phase = APPLY}, .to = BIT(CHAT), .hold = true}},
     {{1, .match = {.phase = APPLY}, .to = BIT(CHAT), .hold = true},
      {2, .match = {.phase = PLAN}, .to = BIT(CHAT), .hold = true}},
     .steps = {POSTS(AT(8, 0), FAILED, .phase = APPLY), POSTS(AT(8, 8), FAILED, .phase = PLAN),
               DOES(AT(8, 32), RELOAD, .index = 1)}},
    {"a held failure is sent, though the next one went at once when its phase showed",
     {{1, .match = {.kinds = BIT(FAILED), .phase = APPLY}, .to = BIT(CHAT)},
      {2, .match = {.kinds = BIT(FAILED)}, .unless = {.phase = APPLY}, .to = BIT(CHAT),
       .hold = true}},
     .steps = {POSTS(AT(8, 0), FAILED), POSTS(AT(8, 4), FAILED, .run = 9),
               POSTS(AT(8, 24), APPLYING, .run = 9, OF(8, 2))}},
    {"a spool's message settles what a rule that is out of hours owed",
     {{1, .unless = {.window = true}, .to = BIT(PAGER)}, {2, .to = BIT(PAGER)}},
     .steps = {SILENCES(AT(9, 0), 0, AT(9, 48)), POSTS(AT(9, 24), DRIFTED, .resources = IAM),
               DOES(AT(9, 40), REDIS_DOWN), POSTS(AT(10, 12), DRIFTED, .resources = IAM),
               DOES(AT(10, 16), REDIS_UP)}},
    {"the clock of a rule with `min_count` does not count from the first report",
     {{1, .match = {.window = true, .min_count = 2}, .to = BIT(PAGER), .remind = 220}},
     .steps = {POSTS(AT(8, 0), DRIFTED, .resources = IAM),
               POSTS(AT(8, 24), DRIFTED, .resources = IAM),
               POSTS(AT(8, 36), DRIFTED, .resources = IAM)}},
};

static struct rule_file file_of(const struct rule_plan rules[2])
{
    return (struct rule_file){
        {rules[0], rules[1]}, rules[1].name ? 2 : 1, .opens = 10, .shuts = 12};
}

const char *written_case(int index, struct scenario *scenario)
{
    if (index == LENGTH(cases))
        return NULL;
    const struct sketch *written = &cases[index];
    *scenario = (struct scenario){
        .settings = {.repeat = written->repeats_soon ? 50 : HOURS(7 * 24), .fallback_after = 8},
        .files = {file_of(written->rules), file_of(written->reloaded)},
        .end = HOURS(40),
    };
    for (int to = 0; to < DESTINATIONS; to++)
        scenario->settings.fallback[to] = to == PAGER && written->pager_falls_back ? CHAT : NONE;

    for (int i = 0; i < LENGTH(written->steps) && written->steps[i].minute; i++) {
        struct step *step = &scenario->steps[scenario->count++];
        *step = written->steps[i];
        if (!step->post.identity)
            step->post.identity = i + 1;
        if (!step->post.second)
            step->post.second = step->minute * 60 - 60 + i;
        if (!step->post.run && step->post.kind <= FAILED && !step->post.anonymous)
            step->post.run = i + 1;
    }
    return written->name;
}
