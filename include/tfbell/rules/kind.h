/* The kinds of event, and how severe each is by default. */
#pragma once

#include <stdbool.h>

enum severity {
    SEVERITY_INFO,
    SEVERITY_WARNING,
    SEVERITY_ERROR,
    SEVERITY_CRITICAL,
};

/* In the order of the enum, ending in NULL. */
extern const char *const severity_names[];
bool severity_from_name(const char *name, enum severity *severity); /* ignores case */

/* X(CONSTANT, name, severity, how a title starts) */
#define KINDS(X)                                                                                 \
    X(OTHER, "other", INFO, "Notification")                                                      \
    X(RUN_CREATED, "run.created", INFO, "Run created")                                           \
    X(RUN_PLANNING, "run.planning", INFO, "Run planning")                                        \
    X(RUN_NEEDS_ATTENTION, "run.needs_attention", WARNING, "Run needs attention")                \
    X(RUN_APPLYING, "run.applying", INFO, "Run applying")                                        \
    X(RUN_APPLIED, "run.applied", INFO, "Run applied")                                           \
    X(RUN_NO_CHANGES, "run.no_changes", INFO, "Run finished with no changes")                    \
    X(RUN_PLAN_SAVED, "run.plan_saved", INFO, "Plan saved")                                      \
    X(RUN_FAILED, "run.failed", ERROR, "Run failed")                                             \
    X(RUN_CANCELED, "run.canceled", INFO, "Run canceled")                                        \
    X(RUN_DISCARDED, "run.discarded", INFO, "Run discarded")                                     \
    X(RUN_POLICY_FAILED, "run.policy_failed", WARNING, "Policy check failed")                    \
    X(DRIFT_DETECTED, "drift.detected", WARNING, "Drift detected")                               \
    X(DRIFT_CLEARED, "drift.cleared", INFO, "Drift cleared")                                     \
    X(CHECK_FAILED, "check.failed", WARNING, "Checks failed")                                    \
    X(CHECK_PASSED, "check.passed", INFO, "Checks passed")                                       \
    X(ASSESSMENT_FAILED, "assessment.failed", WARNING, "Health assessment failed")               \
    X(ASSESSMENT_STALE, "assessment.stale", WARNING, "Health assessments have stopped")          \
    X(ASSESSMENT_RECOVERED, "assessment.recovered", INFO, "Health assessment recovered")         \
    X(WORKSPACE_DESTROY_REMINDER, "workspace.destroy_reminder", WARNING, "Auto destroy is near") \
    X(WORKSPACE_DESTROY_RESULT, "workspace.destroy_result", INFO, "Auto destroy finished")       \
    X(WORKSPACE_DELETED, "workspace.deleted", WARNING, "Workspace deleted")                      \
    X(CHANGE_REQUEST_CREATED, "change_request.created", INFO, "Change requested")                \
    X(AGENT_HOOK, "agent.hook", INFO, "Agent hook ran")                                          \
    X(AGENT_STARTED, "agent.started", INFO, "Agent started")                                     \
    X(AGENT_JOB_STARTED, "agent.job_started", INFO, "Agent job started")                         \
    X(AGENT_JOB_FINISHED, "agent.job_finished", INFO, "Agent job finished")                      \
    X(AGENT_JOB_FAILED, "agent.job_failed", ERROR, "Agent job failed")                           \
    X(AGENT_STOPPED, "agent.stopped", INFO, "Agent stopped")                                     \
    X(AGENT_ERROR, "agent.error", ERROR, "Agent error")                                          \
    X(AGENT_CRASHED, "agent.crashed", ERROR, "Agent crashed")                                    \
    X(AGENT_LOST, "agent.lost", ERROR, "Agent lost")                                             \
    X(AGENT_RECOVERED, "agent.recovered", INFO, "Agent recovered")                               \
    X(POOL_STARVED, "pool.starved", ERROR, "Runs are queued with no live agent")                 \
    X(POOL_RECOVERED, "pool.recovered", INFO, "Agent pool recovered")                            \
    X(DEPLOYMENT_STARTED, "deployment.started", INFO, "Deployment started")                      \
    X(DEPLOYMENT_APPLIED, "deployment.applied", INFO, "Deployment applied")                      \
    X(DEPLOYMENT_DELETED, "deployment.deleted", INFO, "Deployment deleted")                      \
    X(DEPLOYMENT_FAILED, "deployment.failed", ERROR, "Deployment failed")                        \
    X(CLUSTER_WARNING, "cluster.warning", WARNING, "Cluster warning")                            \
    X(CLUSTER_NORMAL, "cluster.normal", INFO, "Cluster event")                                   \
    X(STORM_STARTED, "storm.started", ERROR, "Storm of problems")                                \
    X(STORM_ENDED, "storm.ended", INFO, "Storm ended")                                           \
    X(PROBLEM_RESOLVED, "problem.resolved", INFO, "Problem resolved")                            \
    X(PROBLEM_EXPIRED, "problem.expired", INFO, "Problem quiet for a day")                       \
    X(PROBLEM_ACKNOWLEDGED, "problem.acknowledged", INFO, "Problem acknowledged")                \
    X(PROBLEM_UNACKNOWLEDGED, "problem.unacknowledged", INFO, "Acknowledgement taken back")      \
    X(PROBLEM_ACCEPTED, "problem.accepted", INFO, "Drift accepted")                              \
    X(PROBLEM_UNACCEPTED, "problem.unaccepted", INFO, "Acceptance taken back")                   \
    X(SILENCE_ADDED, "silence.added", INFO, "Silence added")                                     \
    X(SILENCE_REMOVED, "silence.removed", INFO, "Silence removed")

enum kind {
#define KIND_CONSTANT(constant, name, severity, headline) KIND_##constant,
    KINDS(KIND_CONSTANT)
#undef KIND_CONSTANT
    KIND_COUNT
};

/* In the order of the enum, ending in NULL. */
extern const char *const kind_names[];
bool kind_from_name(const char *name, enum kind *kind); /* ignores case */
enum severity kind_severity(enum kind kind);
const char *kind_headline(enum kind kind);
bool kind_is_run(enum kind kind);
