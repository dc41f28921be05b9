"""Writes the experiment's table, CSV and timelines."""

import csv
import subprocess
import sys
import textwrap
from pathlib import Path
from xml.etree import ElementTree

import verdict
from trial import Outcome, Rows, Trial

_COLUMNS = [
    "task",
    "strategy",
    "step_ms",
    "device_mb",
    "pinned_mb",
    "predicted_ms",
    "loss",
    "note",
]


def _cells(trial: Trial, outcome: Outcome) -> list[str]:
    figures = outcome.step_ms, outcome.device_mb, outcome.pinned_mb
    has_loss = trial.trains and outcome.values
    return [
        "train" if trial.trains else "generate",
        trial.name,
        *("" if x is None else f"{x:.1f}" for x in figures),
        "" if outcome.predicted_ms is None else f"{outcome.predicted_ms:.2f}",
        f"{outcome.values[-1]:.4f}" if has_loss else "",
        outcome.problem,
    ]


def table(rows: Rows, caption: str) -> str:
    """As Markdown that also reads well in a terminal."""
    lines = [_COLUMNS, *(_cells(*row) for row in rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    widths[-1] = len(_COLUMNS[-1])
    lines.insert(1, ["-" * width for width in widths])
    text = "".join(
        f"| {' | '.join(map(str.ljust, line, widths))} |\n" for line in lines
    )
    notes = [caption]
    if any(trial.fits for trial, _ in rows):
        notes.append(f"As measured: {verdict.judge(rows, verdict.measured)}")
        notes.append(f"As predicted: {verdict.judge(rows, verdict.predicted)}")
    wrap = textwrap.TextWrapper(88, break_on_hyphens=False).fill
    return text + "".join(f"\n{wrap(note)}\n" for note in notes)


def write_csv(path: Path, rows: Rows, caption: str) -> None:
    """The caption is a column, so that it survives any filter or join."""
    with path.open("w", newline="") as file:
        writer = csv.writer(file)
        further = ["predicted_mb", "bucket_mb", "ahead", "budget_mb", "setting"]
        writer.writerow([*_COLUMNS, *further])
        for trial, outcome in rows:
            swept = trial.bucket_mb, trial.ahead, trial.budget_mb
            cells = *_cells(trial, outcome), outcome.predicted_mb, *swept
            writer.writerow([*cells, caption])


def write_timeline(trace: Path, caption: str) -> None:
    """Puts the picture and the report of a trace beside it."""
    picture = trace.with_suffix(".svg")
    command: list[str | Path] = [
        sys.executable,
        "-m",
        "sluice",
        "report",
        trace,
        "--svg",
        picture,
    ]
    report = subprocess.run(command, check=True, capture_output=True, text=True)
    trace.with_suffix(".txt").write_text(f"{report.stdout}\n{caption}\n")
    _add_caption(picture, caption)


def _add_caption(picture: Path, caption: str) -> None:
    ElementTree.register_namespace("", "http://www.w3.org/2000/svg")
    tree = ElementTree.parse(picture)
    svg = tree.getroot()
    height = int(svg.attrib["height"])
    for line in textwrap.wrap(caption, 140):
        ElementTree.SubElement(
            svg, "text", x="12", y=f"{height + 6}"
        ).text = line
        height += 16
    svg.set("height", str(height))
    svg.set("viewBox", f"0 0 {svg.attrib['width']} {height}")
    tree.write(picture, encoding="unicode")
