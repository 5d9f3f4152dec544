"""Fitting a plan to one tenant: the steps that its policy demands, and the executors that it has today."""

from collections.abc import Iterator
from dataclasses import replace

from synedrix.domain.errors import Path
from synedrix.domain.governance.demands import unmet_demands
from synedrix.domain.governance.policy import describe_call
from synedrix.domain.plans.amendments import Written, add_edge, add_task, task_in, use_fallback
from synedrix.domain.plans.compiler import Submission
from synedrix.domain.plans.planning.intents import Planned, check
from synedrix.domain.scheduling.state import Rules
from synedrix.domain.values import Json, decode, encode
from synedrix.domain.values.references import MISSING, NoValue, descend, parse_template, resolve, trusted

# A demanded step may have demands of its own.
_MOST_ROUNDS = 5


def adapt(plan: Written, submission: Submission, rules: Rules) -> tuple[Planned, list[Json]]:
    """The plan, and what was changed in it. A step that cannot be foreseen is added when its call comes to the gate."""
    planned, changes = check(plan, submission, rules), list[Json]()
    for _ in range(_MOST_ROUNDS):
        plan = decode(encode(planned.document))
        if not (more := list(_swap(plan, planned, rules)) or list(_add_steps(plan, planned, submission, rules))):
            break
        # The submitter's authority has been checked, and need not cover what policy adds.
        planned, changes = check(plan, replace(submission, capabilities=None), rules), changes + more
    return planned, changes


def _swap(plan: Written, planned: Planned, rules: Rules) -> Iterator[Json]:
    def is_served(capability: str) -> bool:
        # Only the first choice counts, so that a tenant's own work never slips to a shared executor.
        offers = rules.catalog.offers(capability, planned.compiled.business_instance_id)
        return bool(offers) and offers[0].available

    for name, node in planned.compiled.structure.nodes.items():
        task = node.task
        if rules.catalog.available(task):
            continue
        if is_served(task.required_capability):
            task_in(plan, name).pop("executor", None)
        elif task.fallback and is_served(task.fallback.required_capability):
            use_fallback(task_in(plan, name), node.links)
        else:
            continue
        yield {"task_id": name, "unavailable": f"{task.executor.id}@{task.executor.version}"}


def _add_steps(plan: Written, planned: Planned, submission: Submission, rules: Rules) -> Iterator[Json]:
    goal = planned.goal(submission)
    for _, node, policy, rule in unmet_demands(goal, planned.compiled.structure, rules.policies, frozenset()):
        step, name = rule.require_step, node.task.task_id
        assert step
        call, written = describe_call(goal, node.task, None), task_in(plan, name)
        try:
            input = _rewritten(step.input_payload, call, node.task.input_payload)
        except NoValue:
            continue
        # The step waits for what the call waits for, and is left out when the call is.
        shared = ("requires", "requires_any", "when", "for_each", "optional")
        alike = {key: written[key] for key in shared if key in written}
        added = add_task(plan, f"{name}-{rule.rule_id}", step.required_capability, input, **alike)
        add_edge(plan, added, name, "requires" if node.task.for_each else step.edge_type)
        yield {"task_id": added, "demanded_by": f"{policy.policy_id}/{rule.rule_id}", "before": name}


def _rewritten(template: Json, call: Json, own: Json) -> Json:
    """A rule's template, with what it reads of the call's input replaced by what the task wrote for that."""
    match template:
        case {"$from": list() | str() as path} if (parts := _parts(path))[0] == "input":
            found = _written_at(own, parts[1:])
            if "default" in template or found is MISSING:
                raise NoValue(parts)
            return found
        case {"$from": _}:
            return {"$literal": resolve(parse_template(template, (), trusted), lambda at: descend(call, at), 10_000)}
        case {"$literal": _}:
            return template
        case dict():
            return {key: _rewritten(item, call, own) for key, item in template.items()}
        case list():
            return [_rewritten(item, call, own) for item in template]
    return template


def _parts(path: str | list[str | int]) -> Path:
    return tuple(path.split(".") if isinstance(path, str) else path)


def _written_at(written: Json, path: Path) -> Json:
    match written:
        case _ if not path:
            return written
        case {"$literal": value}:
            return MISSING if (found := descend(value, path)) is MISSING else {"$literal": found}
        case {"$from": source}:
            return MISSING if "default" in written else {"$from": [*_parts(source), *path]}
    return MISSING if (inner := descend(written, path[:1])) is MISSING else _written_at(inner, path[1:])
