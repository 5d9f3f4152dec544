"""The work to be timed: each task with the tasks that it needs."""

import json
from graphlib import TopologicalSorter
from pathlib import Path

Graph = dict[str, list[str]]


def chain(length: int) -> Graph:
    return {f"t{n}": [f"t{n - 1}"] if n else [] for n in range(length)}


def fan_out(width: int) -> Graph:
    middle = [f"t{n}" for n in range(width)]
    return {"split": [], **{name: ["split"] for name in middle}, "join": middle}


def lattice(size: int, width: int = 100) -> Graph:
    """Rows of tasks, each needing two of the row above."""

    def above(n: int) -> list[str]:
        row, column = divmod(n, width)
        return [f"t{(row - 1) * width + (column + offset) % width}" for offset in (0, 1)] if row else []

    return {f"t{n}": above(n) for n in range(size)}


def from_plan(path: Path) -> Graph:
    return {task["task_id"]: task.get("requires", []) for task in json.loads(path.read_bytes())["tasks"]}


def levels(graph: Graph) -> list[list[str]]:
    sorter, found = TopologicalSorter(graph), []
    sorter.prepare()
    while sorter.is_active():
        found.append(sorted(sorter.get_ready()))
        sorter.done(*found[-1])
    return found
