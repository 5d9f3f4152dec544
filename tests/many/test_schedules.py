"""Overlap, pauses and past times: the rules on the pure core, and then the races on the real servers."""

import asyncio
from datetime import UTC, datetime, timedelta
from itertools import pairwise

import pytest

from synedrix import Forbidden, Refused
from synedrix.domain.plans.schedule_runs import Agenda
from synedrix.domain.plans.schedules import Backfill, Schedule, past_times
from synedrix.services.plans import firing
from tests.plans.support import ref, task
from tests.processes.support import receive
from tests.tenants import eventually

NOON, MINUTE, DAY = datetime(2026, 1, 1, 12, tzinfo=UTC), timedelta(minutes=1), timedelta(days=1)
NEVER, SLOW = "0 0 1 1 * 2099", {"tasks": [receive("paid")]}


def agenda(**fields):
    blank = dict.fromkeys(("business_instance_id", "last_fired_at", "last_goal_id", "last_error"))
    about = dict.fromkeys(("schedule_id", "key_id", "submitter"), "x") | {"cron": "@every 1m", "time_zone": "UTC"}
    return Agenda(Schedule(**blank, **about, goal={}, created_at=NOON, **fields), NOON, NOON, {})


def at(book, minute):
    """A turn at this minute: the goals to cancel, and the minutes whose goals it starts."""
    book.now = NOON + minute * MINUTE
    book.see_times(leeway=timedelta(seconds=2))
    to_cancel, to_start = book.take_turn()
    for run in to_start:
        book.record(run, f"g{run.scheduled_for.minute}", None)
    return to_cancel, [run.scheduled_for.minute for run in to_start]


def not_run(book):
    return [(run.scheduled_for.minute, run.until and run.until.minute, run.state) for run in book.schedule.not_run]


@pytest.mark.parametrize(
    ("overlap", "while_open", "once_ended", "passed_over"),
    [
        ("allow", ([], [2, 3]), [], []),
        ("skip", ([], []), [], [(3, None, "skipped"), (2, None, "skipped")]),
        ("queue", ([], []), [2], []),
        ("cancel_previous", (["g1"], []), [3], [(2, None, "skipped")]),
    ],
)
def test_what_two_times_do_while_a_goal_is_open(overlap, while_open, once_ended, passed_over):
    book = agenda(overlap=overlap)
    assert (at(book, 1), at(book, 3)) == (([], [1]), while_open)
    del book.runs[NOON + MINUTE]
    assert (at(book, 3), not_run(book)) == (([], once_ended), passed_over)


def test_a_run_whose_submitter_died_is_submitted_again_and_keeps_the_next_out():
    book = agenda(overlap="skip")
    book.admit(NOON, "now")
    book.take_turn()
    assert (at(book, 1), not_run(book)) == (([], [0]), [(1, None, "skipped")])


@pytest.mark.parametrize(("catch_up_ms", "started", "missed_until"), [(150_000, [8, 9, 10], 7), (0, [10], 9)])
def test_times_older_than_the_catch_up_are_missed_and_shown(catch_up_ms, started, missed_until):
    book = agenda(catch_up_ms=catch_up_ms)
    assert (at(book, 10), not_run(book)) == (([], started), [(1, missed_until, "missed")])


def test_the_times_of_a_pause_are_skipped_and_shown():
    book = agenda()
    book.set_paused(True)
    assert at(book, 3) == ([], [])
    book.set_paused(False)
    assert (at(book, 4), not_run(book)) == (([], [4]), [(1, 3, "skipped")])


@pytest.mark.parametrize(
    ("start", "end", "said"),
    [
        (NOON - DAY, None, "more than 1,000 times"),
        (NOON, NOON + MINUTE, "future"),
        (NOON, NOON - MINUTE, "not after the end"),
        (datetime.min.replace(tzinfo=UTC), None, "from 1970"),
        (NOON - MINUTE / 2, NOON - MINUTE / 3, "no time in this span"),
    ],
)
def test_a_span_of_past_times_is_bounded(start, end, said):
    with pytest.raises(Refused, match=said):
        past_times(agenda().schedule, Backfill(start=start, end=end), NOON)


