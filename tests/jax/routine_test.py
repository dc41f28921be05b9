"""FFTs, factorisations, `top_k` and products of bytes, beside NumPy and XLA.

Each test puts its cases in one program, since loading one costs the most.
"""

import itertools

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax
from support import on, same

FIELDS = [np.float32, np.float64, np.complex64, np.complex128]


@pytest.fixture(autouse=True)
def wide_types():
    with jax.enable_x64():
        yield


def draw(dtype, *dims):
    real, imaginary = np.random.default_rng(dims).standard_normal((2, *dims))
    is_complex = np.issubdtype(dtype, np.complexfloating)
    return (real + 1j * imaginary if is_complex else real).astype(dtype)


def widened(x):
    return x.astype(np.complex128 if np.iscomplexobj(x) else np.float64)


def adjoint(x):
    return x.swapaxes(-1, -2).conj()


def run_all(cases, platform="sluice"):
    """Each case is a function, followed by its arguments."""
    return on(
        platform,
        lambda inputs: [c[0](*x) for c, x in zip(cases, inputs, strict=True)],
        [case[1:] for case in cases],
    )


def near(actual, expected, units):
    """Within that many units of rounding of the largest element."""
    assert actual.shape == expected.shape
    tolerance = units * float(jnp.finfo(actual.dtype).eps)
    np.testing.assert_allclose(
        widened(actual),
        expected,
        rtol=0,
        atol=tolerance * np.nanmax(np.abs(expected), initial=0),
    )


def routines_in(dump, function):
    text = dump.program(function).to_text()
    return [
        name
        for name in ("top_k", "sort", "integer_product")
        if f" {name} {{" in text
    ]


