"""Goals that are undone. They are judged by the bank's statement, in which `-x` takes back the entry `x`."""

import random
import threading
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from itertools import permutations

from chaos.bank import Bank
from chaos.cases import Case, Plan, Record, Users, patiently, until
from synedrix import Conflict

# Each way that an order can go, with its goal's status.
FATES = {
    "undone by hand": "completed",
    "undone at the second try": "failed",
    "cancelled as an effect lands": "cancelled",
    "cancelled as an effect fails": "cancelled",
    "refused": "failed",
    "left alone": "completed",
}
# The entries of each stage, step by step. Those of one step are made side by side.
_STAGES = {
    "first": [["first"]],
    "items": [["item0", "item1", "item2"]],
    "rounds": [["round0"], ["round1"]],
    "group": [["inner0"], ["inner1"]],
    "kept": [["kept"]],
    "last": [["last"]],
}
_HAS_NO_COMPENSATION = "kept"


@dataclass(kw_only=True, eq=False)
class Order(Case):
    fate: str
    steps: list[list[str]]
    # The entry at which it is refused or cancelled, and the one whose undoing is refused at first.
    stop: str | None
    stubborn: str | None

    @property
    def account(self) -> str:
        """Its group and its undoing have other goal ids."""
        return self.name

    async def see_through(self, users: Users) -> None:
        bank, release = users.bank, threading.Event()
        if self.stop and self.fate != "cancelled as an effect lands":
            bank.refused.add((self.name, self.stop))
        if self.stubborn:
            bank.refused.add((self.name, f"-{self.stubborn}"))
        if self.status == "cancelled":
            bank.held[self.name, self.stop] = release
        await self.submit(users)
        if self.status == "cancelled":
            try:
                await until(lambda: (self.name, self.stop) in bank.arrived)
                await patiently(partial(users.submitter.cancel, self.goal_id))
            finally:
                release.set()
        undoing = (await users.ended(self.goal_id)).compensation_goal_id
        if self.fate == "undone by hand":
            undoing = (await patiently(partial(users.submitter.compensate, self.goal_id))).goal_id
        if undoing and (await users.ended(undoing)).status == "failed" and self.stubborn:
            bank.refused.remove((self.name, f"-{self.stubborn}"))
            # A conflict is an earlier request that went through, though its answer was lost.
            with suppress(Conflict):
                await patiently(partial(users.submitter.retry, undoing))
            await users.ended(undoing)

    def violations(self, record: Record, bank: Bank, seen: Counter[str]) -> Iterator[str]:
        statement = bank.statements[self.account]
        for fault in self.faults_in(statement):
            yield f"{fault}. It was {self.fate}, at {self.stop}, and the bank has {statement}"
        if self.stubborn and (self.name, f"-{self.stubborn}") in bank.refused:
            yield "its undoing did not fail, though the bank refused it"
        seen[f"orders {self.fate}"] += 1
        seen["effects undone"] += sum(entry.startswith("-") for entry in statement)

    def faults_in(self, statement: list[str]) -> Iterator[str]:
        step_of = {entry: number for number, step in enumerate(self.steps) for entry in step}
        made = {entry for entry in statement if not entry.startswith("-")}
        undone = {entry[1:] for entry in statement if entry.startswith("-")}
        due, possible = self._expected(step_of)
        to_undo = set() if self.fate == "left alone" else made - {_HAS_NO_COMPENSATION}
        for entries, what in (
            ({entry for entry in statement if statement.count(entry) > 1}, "happened twice"),
            (due - made, "never happened"),
            (made - possible, "should not have happened"),
            (to_undo - undone, "was not undone"),
            (undone - to_undo, "should not have been undone"),
        ):
            yield from (f"{entry} {what}" for entry in sorted(entries))
        chain = [(a, b) for a, b in permutations(step_of, 2) if step_of[a] < step_of[b]]
        for early, late in [*chain, *((f"-{b}", f"-{a}") for a, b in chain), *((a, f"-{a}") for a in step_of)]:
            if early in statement and late in statement and statement.index(early) > statement.index(late):
                yield f"{late} came before {early}"

    def _expected(self, step_of: dict[str, int]) -> tuple[set[str], set[str]]:
        """The entries that must have been made, and those that may have been."""
        if not self.stop:
            return set(step_of), set(step_of)
        before = {entry for entry in step_of if step_of[entry] < step_of[self.stop]}
        beside = set(self.steps[step_of[self.stop]]) - {self.stop}
        if self.status == "failed":
            return before | beside, before | beside
        if self.fate == "cancelled as an effect fails":
            return before, before | beside
        # A group hears of the cancellation a moment later, and may have gone on by then.
        return before, before | beside | {self.stop} | ({"inner1"} if self.stop == "inner0" else set())


def make_order(rng: random.Random, number: int) -> Order:
    name, fate = f"order-{number}", list(FATES)[number % len(FATES)]
    stages = ["first", *rng.sample(["items", "rounds", "group", "kept"], 4), "last"]

    def call(entry: object) -> Plan:
        input = {"amount": 1, "account": name, "entry": entry}
        return {"required_capability": rng.choice(["pay", "wire"]), "input_payload": input}

    def effect(task_id: str, entry: object = None, **fields: object) -> Plan:
        undo = call({"$concat": ["-", {"$from": f"{task_id}.result.entry"}]})
        return {"task_id": task_id, **call(entry or task_id), "compensation": undo, **fields}

    second_round = {"source": "item", "op": "eq", "value": 1}
    tasks = {
        "first": effect("first"),
        "items": effect("items", _numbered("item"), for_each={"items": [0, 1, 2], "max_items": 3}),
        "rounds": effect("rounds", _numbered("round"), repeat={"until": second_round, "max_times": 5}),
        "group": {"task_id": "group", "tasks": [effect("inner0"), effect("inner1", requires=["inner0"])]},
        "kept": {"task_id": "kept", **call("kept")},
        "last": effect("last"),
    }
    plan = {"tasks": [tasks[stage] | {"requires": stages[:n][-1:]} for n, stage in enumerate(stages)]}
    steps = [step for stage in stages for step in _STAGES[stage]]
    undoable = [step for step in steps if step != [_HAS_NO_COMPENSATION]]
    stop = stubborn = None
    if FATES[fate] != "completed":
        stop = rng.choice(undoable[at := rng.randrange(1, len(undoable))])
        if fate == "undone at the second try":
            stubborn = rng.choice(rng.choice(undoable[:at]))
    return Order(name=name, plan=plan, status=FATES[fate], fate=fate, steps=steps, stop=stop, stubborn=stubborn)


def _numbered(prefix: str) -> Plan:
    return {"$concat": [prefix, {"$from": "item"}]}
