"""`run_plan` sends messages, skips time and follows sub-goals."""

from datetime import timedelta

import pytest

from synedrix import App, Conflict, Context, Forbidden, Refused, TaskError
from synedrix.domain.plans.recipes import Recipe
from synedrix.testing import Answer, Cancel, Compensate, Decide, Resolve, ScriptedModel, Send, Skip, ToolCall
from tests.plans.support import ref, task
from tests.processes.support import DAY_MS, form, receive, timer, undoable, until
from tests.tenants import endings

DAY = timedelta(days=1)


@pytest.fixture
def calls():
    return []


@pytest.fixture
def app(calls):
    app = App("shop")

    @app.tool("mail", side_effect_class="low", idempotent=False)
    async def mail(ctx: Context, name: object = None, of: dict | None = None) -> dict:
        calls.append(("undo", of["name"]) if of else name)
        if name == "crash":
            raise OSError
        return {"name": name}

    return app


@pytest.fixture
def run(app, run_plan):
    return lambda *tasks, **arguments: run_plan({"tasks": list(tasks)}, apps=[app], **arguments)


def group(task_id, *tasks, **fields):
    return {"task_id": task_id, "tasks": list(tasks), **fields}


def times(goal, event_type):
    """In whole minutes, since real time passes until the first skip."""
    ages = [event.timestamp - goal.created_at for event in goal.events if event.event_type == event_type]
    return [age - age % timedelta(minutes=1) for age in ages]


@pytest.mark.parametrize(("days", "winner"), [(13, "paid"), (14, "late")])
async def test_a_message_races_two_weeks(run, days, winner):
    steps = [Skip(days * DAY), Send("paid", 7, {"sum": 5})]

    goal = await run(receive("paid", race="r"), timer("late", 14 * 86400, race="r"), then=steps)

    assert [each.task_id for each in goal.tasks if each.status == "succeeded"] == [winner]
    assert goal.unused == [steps[winner == "late"]]


async def test_a_goal_that_is_left_waiting_comes_back_and_says_why(run):
    goal = await run(group("g", receive("paid")), task("next", requires=["g"]))

    assert (goal.status, list(goal.why)) == ("active", ["g", "next"])
    assert goal.sub_goals["g"].why["paid"].summary == "it waits for the message paid 7"


async def test_time_passes_from_one_due_time_to_the_next(run):
    follow_up = {"roles": ["finance"], "remind_every_ms": 2 * DAY_MS}
    retried = task("flaky", "core.fail", retry={"max_attempts": 3, "backoff_ms": DAY_MS, "max_backoff_ms": DAY_MS})
    loop = task("loop", repeat=until("item", 9, 10, every_ms=DAY_MS))

    goal = await run(form("rate", approval=follow_up, timeout_ms=5 * DAY_MS), retried, loop, then=[Skip(6 * DAY)])

    assert times(goal, "task.round_started") == [n * DAY for n in range(7)]
    assert times(goal, "approval.reminded") == [2 * DAY, 4 * DAY]
    assert times(goal, "task.failed") == [2 * DAY, 5 * DAY]
    assert endings(goal) == {"rate": "failed:timeout", "flaky": "failed:executor_error", "loop": "running"}


async def test_with_retry_a_wait_that_timed_out_begins_again(run):
    patient = receive("paid", timeout_ms=DAY_MS, retry={"max_attempts": 2})

    goal = await run(patient, then=[Skip(1.5 * DAY), Send("paid", "7")])

    assert [each.status for each in goal.executions] == ["timed_out", "completed"]


async def test_a_deputy_decides_only_after_the_escalation(run):
    rate = form("rate", approval={"roles": ["finance"], "escalate": [{"after_ms": DAY_MS, "roles": ["cfo"]}]})
    deputy = Decide("rate", Answer({"vat": 7}), roles=["cfo"])

    with pytest.raises(Forbidden, match="needs the role finance"):
        await run(rate, then=[deputy])
    goal = await run(rate, then=[Skip(DAY), deputy, deputy])

    assert (goal.task("rate").result["answer"], goal.unused) == ({"vat": 7}, [deputy])


