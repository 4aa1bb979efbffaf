"""What an HCP Terraform server holds, for tests to change and tfc_api.py to serve.

Every `at` is a time from tfc.ago(), and is now unless given. A change that HCP Terraform would
announce leaves that body in its `webhook` (else None) and in `Model.webhooks`. Nothing is sent by
itself: a test posts the bodies that it wants to arrive, when it wants them to.
"""

import json
import threading

from . import tfc, tfc_run_parts

DEFAULT_PROJECT = "Default Project"
SUCCESSES = ("applied", "planned_and_finished", "planned_and_saved")
STOPS = ("canceled", "force_canceled", "discarded", "policy_soft_failed")
FINAL = (*SUCCESSES, *STOPS, "errored")
WAITING = ("planned", "cost_estimated", "policy_checked", "policy_override")

# The statuses through which a run that is told only where it ends gets there.
WAY_TO = {
    "pending": (), "plan_queued": (), "assessed": (), "planning": ("plan_queued",),
    **dict.fromkeys(("errored", "canceled", "force_canceled", "planned_and_finished",
                     "planned_and_saved", *WAITING), ("plan_queued", "planning")),
    **dict.fromkeys(("discarded", "policy_soft_failed", "apply_queued"),
                    ("plan_queued", "planning", "planned")),
    "applying": ("plan_queued", "planning", "planned", "confirmed", "apply_queued"),
    "applied": ("plan_queued", "planning", "planned", "confirmed", "apply_queued", "applying"),
}


class Model:
    """`whole_seconds` is how the real service gives most times, so that two changes may tie."""

    def __init__(self):
        self.lock = threading.RLock()
        self.organizations = {}
        self.by_id = {}
        self.webhooks = []
        self.whole_seconds = True

    def organization(self, name=tfc.ORGANIZATION):
        """The organization of that name, made if need be."""
        with self.lock:
            return self.organizations.get(name) or Organization(self, name)

    def project(self, name=DEFAULT_PROJECT, *, organization=tfc.ORGANIZATION, bindings=None):
        """The project of that name, made if need be. Its workspaces inherit `bindings`."""
        owner = self.organization(organization)
        with self.lock:
            project = owner.projects.get(name) or Project(owner, name)
            project.bindings.update(bindings or {})
            return project

    def workspace(self, name=tfc.WORKSPACE, *, organization=tfc.ORGANIZATION,
                  project=DEFAULT_PROJECT, **settings):
        """The workspace of that name, made if need be with the settings of Workspace."""
        owner = self.organization(organization)
        with self.lock:
            if name in owner.workspaces:
                assert not settings, f"{name} exists: set its attributes instead"
                return owner.workspaces[name]
            return Workspace(self.project(project, organization=organization), name, **settings)

    def workspaces(self, count, prefix="app", **options):
        """Makes app-0000, app-0001, ..."""
        return [self.workspace(f"{prefix}-{number:04}", **options) for number in range(count)]

    def pool(self, name="on-prem", *, organization=tfc.ORGANIZATION):
        owner = self.organization(organization)
        with self.lock:
            return owner.pools.get(name) or Pool(owner, name)

    def rounded(self, at):
        return at[:19] + ".000Z" if self.whole_seconds else at

    def announce(self, workspace, body):
        if workspace.execution_mode == "local":
            return None
        self.webhooks.append(body)
        return body


class Thing:
    """Something that the API finds by its id."""

    def __init__(self, model, identity):
        self.model, self.id = model, identity
        model.by_id[identity] = self


class Organization(Thing):
    def __init__(self, model, name):
        super().__init__(model, name)
        self.name, self.organization = name, self
        self.assessments_enforced = False
        self.projects, self.workspaces, self.pools, self.runs = {}, {}, {}, []
        model.organizations[name] = self


class Project(Thing):
    def __init__(self, organization, name):
        super().__init__(organization.model, tfc.new_id("prj"))
        self.organization, self.name = organization, name
        self.bindings, self.hooks = {}, []
        organization.projects[name] = self


