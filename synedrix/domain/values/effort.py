"""Counting the work of deciding, and remembering what is costly to work out twice.

The unit is roughly one element of a value looked at. There is no clock here, so the same goal always counts the same.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, TypeVar

T = TypeVar("T")
# Past this, a step leaves its remaining tasks to the next one.
STEP_WORK = 500_000
# Past this much searching and copying for one task or call, its remaining large comparisons are unknown.
DECISION_WORK = 2_000_000
# Text is searched and copied at about this many characters for one unit.
CHARACTERS = 256


class Effort:
    def __init__(self) -> None:
        self.spent = 0
        self.scanned: int | None = None
        self.known: dict[tuple[object, int], tuple[object, Any]] = {}

    @property
    def used_up(self) -> bool:
        return self.spent > STEP_WORK

    def use_up(self) -> None:
        self.spent = STEP_WORK + 1


_current: ContextVar[Effort | None] = ContextVar("effort", default=None)


@contextmanager
def counting(effort: Effort | None = None) -> Iterator[Effort]:
    """No value may be changed in place while an effort lasts, because values are remembered by identity."""
    effort = effort or _current.get() or Effort()
    token = _current.set(effort)
    try:
        yield effort
    finally:
        _current.reset(token)


@contextmanager
def one_decision() -> Iterator[None]:
    with counting() as effort:
        before, effort.scanned = effort.scanned, effort.scanned or 0
        try:
            yield
        finally:
            if before is None:
                effort.scanned = None


def spend(work: int) -> None:
    if effort := _current.get():
        effort.spent += work


def may_scan(work: int) -> bool:
    """Count work that grows with a value's size. False if the decision has no room left for it."""
    effort = _current.get()
    spend(work)
    if not effort or effort.scanned is None:
        return True
    effort.scanned += work
    return not work or effort.scanned <= DECISION_WORK


def remembered(make: Callable[..., T], value: Any, *more: Any) -> T:
    """`make(value, *more)`, worked out once for this very value."""
    if not (effort := _current.get()):
        return make(value, *more)
    if (key := (make, id(value))) not in effort.known:
        # The value is kept too, so that no other can take its id.
        effort.known[key] = value, make(value, *more)
    made: T = effort.known[key][1]
    return made
