/* What a message says: what happened, where, who did it, how bad it is, and where to look. */
#include "outline.h"

#include <ctype.h>
#include <inttypes.h>
#include <string.h>

#include "request.h"
#include "tfbell/base/timestamp.h"

#define MAX_TITLE 400
#define MAX_NOTE 500
#define MAX_FACT_NAME 40
#define MAX_FACT 200
#define MAX_FACTS 16
#define MAX_ENDINGS 5
#define LEAST_TEXT 200

/* The text without a terminal's escape sequences: Terraform's errors come with colour codes. */
static const char *paragraph(struct arena *arena, const char *text, size_t limit)
{
    if (!text)
        return NULL;
    struct buffer out = {0};
    text = text_strip_colours(arena_strdup(arena, text));
    for (const unsigned char *at = (const unsigned char *)text; *at; at++) {
        if (at[0] == 0xC2 && at[1] >= 0x80 && at[1] <= 0x9F)
            at++;
        else if ((*at >= ' ' && *at != 0x7F) || *at == '\t' || (*at == '\n' && out.length))
            buffer_add_char(&out, (char)*at);
    }
    while (out.length && isspace((unsigned char)out.data[out.length - 1]))
        buffer_truncate(&out, out.length - 1);
    return text_or(text_shorten(arena, buffer_finish(&out, arena), limit), NULL);
}

static const char *line(struct arena *arena, const char *text, size_t limit)
{
    return text_shorten(arena, text_one_line(arena, text), limit);
}

/* " after 4h", no finer than a reader cares for; nothing if the start is unknown. */
static void add_age(struct buffer *out, int64_t since, int64_t until)
{
    int64_t age = until - since;
    if (since > 0 && age >= SECOND)
        buffer_printf(out, " after %s",
                      duration_format(age - age % (age < MINUTE ? SECOND : MINUTE)).text);
}

/* The rule's title, or else the event's. */
static void add_own_title(struct buffer *out, const struct notice *notice, escape_fn *escape_value,
                          escape_fn *escape_literal)
{
    const struct tf_event *event = &notice->event;
    size_t start = out->length;
    if (notice->title)
        template_fill(out, notice->title, event, escape_value, escape_literal);
    const char *filled = buffer_text(out) + start;
    if (filled[strspn(filled, " \t\r\n")] == '\0')
        (escape_value ? escape_value
                      : buffer_add)(out, text_or(event->title, kind_headline(event->kind)));
    else if (tf_event_has_flag(event, LABEL_LATE) && !strstr(filled, "already over"))
        buffer_add(out, " (already over)");
}

void outline_add_title(struct buffer *out, const struct notice *notice, int64_t now,
                       escape_fn *escape_value, escape_fn *escape_literal)
{
    if (notice->test)
        buffer_add(out, "[TEST] ");
    if (notice->form == NOTICE_REMINDER) {
        /* Under an `after` rule, a reminder may be the destination's first message. */
        buffer_add(out, notice->update ? "Reminder, still open" : "Still open");
        add_age(out, notice->open_since, now);
        buffer_add(out, ": ");
    }

    add_own_title(out, notice, escape_value, escape_literal);
}

/* A sender or a rule may use these labels too, and must not make a failure read as accepted. */
static const char *acceptance_label(const struct tf_event *event, const char *label)
{
    bool is_ours =
        text_equal(label, LABEL_ACCEPTED)
            ? event->kind == KIND_DRIFT_CLEARED || event->kind == KIND_PROBLEM_RESOLVED
            : text_equal(label, LABEL_WAS_ACCEPTED) && event->kind == KIND_DRIFT_DETECTED;
    return is_ours ? pairs_get(&event->labels, label) : NULL;
}

