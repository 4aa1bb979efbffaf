/* What every answer does: it finds its problem, enters the history, and tells those who care. */
#include "answering.h"

#include "outbox.h"
#include "rules/problem/lifecycle.h"
#include "tfbell/base/hash.h"

#define MAX_ACTOR 100
#define MAX_NOTE 500
#define REPEAT_WITHIN MINUTE

enum answer_result answer_check(struct ledger *ledger, const struct answer *answer,
                                struct error *error)
{
    const struct problem *problem =
        subject_problem(subject_load_for(ledger, answer->problem), answer->problem);
    if (!problem) {
        error_set(error, "no open problem has that key");
        return ANSWER_ABSENT;
    }
    if (answer->since && answer->since != problem->since) {
        error_set(error, "that problem is over, and a newer one has its key");
        return ANSWER_STALE;
    }
    if (answer->revision && answer->revision != problem->revision) {
        error_set(error, "the problem has changed since; look at it again");
        return ANSWER_STALE;
    }
    return ANSWER_DONE;
}

static const char *tidy(struct arena *arena, const char *text, size_t limit)
{
    return text_or(text_shorten(arena, text_one_line(arena, text), limit), NULL);
}

const char *answer_actor(struct arena *arena, const char *name)
{
    return text_or(tidy(arena, name, MAX_ACTOR), ANSWER_USUAL_ACTOR);
}

struct statement answer_statement(struct ledger *ledger, const struct answer *answer)
{
    return (struct statement){
        .by = answer_actor(ledger->arena, answer->actor),
        .note = tidy(ledger->arena, answer->note, MAX_NOTE),
        .start = ledger->now,
        .end = ledger->now + answer->span,
    };
}

bool answer_repeats(const struct statement *said, const struct statement *earlier)
{
    return said->start - earlier->start < REPEAT_WITHIN && earlier->end > said->start &&
           said->end - said->start == earlier->end - earlier->start &&
           text_equal(said->by, earlier->by) && text_equal(said->note, earlier->note);
}

const char *answer_words(struct arena *arena, const struct statement *said)
{
    return arena_printf(arena, "%s%s%s", statement_words(arena, said), said->note ? ": " : "",
                        text_or(said->note, ""));
}

static struct decision *enter(struct ledger *ledger, struct tf_event event, const char *source,
                              const char *lane)
{
    struct hash_text identity = HASH_OF(lane, event.title, timestamp_format(ledger->now).text);
    tf_event_admit(ledger->arena, &event, source, identity.text, ledger->now);
    return ledger_decide(ledger, OCCASION_ANSWER, &event, lane);
}

struct decision *answer_enter(struct ledger *ledger, enum kind kind, const struct tf_event *about,
                              const struct statement *said, const char *lead)
{
    struct arena *arena = ledger->arena;
    struct tf_event event = lifecycle_ending(ledger, kind, about);
    event.actor = said->by;
    event.message = said->note;
    if (said->end > said->start)
        pairs_set(arena, &event.labels, LABEL_UNTIL,
                  arena_strdup(arena, timestamp_format(said->end).text));
    event.title =
        arena_printf(arena, "%s: %s", lead, text_or(about->title, tf_event_headline(arena, about)));
    const char *subject = lifecycle_subject_key(arena, about);
    struct decision *entry = enter(ledger, event, about->source, subject);
    entry->event.problem = text_or(
        about->problem, lifecycle_problem_key(arena, subject, lifecycle_opens(about->kind), about));
    return entry;
}

void answer_tell(struct ledger *ledger, struct decision *entry, const struct problem *problem)
{
    bool acknowledges = entry->event.kind == KIND_PROBLEM_ACKNOWLEDGED;
    for (size_t i = 0; i < problem->told.count; i++) {
        const struct told *told = &problem->told.items[i];
        const struct target *target = ruleset_target(ledger->ruleset, told->destination);
        if (!told->directly || !target || !target->shows_answers ||
            (target->pages && !acknowledges))
            continue;
        struct notice *notice = outbox_queue(ledger, entry, target->name, NULL);
        notice->about = problem->key;
        notice->open_since = problem->since;
        notice->acknowledges = acknowledges;
        /* A replica of release 0.1.0 would set aside a kind that it does not know. */
        notice->event = tf_event_of(KIND_OTHER);
        notice->event.id = entry->event.id;
        notice->event.source = entry->event.source;
        notice->event.time = entry->event.time;
        notice->event.title = entry->event.title;
        notice->event.message = entry->event.message;
    }
}

enum answer_result answer_resolve(struct ledger *ledger, const struct answer *answer,
                                  struct error *error)
{
    enum answer_result result = answer_check(ledger, answer, error);
    if (result == ANSWER_DONE)
        decide_resolve(ledger, answer->problem, answer_actor(ledger->arena, answer->actor));
    return result;
}

void answer_note_silence(struct ledger *ledger, const struct silence *silence, const char *actor,
                         bool added)
{
    struct arena *arena = ledger->arena;
    struct statement said = {.by = answer_actor(arena, actor), .end = silence->end};
    struct tf_event event = tf_event_of(added ? KIND_SILENCE_ADDED : KIND_SILENCE_REMOVED);
    event.actor = said.by;
    event.message = silence->reason;
    event.title =
        added ? arena_printf(arena, "Silenced %s: %s", statement_words(arena, &said),
                             silence->conditions)
              : arena_printf(arena, "Silence removed by %s: %s", said.by, silence->conditions);
    pairs_set(arena, &event.labels, "silence", silence->id);
    enter(ledger, event, OWN_SOURCE, silence->id);
}
