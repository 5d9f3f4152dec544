"""The goals that a release is frozen with: one in each state."""

import asyncio
from decimal import Decimal

from tests.released.installation import until

# Long enough to outlast the freezing. Whenever the dump is read, these have fallen due.
SOON = 40


def task(task_id, capability, input=None, **more):
    return {"task_id": task_id, "required_capability": capability, "input_payload": input or {}, **more}


def plan(*tasks, **more):
    return {"tasks": list(tasks), "output": {"$from": f"{tasks[-1]['task_id']}.result"}, **more}


def tell(to, **more):
    return task("tell", "shop.notify", {"to": to}, **more)


def pay(to, amount=50, **more):
    return task("pay", "shop.pay", {"to": to, "amount": amount}, **more)


def agent(capability, to):
    return plan(task("answer", capability, {"question": f"See to @{to}@"}))


def remember(task_id, **record):
    return task(task_id, "core.memory.propose", record)


POLICY = {
    "policy_id": "payments",
    "rules": [
        {"rule_id": "small", "capability": "shop.pay", "decision": "allow",
         "when": {"source": "input.amount", "op": "le", "value": 20}},
        {"rule_id": "ceiling", "capability": "shop.pay", "decision": "block", "reason": "Too much",
         "when": {"source": "input.amount", "op": "gt", "value": 1000}},
    ],
}  # fmt: skip
KEYED = plan(tell("keyed"), pay("keyed", requires=["tell"]), input={"rate": 1.5})
VALUES = {"price": Decimal("19.90"), "big": 2**80, "text": 'Zoë said "no"\t\\ 🧾\n', "z": None, "a": [True, {}]}
PROPOSED = plan(tell("proposed"))
INVOCATION = {
    "agent_id": "desk-agt-001",
    "input": {"question": "See to @invocation@"},
    "correlation_id": "their-correlation",
    "causation_id": "their-causation",
    "invocation_id": "their-invocation",
    "active_tool_set": ["tool:shop-notify", "tool:shop-pay"],
    "deployment_mode": "self-hosted-hybrid",
}

# Each of these is left as it comes to rest.
RESTING = {
    "completed": plan(
        task("values", "core.echo", {"all": {"$from": "goal.input"}, "fixed": {"$literal": {"$from": 1}}}),
        task("never", "core.echo", when={"source": "goal.input.price", "op": "gt", "value": 100}),
        task("each", "core.echo", {"n": {"$from": "item"}}, for_each={"items": [1, 2], "max_items": 2}),
        task("check", "core.echo", {"decision": "allow"}, requires_any=["values", "never"]),
        task("again", "core.fail", {"times": 1}, retry={"max_attempts": 2, "backoff_ms": 10}, timeout_ms=60_000),
        pay("completed", Decimal("19.90"), after=["never"]),
        edges=[{"source_task_id": "check", "target_task_id": "pay", "edge_type": "governance"}],
        input=VALUES,
        purpose="Pay Zoë",
        priority=2,
    ),
    "partially_completed": plan(task("extra", "core.fail", optional=True), task("count", "shop.count")),
    "failed": plan(task("break", "core.fail"), tell("failed", requires=["break"])),
    "failed_then_replanned": plan(
        tell("mended"),
        task("break", "core.fail", {"times": 1}, requires=["tell"]),
        pay("mended", 5, requires=["break"]),
    ),
    "blocked": plan(pay("blocked", 5000)),
    "fallback": plan(
        task("rate", "core.fail", fallback={"required_capability": "core.echo", "input_payload": {"rate": 1.08}}),
        pay("fallback", requires=["rate"]),
    ),
    "remediated": plan(
        task(
            "rate",
            "core.fail",
            {"times": 1},
            remediation={"on": ["executor_error"], "required_capability": "core.echo"},
        )
    ),
    "outcome_unknown": plan(task("fax", "shop.fax", {"to": "unknown"}), tell("unknown", requires=["fax"])),
    "escalated": plan(task("discount", "shop.discount", {"to": "escalated"})),
    "for_each": plan(
        task(
            "pay",
            "shop.pay",
            {"to": {"$from": "item.to"}, "amount": {"$from": "item.amount"}},
            for_each={"items": {"$from": "goal.input.lines"}, "max_items": 10, "concurrency": 1},
        ),
        input={"lines": [{"to": f"item-{n}", "amount": amount} for n, amount in enumerate([1, 2, 300, 4])]},
    ),
    "agent": agent("desk.pay", "agent"),
    "agent_with_own_graph": agent("desk.own", "own-graph"),
    "agent_with_roles": agent("desk.team", "roles"),
    "composed": {"capability": "shop.notify", "input": {"to": "composed"}},
    "proposed": {"purpose": "Tell them"},
    "released": {"recipe": "refund", "input": {"order_id": 1045}},
    "memory": plan(
        remember("fact", tier="semantic", content="Parcels to Jersey need a customs form."),
        remember("taste", tier="profile", subject="c-7", content="Prefers parcels left next door."),
    ),
}


