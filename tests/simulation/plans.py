"""The executors, and random plans and policies for them. Every call's input has an `amount`, which rules can read."""

from functools import cache
from typing import NamedTuple

from synedrix.domain.agents.declarations import AgentDeclaration
from synedrix.domain.governance.policy import read_policy
from synedrix.domain.limits import Limits
from synedrix.domain.plans.plan import GROUP
from synedrix.domain.records import ASK, RECEIVE, TIMER
from synedrix.domain.registry.catalog import Catalog
from tests.plans.support import cond, executor, ref, task
from tests.rules.world import CORE

UNDOING = {"refund": "low", "recall": "low"}
_DOING = {"note": "low", "mail": "low", "ship": "low", "pay": "irreversible", "wire": "high"}
EFFECTS = _DOING | UNDOING
NOT_IDEMPOTENT = {"mail", "wire", "recall"}
DEPUTY, DEPUTY_AFTER_MS = "finance", 9000
# Of a message's payload, and of a form's answer.
_SCHEMA = {"type": "object", "required": ["amount"]}
_WAITS = {
    RECEIVE: [{"name": "paid"}, {"name": "paid", "schema": _SCHEMA}, {"name": "shipped"}],
    TIMER: [{"seconds": 0}, {"seconds": 8}, {"seconds": 60}],
    ASK: [{"question": "How much?", "schema": _SCHEMA}],
}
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
_CAPABILITIES = ["quick", "quick", "slow", "inner", "inner", "clerk", "clerk", "clerk", "ship", "note", *_DOING]
_IN_A_PROCESS = ["quick", "slow", "clerk", "note", "note", "note", "mail", *_DOING, *_WAITS]


@cache
def catalog(without=None):
    """`without` is a capability that no worker offers just now."""
    return Catalog([*CORE, *(executor(name, available=name != without, **more) for name, more in _DECLARED.items())])


def amount(rng):
    return {"amount": rng.randrange(4)}


def _calls(written):
    return written["required_capability"] not in _WAITS


def _once(written):
    return not ("for_each" in written or "repeat" in written)


def links(rng, written, earlier):
    if earlier:
        written[rng.choice(["requires", "requires_any", "after"])] = rng.sample(earlier, min(len(earlier), 2))


def reference(rng, written, earlier):
    # A wait has a name of its own kind, and no amount in its result.
    if (earlier := [name for name in earlier if not name.startswith("w")]) and _calls(written):
        field = rng.choice(["amount", "absent"])
        written["input_payload"] = {"amount": ref(f"{rng.choice(earlier)}.result.{field}")}


def condition(rng, written, earlier):
    on_an_ending = [cond(f"{name}.status", "eq", rng.choice(["succeeded", "failed"])) for name in earlier]
    written["when"] = rng.choice([cond("goal.input.amount", "ge", 1), *on_an_ending])


def optional(rng, written, earlier):
    written["optional"] = True


def for_each(rng, written, earlier):
    # An item is its own index, as a round's is, so that a compensation can say which one it is for.
    items = list(range(rng.choice([0, 2, 2, 2, 3])))
    written["for_each"] = {"items": items, "max_items": 3, "concurrency": rng.choice([1, 2])}
    if _calls(written) and rng.random() < 0.7:
        written["input_payload"] = {"amount": ref("item")}


def repeat(rng, written, earlier):
    if "for_each" not in written:
        until = cond("item", "ge", rng.choice([1, 1, 2]))
        written["repeat"] = {"until": until, "max_times": rng.choice([1, 2, 2, 3]), "every_ms": rng.choice([0, 9000])}
        if _calls(written) and rng.random() < 0.4:
            written["input_payload"] = {"amount": ref(f"{written['task_id']}.result.amount", default=1)}


def compensation(rng, written, earlier):
    if _calls(written):
        name, capability = written["task_id"], rng.choice(list(UNDOING))
        input = {"amount": ref(f"{name}.input.amount"), "receipt": ref(f"{name}.result.receipt"), "task": name}
        input |= {} if _once(written) else {"item": ref("item")}
        undo = written["compensation"] = {"required_capability": capability, "input_payload": input}
        if rng.random() < 0.4:
            retry(rng, undo, earlier)


def retry(rng, written, earlier):
    capability = written["required_capability"]
    if capability not in NOT_IDEMPOTENT and (capability not in (GROUP, RECEIVE, ASK) or "timeout_ms" in written):
        written["retry"] = {"max_attempts": rng.randint(2, 3), "backoff_ms": rng.choice([0, 20_000])}


def timeout(rng, written, earlier):
    written["timeout_ms"] = rng.choice([5000, 45_000])


def fallback(rng, written, earlier):
    if _once(written) and "compensation" not in written:
        others = sorted({"slow", "note", "pay"} - {written["required_capability"]})
        written["fallback"] = {"required_capability": rng.choice(others)}
        written["fallback"] |= {} if _calls(written) and rng.random() < 0.35 else {"input_payload": amount(rng)}