static const char *ending_words(const struct tf_event *event, const struct closed_problem *closed)
{
    if (closed->presumed)
        return "Drift presumed cleared";
    if (event->kind == KIND_PROBLEM_EXPIRED)
        return "Closed as quiet";
    /* A run that fails while it waits closes its wait, which must not read "Resolved". */
    bool went_wrong = kind_is_run(event->kind) && kind_severity(event->kind) > SEVERITY_INFO;
    return went_wrong ? "No longer waiting" : "Resolved";
}

const char *outline_ending(struct arena *arena, const struct notice *notice,
                           const struct closed_problem *closed)
{
    struct buffer out = {0};
    const char *accepted = acceptance_label(&notice->event, LABEL_ACCEPTED);
    if (accepted && closed->kind == KIND_DRIFT_DETECTED)
        return arena_printf(arena, "Accepted %s", accepted);
    buffer_add(&out, ending_words(&notice->event, closed));
    add_age(&out, closed->since, notice->event.time);
    return buffer_finish(&out, arena);
}

static bool is_all_cleared(const struct notice *notice)
{
    for (size_t i = 0; i < notice->members.count; i++)
        if (notice->members.items[i].state != MEMBER_CLEARED)
            return false;
    return notice->members.count > 0 && notice->total <= (int64_t)notice->members.count;
}

static void set_tone(struct outline *outline, const struct notice *notice)
{
    const struct tf_event *event = &notice->event;
    bool is_good_news = kind_severity(event->kind) == SEVERITY_INFO && !notice->opens;
    outline->status = severity_names[event->severity];
    if (tf_event_has_flag(event, LABEL_LATE)) {
        outline->status = "already over";
    } else if (acceptance_label(event, LABEL_ACCEPTED)) {
        outline->status = "accepted";
    } else if (notice->acknowledges) {
        outline->status = "acknowledged";
    } else if (is_good_news && (notice->closes.count || is_all_cleared(notice))) {
        outline->status = "resolved";
        outline->tone = TONE_GOOD;
    } else if (event->severity >= SEVERITY_WARNING) {
        outline->tone = event->severity == SEVERITY_WARNING ? TONE_WARNING : TONE_BAD;
    } else if (event->kind == KIND_RUN_APPLIED || event->kind == KIND_DEPLOYMENT_APPLIED) {
        outline->tone = TONE_GOOD;
    }
}

static void add_note(struct arena *arena, struct outline *outline, const char *note)
{
    strings_add(arena, &outline->notes, line(arena, note, MAX_NOTE));
}

static void add_notes(struct arena *arena, struct outline *outline, const struct notice *notice)
{
    if (notice->test)
        add_note(arena, outline, "This is a test, sent with \"tfbell try\". Nothing is wrong.");
    if (notice->instead_of)
        add_note(arena, outline,
                 arena_printf(arena, "Sent here because \"%s\" did not get it: %s",
                              notice->instead_of, text_or(notice->reason, "it is still waiting")));
    const char *was_accepted = acceptance_label(&notice->event, LABEL_WAS_ACCEPTED);
    if (was_accepted)
        add_note(arena, outline, arena_printf(arena, "It was accepted %s", was_accepted));
    if (notice->form == NOTICE_SUMMARY)
        add_note(arena, outline, "These were waiting at the same time, so they come as one.");

    for (size_t i = 0; i < notice->closes.count && i < MAX_ENDINGS; i++) {
        const struct closed_problem *closed = &notice->closes.items[i];
        add_note(arena, outline,
                 arena_printf(arena, "%s: %s", outline_ending(arena, notice, closed),
                              text_or(closed->title, kind_headline(closed->kind))));
    }
    if (notice->closes.count > MAX_ENDINGS)
        add_note(
            arena, outline,
            arena_printf(arena, "… and %zu more resolved", notice->closes.count - MAX_ENDINGS));
    const char *advice = paragraph(arena, notice->note, NOTICE_MAX_NOTE);
    if (advice)
        strings_add(arena, &outline->notes, advice);
}

