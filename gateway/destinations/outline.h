/* The words of a message, before any destination lays them out. Every text in an outline is plain,
 * bounded and free of control characters; none is escaped. */
#pragma once

#include "tfbell/rules/notice.h"
#include "tfbell/rules/template.h"

enum tone {
    TONE_NEUTRAL,
    TONE_GOOD,
    TONE_WARNING,
    TONE_BAD,
};

struct outline_item {
    const char *text;
    const char *detail; /* may be NULL */
    const char *url;    /* likewise */
};

struct outline_list {
    const char *heading;
    bool code; /* the items are resource addresses */
    ARRAY(struct outline_item) items;
    const char *more; /* "… and 12 more", or NULL if all are listed */
};

/* In the order of reading. What a message lacks is NULL or empty. */
struct outline {
    enum tone tone;
    const char *status; /* how bad, in a word: the severity, or "resolved" */
    const char *title;
    struct strings notes; /* why this message comes, such as a problem's end; the rule's `note` */
    const char *text;     /* the rule's, or else the sender's; it may have several lines */
    struct pairs facts;
    const char *excerpt; /* of an error, to be shown as code */
    ARRAY(struct outline_list) lists;
    const char *total;  /* of a digest, summary or storm that is not listed in full */
    struct pairs links; /* names and URLs: the event's, the runbook, the status page */
    bool has_own_link;  /* the first link is the event's */
    const char *footer;
};

/* How much a message may hold. */
struct room {
    size_t items; /* of all lists together */
    size_t text;  /* bytes of the text, and of the excerpt */
};

struct outline outline_of(struct arena *arena, const struct notice *notice, int64_t now,
                          struct room room);

/* Makes the room smaller, for a message that came out too large. False if it cannot shrink. */
bool room_shrink(struct room *room);

/* The title for a destination that has markup of its own. See template_fill for the escapes. */
void outline_add_title(struct buffer *out, const struct notice *notice, int64_t now,
                       escape_fn *escape_value, escape_fn *escape_literal);

/* "Resolved after 2h", or "Drift presumed cleared after 2h". */
const char *outline_ending(struct arena *arena, const struct notice *notice,
                           const struct closed_problem *closed);

/* Where the status page shows the notice's problem, or its front. NULL without `external_url`. */
const char *outline_status_url(struct arena *arena, const struct notice *notice);

const char *tone_color(enum tone tone); /* "#RRGGBB" */

/* The outline as plain text, in lines. All but the title's are led by `indent`. */
void outline_write(struct buffer *out, const struct outline *outline, const char *indent);
/* Adds the text with each `special` character as HTML writes it: any of &, <, >, " and a newline.
 */
void markup_escape(struct buffer *out, const char *text, const char *special);
/* "text (detail)" */
void outline_write_item(struct buffer *out, const struct outline_item *item);

/* For destinations that send the event itself: a copy with the rule's title and text filled in. */
struct tf_event outline_event(struct arena *arena, const struct notice *notice);

/* ---- The parts of outline_of that are in outline_lists.c. */

/* Each adds at most `room` items, and says how many it left out. */
void outline_list_resources(struct arena *arena, struct outline *outline,
                            const struct notice *notice, size_t room);
void outline_list_members(struct arena *arena, struct outline *outline, const struct notice *notice,
                          size_t room);
/* A link to the run's pull request, or else to its commit. */
void outline_list_origin(struct arena *arena, struct outline *outline,
                         const struct tf_event *event);
