"""What hangs on a run of the API stand-in: its commit, cost estimate, run tasks and policies."""

from . import tfc

REPOSITORY = "https://git.example.com/acme/infra"


class Part:
    """A resource that is no more than its attributes and what it is related to."""

    def __init__(self, run, kind, attributes, related=None):
        self.id, self.type = tfc.new_id(kind), kind
        self.workspace, self.organization = run.workspace, run.organization
        self.attributes, self.related = attributes, related or {}
        run.model.by_id[self.id] = self


def _status(results):
    return "failed" if "mandatory" in results.values() else "passed"


def _task(run, name, result):
    return Part(run, "task-results", {
        "task-name": name, "status": "passed" if result == "passed" else "failed",
        "message": "task-secret", "workspace-task-enforcement-level":
            "advisory" if result == "advisory" else "mandatory"})


def _evaluation(run, policies):
    outcomes = Part(run, "policy-set-outcomes", {"policy-set-name": "baseline", "outcomes": [
        {"policy_name": name, "status": "passed" if result == "passed" else "failed",
         "enforcement_level": "advisory" if result == "advisory" else "mandatory"}
        for name, result in policies.items()]})
    return Part(run, "policy-evaluations", {"policy-kind": "opa", "status": _status(policies)},
                {"policy-set-outcomes": [outcomes]})


def _check(run, policies):
    listed = [{"policy": name, "result": result == "passed",
               "allowed-failure": result == "advisory"} for name, result in policies.items()]
    return Part(run, "policy-checks", {
        "status": "hard_failed" if _status(policies) == "failed" else "passed",
        "result": {"sentinel": {"data": {"baseline": {"policies": listed}}}}})


def parts_of(run, cost, commit, pull_request, tasks, policies, sentinel):
    """By the names of the run's relationships."""
    ingress = commit and Part(run, "ingress-attributes", {
        "branch": "main", "commit-sha": commit, "commit-url": f"{REPOSITORY}/commit/{commit}",
        "pull-request-url": pull_request and f"{REPOSITORY}/pull/{pull_request}"})
    stages = [Part(run, "task-stages", {
        "stage": "post_plan", "status": _status({**tasks, **policies})}, {
        "task-results": [_task(run, *task) for task in tasks.items()],
        "policy-evaluations": [_evaluation(run, policies)] if policies else [],
    })] if tasks or policies else []
    return {
        "configuration-version":
            Part(run, "configuration-versions", {}, {"ingress-attributes": ingress}),
        "cost-estimate": cost and Part(run, "cost-estimates",
                                       {"status": "finished", "delta-monthly-cost": cost}),
        "task-stages": stages,
        "policy-checks": [_check(run, sentinel)] if sentinel else [],
    }
