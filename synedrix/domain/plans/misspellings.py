"""Names that are valid but that nothing answers to. They are only warned of, as their key or app may come later."""

from collections.abc import Collection, Iterable, Iterator
from itertools import islice

from synedrix.domain.errors import Path, Problem, show_path
from synedrix.domain.governance.principals import BUILT_IN_ROLES
from synedrix.domain.messages import ApiKey
from synedrix.domain.plans.plan import ApprovalRule
from synedrix.domain.records import TaskDefinition
from synedrix.domain.registry.catalog import SUB_GOAL, Catalog
from synedrix.domain.values.forms import Findings, suggest


def roles_held(keys: Iterable[ApiKey], instance: str | None) -> frozenset[str]:
    """With an instance, only by the keys that reach it."""
    return BUILT_IN_ROLES.union(
        *(key.roles for key in keys if instance is None or key.business_instance_id in (None, instance))
    )


def unheld_roles(approval: ApprovalRule | None, held: Collection[str], at: Path) -> Iterator[Problem]:
    if not approval:
        return
    lists: dict[Path, list[str]] = {("escalate", n): each.roles for n, each in enumerate(approval.escalate or ())}
    for place, roles in {(): approval.roles, **lists}.items():
        for index, role in enumerate(roles):
            if role not in held:
                message = f'no key has the role "{role}" yet.{suggest(role, held)}'
                yield Problem("unknown_role", message, show_path((*at, "approval", *place, "roles", index)))


def names_own_roles(tasks: Iterable[TaskDefinition]) -> bool:
    return any((rule := task.approval_rule) and not BUILT_IN_ROLES.issuperset(rule.every_role) for task in tasks)


def doubts_about(tasks: Iterable[TaskDefinition], held: Collection[str], catalog: Catalog) -> list[Problem]:
    def each() -> Iterator[Problem]:
        for index, task in enumerate(tasks):
            yield from unheld_roles(task.approval_rule, held, ("tasks", index))
            recipe = task.input_payload.get("recipe") if task.required_capability == SUB_GOAL else None
            if isinstance(recipe, str) and recipe not in catalog.by_capability:
                hint = suggest(recipe, (e.capability for e in catalog.executors.values() if e.recipe))
                message = f'no app offers the recipe "{recipe[:200]}" yet.{hint}'
                yield Problem("unknown_capability", message, show_path(("tasks", index, "input_payload", "recipe")))

    return list(islice(each(), Findings.MOST))