static void add_fact(struct arena *arena, struct outline *outline, const char *name,
                     const char *value)
{
    value = text_or(line(arena, value, MAX_FACT), NULL);
    if (value && outline->facts.count < MAX_FACTS && !pairs_get(&outline->facts, name))
        pairs_set(arena, &outline->facts, name, value);
}

/* As Terraform puts it: "2 to add, 0 to change, 1 to destroy". */
static const char *describe_plan(struct arena *arena, const struct tf_event *event)
{
    static const char *const planned[] = {"to add", "to change", "to destroy"};
    static const char *const applied[] = {"added", "changed", "destroyed"};
    const char *const *verbs = event->kind == KIND_RUN_APPLIED ? applied : planned;
    struct buffer out = {0};
    for (int count = COUNT_ADD; count <= COUNT_DESTROY; count++)
        if (event->counts[count] != COUNT_UNKNOWN)
            buffer_printf(&out, "%s%" PRId64 " %s", out.length ? ", " : "", event->counts[count],
                          verbs[count - COUNT_ADD]);
    return buffer_finish(&out, arena);
}

static const char *describe_count(struct arena *arena, int64_t count, const char *noun)
{
    return count > 0 ? arena_printf(arena, "%" PRId64 " %s%s", count, noun, text_plural(count))
                     : NULL;
}

/* "object_kind" as "Object kind" */
static const char *label_heading(struct arena *arena, const char *name)
{
    char *heading = arena_strdup(arena, line(arena, name, MAX_FACT_NAME));
    for (char *at = heading; (at = strchr(at, '_'));)
        *at = ' ';
    heading[0] = (char)toupper((unsigned char)heading[0]);
    return heading;
}

static bool is_shown_otherwise(const struct tf_event *event, const char *label)
{
    return acceptance_label(event, label) ||
           TEXT_IS_ONE_OF(label, LABEL_LATE, LABEL_FOLDER_LINK, LABEL_BASELINE, LABEL_COST_CHANGE,
                          LABEL_COMMIT_URL, LABEL_PULL_REQUEST_URL);
}

static void add_facts(struct arena *arena, struct outline *outline, const struct tf_event *event)
{
    add_fact(arena, outline, "Workspace", event->workspace);
    add_fact(arena, outline, "Organization", event->organization);
    add_fact(arena, outline, "Project", event->project);
    add_fact(arena, outline, "Run", event->run_id);
    add_fact(arena, outline, "Phase", event->phase);
    /* Elsewhere the title says as much as the status would. */
    if (event->kind == KIND_RUN_NEEDS_ATTENTION || event->kind == KIND_OTHER ||
        event->kind == KIND_WORKSPACE_DESTROY_RESULT)
        add_fact(arena, outline, "Status", event->status);
    add_fact(arena, outline, "By", event->actor);
    add_fact(arena, outline, "Changes", describe_plan(arena, event));
    add_fact(arena, outline, "Drifted",
             describe_count(arena, event->counts[COUNT_DRIFTED], "resource"));
    add_fact(arena, outline, "Failed",
             describe_count(arena, event->counts[COUNT_CHECKS_FAILED], "check"));

    const char *cost = pairs_get(&event->labels, LABEL_COST_CHANGE);
    if (cost && (*cost == '+' || *cost == '-'))
        cost = arena_printf(arena, "%c$%s", *cost, cost + 1);
    add_fact(arena, outline, "Monthly cost", cost);

    for (size_t i = 0; i < event->labels.count; i++) {
        const struct pair *label = &event->labels.items[i];
        bool repeats_name =
            text_equal(label->name, LABEL_FOLDER) && text_equal(label->value, event->workspace);
        if (!tf_event_is_error_label(event, label->name) &&
            !is_shown_otherwise(event, label->name) && !repeats_name)
            add_fact(arena, outline, label_heading(arena, label->name), label->value);
    }
}

