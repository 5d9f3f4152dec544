"""Where each box goes. The layers and their order come from a library; this fits its answer to a screen."""

import math
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from fast_sugiyama import from_edges

Point = tuple[float, float]
WIDTH, HEIGHT = 200, 62
_MARGIN = 22
_ACROSS, _DOWN = WIDTH + 2 * _MARGIN, HEIGHT + 70
# Past this many tasks or edges, untangling takes seconds, and edges are too many to follow round the boxes anyway.
_SMALL = 150
_WIDEST_ROW = 14


@dataclass(frozen=True)
class Layout:
    centres: dict[int, Point]
    # The bottom of each box's row, which is that of its tallest box.
    floors: dict[int, float]
    # The points at which a long edge enters and leaves the rows in between.
    bends: dict[tuple[int, int], list[Point]]
    width: float
    height: float


def lay_out(sizes: Sequence[Point], edges: list[tuple[int, int]]) -> Layout:
    """`sizes` has the width and height of each box."""
    count = len(sizes)
    small = max(count, len(edges) / 2) <= _SMALL
    found = from_edges(
        edges,
        vertex_spacing=_ACROSS,
        dummy_vertices=small,
        dummy_size=0.4,
        transpose=small,
        ranking_type="minimize" if small else "up",
        check_layout=False,
    )
    spots: dict[int, tuple[float, int]] = {}
    routes: dict[tuple[int, int], list[tuple[float, int]]] = {}
    left = 0.0
    for positions, _, _, links in found if edges else ():
        least, top = min(x for _, (x, _) in positions), max(y for _, (_, y) in positions)
        part = {int(node): (left + x - least, round((top - y) / _ACROSS)) for node, (x, y) in positions}
        real = {node for edge in edges for node in edge} if small else part.keys()
        spots |= {node: spot for node, spot in part.items() if node in real}
        if small:
            between = {node: spot for node, spot in part.items() if node not in real}
            routes |= _routes([(int(a), int(b)) for a, b in links or ()], between)
        left = max(x for x, _ in part.values()) + _ACROSS
    for node in range(count):
        if node not in spots:
            spots[node], left = (left, 0), left + _ACROSS
    if left > _WIDEST_ROW * _ACROSS:
        return _measured(_wrapped(spots), {}, sizes)
    centres = {node: (x, float(layer * _DOWN)) for node, (x, layer) in spots.items()}
    bends = {edge: [(x, float(layer * _DOWN)) for x, layer in route] for edge, route in routes.items()}
    return _measured(centres, bends, sizes)


def _routes(
    links: list[tuple[int, int]], between: dict[int, tuple[float, int]]
) -> dict[tuple[int, int], list[tuple[float, int]]]:
    onward = {source: target for source, target in links if source in between}
    routes = {}
    for source, target in links:
        route = []
        while source not in between and target in between:
            route.append(between[target])
            target = onward[target]
        if route:
            routes[source, target] = route
    return routes


def _wrapped(spots: dict[int, tuple[float, int]]) -> dict[int, Point]:
    """A layer of a thousand tasks would be a hairline, so wide ones are folded into blocks."""
    layers = defaultdict(list)
    for node in sorted(spots, key=lambda node: spots[node]):
        layers[spots[node][1]].append(node)
    per_row = max(_WIDEST_ROW // 2, math.ceil(math.sqrt(len(spots) * 0.7)))
    centres, top = {}, 0.0
    for _, nodes in sorted(layers.items()):
        indent = (per_row - min(per_row, len(nodes))) / 2
        for place, node in enumerate(nodes):
            row, column = divmod(place, per_row)
            centres[node] = ((indent + column) * _ACROSS, top + row * (HEIGHT + 22))
        top = centres[nodes[-1]][1] + _DOWN + (HEIGHT if len(nodes) > per_row else 0)
    return centres


def _spread(places: Iterable[float], extra: Mapping[float, float]) -> dict[float, float]:
    """Where each place on an axis begins, once the places before it have their extra room."""
    moved, shift = {}, 0.0
    for place in sorted(set(places)):
        moved[place] = place + shift
        shift += extra.get(place, 0)
    return moved


def _measured(spots: dict[int, Point], bends: dict[tuple[int, int], list[Point]], sizes: Sequence[Point]) -> Layout:
    """The spots are for boxes of the usual size. A larger one widens its column and deepens its row."""
    wider, deeper = defaultdict[float, float](float), defaultdict[float, float](float)
    for node, (x, y) in spots.items():
        wider[x], deeper[y] = max(wider[x], sizes[node][0] - WIDTH), max(deeper[y], sizes[node][1] - HEIGHT)
    points = [*spots.values(), *(point for route in bends.values() for point in route)]
    lefts, tops = _spread((x for x, _ in points), wider), _spread((y for _, y in points), deeper)
    least, most = min(lefts), max(lefts)
    middles = {x: left - least + (_ACROSS + wider[x]) / 2 for x, left in lefts.items()}
    rows = {y: (top + _MARGIN, top + _MARGIN + HEIGHT + deeper[y]) for y, top in tops.items()}
    return Layout(
        {node: (middles[x], rows[y][0] + sizes[node][1] / 2) for node, (x, y) in spots.items()},
        {node: rows[y][1] for node, (_, y) in spots.items()},
        {edge: [(middles[x], side) for x, y in route for side in rows[y]] for edge, route in bends.items()},
        middles[most] + (_ACROSS + wider[most]) / 2,
        rows[max(rows)][1] + _MARGIN,
    )
