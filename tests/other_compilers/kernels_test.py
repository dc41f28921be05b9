"""Runs what Triton and XLA generate, whole and with each barrier taken out."""

import dataclasses
import functools
import re
import runpy
from pathlib import Path

import numpy as np
import pytest

import kernels
import sluice

WITH_BARRIERS = [
    "triton_softmax",
    "triton_product",
    "xla_softmax",
    "xla_layer_norm",
    "xla_transpose",
]
BARRIER = re.compile(
    r"\b(bar\.sync|bar\.warp\.sync|cp\.async\.wait_group)\s[^;]*;"
)


@functools.cache
def generate(name):
    return getattr(kernels, name)()


def run(kernel, simulator):
    b = sluice.ProgramBuilder("generated")
    inputs = [
        sluice.In(b.parameter(f"x{i}", sluice.Shape(x.dtype, x.shape)))
        for i, x in enumerate(kernel.inputs)
    ]
    out = b.temporary(sluice.Shape("float32", kernel.expected.shape))
    b.launch(
        b.add_module(ptx=kernel.ptx),
        kernel.name,
        [*inputs, sluice.Out(out), *kernel.scalars],
        grid=kernel.grid,
        block=kernel.block,
        shared_bytes=kernel.shared_bytes,
    )
    b.result("out", out)
    with sluice.Client(simulator=simulator) as client:
        buffers = [client.from_numpy(x) for x in kernel.inputs]
        return client.load(b.build())(*buffers)[0].to_numpy()


def is_right(kernel, values):
    error = np.abs(values - kernel.expected)
    return np.all(error <= 2e-6 * np.abs(kernel.expected).max())


def finding_of(kernel):
    simulator = sluice.Simulator()
    try:
        run(kernel, simulator)
    except sluice.Error:
        return simulator.findings()[0]
    return None


@pytest.mark.parametrize("name", ["triton_add", *WITH_BARRIERS])
def test_values_are_right_and_nothing_is_found(name):
    kernel = generate(name)
    for seed in range(4):
        simulator = sluice.Simulator(seed=seed)
        assert is_right(kernel, run(kernel, simulator))
        assert simulator.findings() == []


def test_the_product_uses_what_it_is_there_to_test():
    for family in "cp.async", "ldmatrix", "mma.sync":
        assert family in generate("triton_product").ptx


def test_the_product_for_sm_90_is_refused_by_name_and_line():
    with pytest.raises(
        sluice.Error, match=r"PTX line \d+: .* cannot run wgmma"
    ):
        run(kernels.triton_product(90), sluice.Simulator())


@pytest.mark.parametrize("name", WITH_BARRIERS)
def test_every_barrier_that_is_needed_is_missed(name):
    """One is needed if some unchecked order of the warps gives wrong values."""
    kernel = generate(name)
    found = 0
    barriers = list(BARRIER.finditer(kernel.ptx))
    for barrier in barriers:
        text = kernel.ptx[: barrier.start()] + kernel.ptx[barrier.end() :]
        damaged = dataclasses.replace(kernel, ptx=text)
        if finding := finding_of(damaged):
            assert finding.kind == "race", finding
            found += 1
            continue
        for seed in range(32):
            unchecked = sluice.Simulator(seed=seed, check_kernels=False)
            line = text.count("\n", 0, barrier.start()) + 1
            assert is_right(kernel, run(damaged, unchecked)), f"line {line}"
    print(f"{name}: {found} of {len(barriers)} are missed when taken out")
    assert found > 0

    # The judge can tell: with no barrier at all, values do go wrong.
    bare = dataclasses.replace(kernel, ptx=BARRIER.sub("", kernel.ptx))
    assert not is_right(
        kernel, run(bare, sluice.Simulator(check_kernels=False))
    )


def test_the_guide(tmp_path, monkeypatch):
    page = Path("docs/compilers.md").read_text()
    script = "\n".join(re.findall(r"^```python\n(.*?)^```", page, re.M | re.S))
    assert "triton.compile" in script
    # Triton reads a kernel's source from its file.
    (tmp_path / "guide.py").write_text(script)
    monkeypatch.setenv("TRITON_CACHE_DIR", str(tmp_path))
    runpy.run_path(tmp_path / "guide.py")
