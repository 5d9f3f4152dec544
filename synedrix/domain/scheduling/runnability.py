"""Whether a task may run as far as its links, conditions and input go. The scheduler and `why` both ask here."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import islice

from synedrix.domain.errors import Path, show_path
from synedrix.domain.plans.structure import Node, Structure, instances_of, item_id
from synedrix.domain.records import Link
from synedrix.domain.registry.catalog import bound_key
from synedrix.domain.scheduling.state import Rules
from synedrix.domain.scheduling.tasks import TaskState
from synedrix.domain.statuses import TASK_ENDINGS, TaskStatus
from synedrix.domain.values import Json, encode, flaws, kind
from synedrix.domain.values.conditions import Unknown, describe, evaluate
from synedrix.domain.values.effort import one_decision, remembered, spend
from synedrix.domain.values.references import MISSING, Constant, Lookup, NoValue, TooLarge, descend, dotted, resolve

Tasks = Mapping[str, TaskState]


@dataclass(frozen=True, slots=True)
class Ending:
    status: TaskStatus
    code: str | None = None
    message: str | None = None
    stopped: bool = False

    def state_of(self, task_id: str) -> TaskState:
        return TaskState(
            task_id=task_id,
            status=self.status,
            reason_code=self.code,
            reason_message=self.message,
            stopped=self.stopped,
        )


def _described(task: TaskState, tasks: Tasks) -> list[Json]:
    """A round's item is its number."""
    return [
        {
            "item": task.input["items"][index] if task.input else index,
            "status": item.status,
            "reason": item.reason_code and {"code": item.reason_code, "message": item.reason_message},
            "result": item.result if item.status == "succeeded" else None,
        }
        for index, item in enumerate(instances_of(task.task_id, tasks))
    ]


def reader(goal: Json, tasks: Tasks, node: Node | None = None, own: TaskState | None = None) -> Lookup:
    """With a node, it reads `item` too, and the node's own task: that is `own`, or else the round before."""

    def lookup(path: Path) -> Json:
        if path[0] == "goal":
            return descend(goal, path[1:])
        if path[0] == "item":
            assert node and node.task.item_index is not None
            index = node.task.item_index
            item = index if node.task.repeat else descend(tasks[node.task.task_id].input, ("items", index))
            return descend(item, path[1:])
        if node and path[0] == node.task.task_id:
            before = tasks[item_id(node.task.task_id, node.task.item_index - 1)] if node.task.item_index else None
            call = own or before
            return descend(call.input if path[1] == "input" else call.result, path[2:]) if call else MISSING
        task = tasks[str(path[0])]
        if path[1] == "result":
            return descend(task.result, path[2:]) if task.status == "succeeded" else MISSING
        if task.status not in TASK_ENDINGS:
            return MISSING
        if path[1] == "items":
            return descend(remembered(_described, task, tasks), path[2:])
        if path[1] == "status":
            return task.status
        return task.reason_code if path[2] == "code" else task.reason_message

    return lookup


def prepare(node: Node, structure: Structure, goal: Json, tasks: Tasks, rules: Rules) -> Ending | dict[str, Json]:
    """How a task whose sources have all ended ends without running, or else its input."""
    lookup, ending = reader(goal, tasks, node), None
    if node.task.item_index is None:
        ending = judge_links(node, structure, tasks)
    return ending or judge_conditions(node, lookup) or make_input(node, lookup, tasks, rules)


