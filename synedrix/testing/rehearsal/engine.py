"""Running goals in memory: the port of a real `Runner`, and what workflows and sweepers otherwise do."""

import asyncio
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, cast

from synedrix.domain.governance.policy import Match, Policy, PolicySet
from synedrix.domain.plans.structure import item_id
from synedrix.domain.registry.catalog import Catalog
from synedrix.domain.scheduling import attempts, inline
from synedrix.domain.scheduling.scheduler import tick
from synedrix.domain.scheduling.state import Rules, goal_of
from synedrix.domain.scheduling.step import Step
from synedrix.domain.scheduling.undoing import effects
from synedrix.domain.scheduling.work import Lease, LeaseLost, Report, Topic, Work
from synedrix.sdk.app import App
from synedrix.sdk.loading import with_builtins
from synedrix.sdk.running.runner import Runner
from synedrix.services.scheduling.asks import ANSWERS
from synedrix.services.scheduling.holder import Holder
from synedrix.settings import Settings
from synedrix.testing.rehearsal.checkpoints import Checkpoints
from synedrix.testing.rehearsal.goals import Goals
from synedrix.testing.rehearsal.mail import Mail
from synedrix.testing.rehearsal.sub_goals import SubGoals


class Engine:
    def __init__(self, settings: Settings, apps: Sequence[App], policies: Sequence[Policy]) -> None:
        self.runner = Runner(with_builtins(apps), settings, self.renew)
        catalog = Catalog(executor.model_copy(update={"available": True}) for executor in self.runner.offers.values())
        self.goals = Goals(Rules(catalog, PolicySet(policies), settings, settings.lease_seconds))
        self.mail, self._sub_goals = Mail(self.goals, settings), SubGoals(self.goals, settings.max_sub_goal_depth)
        self._running: dict[asyncio.Task[bool], str] = {}
        self._checkpoints = Checkpoints()
        self._fault: Exception | None = None

    async def rest(self) -> None:
        """Until nothing more can happen at this time."""
        goals = self.goals
        while goals.changed or goals.chores or self._running:
            self._do_chores()
            self._start_calls()
            if self._running:
                done, _ = await asyncio.wait(self._running, return_when=asyncio.FIRST_COMPLETED)
                for call in done:
                    call.result()
                    goal_id = goal_of(self._running.pop(call))
                    goals.changed[goal_id] = goals.by_id[goal_id]
            if self._fault:
                raise self._fault

    def _start_calls(self) -> None:
        goals = self.goals
        while goals.changed:
            state = goals.changed.pop(goal_id := next(iter(goals.changed))).state
            if (due_at := state.next_deadline(goals.now)) and due_at <= goals.now:
                goals.change(goal_id, tick)
            elif ahead := [task.task_id for task in state.unstarted() if task.execution and task.execution.inline]:
                goals.change(goal_id, partial(inline.demote, task_ids=ahead))
            else:
                running = set(self._running.values())
                for task in state.unstarted():
                    if task.execution and (name := task.execution.execution_id) not in running:
                        self._running[self.runner.start(self, state.goal.tenant_id, name)] = name

    def _do_chores(self) -> None:
        """A chore that must wait for a call to end stays booked."""
        chores = self.goals.chores
        for kind, subject in list(chores):
            del chores[kind, subject]
            if kind == "match_messages":
                self.mail.match(subject)
            elif kind == "cancel_sub_goal":
                self._sub_goals.cancel(subject)
            elif not {"resume_parent": self._sub_goals.resume_callers, "settle_effects": self._settle}[kind](subject):
                chores[kind, subject] = None

    def _settle(self, goal_id: str) -> bool:
        state = self.goals.by_id[goal_id].state
        assert state.goal.compensates
        if any(goal_of(name) == state.goal.compensates for name in self._running.values()):
            return False
        keys = [task.call.input["idempotency_key"] for task in effects.unsettled(state)]
        tries = {key: list(self.goals.by_id[state.goal.compensates].tries(key)) for key in keys}
        return self.goals.change(goal_id, partial(effects.settle, tries_by_key=tries))

    async def claim(self, lease: Lease) -> Work | None:
        claim = partial(attempts.claim, lease=lease, worker_id="test", offers=self.runner.offers)
        return self.goals.change(goal_of(lease.execution_id), claim)

    def _holds(self, lease: Lease) -> bool:
        state = self.goals.by_id[goal_of(lease.execution_id)].state
        return attempts.holder(Step(state, self.goals.rules, self.goals.now), lease) is not None

    async def renew(self, leases: Sequence[Lease]) -> dict[str, bool]:
        return {lease.lease_id: True for lease in leases if self._holds(lease)}

    async def gate(self, lease: Lease, hooks: Sequence[Match]) -> bool:
        return self.goals.change(goal_of(lease.execution_id), lambda step: attempts.pass_gate(step, lease, hooks))

    async def report(self, lease: Lease, report: Report) -> bool:
        name, goal_id = lease.execution_id, goal_of(lease.execution_id)
        if self.goals.change(goal_id, lambda step: attempts.finish(step, lease, report)):
            return True
        if report.status not in ("lost", "waiting"):
            kept = self.goals.by_id[goal_id]
            execution = kept.executions[name]
            task_id = item_id(execution.task_id, execution.item_index)
            is_open = execution.effect_intended and (name, 0) not in kept.results
            self.goals.change(goal_id, lambda step: attempts.keep_late_report(step, lease, task_id, is_open, report))
        return False

    async def ask(self, lease: Lease, work: Work, topic: Topic, arguments: dict[str, Any]) -> Any:
        subject, _, verb = topic.partition(".")
        if topic == "tool.result":
            return self.goals.by_id[work.goal_id].tool_call(**arguments)
        if subject in ("model", "tool"):

            async def change(operation: Callable[[Step], object]) -> object:
                return self.goals.change(work.goal_id, operation)

            # These only change the goal, and use nothing of the runtime.
            return await ANSWERS[topic](Holder(cast("Any", None), lease, work, self.runner.offers, change), **arguments)
        if not self._holds(lease):
            raise LeaseLost
        if subject == "checkpoint":
            return getattr(self._checkpoints, verb)(**arguments)
        if topic == "sub_goal.begin":
            return self._sub_goals.begin(lease, work, **arguments)
        if topic == "sub_goal.undo":
            return self._sub_goals.undo(lease, work, **arguments)
        # Raised again by `rest`, since here it would only fail the task.
        self._fault = ValueError(
            f'"{work.call["capability"]}", in task "{work.task_id}", needs the servers for {subject}, and this plan is '
            "rehearsed with none. Stub it with its result"
        )
        raise self._fault
