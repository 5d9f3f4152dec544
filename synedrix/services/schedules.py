"""Goals at set times. A Temporal Schedule holds only ids and the times, and is made again if Temporal loses it."""

import asyncio
import secrets
from contextlib import suppress
from datetime import timedelta

from temporalio import client as temporal
from temporalio.service import RPCError, RPCStatusCode

from synedrix.domain import transport
from synedrix.domain.catalog import CORE_APP
from synedrix.domain.errors import Forbidden, NotFound, Problem, Refused, Unreachable, escape_text
from synedrix.domain.planning import needs_a_model
from synedrix.domain.principals import BUILT_IN_ROLES, Principal
from synedrix.domain.schedules import NewSchedule, Schedule
from synedrix.services import submit
from synedrix.services.keys import hashed
from synedrix.services.runtime import Runtime
from synedrix.store import chores, keys, schedules

_MOST = 1000
# After an outage, the times that were missed are made up for as far back as this.
_CATCH_UP = timedelta(minutes=10)


class TemporalDown(Unreachable):
    pass


async def add_schedule(rt: Runtime, who: Principal, api_key: str, new: NewSchedule) -> Schedule:
    if needs_a_model(new.goal):
        raise Refused([Problem("invalid_document", "a schedule needs tasks, a recipe or a capability", "goal")])
    await submit.preview(rt, who, new.goal, None)
    if len(await _stored(rt, who.tenant)) >= _MOST:
        raise Refused([Problem("limit_exceeded", f"a tenant may have at most {_MOST:,} schedules")])
    schedule_id = "sc_" + secrets.token_hex(6)
    # The chore comes first, and removes Temporal's schedule if the row never follows.
    async with rt.db.platform() as connection:
        await chores.add(connection, who.tenant, "keep_schedule", schedule_id, 60)
    try:
        async with asyncio.timeout(10):
            await _create(rt, who.tenant, schedule_id, new)
    except (RPCError, Unreachable, TimeoutError) as error:
        if isinstance(error, RPCError) and error.status == RPCStatusCode.INVALID_ARGUMENT:
            raise Refused([Problem("invalid_document", escape_text(error.message), "cron")]) from None
        raise TemporalDown("Temporal cannot be reached, so no schedule was made") from None
    async with rt.db.tenant(who.tenant) as tx:
        await chores.add(tx.connection, who.tenant, "keep_schedule", schedule_id, rt.settings.upkeep_seconds)
        return await schedules.add(tx, schedule_id, new, who, hashed(api_key))


async def _create(rt: Runtime, tenant_id: str, schedule_id: str, times: NewSchedule | Schedule) -> None:
    name = f"{tenant_id}/{schedule_id}"
    action = temporal.ScheduleActionStartWorkflow(
        transport.TIMED,
        transport.Fire(tenant_id, schedule_id),
        id=name,
        task_queue=transport.queue_of(CORE_APP),
        execution_timeout=_CATCH_UP,
    )
    spec = temporal.ScheduleSpec(cron_expressions=[times.cron], time_zone_name=times.time_zone)
    policy = temporal.SchedulePolicy(overlap=temporal.ScheduleOverlapPolicy.ALLOW_ALL, catchup_window=_CATCH_UP)
    with suppress(temporal.ScheduleAlreadyRunningError):
        await (await rt.transport.client()).create_schedule(name, temporal.Schedule(action, spec, policy))


async def _stored(rt: Runtime, tenant_id: str, only: str | None = None) -> list[Schedule]:
    async with rt.db.tenant(tenant_id) as tx:
        return await schedules.of_tenant(tx, only)


async def list_schedules(rt: Runtime, who: Principal) -> list[Schedule]:
    who.require(*sorted(BUILT_IN_ROLES))
    return [each for each in await _stored(rt, who.tenant) if who.may_reach(each.business_instance_id)]


async def remove_schedule(rt: Runtime, who: Principal, schedule_id: str) -> None:
    who.require("submitter")
    async with rt.db.tenant(who.tenant) as tx:
        if not any(who.may_reach(each.business_instance_id) for each in await schedules.of_tenant(tx, schedule_id)):
            raise NotFound("there is no such schedule")
        await schedules.remove(tx, schedule_id)
        await chores.add(tx.connection, who.tenant, "keep_schedule", schedule_id)


async def keep(rt: Runtime, tenant_id: str, schedule_id: str) -> bool:
    """Make Temporal agree with Postgres. True once the schedule is gone from both."""
    for schedule in await _stored(rt, tenant_id, schedule_id):
        await _create(rt, tenant_id, schedule_id, schedule)
        return False
    try:
        await (await rt.transport.client()).get_schedule_handle(f"{tenant_id}/{schedule_id}").delete()
    except RPCError as error:
        if error.status != RPCStatusCode.NOT_FOUND:
            raise
    return True


async def fire(rt: Runtime, tenant_id: str, schedule_id: str, occasion: str) -> None:
    """`occasion` names the time that it is for, so a repeat submits nothing."""
    for schedule in await _stored(rt, tenant_id, schedule_id):
        goal_id = error = None
        async with rt.db.platform() as connection:
            who = await keys.holder_of(connection, schedule.key_id, by="by_id")
        try:
            if not who:
                raise Forbidden("the key that made this schedule has been revoked")
            goal_id = (await submit.submit(rt, who, schedule.goal, f"schedule:{occasion}")).goal_id
        except Refused as refusal:
            error = escape_text(str(refusal))
        async with rt.db.tenant(tenant_id) as tx:
            await schedules.fired(tx, schedule_id, goal_id, error)