class Workspace(Thing):
    """`tags` are flat names and `bindings` keys with values. A `pool` makes it run on agents.

    Its id is the one that the bodies of harness.tfc give to a workspace of that name.
    """

    def __init__(self, project, name, *, tags=(), bindings=None, pool=None, execution_mode=None,
                 assessments=True, auto_apply=False, resources=12, at=None):
        self.organization = project.organization
        super().__init__(project.model, tfc.workspace_id(name, self.organization.name))
        self.project, self.name = project, name
        self.tags, self.bindings = list(tags), dict(bindings or {})
        self.pool = pool
        self.execution_mode = execution_mode or ("agent" if pool else "remote")
        self.assessments, self.auto_apply = assessments, auto_apply
        self.created_at = self.changed_at = at or tfc.ago()
        self.runs, self.hooks, self.resources = [], [], resources
        self.current_run = self.assessment = None
        self.organization.workspaces[name] = self

    @property
    def effective_bindings(self):
        return {**self.project.bindings, **self.bindings}

    def run(self, status="pending", *, at=None, **details):
        """A new run with the details of Run, taken to `status` by the usual way, all at `at`.

        A failed apply is workspace.run("applying").to("errored").
        """
        at = at or tfc.ago()
        with self.model.lock:
            run = Run(self, at=at, **details)
            for step in WAY_TO[status]:
                run.to(step, at=at, waits=False)
            return run if status == "pending" else run.to(status, at=at)

    def assess(self, drifted=0, **details):
        """A new health assessment: see Assessment."""
        with self.model.lock:
            return Assessment(self, drifted, **details)

    def delete(self):
        """Returns the body of `workspace:deleted`."""
        with self.model.lock:
            del self.organization.workspaces[self.name]
            self.organization.runs = [run for run in self.organization.runs
                                      if run.workspace is not self]
            for thing in list(self.model.by_id.values()):
                if thing is self or getattr(thing, "workspace", None) is self:
                    del self.model.by_id[thing.id]
            body = tfc.workspace_event("workspace:deleted", self.name)
            body["details"].update(organization_name=self.organization.name, workspace_id=self.id)
            return self.model.announce(self, body)


class Phase(Thing):
    """A run's plan or its apply. `log` is text or bytes."""

    def __init__(self, run, kind):
        super().__init__(run.model, tfc.new_id(kind))
        self.run, self.kind = run, kind
        self.workspace, self.organization = run.workspace, run.organization
        self.status, self.stamps, self.log = "pending", {}, ""

    def become(self, status, at):
        self.status = status
        self.stamps["started" if status == "running" else status] = at


class Run(Thing):
    """counts   (to add, to change, to destroy), and optionally to import
    error    the summary of a diagnostic in the log of the phase that fails
    log      that whole log instead
    plan     the JSON plan, as a value or as bytes
    agent    the Agent that takes it
    saved    it is from `terraform plan -out`, and becomes current only once it is confirmed
    cost     the change in monthly cost, as a decimal string
    commit   its commit's hash; `pull_request` is a number
    tasks    {run task: "passed", "advisory" or "mandatory"}, the last two having failed
    policies likewise, for policy evaluations; `sentinel` for the older policy checks
    """

    def __init__(self, workspace, *, at, message="Raise the connection limit", actor="robin",
                 counts=(1, 0, 0), speculative=False, targets=None, refresh_only=False,
                 destroy=False, source="tfe-api", error="Something broke", log=None, plan=None,
                 agent=None, saved=False, cost=None, commit=None, pull_request=None, tasks=None,
                 policies=None, sentinel=None):
        super().__init__(workspace.model, tfc.new_id("run"))
        self.workspace, self.organization = workspace, workspace.organization
        self.created_at, self.message, self.source = at, message, source
        self.user = self.model.by_id.get(f"user-{actor}") or User(self.model, actor)
        self.counts = (*counts, 0)[:4]
        self.speculative, self.targets = speculative, targets
        self.refresh_only, self.destroy = refresh_only, destroy
        self.failure_log = error_log(error) if log is None else log
        self.json_plan = plan_json() if plan is None else plan
        self.pool, self.agent = workspace.pool, agent
        self.plan, self.apply = Phase(self, "plan"), Phase(self, "apply")
        self.stamps, self.webhooks = {}, []
        workspace.runs.append(self)
        self.organization.runs.append(self)
        self.saved = saved
        self.parts = tfc_run_parts.parts_of(self, cost, commit, pull_request, tasks or {},
                                            policies or {}, sentinel or {})
        if not speculative and not saved:
            workspace.current_run = self
        self.to("pending", at=at)

    def to(self, status, *, at=None, waits=True):
        """One step. With waits=False it does not stop for approval at a status that could."""
        at = at or tfc.ago()
        with self.model.lock:
            self.status = status
            self.confirmable = waits and status in WAITING
            self.stamps["plan_queueable" if status == "pending" else status] = at
            self._move_phases(status, at)
            if status == "confirmed":
                self.workspace.current_run = self if self.saved else self.workspace.current_run
            if status == "applied":
                self.workspace.changed_at = at
                self.workspace.resources = 0 if self.destroy else self.workspace.resources
            silent = (self.speculative or status not in tfc.TRIGGER_OF_STATUS
                      or (status in WAITING and not waits))
            self.webhook = None if silent else self.model.announce(self.workspace, self._body(at))
            self.webhooks += [self.webhook] if self.webhook else []
        return self

    def _move_phases(self, status, at):
        applying = "queued" in self.apply.stamps or "started" in self.apply.stamps
        phase = self.apply if applying or status.startswith("appl") else self.plan
        if status in ("plan_queued", "apply_queued"):
            phase.become("queued", at)
        elif status in ("planning", "applying"):
            phase.become("running", at)
        elif status in ("errored", "canceled", "force_canceled") and phase.status != "finished":
            phase.become(status.removeprefix("force_"), at)
            phase.log = self.failure_log if status == "errored" else phase.log
        elif status in (*WAITING, *SUCCESSES) and phase.status != "finished":
            phase.become("finished", at)
        if status in FINAL and self.apply.status == "pending":
            self.apply.status = "unreachable"

    def _body(self, at):
        body = tfc.run(self.status, self.workspace.name, run_id=self.id, message=self.message,
                       at=self.model.rounded(at), actor=self.user.name,
                       organization=self.organization.name)
        return {**body, "run_created_at": self.model.rounded(self.created_at)}


