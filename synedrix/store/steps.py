"""Writing a step: one statement for new structure, if there is any, and one for everything else."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from string import ascii_lowercase

from msgspec import structs

from synedrix.domain.scheduling.step import Row, Step
from synedrix.domain.scheduling.tasks import TaskState
from synedrix.domain.values import to_text
from synedrix.domain.work import Lease
from synedrix.store import memories, queries
from synedrix.store.database import Transaction

_SQL = queries.load("steps")
Part = tuple[str, Sequence[object]]


@dataclass(frozen=True)
class NewGoal:
    idempotency_key: str | None
    request_digest: str | None
    # A client's keys and those that Synedrix makes never meet.
    clients_key: bool = False
    proposed: bool = False
    # A sub-goal is stored only while its parent's lease holds, so that a cancellation cannot miss it.
    fence: Lease | None = None


async def write(
    tx: Transaction, step: Step, deliveries: Sequence[tuple[str, int]], projected: bool, new: NewGoal | None = None
) -> None:
    step.state.head.revision += 1
    # The parts of one statement cannot see each other's rows.
    if step.versions or step.new_items:
        await _execute(tx, step, list(_structure_parts(step, new)))
    news: list[Part] = [("unprojected", (step.state.head.event_count,))] if projected and step.events else []
    await _execute(tx, step, [*_state_parts(step, deliveries), *news])
    if step.memory:
        await memories.curate(tx, step.memory)


def _structure_parts(step: Step, new: NewGoal | None) -> Iterator[Part]:
    goal = step.state.goal
    if new:
        yield (
            "goal",
            (
                goal.submitter,
                goal.created_at,
                goal.purpose,
                goal.input,
                new.idempotency_key,
                new.request_digest,
                goal.priority,
                step.state.head.caller,
                goal.planning,
                goal.parent,
                new.clients_key,
            ),
        )
    for graph, structure in step.versions:
        yield "graph", (graph, structure.plan_text, structure.output)
        yield "definitions", (graph.graph_version, graph.created_at, [node.task for node in structure.nodes.values()])
        yield "edges", (graph.graph_version, structure.links)
    for version, items in step.new_items.items():
        # What an item's task wrote may be large, and is in that task's row.
        yield "definitions", (version, step.now, [dict(item) | {"input_payload": {}, "when": None} for item in items])


def _state_parts(step: Step, deliveries: Sequence[tuple[str, int]]) -> Iterator[Part]:
    head = step.state.head
    # The output is not loaded with the head, so it is written only along with a change of status.
    yield "head", (head, bool(step.graphs))
    for version, change in step.graphs.items():
        yield "graph_status", (version, change.status, change.completed_at, change.superseded_at, change.activated_at)
    for version, tasks in step.tasks.items():
        rows = {name: _task_row(task, name in step.new_inputs) for name, task in tasks.items()}
        yield "tasks", (version, head.revision, list(rows), rows)
    tables: dict[str, Sequence[object]] = {
        "executions": list(step.executions.values()),
        "outcomes": step.outcomes,
        "approvals": list(step.approvals.values()),
        "events": step.events,
        "invocations": step.invocations,
        "ended_threads": step.ended_threads,
        "intents": step.intents,
        "effect_results": step.effect_results,
        "late_reports": step.late_reports,
    }
    yield from ((name, (table,)) for name, table in tables.items() if table)
    if step.due_changed:
        yield ("wake_up", (head.due_at,)) if head.due_at else ("no_wake_up", ())
    if step.chores:
        yield "chores", list(zip(*step.chores, strict=True))
    if deliveries:
        yield "deliveries", list(zip(*deliveries, strict=True))


def _task_row(task: TaskState, with_input: bool) -> Row:
    row, call = structs.asdict(task), task.call
    del row["result"], row["execution"], row["call"]
    row |= {"call_status": call.status, "wait": call.wait, "granted": call.granted, "proven": call.proven}
    row |= {"wait_token": call.token, "uncertain": task.uncertain, "due_at": task.due_at}
    row["input"] = to_text(task.input) if with_input and task.input is not None else None
    row["conversation"] = task.conversation and to_text(task.conversation)
    row["execution_id"] = task.execution and task.execution.execution_id
    row["approval_id"] = call.request and call.request.approval_id
    return row


async def _execute(tx: Transaction, step: Step, parts: list[Part]) -> None:
    goal = step.state.goal
    scope = (goal.tenant_id, goal.goal_id, step.state.task_graph_id, goal.business_instance_id, goal.correlation_id)
    statement = _compose(tuple((name, len(values)) for name, values in parts))
    await tx.connection.execute(statement, *scope, *(value for _, values in parts for value in values))


@lru_cache(maxsize=512)
def _compose(parts: tuple[tuple[str, int], ...]) -> str:
    """Only the parts that have rows, since Postgres pays to set up each one."""
    clauses, taken = [f"scope AS ({_SQL['scope']})"], 5
    for index, (name, count) in enumerate(parts):
        pieces = re.split(r"\$([a-z])\b", _SQL[name])
        pieces[1::2] = [f"${taken + 1 + ascii_lowercase.index(letter)}" for letter in pieces[1::2]]
        clauses.append(f"part{index} AS (\n{''.join(pieces)}\n)")
        taken += count
    return "WITH " + ",\n".join(clauses) + " SELECT"
