/* Reads the job's id, link, actor and commit from the variables of each CI system. */
#include "run.h"

#include <stdlib.h>

struct ci_job {
    const char *id, *link, *actor, *commit;
};

static const char *variable(const char *name)
{
    return text_or(getenv(name), NULL);
}

static struct ci_job github_job(struct arena *arena)
{
    struct ci_job job = {.id = variable("GITHUB_RUN_ID"),
                         .actor =
                             text_or(variable("GITHUB_TRIGGERING_ACTOR"), variable("GITHUB_ACTOR")),
                         .commit = variable("GITHUB_SHA")};
    const char *attempt = text_or(variable("GITHUB_RUN_ATTEMPT"), "1");
    if (variable("GITHUB_SERVER_URL") && variable("GITHUB_REPOSITORY"))
        job.link = arena_printf(arena, "%s/%s/actions/runs/%s", variable("GITHUB_SERVER_URL"),
                                variable("GITHUB_REPOSITORY"), job.id);
    if (job.link && !text_equal(attempt, "1"))
        job.link = arena_printf(arena, "%s/attempts/%s", job.link, attempt);
    return job;
}

static struct ci_job gitlab_job(void)
{
    return (struct ci_job){text_or(variable("CI_JOB_ID"), variable("CI_PIPELINE_ID")),
                           text_or(variable("CI_JOB_URL"), variable("CI_PIPELINE_URL")),
                           variable("GITLAB_USER_LOGIN"), variable("CI_COMMIT_SHA")};
}

/* Atlantis numbers no jobs. */
static struct ci_job atlantis_job(struct arena *arena)
{
    return (struct ci_job){arena_printf(arena, "pull-%s", variable("PULL_NUM")),
                           variable("PULL_URL"), variable("USER_NAME"), variable("HEAD_COMMIT")};
}

void ci_describe(struct arena *arena, struct tf_event *event)
{
    struct ci_job job = variable("GITHUB_RUN_ID") ? github_job(arena)
                        : variable("PULL_NUM")    ? atlantis_job(arena)
                                                  : gitlab_job();
    event->run_id = text_repaired(arena, job.id);
    event->actor = text_repaired(arena, job.actor);
    event->url = text_or(event->url, text_repaired(arena, job.link));
    if (!pairs_get(&event->labels, "commit"))
        pairs_set(arena, &event->labels, "commit", text_repaired(arena, job.commit));
}

bool ci_is_review(void)
{
    const char *trigger = variable("GITHUB_EVENT_NAME");
    return text_starts_with(trigger, "pull_request") || text_equal(trigger, "merge_group") ||
           text_equal(trigger, "issue_comment") || variable("GITHUB_HEAD_REF") ||
           text_equal(variable("CI_PIPELINE_SOURCE"), "merge_request_event") ||
           variable("CI_MERGE_REQUEST_IID") || variable("CI_OPEN_MERGE_REQUESTS") ||
           variable("CI_EXTERNAL_PULL_REQUEST_IID") || variable("PULL_NUM");
}