class Stage:
    def __init__(self, site):
        self.site, self.goals = site, {}
        self.alice, self.bob = site.client("alice"), site.client("bob")

    def name(self, name, goal_id, reader="alice"):
        self.goals[name] = {"goal_id": goal_id, "reader": reader}
        return goal_id

    async def submit(self, name, plan, who="alice", **more):
        return self.name(name, (await self.site.client(who).submit(plan, **more)).goal_id, who)

    async def rest(self, name, plan, who="alice", **more):
        return await self.site.client(who).wait(await self.submit(name, plan, who, **more))

    async def reach(self, name, plan, event_type):
        goal_id = await self.submit(name, plan)

        async def happened():
            return event_type in [event.event_type async for event in self.alice.events(goal_id)]

        await until(happened)
        return goal_id

    async def hang(self, name, plan, tool, to):
        await self.submit(name, plan)

        async def called():
            return any((call["tool"], call["to"]) == (tool, to) for call in self.site.calls())

        await until(called)

    async def with_a_worker(self):
        await asyncio.gather(*(self.rest(name, each) for name, each in RESTING.items()))
        await self._decided()
        await self.rest("keyed", KEYED, idempotency_key="order 1042/é")
        await self.rest("instance", plan(pay("instance")), "nora")
        await self.rest("other_tenant", plan(pay("other-tenant", 5)), "zack")
        invoked = await self.site.request("alice", "/v1/invocations", INVOCATION)
        self.name("invocation", invoked.raise_for_status().json()["goal_id"])
        for name in ("sub_goal", "cancelling"):
            parent = await self.reach(name, plan(task("child", "settle", {"to": name})), "task.waited")
            child = (await self.alice.goal(parent)).task("child").sub_goal_id
            await self.alice.wait(self.name(f"{name}/child", child))
        await self.reach("far_timer", plan(task("wait", "core.wait", {"until": "2999-01-01T00:00:00Z"})), "task.waited")
        await self._running()
        await self._soon_due()

    async def _decided(self):
        async def asking(name, plan):
            goal = await self.rest(name, plan)
            return goal.goal_id, goal.approvals[0].approval_id

        goal_id, _ = await asking("cancelled", plan(pay("cancelled")))
        await self.alice.cancel(goal_id, reason="Not needed")
        _, request = await asking("rejected", plan(pay("rejected")))
        await self.bob.reject(request, comment="No")
        _, request = await asking("edited", plan(pay("edited")))
        await self.bob.edit(request, {"to": "edited", "amount": 45}, comment="Less")
        _, request = await asking("quorum", plan(pay("quorum", approval={"quorum": 2})))
        await self.bob.approve(request, comment="The first of two")
        goal_id, request = await asking("paused", plan(pay("paused"), tell("paused", requires=["pay"])))
        await self.alice.pause(goal_id, reason="Hold on")
        await self.bob.approve(request)
        goal_id, request = await asking("agent_completed", agent("desk.pay", "agent-completed"))
        await self.bob.approve(request)
        await self.alice.wait(goal_id)
        goal = await self.rest("replanned", plan(tell("replanned"), task("pay", "core.fail", requires=["tell"])))
        mended = plan(tell("replanned"), pay("replanned", requires=["tell"]))
        await self.alice.replan(goal.goal_id, mended, trigger="information_missing", reason="Pay instead")
        await self.alice.wait(goal.goal_id)

    async def _running(self):
        await self.hang("leased_idempotent", plan(task("ship", "shop.ship", {"to": "leased"})), "ship", "leased")
        await self.hang("leased", plan(task("print", "shop.print", {"to": "leased"})), "print", "leased")
        await self.hang("leased_agent", agent("desk.ship", "leased-agent"), "ship", "leased-agent")
        await self.hang("holding_a_limit", plan(task("reserve", "shop.reserve", {"to": "first"})), "reserve", "first")
        await self.reach("held_by_a_limit", plan(task("reserve", "shop.reserve", {"to": "second"})), "task.held")

    async def _soon_due(self):
        timer = plan(task("wait", "core.wait", {"seconds": SOON}), tell("timer", requires=["wait"]))
        retry = plan(task("book", "shop.book", {"to": "retry"}, retry={"max_attempts": 2, "backoff_ms": SOON * 1000}))
        await asyncio.gather(
            self.reach("timer", timer, "task.waited"),
            self.reach("retry", retry, "task.retry_scheduled"),
            self.reach("tool_waiting", plan(task("job", "shop.export", {"to": "job", "seconds": SOON})), "task.waited"),
            self.rest("approval_expiring", plan(pay("expiring", approval={"expires_in_ms": SOON * 1000}))),
        )
        await self.alice.add_schedule(plan(task("tick", "core.echo", {"on": "time"})), cron="@every 5s")

        async def fired():
            return (await self.alice.schedules())[0].last_goal_id

        await self.alice.wait(self.name("scheduled", await until(fired)))

    async def with_no_worker(self):
        await self.submit("queued", plan(tell("queued")))
        await self.alice.cancel(self.goals["cancelling"]["goal_id"])
