"""A goal stays active while a request waits beside other work, or within a sub-goal. Its follower is told of those."""

import asyncio
from contextlib import suppress

from synedrix.cli import views
from synedrix.cli.terminal import say
from synedrix.client import Client
from synedrix.domain.errors import SynedrixError
from synedrix.domain.records import Event, GoalView
from synedrix.domain.statuses import GRAPH_ENDINGS, TASK_ENDINGS

SECONDS = 2.0
_GOALS_AT_ONCE = 10


class OpenRequests:
    def __init__(self, client: Client, goal: GoalView) -> None:
        self._client, self._goal_id = client, goal.goal_id
        self._shown: set[str] = set()
        self._has_asked = bool(views.pending(goal))
        # In the order in which they are looked at.
        self._sub_goals = _open_sub_goals(goal)

    def see(self, event: Event) -> None:
        self._has_asked |= event.event_type == "approval.requested"
        if event.event_type == "task.waited" and (name := event.payload.get("sub_goal_id")):
            self._sub_goals[name] = None
        elif event.event_type == "task.sub_goal_ended":
            self._sub_goals.pop(event.payload["sub_goal_id"], None)

    async def show_forever(self) -> None:
        while True:
            # A goal that can go no further has ended the following by then, and its requests are shown at the end.
            await asyncio.sleep(SECONDS)
            # An outage is the follower's to wait out or report.
            with suppress(SynedrixError):
                await self._look()

    async def _look(self) -> None:
        found = await self._client.approvals(goal_id=self._goal_id) if self._has_asked else []
        self._has_asked = bool(found)
        for name in list(self._sub_goals)[:_GOALS_AT_ONCE]:
            goal = await self._client.goal(name)
            self._sub_goals.pop(name, None)
            if goal.status not in GRAPH_ENDINGS:
                self._sub_goals |= {**_open_sub_goals(goal), name: None}
            found += views.pending(goal)
        for request in found:
            if request.approval_id not in self._shown:
                self._shown.add(request.approval_id)
                say("", *views.request(request), "")


def _open_sub_goals(goal: GoalView) -> dict[str, None]:
    return {task.sub_goal_id: None for task in goal.tasks if task.sub_goal_id and task.status not in TASK_ENDINGS}
