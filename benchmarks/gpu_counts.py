"""Counts what Sluice's kernels and XLA's would do on an H100, with no GPU.

docs/performance.md describes the columns. The exit code is 1 if a row misses
its target.
"""

import argparse
import os
import re
import sys
import tempfile
from pathlib import Path

import gpu_programs
import jax
import jax.numpy as jnp
import numpy as np
import profiles
import xla_gpu

import sluice

_LINE = "| {:<26} | {:>15} | {:>15} | {:>15} | {:>6} |"


def _sector_bytes(compiled: xla_gpu.Compiled) -> int | None:
    """Runs XLA's kernels in the simulator, if it can run them all."""
    b = sluice.ProgramBuilder("xla")
    for i, launch in enumerate(compiled.launches):
        signature = launch.ptx.split(f".entry {launch.name}(")[1].split(")")[0]
        # Triton adds pointers that it does not use. XLA passes only once an
        # array that it updates in place, and does not say which that is.
        spare = len(re.findall(r"\.param", signature))
        spare -= len(launch.inputs) + len(launch.outputs)
        if spare < 0:
            return None
        arrays = [
            b.temporary(sluice.Shape("uint8", [n])) for n in launch.inputs
        ]
        for array in arrays:
            b.memset(array, 0)
        outputs = [
            b.temporary(sluice.Shape("uint8", [n])) for n in launch.outputs
        ]
        b.launch(
            b.add_module(ptx=launch.ptx),
            launch.name,
            [
                *map(sluice.In, arrays),
                *map(sluice.Out, outputs),
                *[np.uint64(0)] * spare,
            ],
            grid=launch.grid,
            block=launch.block,
            shared_bytes=launch.shared_bytes,
        )
        b.result(f"result{i}", outputs[0])
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "xla.binpb"
        b.build().save(path)
        counts = profiles.profile_of(path)
    is_whole = len(counts["launches"]) == compiled.thunks
    return int(counts["sector_bytes"]) if is_whole else None


def _print_row(program: gpu_programs.Program) -> bool:
    """Returns whether it meets its targets."""
    ours = profiles.profile(program)
    theirs = xla_gpu.compile_for_h100(program.function, *program.arguments)
    launches = ours["launches"] + ours["not_counted"]
    operand_bytes = sum(launch["operand_bytes"] for launch in launches)
    if ours["not_counted"]:
        # Matrix products have no PTX to count.
        sectors = ""
        target = "0.85"
        is_met = (
            len(launches) < theirs.thunks
            and operand_bytes <= 0.85 * theirs.operand_bytes
        )
    else:
        # A scatter has no target, since its count depends on its indices.
        their_sectors = _sector_bytes(theirs) if program.most_bytes else None
        sectors = " / ".join(
            "?" if n is None else f"{n / program.least_bytes:.2f}"
            for n in (ours["sector_bytes"], their_sectors)
        )
        target = f"{program.most_bytes or ''}"
        is_met = program.is_met_by(ours)
    cells = (
        f"{len(launches)} / {theirs.thunks}",
        f"{operand_bytes / 1e6:,.0f} / {theirs.operand_bytes / 1e6:,.0f}",
        sectors,
        target,
    )
    print(
        _LINE.format(program.name, *cells),
        "" if is_met else "MISSED",
        flush=True,
    )
    return is_met


def main() -> int:
    """Prints a table for each type."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--types", nargs="+", default=["float32", "bfloat16"])
    parser.add_argument(
        "--size",
        nargs=2,
        type=int,
        default=gpu_programs.SIZE,
        metavar=("ROWS", "COLUMNS"),
    )
    options = parser.parse_args()
    os.environ["SLUICE_BACKEND"] = "sim"
    jax.config.update("jax_platforms", "sluice,cpu")
    is_met = True
    for dtype in map(jnp.dtype, options.types):
        title = f"Sluice / XLA, in {dtype}"
        print(
            _LINE.format(
                title, "Launches", "Operands, MB", "Sector bytes", "Target"
            )
        )
        print("|---" * 5 + "|")
        for program in gpu_programs.kernels(dtype, *options.size):
            is_met &= _print_row(program)
        is_met &= _print_row(gpu_programs.block_gradient(dtype, 8, 1024))
        print()
    return int(not is_met)


if __name__ == "__main__":
    sys.exit(main())
