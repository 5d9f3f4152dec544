"""A picture as a Mermaid flowchart."""

import re

from synedrix.domain.text import TASK_SIGNS, safe
from synedrix.drawing.picture import Picture

_LINES = {"requires": "-->", "data": "--o", "conditional": "-.->", "governance": "==>"}


def _quoted(*lines: str) -> str:
    """Mermaid reads HTML, Markdown and its own syntax in a label, so all but plain signs become entities."""
    escaped = (re.sub(r"[^\w .,?·●○■»✓✗↻⊘…-]", lambda found: f"#{ord(found[0])};", safe(line, 200)) for line in lines)
    return '"' + "<br>".join(filter(None, escaped)) + '"'


def to_mermaid(picture: Picture) -> str:
    lines = ["flowchart TD"]
    for index, box in enumerate(picture.boxes):
        label = _quoted(box.task_id, box.capability, f"{TASK_SIGNS[box.status]} {box.status}" if box.status else "")
        lines.append(f"  t{index}[[{label}]]" if box.has_effect else f"  t{index}[{label}]")
    for arrow in picture.arrows:
        label = f"|{_quoted(arrow.label)}|" if arrow.label else ""
        lines.append(f"  t{arrow.source} {_LINES[arrow.edge_type]}{label} t{arrow.target}")
    return "\n".join(lines)
