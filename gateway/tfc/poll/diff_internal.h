/* What the parts of a diff share. */
#pragma once

#include "diff.h"
#include "tfbell/base/hash.h"
#include "tfbell/base/timestamp.h"
#include "tfbell/gateway/tfc_event.h"

#define NOTE_WORKSPACE "workspace/"
#define NOTE_RUN "run/"
#define NOTE_POOL "pool/"
#define NOTE_AGENT "agent/"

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
    bool baseline;         /* no assessment has been read yet, so the next one is no news */
};

struct workspace_note {
    struct tfc_facts facts;
    const char *run; /* its current one */
    int64_t run_created;
    struct strings former_names;
    struct health_note health;
};

bool workspace_note_read(const struct diff *diff, const char *id, struct workspace_note *note);
void workspace_note_write(struct diff *diff, const struct workspace_note *note);
/* An event about the workspace, with its facts and a link to it. */
struct tf_event workspace_note_event(const struct diff *diff, const struct workspace_note *note,
                                     enum kind kind);

/* Yields the verdict of the latest assessment, if that would close the problem. */
void diff_health_remedy(struct diff *diff, struct workspace_note *note,
                        const struct problem *problem);
/* These change the note, and leave writing it to the caller. */
void diff_health_result(struct diff *diff, struct workspace_note *note, const cJSON *result);
void diff_health_turned_off(struct diff *diff, struct workspace_note *note);
void diff_health_staleness(struct diff *diff, struct workspace_note *note);

/* With `is_news`, a finished run is reported even if it was created before the horizon. */
void diff_run_of(struct diff *diff, const struct workspace_note *owner,
                 const struct tfc_reply *reply, const cJSON *run, bool is_news);
/* Notes a run of which only the id was seen, so that it counts as missing and is asked for. */
void diff_await_run(struct diff *diff, const struct workspace_note *owner, const char *id);
/* Whether that run has yet to be applied or to end. */
bool diff_run_is_open(const struct diff *diff, const char *id);
/* Names the actors of the findings, and forgets the finished runs before the horizon. */
void diff_settle_runs(struct diff *diff);

struct pool_backlog {
    int64_t runs;
    int64_t since; /* when the oldest was queued */
};
struct pool_backlog diff_backlog(struct diff *diff, const char *pool_id);
