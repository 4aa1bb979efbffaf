/* Each line of a digest is a record of its own, so adding one costs the same however many there
 * are. Whoever writes a line also writes the digest's head, which is what guards the listing. */
#include "digest.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "outbox.h"
#include "tfbell/base/hash.h"
#include "tfbell/base/timestamp.h"

/* More lines than this go in a further message, which bounds the memory of one. */
#define MAX_LINES 5000
#define MAX_LINE_MESSAGE 300
#define MAX_LINE_RESOURCES 20

struct head {
    const char *key;
    const char *rule, *destination;
    int64_t first; /* when the first news since the last digest came; 0 if none has */
    int64_t wake;
    int64_t writes;
    int64_t lost;             /* when the last digest that died was queued */
    const char *sent_through; /* the last line sent, while a digest goes out in parts */
};

static struct head load_head(struct ledger *ledger, const char *key)
{
    const cJSON *json = json_parse_stored(ledger->arena, ledger_get(ledger, key));
    return (struct head){
        .key = key,
        .rule = json_string(json, "rule"),
        .destination = json_string(json, "destination"),
        .first = json_int(json, "first", 0),
        .wake = json_int(json, "wake", 0),
        .writes = json_int(json, "writes", 0),
        .lost = json_int(json, "lost", 0),
        .sent_through = json_string(json, "sent_through"),
    };
}

static struct head head_of(struct ledger *ledger, const char *rule, const char *destination)
{
    struct head head = load_head(
        ledger, arena_printf(ledger->arena, DIGEST_PREFIX "%s", HASH_OF(rule, destination).text));
    head.rule = rule;
    head.destination = destination;
    return head;
}

static void save_head(struct ledger *ledger, const struct head *head)
{
    struct buffer out = {0};
    json_open(&out, NULL, '{');
    json_put_string(&out, "rule", head->rule);
    json_put_string(&out, "destination", head->destination);
    json_put_int(&out, "first", head->first);
    json_put_int(&out, "wake", head->wake);
    json_put_int(&out, "writes", head->writes + 1);
    json_put_int(&out, "lost", head->lost);
    json_put_optional(&out, "sent_through", head->sent_through);
    json_close(&out, '}');
    ledger_put(ledger, head->key, buffer_finish(&out, ledger->arena), 0);
}

static void wake_at(struct ledger *ledger, struct head *head, int64_t time)
{
    head->wake = time;
    ledger_wake(ledger, time, "digest", head->key);
}

static const char *line_key(struct arena *arena, const struct head *head, const char *name)
{
    return arena_printf(arena, LINES_PREFIX "%s/%s", head->key + strlen(DIGEST_PREFIX), name);
}

static const char *encode_line(struct arena *arena, enum member_state state, bool lasts,
                               struct tf_event event)
{
    event.message = text_shorten(arena, event.message, MAX_LINE_MESSAGE);
    if (event.resources.count > MAX_LINE_RESOURCES)
        event.resources.count = MAX_LINE_RESOURCES;

    struct buffer out = {0};
    json_open(&out, NULL, '{');
    json_put_bool(&out, "news", state != MEMBER_STILL_OPEN);
    json_put_bool(&out, "cleared", state == MEMBER_CLEARED || state == MEMBER_ACCEPTED);
    json_put_bool(&out, "lasts", lasts);
    tf_event_write_brief(&out, "event", &event);
    json_close(&out, '}');
    return buffer_finish(&out, arena);
}

/* Events with no identity of their own share an id, and differ only in their time. */
static const char *event_line_key(struct arena *arena, const struct head *head,
                                  const struct tf_event *event)
{
    return line_key(arena, head, arena_printf(arena, "%s@%" PRId64, event->id, event->time));
}

static struct member decode_line(struct ledger *ledger, const char *key, const cJSON *json)
{
    struct member member = {.state = MEMBER_STILL_OPEN, .event = tf_event_of(KIND_OTHER)};
    struct error error;
    if (!tf_event_read(ledger->arena, json_get(json, "event"), &member.event, &error))
        pairs_set(ledger->arena, &ledger->damage, key, arena_strdup(ledger->arena, error.text));
    if (json_bool(json, "news", true))
        member.state =
            json_bool(json, "cleared", false) ? member_ended_by(&member.event) : MEMBER_NEW;
    return member;
}

/* A problem has one line, for its latest event. An audit trail keeps the one before as well. */
static void set_aside(struct ledger *ledger, const struct head *head, const char *key)
{
    struct arena *arena = ledger->arena;
    const cJSON *json = json_parse_stored(arena, ledger_get(ledger, key));
    if (!json)
        return;
    struct member earlier = decode_line(ledger, key, json);
    if (earlier.state != MEMBER_STILL_OPEN)
        ledger_put(ledger, event_line_key(arena, head, &earlier.event),
                   encode_line(arena, earlier.state, false, earlier.event), 0);
}

void digest_add(struct ledger *ledger, const struct rule *rule, const char *destination,
                const char *problem, enum member_state state, const struct tf_event *event)
{
    struct head head = head_of(ledger, rule->name, destination);
    if (!head.first) {
        head.first = ledger->now;
        if (!head.sent_through)
            wake_at(ledger, &head, cadence_next(rule->digest, ledger->now));
    }
    save_head(ledger, &head);

    const char *key = problem ? line_key(ledger->arena, &head, problem)
                              : event_line_key(ledger->arena, &head, event);
    if (problem && rule->always)
        set_aside(ledger, &head, key);
    ledger_put(ledger, key,
               encode_line(ledger->arena, state, problem && state != MEMBER_CLEARED, *event), 0);
}