async def test_decisions_reach_groups_and_are_held_to_the_forms_schema(run):
    asked = group("g", form("rate"), output=ref("rate.result.answer"))

    assert (await run(asked, decisions={"rate": Answer({"vat": 19})})).task("g").result == {"vat": 19}
    with pytest.raises(Refused, match=r"answer\.vat"):
        await run(asked, decisions={"rate": Answer({"vat": "high"})})
    with pytest.raises(Conflict, match="is a form"):
        await run(asked, decisions={"rate": "approve"})
    with pytest.raises(ValueError, match='Did you mean "rate"'):
        await run(asked, decisions={"rates": Answer({})})


async def test_a_quorum_is_met_and_a_policy_binds(run, calls):
    rule = {"rule_id": "two", "capability": "mail", "decision": "require_approval", "approval": {"quorum": 2}}
    policies = [{"policy_id": "p", "rules": [rule]}]

    one = await run(undoable("a"), policies=policies, then=[Decide("a", "approve", roles=["approver"])])
    assert (one.status, calls) == ("suspended", [])
    both = await run(undoable("a"), policies=policies, decisions={"a": "approve"})
    assert (both.status, len(both.approvals[0].votes), calls) == ("completed", 2, ["a"])


@pytest.mark.parametrize(("ttl_ms", "status"), [(None, "completed"), (DAY_MS, "active")])
async def test_an_early_message_is_kept_until_it_expires(run, ttl_ms, status):
    steps = [Send("paid", "7", ttl_ms=ttl_ms), Skip(2 * DAY)]

    goal = await run(timer("first", 2 * 86400), receive("paid", requires=["first"]), then=steps)

    assert (goal.status, goal.unused) == (status, steps[:1] if ttl_ms else [])


async def test_a_message_wakes_the_oldest_task_that_it_fits_once(run):
    strict = receive("strict", schema={"type": "object", "required": ["sum"]})
    steps = [Send("paid", "7", message_id="m"), Send("paid", "7", message_id="m", ttl_ms=1), Send("piad", "7")]

    goal = await run(strict, receive("older"), receive("newer"), then=steps)

    assert (list(goal.why), goal.unused) == (["strict", "newer"], steps[1:])
    assert "breaks the schema" in goal.why["strict"].summary


async def test_a_cancellation_undoes_groups_rounds_and_tasks_in_reverse(run, calls):
    loop = undoable("loop", input_payload={"name": ref("item")}, repeat=until("item", 1, 5), requires=["first"])
    open_group = group("g", undoable("inner"), receive("paid", requires=["inner"]), requires=["loop"])

    goal = await run(undoable("first"), loop, open_group, then=[Cancel(), Cancel("again")])

    assert [name for _, name in calls[4:]] == ["inner", 1, 0, "first"]
    assert list(endings(goal.undoing)) == ["undo-g", "undo-loop-1", "undo-loop-0", "undo-first"]
    assert (goal.status, goal.undoing.status, goal.unused) == ("cancelled", "completed", [Cancel("again")])
    assert goal.sub_goals["g"].undoing.task("undo-inner").input == {"of": {"name": "inner"}}


async def test_a_groups_timeout_cancels_and_undoes_its_sub_goal(run, calls):
    slow = group("g", undoable("inner"), receive("paid", requires=["inner"]), timeout_ms=3 * DAY_MS)

    goal = await run(slow, then=[Skip(3 * DAY)])

    assert (endings(goal), goal.sub_goals["g"].status) == ({"g": "failed:timeout"}, "cancelled")
    assert (goal.undoing.status, calls) == ("completed", ["inner", ("undo", "inner")])


