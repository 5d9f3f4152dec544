"""Messages that are aimed at the very moment when their rival, a timer, runs out."""

import asyncio
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from functools import partial

from chaos.bank import Bank
from chaos.cases import Case, Record, Users, patiently, task
from chaos.messages import results_of

WINNERS = {side: f"races won by the {side}" for side in ("message", "timer")}
_KEPT_FOR, _CLOSE = timedelta(days=1), timedelta(milliseconds=50)


@dataclass
class Aim:
    """How long before the timer to send. It moves in favour of each loser, and so stays where either can win."""

    lead: float = 0.02
    _step: float = 0.02

    def correct(self, message_won: bool) -> None:
        same_again = message_won == (self._step < 0)
        size = min(max(abs(self._step) * (2 if same_again else 0.5), 0.002), 0.5)
        self._step = -size if message_won else size
        self.lead += self._step


@dataclass(kw_only=True, eq=False)
class Race(Case):
    aim: Aim
    # From the timer's end to when the message was stored, both by Postgres's clock.
    gap: timedelta = timedelta.max

    async def see_through(self, users: Users) -> None:
        seconds = round(0.2 + max(self.aim.lead, 0), 3)
        self.plan = {
            "tasks": [
                task("message", "core.receive", {"name": "paid", "key": self.name}, race="first"),
                task("timer", "core.wait", {"seconds": seconds}, race="first"),
                *(task(f"after-{side}", "core.echo", {}, requires=[side]) for side in WINNERS),
            ]
        }
        began = (await self.submit(users)).task("timer").started_at
        assert began
        due_at = began + timedelta(seconds=seconds)
        await asyncio.sleep((due_at - datetime.now(UTC)).total_seconds() - self.aim.lead)
        self.sent.append(self.name)
        ttl_ms = _KEPT_FOR // timedelta(milliseconds=1)
        receipt = await patiently(partial(users.submitter.send, "paid", self.name, message_id=self.name, ttl_ms=ttl_ms))
        self.gap = receipt.expires_at - _KEPT_FOR - due_at
        self.aim.correct((await users.ended(self.goal_id)).task("message").status == "succeeded")

    def violations(self, record: Record, bank: Bank, seen: Counter[str]) -> Iterator[str]:
        winners = [side for side in WINNERS for _ in results_of(record, side)]
        followed = [side for side in WINNERS for _ in results_of(record, f"after-{side}")]
        losers = [each["task_id"] for each in record["tasks"] if each["reason_code"] == "race_lost"]
        if len(winners) != 1 or followed != winners or sorted(winners + losers) != sorted(WINNERS):
            yield f"{winners} won, {losers} lost, and the goal went on after {followed}"
        elif winners == ["message"] and self.gap > timedelta(0):
            yield f"the message won, though it came {self.gap} after the timer's end"
        seen.update(WINNERS[side] for side in winners)
        seen["races closer than 50 ms"] += abs(self.gap) < _CLOSE


def make_races(count: int) -> list[list[Race]]:
    """In lanes. Those of one lane are run one after the other, and share their aim."""
    aims = [Aim() for _ in range(min(max(count // 6, 1), 6))]
    return [
        [Race(name=f"race-{number}", plan={}, aim=aim) for number in range(lane, count, len(aims))]
        for lane, aim in enumerate(aims)
    ]
