"""The executor behind `core.goal` and every recipe. It holds no worker while its sub-goal runs."""

from typing import Any

from synedrix.domain.errors import Refused
from synedrix.domain.statuses import GRAPH_ENDINGS
from synedrix.domain.work import Report
from synedrix.executors.answers import Concluded, Partial, TaskError, Wait
from synedrix.executors.context import Context, Revoked

# The sub-goal's end cuts the wait short. This is only in case that news is lost.
_LOOK_AGAIN_SECONDS = 86400


async def run_sub_goal(ctx: Context, recipe: str, version: str | None, input: dict[str, Any]) -> Any:
    # Here, because `validate` and a tenant's own worker load this module, and have no store.
    from synedrix.executors.runner import persist
    from synedrix.services import sub_goals
    from synedrix.services.work import StoreControl
    from synedrix.store.state import LeaseLost

    seat, request = ctx._seat, {"recipe": recipe, "version": version, "input": input}
    assert seat and isinstance(seat.control, StoreControl)
    control = seat.control
    try:
        goal_id, status, output = await persist(lambda: sub_goals.begin(control, seat.held.lease, seat.work, request))
    except Refused as refusal:
        raise TaskError("sub_goal_refused", str(refusal)) from None
    except LeaseLost:
        raise Revoked from None
    ctx._notes["sub_goal_id"] = goal_id
    if status not in GRAPH_ENDINGS:
        raise Wait(seconds=_LOOK_AGAIN_SECONDS)
    if status == "completed":
        return output
    ended = TaskError(f"sub_goal_{status}", f"the sub-goal {goal_id} ended as {status}")
    if status == "partially_completed":
        return Partial(output, [ended])
    if status == "blocked":
        raise Concluded(
            Report(status="blocked", errors=[{"code": ended.code, "message": ended.message, "retryable": False}])
        )
    raise ended
