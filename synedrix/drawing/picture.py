"""What a drawing shows of a graph, whatever it is drawn in."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field

from synedrix.domain.records import Link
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
    notes: list[str]
    loops: bool
    race: str | None
    # The tasks of a group.
    inner: "Picture | None"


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
    goal_id: str | None = None
    # Goals that undo this one or are undone by it, by the words that say which.
    related: dict[str, str] = field(default_factory=dict)

    @property
    def races(self) -> dict[str, list[int]]:
        races = defaultdict(list)
        for index, box in enumerate(self.boxes):
            if box.race:
                races[box.race].append(index)
        return races


def in_words(condition: Json) -> str:
    parsed = None if condition is None else parse_condition(condition, (), trusted)
    return describe(parsed) if parsed else ""


def arrows_between(boxes: list[Box], links: Iterable[Link]) -> list[Arrow]:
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
    return arrows
