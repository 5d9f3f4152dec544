"""Retrying a goal. A task finds its old sub-goal again, so that is retried first, and the task then waits for it."""

from functools import partial
from typing import NamedTuple

from synedrix.domain.errors import Conflict, Problem, Refused
from synedrix.domain.governance.principals import Principal
from synedrix.domain.messages import Diff, Retry
from synedrix.domain.scheduling.replans import apply_revision, require_open_to_change, revise, worth_retrying
from synedrix.domain.scheduling.step import Step, person
from synedrix.domain.statuses import TASK_ENDINGS
from synedrix.services.plans.submit import submission_of
from synedrix.services.runtime import Runtime
from synedrix.services.scheduling import reading
from synedrix.services.scheduling.goals import act, version_to_change

_NOTHING = "no task has failed that could go otherwise with the same plan. See `synedrix why`, and replan"


class Done(NamedTuple):
    diff: Diff
    warnings: list[Problem]
    sub_goals: list[str]


async def retry(rt: Runtime, who: Principal, goal_id: str, request: Retry) -> Done:
    who.require("submitter")
    version = await version_to_change(rt, who, goal_id, "retried")
    tree = _Tree(rt, who, request)
    diff = await tree.retry(goal_id)
    if not (diff or tree.retried):
        raise Conflict([Problem(Conflict.code, each.message) for each in tree.warnings] or _NOTHING)
    return Done(diff or Diff(from_version=version, to_version=version), tree.warnings, tree.retried)


class _Tree:
    def __init__(self, rt: Runtime, who: Principal, request: Retry) -> None:
        self._rt, self._who, self._request = rt, who, request
        self.warnings: list[Problem] = []
        self.retried: list[str] = []
        # Several tasks may share one sub-goal. One that is stuck would fail its task again.
        self._seen: set[str] = set()
        self._stuck: set[str] = set()

    async def retry(self, goal_id: str) -> Diff | None:
        """`None` if this goal has nothing to run again, whatever its sub-goals had."""
        for name in await act(self._rt, self._who, goal_id, "replan", self._sub_goals):
            if name not in self._seen:
                self._seen.add(name)
                await self._retry_below(name)
        return await act(self._rt, self._who, goal_id, "replan", partial(self._replan, apply=not self._request.dry_run))

    async def _retry_below(self, goal_id: str) -> None:
        status = (await reading.glance(self._rt, self._who, goal_id)).status
        # Its task takes the output of one that has completed, and begins anew one that was cancelled before it acted.
        if status not in ("active", "suspended", "failed", "blocked"):
            return
        try:
            if await self.retry(goal_id):
                self.retried.append(goal_id)
                return
            why = _NOTHING if status in ("failed", "blocked") else None
        except Refused as refusal:
            why = str(refusal)
        if why:
            self._stuck.add(goal_id)
            self.warnings.append(Problem("sub_goal_not_retried", f"the sub-goal {goal_id} is not retried: {why}"))

    def _sub_goals(self, step: Step) -> list[str]:
        state = step.state
        require_open_to_change(state.head, "retried")
        open_tasks = (task for task in state.tasks.values() if task.status not in TASK_ENDINGS)
        if names := [task.sub_goal_id for task in (*worth_retrying(state), *open_tasks) if task.sub_goal_id]:
            # So that no sub-goal is set going for a replan that would be refused.
            self._replan(step, apply=False)
        return names

    def _replan(self, step: Step, apply: bool) -> Diff | None:
        state = step.state
        require_open_to_change(state.head, "retried")
        if all(task.sub_goal_id in self._stuck for task in worth_retrying(state)):
            return None
        revision = revise(state, step.rules, state.structure.plan(), submission_of(self._who))
        if apply:
            reason = self._request.reason or "retried with the same plan"
            apply_revision(step, revision, "recoverable_failure", reason, person(self._who.name))
        return revision.diff
