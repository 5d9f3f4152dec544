"""Goals that wait for messages, which come before, while or after they begin to."""

import asyncio
import random
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

from chaos.app import ANSWER_SECONDS
from chaos.bank import Bank
from chaos.cases import PAUSE, Case, Record, Users, patiently, task, until

MESSAGES_FOR_A_GOAL = 10
MOMENTS = ("before", "while", "after")
_NAME, _SHARED_KEY = "delivered", "anyone"


@dataclass(kw_only=True, eq=False)
class Delivery(Case):
    moment: str
    # By receiver. Half are the goal's own, and all of the tenant's goals compete for the others.
    keys: dict[str, str]
    delays: list[float]

    async def see_through(self, users: Users) -> None:
        if self.moment != "before":
            await self.submit(users)
            await until(lambda: users.bank.statements[self.goal_id])
        while self.moment == "after" and not await self._has_begun_to_wait(users):
            await asyncio.sleep(PAUSE)
        await asyncio.gather(*map(partial(self._send, users), self.keys, self.delays))
        if self.moment == "before":
            await self.submit(users)
        await users.ended(self.goal_id)

    async def _has_begun_to_wait(self, users: Users) -> bool:
        goal = await patiently(partial(users.submitter.goal, self.goal_id))
        return all(goal.task(receiver).status != "pending" for receiver in self.keys)

    async def _send(self, users: Users, receiver: str, delay: float) -> None:
        key, message_id = self.keys[receiver], f"{self.name}/{receiver}"
        if receiver in ("r0", "r1"):
            # It comes first, under the same id, so it would be taken in place of the real one or make that a repeat.
            await patiently(partial(users.outsider.send, _NAME, key, "foreign", message_id=message_id))
            users.seen["messages of another tenant"] += 1
        await asyncio.sleep(delay)
        send = partial(patiently, partial(users.submitter.send, _NAME, key, key, message_id=message_id))
        self.sent.append(message_id)
        if len(self.sent) % 2:
            await asyncio.gather(send(), send())
        else:
            await send()
            await send()
        users.seen[f"messages sent {self.moment}"] += 1

    def violations(self, record: Record, bank: Bank, seen: Counter[str]) -> Iterator[str]:
        for receiver, key in self.keys.items():
            if (payloads := [result["payload"] for result in results_of(record, receiver)]) != [key]:
                yield f"{receiver} waited for {key}, and was woken by {payloads}"
        if (statement := bank.statements[self.goal_id]) != ["deposit", "balance"]:
            yield f"the bank has {statement}"


def results_of(record: Record, task_id: str) -> list[dict[str, str]]:
    own = (outcome for outcome in record["outcomes"] if outcome["execution_context"]["task_id"] == task_id)
    return [outcome["result"] for outcome in own if outcome["status"] == "success"]


def make_delivery(rng: random.Random, number: int, moment: str) -> Delivery:
    name = f"delivery-{number}"
    keys = {f"r{n}": _SHARED_KEY if n % 2 else f"{name}/{n}" for n in range(MESSAGES_FOR_A_GOAL)}
    tasks = [
        task("deposit", "pay", {"amount": 1}),
        *(task(each, "core.receive", {"name": _NAME, "key": key}, requires=["deposit"]) for each, key in keys.items()),
        task("balance", "wire", {"amount": 1}, requires=list(keys)),
    ]
    # The receivers begin to wait when the deposit answers.
    delays = [rng.uniform(0, 2 * ANSWER_SECONDS) if moment == "while" else 0 for _ in keys]
    return Delivery(name=name, plan={"tasks": tasks}, moment=moment, keys=keys, delays=delays)
