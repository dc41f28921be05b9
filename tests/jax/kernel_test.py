"""What the compiler makes of a program, and its kernels' arithmetic."""

import jax
import jax.numpy as jnp
import ml_dtypes
import numpy as np
import pytest
from jax import lax
from support import close, noise, on, same

NARROW = [
    np.float16,
    ml_dtypes.bfloat16,
    ml_dtypes.float8_e4m3fn,
    ml_dtypes.float8_e5m2,
]


def floats():
    """Spread evenly over all bit patterns, and then the special ones."""
    spread = (
        np.arange(0, 2**32, 8191, np.uint64).astype(np.uint32).view(np.float32)
    )
    special = np.array(
        [0, -0.0, 1, -1, np.inf, -np.inf, 88.72, -103.9], np.float32
    )
    return np.concatenate([spread, special])


def same_reals(actual, expected):
    actual, expected = actual.astype(np.float32), expected.astype(np.float32)
    same(actual, expected)
    numbers = ~np.isnan(expected)
    same(np.signbit(actual[numbers]), np.signbit(expected[numbers]))


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_functions_are_within_four_units_of_rounding():
    names = ["exp", "expm1", "log", "log1p", "tanh"]
    x = floats()
    results = on(
        "sluice", lambda x: [getattr(lax, name)(x) for name in names], x
    )
    for name, actual in zip(names, results, strict=True):
        exact = getattr(np, name)(x.astype(np.float64))
        rounded = exact.astype(np.float32)
        plain = np.isfinite(rounded) & (exact != 0)
        same_reals(actual[~plain], rounded[~plain])
        units = abs(actual[plain] - exact[plain]) / np.spacing(
            abs(rounded[plain])
        )
        assert units.max() <= 4, name


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_narrow_reals_convert_exactly():
    every = [
        np.arange(
            256 ** np.dtype(t).itemsize, dtype=f"u{np.dtype(t).itemsize}"
        ).view(t)
        for t in NARROW
    ]
    halfway = [
        (v[1:].astype(np.float32) / 2 + v[:-1].astype(np.float32) / 2)
        for v in every
    ]
    x = np.concatenate([floats(), *halfway])

    def convert(x, every):
        return [x.astype(t) for t in NARROW], [
            v.astype(np.float32) for v in every
        ]

    narrowed, widened = on("sluice", convert, x, every)
    for actual, expected in zip(
        narrowed + widened, [x.astype(t) for t in NARROW] + every, strict=True
    ):
        same_reals(actual, expected)


def test_awkward_numbers_are_treated_as_xla_treats_them():
    whole = np.array([0, 1, -1, 7, 31, 32, 33, -(2**31), 2**31 - 1], np.int32)
    real = np.array(
        [0, -0.0, 0.5, -1.5, 2.5, 3e9, -3e9, np.inf, np.nan], np.float32
    )

    def awkward(a, b, x, y):
        shifts = [
            lax.shift_left,
            lax.shift_right_logical,
            lax.shift_right_arithmetic,
        ]
        small = a.astype(jnp.int4), b.astype(jnp.int4)
        return (
            [f(a, b) for f in [lax.div, lax.rem, *shifts]]
            + [f(*small).astype(int) for f in [lax.add, lax.mul, *shifts]]
            + [lax.abs(a), lax.clz(a), lax.population_count(a)]
            + [x.astype(t) for t in [np.int32, np.uint32, np.int8]]
        ), [lax.max(x, y), lax.min(x, y), lax.sign(x), jnp.round(x)]

    arguments = *np.meshgrid(whole, whole), *np.meshgrid(real, real)
    actual, expected = (on(p, awkward, *arguments) for p in ["sluice", "cpu"])
    jax.tree.map(same, actual[0], expected[0])
    jax.tree.map(same_reals, actual[1], expected[1])


def test_an_optimiser_step_is_one_kernel_in_place(dump):
    def step(weights, mean, square, gradient):
        mean = 0.9 * mean + 0.1 * gradient
        square = 0.99 * square + 0.01 * gradient**2
        return weights - mean / jnp.sqrt(square + 1e-8), mean, square

    arguments = [abs(noise(64, 64)) + i for i in range(4)]
    results = jax.jit(step, donate_argnums=(0, 1, 2))(
        *jax.device_put(arguments)
    )
    jax.tree.map(close, results, on("cpu", step, *arguments))
    assert dump.thunks(step) == ["launch"]
    assert dump.program(step).peak_bytes() == 4 * arguments[0].nbytes


def test_softmax_takes_one_kernel(dump):
    def softmax(x):
        return jax.nn.softmax(x * 2 + 1)

    x = noise(7, 333)
    close(on("sluice", softmax, x), on("cpu", softmax, x))
    assert dump.thunks(softmax) == ["launch"]


def test_a_counted_loop_updates_its_state_in_place(dump):
    def fill(rows):
        return lax.fori_loop(
            1, 64, lambda i, x: x.at[i].set(x[i - 1] + 1), rows
        )

    result = jax.jit(fill, donate_argnums=0)(
        jax.device_put(np.zeros((64, 256), "f"))
    )
    same(result, np.repeat(np.arange(64, dtype="f")[:, None], 256, 1))
    assert "loop/copy" not in dump.thunks(fill)
    assert "loop/launch" in dump.thunks(fill)
    assert dump.program(fill).peak_bytes() < 1.1 * result.nbytes


def test_more_operands_than_a_launch_takes():
    arrays = [np.full(3, i, np.int32) for i in range(300)]
    total, joined = on(
        "sluice", lambda xs: (sum(xs), jnp.concatenate(xs)), arrays
    )
    same(total, sum(arrays))
    same(joined, np.concatenate(arrays))
