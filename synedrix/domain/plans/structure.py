"""One version of a graph, indexed for scheduling."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property, lru_cache, partial
from itertools import count, takewhile
from typing import NamedTuple, TypeVar

from synedrix.domain.errors import Path
from synedrix.domain.plans.plan import Compensate
from synedrix.domain.records import Deployed, Link, TaskDefinition
from synedrix.domain.registry.catalog import CORE_APP, ExecutorKey, bound_key, is_remote
from synedrix.domain.values import Json, decode, encode, fields_of, fingerprint
from synedrix.domain.values.conditions import Condition, parse_condition, reads
from synedrix.domain.values.references import Template, parse_template, trusted

T = TypeVar("T")
# Where a task runs and how it is described do not change what it does.
NOT_STRUCTURE = ("app", "inline", "purpose", "release", "item_index")
# The roots of paths that are not tasks.
GIVEN = ("goal", "item")


class Instance(NamedTuple):
    """What has a state of its own: a task, one item of its `for_each`, or one round of its `repeat`."""

    task_id: str
    item: int | None = None

    @classmethod
    @lru_cache(maxsize=50_000)
    def of(cls, state_id: str) -> "Instance":
        """No task's own id has a bracket."""
        task_id, _, index = state_id.partition("[")
        return cls(task_id, int(index[:-1]) if index else None)

    def __str__(self) -> str:
        return self.task_id if self.item is None else f"{self.task_id}[{self.item}]"


def item_id(task_id: str, index: int | None) -> str:
    return str(Instance(task_id, index))


def task_of_item(state_id: str) -> str:
    return Instance.of(state_id).task_id


def instances_of(task_id: str, states: Mapping[str, T]) -> list[T]:
    """The states of a task's items or rounds so far."""
    return [states[name] for name in takewhile(states.__contains__, map(partial(item_id, task_id), count()))]


class Repair(NamedTuple):
    """The tasks that a fallback or a remediation redefines or adds, and all the links that lead to them."""

    written: list[dict[str, Json]]
    tasks: list[TaskDefinition]
    links: list[Link]
    graph_hash: str


def reads_item(condition: Condition) -> bool:
    return any(read.path[0] == "item" for read in reads(condition))


def reads_ending(path: Path) -> bool:
    """Whether a path reads how a task ended, which has a value after every ending."""
    return path[0] not in GIVEN and len(path) > 1 and path[1] in ("status", "reason", "items")


@dataclass
class Node:
    """A task with its links, and its conditions and input parsed on first use."""

    task: TaskDefinition
    position: int = 0
    links: list[Link] = field(default_factory=list)
    sources: set[str] = field(default_factory=set)
    targets: dict[str, None] = field(default_factory=dict)

    @cached_property
    def input(self) -> Template:
        """That of a `for_each` task is its list, and a loop has none. Items and rounds have the one in the plan."""
        if each := self.task.for_each:
            return parse_template({"items": each.items}, (), trusted)
        return parse_template({} if self.task.has_instances else self.task.input_payload, (), trusted)

    @cached_property
    def until(self) -> Condition:
        assert self.task.repeat
        return _parse_distinct([self.task.repeat.until])[0]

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
        task = {name: value for name, value in fields_of(self.task).items() if name not in NOT_STRUCTURE}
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
        super().__init__((task.task_id, Node(task, position)) for position, task in enumerate(tasks))
        self._items: dict[str, Node] = {}

    def __missing__(self, state_id: str) -> Node:
        name, index = Instance.of(state_id)
        if index is None:
            raise KeyError(state_id)
        if state_id not in self._items:
            whole = self[name]
            task = whole.task.model_copy(update={"for_each": None, "item_index": index})
            node = self._items[state_id] = Node(task, index, whole.links, whole.sources)
            if index:
                # Parsed once for all items.
                first = self[item_id(name, 0)]
                node.input, node.approval_when = first.input, first.approval_when
                node.conditions, node.governance = first.conditions, first.governance
        return self._items[state_id]


class Structure:
    def __init__(self, tasks: Iterable[TaskDefinition], links: Iterable[Link], output: Json, plan_text: str) -> None:
        self.nodes = _Nodes(tasks)
        self.output, self.plan_text = output, plan_text
        self._repaired = False
        self._link(links)

    def _link(self, links: Iterable[Link]) -> None:
        for link in links:
            target = self.nodes[link.target_task_id]
            target.links.append(link)
            if link.source_task_id not in target.sources:
                target.sources.add(link.source_task_id)
                self.nodes[link.source_task_id].targets[link.target_task_id] = None

    def repair(self, repair: Repair) -> None:
        """Become the next version, at a cost that does not grow with the graph."""
        self.written.update((task["task_id"], task) for task in repair.written)
        self.graph_hash, self._repaired, uses = repair.graph_hash, True, self._uses
        for task in repair.tasks:
            if old := self.nodes.get(task.task_id):
                uses[bound_key(old.task), old.task.inline] -= 1
                for source in old.sources:
                    del self.nodes[source].targets[task.task_id]
            position, targets = (old.position, old.targets) if old else (len(self.nodes), {})
            self.nodes[task.task_id] = Node(task, position, targets=targets)
            uses[bound_key(task), task.inline] += 1
            if task.release:
                self.releases[task.release.app] = task.release
        self._link(repair.links)
        for name in ("slot_takers", "home_app", "races"):
            self.__dict__.pop(name, None)

    @property
    def links(self) -> list[Link]:
        return [link for node in self.nodes.values() for link in node.links]

    def plan(self) -> dict[str, Json]:
        """A fresh copy of the plan that this was compiled from, without its input."""
        plan: dict[str, Json] = decode(self.plan_text)
        return plan | {"tasks": decode(encode(list(self.written.values())))} if self._repaired else plan

    @cached_property
    def written(self) -> dict[str, dict[str, Json]]:
        """Each task as the plan has it. Not to be changed."""
        return {task["task_id"]: task for task in decode(self.plan_text)["tasks"]}

    @cached_property
    def written_edges(self) -> dict[str, list[Json]]:
        """Those of the plan's `edges`, by their target."""
        edges = defaultdict(list)
        for edge in decode(self.plan_text).get("edges") or ():
            edges[edge["target_task_id"]].append(edge)
        return edges

    @cached_property
    def races(self) -> dict[str, list[str]]:
        """The tasks in each."""
        races = defaultdict(list)
        for name, node in self.nodes.items():
            if node.task.race:
                races[node.task.race].append(name)
        return races

    @cached_property
    def compensate(self) -> Compensate:
        return "manual" if decode(self.plan_text).get("compensate") == "manual" else "auto"

    @cached_property
    def graph_hash(self) -> str:
        return "sha256:" + fingerprint([sorted(node.shape for node in self.nodes.values()), self.output])

    @cached_property
    def releases(self) -> dict[str, Deployed]:
        return {release.app: release for node in self.nodes.values() if (release := node.task.release)}

    @cached_property
    def _uses(self) -> Counter[tuple[ExecutorKey, bool]]:
        return Counter((bound_key(node.task), node.task.inline) for node in self.nodes.values())

    @cached_property
    def slot_takers(self) -> list[ExecutorKey]:
        return sorted(key for key, inline in +self._uses if not inline)

    @cached_property
    def home_app(self) -> str:
        """The one app that serves the whole graph, or the built-in app, which every worker offers."""
        apps = {key[0] for key, _ in +self._uses if not is_remote(key[0])} - {CORE_APP}
        return apps.pop() if len(apps) == 1 else CORE_APP