def judge_links(node: Node, structure: Structure, tasks: Tasks) -> Ending | None:
    refused = {
        link.source_task_id: source
        for link in node.links
        if (source := tasks[link.source_task_id]).status != "succeeded" and not _accepts(link, source, node, structure)
    }
    # Sorted, so that the message does not depend on how the plan was written.
    sources = [refused[name] for name in sorted(refused)]
    stopped = any(source.stopped for source in sources)
    if broken := [source for source in sources if source.status != "skipped"]:
        failed = [s for s in broken if s.status == "failed" or s.reason_code == "upstream_failed"]
        code, first = ("upstream_failed", failed[0]) if failed else ("upstream_blocked", broken[0])
        return Ending(
            "blocked", code, f'"{first.task_id}" {"failed" if first.status == "failed" else "is blocked"}', stopped
        )
    if sources:
        return Ending("skipped", "upstream_skipped", f'"{sources[0].task_id}" was skipped', stopped)
    any_of = [tasks[link.source_task_id] for link in node.links if link.accepts == "any_of"]
    if any_of and all(source.status != "succeeded" for source in any_of):
        stopped = any(source.stopped for source in any_of)
        return Ending("skipped", "upstream_skipped", "none of its requires_any succeeded", stopped)
    return None


def _accepts(link: Link, source: TaskState, node: Node, structure: Structure) -> bool:
    may_act = node.task.has_effect or node.task.active_tool_set or node.task.executor.type == "workflow"
    if source.stopped and may_act and source.task_id not in node.handles:
        return False
    if link.accepts in ("success", "every_ending"):
        return link.accepts == "every_ending"
    return source.status == "skipped" or structure.nodes[source.task_id].task.optional


def judge_conditions(node: Node, lookup: Lookup) -> Ending | None:
    if not (node.conditions or node.governance):
        return None
    with one_decision():
        guards = [(condition, evaluate(condition, lookup)) for condition in node.conditions]
        gates = [(condition, evaluate(condition, lookup)) for condition in node.governance]
    for condition, answer in guards:
        if answer is False:
            return Ending("skipped", "condition_false", f"{describe(condition)} is false")
    for _, answer in guards + gates:
        if isinstance(answer, Unknown):
            return Ending("failed", "condition_error", answer.cause, any(a is not True for _, a in gates))
    for condition, answer in gates:
        if answer is False:
            return Ending("blocked", "governance_denied", f"{describe(condition)} is false", stopped=True)
    return None


def make_input(node: Node, lookup: Lookup, tasks: Tasks, rules: Rules) -> Ending | dict[str, Json]:
    limits = rules.limits
    try:
        value = resolve(node.input, lookup, limits.max_value_bytes)
    except NoValue as missing:
        source = tasks.get(str(missing.path[0]))
        if source and source.status == "skipped":
            return Ending("skipped", "upstream_skipped", f'"{source.task_id}" was skipped', source.stopped)
        return Ending(
            "failed", "input_missing", f"{dotted(missing.path)} has no value", bool(source and source.stopped)
        )
    except TooLarge:
        return Ending(
            "failed", "input_invalid", f"the input is larger than the limit of {limits.max_value_bytes:,} bytes"
        )
    if not isinstance(value, dict):
        return Ending("failed", "input_invalid", f"the input must be an object, not {kind(value)}")
    if not isinstance(node.input, Constant):
        for flaw in flaws(value, limits.max_value_bytes, limits.max_value_depth):
            spend(limits.max_value_bytes)
            return Ending("failed", "input_invalid", f"{show_path(('input', *flaw.path))}: {flaw.message}")
    # It is walked, checked, hashed and stored once for each task that it goes to.
    spend(len(encode(value)) // 4)
    if each := node.task.for_each:
        if not isinstance(listed := value["items"], list):
            return Ending("failed", "input_invalid", f"for_each needs a list, not {kind(listed)}")
        if len(listed) > each.max_items:
            return Ending(
                "failed", "input_invalid", f"{len(listed):,} items are more than max_items, {each.max_items:,}"
            )
    if node.task.has_instances:
        return value
    contract = rules.catalog.inputs.get(bound_key(node.task))
    if breaches := list(islice(contract.breaches(value), 5)) if contract else None:
        message = "; ".join(f"{show_path(('input', *breach.path))}: {breach.message}" for breach in breaches)
        return Ending("failed", "input_invalid", message)
    return value
