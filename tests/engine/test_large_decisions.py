"""A goal that is decided in several transactions."""

from tests.plans.support import ref, task


async def test_a_goal_with_a_large_input_for_many_tasks_and_items_runs_to_its_end(acme):
    @acme.app.function("measure")
    async def measure(text: str) -> int:
        return len(text)

    await acme.serve()
    large = {"text": ref("goal.input.text")}
    tasks = [task(f"t{n}", "measure", input_payload=large) for n in range(4)]
    tasks.append(task("each", "measure", input_payload=large, for_each={"items": [0, 1, 2, 3], "max_items": 4}))
    output = [ref("t3.result"), ref("each.result")]
    goal = await acme.alice.run({"input": {"text": "a" * 1_100_000}, "tasks": tasks, "output": output})

    assert (goal.status, goal.output) == ("completed", [1_100_000, [1_100_000] * 4])
    assert (await acme.admin.verify_audit(goal.goal_id)).problems == []
