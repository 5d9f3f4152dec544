"""One run: goals and faults together on a stack of their own, then the verdict."""

import asyncio
import random
import time
from collections import Counter
from collections.abc import Callable
from contextlib import AsyncExitStack, ExitStack
from dataclasses import dataclass, field
from pathlib import Path

from chaos.bank import Bank, open_bank
from chaos.faults import APP, Faults
from chaos.goals import POLICY, Case, Users, make_case
from chaos.verdict import violations
from synedrix import Client, Unreachable
from synedrix.local import control
from synedrix.local.services import settings_for
from synedrix.local.state import StackInfo
from synedrix.services.governance.keys import create_key
from synedrix.services.scheduling.quotas import tenant_share
from synedrix.settings import Settings
from synedrix.store.database import Database

TENANTS = ("north", "south", "west")
_GOALS_AT_ONCE = 30
# A short lease keeps the run short. Hooks get long, because a frozen one must come back with its answer.
_SETTINGS = {"LEASE_SECONDS": "3", "CHECK_SECONDS": "1", "SWEEP_SECONDS": "0.3", "HOOK_SECONDS": "120"}


@dataclass
class Result:
    violations: list[str] = field(default_factory=list)
    seen: Counter[str] = field(default_factory=Counter)
    faults: list[str] = field(default_factory=list)


async def run(seed: int, goals: int, each_fault: int, home: Path, say: Callable[[str], None] = print) -> Result:
    rng, result = random.Random(seed), Result()
    with ExitStack() as cleanup:
        bank = cleanup.enter_context(open_bank())
        env = {f"SYNEDRIX_{name}": value for name, value in _SETTINGS.items()} | {"CHAOS_BANK": bank.url}
        stack = cleanup.enter_context(control.temporary([APP], home=home, env=env))
        faults = Faults(stack, bank, env, cleanup)
        schedule = rng.sample(faults.all() * each_fault, each_fault * len(faults.all()))
        cases = [make_case(rng, bait=n == wave[-1]) for wave in _waves(goals, len(schedule)) for n in wave]
        async with AsyncExitStack() as clients:
            users = await _set_up(stack, bank, result.seen, clients)
            try:
                async with asyncio.timeout(120 + goals + 20 * len(schedule)):
                    await _play(cases, users, schedule, result, say)
            except TimeoutError:
                result.violations.append("the goals did not all end in time")
            finally:
                faults.over.set()
            for number, theirs in enumerate(users):
                result.violations += await _judge(theirs, cases[number :: len(users)], result.seen)
        async with Database.open(settings_for(stack, Settings())) as db, db.platform() as connection:
            if slots := await connection.fetchval("SELECT count(*) FROM platform.slots"):
                result.violations.append(f"{slots} slots were never freed")
    return result


def _waves(goals: int, count: int) -> list[range]:
    return [range(index * goals // count, (index + 1) * goals // count) for index in range(count)]


async def _set_up(stack: StackInfo, bank: Bank, seen: Counter[str], clients: AsyncExitStack) -> list[Users]:
    users = []
    async with Database.open(settings_for(stack, Settings())) as db:
        for tenant in TENANTS:
            keys = [await create_key(db, tenant_id=tenant, name=role, roles=[role]) for role in ("admin", "approver")]
            admin, reviewer = [await clients.enter_async_context(Client(stack.api_url, key.api_key)) for key in keys]
            await admin.apply_policy(POLICY)
            users.append(Users(admin, reviewer, bank, seen))
        await tenant_share(db, TENANTS[0], concurrency=6)
    return users


async def _play(
    cases: list[Case],
    users: list[Users],
    schedule: list[Callable[[], None]],
    result: Result,
    say: Callable[[str], None],
) -> None:
    """The goals go in waves, one for each fault, which strikes once a payment of its wave has been made."""
    bank, room, began = users[0].bank, asyncio.Semaphore(_GOALS_AT_ONCE), time.monotonic()

    async def one(number: int) -> None:
        async with room:
            await users[number % len(users)].see_through(cases[number], f"goal-{number}")

    async with asyncio.TaskGroup() as group:
        for fault, wave in zip(schedule, _waves(len(cases), len(schedule)), strict=True):
            for number in wave[:-1]:
                group.create_task(one(number))
            while not any((cases[number].goal_id, "deposit") in bank.charges for number in wave):
                await asyncio.sleep(0.01)
            result.faults.append(fault.__name__.replace("_", " "))
            say(f"{time.monotonic() - began:6.1f} s  goal {wave.start:4}  {result.faults[-1]}")
            group.create_task(one(wave[-1]))
            await asyncio.to_thread(fault)


async def _judge(users: Users, cases: list[Case], seen: Counter[str]) -> list[str]:
    async with asyncio.timeout(60 + len(cases)):
        while True:
            counted: Counter[str] = Counter()
            try:
                found = [violation async for violation in violations(users.submitter, cases, users.bank, counted)]
            except Unreachable:
                await asyncio.sleep(0.3)
            else:
                seen += counted
                return found
