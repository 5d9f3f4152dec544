"""Reading goals and their records, with no lock."""

from dataclasses import dataclass

from synedrix.domain.records import Approval, Event, GoalSummary, Outcome, ToolCallRecord
from synedrix.domain.scheduling.state import goal_of, graph_id
from synedrix.domain.statuses import GraphStatus
from synedrix.domain.values import Json
from synedrix.store import queries
from synedrix.store.database import Transaction

_SQL = queries.load("records")
# The inbox's index is used only by a statement that names its status.
_PENDING = _SQL["approvals"].replace("{status}", "status = 'pending' AND $5::text IS NOT NULL")
_APPROVALS = _SQL["approvals"].replace("{status}", "($5::text IS NULL OR status = $5)")
_AFTER_EVERY_ID = "~"


@dataclass(frozen=True)
class Glance:
    business_instance_id: str | None
    status: GraphStatus
    graph_version: int
    event_count: int
    authors: list[str]
    purpose: str


async def glance(tx: Transaction, goal_id: str) -> Glance | None:
    row = await tx.connection.fetchrow(_SQL["glance"], tx.tenant_id, goal_id)
    return Glance(**row) if row else None


async def ending(tx: Transaction, goal_id: str) -> tuple[str, Json]:
    status, output = await tx.connection.fetchrow(_SQL["ending"], tx.tenant_id, goal_id)
    return status, output


async def by_idempotency_key(tx: Transaction, key: str, clients_key: bool = False) -> tuple[str, str] | None:
    row = await tx.connection.fetchrow(_SQL["by_idempotency_key"], tx.tenant_id, key, clients_key)
    return (row["goal_id"], row["request_digest"]) if row else None


async def goals(
    tx: Transaction, instance: str | None, status: str | None, before: str | None, most: int, search: str = ""
) -> list[GoalSummary]:
    rows = await tx.connection.fetch(
        _SQL["goals"], tx.tenant_id, before or _AFTER_EVERY_ID, instance, status, most, search
    )
    return [GoalSummary(**row) for row in rows]


async def view(
    tx: Transaction, goal_id: str, version: int | None, instance: str | None, *, even_if_active: bool
) -> bytes | None:
    key = (tx.tenant_id, goal_id, graph_id(goal_id))
    found: bytes | None = await tx.connection.fetchval(_SQL["view"], *key, version, instance, even_if_active)
    return found


async def plan(tx: Transaction, goal_id: str, version: int) -> Json:
    return await tx.connection.fetchval(_SQL["plan"], tx.tenant_id, graph_id(goal_id), version)


async def events(
    tx: Transaction, goal_id: str, after: int, most: int, about: tuple[str, str] | None = None
) -> list[Event]:
    """The one event reader. Events are numbered under the graph lock, so reading on from a number leaves no gap."""
    rows = await tx.connection.fetch(_SQL["events"], tx.tenant_id, goal_id, after, most, *about or (None, None))
    return [Event(**row) for row in rows]


async def outcomes(tx: Transaction, goal_id: str, after: str | None, most: int) -> list[Outcome]:
    rows = await tx.connection.fetch(_SQL["outcomes"], tx.tenant_id, graph_id(goal_id), after or "", most)
    return [Outcome(**row) for row in rows]


async def outcome(tx: Transaction, goal_id: str, outcome_id: str) -> Outcome:
    return Outcome(**await tx.connection.fetchrow(_SQL["outcome"], tx.tenant_id, graph_id(goal_id), outcome_id))


async def tool_calls(tx: Transaction, goal_id: str, after: tuple[str, int], most: int) -> list[ToolCallRecord]:
    """`after` is an execution and a hop."""
    rows = await tx.connection.fetch(_SQL["tool_calls"], tx.tenant_id, graph_id(goal_id), *after, most)
    return [ToolCallRecord(**row) for row in rows]


async def approval(tx: Transaction, approval_id: str) -> Approval | None:
    row = await tx.connection.fetchrow(_SQL["approval"], tx.tenant_id, goal_of(approval_id), approval_id)
    return Approval(**row) if row else None


async def approvals(
    tx: Transaction,
    *,
    status: str | None,
    goal_id: str | None,
    instance: str | None,
    roles: list[str] | None,
    after: str | None,
    most: int,
) -> list[Approval]:
    start = max((goal_of(after or ""), after or ""), (goal_id or "", ""))
    statement = _PENDING if status == "pending" else _APPROVALS
    rows = await tx.connection.fetch(
        statement, tx.tenant_id, *start, goal_id or _AFTER_EVERY_ID, status, instance, roles, most
    )
    return [Approval(**row) for row in rows]


async def past_calls(tx: Transaction, instance: str | None, goals: int, most: int) -> list[dict[str, Json]]:
    return [dict(row) for row in await tx.connection.fetch(_SQL["past_calls"], tx.tenant_id, instance, goals, most)]


async def audit(tx: Transaction, goal_id: str) -> bytes:
    found: bytes = await tx.connection.fetchval(_SQL["audit"], tx.tenant_id, goal_id, graph_id(goal_id))
    return found
