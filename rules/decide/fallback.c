/* A notice may wait behind others and never be tried, so no attempt can be trusted to notice that
 * it is overdue. Instead it leaves a record, which sending deletes and a wake-up looks for. */
#include "fallback.h"

#include "outbox.h"
#include "recheck.h"
#include "settle.h"
#include "tfbell/base/hash.h"
#include "tfbell/base/timestamp.h"
#include "tfbell/rules/decide.h"

/* Each refused attempt renews the record. This only ends one that no send has deleted. */
#define REFUSAL_LIFETIME HOUR

static const char *unsent_key(struct arena *arena, const char *notice_id)
{
    return arena_printf(arena, "unsent/%s", notice_id);
}

const char *decide_unsent_key(struct arena *arena, const struct notice *notice)
{
    return unsent_key(arena, notice->id);
}

const char *decide_trouble_key(struct arena *arena, const char *destination)
{
    return arena_printf(arena, "trouble/%s", destination);
}

const char *decide_refusal_key(struct arena *arena, const char *destination, const char *lane)
{
    return arena_printf(arena, "refused/%s/%s", destination, text_or(lane, ""));
}

static const char *pause_key(struct arena *arena, const char *destination)
{
    return arena_printf(arena, "paused/%s", destination);
}

/* Why the lane is held up: its own head was refused, or a refusal has paused the destination. Both
 * keys are always asked for, so that a transaction reads them together. */
static const char *refusal_ahead(struct ledger *ledger, const char *destination, const char *lane)
{
    const char *of_lane = ledger_get(ledger, decide_refusal_key(ledger->arena, destination, lane));
    const char *of_all = ledger_get(ledger, pause_key(ledger->arena, destination));
    return of_lane ? of_lane : of_all;
}

bool decide_refused(struct ledger *ledger, const char *destination, const char *lane,
                    const struct notice *notice, const char *reason, int64_t pause)
{
    const char *key = decide_refusal_key(ledger->arena, destination, lane);
    bool is_first = !ledger_get(ledger, key);
    ledger_put(ledger, key, reason, REFUSAL_LIFETIME);
    if (pause > 0)
        ledger_put(ledger, pause_key(ledger->arena, destination), reason, pause);
    fallback_fire(ledger, notice->id, reason);
    return is_first || pause > 0;
}

void decide_held_up(struct ledger *ledger, const char *destination, const char *lane,
                    const char *notice_id)
{
    if (refusal_ahead(ledger, destination, lane) &&
        ledger_get(ledger, unsent_key(ledger->arena, notice_id)))
        ledger_wake(ledger, ledger->now, "unsent", notice_id);
}

/* One that was told of the problem is getting its end as it is. A pager that was not has nothing to
 * resolve, and by the time of the copy may hold the alert of the next failure, under the same key.
 */
static bool has_no_use_for(const struct decision *decision, const struct notice *notice,
                           const struct target *fallback)
{
    if (notice->opens || notice->closes.count == 0)
        return false;
    return outbox_find(decision, fallback->name) ||
           (fallback->pages && kind_severity(notice->event.kind) == SEVERITY_INFO) ||
           (!notice->rule && (fallback->pages || !fallback->resolved));
}

static void arm(struct ledger *ledger, const struct decision *decision,
                const struct disposition *queued)
{
    const struct notice *notice = queued->notice;
    const struct target *target = ruleset_target(ledger->ruleset, queued->destination);
    if (!target || notice->instead_of || notice->about)
        return;
    struct strings spared = {0};
    bool is_needed = false;
    for (size_t i = 0; i < target->fallbacks.count; i++) {
        const struct target *fallback =
            ruleset_fallback(ledger->ruleset, target, i, notice->event.team);
        if (fallback && has_no_use_for(decision, notice, fallback))
            strings_add(ledger->arena, &spared, fallback->name);
        else
            is_needed |= fallback != NULL;
    }
    if (!is_needed)
        return;

    struct buffer out = {0};
    json_open(&out, NULL, '{');
    json_put_string(&out, "destination", target->name);
    json_put_string(&out, "lane", decision->lane);
    if (spared.count > 0)
        json_put_strings(&out, "spared", &spared);
    json_put_string(&out, "notice", notice_encode(ledger->arena, notice));
    json_close(&out, '}');
    ledger_put(ledger, unsent_key(ledger->arena, notice->id), buffer_finish(&out, ledger->arena),
               0);

    bool is_behind_refusal = refusal_ahead(ledger, target->name, decision->lane);
    ledger_wake(ledger, ledger->now + (is_behind_refusal ? 0 : target->fallback_after), "unsent",
                notice->id);
}

void decide_look_ahead(struct ledger *ledger)
{
    for (size_t i = 0; i < ledger->decisions.count; i++) {
        const struct decision *decision = ledger->decisions.items[i];
        for (size_t j = 0; j < decision->dispositions.count; j++) {
            const struct disposition *to = &decision->dispositions.items[j];
            const struct target *target =
                to->notice ? ruleset_target(ledger->ruleset, to->destination) : NULL;
            if (target && target->fallbacks.count > 0)
                refusal_ahead(ledger, to->destination, decision->lane);
        }
    }
}

