"""Loops and groups, through the API."""

from synedrix import TaskError
from tests.plans.support import ref, task
from tests.processes.support import ended, receive, until
from tests.tenants import endings, eventually

PAGES = {None: "b", "b": "c", "c": None}


def pager(max_times, capability="mail"):
    cursor = {"cursor": ref("page.result.next", default=None), "round": ref("item")}
    return task("page", capability, input_payload=cursor, repeat=until("page.result.next", None, max_times))


def turn_pages(lab):
    lab.scripts["page"] = lambda ctx: {"next": PAGES[lab.inputs("page")[-1]["cursor"]]}


async def test_each_round_reads_the_one_before_and_has_its_own_key(lab):
    turn_pages(lab)

    goal = await lab.run(pager(5), output=ref("page.items"))

    assert lab.inputs("page") == [{"cursor": cursor, "round": n} for n, cursor in enumerate(PAGES)]
    assert len({call.ctx.idempotency_key for call in lab.called("page")}) == len(await lab.effects(goal)) == 3
    assert goal.task("page").result == {"next": None}
    assert [item.model_dump() for item in goal.task("page").items] == goal.output
    assert [(item["item"], item["result"]["next"]) for item in goal.output] == list(enumerate(PAGES.values()))


async def test_a_loop_that_runs_out_says_so_and_a_replan_goes_on_from_its_last_round(lab):
    turn_pages(lab)
    goal = await lab.run(pager(2))
    assert endings(goal) == {"page": "failed:repeat_exhausted"}

    await lab.replan(goal, pager(3))

    assert (await lab.settled(goal)).status == "completed"
    assert [input["cursor"] for input in lab.inputs("page")] == list(PAGES)


async def test_a_group_in_a_loop_and_in_a_list_runs_as_sub_goals(lab):
    inner = {"tasks": [task("echo", "work", input_payload={"n": ref("goal.input.n")})], "output": ref("echo.result")}
    goal = await lab.run(
        {"task_id": "loop", **inner, "input_payload": {"n": ref("item")}, "repeat": until("loop.result.n", 2, 5)},
        {
            "task_id": "list",
            **inner,
            "input_payload": {"n": ref("item")},
            "for_each": {"items": [7, 8], "max_items": 2},
        },
        labels={"team": "sales"},
    )

    assert [each.result for each in goal.tasks] == [{"n": 2}, [{"n": 7}, {"n": 8}]]
    below = [await lab.alice.goal(summary.goal_id) for summary in (await lab.alice.goals()).items[:-1]]
    assert [(each.parent.goal_id, each.labels) for each in below] == [(goal.goal_id, {"team": "sales"})] * 5


async def test_a_groups_timeout_cancels_its_sub_goal(lab):
    goal = await lab.run({"task_id": "group", "tasks": [receive("paid")], "timeout_ms": 1000})

    assert endings(goal) == {"group": "failed:timeout"}
    assert (await ended(lab, goal.task("group").sub_goal_id)).status == "cancelled"


async def test_a_group_that_a_replan_changes_gets_a_new_sub_goal(lab):
    @lab.script
    def broken(ctx):
        raise TaskError("no", "no")

    goal = await lab.run({"task_id": "group", "tasks": [task("broken", "work")]})
    await lab.replan(goal, {"task_id": "group", "tasks": [task("mended", "work")]})

    assert (goal.status, (await lab.settled(goal)).status) == ("failed", "completed")


async def test_a_rejected_call_that_a_replan_moves_into_a_group_is_asked_for_again(lab):
    goal = await lab.run(task("a", approval_mode="hitl"))
    await lab.bob.reject(goal.approvals[0].approval_id)
    await lab.settled(goal)

    await lab.replan(goal, {"task_id": "g", "tasks": [task("a")]}, trigger="reviewer_request")

    [request] = await eventually(lab.bob.approvals)
    assert (request.task_id, request.goal_id != goal.goal_id) == ("a", True)
