"""Concurrency and rate limits, which many goals share.

A step is given each limit's use by the other goals, under that limit's lock. Its own use follows from its state, so a
slot cannot leak. Work that is queued counts against the rate already: however late it starts, no window overflows.
"""

from dataclasses import dataclass
from datetime import UTC, datetime

from synedrix.domain.registry.catalog import ExecutorKey, family_of
from synedrix.domain.scheduling.shares import parse_rate
from synedrix.domain.scheduling.state import GoalState, Rules, Use
from synedrix.domain.values import digest


@dataclass
class Quota:
    quota_id: str
    # The executors that it counts, and whom it is named after in messages and in Redis.
    executors: list[ExecutorKey]
    subject: str
    tenant_id: str | None
    concurrency: int | None
    rate: str | None

    others_queued: int = 0
    others_running: int = 0
    started_before: int = 0
    # Whether no other goal is ahead in the line for it.
    my_turn: bool = False
    # Whether that is because it has stood in the line and reached the front.
    at_front: bool = False
    took: int = 0
    started: int = 0

    def window(self, now: datetime) -> tuple[datetime, datetime]:
        assert self.rate
        seconds = parse_rate(self.rate)[1]
        start = now.timestamp() // seconds * seconds
        return datetime.fromtimestamp(start, UTC), datetime.fromtimestamp(start + seconds, UTC)

    def own(self, state: GoalState, what: str) -> int:
        return sum(len(state.by_executor.get((what, key), ())) for key in self.executors)

    def rate_is_spent(self, state: GoalState, by: int = 0) -> bool:
        used = self.started_before + self.started + self.others_queued + self.own(state, "queued")
        return self.rate is not None and used >= parse_rate(self.rate)[0] + by

    def is_full(self, state: GoalState, by: int = 0) -> bool:
        """With `by`, whether it is over its limit by that much."""
        return self.is_crowded(state, by) or self.rate_is_spent(state, by)

    def is_crowded(self, state: GoalState, by: int = 0) -> bool:
        held = self.others_queued + self.others_running + self.own(state, "queued") + self.own(state, "running")
        return self.concurrency is not None and held >= self.concurrency + by

    def __str__(self) -> str:
        limits = [f"{self.concurrency} at a time" if self.concurrency else "", self.rate or ""]
        return f"{self.subject} is limited to {' and '.join(filter(None, limits))}"


def quotas_of(state: GoalState, rules: Rules) -> list[Quota]:
    """The limits that bind this goal, its tenant's first. Inline tasks take no slot."""
    keys, share, tenant_id = state.structure.slot_takers, rules.share, state.goal.tenant_id
    quotas: dict[str, Quota] = {}
    if keys and (share.concurrency or share.rate):
        quotas[tenant_id] = Quota(f"tenant-{tenant_id}", keys, "the tenant", tenant_id, share.concurrency, share.rate)
    for key in keys:
        if (executor := rules.catalog.executors.get(key)) and (executor.concurrency or executor.rate):
            # All versions of an executor share one limit.
            name = "executor-" + digest([family_of(key[0]), key[1]])[:24]
            new = Quota(name, [], f'"{executor.id}"', executor.tenant_id, executor.concurrency, executor.rate)
            quotas.setdefault(name, new).executors.append(key)
    return list(quotas.values())


class Quotas:
    """The limits as one step sees them."""

    def __init__(self, state: GoalState, rules: Rules, locked: list[Quota]) -> None:
        self._state, self._rules, self._executors = state, rules, state.structure.slot_takers
        self.locked = self._current = locked

    @property
    def current(self) -> list[Quota]:
        # A replan in this step may bring a limit that was not locked. It is never this goal's turn at that one.
        if self._executors is not self._state.structure.slot_takers:
            self._executors, locked = (
                self._state.structure.slot_takers,
                {quota.quota_id: quota for quota in self.locked},
            )
            self._current = quotas_of(self._state, self._rules)
            for index, quota in enumerate(self._current):
                if known := locked.get(quota.quota_id):
                    known.executors, self._current[index] = quota.executors, known
        return self._current

    def over(self, key: ExecutorKey) -> list[Quota]:
        return [quota for quota in self.current if key in quota.executors]

    def blocker(self, key: ExecutorKey) -> Quota | None:
        quotas = self.over(key)
        # The front of an executor's line has been through its tenant's. Were it sent back there, goals could go from
        # one line to the other for ever, with room at both.
        through = bool(quotas) and quotas[-1].at_front
        return next((quota for quota in quotas if not (through or quota.my_turn) or quota.is_full(self._state)), None)

    def overdrawn(self, key: ExecutorKey) -> Quota | None:
        """A limit that was set or lowered after this work was queued."""
        return next((quota for quota in self.over(key) if quota.is_full(self._state, by=1)), None)

    def awaited(self) -> list[Quota]:
        """A goal stands in line only for what really stops it, so that it holds up nobody at another limit."""
        keys = [key for (what, key), names in self._state.by_executor.items() if what == "limited" and names]
        return [quota for key in keys if (quota := self.blocker(key))]

    def use(self) -> dict[str, Use]:
        awaited = {quota.quota_id for quota in self.awaited()}
        uses = {
            quota.quota_id: (
                quota.own(self._state, "queued"),
                quota.own(self._state, "running"),
                quota.quota_id in awaited,
            )
            for quota in self.current
        }
        return {name: use for name, use in uses.items() if any(use)}

    def opens_at(self, now: datetime) -> datetime | None:
        """When a rate's next window begins, if this goal is first in line for it."""
        return min(
            (q.window(now)[1] for q in self.awaited() if q.my_turn and q.rate_is_spent(self._state)), default=None
        )