void decide_finish(struct ledger *ledger)
{
    for (size_t i = 0; i < ledger->decisions.count; i++) {
        const struct decision *decision = ledger->decisions.items[i];
        for (size_t j = 0; j < decision->dispositions.count; j++)
            if (decision->dispositions.items[j].notice)
                arm(ledger, decision, &decision->dispositions.items[j]);
    }
}

static const char *why_overdue(struct ledger *ledger, const struct target *target, const char *lane)
{
    const char *refusal = refusal_ahead(ledger, target->name, lane);
    if (refusal)
        return arena_printf(ledger->arena, "it waits behind a message that was refused: %s",
                            refusal);
    const char *record = ledger_get(ledger, decide_trouble_key(ledger->arena, target->name));
    const char *trouble = json_string(json_parse_stored(ledger->arena, record), "reason");
    return arena_printf(ledger->arena, "still unsent after %s%s%s",
                        duration_format(target->fallback_after).text, trouble ? ": " : "",
                        text_or(trouble, ""));
}

/* Makes the fallback one that was told of the copy's problem. False if that is over. */
static bool tell_fallback(struct ledger *ledger, const char *lane, struct notice *copy,
                          const char *fallback)
{
    struct subject *subject = subject_load(ledger, lane);
    struct problem *problem = subject_problem(subject, copy->opens);
    bool is_over = recheck_is_over(subject, copy->instead_of, copy);
    /* A spool's copy of the subject may lack a problem that has yet to be replayed. */
    if (is_over || problem)
        copy->opens = NULL;
    if (!is_over && problem) {
        outbox_open(ledger, copy, fallback, problem);
        settle_told(ledger, problem, fallback, &copy->event);
        subject_save(ledger, subject, 0);
    }
    return !is_over;
}

/* `copy` is the notice itself, with `instead_of` and `reason` set. */
static void send_copy(struct ledger *ledger, const char *lane, struct notice copy,
                      const struct target *fallback)
{
    struct arena *arena = ledger->arena;
    copy.id = arena_printf(arena, "msg_%s", HASH_OF(copy.id, fallback->name).text);
    copy.event = tf_event_fork(arena, &copy.event);

    /* The fallback may have heard of the next failure while a resolve waited. */
    const struct notice original = copy;
    copy.closes.count = copy.closes.capacity = 0;
    for (size_t i = 0; i < original.closes.count; i++)
        *ARRAY_ADD(arena, &copy.closes) = original.closes.items[i];
    if (copy.closes.count > 0 &&
        recheck_drop_resolves(subject_load(ledger, lane), fallback->name, &copy, false) &&
        !copy.opens && copy.closes.count == 0)
        return;

    if (copy.opens && !tell_fallback(ledger, lane, &copy, fallback->name)) {
        track_mark_late(arena, &copy.event);
        copy.mentions = (struct strings){0};
    }
    copy.queued = ledger->now;

    struct decision *decision = ledger_decide(ledger, OCCASION_FALLBACK, &copy.event, lane);
    strings_add(arena, &decision->remarks,
                arena_printf(arena, "%s: %s", copy.instead_of, copy.reason));
    if (fallback->pages && tf_event_has_flag(&copy.event, LABEL_LATE))
        outbox_note(ledger, decision,
                    (struct disposition){fallback->name, copy.rule, HANDLING_SKIPPED,
                                         "it is over, so it pages nobody", NULL});
    else
        *outbox_queue(ledger, decision, fallback->name, copy.rule) = copy;
}

void fallback_fire(struct ledger *ledger, const char *notice_id, const char *reason)
{
    struct arena *arena = ledger->arena;
    const char *key = unsent_key(arena, notice_id);
    const cJSON *unsent = json_parse_stored(arena, ledger_get(ledger, key));
    if (!unsent)
        return;
    ledger_put(ledger, key, NULL, 0);

    struct notice copy;
    struct error ignored;
    const struct target *target =
        ruleset_target(ledger->ruleset, text_or(json_string(unsent, "destination"), ""));
    if (!target || !notice_decode(arena, json_string(unsent, "notice"), &copy, &ignored))
        return;
    copy.instead_of = target->name;
    const char *lane = text_or(json_string(unsent, "lane"), "");
    copy.reason = reason ? reason : why_overdue(ledger, target, lane);

    struct strings spared = json_strings(arena, unsent, "spared");
    for (size_t i = 0; i < target->fallbacks.count; i++) {
        const struct target *fallback =
            ruleset_fallback(ledger->ruleset, target, i, copy.event.team);
        if (!fallback || strings_contain(&spared, fallback->name))
            continue;
        send_copy(ledger, lane, copy, fallback);
        strings_add(arena, &spared, fallback->name);
    }
}
