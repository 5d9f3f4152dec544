"""A picture as SVG. Its look is in attributes, which a file can carry and a strict content security policy allows."""

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from html import escape
from itertools import pairwise
from textwrap import wrap
from typing import NamedTuple

from synedrix.domain.text import TASK_SIGNS, safe
from synedrix.drawing.layout import HEIGHT, WIDTH, Layout, lay_out
from synedrix.drawing.picture import Arrow, Box, Picture

# The address of a goal, or of one of its tasks.
Link = Callable[[str, str | None], str]
LINES = {
    "requires": "",
    "data": ' stroke-dasharray="1.5 4" stroke-linecap="round" stroke-width="2"',
    "conditional": ' stroke-dasharray="8 5"',
    "governance": ' stroke-width="3.5"',
}
_GREY = ("#ffffff", "#64748b")
_AMBER = ("#fef3c7", "#92400e")
_RED = ("#fee2e2", "#b91c1c")
_BLUE = ("#dbeafe", "#1d4ed8")
_COLOURS: dict[str | None, tuple[str, str]] = {
    "succeeded": ("#dcfce7", "#166534"),
    "failed": _RED,
    "blocked": _RED,
    "waiting_approval": _AMBER,
    "retrying": _AMBER,
    "running": _BLUE,
    "runnable": _BLUE,
}
_NOTE = "#4338ca"
_CROWDED = 400
_TIP = (
    '<defs><marker id="tip" viewBox="0 0 10 10" refX="9" refY="5" markerWidth="10" markerHeight="10" '
    'markerUnits="userSpaceOnUse" orient="auto"><path d="M0 0L10 5L0 10z" fill="#64748b"/></marker></defs>'
)


def _text(value: str, most: int | None = None) -> str:
    # XML cannot hold the last two, even as entities.
    return escape(safe(value, most)).replace("\ufffe", "\ufffd").replace("\uffff", "\ufffd")


class _Frame(NamedTuple):
    left: float
    top: float
    right: float
    bottom: float

    def touches(self, other: "_Frame") -> bool:
        return (
            self.left < other.right and other.left < self.right and self.top < other.bottom and other.top < self.bottom
        )


@dataclass(frozen=True)
class _Drawn:
    markup: str
    width: float
    height: float


def to_svg(picture: Picture, link: Link | None = None) -> str:
    """With `link`, it is for the console's page."""
    whole = _draw(picture, link, outermost=True)
    size = f'viewBox="0 0 {whole.width:.0f} {whole.height:.0f}"'
    if not link:
        size += f' width="{whole.width:.0f}" height="{whole.height:.0f}"'
    ground = "" if link else '<rect width="100%" height="100%" fill="#f8fafc"/>'
    font = 'font-family="system-ui,sans-serif" font-size="12"'
    return f'<svg xmlns="http://www.w3.org/2000/svg" {size} {font}>{_TIP}{ground}{whole.markup}</svg>'


def _at(x: float, y: float, markup: str) -> str:
    return f'<g transform="translate({x:.0f} {y:.0f})">{markup}</g>'


def _draw(picture: Picture, link: Link | None, outermost: bool = False) -> _Drawn:
    """The console's script chooses among the outermost tasks. Those of a group lead to its sub-goal's page."""
    boxes = []
    for index, box in enumerate(picture.boxes):
        anchor = f'href="{escape(link(picture.goal_id, box.task_id))}"' if link and picture.goal_id else ""
        if anchor and outermost:
            anchor += f' data-index="{index}" data-task="{escape(box.task_id)}" data-status="{box.status}"'
        boxes.append(_box(box, anchor, _draw(box.inner, link) if box.inner else None))
    layout = lay_out([(box.width, box.height) for box in boxes], [(a.source, a.target) for a in picture.arrows])
    frames = [
        _Frame(x - box.width / 2, y - box.height / 2, x + box.width / 2, y + box.height / 2)
        for box, (_, (x, y)) in zip(boxes, sorted(layout.centres.items()), strict=True)
    ]
    crowded = len(picture.arrows) > _CROWDED and outermost
    lines = 'class="edges crowded" stroke-opacity=".12"' if crowded else 'class="edges" marker-end="url(#tip)"'
    parts = [
        *_races(picture, frames),
        f'<g {lines} fill="none" stroke="#64748b" stroke-width="1.4">',
        *(_line(arrow, layout, frames, outermost) for arrow in picture.arrows),
        '</g><g text-anchor="middle" font-size="11" fill="#334155" stroke="#f8fafc" stroke-width="5" '
        'paint-order="stroke">',
        *_labels(picture, frames),
        '</g><g class="boxes">',
        *(_at(frame.left, frame.top, box.markup) for box, frame in zip(boxes, frames, strict=True)),
        "</g>",
    ]
    height = layout.height
    for words, goal_id in picture.related.items():
        place = f'x="{layout.width / 2:.0f}" y="{height + 4:.0f}" text-anchor="middle"'
        size = 13 if layout.width > 300 else 10
        text = f'<text {place} font-size="{size}" fill="{_NOTE}">↶ {words} {_text(goal_id)}</text>'
        parts.append(f'<a href="{escape(link(goal_id, None))}">{text}</a>' if link else text)
        height += 20
    return _Drawn("".join(parts), layout.width, height)


