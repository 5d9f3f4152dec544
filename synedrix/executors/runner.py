"""Running one execution under its lease."""

import asyncio
import os
import secrets
import socket
import time
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, Protocol, TypeVar

from synedrix.domain.errors import Unreachable
from synedrix.domain.policy import Match
from synedrix.domain.work import Lease, Report, Work
from synedrix.executors.app import App
from synedrix.executors.calls import ask_hooks, call, context_for, error
from synedrix.executors.leases import Held, LeaseKeeper, Renew
from synedrix.processes import Errands
from synedrix.settings import Settings

T = TypeVar("T")
_INLINE_SECONDS = 1.0


class Control(Protocol):
    """All that running an execution needs from the control plane. Each call may be repeated."""

    async def claim(self, lease: Lease) -> Work | None: ...
    async def renew(self, leases: Sequence[Lease]) -> dict[str, bool]: ...
    async def gate(self, lease: Lease, hooks: Sequence[Match]) -> bool: ...
    async def report(self, lease: Lease, report: Report) -> bool: ...


def new_worker_id() -> str:
    return f"{socket.gethostname()}-{os.getpid()}-{secrets.token_hex(2)}"


async def persist(attempt: Callable[[], Awaitable[T]]) -> T:
    """Outlasts an outage of the control plane."""
    pause = 0.05
    while True:
        try:
            return await attempt()
        except Unreachable:
            await asyncio.sleep(pause := min(2 * pause, 1))


@dataclass(frozen=True)
class Seat:
    """Where a call runs. An agent needs all of it, to put its own calls through the gate."""

    runner: "Runner"
    control: Control
    work: Work
    held: Held


class Runner:
    def __init__(self, apps: Sequence[App], settings: Settings, renew: Renew) -> None:
        self.settings = settings
        self.bindings = {binding.executor.key: binding for app in apps for binding in app.bindings()}
        self.offers = {key: binding.executor for key, binding in self.bindings.items()}
        self.unhooked = {key for key, binding in self.bindings.items() if not binding.hooks}
        self.leases = LeaseKeeper(renew, settings.lease_seconds)
        # `detached` has work that goes on after its execution has been reported.
        self._running, self.detached = Errands(), Errands()

    def start(self, control: Control, tenant_id: str, execution_id: str) -> asyncio.Task[bool]:
        """A task of its own, which outlives whoever started it. Its result is whether its report was accepted."""
        return self._running.start(self._run(control, Lease(tenant_id, execution_id, secrets.token_hex(8))))

    async def drain(self, seconds: float) -> None:
        """Wait for the running executions, then hand back the rest so that nobody waits for their leases."""
        await self._running.wait(seconds)
        self.leases.give_up()
        await self._running.wait(2)
        for task in self._running.running | self.detached.running:
            task.cancel()

    async def _run(self, control: Control, lease: Lease) -> bool:
        asked_at = time.monotonic()
        if not (work := await persist(lambda: control.claim(lease))):
            return False
        binding = self.bindings[work.executor]
        with self.leases.holding(lease, asked_at) as held:
            if work.gated or binding.hooks:
                hooks = await ask_hooks(binding.hooks, work, self.settings.hook_seconds)
                if not await persist(lambda: control.gate(lease, hooks)):
                    return False
            if not await self.leases.still_holds(held):
                return await _report_unmade(control, lease, resumed=work.wait_token is not None)
            # Under a lease id that never held, a report is kept as evidence.
            never_held = Lease(lease.tenant_id, lease.execution_id, f"{lease.lease_id}-late")
            report = await self.supervise(Seat(self, control, work, held), partial(control.report, never_held))
            return await persist(lambda: control.report(lease, report))

    async def supervise(self, seat: Seat, report_late: Callable[[Report], Awaitable[object]]) -> Report:
        """Make one call, for as long as its timeout and the lease allow."""
        work, held = seat.work, seat.held
        binding, context = self.bindings[work.executor], context_for(work)
        context._seat = seat
        context._confirm = partial(self.leases.confirm, held)
        context._loop = asyncio.get_running_loop()
        body = asyncio.create_task(call(binding, work, context, self.settings, outlast=True))
        ends: list[asyncio.Future[Any]] = [body, held.gone]
        await asyncio.wait(ends, timeout=work.timeout_ms / 1000, return_when=asyncio.FIRST_COMPLETED)
        if body.done() and not body.cancelled():
            return body.result()
        context.cancelled = True
        body.cancel()
        self.detached.start(_report_late(report_late, body))
        if held.gone.done():
            return Report(status="lost", errors=[error("worker_stopped", "the worker was stopped", True)])
        return Report(
            status="timeout",
            reason="timeout",
            errors=[error("timeout", f"no result within {work.timeout_ms:,} ms", True)],
        )

    async def call_inline(self, work: Work) -> Report | None:
        """`None` if it took too long to be inline."""
        try:
            async with asyncio.timeout(min(_INLINE_SECONDS, work.timeout_ms / 1000)) as limit:
                report = await call(self.bindings[work.executor], work, context_for(work), self.settings)
        except TimeoutError:
            return None
        return None if limit.expired() else report


async def _report_unmade(control: Control, lease: Lease, resumed: bool) -> bool:
    """As lost, which spares the task's `retry`. If the lease has gone already, as evidence that nothing happened."""
    errors = [error("lease_lost", "the call was not made", True)]
    # A call that was waiting may have had its effect before it waited.
    lost = Report(status="lost", errors=errors, no_effect=not resumed)
    evidence = Report(status="failure", errors=errors, no_effect=not resumed)
    return await persist(lambda: control.report(lease, lost)) or await persist(lambda: control.report(lease, evidence))


async def _report_late(report: Callable[[Report], Awaitable[object]], body: asyncio.Task[Report]) -> None:
    """A body that ignores cancellation may still end."""
    await asyncio.wait([body])
    if not body.cancelled():
        await persist(lambda: report(body.result()))
