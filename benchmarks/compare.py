"""Times Sluice beside its peers. docs/performance.md describes each row."""

import argparse
import importlib
import os
import sys

import jax
from timing import Row, Unavailable

# The modules of each suite. Each lists functions that yield rows, as CASES.
_SUITES = {
    "cpu": [
        "beside_xla",
        "library_operations",
        "first_call",
        "beside_iree",
        "beside_torch",
        "native",
    ],
    "gpu": ["on_gpu"],
}
_LINE = "{:<30} {:>17} {:>17} {:>14} {:>7} {:<6} {}"


def _print(row: Row, is_rehearsal: bool) -> None:
    target = "" if row.target is None or is_rehearsal else f"{row.target:g}"
    verdict = target and ("met" if row.is_met else "MISSED")
    print(
        _LINE.format(row.name, *row.cells(), target, verdict, row.peer),
        flush=True,
    )


def main() -> int:
    """The status is 1 if results disagree, but not if a target is missed."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", help="which to run; by default all")
    parser.add_argument("--suite", choices=_SUITES, default="cpu")
    options = parser.parse_args()

    # On another backend, the GPU's suite is a rehearsal beside XLA's CPU.
    if options.suite == "cpu":
        os.environ["SLUICE_BACKEND"] = "cpu"
    on_cuda = os.environ.setdefault("SLUICE_BACKEND", "cuda") == "cuda"
    os.environ["JAX_PLATFORMS"] = "sluice,cuda,cpu" if on_cuda else "sluice,cpu"
    jax.config.update("jax_platforms", os.environ["JAX_PLATFORMS"])
    os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"
    # These would hold Sluice's BLAS alone to an older processor's code.
    for name in ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE"):
        os.environ.pop(name, None)

    modules = map(importlib.import_module, _SUITES[options.suite])
    cases = {case.__name__: case for module in modules for case in module.CASES}
    if unknown := set(options.cases) - set(cases):
        parser.error(
            f"no case is named {min(unknown)}. There are: {' '.join(cases)}"
        )

    cores = len(os.sched_getaffinity(0))
    print(f"Sluice's {os.environ['SLUICE_BACKEND']} backend, on {cores} cores.")
    is_rehearsal = options.suite == "gpu" and not on_cuda
    if is_rehearsal:
        print("This is a rehearsal. Its timings do not predict a GPU's.")
    print("Each figure is a median, with half of its interquartile range.\n")
    print(
        _LINE.format("", "Sluice", "peer", "ratio", "target", "", "the peer is")
    )
    status = 0
    for name in options.cases or cases:
        try:
            for row in cases[name]():
                _print(row, is_rehearsal)
        except (ImportError, Unavailable) as error:
            print(f"{name:<30} not measured: {error}")
        except AssertionError as error:
            print(f"{name:<30} WRONG: {error}")
            status = 1
    return status


if __name__ == "__main__":
    sys.exit(main())
