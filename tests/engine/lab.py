"""One worker for many tests. Each test has a Business Instance of its own, and scripts its executors by task id."""

import inspect
from dataclasses import dataclass

from synedrix import App, Context
from tests.tenants import Tenant, eventually


@dataclass(frozen=True)
class Call:
    ctx: Context
    input: dict


class Lab(Tenant):
    """An executor that has no script returns its input."""

    def __init__(self, host, instance, cleanup):
        super().__init__(host.stack, host.settings, host.db, cleanup)
        self.id, self.app, self.instance = host.id, host.app, instance
        self.calls, self.scripts = [], {}
        self.hook = lambda call: None

    async def key(self, name, *roles, **scope):
        return await super().key(name, *roles, business_instance_id=self.instance, **scope)

    def script(self, function):
        """The body of the task that is named like this function."""
        self.scripts[function.__name__] = function
        return function

    def called(self, task_id):
        return [call for call in self.calls if call.ctx.task_id == task_id]

    def inputs(self, task_id):
        return [call.input for call in self.called(task_id)]

    async def run(self, *tasks, **fields):
        return await self.alice.run({"tasks": tasks, **fields})

    async def submit(self, *tasks, **fields):
        return await self.alice.submit({"tasks": tasks, **fields})

    async def settled(self, goal):
        return await self.alice.wait(goal.goal_id)

    async def approve(self, goal):
        await self.bob.approve((await self.request(goal)).approval_id)
        return await self.settled(goal)

    async def replan(self, goal, *tasks, trigger="recoverable_failure", by=None, **options):
        return await (by or self.alice).replan(goal.goal_id, {"tasks": tasks}, trigger=trigger, reason="why", **options)

    async def rules(self, *rules):
        return await self.admin.apply_policy(
            {"policy_id": "house", "business_instance_id": self.instance, "rules": rules}
        )

    async def effects(self, goal):
        """For each intent, oldest first: whether it has a result row, and whether that says it happened."""
        rows = await self.rows(
            """SELECT r.execution_id IS NOT NULL, r.happened FROM runtime.effect_intents i
            LEFT JOIN runtime.effect_results r USING (tenant_id, task_graph_id, execution_id)
            WHERE i.task_graph_id = $1 ORDER BY i.created_at""",
            goal.graph.task_graph_id,
        )
        return [tuple(row) for row in rows]


def equip(app: App, labs):
    def plain(ctx: Context, **input):
        lab = labs[ctx.business_instance_id]
        lab.calls.append(Call(ctx, input))
        return lab.scripts[ctx.task_id](ctx) if ctx.task_id in lab.scripts else input

    async def awaited(ctx: Context, **input):
        return await _result(plain(ctx, **input))

    app.function("work")(awaited)
    app.function("work.plain")(plain)
    app.function("work.inline", inline=True)(awaited)
    app.tool("mail", side_effect_class="low")(awaited)
    app.tool("mail.idempotent", side_effect_class="low", idempotent=True)(awaited)
    app.tool("pay", side_effect_class="irreversible")(awaited)

    @app.policy_hook
    async def scripted(call):
        return await _result(labs[call["business_instance_id"]].hook(call))


async def _result(answer):
    return await answer if inspect.isawaitable(answer) else answer


def raising(error):
    def script(_):
        raise error

    return script


def rule(rule_id, decision=None, capability="*", **fields):
    return {"rule_id": rule_id, "capability": capability, **({"decision": decision} if decision else {}), **fields}


def attempts(goal, task_id):
    """The statuses of a task's executions, in order."""
    executions = [execution for execution in goal.executions if execution.task_id == task_id]
    return [execution.status for execution in sorted(executions, key=lambda execution: execution.attempt)]


def of_type(events, event_type):
    return [event for event in events if event.event_type == event_type]


async def retire(tenant, app):
    """Register an app, and make it look as if its last worker had left long ago."""
    async with tenant.worker(app):
        pass
    await tenant.rows(
        """UPDATE platform.offers SET seen_at = now() - interval '1 day'
        WHERE offer_id IN (SELECT offer_id FROM runtime.executors WHERE declaration ->> 'app' = $1)""",
        app.full_name,
    )

    async def noticed():
        return not any(
            executor.available for executor in await tenant.admin.executors() if executor.app == app.full_name
        )

    await eventually(noticed)
