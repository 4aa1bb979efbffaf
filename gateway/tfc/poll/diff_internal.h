/* What the parts of a diff share. */
#pragma once

#include "diff.h"

#define NOTE_WORKSPACE "workspace/"
#define NOTE_RUN "run/"
#define NOTE_POOL "pool/"
#define NOTE_AGENT "agent/"

/* The note of that kind about that id; NULL if there is none. */
const cJSON *diff_recall(struct arena *scratch, const struct diff *diff, const char *kind,
                         const char *id);
/* Takes over the text, which must be complete. NULL forgets. */
void diff_note(struct diff *diff, const char *kind, const char *id, struct buffer *text);

/* Copies the event. */
struct finding *diff_yield(struct diff *diff, const struct tf_event *event, const char *identity);

/* What is known of a workspace's health. */
struct health_note {
    const char *result; /* the id of the latest assessment */
    int64_t time;       /* of that, or of the latest event about it if that is later */
    int64_t watched;    /* since when an assessment has been awaited; 0 if none is */
    int64_t said;       /* a bit for each kind of event that this assessment has yielded */
    bool failed, stale;
    bool hidden;           /* the latest assessment could not be read */
    bool drifted, failing; /* as of the latest assessment that ran */
    bool baseline;         /* what the next assessment to be read shows was there all along */
};

struct workspace_note {
    struct tfc_facts facts;
    const char *run; /* its current one */
    int64_t run_created;
    struct strings former_names;
    struct health_note health;
};

bool workspace_note_read(struct arena *scratch, const struct diff *diff, const char *id,
                         struct workspace_note *note);
void workspace_note_write(struct diff *diff, const struct workspace_note *note);
/* An event about the workspace, with its facts and a link to it. */
struct tf_event workspace_note_event(struct arena *scratch, const struct diff *diff,
                                     const struct workspace_note *note, enum kind kind);

/* Yields the verdict of the latest assessment, if that closes the problem. */
void diff_health_remedy(struct arena *scratch, struct diff *diff, struct workspace_note *note,
                        const struct problem *problem);
/* These change the note, and leave writing it to the caller. */
void diff_health_result(struct arena *scratch, struct diff *diff, struct workspace_note *note,
                        const cJSON *result);
void diff_health_turned_off(struct arena *scratch, struct diff *diff, struct workspace_note *note);
void diff_health_staleness(struct arena *scratch, struct diff *diff, struct workspace_note *note);

/* `is_news` says that it is, however long ago it was created. */
void diff_run_of(struct arena *scratch, struct diff *diff, const struct workspace_note *owner,
                 const struct tfc_reply *reply, const cJSON *run, bool is_news);
/* Has a run asked for, of which only the id was seen. */
void diff_await_run(struct diff *diff, const struct workspace_note *owner, const char *id);
/* Whether that run has yet to be applied or to end. */
bool diff_run_is_open(struct arena *scratch, const struct diff *diff, const char *id);
/* Names the actors of the findings, and forgets the finished runs before the horizon. */
void diff_settle_runs(struct diff *diff);

struct pool_backlog {
    int64_t runs;
    int64_t since; /* when the oldest was queued */
};
struct pool_backlog diff_backlog(struct diff *diff, const char *pool_id);
