"""What a drawing shows of a graph, whatever it is drawn in."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from synedrix.domain.records import Link, TaskDefinition
from synedrix.domain.values import Json
from synedrix.domain.values.conditions import describe, parse_condition
from synedrix.domain.values.references import trusted

# Of several links between two tasks, the drawing has the look of the first of these.
_PRECEDENCE = ("governance", "conditional", "data", "requires")
_ACCEPTS = {"any_of": "any of", "every_ending": "after"}


@dataclass(frozen=True)
class Box:
    task_id: str
    capability: str
    status: str | None
    has_effect: bool


@dataclass(frozen=True)
class Arrow:
    source: int
    target: int
    edge_type: str
    label: str


@dataclass(frozen=True)
class Picture:
    boxes: list[Box]
    arrows: list[Arrow]


def in_words(condition: Json) -> str:
    parsed = None if condition is None else parse_condition(condition, (), trusted)
    return describe(parsed) if parsed else ""


def picture_of(tasks: Iterable[TaskDefinition], links: Iterable[Link], statuses: Mapping[str, str]) -> Picture:
    boxes = [Box(t.task_id, t.required_capability, statuses.get(t.task_id), t.has_effect) for t in tasks]
    place = {box.task_id: index for index, box in enumerate(boxes)}
    pairs = defaultdict(list)
    for link in links:
        pairs[place[link.source_task_id], place[link.target_task_id]].append(link)
    arrows = []
    for (source, target), between in pairs.items():
        words = [in_words(link.condition) for link in between if link.condition is not None]
        words = words or [_ACCEPTS[k.accepts] for k in between if k.edge_type == "requires" and k.accepts in _ACCEPTS]
        kind = min((link.edge_type for link in between), key=_PRECEDENCE.index)
        arrows.append(Arrow(source, target, kind, "; ".join(dict.fromkeys(words))))
    return Picture(boxes, arrows)
