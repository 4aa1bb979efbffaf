"""A stand-in for the API of HCP Terraform, written from its documentation.

    def test_a_poll_finds_a_failure(gateway, tfc_api):
        database = tfc_api.workspace("prod-db", project="data", bindings={"team": "db"})
        bell = gateway({"sources": {"tfc": tfc_api.source(poll="1s")}, ...})
        run = database.run("applying").to("errored")
        bell.post(run.webhook)  # or not: then only a poll can find it

tfc_model.py has what a test can make and change. As on any StandIn, `requests` is the log, and
script(), always(), hang() and down() are the faults; `tfc_api.blobs` has them too.
"""

import dataclasses
import math
import re
import secrets
import time

from . import tfc, tfc_lists
from .gateway import SECRET
from .standin import Reply, StandIn, require
from .tfc_documents import (LISTED_RUN_INCLUDES, OLDER_WORKSPACE_INCLUDES, RUN_INCLUDES,
                            WORKSPACE_INCLUDES, Binding, Refusal, Writer, type_of)
from .tfc_hooks import GRANULAR_TRIGGERS, MOST_HOOKS, OLDER_TRIGGERS, TRIGGERS, Hook
from .tfc_model import Model, Project, Workspace

TOKEN = "api-token-of-the-tests"
MEDIA_TYPE = "application/vnd.api+json"
# Requests and seconds, for each user.
LIMITS = {"requests": (30, 1), "run lists": (30, 60), "verifications": (10, 60)}
FURTHER_LIMIT_OF_PATH = {"runs": "run lists", "actions/verify": "verifications"}
PLAN_LINK_SECONDS, LOG_LINK_SECONDS = 60, 25 * 3600


@dataclasses.dataclass
class Token:
    """`kind` is user, team or organization. `access` is "admin", "read" or None, or a function
    from a workspace or project to one of those. `agents` is whether it may see agent pools."""

    value: str
    kind: str = "user"
    access: object = "admin"
    agents: bool = True
    organizations: object = None
    revoked: bool = False

    def access_to(self, thing):
        if self.organizations is not None and thing.organization.name not in self.organizations:
            return None
        if type_of(thing) in ("agent-pools", "agents"):
            return "read" if self.agents else None
        place = getattr(thing, "owner", getattr(thing, "workspace", thing))
        if not isinstance(place, (Workspace, Project)):
            return "read"
        return self.access(place) if callable(self.access) else self.access


class Blobs(StandIn):
    """The other host, which has plans and logs. It fails the test if a token reaches it."""

    def __init__(self, certificate):
        super().__init__(certificate)
        self.url = self.origin.replace("127.0.0.1", "localhost")
        self._links = {}

    def link(self, holder, attribute, seconds=LOG_LINK_SECONDS):
        path = f"/v1/object/blob-secret-{holder.id}-{attribute}"
        self._links[path] = (holder, attribute, time.monotonic() + seconds)
        return self.url + path

    def answer(self, request):
        holder, attribute, until = self._links.get(request.path, (None, None, 0))
        if request.at > until:
            return Reply(404, "not found")
        return Reply(200, getattr(holder, attribute))

    def assert_no_faults(self):
        super().assert_no_faults()
        for request in list(self.requests):
            assert "Authorization" not in request.headers, "the token reached the blob host"


