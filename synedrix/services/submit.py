"""Accepting a goal."""

import asyncio
import secrets
import time
from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime
from itertools import islice
from typing import TypeVar

import asyncpg

from synedrix.domain.agents import Caller
from synedrix.domain.compiler import Submission, compile_plan
from synedrix.domain.demands import missing_steps
from synedrix.domain.errors import Conflict, Problem, Refused
from synedrix.domain.messages import Validation
from synedrix.domain.principals import Principal
from synedrix.domain.records import Goal
from synedrix.domain.scheduling.state import GoalState, Head, Rules
from synedrix.domain.values import Json, fingerprint
from synedrix.services.config import Config
from synedrix.services.runtime import Runtime
from synedrix.store import records, registry
from synedrix.store.steps import NewGoal
from synedrix.telemetry import spans

T = TypeVar("T")
_TASKS_WORTH_A_THREAD = 200


@dataclass(frozen=True)
class Accepted:
    goal_id: str
    warnings: list[Problem]
    created: bool
    active: bool


def submission_of(who: Principal) -> Submission:
    return Submission(who.tenant, who.name, who.business_instance_id, who.capabilities)


async def submit(
    rt: Runtime, who: Principal, plan: Json, idempotency_key: str | None = None, caller: Caller | None = None
) -> Accepted:
    """Goal, graph, tasks, edges and the first decisions are stored in one transaction, or nothing is."""
    submission = submission_of(who)
    who.require("submitter")
    began_ns = time.time_ns()
    new = NewGoal(
        idempotency_key,
        idempotency_key and fingerprint([who.name, who.business_instance_id, plan, *filter(None, [caller])]),
    )
    # Looked up before validation, so that a repeat is answered even if the plan would now be refused.
    if earlier := await _earlier(rt, who.tenant, new):
        return earlier
    config, now = await _config_now(rt, who.tenant)
    state, warnings = await _compute(plan, lambda: _compile(plan, submission, config.rules, now))
    if caller:
        state.head.caller, state.goal.correlation_id = caller, caller.correlation_id
    try:
        first = await rt.ledger.create(state, config, new)
    except asyncpg.UniqueViolationError:
        if earlier := await _earlier(rt, who.tenant, new):
            return earlier
        raise
    if url := rt.settings.otlp_url:
        lineage = spans.Lineage(who.tenant, state.goal.goal_id, state.goal.correlation_id)
        spans.submitted(url, lineage, began_ns, tasks=len(state.tasks))
    return Accepted(state.goal.goal_id, warnings, created=True, active=first.status == "active")


async def validate(rt: Runtime, who: Principal, plan: Json) -> Validation:
    submission = submission_of(who)
    who.require("submitter")
    config, now = await _config_now(rt, who.tenant)
    state, warnings = await _compute(plan, lambda: _compile(plan, submission, config.rules, now))
    structure = state.structure
    return Validation(
        graph_hash=structure.graph_hash, tasks=len(structure.nodes), edges=len(structure.links), warnings=warnings
    )


async def _earlier(rt: Runtime, tenant_id: str, new: NewGoal) -> Accepted | None:
    if not new.idempotency_key:
        return None
    async with rt.db.tenant(tenant_id) as tx:
        found = await records.by_idempotency_key(tx, new.idempotency_key)
    if found and found[1] != new.request_digest:
        raise Conflict("this idempotency key was used before, with another plan, input or submitter")
    return found and Accepted(found[0], [], created=False, active=False)


async def _config_now(rt: Runtime, tenant_id: str) -> tuple[Config, datetime]:
    async with rt.db.platform() as connection:
        revision, now = await registry.revision_now(connection)
    if config := rt.configs.cached(tenant_id, revision):
        return config, now
    async with rt.db.tenant(tenant_id) as tx:
        return await rt.configs.at(tx, revision), now


async def _compute(plan: Json, work: Callable[[], T]) -> T:
    """A large plan takes seconds, and must not hold up other requests."""
    tasks = plan.get("tasks") if isinstance(plan, dict) else None
    return await asyncio.to_thread(work) if isinstance(tasks, list) and len(tasks) > _TASKS_WORTH_A_THREAD else work()


def _compile(plan: Json, submission: Submission, rules: Rules, now: datetime) -> tuple[GoalState, list[Problem]]:
    compiled = compile_plan(plan, submission, rules.catalog, rules.limits)
    goal = Goal(
        tenant_id=submission.tenant_id,
        business_instance_id=compiled.business_instance_id,
        # Ids sort by time, which gives lists their order and keeps inserts at the end of each index.
        goal_id=f"g{round(now.timestamp() * 1000):011x}{secrets.token_hex(5)}",
        correlation_id=secrets.token_hex(16),
        submitter=submission.submitter,
        created_at=now,
        purpose=compiled.purpose,
        input=compiled.input,
        priority=max(compiled.priority, rules.share.top_priority),
    )
    if problems := list(islice(missing_steps(goal, compiled.structure, rules.policies, frozenset()), 100)):
        raise Refused(problems, compiled.warnings)
    return GoalState(goal, Head(clock=now), compiled.structure), compiled.warnings
