"""Draws step time against peak device memory."""

import textwrap
from collections.abc import Callable
from pathlib import Path
from typing import Any

import verdict
from trial import Outcome, Rows


def write(path: Path, rows: Rows, caption: str, machine: str) -> None:
    """A row of panels for each task: as measured, and as predicted."""
    from matplotlib.figure import Figure

    tasks = sorted({trial.trains for trial, _ in rows}, reverse=True) or [True]
    figure = Figure(figsize=(11, 1 + 4 * len(tasks)), layout="constrained")
    figure.supxlabel(textwrap.fill(caption, 150), fontsize="small")
    grid = figure.subplots(len(tasks), 2, squeeze=False)
    for trains, (left, right) in zip(tasks, grid, strict=True):
        own = [row for row in rows if row[0].trains == trains]
        task = "A training step" if trains else "A generated token"
        _draw(left, own, verdict.measured)
        left.set_title(f"{task}, measured here")
        _draw(right, own, verdict.predicted)
        right.set_title(f"{task} on {machine}: an unchecked prediction")
        if left.has_data():
            left.legend(loc="lower right", fontsize="x-small", ncols=2)
    figure.savefig(path, dpi=90)


def _draw(
    axes: Any, rows: Rows, point: Callable[[Outcome], verdict.Point]
) -> None:
    curve = [point(outcome) for trial, outcome in rows if trial.fits]
    if known := sorted(p for p in curve if None not in p):
        axes.plot(*zip(*known, strict=True), "k.-", label="fit", zorder=1)
    by_hand = [row for row in rows if not row[0].fits]
    for i, (trial, outcome) in enumerate(by_hand):
        if None in point(outcome):
            continue
        axes.scatter(
            *point(outcome),
            color=f"C{i % 10}",
            marker="os^Dv"[i % 5] if trial.keeps_algorithm else "x",
            alpha=0.8,
            label=trial.name
            + " (another algorithm)" * (not trial.keeps_algorithm),
        )
    axes.set_xlabel("Peak device memory (MB)")
    axes.set_ylabel("Step time (ms)")
    axes.update_datalim([(0, 0)])
    axes.autoscale_view()
    axes.set(xlim=0, ylim=0)
    axes.grid(alpha=0.3)
