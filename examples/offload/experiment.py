"""Measures what each way of offloading a model saves, and what it costs.

docs/offload.md walks through it.
"""

import argparse
import dataclasses
import functools
import importlib.util
import os
import pickle
import platform
import re
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import arguments
import models
import outputs
import plot
import strategies
import verdict
from trial import Outcome, Rows, Trial

import sluice


def _read_text(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        raise ValueError(f"{path} is not UTF-8: {error}") from None


def _prepare(options: argparse.Namespace) -> Trial:
    """What all trials share. Bad input is found here, before any of them."""
    if not (options.text or options.random_weights):
        raise ValueError("give a text file, or --random-weights")
    if not options.budget_mb:
        for name in set(options.strategies) & set(strategies.FITTED):
            task = (
                strategies.TRAINING if name == "fit" else strategies.GENERATION
            )
            if set(options.strategies) & set(task) <= {name, "delayed"}:
                raise ValueError(
                    f"{name} needs --budget-mb, or another strategy to match"
                )
    text = _read_text(options.text or Path(__file__))
    folder = None
    if options.random_weights:
        config = models.sizes_of(options.model)
        tokens = [byte % config.vocab_size for byte in text.encode()]
    else:
        folder = models.find(options.model)
        config = models.read_config(folder)
        tokens = models.tokenise(folder, text)
    if len(tokens) < 2:
        raise ValueError(f"{options.text} has fewer than two tokens")
    generates = set(options.strategies) & set(strategies.GENERATION)
    positions = options.length + (4 * options.steps if generates else 0)
    if positions > config.n_positions:
        raise ValueError(
            f"--length and --steps need {positions} positions, "
            f"and the model has {config.n_positions}"
        )
    used = options.steps * options.batch * (options.length + 1)
    return Trial(
        config,
        folder,
        tokens[:used],
        options.batch,
        options.length,
        options.steps,
        options.dtype,
    )


def _variants(
    options: argparse.Namespace, one: Trial, rows: Rows
) -> list[Trial]:
    vary = functools.partial(dataclasses.replace, one)
    if one.fits:
        sizes = options.budget_mb or verdict.budgets(rows, trains=one.trains)
        return [vary(budget_mb=n, machine=options.machine) for n in sizes]
    if one.strategy == "streamed":
        return [vary(ahead=n) for n in options.ahead]
    if one.trains and strategies.TRAINING[one.strategy].has_buckets:
        return [vary(bucket_mb=n) for n in options.bucket_mb]
    return [one]


def _sweep(
    options: argparse.Namespace, shared: Trial, rows: Rows
) -> Iterator[Trial]:
    """`fit` comes last in its task, since its budgets follow from the rows."""
    for strategy in sorted(
        options.strategies,
        key=lambda name: (
            name in strategies.GENERATION,
            name in strategies.FITTED,
        ),
    ):
        one = dataclasses.replace(shared, strategy=strategy)
        if not one.trains:
            one = dataclasses.replace(one, steps=4 * one.steps)
        for each in _variants(options, one, rows):
            yield dataclasses.replace(
                each,
                predict_for=options.predict_for,
                trace=options.out / "timelines" / f"{each.name}.json",
            )
        if options.xla and strategy in strategies.PORTABLE:
            yield dataclasses.replace(one, platform=options.xla)


def _command(*words: str | Path) -> None:
    """Runs `sluice`, and raises its complaint."""
    command = [sys.executable, "-m", "sluice", *words]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode:
        raise ValueError(done.stderr.strip().removeprefix("error: "))


def _check_profiles(options: argparse.Namespace) -> None:
    """Predicts the time of an empty program with each."""
    with tempfile.TemporaryDirectory() as folder:
        program = Path(folder) / "empty.txtpb"
        program.write_text("format_version: 1")
        for machine in filter(None, [options.predict_for, options.machine]):
            _command("predict", program, "--machine", machine)


def _caption(options: argparse.Namespace) -> str:
    client = sluice.Client()
    names = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    processor = names[1] if names else platform.machine()
    model = "Random weights" if options.random_weights else options.model
    limit = os.environ.get("SLUICE_DEVICE_MEMORY_LIMIT")
    caption = (
        f"{model}, {options.dtype}, {options.batch} x {options.length} tokens"
        f"{f', at most {limit} of device memory' if limit else ''}. Sluice's "
        f"{client.backend} backend on {client.devices[0].description}. Host: "
        f"{processor}, {len(os.sched_getaffinity(0))} cores."
    )
    if client.backend != "cuda":
        caption += (
            f" Timings from the {client.backend} backend do not predict"
            " a GPU's."
        )
    return (
        f"{caption} Predicted times are for {options.predict_for}, and have not"
        " been checked on one."
    )


def _run_apart(trial: Trial) -> Outcome:
    platforms = ",".join(dict.fromkeys([trial.platform, "cpu"]))
    variables = {
        "JAX_PLATFORMS": platforms,
        "XLA_PYTHON_CLIENT_PREALLOCATE": "false",
        "PYTHONPATH": os.pathsep.join(sys.path),
    }
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder) / "trial"
        file.write_bytes(pickle.dumps(trial))
        status = subprocess.call(
            [sys.executable, "-c", "import trial; trial.main()", file],
            env=os.environ | variables,
        )
        if status:
            return Outcome(f"failed with status {status}; see its output")
        outcome: Outcome = pickle.loads(file.read_bytes())
        return outcome


def main() -> int:
    """The status is 1 if a trial failed, but not if one did not fit."""
    parser = arguments.make_parser(__doc__)
    options = parser.parse_args()
    if options.limit:
        os.environ["SLUICE_DEVICE_MEMORY_LIMIT"] = options.limit
    try:
        caption = _caption(options)
        shared = _prepare(options)
        _check_profiles(options)
        (options.out / "timelines").mkdir(parents=True, exist_ok=True)
        if (
            set(options.strategies) & set(strategies.FITTED)
            and not options.machine
        ):
            print("Measuring this machine", file=sys.stderr)
            options.machine = str(options.out / "machine.json")
            _command("bench", "--save-machine", options.machine)
    except (ImportError, OSError, ValueError, sluice.Error) as error:
        parser.exit(2, f"error: {error}\n")

    rows: Rows = []
    for trial in _sweep(options, shared, rows):
        print(f"{trial.name} ", end="", file=sys.stderr, flush=True)
        outcome = _run_apart(trial)
        print(
            "", outcome.problem or f"{outcome.step_ms:.1f} ms", file=sys.stderr
        )
        if trial.trace and not outcome.problem:
            outputs.write_timeline(trial.trace, caption)
        # Each row is saved at once, so an interruption loses little.
        rows.append((trial, outcome))
        (options.out / "results.md").write_text(outputs.table(rows, caption))
        outputs.write_csv(options.out / "results.csv", rows, caption)
    if importlib.util.find_spec("matplotlib"):
        plot.write(
            options.out / "results.png", rows, caption, options.predict_for
        )
    else:
        print("There is no plot, since matplotlib is missing.", file=sys.stderr)
    print(f"{outputs.table(rows, caption)}\nSaved in {options.out}")
    return any(outcome.problem.startswith("failed") for _, outcome in rows)


if __name__ == "__main__":
    sys.exit(main())
