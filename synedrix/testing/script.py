"""What a test tells `run_plan` to do while its plan runs."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass
from datetime import timedelta
from typing import TYPE_CHECKING, Literal

if TYPE_CHECKING:
    from synedrix.client import Client
    from synedrix.domain.records import Approval


@dataclass(frozen=True)
class Answer:
    """Fills a form in."""

    answer: object


@dataclass(frozen=True)
class Resolve:
    """Says whether an effect of unknown outcome happened."""

    happened: bool
    result: object = None


Decision = Literal["approve", "reject"] | Answer | Resolve | Callable[["Client", "Approval"], Awaitable[object]]
Script = dict[str, list[Decision]]


@dataclass(frozen=True)
class Send:
    """Sends a message, as `Client.send` does."""

    name: str
    key: str | int | None = None
    payload: object = None
    message_id: str | None = None
    ttl_ms: int | None = None


@dataclass(frozen=True)
class Skip:
    """Lets time pass for all goals, from one due time to the next."""

    time: timedelta

    def __post_init__(self) -> None:
        if not isinstance(self.time, timedelta) or self.time < timedelta(0):
            raise ValueError("Skip takes a timedelta that is not negative, such as timedelta(days=14)")


@dataclass(frozen=True)
class Decide:
    """Decides a task's oldest open request. With `roles`, one person does so who has only those."""

    task_id: str
    decision: Decision
    roles: Sequence[str] | None = None

    def __post_init__(self) -> None:
        _check(self.task_id, self.decision)
        if isinstance(self.roles, str):
            raise ValueError(f'roles is a list: write roles=["{self.roles}"]')


@dataclass(frozen=True)
class Cancel:
    """Cancels the goal."""

    reason: str = ""


@dataclass(frozen=True)
class Compensate:
    """Starts undoing the goal by hand, once it has ended."""


Move = Send | Skip | Decide | Cancel | Compensate


def read_script(decisions: Mapping[str, Decision | list[Decision]]) -> Script:
    return {
        task_id: [_check(task_id, each) for each in (given if isinstance(given, list) else [given])]
        for task_id, given in decisions.items()
    }


def _check(task_id: str, decision: Decision) -> Decision:
    if not (callable(decision) or isinstance(decision, Answer | Resolve) or decision in ("approve", "reject")):
        kinds = '"approve", "reject", an Answer, a Resolve or an async function'
        raise ValueError(f'a decision for "{task_id}" must be {kinds}')
    return decision
