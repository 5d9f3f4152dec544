"""Messages, triggers and races, through the API."""

import asyncio

import pytest

from synedrix import Forbidden, Refused
from tests.plans.support import ref, task
from tests.processes.support import DAY_MS, ended, receive, timer, waiting
from tests.tenants import endings, eventually


async def test_a_message_wakes_the_oldest_receiver_and_a_repeat_changes_nothing(lab):
    first, second = [await lab.submit(receive("paid", key=7), output=ref("paid.result")) for _ in range(2)]
    bank = await lab.client("bank", "sender")

    receipts = [await bank.send("paid", "7", {"amount": n}, message_id="m1") for n in (80, 90)]

    assert [(receipt.repeated, receipt.taken) for receipt in receipts] == [(False, True), (True, True)]
    assert (await lab.settled(first)).output == {"payload": {"amount": 80}, "message_id": "m1", "sender": "bank"}
    assert (await lab.alice.why(second.goal_id, "paid")).summary == "it waits for the message paid 7"
    assert (await lab.alice.goal(second.goal_id)).status == "active"


async def test_early_messages_are_kept_in_order_until_they_expire(lab):
    await lab.alice.send("paid", "7", "too old", ttl_ms=0)
    for payload in ("one", "two"):
        assert not (await lab.alice.send("paid", "7", payload)).taken

    goal = await lab.run(receive("a"), receive("b", requires=["a"]))

    assert [each.result["payload"] for each in goal.tasks] == ["one", "two"]
    assert [message.payload for message in await lab.alice.messages()] == ["too old"]


async def test_a_message_of_another_tenant_or_instance_wakes_nothing(lab, host, acme):
    goal = await lab.submit(receive("paid", name="scoped"))
    next_door = await host.client("eve", "sender", business_instance_id="next-door")

    assert not (await acme.alice.send("scoped", "7")).taken
    assert not (await next_door.send("scoped", "7")).taken
    with pytest.raises(Forbidden, match="next-door"):
        await next_door.send("scoped", "7", business_instance_id=lab.instance)
    assert (await (await host.client("bank", "sender")).send("scoped", "7")).taken
    assert (await lab.settled(goal)).task("paid").result["sender"] == "bank"


async def test_a_sender_can_do_nothing_else(lab):
    bank = await lab.client("bank", "sender")
    for call in (bank.goals, bank.approvals, bank.messages, bank.console_link, lambda: lab.bob.send("paid")):
        with pytest.raises(Forbidden):
            await call()


async def test_a_message_that_breaks_the_schema_is_left_for_another_and_why_says_so(lab):
    strict = await lab.submit(receive("paid", schema={"type": "object", "required": ["amount"]}))

    assert not (await lab.alice.send("paid", "7", {"sum": 1}, message_id="odd")).taken
    assert 'the message "odd" breaks the schema' in (await lab.alice.why(strict.goal_id, "paid")).summary
    assert (await lab.run(receive("paid"))).task("paid").result["message_id"] == "odd"
    await lab.alice.send("paid", "7", {"amount": 1})
    assert endings(await lab.settled(strict)) == {"paid": "succeeded"}


async def test_a_message_past_the_limit_is_refused_with_its_place(lab):
    with pytest.raises(Refused) as refusal:
        await lab.alice.send("paid", "7", "x" * (1024 * 1024))

    assert [(problem.code, problem.path) for problem in refusal.value.errors] == [("limit_exceeded", "payload")]
    assert await lab.alice.messages() == []


async def test_a_wait_that_times_out_or_loses_its_race_leaves_the_message(lab):
    late = await lab.run(receive("paid", timeout_ms=50))
    raced = await lab.run(receive("paid", race="r", timeout_ms=60 * DAY_MS), timer("late", 0.05, race="r"))

    assert endings(late) == {"paid": "failed:timeout"}
    assert (raced.status, endings(raced)) == ("completed", {"paid": "skipped:race_lost", "late": "succeeded"})
    assert not (await lab.alice.send("paid", "7")).taken
    assert await lab.rows("SELECT FROM runtime.receivers WHERE business_instance_id = $1", lab.instance) == []


async def test_messages_sent_twice_at_once_wake_each_receiver_once(lab):
    each = {"items": list(range(30)), "max_items": 30}
    sends = [lab.alice.send("paid", "7", n, message_id=str(n)) for n in range(60) for _ in range(2)]

    first, second, *_ = await asyncio.gather(*(lab.run(receive("paid", for_each=each)) for _ in range(2)), *sends)

    assert sorted(result["payload"] for goal in (first, second) for result in goal.tasks[0].result) == list(range(60))


async def test_a_receiver_keeps_its_place_through_a_replan(lab):
    first, second = [await lab.submit(receive("paid")) for _ in range(2)]
    await lab.replan(first, receive("paid"), task("more", requires=["paid"]))

    await lab.alice.send("paid", "7")

    assert (await lab.settled(first)).status == "completed"
    assert (await waiting(lab, second, "paid")).status == "active"


async def test_a_trigger_starts_one_goal_for_each_message(lab):
    plan = {"tasks": [task("a", input_payload={"id": ref("goal.input.id"), "by": ref("goal.message.sender")})]}
    made = await lab.alice.add_trigger(
        "ordered", plan | {"output": [ref("a.result"), ref("goal.input.shop")]}, input={"shop": "ours"}
    )
    shop = await lab.client("shop", "sender")

    for _ in range(2):
        await shop.send("ordered", payload={"id": 5, "shop": "theirs"}, message_id="m1")
    await shop.send("ordered", payload={}, message_id="m2")

    [summary], [trigger] = (await lab.alice.goals()).items, await lab.alice.triggers()
    assert (await ended(lab, summary.goal_id)).output == [{"id": 5, "by": "shop"}, "ours"]
    assert (trigger.last_goal_id, trigger.refused) == (summary.goal_id, 1)
    assert trigger.last_error.startswith("m2: ") and "goal.input.id" in trigger.last_error
    await lab.alice.remove_trigger(made.trigger_id)
    await shop.send("ordered", payload={"id": 6})
    assert len((await lab.alice.goals()).items) == 1


async def test_a_trigger_with_a_wrong_plan_is_refused(lab):
    with pytest.raises(Refused, match="no executor offers"):
        await lab.alice.add_trigger("ordered", {"tasks": [task("a", "nothing")]})


async def test_a_sender_cannot_approve_the_goal_that_its_message_started_nor_its_undoing(lab):
    paying = task("a", "pay", compensation={"required_capability": "pay"})
    await lab.alice.add_trigger("ordered", {"tasks": [paying, task("b", "core.fail", requires=["a"])]})
    await lab.admin.send("ordered")

    for name in ("a", "undo-a"):
        [request] = await eventually(lab.bob.approvals)
        with pytest.raises(Forbidden, match="sent the message"):
            await lab.admin.approve(request.approval_id)
        assert (request.task_id, (await lab.bob.approve(request.approval_id)).status) == (name, "approved")


async def test_a_key_of_the_wrong_kind_is_one_problem_with_its_place(lab):
    with pytest.raises(Refused, match="or a whole number") as refusal:
        await lab.alice.send("paid", "")

    assert [problem.path for problem in refusal.value.errors] == ["key"]
