"""Goals that wait for a message: what they hold, and how a message finds its own."""

import asyncio
from collections import deque
from collections.abc import AsyncIterator, Iterator
from contextlib import suppress
from datetime import UTC, datetime
from itertools import count
from typing import Any

import asyncpg
from temporalio.client import Client as Temporal

from benchmarks.bench import Bench, fresh_stack
from benchmarks.measure import Row, interleaved, many
from synedrix import Client
from synedrix.domain.sent_messages import Message
from synedrix.local.services import settings_for
from synedrix.local.state import StackInfo
from synedrix.settings import Settings
from synedrix.store import messages, queries
from synedrix.store.database import Database

_FEW, _SENT_IN_A_ROUND = 10, 20
_HELD = """
SELECT (SELECT count(*) FROM runtime.executions WHERE lease_id IS NOT NULL AND status = 'running') AS leases,
    (SELECT count(*) FROM platform.due_work WHERE due_at < now() + interval '1 day') AS "due within a day"
"""


class _Receivers:
    """Each goal waits under a key of its own."""

    def __init__(self, client: Client) -> None:
        self._client, self._numbers = client, count()
        self.keys: deque[int] = deque()
        self.tenant_id = ""

    async def add(self) -> None:
        input = {"name": "paid", "key": (key := next(self._numbers))}
        task = {"task_id": "paid", "required_capability": "core.receive", "input_payload": input}
        goal = await self._client.submit({"tasks": [task]})
        assert goal.tasks[0].status == "running"
        self.keys.append(key)
        self.tenant_id = goal.tenant_id

    async def wake(self) -> None:
        # The newest, which a scan would come to last.
        assert (await self._client.send("paid", self.keys.pop())).taken


async def _held(stack: StackInfo) -> dict[str, float]:
    """Once the workflows have lingered, or have had four times as long for it."""
    temporal, running = await Temporal.connect(stack.temporal_address), "ExecutionStatus = 'Running'"
    with suppress(TimeoutError):
        async with asyncio.timeout(4 * Settings().linger_seconds):
            while (await temporal.count_workflows(running)).count:
                await asyncio.sleep(1)
    owner = await asyncpg.connect(stack.postgres_admin_dsn)
    held = dict(await owner.fetchrow(_HELD))
    await owner.close()
    return {"workflows": (await temporal.count_workflows(running)).count, **held}


def _scans(node: dict[str, Any]) -> Iterator[dict[str, Any]]:
    if "Relation Name" in node:
        yield node
    for below in node.get("Plans", ()):
        yield from _scans(below)


async def _pages_read(stack: StackInfo, receivers: _Receivers) -> dict[str, float]:
    """By index, when the real query finds a receiver as the unprivileged login. Its message is rolled back."""
    now = datetime.now(UTC)
    names = {"message_id": "probe", "name": "paid", "key": str(receivers.keys[-1]), "sender": "bench"}
    message = Message(**names, business_instance_id=None, payload={}, created_at=now, expires_at=now)
    async with Database.open(settings_for(stack, Settings())) as db, db.tenant(receivers.tenant_id) as tx:
        tx.commit = False
        await messages.add(tx, message)
        # Prepared, since EXPLAIN would otherwise plan for these values, which the product never does.
        await tx.connection.execute(f"PREPARE next_pair AS {queries.load('messages')['next_pair']}")
        explain = (
            "SELECT format('EXPLAIN (ANALYZE, BUFFERS, FORMAT JSON) EXECUTE next_pair(%L, %L)', $1::text, $2::text)"
        )
        [found] = await tx.connection.fetchval(await tx.connection.fetchval(explain, tx.tenant_id, message.address))
    assert found["Plan"]["Actual Rows"] == 1
    pages: dict[str, float] = {}
    for scan in _scans(found["Plan"]):
        name = f"`{scan['Index Name']}`" if "Index Name" in scan else f"{scan['Node Type']} of {scan['Relation Name']}"
        pages[name] = pages.get(name, 0) + scan["Shared Hit Blocks"] + scan["Shared Read Blocks"]
    return pages


async def waiting(bench: Bench) -> AsyncIterator[Row]:
    """Two new stacks side by side, so that the machine's drift cannot pass for an effect."""
    size, to_wake = bench.size or 10_000, _SENT_IN_A_ROUND * (bench.rounds + 1)
    with fresh_stack() as quiet, fresh_stack() as full:
        async with Client(stack=quiet) as to_quiet, Client(stack=full) as to_full:
            few, lots = _Receivers(to_quiet), _Receivers(to_full)
            await many(few.add, _FEW + to_wake, 8)()
            await many(lots.add, size + to_wake, 8)()
            held = await _held(full)
            yield Row(f"What {size:,} goals that wait for a message hold", "", held, sum(held.values()), "≤", 0)
            pages = await _pages_read(full, lots)
            yield Row(
                "Finding a message's goal among them, against 20", "pages", pages, sum(pages.values()) / 20, "≤", 1
            )
            runs = {f"{n:,}:": many(each.wake, _SENT_IN_A_ROUND, 1) for n, each in ((_FEW, few), (size, lots))}
            took = {name: 1000 * s / _SENT_IN_A_ROUND for name, s in (await interleaved(runs, bench.rounds)).items()}
    among_few, among_lots = took.values()
    yield Row(f"A message wakes one of {_FEW} → {size:,} goals", "ms", took, among_lots / among_few, "≤", 1.2)
