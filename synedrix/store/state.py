"""Loading a goal's state, and the leases and wake-ups that live beside it."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any

import msgspec

from synedrix.domain.agents import Caller
from synedrix.domain.errors import NotFound
from synedrix.domain.records import Approval, Goal, Link, TaskDefinition
from synedrix.domain.scheduling.state import Debt, GoalState, Head, goal_of, graph_id
from synedrix.domain.scheduling.tasks import TaskState
from synedrix.domain.structure import Structure
from synedrix.domain.work import Lease
from synedrix.store import queries, released
from synedrix.store.database import Connection, Transaction

_SQL = queries.load("state")
_LOCK = _SQL["head"] + " FOR NO KEY UPDATE OF g"


def _as_model(model: Any, value: object) -> object:
    return model.model_validate(value)


def _read_task(row: dict[str, Any]) -> TaskState:
    if not row["call_status"]:
        released.add_calls(row)
    call = {name: row[name] for name in ("input", "granted", "wait", "approval", "proven")}
    row["call"] = call | {"status": row["call_status"], "token": row["wait_token"]}
    return msgspec.convert(row, TaskState, dec_hook=_as_model)


@dataclass
class Loaded:
    state: GoalState
    now: datetime
    registry_revision: int


class LeaseLost(Exception):
    """Another worker may have this execution now."""


def no_such_goal() -> NotFound:
    return NotFound("there is no such goal")


async def load(tx: Transaction, goal_id: str, cached: GoalState | None, *, lock: bool) -> Loaded:
    """The goal as it is now. Of a cached state, only the tasks that have changed since are read."""
    if not (row := await tx.connection.fetchrow(_LOCK if lock else _SQL["head"], tx.tenant_id, goal_id)):
        raise no_such_goal()
    fields = dict(row)
    now, registry_revision = fields.pop("now"), fields.pop("registry_revision")
    head = Head(**fields)
    head.caller = Caller(**fields["caller"]) if head.caller else None
    head.proposal = Approval(**fields["proposal"]) if head.proposal else None
    head.owed = {call: [Debt(*debt) for debt in debts] for call, debts in head.owed.items()}
    head.slots = {name: (use[0], use[1], use[2]) for name, use in head.slots.items()}
    if cached and cached.head.graph_version == head.graph_version and cached.head.revision <= head.revision:
        state, since = cached, cached.head.revision
        state.head = head
    else:
        goal, structure = await version(tx, goal_id, head.graph_version)
        state, since = GoalState(goal, head, structure), 0
    if since < head.revision:
        key = (tx.tenant_id, state.task_graph_id, head.graph_version)
        for (row,) in await tx.connection.fetch(_SQL["changed_tasks"], *key, since, goal_id):
            state.file(_read_task(row))
    return Loaded(state, now, registry_revision)


async def version(tx: Transaction, goal_id: str, graph_version: int) -> tuple[Goal, Structure]:
    row = await tx.connection.fetchrow(_SQL["structure"], tx.tenant_id, graph_id(goal_id), graph_version)
    tasks = map(TaskDefinition.model_validate, row["tasks"])
    links = map(Link.model_validate, row["links"] or ())
    return Goal.model_validate(row["goal"]), Structure(tasks, links, row["output"], row["plan"])


async def revoke_expired(tx: Transaction, state: GoalState, lease_seconds: float) -> list[str]:
    """End the leases that have run out. The graph lock must be held."""
    if not (leased := [task.execution.execution_id for task in state.on("leased") if task.execution]):
        return []
    rows = await tx.connection.fetch(_SQL["revoke_expired"], tx.tenant_id, state.task_graph_id, leased, lease_seconds)
    return [row["execution_id"] for row in rows]


async def hold_lease(tx: Transaction, lease: Lease) -> None:
    graph = graph_id(goal_of(lease.execution_id))
    if not await tx.connection.fetchval(_SQL["hold_lease"], tx.tenant_id, graph, lease.execution_id, lease.lease_id):
        raise LeaseLost


async def renew(tx: Transaction, leases: Sequence[Lease], seconds: float) -> dict[str, bool]:
    """The leases that still hold, and whether each could be extended just now."""
    executions = [lease.execution_id for lease in leases]
    graphs = [graph_id(goal_of(name)) for name in executions]
    ids = [lease.lease_id for lease in leases]
    return dict(await tx.connection.fetch(_SQL["renew"], tx.tenant_id, graphs, executions, ids, seconds))


async def unreported(tx: Transaction, lease: Lease, of_a_tool: bool) -> tuple[str, bool] | None:
    """For a revoked lease or a tool call past its time: the task, and whether its own intent has no result yet."""
    graph = graph_id(goal_of(lease.execution_id))
    row = await tx.connection.fetchrow(
        _SQL["unreported"], tx.tenant_id, graph, lease.execution_id, lease.lease_id, of_a_tool
    )
    return (row["task_id"], row["effect_open"]) if row else None


async def take_due(connection: Connection, most: int, put_off_seconds: float) -> list[tuple[str, str]]:
    return [(row[0], row[1]) for row in await connection.fetch(_SQL["take_due"], most, put_off_seconds)]


async def on_offer(tx: Transaction, offer_ids: Sequence[str], known: Sequence[str], most: int) -> list[str]:
    """Executions that a tenant's own worker may take, those of the oldest goals first."""
    return [row[0] for row in await tx.connection.fetch(_SQL["on_offer"], tx.tenant_id, offer_ids, known, most)]


async def worker_of(tx: Transaction, execution_id: str) -> str | None:
    found: str | None = await tx.connection.fetchval(
        _SQL["worker_of"], tx.tenant_id, graph_id(goal_of(execution_id)), execution_id
    )
    return found
