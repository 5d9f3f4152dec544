"""Where each box goes. The layers and their order come from a library; this fits its answer to a screen."""

import math
from collections import defaultdict
from dataclasses import dataclass

from fast_sugiyama import from_edges

Point = tuple[float, float]
WIDTH, HEIGHT = 200, 62
_ACROSS, _DOWN = WIDTH + 36, HEIGHT + 70
# Past this many tasks or edges, untangling takes seconds, and edges are too many to follow round the boxes anyway.
_SMALL = 150
_WIDEST_ROW = 14


@dataclass(frozen=True)
class Layout:
    centres: dict[int, Point]
    # The points at which a long edge passes the layers in between.
    bends: dict[tuple[int, int], list[Point]]
    width: float
    height: float


def lay_out(count: int, edges: list[tuple[int, int]]) -> Layout:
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
        return _measured(_wrapped(spots), {})
    centres = {node: (x, float(layer * _DOWN)) for node, (x, layer) in spots.items()}
    return _measured(centres, {edge: [(x, layer * _DOWN) for x, layer in route] for edge, route in routes.items()})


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


def _measured(centres: dict[int, Point], bends: dict[tuple[int, int], list[Point]]) -> Layout:
    points = [*centres.values(), *(point for route in bends.values() for point in route)]
    least = min(x for x, _ in points)

    def moved(point: Point) -> Point:
        return point[0] - least + _ACROSS / 2, point[1] + HEIGHT / 2 + 18

    return Layout(
        {node: moved(point) for node, point in centres.items()},
        {edge: list(map(moved, route)) for edge, route in bends.items()},
        max(x for x, _ in points) - least + _ACROSS,
        max(y for _, y in points) + HEIGHT + 36,
    )
