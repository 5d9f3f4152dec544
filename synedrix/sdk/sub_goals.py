"""The executor behind `core.goal`, every recipe and every group. It holds no worker while its sub-goal runs."""

from typing import Any

from synedrix.domain.scheduling.work import Report
from synedrix.domain.statuses import GRAPH_ENDINGS
from synedrix.sdk.answers import Concluded, Partial, TaskError, Wait
from synedrix.sdk.context import Context, host_of

# The sub-goal's end cuts the wait short. This is only in case that news is lost.
_LOOK_AGAIN_SECONDS = 86400
_ACTED = ", after it had acted. Look at what it did, and replan this task as tasks that do only the rest"


async def run_sub_goal(ctx: Context, recipe: str, version: str | None, input: dict[str, Any]) -> Any:
    return _follow(ctx, *await host_of(ctx).ask("sub_goal.begin", recipe=recipe, version=version, input=input))


async def run_group(ctx: Context) -> Any:
    """The control plane has the group's tasks and its input."""
    return _follow(ctx, *await host_of(ctx).ask("sub_goal.begin"))


async def undo_sub_goal(ctx: Context, call_key: str, unless_completed: bool = False) -> Any:
    """Undoes a sub-goal of the goal that is being undone. `happened` says that it was left, as it had completed."""
    goal_id, status, output = await host_of(ctx).ask(
        "sub_goal.undo", call_key=call_key, unless_completed=unless_completed
    )
    if goal_id:
        _follow(ctx, goal_id, status, output)
    happened = not goal_id and status.endswith("completed")
    return {"happened": happened, "result": output if happened else None}


def _follow(ctx: Context, goal_id: str, status: str, output: Any) -> Any:
    ctx._notes["sub_goal_id"] = goal_id
    if status not in GRAPH_ENDINGS:
        raise Wait(seconds=_LOOK_AGAIN_SECONDS)
    if status == "completed":
        return output
    # Only one that had acted is found again after it was cancelled.
    cure = _ACTED if status == "cancelled" and ctx.wait_token is None else ""
    ended = TaskError(f"sub_goal_{status}", f"the sub-goal {goal_id} ended as {status}{cure}")
    if status == "partially_completed":
        return Partial(output, [ended])
    if status == "blocked":
        errors = [{"code": ended.code, "message": ended.message, "retryable": False}]
        raise Concluded(Report(status="blocked", errors=errors))
    raise ended