async def spans(lab):
    """When each goal was open, oldest first."""
    views = [await lab.alice.goal(each.goal_id) for each in reversed((await lab.alice.goals()).items)]
    return [(view.created_at, view.graph.completed_at) for view in views]


async def test_with_skip_two_goals_are_never_open_whoever_fires_at_once(lab, rt):
    name = (await lab.alice.add_schedule(SLOW, cron="@every 1s", overlap="skip")).schedule_id
    for _ in range(3):
        by_hand = [lab.alice.run_schedule(name) for _ in range(4)]
        answers = await asyncio.gather(*by_hand, *(firing.fire_due(rt, lab.id, name) for _ in range(4)))
        assert sum(run.state == "skipped" for run in answers[:4]) >= 3
        assert len((await lab.alice.goals(status="active")).items) <= 1
        await lab.alice.send("paid", "7")
    schedule = await lab.alice.pause_schedule(name)
    await lab.alice.remove_schedule(name)

    found = await spans(lab)
    assert len(found) >= 2 and all(earlier[1] and earlier[1] <= later[0] for earlier, later in pairwise(found))
    assert schedule.not_run_total == len(schedule.not_run) >= 9
    assert all(run.reason.endswith("had not ended") for run in schedule.not_run)


async def test_a_run_cancels_the_one_before_it_even_while_the_schedule_is_paused(lab):
    name = (await lab.alice.add_schedule(SLOW, cron=NEVER, overlap="cancel_previous")).schedule_id
    assert (await lab.alice.pause_schedule(name)).paused
    first, second = await lab.alice.run_schedule(name), await lab.alice.run_schedule(name)

    schedule = await lab.alice.resume_schedule(name)
    latest = [(run.goal_id, run.status) for run in schedule.latest_goals]
    assert (schedule.paused, latest) == (False, [(second.goal_id, "active"), (first.goal_id, "cancelled")])
    narrow = await lab.client("narrow", "submitter", capabilities=["mail"])
    name = (await lab.alice.add_schedule({"tasks": [task("a", "pay")]}, cron=NEVER)).schedule_id
    with pytest.raises(Refused, match="may not use"):
        await narrow.run_schedule(name)


async def test_a_run_is_not_made_without_the_input_that_was_asked_for(lab):
    name = (await lab.alice.add_schedule(SLOW, cron=NEVER)).schedule_id

    with pytest.raises(Refused, match='unknown field "input"'):
        await lab.alice._api.send("POST", f"/v1/schedules/{name}/run", {"input": {"day": 1}})
    assert not (await lab.alice.schedule(name)).latest_goals


async def test_past_times_run_one_after_another_and_once_each(lab):
    async def done():
        return len((await lab.alice.goals(status="completed")).items) == 3

    plan = {"tasks": [task("day", "work", input_payload={"of": ref("goal.scheduled_for")})]}
    name = (await lab.alice.add_schedule(plan, cron="0 12 1-3 1 *", overlap="skip")).schedule_id
    start = NOON.replace(year=2020)
    days = [start + n * DAY for n in range(3)]
    assert (await lab.alice.backfill_schedule(name, start, days[1])).queued == days[:2]
    more = await lab.alice.backfill_schedule(name, start, days[2])
    assert (more.existing, more.queued) == (days[:2], days[2:])
    await eventually(done)

    assert (await lab.alice.backfill_schedule(name, start, days[2])).existing == days
    assert lab.inputs("day") == [{"of": f"2020-01-0{day}T12:00:00Z"} for day in (1, 2, 3)]
    assert all(earlier[1] <= later[0] for earlier, later in pairwise(await spans(lab)))


async def test_whoever_asks_for_a_run_cannot_approve_it(lab):
    name = (await lab.alice.add_schedule({"tasks": [task("a", approval_mode="hitl")]}, cron=NEVER)).schedule_id
    carol = await lab.client("carol", "submitter", "approver")
    run = await carol.run_schedule(name)
    [request] = (await carol.wait(run.goal_id)).approvals

    with pytest.raises(Forbidden):
        await carol.approve(request.approval_id)
    assert (run.asked_by, (await lab.bob.approve(request.approval_id)).status) == ("carol", "approved")
