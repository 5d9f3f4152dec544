"""Sub-goals that ran for an earlier version of a goal. What they did stays, so its undoing must still reach them."""

from collections import defaultdict
from collections.abc import Iterable
from graphlib import CycleError, TopologicalSorter
from itertools import pairwise

from synedrix.domain.governance.clearance import idempotency_key
from synedrix.domain.plans.structure import task_of_item
from synedrix.domain.registry.catalog import Catalog
from synedrix.domain.scheduling.state import FormerTask, GoalState
from synedrix.domain.scheduling.tasks import TaskState


def former_tasks(state: GoalState, catalog: Catalog, replaced: Iterable[TaskState]) -> list[FormerTask]:
    """What must be remembered of these tasks, items and rounds, before the next version takes their place."""
    structure, call_keys = state.structure, defaultdict[str, list[str]](list)
    for task in () if state.goal.compensates else replaced:
        definition = state.definition(task)
        # By its key, since a worker that began it may not have lived to report its id.
        if task.attempts and task.input is not None and catalog.may_undo_within(definition, task.input.get("recipe")):
            call_keys[task_of_item(task.task_id)].append(idempotency_key(state.goal, definition, task.input))
    # A source that has not succeeded can be dropped as well, and the order that runs through it must not be lost.
    names, seen = list(call_keys), set(call_keys)
    for name in names:
        for source in sorted(structure.nodes[name].sources):
            if source not in seen and state.tasks[source].status != "succeeded":
                seen.add(source)
                names.append(source)

    def remembered(name: str) -> FormerTask:
        node, keys = structure.nodes[name], tuple(call_keys.get(name, ()))
        uses = catalog.uses(node.task, structure.written[name]) if keys else ()
        return FormerTask(name, tuple(sorted(node.sources)), keys, tuple(sorted(uses)))

    return list(map(remembered, names))


def last_to_first(state: GoalState) -> list[tuple[str, list[str]]]:
    """Each task, present or former, with those that depended on it. They all come before it."""
    present = {name: node.targets for name, node in state.structure.nodes.items()}
    targets = {each.task_id: dict[str, None]() for each in state.former}
    targets |= {name: dict.fromkeys(names) for name, names in present.items()}
    for each in state.former:
        for source in filter(targets.__contains__, each.sources):
            targets[source][each.task_id] = None
    while True:
        try:
            return [(name, list(targets[name])) for name in TopologicalSorter(targets).static_order()]
        except CycleError as error:
            # A replan has turned the order round, and the present one counts.
            for target, source in pairwise(error.args[1]):
                if target not in present.get(source, ()):
                    del targets[source][target]
