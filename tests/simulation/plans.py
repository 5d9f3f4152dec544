"""The executors, and random plans and policies for them. Every input is `{"amount": n}`, so that rules can read it."""

from functools import cache
from typing import NamedTuple

from synedrix.domain.agents.declarations import AgentDeclaration
from synedrix.domain.governance.policy import read_policy
from synedrix.domain.limits import Limits
from synedrix.domain.registry.catalog import Catalog
from tests.plans.support import cond, executor, ref, task

EFFECTS = {"note": "low", "mail": "low", "ship": "low", "pay": "irreversible", "wire": "high"}
NOT_IDEMPOTENT = {"mail", "wire"}
TOOLS = {"slow": "auto", "note": "policy", "mail": "policy", "pay": "hitl", "wire": "policy"}
CLERK = AgentDeclaration(
    agent_id="clerk",
    name="Clerk",
    decision_scope="execute",
    tool_permissions=[
        {
            "tool_id": f"tool:shop-{name}",
            "capability": name,
            "side_effect_class": EFFECTS.get(name, "none"),
            "approval_tier": tier,
            "approval": None if name in NOT_IDEMPOTENT else {"expires_in_ms": 50_000},
        }
        for name, tier in TOOLS.items()
    ],
)
_DECLARED = {
    "quick": {"type": "deterministic_function", "inline": True},
    "slow": {"type": "deterministic_function"},
    "screen": {"type": "deterministic_function"},
    "inner": {"type": "workflow"},
    "clerk": {"type": "agent", "agent": CLERK},
    **{name: {"side_effect_class": rank, "idempotent": name not in NOT_IDEMPOTENT} for name, rank in EFFECTS.items()},
}
_DECLARED["ship"]["callback_ms"] = 60_000
_CAPABILITIES = ["quick", "quick", "slow", "inner", "inner", "clerk", "clerk", "clerk", "ship", "note", *EFFECTS]


@cache
def catalog(without=None):
    """`without` is a capability that no worker offers just now."""
    return Catalog(executor(name, available=name != without, **declared) for name, declared in _DECLARED.items())


def amount(rng):
    return {"amount": rng.randrange(4)}


def links(rng, written, earlier):
    if earlier:
        written[rng.choice(["requires", "requires_any", "after"])] = rng.sample(earlier, min(len(earlier), 2))


def reference(rng, written, earlier):
    if earlier:
        field = rng.choice(["amount", "amount", "absent"])
        written["input_payload"] = {"amount": ref(f"{rng.choice(earlier)}.result.{field}")}


def condition(rng, written, earlier):
    on_an_ending = [cond(f"{name}.status", "eq", rng.choice(["succeeded", "failed"])) for name in earlier]
    written["when"] = rng.choice([cond("goal.input.amount", "ge", 1), *on_an_ending])


def optional(rng, written, earlier):
    written["optional"] = True


def for_each(rng, written, earlier):
    items = [rng.randrange(4) for _ in range(rng.choice([0, 2, 2, 3]))]
    written["for_each"] = {"items": items, "max_items": 3, "concurrency": rng.choice([1, 2])}
    written["input_payload"] = {"amount": ref("item")}


def retry(rng, written, earlier):
    if written["required_capability"] not in NOT_IDEMPOTENT:
        written["retry"] = {"max_attempts": rng.randint(2, 3), "backoff_ms": rng.choice([0, 20_000])}


def timeout(rng, written, earlier):
    written["timeout_ms"] = rng.choice([5000, 45_000])


def fallback(rng, written, earlier):
    if "for_each" not in written:
        others = sorted({"slow", "note", "pay"} - {written["required_capability"]})
        written["fallback"] = {"required_capability": rng.choice(others)}
        written["fallback"] |= rng.choice([{}, {"input_payload": amount(rng)}])


def remediation(rng, written, earlier):
    if "for_each" not in written:
        capability = rng.choice(["quick", "note"])
        written["remediation"] = {"on": ["boom"], "required_capability": capability, "input_payload": amount(rng)}


def approval(rng, written, earlier):
    written["approval"] = {"quorum": rng.choice([1, 1, 2])} | rng.choice([{}, *[{"expires_in_ms": 30_000}] * 2])
    written["approval"] |= rng.choice([{}, {}, {"when": cond("goal.input.amount", "ge", 2)}])


# What a task may have, and how likely each is. They are applied in this order.
FEATURES = {
    links: 0.4,
    reference: 0.25,
    condition: 0.12,
    optional: 0.3,
    for_each: 0.12,
    retry: 0.5,
    timeout: 0.35,
    fallback: 0.25,
    remediation: 0.2,
    approval: 0.2,
}


def random_task(rng, name, earlier, used=None):
    written = task(name, rng.choice(_CAPABILITIES), input_payload=amount(rng))
    for feature, chance in FEATURES.items():
        if rng.random() < chance:
            before = dict(written)
            feature(rng, written, earlier)
            if used is not None and written != before:
                used.append(feature)
    return written


def random_plan(rng, used):
    """The features that it got are added to `used`."""
    names = [f"t{number}" for number in range(rng.choice([1, 1, 1, 2, 2, 2, 3, 4]))]
    return {"input": amount(rng), "tasks": [random_task(rng, name, names[:n], used) for n, name in enumerate(names)]}


class Rule(NamedTuple):
    """A policy rule, in a form that the invariants can read without the Policy Guard."""

    capability: str
    lowest: int
    demand: str


_DEMANDS = {
    "allow": {"decision": "allow"},
    "block": {"decision": "block"},
    "approver": {"decision": "require_approval", "approval": {"expires_in_ms": 60_000}},
    "two from finance": {"decision": "require_approval", "approval": {"roles": ["finance"], "quorum": 2}},
    "screen": {"require_step": {"required_capability": "screen", "input_payload": {"amount": ref("input.amount")}}},
}


def random_rules(rng):
    capabilities, demands = [*EFFECTS, *EFFECTS, "quick", "slow", "clerk"], ["allow", "allow", *_DEMANDS]
    rules = {Rule(rng.choice(capabilities), rng.randrange(3), rng.choice(demands)) for _ in range(rng.randrange(5))}
    return sorted(rules)


@cache
def policy_of(rule):
    written = {"rule_id": "r", "capability": rule.capability, "when": cond("input.amount", "ge", rule.lowest)}
    name = "-".join(map(str, rule)).replace(" ", "-")
    return read_policy({"policy_id": name, "rules": [written | _DEMANDS[rule.demand]]}, Limits())
