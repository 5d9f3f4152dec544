"""A goal that runs for a task of another. No transaction locks both, so news between them goes by chores."""

import time
from dataclasses import replace

from synedrix.domain.compiler import Submission
from synedrix.domain.errors import Refused
from synedrix.domain.records import Deployed, Goal, Parent
from synedrix.domain.scheduling import attempts, control
from synedrix.domain.scheduling.scheduler import tick
from synedrix.domain.scheduling.step import ORCHESTRATOR, Step
from synedrix.domain.statuses import GRAPH_ENDINGS
from synedrix.domain.values import Json
from synedrix.domain.work import Lease, Work
from synedrix.services import submit
from synedrix.services.goals import change_and_wake
from synedrix.services.planning import make_plan
from synedrix.services.runtime import Runtime
from synedrix.services.work import StoreControl
from synedrix.store import records
from synedrix.store.steps import NewGoal


def _key(call_key: str) -> NewGoal:
    """One call has one sub-goal, whatever the attempt, so nothing that it has done is ever done again."""
    return NewGoal(f"sub-goal:{call_key}", call_key)


async def begin(request: Json, control: StoreControl, lease: Lease, work: Work) -> tuple[str, str, Json]:
    """The sub-goal's id, status and output. It is started if this call has none yet."""
    rt, began_ns, new = control.rt, time.time_ns(), _key(work.idempotency_key)
    if not (accepted := await submit.earlier(rt, lease.tenant_id, new)):

        def inheritance(step: Step) -> tuple[Goal, dict[str, Deployed]]:
            return step.state.goal, step.state.releases

        above, releases = await control.change(lease, inheritance)
        if (depth := above.parent.depth + 1 if above.parent else 1) > rt.settings.max_sub_goal_depth:
            raise Refused(f"sub-goals are nested deeper than the limit of {rt.settings.max_sub_goal_depth}")
        # The key's authority over all that the recipe uses was checked with the parent's plan.
        submission = Submission(above.tenant_id, above.submitter, above.business_instance_id, instance_is_fixed=True)
        config, now = await submit.config_now(rt, lease.tenant_id)
        rules = replace(config.rules, catalog=config.rules.catalog.pinned(releases))
        planned = await make_plan(request | {"priority": above.priority}, submission, rules)
        if planned.idempotency == "input_hash":
            raise Refused("a workflow with input_hash cannot be a sub-goal: another task could repeat its effects")
        state = submit.new_goal(planned, submission, config, now)
        state.goal.correlation_id, state.head.authors = above.correlation_id, work.authors
        state.goal.parent = Parent(
            goal_id=above.goal_id, task_id=work.state_id, execution_id=lease.execution_id, depth=depth
        )
        accepted = await submit.accept(rt, state, planned, config, replace(new, fence=lease), began_ns)
    async with rt.db.tenant(lease.tenant_id) as tx:
        status, output, _ = await records.ending(tx, accepted.goal_id)
    return accepted.goal_id, status, output


async def resume_parent(rt: Runtime, tenant_id: str, goal_id: str) -> bool:
    """False if it must be tried again."""
    async with rt.db.tenant(tenant_id) as tx:
        parent = (await records.ending(tx, goal_id))[2]
    assert parent

    def operation(step: Step) -> bool:
        done = attempts.end_wait(step, parent.task_id, goal_id)
        tick(step)
        return done

    return await change_and_wake(rt, tenant_id, parent.goal_id, "due", operation)


async def cancel(rt: Runtime, tenant_id: str, call_key: str) -> bool:
    def operation(step: Step) -> None:
        if step.state.goal.parent and step.state.head.status not in GRAPH_ENDINGS:
            control.cancel(step, ORCHESTRATOR[1], "the task that it ran for has gone")

    async with rt.db.tenant(tenant_id) as tx:
        found = await records.by_idempotency_key(tx, _key(call_key).idempotency_key or "")
    if found:
        await change_and_wake(rt, tenant_id, found[0], "cancellation", operation)
    return True
