"""The sweeper, the chores, the webhook relay and the projector. All workers share them, by locking rows."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from functools import partial
from typing import TypeVar

import httpx

from synedrix.domain.errors import SynedrixError
from synedrix.domain.statuses import ChoreKind
from synedrix.processes import logged
from synedrix.services import releases, schedules, sub_goals, webhooks
from synedrix.services.projecting import Projector
from synedrix.services.runtime import Runtime
from synedrix.store import chores, projection
from synedrix.store import state as stored
from synedrix.store.webhooks import Delivery
from synedrix.telemetry import logs

T = TypeVar("T")
_SWEEPS_AT_ONCE = 4
# Goals share nodes, so two at once would mostly wait for each other.
_PROJECTIONS_AT_ONCE = 1


async def _work_through(
    what: str,
    take: Callable[[int], Awaitable[Sequence[T]]],
    do: Callable[[T], Awaitable[None]],
    at_once: int,
    seconds: float,
    look_again: asyncio.Event | None = None,
) -> None:
    """Takes only as much as it has room for, so that one slow item holds up no other."""
    look_again = look_again or asyncio.Event()
    busy: set[asyncio.Task[None]] = set()
    async with asyncio.TaskGroup() as group:
        while True:
            look_again.clear()
            room = at_once - len(busy)
            due = await logged(what, partial(take, room)) or ()
            for item in due:
                busy.add(task := group.create_task(logged(what, partial(do, item))))
                task.add_done_callback(busy.discard)
            if len(due) < room:
                with suppress(TimeoutError):
                    async with asyncio.timeout(seconds):
                        await look_again.wait()
            while len(busy) >= at_once:
                await asyncio.wait(busy, return_when=asyncio.FIRST_COMPLETED)


async def sweep_forever(rt: Runtime) -> None:
    async def take(most: int) -> list[tuple[str, str]]:
        async with rt.db.platform() as connection:
            return await stored.take_due(connection, most, rt.settings.check_seconds)

    await _work_through(
        "sweeping", take, lambda due: rt.ledger.look(*due, routine=True), _SWEEPS_AT_ONCE, rt.settings.sweep_seconds
    )


async def do_chores_forever(rt: Runtime) -> None:
    settings = rt.settings
    # What does each, and says whether it is done with; and if not, the seconds until it is due again.
    kinds: dict[ChoreKind, tuple[Callable[[Runtime, str, str], Awaitable[bool]], float]] = {
        "resume_parent": (sub_goals.resume_parent, settings.sweep_seconds),
        "cancel_sub_goal": (sub_goals.cancel, settings.sweep_seconds),
        "fire_schedule": (schedules.fire_due, settings.sweep_seconds),
        "keep_schedule": (schedules.take_over, settings.upkeep_seconds),
        "check_drift": (releases.check_drift, settings.upkeep_seconds),
    }

    async def take(most: int) -> list[chores.Chore]:
        async with rt.db.platform() as connection:
            return await chores.take_due(connection, most, 3 * settings.check_seconds)

    async def do(chore: chores.Chore) -> None:
        logs.note(tenant_id=chore.tenant_id)
        job, again_in = kinds[chore.kind]
        done = await job(rt, chore.tenant_id, chore.subject)
        async with rt.db.platform() as connection:
            await (
                chores.finish(connection, chore)
                if done
                else chores.add(connection, chore.tenant_id, chore.kind, chore.subject, again_in)
            )

    await _work_through("a chore", take, do, _SWEEPS_AT_ONCE, settings.sweep_seconds)


async def relay_forever(rt: Runtime) -> None:
    if not rt.settings.webhook_allow:
        return
    under_way: list[str] = []
    # A webhook has only so many calls open, and its next must not wait for the next sweep.
    ended = asyncio.Event()

    async def take(most: int) -> list[Delivery]:
        due = await webhooks.take_due(rt, most, list(under_way))
        under_way.extend(delivery.webhook_id for delivery in due)
        return due

    async def deliver(delivery: Delivery) -> None:
        try:
            await webhooks.deliver(rt, http, delivery)
        finally:
            under_way.remove(delivery.webhook_id)
            ended.set()

    limits = httpx.Limits(max_connections=None, max_keepalive_connections=20)
    # A redirect could lead off the allow-list.
    async with httpx.AsyncClient(follow_redirects=False, timeout=webhooks.TIMEOUT_SECONDS, limits=limits) as http:
        await _work_through("delivering webhooks", take, deliver, webhooks.MOST_CALLS, rt.settings.sweep_seconds, ended)


async def project_forever(rt: Runtime) -> None:
    if not rt.settings.neo4j_url:
        return
    projector, seconds = Projector(rt.db, rt.graph), rt.settings.sweep_seconds

    async def take(most: int) -> list[tuple[str, str]]:
        try:
            # While Neo4j is down, the backlog is left alone.
            await rt.graph.ensure_schema()
        except SynedrixError:
            await asyncio.sleep(rt.settings.check_seconds)
            raise
        async with rt.db.platform() as connection:
            return await projection.take_due(connection, most, 3 * rt.settings.check_seconds)

    async def project(due: tuple[str, str]) -> None:
        logs.note(tenant_id=due[0], goal_id=due[1])
        await projector.project(*due, seconds)

    await _work_through("projecting", take, project, _PROJECTIONS_AT_ONCE, seconds)
