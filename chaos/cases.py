"""What every kind of goal in a run has: patient users who see it through, and a judgement of how it ended."""

import asyncio
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Awaitable, Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from math import inf
from typing import Any, TypeVar

from chaos.bank import Bank
from synedrix import Client, Conflict, Unreachable
from synedrix.domain.records import SETTLE, Approval, GoalView
from synedrix.domain.statuses import GRAPH_ENDINGS

T = TypeVar("T")
Plan = dict[str, Any]
# A goal's audit export.
Record = dict[str, Any]
PAUSE = 0.2


def task(task_id: str, capability: str, input: Plan, **fields: object) -> Plan:
    return {"task_id": task_id, "required_capability": capability, "input_payload": input, **fields}


async def patiently(call: Callable[[], Awaitable[T]]) -> T:
    while True:
        with suppress(Unreachable):
            return await call()
        await asyncio.sleep(PAUSE)


async def until(condition: Callable[[], object]) -> None:
    while not condition():
        await asyncio.sleep(0.02)


@dataclass
class Users:
    """Those of one tenant, and an `outsider` of another."""

    submitter: Client
    reviewer: Client
    outsider: Client
    bank: Bank
    seen: Counter[str]

    async def ended(self, goal_id: str) -> GoalView:
        while (goal := await patiently(partial(self.submitter.wait, goal_id))).status not in GRAPH_ENDINGS:
            await asyncio.sleep(PAUSE)
        return goal

    async def settle_unknown_outcomes(self) -> None:
        """From the inbox, since those of a group or of an undoing belong to goals that nobody submitted."""
        while True:
            # A conflict is a request that was withdrawn meanwhile.
            with suppress(Unreachable, Conflict):
                for request in await self.reviewer.approvals():
                    if request.kind == "outcome_unknown":
                        await self._settle(request)
            await asyncio.sleep(2 * PAUSE)

    async def _settle(self, request: Approval) -> None:
        if request.required_capability == SETTLE:
            input, attempt = request.input["input"], inf
        else:
            runs, place = (await self.reviewer.goal(request.goal_id)).executions, (request.task_id, request.item_index)
            input, attempt = request.input, max(run.attempt for run in runs if (run.task_id, run.item_index) == place)
        entry = input.get("entry", request.task_id)
        happened = self.bank.investigate((input.get("account", request.goal_id), entry), attempt)
        result = {"paid": input["amount"], "entry": entry} if happened else None
        await self.reviewer.resolve(request.approval_id, happened=happened, result=result)
        self.seen["unknown outcomes resolved"] += 1


@dataclass(kw_only=True, eq=False)
class Case(ABC):
    """`name` is unique in the run."""

    name: str
    plan: Plan
    status: str = "completed"
    goal_id: str = ""
    # The ids of the messages that were sent for it.
    sent: list[str] = field(default_factory=list)

    @property
    def account(self) -> str:
        """Where the bank keeps its payments."""
        return self.goal_id

    async def submit(self, users: Users) -> GoalView:
        goal = await patiently(partial(users.submitter.submit, self.plan, idempotency_key=self.name))
        self.goal_id = goal.goal_id
        return goal

    @abstractmethod
    async def see_through(self, users: Users) -> None: ...

    @abstractmethod
    def violations(self, record: Record, bank: Bank, seen: Counter[str]) -> Iterator[str]: ...