class TfcApi(StandIn, Model):
    """It starts with the organization `acme` and one token, an administrator's.

    older     an older Terraform Enterprise: it refuses the newer includes and triggers, and has
              neither tag bindings nor project notifications
    limits    as LIMITS; a test may change or clear() them
    throttled how many 429s it has had to give
    """

    def __init__(self, certificate=None):
        Model.__init__(self)
        self.older = False
        self.limits = dict(LIMITS)
        self.throttled = 0
        self.triggers = None  # those that it accepts, where `older` does not say it
        self.tokens = {TOKEN: Token(TOKEN)}
        self.blobs = Blobs(certificate)
        self._windows = {}
        self.organization()
        StandIn.__init__(self, certificate)

    # For tests

    def source(self, secret=SECRET, **api):
        """A `tfc` source for the rule file. The options are those of its `api`; None omits one."""
        api = {"url": self.origin, "token": TOKEN, "organizations": list(self.organizations), **api}
        return {"type": "tfc", **({"secret": secret} if secret else {}),
                "api": {key: value for key, value in api.items() if value is not None}}

    def token(self, kind="user", access="admin", **options):
        """Issues a Token, and returns its text."""
        value = f"{secrets.token_hex(7)}.atlasv1.{secrets.token_hex(30)}"
        self.tokens[value] = Token(value, kind, access, **options)
        return value

    def revoke(self, token=TOKEN):
        self.tokens[token].revoked = True

    def restore(self, token=TOKEN):
        self.tokens[token].revoked = False

    def hook(self, owner, url, **settings):
        """Gives a workspace or project a notification configuration, unverified: see Hook."""
        with self.lock:
            return Hook(owner, url, **settings)

    def deliver(self, body):
        """Sends a webhook through the hooks that subscribe to it, and counts those that took it."""
        organization, name = tfc.place_of(body)
        workspace = self.organizations[organization].workspaces[name]
        trigger = body.get("trigger") or body["notifications"][0]["trigger"]
        return sum(hook.send(body) for hook in workspace.hooks + workspace.project.hooks
                   if hook.enabled and trigger in hook.triggers)

    def asked(self, pattern="", method=None):
        """The requests so far in whose path the regular expression is found."""
        return [request for request in list(self.requests)
                if re.search(pattern, request.path) and method in (None, request.method)]

    def fail(self, pattern, reply, method=None):
        """Like always(), for the paths in which the regular expression is found."""
        self.always(lambda request: reply if re.search(pattern, request.path)
                    and method in (None, request.method) else None)

    @staticmethod
    def too_many_requests(reset=0.05, limit=30):
        """A 429 for script() or always()."""
        refusal = Refusal(429, "Too many requests", "The rate limit is exceeded.")
        return Reply(429, refusal.body, {
            "Content-Type": MEDIA_TYPE, "X-RateLimit-Limit": limit, "X-RateLimit-Remaining": 0,
            "X-RateLimit-Reset": f"{reset:.3f}"})

    def release(self):
        super().release()
        self.blobs.release()

    def close(self):
        try:
            super().close()
        finally:
            self.blobs.close()

    # Serving

    def answer(self, request):
        try:
            with self.lock:
                reply = self._serve(request)
        except Refusal as refusal:
            reply = Reply(refusal.status, refusal.body)
        reply.headers.setdefault("Content-Type", MEDIA_TYPE)
        return reply

    def _serve(self, request):
        token = self.tokens.get(request.headers.get("Authorization", "").removeprefix("Bearer "))
        if not token or token.revoked:
            raise Refusal(401, "unauthorized")
        if not request.path.startswith("/api/v2/"):
            raise Refusal(404, "not found")
        kind, identity, rest = (request.path.removeprefix("/api/v2/").split("/", 2) + ["", ""])[:3]
        headers = {}
        for name in ("requests", FURTHER_LIMIT_OF_PATH.get(rest)):
            if name in self.limits:
                most, left, reset = self._spend(token, name, request.at)
                if left < 0:
                    self.throttled += 1
                    return self.too_many_requests(reset, most)
                headers = {"X-RateLimit-Limit": most, "X-RateLimit-Remaining": left,
                           "X-RateLimit-Reset": f"{reset:.3f}"}
        reply = Call(self, request, token).answer(kind, identity, rest)
        reply = reply if isinstance(reply, Reply) else Reply(200, reply)
        reply.headers.update(headers)
        return reply

    def _spend(self, token, name, now):
        most, seconds = self.limits[name]
        end, spent = self._windows.get((token.value, name), (0, 0))
        if now >= end:
            end, spent = now + seconds, 0
        self._windows[token.value, name] = (end, spent + 1)
        return most, most - spent - 1, math.ceil(min(end - now, seconds) * 1000) / 1000


