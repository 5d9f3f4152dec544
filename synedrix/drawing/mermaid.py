"""A picture as a Mermaid flowchart."""

import re
from collections.abc import Iterable, Iterator

from synedrix.domain.text import TASK_SIGNS, safe
from synedrix.drawing.picture import Box, Picture

_LINES = {"requires": "-->", "data": "--o", "conditional": "-.->", "governance": "==>"}
# Mermaid takes "direction LR" for a command even within quotes.
_NOT_PLAIN = re.compile(r"[^\w .,?·●○■»✓✗↻⊘…✉✎◷≡⚑↶-]|(?<=direction) ")


def _quoted(*lines: str) -> str:
    """Mermaid reads HTML, Markdown and its own syntax in a label, so all but plain signs become entities."""
    escaped = (_NOT_PLAIN.sub(lambda found: f"#{ord(found[0])};", safe(line, 200)) for line in lines)
    return '"' + "<br>".join(filter(None, escaped)) + '"'


def _indented(lines: Iterable[str]) -> list[str]:
    return [f"  {line}" for line in lines]


def to_mermaid(picture: Picture) -> str:
    return "\n".join(["flowchart TD", *_indented(_chart(picture, "t"))])


def _chart(picture: Picture, prefix: str) -> Iterator[str]:
    for index, box in enumerate(picture.boxes):
        if not box.race:
            yield from _node(box, f"{prefix}{index}")
    for race, members in picture.races.items():
        yield f"subgraph {prefix}{members[0]}race[{_quoted(f'⚑ {race}')}]"
        yield from _indented(line for index in members for line in _node(picture.boxes[index], f"{prefix}{index}"))
        yield "end"
    for arrow in picture.arrows:
        label = f"|{_quoted(arrow.label)}|" if arrow.label else ""
        yield f"{prefix}{arrow.source} {_LINES[arrow.edge_type]}{label} {prefix}{arrow.target}"
    for index, (words, goal_id) in enumerate(picture.related.items()):
        yield f"{prefix}goal{index}([{_quoted(f'↶ {words} {goal_id}')}])"


def _node(box: Box, name: str) -> Iterator[str]:
    state = f"{TASK_SIGNS[box.status]} {box.status}" if box.status else ""
    if box.inner:
        # Mermaid leaves room for one line of title, so the notes are a node of their own.
        yield f"subgraph {name}[{_quoted(' · '.join(filter(None, [box.task_id, state])))}]"
        yield from _indented(_chart(box.inner, f"{name}_"))
        if box.notes:
            yield f"  {name}notes>{_quoted(*box.notes)}]"
        yield "end"
        return
    label = _quoted(box.task_id, box.capability, *box.notes, state)
    yield f"{name}[[{label}]]" if box.has_effect else f"{name}[{label}]"
    if box.loops:
        yield f"{name} -.-> {name}"
