"""The mode `dynamic`: what a model is told, and what is made of its answer."""

import re
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, replace

from synedrix.domain.errors import Refused, refused
from synedrix.domain.memory import MEMORY, RECALL
from synedrix.domain.plans.compiler import Submission
from synedrix.domain.plans.plan import GROUP
from synedrix.domain.plans.planning.adapting import adapt
from synedrix.domain.plans.planning.composing import usable
from synedrix.domain.plans.planning.intents import Intent, Planned
from synedrix.domain.records import SETTLE
from synedrix.domain.registry.catalog import UNDO_SUB_GOAL
from synedrix.domain.scheduling.state import Rules
from synedrix.domain.values import to_text
from synedrix.domain.values.documents import read_document

_MOST_TASKS = 100
_NOT_OFFERED = ("core.fail", "core.goal", GROUP, SETTLE, UNDO_SUB_GOAL, "core.insights.", MEMORY)
_FORMAT = """You turn a purpose into a plan: a graph of tasks with no cycle.
Answer with one JSON object, and nothing else.

{"tasks": [TASK, ...], "output": VALUE}
TASK is {"task_id": "a-short-name", "required_capability": NAME, "input_payload": {FIELD: VALUE, ...}}
  and may have "requires": [TASK_ID, ...], to run after other tasks,
  and "when": {"source": PATH, "op": "eq"|"ne"|"lt"|"le"|"gt"|"ge"|"in"|"contains", "value": VALUE}.
VALUE is plain JSON, or {"$from": PATH}. PATH is "goal.input.FIELD" or "TASK_ID.result.FIELD".
A task that reads another runs after it. Use as few tasks as you can, and only these capabilities:
"""


def briefing(intent: Intent, submission: Submission, rules: Rules) -> list[tuple[str, str]]:
    told = ("capability", "description", "side_effect_class", "input_schema", "output_schema")
    offers = [
        to_text({name: getattr(executor, name) for name in told})
        for executor in usable(submission, rules).values()
        if executor.available and not executor.capability.startswith(_NOT_OFFERED)
    ]
    asked = to_text({"purpose": intent.purpose, "input": intent.input})
    return [("system", _FORMAT + "\n".join(offers)), ("user", asked)]


def objection(refusal: Refused) -> tuple[str, str]:
    faults = "\n".join(f"- {p.code} at {p.path or 'the top'}: {p.message}" for p in refusal.errors[:20])
    return "user", f"That plan is not valid:\n{faults}\nAnswer with the whole plan again, mended."


def read_reply(reply: str, intent: Intent, submission: Submission, rules: Rules) -> tuple[Planned, list[object]]:
    """Raises `Refused`. Only the tasks are the model's: the input, scope and priority stay the user's."""
    fenced = re.search(r"```(?:json)?\s*\n(.*)\n\s*```", reply, re.DOTALL)
    plan = read_document((fenced[1] if fenced else reply).encode(errors="replace"), "json", rules.limits).value
    if not (isinstance(plan, dict) and isinstance(plan.get("tasks"), list) and len(plan["tasks"]) <= _MOST_TASKS):
        raise refused("invalid_document", f"give an object with a list of at most {_MOST_TASKS} tasks")
    own = {name: plan[name] for name in ("tasks", "edges", "output") if name in plan}
    planned, changes = adapt(intent.around(own), submission, rules)
    tasks = [node.task for node in planned.compiled.structure.nodes.values()]
    may_act = any(task.has_effect or any(e.may_act for e in rules.catalog.reach(task)) for task in tasks)
    # A plan's own tasks reach every tier, which a model must not get unseen.
    own_reach = (e for task in tasks if task.executor.type != "agent" for e in rules.catalog.reach(task))
    recalls = any(executor.capability == RECALL for executor in own_reach)
    return replace(planned, proposed=may_act or recalls), changes


@dataclass(frozen=True)
class Planner:
    name: str
    # From pairs of role and text, to the model's next words.
    ask: Callable[[list[tuple[str, str]]], Awaitable[str]]