class Call:
    """One request with a good token. Whatever the token may not see does not exist."""

    def __init__(self, api, request, token):
        self.api, self.request, self.token = api, request, token
        self.workspace_includes = OLDER_WORKSPACE_INCLUDES if api.older else WORKSPACE_INCLUDES

    def answer(self, kind, identity, rest):
        if (self.request.method, kind, identity) == ("GET", "organizations", ""):
            return self.writer().page(self.visible(self.api.organizations.values()))
        thing = self.api.by_id.get(identity)
        self.need(thing and type_of(thing) == kind and self.token.access_to(thing))
        for method, kinds, pattern, serve in ROUTES:
            found = re.fullmatch(pattern, rest)
            if found and method == self.request.method and kind in kinds.split():
                return serve(self, thing, *found.groups())
        raise Refusal(404, "not found")

    def need(self, condition):
        if not condition:
            raise Refusal(404, "not found")

    def need_admin(self, thing):
        self.need(self.token.access_to(thing) == "admin")

    def visible(self, things):
        if not callable(self.token.access) and self.token.organizations is None:
            things = list(things)
            return things if things and self.token.access_to(things[0]) else []
        return [thing for thing in things if self.token.access_to(thing)]

    def writer(self, includes=()):
        return Writer(self.api, self.request, includes)

    def show(self, thing):
        includes = {"workspaces": self.workspace_includes, "runs": RUN_INCLUDES,
                    "task-stages": {"task_results"}}
        return self.writer(includes.get(type_of(thing), ())).document(thing)

    def workspaces(self, organization):
        found = tfc_lists.workspaces(self.visible(organization.workspaces.values()),
                                     self.request.query)
        return self.writer(self.workspace_includes).page(found)

    def workspace_by_name(self, organization, name):
        workspace = organization.workspaces.get(name)
        self.need(workspace and self.token.access_to(workspace))
        return self.show(workspace)

    def members(self, organization, kind):
        self.need(kind == "projects" or self.token.agents)
        members = organization.projects if kind == "projects" else organization.pools
        return self.writer().page(self.visible(members.values()))

    def runs(self, owner):
        runs, of_workspace = self.visible(owner.runs), isinstance(owner, Workspace)
        if of_workspace and "filter[operation]" not in self.request.query:
            runs = [run for run in runs if not run.speculative]
        writer = self.writer(RUN_INCLUDES if of_workspace else LISTED_RUN_INCLUDES)
        return writer.page(tfc_lists.runs(runs, self.request.query), counted=of_workspace)

    def agents(self, pool):
        return self.writer().page(
            tfc_lists.filtered(pool.agents, self.request.query, tfc_lists.AGENT_FILTERS))

    def bindings(self, owner, kind):
        self.need(not self.api.older)
        inherits = kind.startswith("effective") and isinstance(owner, Workspace)
        pairs = owner.effective_bindings if inherits else owner.bindings
        return self.writer().document([Binding(*pair, kind) for pair in pairs.items()])

    def current_assessment(self, workspace):
        self.need(workspace.assessment)
        return self.show(workspace.assessment)

    def output(self, holder, attribute):
        self.need_admin(holder)
        self.need(self.token.kind != "organization")
        link = self.api.blobs.link(holder, attribute, PLAN_LINK_SECONDS)
        return Reply(307, headers={"Location": link})

    def plan_output(self, thing):
        run = getattr(thing, "run", thing)
        redirect = self.output(run, "json_plan")
        return redirect if run.plan.status == "finished" else Reply(204)

    def assessment_output(self, assessment, kind):
        redirect = self.output(assessment, "json_plan" if kind == "json" else "log")
        return Reply(204) if kind == "json" and assessment.error else redirect

    # Notification configurations

    def need_hooks(self, owner):
        self.need_admin(owner)
        self.need(self.token.kind != "organization")
        self.need(not (self.api.older and isinstance(owner, Project)))

    def hooks(self, owner):
        self.need_hooks(owner)
        return self.writer().page(owner.hooks)

    def show_hook(self, hook):
        self.need_admin(hook)
        return self.show(hook)

    def create_hook(self, owner):
        self.need_hooks(owner)
        settings = {"enabled": False, "triggers": [], **self.hook_settings()}
        if not settings.keys() >= {"name", "url", "destination_type"}:
            raise Refusal(422, "invalid attribute", "A name, a type and a URL are required")
        if len(owner.hooks) >= MOST_HOOKS:
            raise Refusal(422, "invalid attribute", f"At most {MOST_HOOKS} configurations")
        hook = Hook(owner, **settings)
        if hook.enabled and not hook.verify():
            hook.remove()
            raise Refusal(400, "bad request", hook.failure)
        return Reply(201, self.show(hook))

    def update_hook(self, hook):
        self.need_admin(hook)
        before, settings = dict(vars(hook)), self.hook_settings()
        if settings.get("destination_type", hook.destination_type) != hook.destination_type:
            raise Refusal(422, "invalid attribute", "The destination type cannot be changed")
        vars(hook).update(settings)
        if hook.enabled and not hook.verify():
            failure = hook.failure
            vars(hook).update(before)
            raise Refusal(400, "bad request", failure)
        return self.show(hook)

    def verify_hook(self, hook):
        self.need_admin(hook)
        if not hook.verify():
            raise Refusal(400, "bad request", hook.failure)
        return self.show(hook)

    def delete_hook(self, hook):
        self.need_admin(hook)
        hook.remove()
        return Reply(204)

    def hook_settings(self):
        if self.request.headers.get_content_type() != MEDIA_TYPE:
            raise Refusal(415, "invalid content type", f"Content-Type must be {MEDIA_TYPE}")
        data = self.request["data"]
        require(data["type"] == "notification-configurations", f"the type is {data['type']}")
        settings = {name.replace("-", "_"): value for name, value in data["attributes"].items()}
        unknown = settings.keys() - {"name", "url", "token", "enabled", "triggers",
                                     "destination_type"}
        require(not unknown, f"a configuration has no {unknown}")
        known = self.api.triggers or (OLDER_TRIGGERS if self.api.older
                                      else TRIGGERS + GRANULAR_TRIGGERS)
        if not set(settings.get("triggers", [])) <= set(known):
            raise Refusal(422, "invalid attribute", "Triggers is invalid")
        return settings