def _line(arrow: Arrow, layout: Layout, frames: list[_Frame], named: bool) -> str:
    (x1, _), (x2, _) = layout.centres[arrow.source], layout.centres[arrow.target]
    passes, floor = layout.bends.get((arrow.source, arrow.target), []), layout.floors[arrow.source]
    # Arrows that meet at one box land apart, on the side that they come from.
    landing = x2 + max(-60, min(60, ((passes[-1][0] if passes else x1) - x2) / 5))
    curves = "".join(
        f"C{ax:.0f} {(ay + by) / 2:.0f} {bx:.0f} {(ay + by) / 2:.0f} {bx:.0f} {by:.0f}"
        for (ax, ay), (bx, by) in pairwise([(x1, floor), *passes, (landing, frames[arrow.target].top)])
    )
    ends = f' data-from="{arrow.source}" data-to="{arrow.target}"' if named else ""
    return f'<path{ends} d="M{x1:.0f} {frames[arrow.source].bottom:.0f}V{floor:.0f}{curves}"{LINES[arrow.edge_type]}/>'


def _labels(picture: Picture, frames: list[_Frame]) -> Iterator[str]:
    """Above the task that they govern, each once."""
    stacked: Counter[int] = Counter()
    for target, label in dict.fromkeys((arrow.target, arrow.label) for arrow in picture.arrows if arrow.label):
        stacked[target] += 1
        if stacked[target] <= 3:
            frame = frames[target]
            x, y = (frame.left + frame.right) / 2, frame.top - 3 - 14 * stacked[target]
            yield f'<text x="{x:.0f}" y="{y:.0f}">{_text(label, 34)}<title>{_text(label)}</title></text>'


def _races(picture: Picture, frames: list[_Frame]) -> Iterator[str]:
    """One band round the tasks of a race, or one round each if another task would be caught in it."""
    for members in picture.races.values():
        bands = [frames[index] for index in members]
        lefts, tops, rights, bottoms = zip(*bands, strict=True)
        whole = _Frame(min(lefts), min(tops), max(rights), max(bottoms))
        if len(frames) <= _CROWDED and sum(map(whole.touches, frames)) == len(members):
            bands = [whole]
        for left, top, right, bottom in bands:
            yield (
                f'<rect x="{left - 7:.0f}" y="{top - 7:.0f}" width="{right - left + 14:.0f}" '
                f'height="{bottom - top + 14:.0f}" rx="13" fill="#ede9fe" stroke="#7c3aed" stroke-dasharray="5 4"/>'
            )


def _box(box: Box, anchor: str, inner: _Drawn | None) -> _Drawn:
    (fill, ink), width = _COLOURS.get(box.status, _GREY), inner.width + 12 if inner else WIDTH
    texts = [
        f'<text x="12" y="20" font-size="13" font-weight="600" fill="#0f172a">{_text(box.task_id, 20)}</text>',
        f'<text x="12" y="36" fill="#475569">{"◆ " * box.has_effect}{_text(box.capability, 25)}</text>',
    ]
    y = 36
    for note in box.notes:
        for number, line in enumerate(wrap(safe(note, 200), int(width - 30) // 6, max_lines=2, placeholder="…")):
            y += 15
            texts.append(f'<text x="{24 if number else 12}" y="{y}" font-size="11" fill="{_NOTE}">{_text(line)}</text>')
    if box.status:
        y += 17
        state = f"{TASK_SIGNS[box.status]} {box.status.replace('_', ' ')}"
        texts.append(f'<text x="12" y="{y}" font-weight="600" fill="{ink}">{state}</text>')
    head = y + 10
    height = head + inner.height + 6 if inner else max(head, HEIGHT)
    border = ' stroke-dasharray="4 3"' if box.status in ("skipped", "cancelled") else ""
    title = "\n".join(_text(line, 400) for line in (box.task_id, *box.notes))
    markup = (
        f'<title>{title}</title><rect width="{width:.0f}" height="{height:.0f}" rx="8" fill="{fill}" '
        f'stroke="{ink}"{border}/>{"".join(texts)}'
    )
    markup = f"<a {anchor}>{markup}</a>" if anchor else f"<g>{markup}</g>"
    if box.loops:
        look = 'fill="none" stroke="#64748b" stroke-width="1.4" marker-end="url(#tip)"'
        markup += f'<path d="M{width:.0f} 50h6a14 14 0 0 0 14-14v-6a14 14 0 0 0-14-14h-6" {look}/>'
    if inner:
        ground = f'<rect width="{inner.width:.0f}" height="{inner.height:.0f}" rx="5" fill="#f8fafc" stroke="#cbd5e1"/>'
        markup += _at(6, head, ground + inner.markup)
    return _Drawn(markup, width, height)
