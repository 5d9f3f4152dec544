"""Time in one test's tenant. Each goal has a clock that never runs backwards, so time is skipped by setting those."""

import asyncio
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from functools import partial

from synedrix.domain.scheduling import control
from synedrix.domain.scheduling.state import GoalState
from synedrix.domain.scheduling.waiting import timeout_at
from synedrix.domain.scheduling.waits import Wait
from synedrix.domain.statuses import GRAPH_ENDINGS
from synedrix.services.runtime import Runtime
from synedrix.store import state as stored
from synedrix.store.registry import revision_now

POLL_SECONDS = 0.02
_SHORT_PAUSE, _WORTH_WAITING = timedelta(minutes=1), timedelta(hours=1)


class Clock:
    def __init__(self, rt: Runtime, tenant_id: str) -> None:
        self._rt, self._tenant_id = rt, tenant_id
        # All of the tenant's goals, and the real time, at the last rest.
        self.goals: dict[str, GoalState] = {}
        self._real = self._set_to = datetime.min.replace(tzinfo=UTC)

    @property
    def now(self) -> datetime:
        return max(self._real, self._set_to)

    @property
    def skipped(self) -> timedelta:
        return self.now - self._real

    async def rest(self) -> None:
        """Until nothing more can happen at this time."""
        while True:
            if not await self._read_at_rest():
                await asyncio.sleep(POLL_SECONDS)
                continue
            due = [name for name, state in self._open() if (at := state.next_deadline(self.now)) and at <= self.now]
            if not due:
                return
            await self._set(self.now)
            for name in due:
                await self._rt.ledger.look(self._tenant_id, name)

    async def advance(self, end: datetime) -> bool:
        """To the next due time. False if there is none until `end`, where it then stops."""
        due = min((at for _, at in self._waits() if at and at <= end), default=None)
        await self._set(due or end)
        return due is not None

    def next_retry(self) -> datetime | None:
        """If it is so near that no test should have to name its pause."""
        times = (at for wait, at in self._waits() if at and wait.kind == "retry" and at <= self.now + _SHORT_PAUSE)
        return min(times, default=None)

    def goes_on_by_itself(self) -> bool:
        """In real time, and soon enough for a test to wait for it."""
        return any(
            wait.kind == "callback" or (wait.kind in ("timer", "retry") and at and at <= self.now + _WORTH_WAITING)
            for wait, at in self._waits()
        )

    def _open(self) -> list[tuple[str, GoalState]]:
        return [(name, state) for name, state in self.goals.items() if state.head.status not in GRAPH_ENDINGS]

    def _waits(self) -> Iterator[tuple[Wait, datetime | None]]:
        for _, state in self._open():
            for task in state.tasks.values():
                for wait in filter(None, (call.wait for call in task.waiting_calls)):
                    # A task also looks at its sub-goal each day, in case news was lost. That is not worth a stop.
                    yield wait, timeout_at(state, task) if wait.kind == "sub_goal" else wait.due_at

    async def _read_at_rest(self) -> bool:
        async with self._rt.db.tenant(self._tenant_id, snapshot=True) as tx:
            if (revisions := await stored.revisions_at_rest(tx)) is None:
                return False
            self._real = (await revision_now(tx.connection))[1]
            for name, revision in revisions.items():
                if name not in self.goals or self.goals[name].head.revision != revision:
                    self.goals[name] = (await stored.load(tx, name, self.goals.get(name), lock=False)).state
        return True

    async def _set(self, time: datetime) -> None:
        """All clocks first, so that no goal acts on another that is still in the past."""
        self._set_to = max(self._set_to, time)
        for name, state in self._open():
            if state.head.clock < time and self.skipped:
                await self._rt.ledger.change(self._tenant_id, name, partial(control.set_clock, time=time))
                state.head.clock = time
