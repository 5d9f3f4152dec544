"""Rules that are valid but probably mistyped. They are only warned of, as their executor may come later."""

from collections.abc import Iterator

from synedrix.domain.catalog import Catalog
from synedrix.domain.conditions import comparisons, parse_condition
from synedrix.domain.contracts import NoSuchPath
from synedrix.domain.errors import Problem, did_you_mean, show_path
from synedrix.domain.policy import Policy, Rule
from synedrix.domain.principals import covered
from synedrix.domain.references import dotted, trusted


class AppliedPolicy(Policy):
    warnings: list[Problem] = []


def suspicions(policy: Policy, catalog: Catalog) -> Iterator[Problem]:
    known = catalog.by_capability
    for index, rule in enumerate(policy.rules):
        named = [("capability", pattern) for pattern in rule.capability]
        named += [("require_step", rule.require_step.required_capability)] if rule.require_step else []
        for field, pattern in named:
            if not any(covered(capability, [pattern]) for capability in known):
                message = f'no executor offers "{pattern}" yet.{did_you_mean(pattern, known)}'
                yield Problem("unknown_capability", message, show_path(("rules", index, field)))
        if fault := _unreadable(rule, catalog):
            yield Problem("invalid_condition", fault, show_path(("rules", index, "when")))


def _unreadable(rule: Rule, catalog: Catalog) -> str | None:
    condition = None if rule.when is None else parse_condition(rule.when, (), trusted)
    found = list(comparisons(condition)) if condition else []
    guarded = {comparison.source for comparison in found if comparison.op == "exists"}
    for path in (c.source for c in found if c.source[0] == "input" and c.source not in guarded):
        for key, executor in catalog.executors.items():
            try:
                if covered(executor.capability, rule.capability):
                    catalog.inputs[key].kinds_at(path[1:])
            except NoSuchPath as error:
                return f'{dotted(path)} has no value for "{executor.capability}", which this can block: {error}'
    return None
