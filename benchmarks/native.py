"""What C++ programs measure: `sluice bench`, and counts of work."""

import contextlib
import json
import os
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from timing import Row, output_of

_ROUNDS = 5
_SECONDS = {"ms": 1e-3, "us": 1e-6, "ns": 1e-9}
_ECHO = "a condition variable's"


def _bench(*prefix: str) -> dict[str, tuple[list[float], list[float]]]:
    """The seconds of each row, and those of its baseline."""
    rows: dict[str, tuple[list[float], list[float]]] = {}
    for _ in range(_ROUNDS):
        text = output_of(
            *prefix, sys.executable, "-m", "sluice", "bench", "--json"
        )
        for row in json.loads(text):
            ours, theirs = rows.setdefault(row["name"], ([], []))
            ours.append(row["value"] * _SECONDS[row["unit"]])
            theirs.append(row["baseline"] * _SECONDS[row["unit"]])
    return rows


def offload() -> Iterator[Row]:
    """On the idle machine."""
    rows = _bench()
    yield Row("offload round trip", *rows["offload_round_trip"], _ECHO, 0.15)
    yield Row("overlapped work", *rows["offload_overlap"], "either alone", 1.05)
    yield Row("a hold", *rows["hold"], "a mutex")


def one_core() -> Iterator[Row]:
    """Where spinning can gain nothing."""
    rows = _bench("taskset", "--cpu-list", str(min(os.sched_getaffinity(0))))
    yield Row("round trip, on one core", *rows["offload_round_trip"], _ECHO, 2)


def crowded() -> Iterator[Row]:
    """Beside two busy processes for each core."""
    with contextlib.ExitStack() as stack:
        for _ in range(2 * len(os.sched_getaffinity(0))):
            busy = subprocess.Popen([sys.executable, "-c", "while True: pass"])
            stack.callback(busy.wait)
            stack.callback(busy.kill)
        rows = _bench()
    yield Row("round trip, crowded", *rows["offload_round_trip"], _ECHO, 2)


def _instructions(thunks: int, *options: str) -> float:
    """Of a warm run: the difference that 2,000 more runs make."""
    totals = []
    for runs in (1000, 3000):
        with tempfile.TemporaryDirectory() as folder:
            profile = Path(folder) / "profile"
            tool = (
                "--tool=callgrind",
                f"--callgrind-out-file={profile}",
                *options,
            )
            output_of(
                "valgrind", *tool, "counts", "repeat", str(thunks), str(runs)
            )
            totals += re.findall(r"^totals: (\d+)", profile.read_text(), re.M)
    return (int(totals[1]) - int(totals[0])) / 2000


def instructions() -> Iterator[Row]:
    """The kernels add four floats, inside Execute, and are counted too."""
    one, many = (
        _instructions(n, "--toggle-collect=sluice::Executable::Execute(*")
        for n in (1, 101)
    )
    yield Row("Execute of one kernel", [one], unit="instr.")
    yield Row("with waiting and freeing", [_instructions(1)], unit="instr.")
    yield Row("each further thunk", [(many - one) / 100], unit="instr.")


def allocations() -> Iterator[Row]:
    """Calls of malloc in 10,000 warm runs."""
    calls = int(output_of("counts", "heap"))
    yield Row("warm runs with an offload", [calls], target=0, unit="mallocs")


def idle() -> Iterator[Row]:
    """Processor time in the second after some offloads."""
    start = time.monotonic()
    used = float(output_of("counts", "idle"))
    assert time.monotonic() - start > 1
    yield Row("an idle client, for 1 s", [used * 1e3], target=1, unit="ms")


CASES = [offload, one_core, crowded, instructions, allocations, idle]
