"""What the built-ins that only wait must be given, beyond what their contracts can say."""

from collections.abc import Collection
from datetime import datetime

from pydantic import AwareDatetime, TypeAdapter, ValidationError

from synedrix.domain.errors import Path
from synedrix.domain.plans.compiler.drafts import Draft
from synedrix.domain.records import ASK, TIMER
from synedrix.domain.values import Json
from synedrix.domain.values.contracts import schema_fault
from synedrix.domain.values.forms import Findings

TIME_NEEDED = "until must be a time with its offset, such as 2030-01-31T09:00:00Z, in the years 1970 to 9000"
_TIME = TypeAdapter(AwareDatetime)


def check_wait(draft: Draft, known: Json, later: Collection[Path], findings: Findings) -> None:
    """`later` has the places whose values are not known yet."""
    at, task = (*draft.at, "input_payload"), draft.task
    if not isinstance(known, dict):
        return
    if task.required_capability == TIMER:
        _check_timer(known, later, at, findings)
    elif not any(place[:1] == ("schema",) for place in later) and (fault := schema_fault(known.get("schema"))):
        findings.error("input_unavailable", (*at, "schema"), fault)
    if task.required_capability == ASK:
        _check_form(draft, findings)


def _check_form(draft: Draft, findings: Findings) -> None:
    task, rule = draft.task, draft.task.approval
    if task.approval_mode:
        message = "a form always waits for a person. Remove this, and say who may answer in approval"
        findings.error("invalid_document", (*draft.at, "approval_mode"), message)
    if rule and (rule.quorum > 1 or rule.when):
        message = "one person answers a form, so its approval has no quorum and no when"
        findings.error("invalid_document", (*draft.at, "approval"), message)
    if rule and task.timeout_ms and rule.last_follow_up_ms >= task.timeout_ms:
        message = "the form times out before that reminder or escalation. Raise timeout_ms"
        findings.error("invalid_document", (*draft.at, "approval"), message)


def _check_timer(known: Json, later: Collection[Path], at: Path, findings: Findings) -> None:
    given = [name for name in ("seconds", "until") if known.get(name) is not None]
    # A misspelt key is reported by the contract.
    if len(given) == 2 or not (given or later or known.keys() - {"seconds", "until"}):
        findings.error("input_unavailable", at, '"core.wait" needs either seconds or until, and not both')
    elif isinstance(until := known.get("until"), str) and not time_of(until):
        findings.error("input_unavailable", (*at, "until"), TIME_NEEDED)


def time_of(text: str) -> datetime | None:
    try:
        time = _TIME.validate_python(text)
    except ValidationError:
        return None
    return time if 1970 <= time.year <= 9000 else None
