"""What generated kernels would do on an H100, as `sluice profile` counts it."""

import functools
import re

import gpu_programs
import jax
import jax.numpy as jnp
import profiles
import pytest

MULTIPROCESSORS = 132

# Launches, and sector bytes over the least possible, in f32 and in bf16.
PINNED = {
    "GELU": (1, 1.00, 1.00),
    "a gate with a bias": (1, 1.03, 1.035),
    "softmax": (1, 1.00, 1.00),
    "log-softmax": (1, 1.00, 1.00),
    "layer norm": (1, 1.03, 1.04),
    "RMS norm": (1, 1.03, 1.04),
    "layer norm's gradient": (3, 1.755, 1.785),
    "sum of squares": (2, 1.00, 1.00),
    "row sums": (1, 1.01, 1.01),
    "column sums": (2, 1.01, 1.035),
    "outer axes' maxima": (2, 1.00, 1.04),
    "argmax": (2, 1.00, 1.00),
    "argmax of rows": (1, 1.015, 1.015),
    "any of columns": (2, 1.00, 1.01),
    "a transpose and a sum": (1, 1.00, 1.02),
    "running rows": (1, 1.00, 1.03),
    "running columns": (3, 1.45, 1.70),
    "one running total": (3, 1.50, 1.50),
}

# docs/generated-kernels.md says why.
MISSED = {("running columns", "bfloat16")}

ROWS, COLUMNS = 8000, 1000


@functools.cache
def programs(dtype):
    found = gpu_programs.kernels(jnp.dtype(dtype), ROWS, COLUMNS)
    return {program.name: program for program in found}


def program_of(function, *dims, dtype="float32"):
    arguments = [jax.ShapeDtypeStruct(each, jnp.dtype(dtype)) for each in dims]
    return gpu_programs.Program("", function, arguments)


def assert_fills_the_gpu(profile):
    for launch in profile["launches"]:
        if launch["operand_bytes"] >= 2_000_000:
            assert launch["multiprocessors"] == MULTIPROCESSORS, launch


@pytest.mark.parametrize("dtype", ["float32", "bfloat16"])
@pytest.mark.parametrize("name", PINNED)
def test_a_kernel_keeps_its_counts(name, dtype):
    program = programs(dtype)[name]
    profile = profiles.profile(program)
    launches, *ratios = PINNED[name]
    assert len(profile["launches"]) == launches
    assert profile["sector_bytes"] / program.least_bytes == pytest.approx(
        ratios[dtype == "bfloat16"], abs=0.01
    )
    assert program.is_met_by(profile) == ((name, dtype) not in MISSED)
    assert_fills_the_gpu(profile)


def test_every_program_with_a_target_is_pinned():
    named = {p.name for p in programs("float32").values() if p.most_bytes}
    assert named == set(PINNED)


@pytest.mark.parametrize(
    ("function", "dims", "most_bytes"),
    [
        (jax.nn.softmax, [(2001, 1531)], 1.02),
        (jax.nn.softmax, [(50, 100, 333)], 1.15),
        (lambda x: jax.nn.softmax(x, 1), [(8, 100, 56, 56)], 1.01),
        (lambda x: x.sum(0), [(4001, 1001)], 1.05),
        (lambda x: x.sum((0, 2, 3)), [(64, 512, 7, 7)], 1.15),
        (lambda x, y: x.T + y, [(2001, 1999), (2001,)], 1.15),
        (lambda x, y: x * y[:, None], [(2000, 1001), (2000,)], 1.06),
        (lambda x: x.transpose(0, 3, 1, 2), [(16, 224, 224, 3)], 1.01),
    ],
)
def test_rows_that_start_within_a_sector(function, dims, most_bytes):
    program = program_of(function, *dims, dtype="bfloat16")
    profile = profiles.profile(program)
    assert profile["sector_bytes"] <= most_bytes * program.least_bytes
    assert_fills_the_gpu(profile)


@pytest.mark.parametrize("dtype", ["float32", "bfloat16", "int8"])
def test_elementwise_work_moves_sixteen_bytes_at_a_time(
    dtype, tmp_path, monkeypatch
):
    monkeypatch.setenv("SLUICE_CACHE_DIR", str(tmp_path))
    x = jax.ShapeDtypeStruct((1000, 1008), jnp.dtype(dtype))
    jax.jit(lambda x, y: x * x + y[0]).lower(x, x).compile()
    (entry,) = (tmp_path / "kernels").glob("*.code")
    accesses = re.findall(rb"\b(?:ld|st)\.global\S*", entry.read_bytes())
    assert len(accesses) >= 3
    assert [a for a in accesses if not re.search(rb"\.v4\.[buf]32$", a)] == []


def test_a_scatter_of_scalars_has_a_thread_for_each_update():
    program = program_of(
        lambda x: jnp.zeros(500).at[x.astype(int)].add(x), (50_000,)
    )
    launches = profiles.profile(program)["launches"]
    threads = [
        launch["grid"][0] * launch["block"][0]
        for launch in launches
        if launch["thunk"].endswith("scatter-add")
    ]
    assert max(threads) >= 50_000


def test_a_gpt2_blocks_gradient():
    """benchmarks/gpu_counts.py shows these beside XLA's."""
    profile = profiles.profile(
        gpu_programs.block_gradient(jnp.float32, 8, 1024)
    )
    launches = profile["launches"] + profile["not_counted"]
    assert (len(profile["launches"]), len(profile["not_counted"])) == (20, 18)
    total = sum(launch["operand_bytes"] for launch in launches)
    assert total == pytest.approx(7.56e9, rel=0.01)
    assert_fills_the_gpu(profile)
