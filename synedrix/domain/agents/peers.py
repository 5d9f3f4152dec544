"""What passes between Synedrix and another orchestrator, such as n8n."""

from typing import Any, Literal

from pydantic import BaseModel

from synedrix.domain.agents.declarations import LineageId
from synedrix.domain.records import ExecutorRef, Outcome
from synedrix.domain.scheduling.work import Report, error
from synedrix.domain.values.forms import Form, Name

AWAITS_CALLBACK = "callback"


class StepRequest(Form):
    """One step of a contract that another host runs or, with no `step`, the outcome of the whole."""

    recipe: Name
    version: Name | None = None
    run_id: LineageId
    step: Name | None = None
    input: dict[str, Any] = {}
    correlation_id: LineageId | None = None
    causation_id: LineageId | None = None


class StepAnswer(BaseModel):
    """While it is `waiting`, ask again."""

    state: Literal["waiting", "ended"]
    goal_id: str | None = None
    outcome: Outcome | None = None


def mismatch(
    outcome: Outcome, executor: ExecutorRef, tenant_id: str, correlation_id: str, causation_id: str
) -> str | None:
    """Why this is not the answer to what was asked, if it is not."""
    fields = {
        "tenant_id": (outcome.tenant_id, tenant_id),
        "source.type": (outcome.source.type, executor.type),
        "source.id": (outcome.source.id, executor.id),
        "correlation_id": (outcome.correlation_id, correlation_id),
        "causation_id": (outcome.causation_id, causation_id),
    }
    wrong = [f'its {name} must be "{ours}"' for name, (theirs, ours) in fields.items() if theirs != ours]
    return f"the outcome does not answer this call: {', '.join(wrong)}" if wrong else None


def report_of(outcome: Outcome) -> Report:
    """A failure does not say how far the other side got. A block is final, so no second call can follow it."""
    errors = [error(e.code, e.message, e.retryable) for e in outcome.errors[:100]]
    if outcome.status in ("success", "partial"):
        return Report(status=outcome.status, result=outcome.result, errors=errors)
    errors = errors or [error(outcome.status, "no reason given")]
    return Report(status=outcome.status, errors=errors, no_effect=outcome.status in ("skipped", "blocked"))
