"""Applying policies, and trying them first."""

import asyncio
from collections.abc import Iterator
from itertools import islice
from operator import attrgetter

from synedrix.domain.errors import Forbidden, did_you_mean, refused
from synedrix.domain.governance.policy import Policy, PolicySet, Ruling, read_policy
from synedrix.domain.governance.policy_lint import AppliedPolicy, suspicions
from synedrix.domain.governance.principals import BUILT_IN_ROLES, Principal
from synedrix.domain.messages import PolicyTrial, SampleCall, TrialResult, TriedCall
from synedrix.domain.scheduling.state import Rules
from synedrix.domain.values import Json, fingerprint
from synedrix.services.plans.misspellings import keys_in_reach
from synedrix.services.runtime import Runtime
from synedrix.store import records, registry
from synedrix.store.database import Transaction

_MOST_CALLS_TRIED = 50_000
_MOST_CALLS_SHOWN = 1000


def _visible(policy: Policy, who: Principal) -> bool:
    return policy.business_instance_id is None or who.may_reach(policy.business_instance_id)


def same_name(one: Policy, other: Policy) -> bool:
    name = attrgetter("scope", "business_instance_id", "policy_id")
    return name(one) == name(other)


async def list_policies(rt: Runtime, who: Principal, policy_id: str | None = None) -> list[Policy]:
    """Those in force, or every version of one."""
    who.require(*sorted(BUILT_IN_ROLES))
    async with rt.db.tenant(who.tenant_id) as tx:
        if policy_id:
            return await registry.policy_versions(tx, policy_id, who.business_instance_id)
        return [policy for policy in await registry.policies(tx) if _visible(policy, who)]


async def apply_policy(rt: Runtime, who: Principal, document: Json) -> AppliedPolicy:
    """Store the next version. Applying the rules that are in force changes nothing."""
    who.require("admin")
    policy = await asyncio.to_thread(read_policy, document, rt.settings)
    if (policy.scope == "platform") != (who.tenant_id is None):
        raise Forbidden("a platform policy needs a platform key, and any other needs a key of its tenant")
    if not who.may_reach(policy.business_instance_id):
        raise Forbidden(f"this key may apply policies only with business_instance_id: {who.business_instance_id}")
    async with rt.db.tenant(who.tenant_id) as tx:
        catalog = (await rt.configs.current(tx)).rules.catalog
    doubts = suspicions(policy, catalog, await keys_in_reach(rt.db, who))
    warnings = await asyncio.to_thread(lambda: list(islice(doubts, 100)))
    async with rt.db.tenant(who.tenant_id) as tx:
        await registry.touch(tx)
        in_force, tx.commit = await put(tx, policy, who.name)
    return AppliedPolicy(**dict(in_force), warnings=warnings)


async def put(tx: Transaction, policy: Policy, by: str) -> tuple[Policy, bool]:
    """The version in force afterwards, and whether it is new. The registry's lock must be held."""
    current = next((other for other in await registry.policies(tx) if same_name(policy, other)), None)
    if current and fingerprint(current.rules) == fingerprint(policy.rules):
        return current, False
    policy = policy.model_copy(update={"version": current.version + 1 if current else 1})
    await registry.add_policy(tx, policy, by)
    return policy, True


async def try_policy(rt: Runtime, who: Principal, trial: PolicyTrial) -> TrialResult:
    """Judge calls by the policies in force, and again with this one among them. Hooks are not run."""
    who.require("admin")
    policy = await asyncio.to_thread(read_policy, trial.policy, rt.settings)
    async with rt.db.tenant(who.tenant_id, snapshot=True) as tx:
        rules = (await rt.configs.current(tx)).rules
        if trial.call:
            calls = [_sample(trial.call, who, rules, policy)]
        else:
            calls = await records.past_calls(tx, who.business_instance_id, trial.goals, _MOST_CALLS_TRIED)
    proposed = PolicySet([*(other for other in rules.policies.policies if not same_name(policy, other)), policy])
    tried = await asyncio.to_thread(lambda: list(_compare(calls, who, rules.policies, proposed, bool(trial.call))))
    return TrialResult(tried=len(calls), calls=tried[:_MOST_CALLS_SHOWN])


def _sample(call: SampleCall, who: Principal, rules: Rules, policy: Policy) -> dict[str, Json]:
    instance = who.business_instance_id or call.business_instance_id or policy.business_instance_id
    known = rules.catalog.by_capability
    if not (offers := rules.catalog.offers(call.capability, instance)):
        message = f'no executor offers "{call.capability}".{did_you_mean(call.capability, known)}'
        raise refused("unknown_capability", message, "call.capability")
    return {
        "required_capability": call.capability,
        "executor": offers[0].ref.model_dump(),
        "side_effect_class": offers[0].side_effect_class,
        "input": call.input,
        "submitter": call.submitter or who.name,
        "business_instance_id": instance,
        "agent_id": call.agent_id,
    }


def _compare(
    calls: list[dict[str, Json]], who: Principal, now: PolicySet, proposed: PolicySet, show_all: bool
) -> Iterator[TriedCall]:
    for row in calls:
        call = {**row, "capability": row["required_capability"], "tenant_id": who.tenant_id}
        before, after = now.judge(call), proposed.judge(call)
        if show_all or _effect(before) != _effect(after):
            yield TriedCall(
                goal_id=row.get("goal_id"),
                task_id=row.get("task_id"),
                capability=call["capability"],
                input=call["input"],
                before=before.decision,
                after=after.decision,
                reasons=[match.explanation for match in after.decisive],
                demands=[match.step.required_capability for match in after.steps if match.step],
            )


def _effect(ruling: Ruling) -> object:
    who_decides = {fingerprint(match.approval) for match in ruling.decisive if match.approval}
    return ruling.decision, who_decides, {fingerprint(match.step) for match in ruling.steps}
