"""The control plane's side of a tenant's own worker: the same four calls as any worker's, within one key's reach."""

import random
from collections.abc import Callable, Sequence
from typing import TypeVar

from synedrix.bus.updates import WORK_ON_OFFER
from synedrix.domain.errors import Forbidden, NotFound, Refused, refused
from synedrix.domain.governance.principals import Principal, covered
from synedrix.domain.registry.catalog import Executor, Offers, is_remote, offer_id
from synedrix.domain.scheduling.remote import Claim, Enrol, Enrolled, Finish, Gate, Holding, Poll, vetted
from synedrix.domain.scheduling.state import goal_of
from synedrix.domain.scheduling.step import Step
from synedrix.domain.scheduling.work import Lease, Report, Work
from synedrix.services.runtime import Runtime
from synedrix.services.scheduling.work import StorePort
from synedrix.store import registry
from synedrix.store import state as stored

T = TypeVar("T")
ROLE = "worker"
_MOST_EXECUTORS = 10_000


class _TenantPort(StorePort):
    """No activity is waiting for these answers, so the workflow is told of what it has to do."""

    def __init__(self, rt: Runtime, who: Principal, worker: str = "", offers: Offers | None = None) -> None:
        super().__init__(rt, _worker_prefix(who) + worker, offers or {})

    async def change(self, lease: Lease, operation: Callable[[Step], T]) -> T:
        value = await super().change(lease, operation)
        news = self.next
        if news and (news.executions or news.slices or news.delay is not None or news.status != "active"):
            self.rt.transport.wake(lease.tenant_id, goal_of(lease.execution_id), news, "due")
        return value

    def _vet(self, step: Step, lease: Lease, report: Report) -> Report:
        task = step.state.executing(lease.execution_id)
        return vetted(report, step.state.definition(task), step.rules, lease.tenant_id) if task else report


def _worker_prefix(who: Principal) -> str:
    return f"tenant:{who.business_instance_id or ''}:{who.name}/"


def _may_serve(who: Principal, executor: Executor) -> bool:
    in_scope = who.capabilities is None or covered(executor.capability, who.capabilities)
    return is_remote(executor.app) and in_scope and who.may_reach(executor.business_instance_id)


async def _own(rt: Runtime, who: Principal) -> dict[str, Executor]:
    who.require(ROLE)
    async with rt.db.tenant(who.tenant) as tx:
        known = (await rt.configs.current(tx)).rules.catalog.by_offer_id
    return {name: executor for name, executor in known.items() if _may_serve(who, executor)}


async def enrol(rt: Runtime, who: Principal, request: Enrol) -> Enrolled:
    known = await _own(rt, who)
    if request.tenant_id != who.tenant:
        raise Forbidden(f'this key is for the tenant "{who.tenant}", not "{request.tenant_id}"')
    executors = [offer.executor(who.tenant) for offer in request.offers]
    offered = {offer_id(executor.key): executor for executor in executors}
    if len(offered) < len(request.offers):
        raise Refused("the same executor is offered twice")
    if stray := [executor for executor in offered.values() if not _may_serve(who, executor)]:
        raise Forbidden(f'this key may not offer "{stray[0].capability}", which is outside its scope')
    if len(known | offered) > _MOST_EXECUTORS:
        raise refused("limit_exceeded", f"a tenant may have at most {_MOST_EXECUTORS:,} executor versions")
    # Declaring empties every process's cache, so a worker that only restarts does not.
    declared = {name: known[name].model_copy(update={"offered_at": None}) for name in offered if name in known}
    if changed := [executor for name, executor in offered.items() if declared.get(name) != executor]:
        async with rt.db.tenant(who.tenant) as tx:
            await registry.declare(tx, changed)
    return Enrolled(offer_ids=list(offered), lease_seconds=rt.settings.lease_seconds)


async def poll(rt: Runtime, who: Principal, request: Poll, wait: float) -> list[str]:
    """Executions to claim. Asking also keeps the worker's executors available."""
    own = await _own(rt, who)
    wanted = [name for name in request.offer_ids if name in own]
    if request.offer_ids and not wanted:
        raise Refused("this worker's app has been retired. Starting the worker again would offer it anew")

    async def probe(last: bool) -> list[str] | None:
        async with rt.db.tenant(who.tenant) as tx:
            found = await stored.on_offer(tx, wanted, request.known, 2 * request.most)
        # A choice among the oldest, so that two workers seldom reach for the same ones.
        return random.sample(found, min(request.most, len(found))) or None

    async with rt.db.platform() as connection:
        worker_id = request.worker and _worker_prefix(who) + request.worker
        await registry.still_offered(connection, [own[name] for name in wanted], worker_id, who.tenant)
    with rt.updates.watch(who.tenant, WORK_ON_OFFER) as watch:
        return await watch.until(probe, min(wait, rt.settings.executor_grace_seconds / 4)) or []


def _lease(who: Principal, holding: Holding) -> Lease:
    return Lease(who.tenant, holding.execution_id, holding.lease_id)


async def _taken(rt: Runtime, who: Principal, holding: Holding) -> Lease:
    who.require(ROLE)
    async with rt.db.tenant(who.tenant) as tx:
        if not (await stored.worker_of(tx, holding.execution_id) or "").startswith(_worker_prefix(who)):
            raise NotFound("this key has taken no such execution")
    return _lease(who, holding)


async def claim(rt: Runtime, who: Principal, request: Claim) -> Work | None:
    own = await _own(rt, who)
    offers = {own[name].key: own[name] for name in request.offer_ids if name in own}
    return await _TenantPort(rt, who, request.worker, offers).claim(_lease(who, request))


async def renew(rt: Runtime, who: Principal, leases: Sequence[Holding]) -> dict[str, bool]:
    who.require(ROLE)
    return await _TenantPort(rt, who).renew([_lease(who, holding) for holding in leases])


async def gate(rt: Runtime, who: Principal, request: Gate) -> bool:
    return await _TenantPort(rt, who).gate(await _taken(rt, who, request), [hook.match() for hook in request.hooks])


async def report(rt: Runtime, who: Principal, request: Finish) -> bool:
    return await _TenantPort(rt, who).report(await _taken(rt, who, request), request.report.report())