# The method, the types of thing, the rest of the path after /api/v2/TYPE/ID/, and who serves it.
ROUTES = [
    ("GET", "organizations projects workspaces runs plans applies assessment-results "
            "agent-pools agents task-stages", "", Call.show),
    ("GET", "runs", "(policy-checks)", lambda call, run, name: call.writer().page(run.parts[name])),
    ("GET", "policy-evaluations", "(policy-set-outcomes)",
     lambda call, part, name: call.writer().page(part.related[name])),
    ("GET", "organizations", "workspaces", Call.workspaces),
    ("GET", "organizations", "workspaces/([^/]+)", Call.workspace_by_name),
    ("GET", "organizations", "(projects|agent-pools)", Call.members),
    ("GET", "organizations workspaces", "runs", Call.runs),
    ("GET", "agent-pools", "agents", Call.agents),
    ("GET", "workspaces projects", "((?:effective-)?tag-bindings)", Call.bindings),
    ("GET", "workspaces", "current-assessment-result", Call.current_assessment),
    ("GET", "runs", "(plan|apply)", lambda call, run, kind: call.show(getattr(run, kind))),
    ("GET", "runs", "plan/json-output", Call.plan_output),
    ("GET", "plans", "json-output", Call.plan_output),
    ("GET", "assessment-results", "(json|log)-output", Call.assessment_output),
    ("GET", "workspaces projects", "notification-configurations", Call.hooks),
    ("POST", "workspaces projects", "notification-configurations", Call.create_hook),
    ("GET", "notification-configurations", "", Call.show_hook),
    ("PATCH", "notification-configurations", "", Call.update_hook),
    ("DELETE", "notification-configurations", "", Call.delete_hook),
    ("POST", "notification-configurations", "actions/verify", Call.verify_hook),
]