/* When it happened, and what to look up to learn why this message came. */
static const char *footer_of(struct arena *arena, const struct notice *notice)
{
    const struct tf_event *event = &notice->event;
    struct strings parts = {0};
    if (event->time > 0) {
        struct time_text time = timestamp_format(event->time);
        strings_add(arena, &parts,
                    arena_printf(arena, "%.10s %.5s UTC", time.text, time.text + 11));
    }
    if (notice->rule)
        strings_add(arena, &parts,
                    arena_printf(arena, "rule \"%s\"", line(arena, notice->rule, MAX_FACT)));
    strings_add(arena, &parts, line(arena, text_or(event->id, "tfbell"), MAX_FACT));
    return strings_join(arena, &parts, " · ");
}

static const char *link_name(const struct tf_event *event)
{
    if (event->kind == KIND_RUN_NEEDS_ATTENTION)
        return "Review the run";
    if (event->run_id && strstr(event->url, event->run_id))
        return "Open the run";
    return strstr(event->url, "/workspaces/") ? "Open the workspace" : "Open the details";
}

const char *outline_status_url(struct arena *arena, const struct notice *notice)
{
    if (!notice->external_url)
        return NULL;
    const char *problem = text_or(notice->opens, notice->about);
    if (!problem && notice->closes.count > 0)
        problem = notice->closes.items[0].key;
    struct buffer out = {0};
    buffer_add(&out, request_url(arena, notice->external_url, problem ? "#problem=" : ""));
    text_add_percent_encoded(&out, text_or(problem, ""));
    return buffer_finish(&out, arena);
}

struct outline outline_of(struct arena *arena, const struct notice *notice, int64_t now,
                          struct room room)
{
    const struct tf_event *event = &notice->event;
    struct outline outline = {.footer = footer_of(arena, notice)};
    set_tone(&outline, notice);
    add_notes(arena, &outline, notice);

    struct buffer title = {0};
    outline_add_title(&title, notice, now, NULL, NULL);
    outline.title = line(arena, buffer_finish(&title, arena), MAX_TITLE);
    outline.has_own_link = event->url != NULL;
    if (event->url)
        pairs_set(arena, &outline.links, link_name(event), text_one_line(arena, event->url));
    pairs_set(arena, &outline.links, "Runbook", notice->runbook);
    pairs_set(arena, &outline.links, "Status page", outline_status_url(arena, notice));

    if (notice->text) {
        outline.text = paragraph(arena, template_text(arena, notice->text, event), room.text);
    } else {
        outline.text = paragraph(arena, event->message, room.text);
        outline.excerpt = paragraph(arena, pairs_get(&event->labels, LABEL_ERROR), room.text);
        add_facts(arena, &outline, event);
        outline_list_origin(arena, &outline, event);
    }
    /* No template can list members, so a rule's text does not replace them. */
    if (notice->total > 0 || notice->members.count > 0)
        outline_list_members(arena, &outline, notice, room.items);
    else if (!notice->text)
        outline_list_resources(arena, &outline, notice, room.items);
    return outline;
}

struct tf_event outline_event(struct arena *arena, const struct notice *notice)
{
    struct tf_event event = notice->event;
    if (notice->title) {
        struct buffer title = {0};
        add_own_title(&title, notice, NULL, NULL);
        event.title = line(arena, buffer_finish(&title, arena), MAX_TITLE);
    }
    if (notice->text)
        event.message = template_text(arena, notice->text, &notice->event);
    return event;
}

bool room_shrink(struct room *room)
{
    if (room->items == 0 && room->text <= LEAST_TEXT)
        return false;
    room->items = room->items * 2 / 3;
    if (room->text > LEAST_TEXT)
        room->text = room->text * 2 / 3;
    return true;
}

const char *tone_color(enum tone tone)
{
    static const char *const colors[] = {[TONE_NEUTRAL] = "#57606A",
                                         [TONE_GOOD] = "#1A7F37",
                                         [TONE_WARNING] = "#B26A00",
                                         [TONE_BAD] = "#CF222E"};
    return colors[tone];
}
