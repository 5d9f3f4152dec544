"""Schedules against the real servers, with those that 0.1.0 left in Temporal."""

from datetime import UTC, datetime, timedelta
from itertools import islice, pairwise

import pytest
from temporalio import client as temporal
from temporalio.service import RPCError

from synedrix.domain.errors import Refused
from synedrix.domain.plans.cron import read_cron
from synedrix.domain.registry.catalog import CORE_APP
from synedrix.domain.scheduling import transport
from synedrix.services.plans import firing
from synedrix.services.runtime import open_runtime
from synedrix.store import due
from tests.planning.support import refusal
from tests.plans.support import task
from tests.tenants import eventually

PLAN = {"tasks": [task("a")]}
LINES = (
    "0 9 1 * MON|0 0 9 * * *|5 4 3 2 1 * 2090/3|0 0 1 1 * */7| @weekly |@annually|@daily x|@DAILY|0 0 ? * MON|0 0 L * *"
    "|0 0 * * 7|0 0 * * 1-7|0 0 * * 2-7|0 0 * * 0-7|0 0 * * 1/2|0 0 * * 1/1"
    "|0 0 * * */3|0 0 * * MON-SUN|0 0 * * tu,Thurs"
    "|0 0 * * m|0 0 1 ja *|0 0 1 sept-DECEMBER/2 *|0 0 */10 * *|007 5/6 1 * *"
    "|0 5-3 * * *|0 0 1, * *|0 */0 * * *|-0 0 1 * *"
    "|0 0-0 1 * *|0 0  29 2 *|0 0 1 1 * 2101|0 0 1 1 * 1999-2090|0 0 1/2/3 * *|0 0 1-2-3 * *|0 0 * * 7/2|0 0 * * 7-7"
    "|@every 7d|@every 1d12h/90m|@every 100h/|@every 100h/0|@every 100h/-0s|@every 100h/-1s|@every 1h/1h|@every 500ms"
    "|@every 99h1500ms|@every  9h|@everyday 9h|@every 1w|@every|@every 9999999h|@every 0"
)


@pytest.fixture
async def rt(acme):
    async with open_runtime(acme.settings) as runtime:
        yield runtime


async def in_temporal(rt, tenant_id, schedule_id, line, paused=False):
    """As 0.1.0 made it."""
    name = f"{tenant_id}/{schedule_id}"
    fire, queue = transport.Fire(tenant_id, schedule_id), transport.queue_of(CORE_APP)
    schedule = temporal.Schedule(
        temporal.ScheduleActionStartWorkflow(transport.TIMED, fire, id=name, task_queue=queue),
        temporal.ScheduleSpec(cron_expressions=[line], time_zone_name="UTC"),
        temporal.SchedulePolicy(overlap=temporal.ScheduleOverlapPolicy.ALLOW_ALL),
        temporal.ScheduleState(paused=paused),
    )
    return await (await rt.transport.client()).create_schedule(name, schedule)


async def stored(acme, line, age=timedelta(), zone="UTC"):
    """A schedule's row, with no chore."""
    key = await acme.key("timer", "submitter")
    await acme.rows(
        "INSERT INTO runtime.schedules (tenant_id, schedule_id, key_id, submitter, cron, time_zone, goal, created_at) "
        "VALUES ($1, 'sc_old', $2, 'timer', $3, $4, $5, now() - $6::interval)",
        *(acme.id, key.key_id, line, zone, PLAN, age),
    )


async def fired_for(acme):
    rows = await acme.rows("SELECT idempotency_key FROM runtime.goals")
    return sorted(datetime.fromisoformat(row[0][-20:]) for row in rows)


async def test_a_line_means_what_it_meant_to_temporal(acme, rt):
    ours, theirs = {}, {}
    for index, line in enumerate(LINES.split("|")):
        try:
            handle = await in_temporal(rt, acme.id, f"sc_{index}", line, paused=True)
        except RPCError:
            theirs[line], after = None, datetime.now(UTC)
        else:
            info = (await handle.describe()).info
            theirs[line], after = info.next_action_times[:8], info.created_at
            await handle.delete()
        try:
            ours[line] = list(islice(read_cron(line, "UTC")[0].after(after), 8))
        except Refused:
            ours[line] = None

    assert {line: (ours[line], theirs[line]) for line in ours if ours[line] != theirs[line]} == {}


async def test_the_next_times_and_warnings_are_given_and_a_line_that_never_fires_is_refused(acme):
    made = await acme.alice.add_schedule(PLAN, cron="0 9 1 * MON")

    assert [(time.day, time.weekday(), time.hour) for time in made.next_times] == [(1, 0, 9)] * 5
    assert [warning.code for warning in made.warnings] == ["ambiguous_schedule"]
    assert await acme.alice.schedules() == [made]
    assert "never fires" in (await refusal(acme.alice.add_schedule(PLAN, cron="0 0 30 2 *"))).message


async def test_a_schedule_in_temporal_is_taken_over_with_no_time_lost_or_repeated(acme, rt):
    await stored(acme, "@every 1s")
    handle = await in_temporal(rt, acme.id, "sc_old", "@every 1s")

    async def gone():
        try:
            await handle.describe()
        except RPCError:
            return True

    async def fired_since(moment):
        return (found := await fired_for(acme)) and found[-1] > moment and found

    await eventually(lambda: fired_for(acme))
    async with acme.db.platform() as connection:
        await due.add(connection, acme.id, "keep_schedule", "sc_old")
    await eventually(gone)
    now = datetime.now(UTC)
    found = await eventually(lambda: fired_since(now))
    await acme.admin.remove_schedule("sc_old")

    assert {later - earlier for earlier, later in pairwise(found)} == {timedelta(seconds=1)}


async def test_a_time_that_temporal_repeats_when_the_clocks_go_back_fires_once(acme, rt):
    await stored(acme, "30 2 * * *", zone="Europe/Berlin")
    for time in ("2025-10-26T00:30:00Z", "2025-10-26T01:30:00Z"):
        await firing.fire(rt, acme.id, "sc_old", f"{acme.id}/sc_old-{time}")

    assert await fired_for(acme) == [datetime(2025, 10, 26, 0, 30, tzinfo=UTC)]


async def test_after_an_outage_ten_minutes_are_made_up_for_and_the_rest_is_logged(acme, rt, caplog):
    await stored(acme, "@every 5m", age=timedelta(hours=1))
    await firing.fire_due(rt, acme.id, "sc_old")
    await firing.fire_due(rt, acme.id, "sc_old")
    await acme.admin.remove_schedule("sc_old")

    # A third may have come due meanwhile.
    assert len(await fired_for(acme)) in (2, 3)
    assert caplog.text.count("was missed") == 1
