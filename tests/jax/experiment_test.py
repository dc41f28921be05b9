"""The experiment's command, as a user runs it."""

import csv
import dataclasses
import json
import re
import subprocess
import sys

import experiment
import gpt2
import jax
import pytest
import verdict
from trial import Outcome, Trial

# Wide enough for the weights to outweigh all else.
CONFIG = gpt2.Config(
    n_layer=6, n_head=2, n_embd=128, n_positions=32, vocab_size=64
)
WEIGHTS = gpt2.random_weights(CONFIG)


def megabytes(tree):
    return sum(x.nbytes for x in jax.tree.leaves(tree)) / 1e6


def run(folder, *arguments):
    (folder / "config.json").write_text(json.dumps(dataclasses.asdict(CONFIG)))
    command = [
        sys.executable,
        experiment.__file__,
        "--random-weights",
        "--model",
        ".",
    ]
    command += [
        "--batch=1",
        "--length=8",
        "--steps=3",
        "--bucket-mb=1",
        "--ahead=1",
        "--machine=cpu",
    ]
    return subprocess.run(
        [*command, *arguments],
        cwd=folder,
        capture_output=True,
        text=True,
        check=False,
    )


def rows(folder, *arguments):
    result = run(folder, *arguments)
    assert result.returncode == 0, result.stderr
    with (folder / "offload-results/results.csv").open() as file:
        return {row["strategy"]: row for row in csv.DictReader(file)}


def test_memory_falls_and_every_output_says_where_it_is_from(tmp_path):
    names = ["plain", "optax", "adamw", "streamed"]
    found = rows(tmp_path, "--xla=cpu", "--strategies", *names)
    assert found.pop("xla-cpu-plain")["loss"] == found["plain"]["loss"]
    peak = {name: float(row["device_mb"]) for name, row in found.items()}
    for name in ("optax-1MB", "adamw-1MB"):
        assert peak["plain"] - peak[name] >= 0.9 * 2 * megabytes(WEIGHTS)
    layer = megabytes(WEIGHTS["h"][0])
    assert 2 * layer < peak["streamed-ahead1"] < 3 * layer

    out = tmp_path / "offload-results"
    files = [
        out / f"timelines/{name}.{kind}"
        for name in found
        for kind in ("svg", "txt")
    ]
    for file in [*files, out / "results.md", out / "results.csv"]:
        shown = re.sub(r"(</?text[^>]*>|\s)+", " ", file.read_text())
        assert "cpu backend do not predict" in shown
    assert (out / "results.png").read_bytes().startswith(b"\x89PNG")


def test_fit_is_swept_and_predicted(tmp_path):
    budget = round(2 * megabytes(WEIGHTS), 1)
    sweep = "--budget-mb", str(budget), "0.01"
    found = rows(tmp_path, *sweep, "--strategies", "fit", "plain")
    plain, fitted, refused = found.values()
    assert fitted["loss"] == plain["loss"]
    assert float(fitted["device_mb"]) <= budget < float(plain["device_mb"])
    assert float(fitted["predicted_mb"]) <= budget
    assert 0 < float(plain["predicted_ms"]) < float(fitted["predicted_ms"])
    assert refused["note"].startswith("does not fit: it needs")
    shown = " ".join(
        (tmp_path / "offload-results/results.md").read_text().split()
    )
    assert "As predicted: no strategy that keeps the algorithm beats" in shown
    assert "for h100, and have not been checked" in shown


def test_only_a_faster_rival_within_the_same_budget_beats_fit():
    def row(strategy, memory, time, **more):
        trial = Trial(CONFIG, None, [], 1, 1, 1, strategy=strategy, **more)
        return trial, Outcome(step_ms=time, device_mb=memory)

    rows = [
        row("plain", 200, 1),
        row("adamw", 100, 9.9),
        row("optax", 99, 20),
        row("delayed", 50, 1),
        row("resident", 10, 1),
        row("fit", 95, 10, budget_mb=100),
    ]
    assert verdict.budgets(rows, trains=True) == [200, 100, 70, 40]
    assert verdict.judge(rows, verdict.measured).startswith("no strategy")
    assert "nothing to compare" in verdict.judge(rows, verdict.predicted)
    rows.append(row("activations", 98, 9))
    assert verdict.judge(rows, verdict.measured) == (
        "activations beats fit-100MB (98 against 95 MB, 9 against 10 ms)."
    )


def test_what_does_not_fit_is_a_row(tmp_path):
    limit = f"--limit={2.5 * megabytes(WEIGHTS)}MB"
    found = rows(tmp_path, limit, "--strategies", "plain", "adamw")
    assert found["plain"]["note"].startswith("does not fit")
    assert "limit" in found["plain"]["note"]
    assert (
        not found["adamw-1MB"]["note"] and float(found["adamw-1MB"]["loss"]) > 0
    )


@pytest.mark.parametrize(
    ("text", "flag", "message"),
    [
        (b"caf\xe9", "--batch=1", "text is not UTF-8"),
        (b"", "--batch=1", "fewer than two tokens"),
        (b"words", "--length=31", "need 43 positions, and the model has 32"),
        (b"words", "--strategies=fit", "fit needs --budget-mb"),
        (b"words", "--predict-for=abacus", "abacus"),
        (b"words", "--limit=lots", "SLUICE_DEVICE_MEMORY_LIMIT is 'lots'"),
    ],
)
def test_bad_input_is_refused_before_any_trial(tmp_path, text, flag, message):
    (tmp_path / "text").write_bytes(text)
    result = run(tmp_path, "text", flag)
    assert result.returncode == 2 and message in result.stderr
    assert not (tmp_path / "offload-results").exists()
