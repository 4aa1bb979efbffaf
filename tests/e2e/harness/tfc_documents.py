"""The things of tfc_model.py as JSON:API documents, with paging, `include` and `fields`."""

import dataclasses
import math
import urllib.parse

from .tfc_hooks import Hook
from .tfc_model import (FINAL, Agent, Assessment, Organization, Phase, Pool, Project, Run, User,
                        Workspace)
from .tfc_run_parts import Part

PAGE_SIZE, LARGEST_PAGE = 20, 100

COMMIT = "configuration_version.ingress_attributes"
# An organization's list of runs refuses `plan` and `apply`.
LISTED_RUN_INCLUDES = {"created_by", "workspace", COMMIT}
RUN_INCLUDES = LISTED_RUN_INCLUDES | {"plan", "apply", "cost_estimate", "task_stages"}
OLDER_WORKSPACE_INCLUDES = {"organization", "current_run", "current_run.plan", "project"}
WORKSPACE_INCLUDES = OLDER_WORKSPACE_INCLUDES | {
    "current_run.apply", "latest_run", "current_assessment_result", "effective_tag_bindings",
    "agent_pool", f"current_run.{COMMIT}"}


class Refusal(Exception):
    """An answer with a JSON:API error object."""

    def __init__(self, status, title, detail=None):
        self.status = status
        self.body = {"errors": [{"status": str(status), "title": title,
                                 **({"detail": detail} if detail else {})}]}


@dataclasses.dataclass
class Binding:
    key: str
    value: str
    type: str = "effective-tag-bindings"

    @property
    def id(self):
        return f"{self.key}={self.value}".encode().hex()


def type_of(thing):
    if isinstance(thing, (Binding, Part)):
        return thing.type
    if isinstance(thing, Phase):
        return "plans" if thing.kind == "plan" else "applies"
    return KINDS[type(thing)][0]


def _time(model, at):
    return at[:19] + "+00:00" if model.whole_seconds else at


def _stamps(thing):
    return {name.replace("_", "-") + "-at": _time(thing.model, at)
            for name, at in thing.stamps.items()}


def _organization(organization, api):
    return {"name": organization.name,
            "assessments-enforced": organization.assessments_enforced}, {}


def _project(project, api):
    return {"name": project.name}, {"organization": project.organization}


def _workspace(workspace, api):
    attributes = {
        "name": workspace.name, "tag-names": workspace.tags, "auto-apply": workspace.auto_apply,
        "execution-mode": workspace.execution_mode, "assessments-enabled": workspace.assessments,
        "created-at": workspace.created_at, "latest-change-at": workspace.changed_at,
        "resource-count": workspace.resources,
        "locked": bool(workspace.current_run and workspace.current_run.status not in FINAL)}
    related = {
        "organization": workspace.organization, "project": workspace.project,
        "current-run": workspace.current_run, "latest-run": workspace.current_run,
        "current-assessment-result": workspace.assessment, "agent-pool": workspace.pool}
    if not api.older:
        related["effective-tag-bindings"] = [
            Binding(*pair) for pair in workspace.effective_bindings.items()]
    return attributes, related


def _run(run, api):
    attributes = {
        "status": run.status, "status-timestamps": _stamps(run), "created-at": run.created_at,
        "message": run.message, "source": run.source, "trigger-reason": "manual",
        "is-destroy": run.destroy, "plan-only": run.speculative, "refresh-only": run.refresh_only,
        "save-plan": run.saved, "target-addrs": run.targets,
        "auto-apply": run.workspace.auto_apply,
        "has-changes": run.plan.status == "finished" and run.status != "planned_and_finished",
        "actions": {"is-confirmable": run.confirmable and run.status != "policy_override",
                    "is-discardable": run.confirmable,
                    "is-cancelable": run.status in ("planning", "applying")}}
    return attributes, {"workspace": run.workspace, "plan": run.plan, "apply": run.apply,
                        "created-by": run.user, **run.parts}


def _phase(phase, api):
    run = phase.run
    details = {"mode": "agent" if run.pool else "remote"}
    if run.pool:
        details.update({"agent-pool-id": run.pool.id, "agent-pool-name": run.pool.name})
    if run.agent:
        details.update({"agent-id": run.agent.id, "agent-name": run.agent.name})
    known = phase.status == "finished" and run.status != "planned_and_finished"
    counts = run.counts if known else [0 if phase.status == "finished" else None] * 4
    names = ("additions", "changes", "destructions", "imports")
    return {"status": phase.status, "status-timestamps": _stamps(phase),
            "execution-details": details, "log-read-url": api.blobs.link(phase, "log"),
            **{f"resource-{name}": count for name, count in zip(names, counts)}}, {}


