"""Running one plan in a tenant of its own, with a worker in the test's process and scripted people."""

import asyncio
import os
from collections.abc import AsyncIterator, Callable, Iterator, Mapping, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass
from itertools import count
from typing import cast
from uuid import uuid4

from synedrix.client import Client
from synedrix.domain.errors import did_you_mean
from synedrix.domain.records import RECEIVE, Approval, GoalView
from synedrix.domain.statuses import GRAPH_ENDINGS
from synedrix.domain.values import Json
from synedrix.local.services import settings_for
from synedrix.local.state import StackInfo
from synedrix.manifests.loading import load_apps
from synedrix.sdk.app import App
from synedrix.services.governance.keys import create_key
from synedrix.settings import load_settings
from synedrix.sources import Input, Source, configured_limits, load_plan
from synedrix.store.database import Database
from synedrix.testing.rehearsal import Rehearsal, roles_for
from synedrix.testing.rehearsal.views import Rehearsed
from synedrix.testing.script import Answer, Decision, Move, Resolve, Said, is_said
from synedrix.testing.stubs import apps_for
from synedrix.workers.process import running_worker

Script = dict[str, list[Decision]]


@dataclass(frozen=True)
class PlanRunner:
    # Or what starts it, since a rehearsal needs none.
    stack: StackInfo | Callable[[], StackInfo]

    async def __call__(
        self,
        plan: Source,
        *,
        input: Input | None = None,
        apps: Sequence[App | str | os.PathLike[str]] = (),
        stubs: Mapping[str, object] | None = None,
        decisions: Mapping[str, Decision | list[Decision]] | None = None,
        policies: Sequence[Source] = (),
        then: Sequence[Move] | None = None,
    ) -> GoalView:
        """The goal, once it has ended or waits for something that is not scripted. Each decision is used once.

        With `then`, or if the plan is a process, it is rehearsed with no server.
        """
        document = load_plan(plan, input, configured_limits())
        script = _read_script(decisions or {})
        for index, move in enumerate(then or ()):
            if not isinstance(move, Move):
                raise ValueError(f"then[{index}] must be Send(…), Skip(…), Decide(…), Cancel() or Compensate()")
        tenant_id = f"test-{uuid4().hex}"
        loaded = [app if isinstance(app, App) else load_apps([os.fspath(app)])[1] for app in apps]
        recipes = [each.recipe.plan for app in loaded for each in app.executors if each.recipe]
        served = apps_for(tenant_id, loaded, stubs or {}, set(_named("required_capability", document.value)))
        rehearsal = Rehearsal(load_settings(), tenant_id, served, policies)
        needs_client = next((name for name, answers in script.items() if any(map(callable, answers))), None)
        parts = await rehearsal.process_parts(document) if then is None else set()
        if needs_client and (then is not None or RECEIVE in parts):
            cause = "a run with `then` or with a wait for a message has no Client"
            raise ValueError(f'the decision for "{needs_client}" cannot be a function: {cause}')
        if then is not None or (parts and not needs_client):
            goal: GoalView = await rehearsal.run(document, cast("dict[str, list[Said]]", script), then or ())
        else:
            goal = await self._on_servers(document, tenant_id, served, script, policies)
        # Checked afterwards, since a repair can add tasks.
        names = [*(task.task_id for task in goal.tasks), *rehearsal.task_ids()]
        names += _named("task_id", [document.value, *recipes]) if isinstance(goal, Rehearsed) else ()
        is_open = goal.status not in GRAPH_ENDINGS
        if is_open and (stray := next((name for name in script if name not in names), None)):
            raise ValueError(f'there is a decision for "{stray}", but no such task.{did_you_mean(stray, names)}')
        return goal

    async def _on_servers(
        self, plan: Source, tenant_id: str, apps: list[App], script: Script, policies: Sequence[Source]
    ) -> GoalView:
        stack = await asyncio.to_thread(self.stack) if callable(self.stack) else self.stack
        settings = settings_for(stack, load_settings()).model_copy(update={"postgres_pool_size": 4})
        async with Database.open(settings) as db, running_worker(settings, apps):
            tenant = _Tenant(db, stack.api_url, tenant_id)
            async with tenant.member("submitter", ["admin"]) as client:
                for policy in policies:
                    await client.apply_policy(policy)
                goal = await client.run(plan)
                while request := _next_scripted(goal, script):
                    await tenant.decide(request, script[request.task_id].pop(0))
                    goal = await client.wait(goal.goal_id)
        return goal


class _Tenant:
    def __init__(self, db: Database, api_url: str, tenant_id: str) -> None:
        self._db = db
        self._api_url = api_url
        self._tenant_id = tenant_id
        self._reviewers = count(1)

    @asynccontextmanager
    async def member(self, name: str, roles: Sequence[str]) -> AsyncIterator[Client]:
        key = await create_key(self._db, tenant_id=self._tenant_id, name=name, roles=roles)
        async with Client(self._api_url, key.api_key) as client:
            yield client

    async def decide(self, request: Approval, decision: Decision) -> None:
        """`approve` brings as many reviewers as the quorums need, each with every role that the request names."""
        while request.status == "pending":
            async with self.member(f"reviewer-{next(self._reviewers)}", roles_for(request)) as reviewer:
                if callable(decision):
                    await decision(reviewer, request)
                    return
                if isinstance(decision, Answer):
                    request = await reviewer.answer(request.approval_id, decision.answer)
                elif isinstance(decision, Resolve):
                    request = await reviewer.resolve(request.approval_id, **vars(decision))
                else:
                    request = await (reviewer.approve if decision == "approve" else reviewer.reject)(
                        request.approval_id
                    )


def _read_script(decisions: Mapping[str, Decision | list[Decision]]) -> Script:
    script = {task_id: list(given) if isinstance(given, list) else [given] for task_id, given in decisions.items()}
    for task_id, answers in script.items():
        if not all(callable(answer) or is_said(answer) for answer in answers):
            kinds = '"approve", "reject", an Answer, a Resolve or an async function'
            raise ValueError(f'a decision for "{task_id}" must be {kinds}')
    return script


def _next_scripted(goal: GoalView, script: Mapping[str, list[Decision]]) -> Approval | None:
    return next((each for each in goal.approvals if each.status == "pending" and script.get(each.task_id)), None)


def _named(field: str, value: Json) -> Iterator[str]:
    """Each text that this field has, at any depth of a plan that has not been checked yet."""
    if isinstance(value, dict) and isinstance(name := value.get(field), str):
        yield name
    for part in value.values() if isinstance(value, dict) else value if isinstance(value, list) else ():
        yield from _named(field, part)
