"""When the end of an attempt must wait for a call that has outlived its timeout."""

from synedrix.domain.scheduling.step import Step
from synedrix.domain.scheduling.work import Work


def is_exclusive(step: Step, work: Work) -> bool:
    """Whether it holds a slot, or a timeout may bring the same call again with nobody asked."""
    task = step.state.tasks[work.state_id]
    definition = step.state.definition(task)
    again = task.failures + 1 < definition.retry.max_attempts or definition.remediation is not None
    repeatable = definition.idempotent or not definition.has_effect or work.invocation is not None
    return (again and repeatable) or any(quota.concurrency for quota in step.quotas.over(work.executor))
