"""One version of a graph, indexed for scheduling. It never changes, so it can be cached."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property

from synedrix.domain.catalog import CORE_APP, ExecutorKey, bound_key, is_remote
from synedrix.domain.conditions import Condition, parse_condition, reads
from synedrix.domain.errors import Path
from synedrix.domain.records import Deployed, Link, TaskDefinition
from synedrix.domain.references import Template, parse_template, trusted
from synedrix.domain.values import Json, decode, fingerprint

# Where a task runs and how it is described do not change what it does.
NOT_STRUCTURE = ("app", "inline", "purpose", "release", "item_index")
# The roots of paths that are not tasks.
GIVEN = ("goal", "item")


def item_id(task_id: str, index: int | None) -> str:
    """Names the state of one item of a `for_each`. No task's own id has a bracket."""
    return task_id if index is None else f"{task_id}[{index}]"


def task_of_item(state_id: str) -> str:
    return state_id.partition("[")[0]


def reads_item(condition: Condition) -> bool:
    return any(read.path[0] == "item" for read in reads(condition))


def reads_ending(path: Path) -> bool:
    """Whether a path reads how a task ended, which has a value after every ending."""
    return path[0] not in GIVEN and len(path) > 1 and path[1] in ("status", "reason", "items")


@dataclass
class Node:
    """A task with its links, and its conditions and input parsed on first use."""

    task: TaskDefinition
    links: list[Link] = field(default_factory=list)
    sources: set[str] = field(default_factory=set)
    targets: list[str] = field(default_factory=list)

    @cached_property
    def input(self) -> Template:
        """That of a `for_each` task is its list. Its items have the one that the plan wrote."""
        each = self.task.for_each
        return parse_template({"items": each.items} if each else self.task.input_payload, (), trusted)

    @cached_property
    def _guards(self) -> list[Condition]:
        return _parse_distinct([self.task.when, *(k.condition for k in self.links if k.edge_type == "conditional")])

    def _mine(self, conditions: list[Condition]) -> list[Condition]:
        """A condition that reads `item` is asked of each item, and any other of the task as a whole."""
        return [condition for condition in conditions if reads_item(condition) == (self.task.item_index is not None)]

    @cached_property
    def conditions(self) -> list[Condition]:
        return self._mine(self._guards)

    @cached_property
    def governance(self) -> list[Condition]:
        return self._mine(_parse_distinct(link.condition for link in self.links if link.edge_type == "governance"))

    @cached_property
    def approval_when(self) -> Condition | None:
        return next(iter(_parse_distinct([self.task.approval and self.task.approval.when])), None)

    @cached_property
    def handles(self) -> set[str | int]:
        """The sources whose ending this task's `when` looks at."""
        return {read.path[0] for condition in self._guards for read in reads(condition) if reads_ending(read.path)}

    @cached_property
    def shape(self) -> str:
        """Equal for two tasks that would do the same thing after the same tasks."""
        task = {name: value for name, value in self.task.__dict__.items() if name not in NOT_STRUCTURE}
        for name in ("active_tool_set", "for_each"):
            if task[name] is None:
                del task[name]
        links = sorted(
            (link.source_task_id, link.edge_type, link.accepts, fingerprint(link.condition) if link.condition else "")
            for link in self.links
        )
        return fingerprint([task, links])


def _parse_distinct(conditions: Iterable[Json]) -> list[Condition]:
    # A condition that reads several tasks is stored on the edge from each.
    distinct = {fingerprint(condition): condition for condition in conditions if condition is not None}
    return [parsed for key in sorted(distinct) if (parsed := parse_condition(distinct[key], (), trusted))]


class _Nodes(dict[str, Node]):
    """An item's node can be looked up too, but is no part of the graph."""

    def __init__(self, tasks: Iterable[TaskDefinition]) -> None:
        super().__init__((task.task_id, Node(task)) for task in tasks)
        self._items: dict[str, Node] = {}

    def __missing__(self, state_id: str) -> Node:
        name, _, index = state_id.partition("[")
        if not index:
            raise KeyError(state_id)
        if state_id not in self._items:
            whole = self[name]
            task = whole.task.model_copy(update={"for_each": None, "item_index": int(index[:-1])})
            node = self._items[state_id] = Node(task, whole.links, whole.sources)
            if task.item_index:
                # Parsed once for all items.
                first = self[item_id(name, 0)]
                node.input, node.approval_when = first.input, first.approval_when
                node.conditions, node.governance = first.conditions, first.governance
        return self._items[state_id]


class Structure:
    def __init__(self, tasks: Iterable[TaskDefinition], links: Iterable[Link], output: Json, plan_text: str) -> None:
        self.nodes = _Nodes(tasks)
        self.links = list(links)
        self.output = output
        self.plan_text = plan_text
        for link in self.links:
            target = self.nodes[link.target_task_id]
            target.links.append(link)
            if link.source_task_id not in target.sources:
                target.sources.add(link.source_task_id)
                self.nodes[link.source_task_id].targets.append(link.target_task_id)

    def plan(self) -> dict[str, Json]:
        """A fresh copy of the plan that this was compiled from, without its input."""
        plan: dict[str, Json] = decode(self.plan_text)
        return plan

    @cached_property
    def graph_hash(self) -> str:
        return "sha256:" + fingerprint([sorted(node.shape for node in self.nodes.values()), self.output])

    @cached_property
    def releases(self) -> dict[str, Deployed]:
        return {release.app: release for node in self.nodes.values() if (release := node.task.release)}

    @cached_property
    def with_a_timeout(self) -> set[str]:
        """The tasks for which the plan wrote one. A definition has a timeout either way."""
        return {task["task_id"] for task in self.plan()["tasks"] if task.get("timeout_ms")}

    @cached_property
    def slot_takers(self) -> list[ExecutorKey]:
        return sorted({bound_key(node.task) for node in self.nodes.values() if not node.task.inline})

    @cached_property
    def home_app(self) -> str:
        """The one app that serves the whole graph, or the built-in app, which every worker offers."""
        apps = {node.task.app for node in self.nodes.values() if not is_remote(node.task.app)} - {CORE_APP}
        return apps.pop() if len(apps) == 1 else CORE_APP
