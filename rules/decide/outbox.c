/* Queuing notices in a decision. */
#include "outbox.h"

#include <string.h>

#include "tfbell/base/hash.h"
#include "tfbell/base/timestamp.h"
#include "tfbell/rules/template.h"

struct notice *outbox_find(const struct decision *decision, const char *destination)
{
    for (size_t i = 0; i < decision->dispositions.count; i++) {
        const struct disposition *disposition = &decision->dispositions.items[i];
        if (disposition->notice && strcmp(disposition->destination, destination) == 0)
            return disposition->notice;
    }
    return NULL;
}

/* An event's own message gets the same id from every replica, so a receiver can spot a repeat. */
static const char *notice_id(struct ledger *ledger, const struct decision *decision,
                             const char *destination)
{
    const struct tf_event *event = &decision->event;
    int64_t time = decision->occasion == OCCASION_EVENT ? event->time : ledger->now;
    struct hash_text hash = HASH_OF(event->id, destination, occasion_names[decision->occasion],
                                    timestamp_format(time).text);
    return arena_printf(ledger->arena, "msg_%s", hash.text);
}

void outbox_note(struct ledger *ledger, struct decision *decision, struct disposition disposition)
{
    const struct target *target = ruleset_target(ledger->ruleset, disposition.destination);
    if (target && target->pages)
        strings_add_once(ledger->arena, &decision->pagers, disposition.destination);
    *ARRAY_ADD(ledger->arena, &decision->dispositions) = disposition;
}

/* Leaves a URL's own punctuation alone, and encodes what could end it in a message. */
static void add_as_url(struct buffer *out, const char *text)
{
    for (const unsigned char *at = (const unsigned char *)text; *at; at++)
        buffer_printf(out, *at <= ' ' || *at >= 0x7F || strchr("\"<>", *at) ? "%%%02X" : "%c", *at);
}

/* A value is one part of the URL, unless the template starts with it: then it is the URL. */
static const char *fill_runbook(struct arena *arena, const char *template,
                                const struct tf_event *event)
{
    struct buffer out = {0};
    template_fill(&out, template, event,
                  text_starts_with(template, "{{") ? add_as_url : text_add_percent_encoded,
                  add_as_url);
    const char *url = buffer_finish(&out, arena);
    return text_is_web_url(url) && strlen(url) <= NOTICE_MAX_RUNBOOK ? url : NULL;
}

void outbox_advise(const struct ledger *ledger, struct notice *notice, const struct rule *rule)
{
    struct arena *arena = ledger->arena;
    const struct tf_event *event = &notice->event;
    const struct team *team = teams_find(&ledger->ruleset->teams, event->team);
    if (rule->runbook && !notice->runbook)
        notice->runbook = fill_runbook(arena, team_fill_text(arena, team, rule->runbook), event);
    if (rule->note && !notice->note) {
        const char *note = template_text(arena, team_fill_text(arena, team, rule->note), event);
        notice->note = text_or(text_shorten(arena, note, NOTICE_MAX_NOTE), NULL);
    }
}

struct notice *outbox_queue(struct ledger *ledger, struct decision *decision,
                            const char *destination, const char *rule)
{
    struct notice *notice = outbox_find(decision, destination);
    if (notice)
        return notice;

    notice = ARENA_NEW(ledger->arena, struct notice);
    notice->id = notice_id(ledger, decision, destination);
    notice->rule = rule;
    notice->event = *decision_event_for(decision, ruleset_rule(ledger->ruleset, rule));
    notice->external_url = ledger->ruleset->external_url;
    notice->queued = ledger->now;
    outbox_note(ledger, decision,
                (struct disposition){.destination = destination,
                                     .rule = rule,
                                     .handling = HANDLING_QUEUED,
                                     .notice = notice});
    return notice;
}

void outbox_phrase(const struct ledger *ledger, struct notice *notice, const struct rule *rule)
{
    struct arena *arena = ledger->arena;
    const struct team *team = teams_find(&ledger->ruleset->teams, notice->event.team);
    notice->title = text_or(notice->title, text_or(team_fill_text(arena, team, rule->title), NULL));
    notice->text = text_or(notice->text, text_or(team_fill_text(arena, team, rule->text), NULL));
    outbox_advise(ledger, notice, rule);
}

void outbox_word(const struct ledger *ledger, struct notice *notice, const struct rule *rule)
{
    outbox_phrase(ledger, notice, rule);
    notice->always |= rule->always;
    /* A late event mentions nobody, since its problem is over. */
    if (tf_event_has_flag(&notice->event, LABEL_LATE))
        return;
    struct strings mentions = rule_mentions(ledger->ruleset, rule, notice->event.team);
    for (size_t i = 0; i < mentions.count; i++)
        strings_add_once(ledger->arena, &notice->mentions, mentions.items[i]);
}

void outbox_follow(struct ledger *ledger, struct notice *notice, int64_t opposite)
{
    if (opposite)
        notice->id = arena_printf(ledger->arena, "msg_%s",
                                  HASH_OF(notice->id, timestamp_format(opposite).text).text);
}

void outbox_open(struct ledger *ledger, struct notice *notice, const char *destination,
                 struct problem *problem)
{
    if (notice->opens)
        return;
    const struct told *told = problem_told(problem, destination);
    outbox_follow(ledger, notice, subject_load_for(ledger, problem->key)->ended[problem->type]);
    notice->opens = problem->key;
    notice->open_since = problem->since;
    notice->revision = problem->revision;
    notice->update = told && told->directly;
    problem_tell(ledger, problem, destination, NULL);
}
