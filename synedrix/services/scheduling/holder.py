"""A running call, on whose behalf the control plane acts for as long as its lease holds."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any, TypeVar

from synedrix.domain.registry.catalog import Offers
from synedrix.domain.scheduling import attempts, waking
from synedrix.domain.scheduling.step import Step
from synedrix.domain.scheduling.tasks import TaskState
from synedrix.domain.scheduling.work import Lease, Work
from synedrix.services.runtime import Runtime

T = TypeVar("T")


@dataclass(frozen=True)
class Holder:
    rt: Runtime
    lease: Lease
    work: Work
    offers: Offers
    change: Callable[[Callable[[Step], Any]], Awaitable[Any]]

    async def act(self, operation: Callable[[Step, TaskState], T]) -> T | None:
        """`None` if the lease has gone."""

        def fenced(step: Step) -> T | None:
            if not (task := attempts.holder(step, self.lease)):
                return None
            waking.expire(step, task)
            return operation(step, task)

        done: T | None = await self.change(fenced)
        return done
