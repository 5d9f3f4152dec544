"""What loops, races, groups and compensations may be combined with, and what a compensation may read."""

from collections import defaultdict
from collections.abc import Container

from synedrix.domain.errors import Path
from synedrix.domain.plans.compiler.drafts import Draft
from synedrix.domain.plans.plan import GROUP
from synedrix.domain.plans.structure import GIVEN
from synedrix.domain.records import ASK, RECEIVE
from synedrix.domain.registry.catalog import ANY_RECIPE, Catalog, named_in
from synedrix.domain.values.conditions import reads
from synedrix.domain.values.forms import Findings, suggest
from synedrix.domain.values.references import references

# A field, one that it cannot go with, and why.
_CLASHES = [
    *(
        (name, many, f"a {name} would replace the task for every {one}, so it cannot go with {many}")
        for name in ("fallback", "remediation")
        for many, one in (("for_each", "item"), ("repeat", "round"))
    ),
    ("repeat", "for_each", "a task has either for_each or repeat. For both, put one of them on a group around it"),
    ("fallback", "compensation", "the compensation would not undo the fallback. Put each in a task of its own"),
]
_NO_RETRY = {
    GROUP: "a group that has failed is not run again. Put retry on its tasks",
    **dict.fromkeys((RECEIVE, ASK), "only a timeout makes this wait fail. Add timeout_ms, or remove retry"),
}


def check_processes(order: list[Draft], catalog: Catalog, acting: Container[Path], findings: Findings) -> None:
    """`acting` has the places of the groups that have a task with an effect."""
    for draft in order:
        task = draft.task
        for name, other, message in _CLASHES if task.fallback or task.remediation or task.repeat else ():
            if getattr(task, name) and getattr(task, other):
                findings.error("invalid_document", (*draft.at, name), message)
        if (task.required_capability == GROUP) != (task.tasks is not None):
            message = "a task has either required_capability, or tasks of its own"
            findings.error("invalid_document", (*draft.at, "required_capability"), message)
        for name in task.model_fields_set & {"edges", "output"} if task.tasks is None else ():
            findings.error("invalid_document", (*draft.at, name), f"only a group, which has tasks, has {name}")
        if draft.until and not any(read.path[0] in (task.task_id, "item") for read in reads(draft.until)):
            message = (
                f"no round can change this, as it reads neither {task.task_id}.result nor item. "
                "To count rounds, compare item. To stop when another task ends, put the two in a race"
            )
            findings.error("invalid_condition", (*draft.at, "repeat", "until"), message)
        for call in (*draft.alternatives, draft.compensation):
            if call and call.task.required_capability == GROUP:
                message = f"a {call.at[-1]} cannot be a group. For several steps, name a recipe"
                findings.error("invalid_document", (*call.at, "required_capability"), message)
        if task.retry.max_attempts > 1 and not task.timeout_ms and (cure := _NO_RETRY.get(task.required_capability)):
            findings.error("invalid_document", (*draft.at, "retry"), cure)
    _check_races(order, catalog, acting, findings)
    _check_compensations(order, findings)


def _check_races(order: list[Draft], catalog: Catalog, acting: Container[Path], findings: Findings) -> None:
    races: dict[str, list[Draft]] = defaultdict(list)
    for draft in order:
        if draft.task.race:
            races[draft.task.race].append(draft)
    for name, members in races.items():
        if len(members) == 1:
            hint = suggest(name, races.keys() - {name})
            findings.error("invalid_document", (*members[0].at, "race"), f'no other task is in "{name}".{hint}')
        rivals = {draft.task.task_id for draft in members}
        for draft in members:
            for need in (need for need in draft.needs if need.source in rivals and need.accepts == "success"):
                message = f'"{draft.task.task_id}" needs its rival "{need.source}", so it can never win. Remove one'
                findings.error("invalid_document", need.at, f"{message} of them from the race")
            if draft.at in acting or _may_have_an_effect(draft, catalog):
                message = "a task with a side effect cannot be in a race. Let it require the task that waits"
                findings.error("side_effect_uncovered", (*draft.at, "race"), message)


def _may_have_an_effect(draft: Draft, catalog: Catalog) -> bool:
    if not (task := draft.definition):
        return False
    reached = list(catalog.reach(task))
    written = [draft.task.model_dump(), *(inner for e in reached if e.recipe for inner in e.recipe.plan["tasks"])]
    return task.has_effect or any(e.side_effect_class != "none" for e in reached) or ANY_RECIPE in named_in(*written)


def _check_compensations(order: list[Draft], findings: Findings) -> None:
    """Only what came before a task is sure to have ended whenever that task is undone."""
    wanted = [
        (draft.task.task_id, str(read.path[0]), read.at)
        for draft in order
        if draft.compensation
        for read in references(draft.compensation.input)
        if read.path[0] not in (*GIVEN, draft.task.task_id)
    ]
    known = {draft.task.task_id for draft in order} if wanted else set()
    bits = {name: 1 << n for n, name in enumerate({other for _, other, _ in wanted} & known)}
    before: dict[str, int] = defaultdict(int)
    for draft in order if bits else ():
        for link in draft.edges:
            before[draft.task.task_id] |= before[link.source_task_id] | bits.get(link.source_task_id, 0)
    for name, other, at in wanted:
        if other in bits and not before[name] & bits[other]:
            message = f'"{other}" does not come before "{name}", so it may not have run when "{name}" is undone'
            findings.error("input_unavailable", at, f"{message}. Read {name}.result or {name}.input, or require it")
