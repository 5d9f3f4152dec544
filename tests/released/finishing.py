"""Bringing the frozen goals to their ends, as their people would. The release did the same, for comparison."""

import json

from tests.released.installation import until

ENDINGS = {"completed", "partially_completed", "failed", "blocked", "cancelled"}
# Nobody answers these: one request has expired, and the other's goal is being cancelled.
LEFT_ALONE = {"approval_expiring", "cancelling/child"}


async def finish(site, goals):
    """How each goal ended, by name. `goals` has each one's `goal_id` and `reader`."""
    site.work()
    alice, asked = site.client("alice"), set()
    await alice.resume(goals["paused"]["goal_id"])
    failed = goals["failed_then_replanned"]["goal_id"]
    await alice.replan(failed, await alice.plan(failed), trigger="recoverable_failure", reason="It is mended")
    endings = {}

    async def all_ended():
        for name, known in goals.items():
            if name in endings or name == "far_timer":
                continue
            goal = await site.client(known["reader"]).goal(known["goal_id"])
            if goal.status in ENDINGS:
                endings[name] = await _ending(site, known)
            for request in () if name in LEFT_ALONE else goal.approvals:
                if request.status == "pending" and request.approval_id not in asked:
                    asked.add(request.approval_id)
                    await _answer(site, name, request)
        return len(endings) == len(goals) - 1

    try:
        await until(all_ended)
    except TimeoutError:
        raise AssertionError(f"these did not end: {sorted(goals.keys() - endings.keys() - {'far_timer'})}") from None
    far = goals["far_timer"]
    endings["far_timer"] = {"before_cancelling": await _ending(site, far)}
    await alice.cancel(far["goal_id"])
    await alice.wait(far["goal_id"])
    endings["far_timer"] |= await _ending(site, far)
    return endings


async def _answer(site, name, request):
    if request.kind == "outcome_unknown":
        await site.client("bob").resolve(request.approval_id, happened=True, result="found on the statement")
    else:
        reviewer = {"quorum": "carol", "other_tenant": "zoe"}.get(name, "bob")
        await site.client(reviewer).approve(request.approval_id)


async def _ending(site, known):
    view = json.loads(await site.get(known["reader"], f"/v1/goals/{known['goal_id']}"))
    return {
        "status": view["graph"]["status"],
        "graph_version": view["graph"]["graph_version"],
        "graph_hash": view["graph"]["graph_hash"],
        "output": view["output"],
        "tasks": {
            task["task_id"]: [task["status"], task["reason"] and task["reason"]["code"], task["result"]]
            for task in view["tasks"]
        },
        "approvals": [[each["status"], [vote["principal"] for vote in each["votes"]]] for each in view["approvals"]],
    }
