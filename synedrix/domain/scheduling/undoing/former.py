"""What earlier versions of a goal did in sub-goals, and in which order. The goal's undoing must still reach that."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import pairwise

from synedrix.domain.governance.clearance import idempotency_key
from synedrix.domain.plans.structure import task_of_item
from synedrix.domain.registry.catalog import Catalog
from synedrix.domain.scheduling.state import FormerTask, GoalState
from synedrix.domain.scheduling.tasks import TaskState
from synedrix.domain.statuses import TASK_ENDINGS


def may_need_undoing(state: GoalState) -> bool:
    tasks = (node.task for node in state.structure.nodes.values())
    return bool(state.former) or any(task.compensation or task.executor.type == "workflow" for task in tasks)


def with_sub_goals(state: GoalState, catalog: Catalog, replaced: Iterable[TaskState]) -> Iterator[FormerTask]:
    """Those that may have begun one. It is known by its key, since a worker may not have lived to report its id."""
    call_keys = defaultdict[str, list[str]](list)
    for task in replaced:
        if task.attempts and task.input is not None and catalog.runs_a_sub_goal(definition := state.definition(task)):
            keys = call_keys[task_of_item(task.task_id)]
            if catalog.may_undo_within(definition, task.input.get("recipe")):
                keys.append(idempotency_key(state, definition, task.input))
    for name, keys in call_keys.items():
        node = state.structure.nodes[name]
        uses = catalog.uses(node.task, state.structure.written[name]) if keys else ()
        first = state.first_recipes.get(name, node.task.required_capability)
        yield FormerTask(name, tuple(sorted(node.sources)), tuple(keys), tuple(sorted(uses)), first)


def left_by_a_replan(state: GoalState, catalog: Catalog, replaced: list[TaskState]) -> list[FormerTask]:
    """A replan can change links too, so the order that ran through any task that had ended is kept as well."""
    if not may_need_undoing(state):
        return []
    found = {each.task_id: each for each in with_sub_goals(state, catalog, replaced)}
    for task in replaced:
        if task.status in TASK_ENDINGS and task.task_id == task_of_item(task.task_id):
            sources = tuple(sorted(state.structure.nodes[task.task_id].sources))
            found.setdefault(task.task_id, FormerTask(task.task_id, sources))
    return list(found.values())


def last_to_first(state: GoalState) -> list[tuple[str, list[str]]]:
    """Each task, present or former, with those that depended on it. They all come before it."""
    # By source and target, how recent the link is.
    links: dict[str, dict[str, int]] = {name: {} for name in state.structure.nodes}
    links |= {each.task_id: {} for each in state.former}
    for recency, each in enumerate(state.former):
        for source in filter(links.__contains__, each.sources):
            links[source][each.task_id] = recency
    for name, node in state.structure.nodes.items():
        links[name] |= dict.fromkeys(node.targets, len(state.former))
    return [(name, list(links[name])) for name in _sorted_without_cycles(links)]


def _sorted_without_cycles(links: dict[str, dict[str, int]]) -> Iterable[str]:
    """Targets first. Where a replan has turned the order round, the oldest link of the cycle is deleted.

    `graphlib` would have to sort the whole graph again for each cycle.
    """
    done: dict[str, None] = {}
    for start in links:
        # The tasks on the way from the start, each with the targets that are still to be visited.
        path = {} if start in done else {start: list(links[start])}
        while path:
            if not (targets := next(reversed(path.values()))):
                done[path.popitem()[0]] = None
            elif (target := targets.pop()) in path:
                cycle = [*(names := list(path))[names.index(target) :], target]
                source, oldest = min(pairwise(cycle), key=lambda link: links[link[0]][link[1]])
                del links[source][oldest]
                while next(reversed(path)) != source:
                    path.popitem()
            elif target not in done:
                path[target] = list(links[target])
    return done
