"""Short ways to write the parts of a process."""

from synedrix.domain.statuses import GRAPH_ENDINGS
from tests.plans.support import ref, task

DAY_MS = 86_400_000


def receive(task_id, name="paid", key="7", schema=None, **fields):
    return task(task_id, "core.receive", input_payload={"name": name, "key": key, "schema": schema}, **fields)


def timer(task_id, seconds, **fields):
    return task(task_id, "core.wait", input_payload={"seconds": seconds}, **fields)


def form(task_id, **fields):
    schema = {"type": "object", "properties": {"vat": {"type": "integer"}}, "required": ["vat"]}
    return task(task_id, "core.ask", input_payload={"question": "Which rate?", "schema": schema}, **fields)


def undoable(task_id, capability="mail", undo=None, **fields):
    """An effect whose compensation is given its result."""
    compensation = {"required_capability": capability, "input_payload": {"of": ref(f"{task_id}.result")}}
    payload = fields.pop("input_payload", {"name": task_id})
    return task(task_id, capability, input_payload=payload, compensation=compensation | (undo or {}), **fields)


def until(source, value, max_times, **fields):
    return {"until": {"source": source, "op": "eq", "value": value}, "max_times": max_times, **fields}


async def ended(lab, goal_id):
    view = await lab.admin.goal(goal_id)
    return await lab.until(view, lambda view: view.status in GRAPH_ENDINGS)


async def waiting(lab, goal, task_id):
    return await lab.until(goal, lambda view: view.task(task_id).status == "running")