async def test_an_unknown_effect_is_put_to_a_person_before_it_is_undone(run, calls):
    goal = await run(undoable("crash"), decisions={"settle-crash": Resolve(True, {"name": "found"})}, then=[Cancel()])

    assert (goal.undoing.status, calls) == ("completed", ["crash", ("undo", "found")])


async def test_a_completed_goal_is_undone_by_hand(run, calls):
    goal = await run(undoable("a"), then=[Compensate()])

    assert (goal.status, goal.undoing.compensates, calls) == ("completed", goal.goal_id, ["a", ("undo", "a")])


async def test_a_recipe_that_is_a_process_is_undone_from_within(run, app, calls):
    app.recipe("greet", {"tasks": [undoable("inner")]})

    goal = await run(task("a", "greet"), task("last", "core.fail", requires=["a"]))

    assert (endings(goal.undoing), calls) == ({"undo-a": "succeeded"}, ["inner", ("undo", "inner")])


async def test_a_shared_sub_goal_runs_once_and_is_not_undone(run, app, calls):
    app._add_recipe(
        "greet", Recipe(plan={"tasks": [undoable("inner")]}, idempotency_strategy="input_hash"), {}, None, ""
    )

    goal = await run(task("a", "greet"), task("b", "greet"), task("last", "core.fail", requires=["a", "b"]))

    assert goal.task("a").sub_goal_id == goal.task("b").sub_goal_id
    assert (goal.undoing.status, calls) == ("completed", ["inner"])


async def test_a_stub_reaches_a_compensation_and_its_failure_shows(run):
    undone = undoable("a", undo={"required_capability": "bank.refund"})

    goal = await run(undone, stubs={"bank.refund": TaskError("down", "down")}, then=[Compensate()])

    assert endings(goal.undoing) == {"undo-a": "failed:executor_error"}


async def test_a_step_that_is_none_is_refused(run):
    with pytest.raises(ValueError, match=r"then\[0\] must be"):
        await run(task("a"), then=[DAY])
    with pytest.raises(ValueError, match="not negative"):
        Skip(-DAY)


async def test_a_message_that_is_sent_after_a_skip_lasts_from_then(run):
    steps = [Skip(20 * DAY), Send("paid", "7", ttl_ms=2 * DAY_MS), Skip(DAY)]

    goal = await run(timer("first", 21 * 86400), receive("paid", requires=["first"]), then=steps)

    assert goal.status == "completed"


@pytest.mark.parametrize("then", [None, []])
async def test_a_short_pause_needs_no_skip_and_a_long_one_is_not_waited_for(run, then):
    flaky = task("flaky", "core.fail", retry={"max_attempts": 2, "backoff_ms": 200})

    goal = await run(flaky, timer("later", 86400), then=then)

    assert endings(goal) == {"flaky": "failed:executor_error", "later": "running"}


async def test_a_decision_that_is_a_function_reaches_a_group(run):
    async def double(reviewer, request):
        await reviewer.answer(request.approval_id, {"vat": 2 * 7})

    goal = await run(group("g", form("rate"), output=ref("rate.result.answer")), then=[Decide("rate", double)])

    assert goal.task("g").result == {"vat": 14}


async def test_an_agent_waits_for_a_person_and_goes_on_from_its_checkpoint(run_plan):
    app, paid = App("desk"), []

    @app.tool("payments.refund", side_effect_class="irreversible", idempotent=True)
    def refund(amount: int) -> str:
        paid.append(amount)
        return "RF-1"

    model = ScriptedModel([ToolCall("payments.refund", amount=5), ToolCall("payments.refund", amount=6), "Refunded."])
    app.agent("desk.answer", agent_id="desk-agt-001", model=model, tools=[refund], decision_scope="execute")
    steps = [Decide("a", "approve"), Decide("a", "reject")]

    goal = await run_plan({"tasks": [task("a", "desk.answer")]}, apps=[app], then=steps)

    assert (goal.task("a").result, paid, len(model.requests)) == ("Refunded.", [5], 3)
    assert "RF-1" in model.requests[-1][-3].text