void digest_forget(struct ledger *ledger, const char *rule, const char *destination,
                   const char *problem)
{
    struct head head = head_of(ledger, rule, destination);
    save_head(ledger, &head);
    ledger_put(ledger, line_key(ledger->arena, &head, problem), NULL, 0);
}

void digest_note_death(struct ledger *ledger, const struct notice *digest, const char *destination)
{
    struct head head = head_of(ledger, digest->rule, destination);
    head.lost = digest->queued;
    save_head(ledger, &head);
}

bool digest_has_died_since(struct ledger *ledger, const struct told *told)
{
    return head_of(ledger, told->digest, told->destination).lost >= told->time;
}

/* Reads a line into the notice, and leaves it as the next digest should find it. */
static void take_line(struct ledger *ledger, const struct pair *line, struct notice *notice)
{
    const cJSON *json = json_parse_stored(ledger->arena, line->value);
    struct member member = decode_line(ledger, line->name, json);
    if (member.state != MEMBER_STILL_OPEN) {
        bool lasts = json_bool(json, "lasts", false);
        /* No other write can have this key, and ledger_put would look for one among thousands. */
        *ARRAY_ADD(ledger->arena, &ledger->writes) = (struct ledger_write){
            line->name,
            lasts ? encode_line(ledger->arena, MEMBER_STILL_OPEN, true, member.event) : NULL, 0};
    }
    *ARRAY_ADD(ledger->arena, &notice->members) = member;
}

static int compare_members(const void *left, const void *right)
{
    const struct member *a = left, *b = right;
    if (a->state != b->state)
        return a->state < b->state ? -1 : 1;
    if (a->event.time != b->event.time)
        return a->event.time < b->event.time ? -1 : 1;
    return strcmp(text_or(a->event.id, ""), text_or(b->event.id, ""));
}

/* The event that stands for the whole digest. False if none of its lines is news. */
static bool sum_up(struct ledger *ledger, const struct head *head, const struct notice *lines,
                   struct tf_event *event)
{
    static const char *const states[] = {"new", "still open", "cleared", "accepted"};
    size_t counts[COUNT_OF(states)] = {0};
    *event = tf_event_of(KIND_OTHER);
    for (size_t i = 0; i < lines->members.count; i++) {
        const struct member *member = &lines->members.items[i];
        counts[member->state]++;
        if (member->event.severity > event->severity)
            event->severity = member->event.severity;
    }

    struct strings parts = {0};
    for (size_t i = 0; i < COUNT_OF(states); i++)
        if (counts[i])
            strings_add(ledger->arena, &parts,
                        arena_printf(ledger->arena, "%zu %s", counts[i], states[i]));
    event->title = arena_printf(ledger->arena, "%s: %s", head->rule,
                                strings_join(ledger->arena, &parts, ", "));
    event->trigger = "digest";
    tf_event_admit(ledger->arena, event, OWN_SOURCE,
                   arena_printf(ledger->arena, "%s %" PRId64 " %" PRId64, head->key, head->writes,
                                ledger->now),
                   ledger->now);
    return lines->members.count > counts[MEMBER_STILL_OPEN];
}

static void send_lines(struct ledger *ledger, struct head *head, const struct rule *rule)
{
    struct pairs lines =
        ledger_list(ledger, line_key(ledger->arena, head, ""), head->sent_through, MAX_LINES);
    if (!head->sent_through)
        head->first = 0;
    head->sent_through = lines.count == MAX_LINES ? lines.items[lines.count - 1].name : NULL;

    struct notice gathered = {0};
    for (size_t i = 0; i < lines.count; i++)
        take_line(ledger, &lines.items[i], &gathered);
    struct tf_event event;
    if (gathered.members.count == 0 || !sum_up(ledger, head, &gathered, &event))
        return;
    qsort(gathered.members.items, gathered.members.count, sizeof(struct member), compare_members);

    const struct target *target = ruleset_target(ledger->ruleset, head->destination);
    event.team = rule && rule->team ? rule->team->name : target ? target->team : NULL;
    struct decision *decision = ledger_decide(ledger, OCCASION_DIGEST, &event, head->key);
    struct notice *notice = outbox_queue(ledger, decision, head->destination, head->rule);
    notice->form = NOTICE_DIGEST;
    notice->members = gathered.members;
    notice->total = (int64_t)gathered.members.count;
    if (rule)
        outbox_word(ledger, notice, rule);
}

/* What was gathered for a rule that no longer has a digest goes out at once. */
static int64_t due_time(const struct head *head, const struct rule *rule, int64_t now)
{
    if (!head->first && !head->sent_through)
        return NEVER;
    return head->sent_through || !rule || !rule->digest ? now
                                                        : cadence_next(rule->digest, head->first);
}

void digest_review(struct ledger *ledger, const char *key)
{
    struct head head = load_head(ledger, key);
    if (!head.rule || !head.destination)
        return;
    const struct rule *rule = ruleset_rule(ledger->ruleset, head.rule);
    int64_t due = due_time(&head, rule, ledger->now);
    if (due == NEVER || (due > ledger->now && due == head.wake))
        return;

    if (due <= ledger->now) {
        send_lines(ledger, &head, rule);
        due = due_time(&head, rule, ledger->now);
    }
    if (due != NEVER)
        wake_at(ledger, &head, due);
    save_head(ledger, &head);
}
