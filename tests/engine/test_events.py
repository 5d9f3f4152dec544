import asyncio
from collections import Counter
from decimal import Decimal

from synedrix import Block, Escalate, Partial, TaskError
from tests.engine.lab import of_type, raising
from tests.plans.support import task
from tests.tenants import endings, eventually


async def test_an_apps_event_is_stamped_with_its_goals_tenant_and_lineage(lab):
    lab.scripts["bill"] = lambda ctx: ctx.emit("invoice.paid", {"amount": Decimal("1.10")})

    goal = await lab.run(task("bill", "mail"))

    [event] = of_type(await lab.events(goal), "invoice.paid")
    assert (event.tenant_id, event.correlation_id, event.domain) == (lab.id, goal.correlation_id, "shop")
    assert (event.entity_id, event.source_id, str(event.payload["amount"])) == ("bill", "mail", "1.10")


async def test_an_app_cannot_emit_a_reserved_or_misnamed_event_or_choose_its_tenant(lab):
    reserved = ("os.outcome", "workflow", "policy", "approval", "agent", "memory", "goal", "task")
    tried = {f"{prefix}.forged": ({}, "reserved") for prefix in reserved} | {
        "invoice.create": ({}, "past tense"),
        "Created": ({}, "dotted"),
        "invoice.moved": ({"tenant_id": "someone-else"}, "tenant"),
    }
    lab.scripts |= dict.fromkeys(tried, lambda ctx: ctx.emit(ctx.task_id, tried[ctx.task_id][0]))

    goal = await lab.run(*(task(name, "work.inline") for name in tried))

    for name, (_, cause) in tried.items():
        assert cause in goal.task(name).reason.message
    assert tried.keys().isdisjoint(event.event_type for event in await lab.events(goal))


async def test_each_outcome_has_one_event_named_for_its_status_and_a_cause_that_leads_back_to_the_goal(lab):
    lab.hook = lambda _: Block("no")
    lab.scripts |= {
        "partial": lambda _: Partial({}),
        "failure": raising(TaskError("no", "no")),
        "escalated": raising(Escalate("help")),
        "timeout": lambda _: asyncio.Event().wait(),
        "skipped": lambda _: asyncio.Event().wait(),
    }
    tasks = [task(name, "work", requires=["success"]) for name in ("partial", "failure", "escalated")]
    tasks += [task("success"), task("blocked", "mail"), task("timeout", "work", timeout_ms=10)]
    goal = await lab.submit(*tasks, task("skipped", "work"))
    await eventually(lambda: lab.called("skipped"))
    await lab.until(goal, lambda goal: sum(bool(execution.outcome_id) for execution in goal.executions) == 6)
    goal = await lab.settled(await lab.replan(goal, *tasks))

    events, outcomes = await lab.events(goal), await lab.alice.outcomes(goal.goal_id)

    announced = [event for event in events if event.event_type.startswith("os.outcome.")]
    assert Counter(event.entity_id for event in announced) == Counter(outcome.outcome_id for outcome in outcomes)
    status_of = {outcome.outcome_id: outcome.status for outcome in outcomes}
    assert {(status_of[event.entity_id], event.event_type.removeprefix("os.outcome.")) for event in announced} == {
        ("success", "succeeded"),
        ("partial", "partially_succeeded"),
        ("failure", "failed"),
        ("blocked", "blocked"),
        ("escalated", "escalated"),
        ("timeout", "timed_out"),
        ("skipped", "skipped"),
    }
    known = {goal.goal_id}
    for event in events:
        assert event.causation_id in known
        known.add(event.event_id)
    assert {record.causation_id for record in (*outcomes, *goal.executions)} <= known
    assert {record.correlation_id for record in (*events, *outcomes, *goal.executions)} == {goal.correlation_id}


async def test_an_effects_causes_pass_through_its_approval_and_the_task_before_it(lab):
    goal = await lab.approve(await lab.run(task("check", "work"), task("pay", "pay", requires=["check"])))
    assert endings(goal)["pay"] == "succeeded"

    events = {event.event_id: event for event in await lab.events(goal)}
    cause, trail = (await lab.alice.outcomes(goal.goal_id))[-1].causation_id, []
    while cause != goal.goal_id:
        trail.append(events[cause].event_type)
        cause = events[cause].causation_id

    landmarks = ["task.effect_intended", "approval.approved", "os.outcome.succeeded", "goal.submitted"]
    assert [name for name in trail if name in landmarks] == landmarks