def _assessment(assessment, api):
    attributes = {name.replace("_", "-"): value for name, value in assessment.result.items()
                  if name not in ("id", "url")}
    return {**attributes, "created-at": _time(assessment.model, assessment.created_at),
            "error-msg" if api.older else "error-message": assessment.error,
            }, {"workspace": assessment.workspace}


def _pool(pool, api):
    live = [agent for agent in pool.agents if agent.status in ("idle", "busy", "unknown")]
    users = [one for one in pool.organization.workspaces.values() if one.pool is pool]
    return {"name": pool.name, "agent-count": len(live)}, {"workspaces": users}


def _agent(agent, api):
    return {"name": agent.name, "status": agent.status, "ip-address": "192.0.2.7",
            "last-ping-at": agent.pinged_at}, {}


def _hook(hook, api):
    return {"name": hook.name, "enabled": hook.enabled, "url": hook.url, "token": None,
            "destination-type": hook.destination_type, "triggers": hook.triggers,
            "delivery-responses": [hook.response] if hook.response else [],
            }, {"subscribable": hook.owner}


# For each class: its type, and what gives its attributes and the things that it is related to.
KINDS = {
    Organization: ("organizations", _organization),
    Project: ("projects", _project),
    Workspace: ("workspaces", _workspace),
    Run: ("runs", _run),
    Phase: (None, _phase),
    Assessment: ("assessment-results", _assessment),
    Pool: ("agent-pools", _pool),
    Agent: ("agents", _agent),
    Hook: ("notification-configurations", _hook),
    User: ("users", lambda user, api: ({"username": user.name}, {})),
    Part: (None, lambda part, api: (part.attributes, part.related)),
    Binding: (None, lambda binding, api: ({"key": binding.key, "value": binding.value}, {})),
}


def _linkage(related):
    if isinstance(related, list):
        return [_linkage(one) for one in related]
    return related and {"id": related.id, "type": type_of(related)}


class Writer:
    """Writes the answer to one request, which may include only the paths in `includes`."""

    def __init__(self, api, request, includes=()):
        self.api, self.request, self.query = api, request, request.query
        self.paths = [path.replace("-", "_") for path in self.query.get("include", "").split(",")
                      if path]
        if not set(self.paths) <= set(includes):
            raise Refusal(400, "invalid include parameter", "Invalid include parameter")

    def document(self, data):
        many = isinstance(data, list)
        things = data if many else [data]
        included = {}
        for path in self.paths:
            reached = things
            for step in path.replace("_", "-").split("."):
                reached = [one for thing in reached for one in self._related(thing, step)]
                included.update({(type_of(one), one.id): one for one in reached})
        resources = [self._resource(thing) for thing in things]
        body = {"data": resources if many else resources[0]}
        if included:
            body["included"] = [self._resource(one) for one in included.values()]
        return body

    def page(self, things, counted=True):
        try:
            number = max(1, int(self.query.get("page[number]", 1)))
            size = min(LARGEST_PAGE, max(1, int(self.query.get("page[size]", PAGE_SIZE))))
        except ValueError:
            raise Refusal(400, "invalid pagination") from None
        pages = max(1, math.ceil(len(things) / size))
        before, after = number - 1 or None, number + 1 if number < pages else None
        totals = {"total-pages": pages, "total-count": len(things)} if counted else {}
        return {**self.document(things[(number - 1) * size:number * size]),
                "links": {"self": self._link(number, size), "prev": self._link(before, size),
                          "next": self._link(after, size)},
                "meta": {"pagination": {"current-page": number, "page-size": size,
                                        "prev-page": before, "next-page": after, **totals}}}

    def _link(self, number, size):
        query = urllib.parse.urlencode({**self.query, "page[number]": number, "page[size]": size})
        return number and f"{self.api.origin}{self.request.path}?{query}"

    def _related(self, thing, name):
        related = KINDS[type(thing)][1](thing, self.api)[1][name]
        return related if isinstance(related, list) else [related] if related else []

    def _resource(self, thing):
        kind = type_of(thing)
        attributes, related = KINDS[type(thing)][1](thing, self.api)
        # HashiCorp does not document `fields`, and its users write the type both ways.
        if wanted := self.query.get(f"fields[{kind}]") or self.query.get(f"fields[{kind[:-1]}]"):
            names = wanted.replace("_", "-").split(",")
            attributes, related = ({name: part[name] for name in names if name in part}
                                   for part in (attributes, related))
        return {"id": thing.id, "type": kind, "attributes": attributes,
                "relationships": {name: {"data": _linkage(one)} for name, one in related.items()}}
