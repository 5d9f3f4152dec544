"""Goals that run for a task of another, in memory."""

from functools import partial

from synedrix.domain.errors import Refused
from synedrix.domain.plans.compiler import Submission
from synedrix.domain.plans.planning import plan_goal
from synedrix.domain.records import Parent
from synedrix.domain.scheduling import control, undoing, waking
from synedrix.domain.scheduling.step import ORCHESTRATOR, Step
from synedrix.domain.scheduling.work import Lease, Work
from synedrix.domain.statuses import GRAPH_ENDINGS
from synedrix.domain.values import Json
from synedrix.services.plans import submit
from synedrix.services.registry.config import Config
from synedrix.testing.rehearsal.goals import Goals, Kept

Standing = tuple[str | None, str, Json]


class SubGoals:
    def __init__(self, goals: Goals, most_depth: int) -> None:
        self._goals, self._most_depth = goals, most_depth
        # By the call's idempotency key: the goal that it runs, and the call, for as long as that wants the goal.
        self._goal_of: dict[str, Kept] = {}
        self._calls: dict[str, Work] = {}

    def begin(self, lease: Lease, work: Work, **request: Json) -> Standing:
        kept = self._goal_of.get(work.idempotency_key)
        if not kept or (kept.is_void and work.wait_token is None):
            kept = self._start(lease, work, request)
        return self._follow(work, kept)

    def _follow(self, work: Work, kept: Kept) -> Standing:
        self._goal_of[work.idempotency_key], self._calls[work.idempotency_key] = kept, work
        return kept.state.goal.goal_id, kept.state.head.status, kept.state.head.output

    def _start(self, lease: Lease, work: Work, request: Json) -> Kept:
        goals, parent = self._goals, self._goals.by_id[work.goal_id].state
        above, task = parent.goal, parent.structure.nodes[work.task_id].task
        if (depth := above.parent.depth + 1 if above.parent else 1) > self._most_depth:
            raise Refused(f"sub-goals are nested deeper than the limit of {self._most_depth}")
        if task.group:
            request = {**dict(task.group), "purpose": task.purpose or work.state_id, "input": work.input}
        submission = Submission(above.tenant_id, above.submitter, above.business_instance_id, instance_is_fixed=True)
        planned = plan_goal(request | {"priority": above.priority, "labels": above.labels}, submission, goals.rules)
        key = (planned.idempotency == "input_hash" and submit.key_of(planned, request).idempotency_key) or ""
        if key and (shared := goals.by_key.get(key)) and not shared.is_void:
            if self._waits_for(shared, work.goal_id):
                raise Refused("this workflow has input_hash, and with this input it would wait for itself")
            return shared
        state = submit.new_goal(planned, submission, Config(0, goals.rules, []), goals.now)
        state.goal.correlation_id, state.head.authors = above.correlation_id, work.authors
        place = {"goal_id": above.goal_id, "task_id": work.state_id, "execution_id": lease.execution_id}
        state.goal.parent = Parent(**place, depth=depth, compensate=parent.compensate)
        return goals.create(state, key, planned.compiled.warnings, planned.proposed)

    def _callers(self, goal_id: str) -> list[Work]:
        return [work for key, work in self._calls.items() if self._goal_of[key].state.goal.goal_id == goal_id]

    def _waits_for(self, kept: Kept, goal_id: str) -> bool:
        is_it = kept.state.goal.goal_id == goal_id
        return is_it or any(self._waits_for(kept, work.goal_id) for work in self._callers(goal_id))

    def undo(self, lease: Lease, work: Work, call_key: str, unless_completed: bool) -> Standing:
        if not (kept := self._goal_of.get(call_key)):
            return None, "cancelled", None
        goal, head = kept.state.goal, kept.state.head
        if not goal.is_shared:
            self._goals.change(goal.goal_id, _cancel)
            if not (unless_completed and head.status.endswith("completed")):
                self._goals.change(goal.goal_id, undoing.begin)
            if head.compensation_goal_id:
                return self._follow(work, self._goals.by_id[head.compensation_goal_id])
        return None, head.status, head.output

    def resume_callers(self, goal_id: str) -> bool:
        """False if it must be tried again."""
        tell = partial(waking.sub_goal_ended, sub_goal_id=goal_id)
        told = [self._goals.change(w.goal_id, partial(tell, state_id=w.state_id)) for w in self._callers(goal_id)]
        return all(told)

    def cancel(self, call_key: str) -> None:
        """A shared goal goes on while another task has it."""
        if self._calls.pop(call_key, None):
            goal = self._goal_of[call_key].state.goal
            if goal.parent and not self._callers(goal.goal_id):
                self._goals.change(goal.goal_id, _cancel)


def _cancel(step: Step) -> None:
    if step.state.head.status not in GRAPH_ENDINGS:
        control.cancel(step, ORCHESTRATOR[1], "the task that it ran for has gone")
