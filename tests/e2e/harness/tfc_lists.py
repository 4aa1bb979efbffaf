"""The filters and sorts of the API stand-in's lists."""

import fnmatch
import itertools

from .standin import require
from .tfc_model import FINAL

WORKSPACE_FILTERS = {
    "search[name]": lambda one, value: value.lower() in one.name.lower(),
    "search[wildcard-name]": lambda one, value: fnmatch.fnmatchcase(one.name, value),
    "search[tags]": lambda one, value: set(value.split(",")) <= set(one.tags),
    "filter[project][id]": lambda one, value: one.project.id == value,
    "filter[current-run][status]":
        lambda one, value: one.current_run and one.current_run.status in value.split(","),
}
WORKSPACE_SORTS = {
    "name": lambda one: one.name,
    "latest-change-at": lambda one: one.changed_at,
    "current-run.created-at": lambda one: one.current_run.created_at if one.current_run else "",
}
STATUS_GROUPS = {
    "final": lambda run: run.status in FINAL,
    "non_final": lambda run: run.status not in FINAL,
    "discardable": lambda run: run.confirmable,
}
RUN_FILTERS = {
    "filter[status]": lambda run, value: run.status in value.split(","),
    "filter[status_group]": lambda run, value: STATUS_GROUPS[value](run),
    "filter[operation]": lambda run, value: _operation(run) in value.split(","),
    "filter[source]": lambda run, value: run.source in value.split(","),
    "filter[agent_pool_names]": lambda run, value: run.pool and run.pool.name in value.split(","),
    "filter[workspace_names]": lambda run, value: run.workspace.name in value.split(","),
}
AGENT_FILTERS = {
    "filter[last-ping-since]": lambda agent, value: agent.pinged_at[:19] >= value[:19],
}


def _operation(run):
    return ("plan_only" if run.speculative else "save_plan" if run.saved
            else "refresh_only" if run.refresh_only
            else "destroy" if run.destroy else "plan_and_apply")


def filtered(things, query, filters):
    """A filter that is not documented fails the test: the real service would ignore it."""
    things = list(things)
    for name, value in query.items():
        if name.startswith(("filter[", "search[")):
            require(name in filters, f"this list has no {name}")
            things = [thing for thing in things if filters[name](thing, value)]
    return things


def workspaces(found, query):
    query = dict(query)
    for number in itertools.count():
        if (key := query.pop(f"filter[tagged][{number}][key]", None)) is None:
            break
        value = query.pop(f"filter[tagged][{number}][value]", None)
        found = [one for one in found if key in one.effective_bindings
                 and value in (None, one.effective_bindings[key])]
    order = query.get("sort", "name")
    require(order.removeprefix("-") in WORKSPACE_SORTS, f"workspaces do not sort by {order}")
    return sorted(filtered(found, query, WORKSPACE_FILTERS), reverse=order.startswith("-"),
                  key=WORKSPACE_SORTS[order.removeprefix("-")])


def runs(found, query):
    """Newest first."""
    require("sort" not in query, "runs cannot be sorted")
    return sorted(filtered(found, query, RUN_FILTERS), key=lambda run: run.created_at)[::-1]
