"""What a running agent asks of the control plane. Each call is fenced by its lease, and may be repeated."""

from collections.abc import Callable
from typing import TypeVar

from synedrix.domain.agents import AgentDeclaration
from synedrix.domain.records import ToolCallRecord
from synedrix.domain.scheduling import attempts, conversations, tool_calls, waking
from synedrix.domain.scheduling.state import goal_of
from synedrix.domain.scheduling.step import Step
from synedrix.domain.scheduling.tasks import TaskState, Usage
from synedrix.domain.work import Lease, Proposal, Report, Verdict
from synedrix.services.work import StoreControl
from synedrix.store import records

T = TypeVar("T")


class Bridge:
    def __init__(self, control: StoreControl, lease: Lease) -> None:
        self._control, self._lease = control, lease
        self.db = control.rt.db

    async def _as_holder(self, operation: Callable[[Step, TaskState], T]) -> T | None:
        def fenced(step: Step) -> T | None:
            if not (task := attempts.holder(step, self._lease)):
                return None
            waking.expire(step, task)
            return operation(step, task)

        return await self._control.change(self._lease, fenced)

    async def allow_model_call(self, agent: AgentDeclaration) -> bool:
        return bool(await self._as_holder(lambda step, task: conversations.allow_model_call(step, task, agent)))

    async def count_tokens(self, model: str, usage: Usage) -> None:
        await self._as_holder(lambda step, task: conversations.count_tokens(step, task, model, usage))

    async def propose(self, proposal: Proposal) -> Verdict:
        verdict = await self._as_holder(
            lambda step, task: tool_calls.propose(step, task, self._control.offers, proposal)
        )
        return verdict or Verdict("stop")

    async def knows(self, position: str) -> bool:
        return bool(await self._as_holder(lambda _, task: task.conversation and position in task.conversation.calls))

    async def record(self, proposal: Proposal, hop: int, tool: str, report: Report) -> None:
        def operation(step: Step, task: TaskState) -> bool:
            if tool_calls.record(step, task, proposal.position, hop, report):
                attempts.emit_app_events(step, task, report, ("tool", tool))
            return True

        if not await self._as_holder(operation):
            await self.report_late(hop, report)

    async def report_late(self, hop: int, report: Report) -> None:
        """Evidence, under a lease id that never held."""
        lease, report.context = self._lease, {"hop": hop}
        await self._control.report(Lease(lease.tenant_id, lease.execution_id, f"{lease.lease_id}-hop{hop}"), report)

    async def result(self, verdict: Verdict) -> ToolCallRecord:
        assert verdict.execution_id
        async with self.db.tenant(self._lease.tenant_id) as tx:
            after = (verdict.execution_id, verdict.hop - 1)
            return (await records.tool_calls(tx, goal_of(verdict.execution_id), after, 1))[0]