class User(Thing):
    def __init__(self, model, name):
        super().__init__(model, f"user-{name}")
        self.name = name


class Assessment(Thing):
    """`drifted` is a count, or resources as plan_json takes them; `plan` replaces the JSON plan.

    With an `error` the assessment itself failed. `webhooks` has a body for each thing wrong.
    """

    def __init__(self, workspace, drifted, *, checks_failed=0, error=None, plan=None, at=None):
        super().__init__(workspace.model, tfc.new_id("asmtres"))
        self.workspace, self.organization = workspace, workspace.organization
        if isinstance(drifted, int):
            drifted = [f"aws_instance.web[{number}]" for number in range(drifted)]
        self.drifted, self.checks_failed, self.error = drifted, checks_failed, error
        self.created_at = at or tfc.ago()
        self._plan = plan
        self.log = error_log(error) if error else ""
        prior, workspace.assessment = workspace.assessment, self
        # Drift is announced when it is first found and when it changes.
        wrong = [(tfc.assessment_failure, error), (tfc.check_failure, checks_failed and not error),
                 (tfc.drift, drifted and not error and (not prior or prior.drifted != drifted))]
        bodies = [self._body(build, prior) for build, found in wrong if found]
        self.webhooks = [body for body in bodies if self.model.announce(workspace, body)]
        self.webhook = self.webhooks[-1] if self.webhooks else None

    @property
    def json_plan(self):
        return plan_json(self.drifted) if self._plan is None else self._plan

    @property
    def result(self):
        body = tfc.assessment("", "", drifted=len(self.drifted), checks_failed=self.checks_failed,
                              succeeded=not self.error, result_id=self.id,
                              at=self.model.rounded(self.created_at).replace(".000Z", "Z"))
        return body["details"]["new_assessment_result"]

    def _body(self, build, prior):
        body = build(self.workspace.name, organization=self.organization.name)
        body["details"].update(new_assessment_result=self.result,
                               prior_assessment_result=prior and prior.result)
        return body


class Pool(Thing):
    def __init__(self, organization, name):
        super().__init__(organization.model, tfc.new_id("apool"))
        self.organization, self.name, self.agents = organization, name, []
        organization.pools[name] = self

    def agent(self, name="agent-1", status="idle", *, at=None):
        """Registers an agent. One that restarts is a new agent of the same name."""
        with self.model.lock:
            return Agent(self, name, status, at)


class Agent(Thing):
    def __init__(self, pool, name, status, at):
        super().__init__(pool.model, tfc.new_id("agent"))
        self.pool, self.organization, self.name = pool, pool.organization, name
        self.to(status, at=at)
        pool.agents.append(self)

    def to(self, status, *, at=None):
        """idle, busy, unknown, errored or exited. `at` is its last ping; live ones keep pinging."""
        self.status, self._pinged_at = status, at or tfc.ago()
        return self

    @property
    def pinged_at(self):
        return tfc.ago() if self.status in ("idle", "busy") else self._pinged_at


def plan_json(drifted=()):
    """A plan in which resources drifted: addresses, or {address: [attributes that changed]}.

    Every value in it begins with `plan-secret`.
    """
    if not isinstance(drifted, dict):
        drifted = dict.fromkeys(drifted, ["instance_type"])
    entries = []
    for address, attributes in drifted.items():
        kind, name = address.split("[")[0].split(".")[-2:]
        before, after = ({"id": "plan-secret-id", **dict.fromkeys(attributes, f"plan-secret-{age}")}
                         for age in ("old", "new"))
        entries.append({
            "address": address, "mode": "managed", "type": kind, "name": name,
            "provider_name": "registry.terraform.io/hashicorp/aws",
            "change": {"actions": ["update"], "before": before, "after": after,
                       "after_unknown": {}, "before_sensitive": {}, "after_sensitive": {}}})
    undone = [{**one, "change": {**one["change"], "before": one["change"]["after"],
                                 "after": one["change"]["before"]}} for one in entries]
    return {"format_version": "1.2", "terraform_version": "1.9.8", "errored": False,
            **({"resource_drift": entries, "resource_changes": undone} if entries else {})}


def error_log(summary, detail=""):
    """A log of structured output, between the control characters that frame a stored one."""
    line = {"@level": "error", "@message": f"Error: {summary}", "@module": "terraform.ui",
            "type": "diagnostic",
            "diagnostic": {"severity": "error", "summary": summary, "detail": detail}}
    return (f"\x02Terraform v1.9.8\non linux_amd64\n{json.dumps(line)}\n"
            "Operation failed: failed running terraform (exit 1)\x03")
