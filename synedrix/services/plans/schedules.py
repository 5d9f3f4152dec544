"""Goals at set times. A schedule's next time is the due time of its chore."""

import asyncio
import logging
import secrets
from datetime import UTC, datetime, timedelta
from itertools import islice

from temporalio.service import RPCError, RPCStatusCode

from synedrix.domain.errors import NotFound, refused
from synedrix.domain.governance.principals import BUILT_IN_ROLES, Principal
from synedrix.domain.plans.cron import SECOND, read_cron
from synedrix.domain.plans.planning import needs_a_model
from synedrix.domain.plans.schedules import CATCH_UP, NewSchedule, Schedule, check_times, with_next_times
from synedrix.services.governance.keys import hashed
from synedrix.services.plans import submit
from synedrix.services.runtime import Runtime
from synedrix.store import due, registry, schedules

_log = logging.getLogger(__name__)
_MOST = 1000
# A schedule that is far behind takes turns with the other chores.
_TIMES_AT_ONCE = 20
# A zone's rules can change before a time that is far off.
_LONGEST_WAIT = timedelta(hours=1)


async def add_schedule(rt: Runtime, who: Principal, api_key: str, new: NewSchedule) -> Schedule:
    if needs_a_model(new.goal):
        raise refused("invalid_document", "a schedule needs tasks, a recipe or a capability", "goal")
    check_times(new, await _now(rt))
    preview = await submit.preview(rt, who, new.goal, None)
    if len(await _stored(rt, who.tenant)) >= _MOST:
        raise refused("limit_exceeded", f"a tenant may have at most {_MOST:,} schedules")
    async with rt.db.tenant(who.tenant) as tx:
        made = await schedules.add(tx, "sc_" + secrets.token_hex(6), new, who, hashed(api_key))
        await due.add(tx.connection, who.tenant, "fire_schedule", made.schedule_id)
    made = with_next_times(made, made.created_at)
    made.warnings += preview.warnings
    return made


async def _now(rt: Runtime) -> datetime:
    async with rt.db.platform() as connection:
        return (await registry.revision_now(connection))[1]


async def _stored(rt: Runtime, tenant_id: str, only: str | None = None) -> list[Schedule]:
    async with rt.db.tenant(tenant_id) as tx:
        return await schedules.of_tenant(tx, only)


async def list_schedules(rt: Runtime, who: Principal) -> list[Schedule]:
    who.require(*sorted(BUILT_IN_ROLES))
    found = [each for each in await _stored(rt, who.tenant) if who.may_reach(each.business_instance_id)]
    now = await _now(rt)
    return await asyncio.to_thread(lambda: [with_next_times(each, now) for each in found])


async def remove_schedule(rt: Runtime, who: Principal, schedule_id: str) -> None:
    who.require("submitter")
    async with rt.db.tenant(who.tenant) as tx:
        if not any(who.may_reach(each.business_instance_id) for each in await schedules.of_tenant(tx, schedule_id)):
            raise NotFound("there is no such schedule")
        await schedules.remove(tx, schedule_id)
        await due.add(tx.connection, who.tenant, "fire_schedule", schedule_id)


async def fire_due(rt: Runtime, tenant_id: str, schedule_id: str) -> bool:
    """Submit a goal for each time that has come. The chore is always done with, as this books the next one."""
    for schedule in await _stored(rt, tenant_id, schedule_id):
        times, now = read_cron(schedule.cron, schedule.time_zone)[0], await _now(rt)
        since = schedule.last_fired_at or schedule.created_at
        if (first := next(times.after(since), None)) and first <= now - CATCH_UP:
            since, error = now - CATCH_UP, f"no worker ran in time for {_stamp(first)}, so it was missed"
            if error != schedule.last_error:
                _log.warning("schedule %s: %s", schedule_id, error)
                await _record(rt, tenant_id, schedule, None, None, error)
        for count, time in enumerate(islice(times.after(since), _TIMES_AT_ONCE + 1)):
            if time > now or count == _TIMES_AT_ONCE:
                wait = min(time - await _now(rt), _LONGEST_WAIT)
                async with rt.db.platform() as connection:
                    await due.add(connection, tenant_id, "fire_schedule", schedule_id, max(wait / SECOND, 0))
                break
            await _record(rt, tenant_id, schedule, time, *await _submit(rt, tenant_id, schedule, time))
    return True


async def _submit(rt: Runtime, tenant_id: str, schedule: Schedule, time: datetime) -> tuple[str | None, str | None]:
    """The goal's id, or why there is none. Its key is the one that 0.1.0 used, so a repeat submits nothing."""
    key = f"schedule:{tenant_id}/{schedule.schedule_id}-{_stamp(time)}"
    return await submit.submit_as(rt, schedule.key_id, schedule.goal, key, scheduled_for=time.astimezone(UTC))


async def _record(
    rt: Runtime, tenant_id: str, schedule: Schedule, time: datetime | None, goal_id: str | None, error: str | None
) -> None:
    async with rt.db.tenant(tenant_id) as tx:
        await schedules.fired(tx, schedule.schedule_id, time, goal_id, error)


def _stamp(time: datetime) -> str:
    return f"{time:%Y-%m-%dT%H:%M:%SZ}"


async def take_over(rt: Runtime, tenant_id: str, schedule_id: str) -> bool:
    """0.1.0 had Temporal keep a schedule's time, and left a chore for each, which ends here."""
    async with rt.db.platform() as connection:
        await due.add(connection, tenant_id, "fire_schedule", schedule_id)
    try:
        async with asyncio.timeout(10):
            await (await rt.transport.client()).get_schedule_handle(f"{tenant_id}/{schedule_id}").delete()
    except RPCError as error:
        if error.status != RPCStatusCode.NOT_FOUND:
            raise
    return True


async def fire(rt: Runtime, tenant_id: str, schedule_id: str, occasion: str) -> None:
    """For a time that Temporal began before the take-over. It counts only if it is one of the schedule's own."""
    time = datetime.fromisoformat(occasion.removeprefix(f"{tenant_id}/{schedule_id}-"))
    for schedule in await _stored(rt, tenant_id, schedule_id):
        if next(read_cron(schedule.cron, schedule.time_zone)[0].after(time - SECOND), None) == time:
            await _submit(rt, tenant_id, schedule, time)
