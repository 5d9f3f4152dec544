"""The executors that a tenant may use."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from datetime import datetime
from typing import Any, Literal

from pydantic import BaseModel

from synedrix.domain.agents import AgentDeclaration
from synedrix.domain.contracts import Contract
from synedrix.domain.records import ExecutorRef, TaskDefinition
from synedrix.domain.statuses import ExecutorType, SideEffectClass
from synedrix.domain.values import digest

CORE_APP = "core"
# Ends the name of an app that its tenant serves over HTTP. Temporal carries none of its executions.
REMOTE = "@tenant"
ExecutorKey = tuple[str, str, str]


class Executor(BaseModel):
    """What an executor declares. `app` is `name` for a shared app and `tenant/name` for a tenant's own."""

    app: str
    id: str
    version: str
    type: ExecutorType
    capability: str
    description: str = ""
    tenant_id: str | None = None
    business_instance_id: str | None = None
    side_effect_class: SideEffectClass = "none"
    approval_mode: Literal["hitl"] | None = None
    idempotent: bool = True
    inline: bool = False
    timeout_ms: int | None = None
    concurrency: int | None = None
    rate: str | None = None
    input_schema: dict[str, Any]
    output_schema: dict[str, Any] | None = None
    agent: AgentDeclaration | None = None
    available: bool = True
    offered_at: datetime | None = None

    @property
    def key(self) -> ExecutorKey:
        return self.app, self.id, self.version

    @property
    def ref(self) -> ExecutorRef:
        return ExecutorRef(type=self.type, id=self.id, version=self.version)


Offers = Mapping[ExecutorKey, Executor]


def is_remote(app: str) -> bool:
    return app.endswith(REMOTE)


def short_name(app: str) -> str:
    """What the app calls itself."""
    return app.rpartition("/")[2].removesuffix(REMOTE)


def offer_id(key: ExecutorKey) -> str:
    """Names an executor outside its tenant's tables, without saying what it is."""
    return digest(key)


def bound_key(task: TaskDefinition) -> ExecutorKey:
    return task.app, task.executor.id, task.executor.version


class Catalog:
    def __init__(self, executors: Iterable[Executor]) -> None:
        self.executors = {executor.key: executor for executor in executors}
        self.served_apps = {executor.app for executor in self.executors.values() if executor.available}
        self.by_offer_id = {offer_id(key): executor for key, executor in self.executors.items()}
        self.by_capability: dict[str, list[Executor]] = defaultdict(list)
        for executor in sorted(self.executors.values(), key=_preference, reverse=True):
            self.by_capability[executor.capability].append(executor)
        self.inputs = {key: Contract(executor.input_schema) for key, executor in self.executors.items()}
        self.outputs = {key: Contract(e.output_schema) for key, e in self.executors.items() if e.output_schema}

    def capabilities_of(self, task: TaskDefinition) -> list[str]:
        """Its own and, for an agent, those of its active tools."""
        executor = self.executors.get(bound_key(task))
        tools = executor.agent.tool_permissions if executor and executor.agent else []
        return [task.required_capability, *(t.capability for t in tools if t.tool_id in (task.active_tool_set or ()))]

    def available(self, task: TaskDefinition) -> bool:
        executor = self.executors.get(bound_key(task))
        return executor is not None and executor.available


def _preference(executor: Executor) -> tuple[object, ...]:
    # The narrowest scope wins even while it is down: a tenant's work must not slip to a shared executor unasked.
    return (
        executor.business_instance_id is not None,
        executor.tenant_id is not None,
        executor.available,
        [int(number) for number in re.findall(r"[0-9]+", executor.version)],
        executor.offered_at.timestamp() if executor.offered_at else 0,
        executor.key,
    )
