"""Asking the projection, within a key's reach."""

from synedrix.domain.audit.lineage import Causes, Touched, ref
from synedrix.domain.errors import NotFound, Refused
from synedrix.domain.governance.principals import BUILT_IN_ROLES, Principal
from synedrix.domain.messages import Page
from synedrix.domain.scheduling.state import goal_of
from synedrix.projection import queries
from synedrix.services.runtime import Runtime
from synedrix.services.scheduling import reading


async def causes(rt: Runtime, who: Principal, outcome_id: str) -> Causes:
    goal_id = goal_of(outcome_id)
    await reading.glance(rt, who, goal_id)
    if not (found := await queries.causes(rt.graph, ref("Outcome", who.tenant, goal_id, outcome_id), outcome_id)):
        raise NotFound("the projection has no such outcome, or does not have it yet")
    return found


async def touched(
    rt: Runtime,
    who: Principal,
    executor: str | None,
    rule: str | None,
    version: str | None,
    cursor: str | None,
    limit: int,
) -> Page[Touched]:
    who.require(*sorted(BUILT_IN_ROLES))
    tenant_id = who.tenant
    what: dict[str, object]
    if executor and not rule:
        what = {"id": executor} | ({"version": version} if version else {})
    elif rule and not executor and "/" in rule and (not version or (version.isdecimal() and len(version) < 10)):
        policy_id, _, rule_id = rule.partition("/")
        what = {"policy_id": policy_id, "rule_id": rule_id}
        what |= {"policy_version": int(version)} if version else {}
    else:
        raise Refused("give either an executor's id, or a rule as POLICY_ID/RULE_ID. A policy's version is a number")
    found = await queries.touched(rt.graph, tenant_id, who.business_instance_id, what, cursor or "~", limit + 1)
    return reading.page(found, limit, lambda goal: goal.goal_id)
