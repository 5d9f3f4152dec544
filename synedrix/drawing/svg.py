"""A picture as SVG. Its look is in attributes, which a file can carry and a strict content security policy allows."""

from collections import Counter
from collections.abc import Callable, Iterator
from html import escape
from itertools import pairwise

from synedrix.domain.text import TASK_SIGNS, safe
from synedrix.drawing.layout import HEIGHT, WIDTH, Layout, lay_out
from synedrix.drawing.picture import Arrow, Box, Picture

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
_CROWDED = 400
_TIP = (
    '<defs><marker id="tip" viewBox="0 0 10 10" refX="9" refY="5" markerWidth="10" markerHeight="10" '
    'markerUnits="userSpaceOnUse" orient="auto"><path d="M0 0L10 5L0 10z" fill="#64748b"/></marker></defs>'
)


def _text(value: str, most: int | None = None) -> str:
    # XML cannot hold the last two, even as entities.
    return escape(safe(value, most)).replace("\ufffe", "\ufffd").replace("\uffff", "\ufffd")


def to_svg(picture: Picture, link: Callable[[str], str] | None = None) -> str:
    """With `link`, which gives a task's address, it is for the console's page."""
    layout = lay_out(len(picture.boxes), [(arrow.source, arrow.target) for arrow in picture.arrows])
    size = f'viewBox="0 0 {layout.width:.0f} {layout.height:.0f}"'
    if not link:
        size += f' width="{layout.width:.0f}" height="{layout.height:.0f}"'
    crowded = len(picture.arrows) > _CROWDED
    lines = 'class="edges crowded" stroke-opacity=".12"' if crowded else 'class="edges" marker-end="url(#tip)"'
    return "".join(
        [
            f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="system-ui,sans-serif" font-size="12">{_TIP}',
            "" if link else '<rect width="100%" height="100%" fill="#f8fafc"/>',
            f'<g {lines} fill="none" stroke="#64748b" stroke-width="1.4">',
            *(_line(arrow, layout) for arrow in picture.arrows),
            '</g><g text-anchor="middle" font-size="11" fill="#334155" stroke="#f8fafc" stroke-width="5" '
            'paint-order="stroke">',
            *_labels(picture, layout),
            '</g><g class="boxes">',
            *(_box(index, box, layout, link) for index, box in enumerate(picture.boxes)),
            "</g></svg>",
        ]
    )


def _line(arrow: Arrow, layout: Layout) -> str:
    (x1, y1), (x2, y2) = layout.centres[arrow.source], layout.centres[arrow.target]
    bends = layout.bends.get((arrow.source, arrow.target), ())
    passes = [(x, y + side * HEIGHT / 2) for x, y in bends for side in (-1, 1)]
    # Arrows that meet at one box land apart, on the side that they come from.
    landing = x2 + max(-60, min(60, ((passes[-1][0] if passes else x1) - x2) / 5))
    points = [(x1, y1 + HEIGHT / 2), *passes, (landing, y2 - HEIGHT / 2)]
    curves = "".join(
        f"C{ax:.0f} {(ay + by) / 2:.0f} {bx:.0f} {(ay + by) / 2:.0f} {bx:.0f} {by:.0f}"
        for (ax, ay), (bx, by) in pairwise(points)
    )
    ends = f'data-from="{arrow.source}" data-to="{arrow.target}"'
    return f'<path {ends} d="M{x1:.0f} {points[0][1]:.0f}{curves}"{LINES[arrow.edge_type]}/>'


def _labels(picture: Picture, layout: Layout) -> Iterator[str]:
    """Above the task that they govern, each once."""
    stacked: Counter[int] = Counter()
    for target, label in dict.fromkeys((arrow.target, arrow.label) for arrow in picture.arrows if arrow.label):
        stacked[target] += 1
        if stacked[target] <= 3:
            x, y = layout.centres[target]
            above = y - HEIGHT / 2 - 3 - 14 * stacked[target]
            yield f'<text x="{x:.0f}" y="{above:.0f}">{_text(label, 34)}<title>{_text(label)}</title></text>'


def _box(index: int, box: Box, layout: Layout, link: Callable[[str], str] | None) -> str:
    (x, y), (fill, ink) = layout.centres[index], _COLOURS.get(box.status, _GREY)
    border = ' stroke-dasharray="4 3"' if box.status in ("skipped", "cancelled") else ""
    state = f"{TASK_SIGNS[box.status]} {box.status.replace('_', ' ')}" if box.status else ""
    drawn = (
        f'<g transform="translate({x - WIDTH / 2:.0f} {y - HEIGHT / 2:.0f})"><title>{_text(box.task_id)}</title>'
        f'<rect width="{WIDTH}" height="{HEIGHT}" rx="8" fill="{fill}" stroke="{ink}"{border}/>'
        f'<text x="12" y="20" font-size="13" font-weight="600" fill="#0f172a">{_text(box.task_id, 20)}</text>'
        f'<text x="12" y="36" fill="#475569">{"◆ " * box.has_effect}{_text(box.capability, 25)}</text>'
        f'<text x="12" y="53" font-weight="600" fill="{ink}">{state}</text></g>'
    )
    if not link:
        return drawn
    named = f'data-index="{index}" data-task="{escape(box.task_id)}" data-status="{box.status}"'
    return f'<a href="{escape(link(box.task_id))}" {named}>{drawn}</a>'
