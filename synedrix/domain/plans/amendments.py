"""Changes to a written plan that planning and the automatic replans both make."""

from collections.abc import Container, Iterable
from itertools import chain, count

from synedrix.domain.records import Link
from synedrix.domain.values import Json

Written = dict[str, Json]
# These were chosen with the first executor in mind.
_OF_THE_EXECUTOR = (
    "executor",
    "task_type",
    "timeout_ms",
    "retry",
    "side_effect_class",
    "idempotency_required",
    "active_tool_set",
    "tasks",
    "edges",
    "output",
)


def task_in(plan: Written, task_id: str) -> Written:
    written: Written = next(written for written in plan["tasks"] if written["task_id"] == task_id)
    return written


def use_fallback(written: Written, links: Iterable[Link]) -> None:
    fallback = written.pop("fallback")
    for name in (*_OF_THE_EXECUTOR, "remediation"):
        written.pop(name, None)
    if written.get("approval_mode") == "none":
        del written["approval_mode"]
    written["required_capability"] = fallback["required_capability"]
    if fallback.get("input_payload") is not None:
        replace_input(written, links, fallback["input_payload"])


def replace_input(written: Written, links: Iterable[Link], input_payload: Written) -> None:
    """The tasks that the old input read still come first."""
    written["input_payload"] = input_payload
    for link in links:
        if link.edge_type == "data":
            shorthand = "requires" if link.accepts == "success" else "after"
            written[shorthand] = list(dict.fromkeys([*written.get(shorthand, ()), link.source_task_id]))


def free_id(name: str, taken: Container[str]) -> str:
    name = name[-190:]
    return next(each for each in chain([name], (f"{name}-{number}" for number in count(2))) if each not in taken)


def add_task(plan: Written, name: str, capability: str, input_payload: Written, **more: Json) -> str:
    free = free_id(name, {written["task_id"] for written in plan["tasks"]})
    plan["tasks"].append({"task_id": free, "required_capability": capability, "input_payload": input_payload, **more})
    return free


def add_edge(plan: Written, source: str, target: str, edge_type: str) -> None:
    edge = {"source_task_id": source, "target_task_id": target, "edge_type": edge_type}
    plan["edges"] = [*plan.get("edges", ()), edge]
