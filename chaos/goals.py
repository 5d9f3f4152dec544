"""The mix of goals, each with its right end, and a patient user who sees one through."""

import asyncio
import random
from collections import Counter
from dataclasses import dataclass, field
from typing import Any

from chaos.app import APPROVAL_FROM
from chaos.bank import Bank
from synedrix import Client, Conflict, Unreachable
from synedrix.domain.records import GoalView

Plan = dict[str, Any]
POLICY = {
    "policy_id": "small-payments",
    "rules": [
        {
            "rule_id": "allow-small",
            "capability": ["pay", "wire"],
            "when": {"source": "input.amount", "op": "lt", "value": APPROVAL_FROM},
            "decision": "allow",
        }
    ],
}


@dataclass
class Case:
    plan: Plan
    status: str
    charges: dict[str, list[int]]
    rejects: bool = False
    repaired: Plan | None = None
    goal_id: str = field(default="", init=False)


def _task(task_id: str, capability: str, input: Plan, **fields: object) -> Plan:
    return {"task_id": task_id, "required_capability": capability, "input_payload": input, **fields}


def make_case(rng: random.Random, bait: bool) -> Case:
    """A deposit, a check, then either a large payment that needs a person or a small one that does not.

    `bait` makes both kinds of payment, so that a fault which waits for one is sure to get it.
    """
    kind = "plain" if bait else rng.choice(["plain", "plain", "rejected", "replanned", "fallback", "waits"])
    n = rng.randrange(APPROVAL_FROM // 2, APPROVAL_FROM) if kind == "rejected" else rng.randrange(1, APPROVAL_FROM)
    large = {"source": "check.result.n", "op": "ge", "value": APPROVAL_FROM}
    checked, amount = {"n": {"$from": "price.result.n"}}, {"amount": {"$from": "check.result.n"}}
    tools = ["wire", "pay", "pay"] if bait else [rng.choice(["pay", "wire"]) for _ in range(3)]

    def plan(broken: bool) -> Plan:
        fallback = (
            {"fallback": {"required_capability": "check", "input_payload": checked}} if kind == "fallback" else {}
        )
        last = ("core.wait", {"seconds": 1}) if kind == "waits" else ("core.echo", {})
        tasks = [
            _task("price", "double", {"n": n}),
            _task("deposit", tools[0], {"amount": 1}),
            _task("check", "check", {**checked, "broken": broken}, requires=["deposit"], **fallback),
            _task("large", tools[1], amount, when=large),
            _task("small", tools[2], amount, when={"not": large}),
            _task("close", *last, requires_any=["large", "small"]),
        ]
        return {"tasks": tasks}

    charges = {"deposit": [1]} | (
        {} if kind == "rejected" else {"large" if 2 * n >= APPROVAL_FROM else "small": [2 * n]}
    )
    return Case(
        plan(broken=kind in ("replanned", "fallback")),
        "blocked" if kind == "rejected" else "completed",
        charges,
        rejects=kind == "rejected",
        repaired=plan(broken=False) if kind == "replanned" else None,
    )


@dataclass
class Users:
    submitter: Client
    reviewer: Client
    bank: Bank
    seen: Counter[str]

    async def see_through(self, case: Case, key: str) -> None:
        while True:
            try:
                case.goal_id = case.goal_id or (await self.submitter.submit(case.plan, idempotency_key=key)).goal_id
                goal = await self.submitter.wait(case.goal_id)
                if goal.status == "suspended":
                    await self._review(case, goal)
                elif goal.status == "failed" and case.repaired and goal.graph.graph_version == 1:
                    await self.submitter.replan(
                        goal.goal_id, case.repaired, trigger="recoverable_failure", reason="mended", expected_version=1
                    )
                else:
                    return
            except (Unreachable, Conflict):
                # A conflict is an earlier request that went through, though its answer was lost.
                await asyncio.sleep(0.3)

    async def _review(self, case: Case, goal: GoalView) -> None:
        for request in (approval for approval in goal.approvals if approval.status == "pending"):
            payment = (goal.goal_id, request.task_id)
            if request.kind == "outcome_unknown":
                attempt = max(run.attempt for run in goal.executions if run.task_id == request.task_id)
                happened = self.bank.investigate(payment, attempt)
                result = {"paid": request.input["amount"]} if happened else None
                await self.reviewer.resolve(request.approval_id, happened=happened, result=result)
                self.seen["unknown outcomes resolved"] += 1
            elif case.rejects:
                await self.reviewer.reject(request.approval_id)
            else:
                self.bank.approved.add(payment)
                await self.reviewer.approve(request.approval_id)
