"""What people do with schedules."""

import asyncio
import secrets
from collections.abc import Callable
from datetime import datetime
from typing import TypeVar

from synedrix.domain.errors import NotFound, refused
from synedrix.domain.governance.principals import BUILT_IN_ROLES, Principal
from synedrix.domain.plans.planning import needs_a_model
from synedrix.domain.plans.schedule_runs import Agenda
from synedrix.domain.plans.schedules import (
    Backfill,
    Backfilled,
    NewSchedule,
    Run,
    Schedule,
    check_times,
    past_times,
    with_next_times,
)
from synedrix.services.governance.keys import hashed
from synedrix.services.plans import firing, submit
from synedrix.services.runtime import Runtime
from synedrix.store import due, registry, schedules

T = TypeVar("T")
_MOST = 1000
_NOT_RUN_IN_A_LIST = 10
_NO_SUCH = "there is no such schedule"


async def add_schedule(rt: Runtime, who: Principal, api_key: str, new: NewSchedule) -> Schedule:
    if needs_a_model(new.goal):
        raise refused("invalid_document", "a schedule needs tasks, a recipe or a capability", "goal")
    check_times(new, await _now(rt))
    preview = await submit.preview(rt, who, new.goal, None)
    async with rt.db.tenant(who.tenant) as tx:
        if await schedules.count(tx) >= _MOST:
            raise refused("limit_exceeded", f"a tenant may have at most {_MOST:,} schedules")
        made = await schedules.add(tx, "sc_" + secrets.token_hex(6), new, who, hashed(api_key))
        await due.add(tx.connection, who.tenant, "fire_schedule", made.schedule_id)
    made = with_next_times(made, made.created_at)
    made.warnings += preview.warnings
    return made


async def _now(rt: Runtime) -> datetime:
    async with rt.db.platform() as connection:
        return (await registry.revision_now(connection))[1]


async def _reachable(rt: Runtime, who: Principal, only: str | None = None) -> list[Schedule]:
    who.require(*sorted(BUILT_IN_ROLES))
    async with rt.db.tenant(who.tenant) as tx:
        return [each for each in await schedules.of_tenant(tx, only) if who.may_reach(each.business_instance_id)]


async def list_schedules(rt: Runtime, who: Principal) -> list[Schedule]:
    found, now = await _reachable(rt, who), await _now(rt)
    for each in found:
        del each.not_run[_NOT_RUN_IN_A_LIST:]
    return await asyncio.to_thread(lambda: [with_next_times(each, now) for each in found])


async def get_schedule(rt: Runtime, who: Principal, schedule_id: str) -> Schedule:
    if not (found := await _reachable(rt, who, schedule_id)):
        raise NotFound(_NO_SUCH)
    return with_next_times(found[0], await _now(rt))


async def _to_change(rt: Runtime, who: Principal, schedule_id: str, starts_goals: bool) -> Schedule:
    who.require("submitter")
    schedule = await get_schedule(rt, who, schedule_id)
    if starts_goals and who.capabilities is not None:
        # The goals are submitted as the schedule's maker, whose authority a narrower key must not borrow.
        await submit.preview(rt, who, schedule.goal, None)
    return schedule


async def _change(rt: Runtime, who: Principal, schedule_id: str, operation: Callable[[Agenda], T]) -> T:
    if (value := await firing.change(rt, who.tenant, schedule_id, operation)) is None:
        raise NotFound(_NO_SUCH)
    return value


async def remove_schedule(rt: Runtime, who: Principal, schedule_id: str) -> None:
    await _to_change(rt, who, schedule_id, starts_goals=False)
    async with rt.db.tenant(who.tenant) as tx:
        await schedules.remove(tx, schedule_id)
        await due.add(tx.connection, who.tenant, "fire_schedule", schedule_id)


async def set_paused(rt: Runtime, who: Principal, schedule_id: str, paused: bool) -> Schedule:
    await _to_change(rt, who, schedule_id, starts_goals=not paused)
    await firing.change(rt, who.tenant, schedule_id, lambda agenda: agenda.set_paused(paused))
    return await get_schedule(rt, who, schedule_id)


async def run_now(rt: Runtime, who: Principal, schedule_id: str) -> Run:
    """It keeps to `overlap` like any other time. If it may start, it has when this returns."""

    def operation(agenda: Agenda) -> datetime:
        firing.see_times(rt, agenda)
        agenda.admit(agenda.now, "now", who.name)
        return agenda.now

    await _to_change(rt, who, schedule_id, starts_goals=True)
    time = await _change(rt, who, schedule_id, operation)
    await firing.fire_due(rt, who.tenant, schedule_id)
    async with rt.db.tenant(who.tenant) as tx:
        if run := await schedules.run(tx, schedule_id, time):
            return run
    not_run = (await get_schedule(rt, who, schedule_id)).not_run
    return next(
        (run for run in not_run if run.scheduled_for == time), Run(scheduled_for=time, cause="now", state="skipped")
    )


async def backfill(rt: Runtime, who: Principal, schedule_id: str, asked: Backfill) -> Backfilled:
    """Workers submit the goals. Each time has one idempotency key, so none ever gets two."""
    schedule = await _to_change(rt, who, schedule_id, starts_goals=True)
    times = await asyncio.to_thread(past_times, schedule, asked, await _now(rt))
    by_key = {firing.key_of(who.tenant, schedule_id, time): time for time in times}
    async with rt.db.tenant(who.tenant) as tx:
        with_a_goal = {by_key[key] for key in await schedules.used_keys(tx, list(by_key))}
    return await _change(rt, who, schedule_id, lambda agenda: agenda.backfill(times, with_a_goal, who.name))
