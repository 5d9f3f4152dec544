"""Running one plan in a tenant of its own, with a worker in the test's process and scripted people."""

import os
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator, Mapping, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass
from itertools import count
from typing import Literal
from uuid import uuid4

from synedrix.client import Client
from synedrix.domain.errors import did_you_mean
from synedrix.domain.records import Approval, GoalView
from synedrix.domain.values import Json
from synedrix.local.services import settings_for
from synedrix.local.state import StackInfo
from synedrix.manifests.loading import load_apps
from synedrix.sdk.app import App
from synedrix.services.governance.keys import create_key
from synedrix.settings import load_settings
from synedrix.sources import Input, Source, configured_limits, load
from synedrix.store.database import Database
from synedrix.testing.stubs import apps_for
from synedrix.workers.process import running_worker

Decision = Literal["approve", "reject"] | Callable[[Client, Approval], Awaitable[object]]


@dataclass(frozen=True)
class PlanRunner:
    stack: StackInfo

    async def __call__(
        self,
        plan: Source,
        *,
        input: Input | None = None,
        apps: Sequence[App | str | os.PathLike[str]] = (),
        stubs: Mapping[str, object] | None = None,
        decisions: Mapping[str, Decision | list[Decision]] | None = None,
        policies: Sequence[Source] = (),
    ) -> GoalView:
        """The goal, once it has ended or waits for a decision that is not scripted. Each decision is used once."""
        document = load(plan, configured_limits())
        script = _read_script(decisions or {})
        tenant_id = f"test-{uuid4().hex}"
        loaded = [app if isinstance(app, App) else load_apps([os.fspath(app)])[1] for app in apps]
        served = apps_for(tenant_id, loaded, stubs or {}, set(_capabilities(document.value)))
        settings = settings_for(self.stack, load_settings()).model_copy(update={"postgres_pool_size": 4})
        async with Database.open(settings) as db, running_worker(settings, served):
            tenant = _Tenant(db, self.stack.api_url, tenant_id)
            async with tenant.member("submitter", ["admin"]) as client:
                for policy in policies:
                    await client.apply_policy(policy)
                goal = await client.run(document, input=input)
                while request := _next_scripted(goal, script):
                    await tenant.decide(request, script[request.task_id].pop(0))
                    goal = await client.wait(goal.goal_id)
        # Checked afterwards, since a repair can add tasks.
        names = [task.task_id for task in goal.tasks]
        if goal.status == "suspended" and (stray := next((name for name in script if name not in names), None)):
            raise ValueError(f'there is a decision for "{stray}", but no such task.{did_you_mean(stray, names)}')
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
        roles = sorted({"approver", *(role for rule in request.rules for role in rule.roles)})
        while request.status == "pending":
            async with self.member(f"reviewer-{next(self._reviewers)}", roles) as reviewer:
                if callable(decision):
                    await decision(reviewer, request)
                    return
                vote = reviewer.approve if decision == "approve" else reviewer.reject
                request = await vote(request.approval_id)


def _read_script(decisions: Mapping[str, Decision | list[Decision]]) -> dict[str, list[Decision]]:
    script = {task_id: list(given) if isinstance(given, list) else [given] for task_id, given in decisions.items()}
    for task_id, answers in script.items():
        if not all(callable(answer) or answer in ("approve", "reject") for answer in answers):
            raise ValueError(f'a decision for "{task_id}" must be "approve", "reject" or an async function')
    return script


def _next_scripted(goal: GoalView, script: Mapping[str, list[Decision]]) -> Approval | None:
    return next((each for each in goal.approvals if each.status == "pending" and script.get(each.task_id)), None)


def _capabilities(value: Json) -> Iterator[str]:
    """Those of tasks, fallbacks and remediations, in a plan that has not been checked yet."""
    if isinstance(value, dict) and isinstance(capability := value.get("required_capability"), str):
        yield capability
    for part in value.values() if isinstance(value, dict) else value if isinstance(value, list) else ():
        yield from _capabilities(part)
