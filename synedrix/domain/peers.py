"""What passes between Synedrix and another orchestrator, such as n8n."""

from itertools import islice
from typing import Any, Literal

from pydantic import BaseModel

from synedrix.domain.agents import LineageId
from synedrix.domain.errors import escape_text
from synedrix.domain.forms import Form, Name
from synedrix.domain.records import ExecutorRef, Outcome
from synedrix.domain.work import Report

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


def is_answer_to(outcome: Outcome, executor: ExecutorRef, correlation_id: str, causation_id: str) -> bool:
    theirs = (outcome.source.type, outcome.source.id, outcome.correlation_id, outcome.causation_id)
    return theirs == (executor.type, executor.id, correlation_id, causation_id)


def report_of(outcome: Outcome) -> Report:
    """A failure does not say how far the other side got. A block is final, so no second call can follow it."""
    errors = [
        {"code": escape_text(e.code, 200), "message": escape_text(e.message), "retryable": e.retryable}
        for e in islice(outcome.errors, 100)
    ]
    if outcome.status in ("success", "partial"):
        return Report(status=outcome.status, result=outcome.result, errors=errors)
    unexplained = {"code": outcome.status, "message": "no reason given", "retryable": False}
    return Report(
        status=outcome.status, errors=errors or [unexplained], no_effect=outcome.status in ("skipped", "blocked")
    )
