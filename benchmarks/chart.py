"""The chart for the docs."""

from pathlib import Path

import matplotlib as mpl
from matplotlib.figure import Figure

from benchmarks.measure import OURS, Row


def draw(rows: list[Row], path: Path) -> None:
    rows = [row for row in rows if OURS in row.figures and len(row.figures) > 1]
    if not rows:
        return
    path.parent.mkdir(parents=True, exist_ok=True)
    figure = Figure(figsize=(7.5, 0.3 * sum(len(row.figures) + 1.2 for row in rows)), layout="constrained")
    panels = figure.subplots(len(rows), squeeze=False, height_ratios=[len(row.figures) for row in rows])
    for row, (axes,) in zip(rows, panels, strict=True):
        colours = ["#1f6feb" if name == OURS else "#9aa4af" for name in row.figures]
        bars = axes.barh(list(row.figures), list(row.figures.values()), color=colours)
        axes.bar_label(bars, fmt=f"{{:,.0f}} {row.unit}", padding=4, fontsize=8)
        axes.set_title(row.work + (" (lower is better)" if row.bound == "≤" else ""), loc="left", fontsize=9)
        axes.set(xticks=[], xlim=(0, 1.2 * max(row.figures.values())))
        axes.tick_params(length=0, labelsize=8)
        axes.spines[:].set_visible(False)
        axes.invert_yaxis()
    with mpl.rc_context({"svg.fonttype": "none", "svg.hashsalt": "synedrix"}):
        figure.savefig(path, metadata={"Date": None, "Creator": None} if path.suffix == ".svg" else None)