@pytest.mark.parametrize("dtype", [np.complex64, np.complex128])
def test_ffts_of_every_kind_agree_with_numpy(dtype):
    shapes = [(3, 1), (2, 2), (5, 45), (3, 2 * 61), (2, 67), (1, 2 * 131)]
    shapes += [(1, 1200), (0, 4), (2, 3, 20), (2, 5, 67, 3)]
    cases, expected = [], []
    for shape in shapes:
        z = draw(dtype, *shape)
        lengths, axes = shape[1:], range(1, len(shape))
        half = z[..., : shape[-1] // 2 + 1]
        for kind, x, reference in [
            (lax.FftType.FFT, z, np.fft.fftn),
            (lax.FftType.IFFT, z, np.fft.ifftn),
            (lax.FftType.RFFT, z.real, np.fft.rfftn),
            (lax.FftType.IRFFT, half, np.fft.irfftn),
        ]:
            cases.append((lambda x, k=kind, n=lengths: lax.fft(x, k, n), x))
            expected.append(reference(widened(x), lengths, axes))
    for actual, wanted in zip(run_all(cases), expected, strict=True):
        near(actual, wanted, 8)


def test_a_row_of_an_fft_is_not_touched_by_its_neighbours():
    x = draw(np.float32, 5, 30)
    x[0, 3], x[2] = np.nan, x[2] * 1e20
    result = on("sluice", jnp.fft.rfft, x)
    assert np.isnan(result[0]).all()
    for row in range(1, 5):
        near(result[row], np.fft.rfft(widened(x[row])), 8)


@pytest.mark.parametrize("dtype", FIELDS)
def test_triangular_solves_read_one_triangle(dtype):
    cases, expected = [], []
    options = itertools.product((True, False), repeat=2)
    for (left, lower), op, (batch, side, systems) in itertools.product(
        options, "NTC", [((2,), 35, 3), ((), 5, 1)]
    ):
        unit = len(cases) % 5 < 2
        a = draw(dtype, *batch, side, side) / side + 2 * np.eye(
            side, dtype=dtype
        )
        read = np.tri(side, k=-unit, dtype=bool)
        read = read if lower else read.T
        b = draw(dtype, *batch, *((side, systems) if left else (systems, side)))
        keywords = {
            "left_side": left,
            "lower": lower,
            "transpose_a": op != "N",
            "conjugate_a": op == "C",
            "unit_diagonal": unit,
        }
        cases.append(
            (
                lambda a, b, k=keywords: lax.linalg.triangular_solve(a, b, **k),
                np.where(read, a, np.nan),
                b,
            )
        )
        a = np.where(read, widened(a), 0) + unit * np.eye(side)
        a = {"N": a, "T": a.swapaxes(-1, -2), "C": adjoint(a)}[op]
        expected.append(np.linalg.inv(a) @ b if left else b @ np.linalg.inv(a))
    for actual, wanted in zip(run_all(cases), expected, strict=True):
        near(actual, wanted, 8)


def positive_definite(dtype, *dims):
    x = draw(dtype, *dims, dims[-1])
    return x @ adjoint(x) / dims[-1] + np.eye(dims[-1], dtype=dtype)


def factor(a):
    """The operation alone, with no symmetrising before it."""
    return lax.linalg.cholesky(a, symmetrize_input=False)


def test_cholesky_factors_read_the_lower_triangle():
    given = [
        positive_definite(dtype, *dims)
        for dtype in FIELDS
        for dims in [(2, 3, 1), (3, 37)]
    ] + [positive_definite(np.float32, 150)]
    cases = [(factor, np.where(np.tri(a.shape[-1]), a, np.nan)) for a in given]
    for actual, a in zip(run_all(cases), given, strict=True):
        near(actual, np.linalg.cholesky(widened(a)), 8)


def test_only_the_matrices_that_are_not_positive_definite_give_nan():
    a = positive_definite(np.float32, 5, 40)
    a[0, 0, 0], a[2, 39, 39], a[3, 20, 1] = 0, -1, np.nan
    result = on("sluice", factor, a)
    assert np.isnan(result[[0, 2, 3]][:, np.tri(40, dtype=bool)]).all()
    near(result[[1, 4]], np.linalg.cholesky(widened(a[[1, 4]])), 8)


def test_large_narrow_and_empty_systems():
    def solve(a, b):
        return lax.linalg.triangular_solve(a, b, left_side=True, lower=True)

    large = (
        np.tril(positive_definite(np.float32, 131)),
        draw(np.float32, 131, 70),
    )
    small = [x[:9, :9].astype(jnp.bfloat16) for x in large]
    empty = large[0], large[1][:, :0]
    given = [large, small, empty]
    results = run_all([(solve, *case) for case in given])
    for actual, (a, b), units in zip(results, given, (8, 1, 0), strict=True):
        assert actual.dtype == b.dtype
        near(actual, np.linalg.solve(widened(a), widened(b)), units)


def test_top_k_orders_ties_zeros_and_nans_as_xla_does():
    special = [np.nan, -np.nan, np.inf, -np.inf, 0.0, -0.0]
    keys = np.round(draw(np.float64, 3, 100) * 3)
    keys[0, 10:70:10], keys[1] = special, np.resize([-1, -0.0, 0.0], 100)
    cases = [
        (lambda x: lax.top_k(x, 9), keys.astype(dtype))
        for dtype in (np.float32, jnp.bfloat16, np.float64)
    ] + [
        (lambda x: lax.top_k(x, 1), keys[2].astype(np.int8)),
        (lambda x: lax.top_k(x, 0), keys[2].astype(np.int32)),
        (lambda x: lax.top_k(x, 12), keys[2] > 5),
        (lambda x: lax.top_k(x, 3, axis=0), keys[1:].T.astype(np.int64)),
        (lambda x: lax.sort(x)[:, 2:11:3], keys.astype(np.float32)),
    ]
    ours, theirs = (
        jax.tree.leaves(run_all(cases, p)) for p in ("sluice", "cpu")
    )
    for actual, expected in zip(ours, theirs, strict=True):
        same(widened(actual), widened(expected))
        same(np.signbit(widened(actual)), np.signbit(widened(expected)))


def test_a_sort_becomes_a_selection_only_if_nothing_reads_the_rest(dump):
    def first(x):
        return lax.sort(x)[:3]

    def first_and_last(x):
        y = lax.sort(x)
        return y[:3], y[-1:]

    def first_and_all(x):
        y = lax.sort(x)
        return y[:3], y

    x = np.arange(64, dtype=np.int32)[::-1]
    same(on("sluice", first, x), x[::-1][:3])
    same(on("sluice", first_and_last, x)[1], x[:1])
    same(on("sluice", first_and_all, x)[1], x[::-1])
    assert routines_in(dump, first) == ["top_k"]
    assert routines_in(dump, first_and_last) == ["sort"]
    assert routines_in(dump, first_and_all) == ["sort"]


def test_products_of_bytes_are_exact(dump):
    def whole(dtype, *dims):
        info = jnp.iinfo(dtype)
        x = np.random.default_rng(dims).integers(info.min, info.max + 1, dims)
        x.flat[:2] = info.min, info.max
        return x.astype(dtype)

    sides = {"b": 2, "m": 19, "n": 70, "k": 37}
    cases = [
        ("mk,kn->mn", np.int8, np.int8, np.int32),
        ("bkm,bnk->bmn", np.int8, np.int8, np.int8),
        ("bmk,bkn->bmn", np.uint8, np.uint8, np.uint32),
        ("mk,nk->mn", np.uint8, np.int8, np.int64),
        ("mk,kn->mn", jnp.int4, jnp.int4, np.int16),
    ]

    def multiply(spec, a, b, result):
        x, y = spec.partition("->")[0].split(",")
        batch = (0,) * x.count("b")
        axes = ((x.index("k"),), (y.index("k"),)), (batch, batch)
        return lax.dot_general(a, b, axes, preferred_element_type=result)

    def products(factors):
        return [
            multiply(case[0], *pair, case[3])
            for case, pair in zip(cases, factors, strict=True)
        ]

    factors = [
        [
            whole(dtype, *(sides[axis] for axis in axes))
            for axes, dtype in zip(
                spec.partition("->")[0].split(","), (a, b), strict=True
            )
        ]
        for spec, a, b, _ in cases
    ]
    results = on("sluice", products, factors)
    for actual, case, pair in zip(results, cases, factors, strict=True):
        exact = np.einsum(case[0], *(x.astype(np.int64) for x in pair))
        same(actual, exact.astype(case[3]))
    assert routines_in(dump, products) == ["integer_product"]
