"""The mode `composed`: from a wanted capability backwards, by the names and types of contracts' fields."""

import re
from collections.abc import Iterator
from dataclasses import replace

from synedrix.domain.errors import Problem, did_you_mean, refused, show_path
from synedrix.domain.governance.principals import covered
from synedrix.domain.plans.amendments import Written, add_task
from synedrix.domain.plans.compiler import Submission
from synedrix.domain.plans.planning.adapting import adapt
from synedrix.domain.plans.planning.intents import Intent, Planned, blaming
from synedrix.domain.records import Planning
from synedrix.domain.registry.catalog import CORE_APP, Executor
from synedrix.domain.scheduling.state import Rules
from synedrix.domain.values import Json

_MOST_STEPS = 50


def usable(submission: Submission, rules: Rules) -> dict[str, Executor]:
    """The executor that each capability would get, of those that this key may use."""
    allowed = ["*"] if submission.capabilities is None else submission.capabilities
    return {
        name: offers[0]
        for name in sorted(rules.catalog.by_capability)
        if covered(name, allowed) and (offers := rules.catalog.offers(name, submission.business_instance_id))
    }


def compose(intent: Intent, submission: Submission, rules: Rules) -> Planned:
    assert intent.capability
    executors = usable(submission, rules)
    for field, name in (("capability", intent.capability), *(("using", name) for name in intent.using)):
        if name not in executors:
            message = f'no executor that this key may use offers "{name}".{did_you_mean(name, executors)}'
            raise refused("unknown_capability", message, field)
    chain = _Chain(intent, executors, rules)
    chain.plan["output"] = {"$from": [chain.add(intent.capability, frozenset()), "result"]}
    with blaming("capability"):
        planned, changes = adapt(intent.around(chain.plan), submission, rules)
    read = {source["field"] for source in chain.sources}
    unread = [name for name in intent.input if name not in read]
    unused = [Problem("input_ignored", "no step reads this", show_path(("input", name))) for name in unread]
    evidence = {"capability": intent.capability, "sources": chain.sources, "adaptations": changes}
    planning = Planning(mode="composed", evidence=evidence)
    return Planned(planned.document, replace(planned.compiled, warnings=unused), planning)


class _Chain:
    def __init__(self, intent: Intent, executors: dict[str, Executor], rules: Rules) -> None:
        self._intent, self._executors, self._catalog = intent, executors, rules.catalog
        # Nobody asked for a side effect on the way, unless they named it.
        self._helpers = [
            name for name, e in executors.items() if name in intent.using or not (e.may_act or e.app == CORE_APP)
        ]
        self._task_of: dict[str, str] = {}
        self.plan: Written = {"purpose": intent.capability, "tasks": []}
        self.sources: list[Json] = []

    def _lacking(self, capability: str) -> list[str]:
        return [f for f in self._executors[capability].input_schema.get("required", ()) if f not in self._intent.input]

    def _makers(self, field: str, user: str, among: list[str]) -> Iterator[str]:
        wanted = self._catalog.inputs[self._executors[user].key].kinds_at((field,))
        # One that itself needs the field only changes it.
        for name in (name for name in among if field not in self._lacking(name)):
            output = self._catalog.outputs.get(self._executors[name].key)
            gives = output and field in output.schema.get("properties", ()) and output.kinds_at((field,))
            if gives and not wanted.isdisjoint(gives):
                yield name

    def _possible(self, without: frozenset[str]) -> list[str]:
        """The helpers whose own inputs can all be had, with no help from those that are waiting for them."""
        found: list[str] = []
        left = [name for name in self._helpers if name not in without]
        while more := [n for n in left if all(any(self._makers(field, n, found)) for field in self._lacking(n))]:
            found, left = found + more, [name for name in left if name not in more]
        return sorted(found)

    def add(self, capability: str, waiting: frozenset[str]) -> str:
        """Returns its task's id."""
        if capability in self._task_of:
            return self._task_of[capability]
        if len(waiting) + len(self._task_of) >= _MOST_STEPS:
            raise refused("limit_exceeded", f"this needs more than {_MOST_STEPS} steps", "capability")
        lacking, input = self._lacking(capability), {}
        possible = self._possible(waiting | {capability}) if lacking else []
        for field in self._executors[capability].input_schema.get("properties", ()):
            if field in lacking:
                maker = self._choose(field, capability, possible)
                input[field] = {"$from": [self.add(maker, waiting | {capability}), "result", field]}
            elif field in self._intent.input:
                maker, input[field] = "goal.input", {"$from": ["goal", "input", field]}
            else:
                continue
            self.sources.append({"capability": capability, "field": field, "from": maker})
        name = re.sub(r"\W", "-", capability)
        name = f"{name}-1" if name in ("goal", "item") else name
        self._task_of[capability] = add_task(self.plan, name, capability, input)
        return self._task_of[capability]

    def _choose(self, field: str, user: str, possible: list[str]) -> str:
        makers = list(self._makers(field, user, possible))
        makers = [name for name in makers if name in self._intent.using] or makers
        if len(makers) == 1:
            return makers[0]
        if makers:
            choice = f"could come from {' or '.join(makers)}. Name one of them in using."
            raise refused("ambiguous_plan", f'"{field}", which {user} needs, {choice}', "capability")
        message = f'{user} needs "{field}", which is not in the input'
        if not (other := next(self._makers(field, user, [name for name in self._executors if name != user]), None)):
            message += ", and no capability gives it"
        elif other in self._helpers:
            message += f". {other} would give it, but needs {', '.join(self._lacking(other))}"
        else:
            message += f". {other} would give it, but has a side effect. To allow that, name it in using"
        raise refused("input_unavailable", message, "input")