def remediation(rng, written, earlier):
    if _once(written):
        capability = rng.choice(["quick", "note"])
        written["remediation"] = {"on": ["boom"], "required_capability": capability, "input_payload": amount(rng)}


def approval(rng, written, earlier):
    written["approval"] = dict(rng.choice([{}, *[{"expires_in_ms": 30_000}] * 2]))
    if written["required_capability"] != ASK:
        written["approval"] |= {"quorum": rng.choice([1, 1, 2])}
        written["approval"] |= rng.choice([{}, {}, {"when": cond("goal.input.amount", "ge", 2)}])


def _stays_open(written):
    """For long enough to be followed up."""
    return "approval" in written and (written["required_capability"], written.get("timeout_ms")) != (ASK, 5000)


def reminders(rng, written, earlier):
    if _stays_open(written):
        written["approval"] = written["approval"] | {"remind_every_ms": 8000}


def deputies(rng, written, earlier):
    if _stays_open(written):
        written["approval"] = written["approval"] | {"escalate": [{"after_ms": DEPUTY_AFTER_MS, "roles": [DEPUTY]}]}


# What a task may have, applied in this order. How likely each is: in a plan of a few calls, which is for all that can
# befall one call; in a process, which must get further to have something to undo; and in a race.
FEATURES = {
    links: (0.4, 0.75, 0.15),
    reference: (0.25, 0.12, 0),
    condition: (0.12, 0.05, 0.03),
    optional: (0.3, 0.15, 0.3),
    for_each: (0.1, 0.1, 0.1),
    repeat: (0.05, 0.12, 0.12),
    compensation: (0.06, 0.75, 0),
    timeout: (0.35, 0.25, 0.5),
    retry: (0.5, 0.3, 0.2),
    fallback: (0.25, 0.1, 0),
    remediation: (0.2, 0.05, 0),
    approval: (0.2, 0.08, 0.2),
    reminders: (0.4, 0.4, 0.4),
    deputies: (0.4, 0.4, 0.4),
}
CALLS, PROCESS, RACE = range(3)
_CHOICES = {CALLS: _CAPABILITIES, PROCESS: _IN_A_PROCESS, RACE: ["slow", RECEIVE, TIMER, *_WAITS]}


def random_task(rng, name, earlier, used, style=CALLS, capability=None):
    """The features that it got are added to `used`."""
    capability = capability or rng.choice(_CHOICES[style])
    written = task(name, capability, input_payload=rng.choice(_WAITS.get(capability) or [amount(rng)]))
    for feature, chances in FEATURES.items():
        if rng.random() < chances[style]:
            before = dict(written)
            feature(rng, written, earlier)
            if written != before:
                used.append(feature.__name__)
    return written | {"race": "first"} if style == RACE else written


def _tasks(rng, count, used, style, earlier=(), group_chance=0):
    tasks, names = [], list(earlier)
    for _ in range(count):
        capability = GROUP if rng.random() < group_chance else rng.choice(_CHOICES[style])
        name = f"{'w' if capability in _WAITS else 't'}{len(names)}"
        tasks.append(random_task(rng, name, earlier if style == RACE else names, used, style, capability))
        names.append(name)
        if capability == GROUP:
            used.append("group")
            tasks[-1]["tasks"] = _tasks(rng, rng.choice([1, 1, 2]), used, PROCESS, group_chance=group_chance / 2)
            tasks[-1]["output"] = {"amount": ref("goal.input.amount"), "receipt": "of a group"}
            if rng.random() < 0.5:
                tasks[-1].pop("compensation", None)
    return tasks


def random_plan(rng, used, style):
    plan = {"input": amount(rng), "compensate": rng.choice(["auto", "auto", "manual"])}
    if style == CALLS:
        return plan | {"tasks": _tasks(rng, rng.choice([1, 1, 1, 2, 2, 2, 3]), used, CALLS)}
    if style == PROCESS:
        return plan | {"tasks": _tasks(rng, rng.choice([2, 2, 3, 3, 4]), used, PROCESS, group_chance=0.13)}
    used.append("race")
    before = _tasks(rng, rng.choice([0, 0, 1]), used, PROCESS)
    return plan | {"tasks": before + _tasks(rng, rng.choice([2, 2, 3]), used, RACE, [t["task_id"] for t in before])}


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
    capabilities, demands = [*EFFECTS, *_DOING, "quick", "slow", "clerk"], ["allow", "allow", *_DEMANDS]
    rules = {Rule(rng.choice(capabilities), rng.randrange(3), rng.choice(demands)) for _ in range(rng.randrange(5))}
    return sorted(rules)


@cache
def policy_of(rule):
    written = {"rule_id": "r", "capability": rule.capability, "when": cond("input.amount", "ge", rule.lowest)}
    name = "-".join(map(str, rule)).replace(" ", "-")
    return read_policy({"policy_id": name, "rules": [written | _DEMANDS[rule.demand]]}, Limits())
