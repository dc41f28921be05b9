"""Every elementwise function, on exact and special values, beside XLA's CPU."""

from decimal import Decimal, localcontext

import jax
import jax.numpy as jnp
import ml_dtypes
import numpy as np
import pytest
from jax import lax
from support import on, same

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")

REALS = [
    ml_dtypes.float8_e4m3fn,
    ml_dtypes.float8_e5m2,
    np.float16,
    ml_dtypes.bfloat16,
    np.float32,
    np.float64,
]
INTEGERS = ["int8", "uint8", "int32", "uint32", "int64"]


def named(module, names):
    return {name: getattr(module, name) for name in names.split()}


def through(integer):
    return lambda x: x.astype(integer).astype(x.dtype)


SMOOTH = """
    abs acos acosh asin asinh atan atanh cos cosh exp exp2 expm1 log log1p
    logistic neg rsqrt sign sin sinh sqrt square tan tanh
"""
OF_COMPLEX = named(lax, SMOOTH) | named(jnp, "log2")
UNARY = (
    OF_COMPLEX
    | named(lax, "cbrt ceil floor is_finite round")
    | named(lax, "bessel_i0e bessel_i1e digamma erf erf_inv erfc lgamma")
    | named(jnp, "log10 reciprocal rint trunc")
    | {f"through_{integer}": through(integer) for integer in INTEGERS}
    | {
        "cube": lambda x: x**3,
        "reduce_precision": lambda x: lax.reduce_precision(x, 4, 2),
    }
)
BINARY = named(
    lax, "add atan2 div eq ge lt max min mul ne nextafter pow rem sub"
) | named(jnp, "fmax hypot mod")

SIZES = [0, 0.125, 0.25, 0.5, 1, 1.5, 2, 2.5, 3, 4, 8, 10, 27, 64, 100, 256]


def values(dtype):
    """None is subnormal, since XLA takes those for zero.

    There are 48, because loops over whole vectors compile much sooner.
    """
    facts = ml_dtypes.finfo(dtype)
    edges = [facts.tiny, facts.eps, 1 - facts.epsneg, facts.max, np.inf, np.nan]
    sizes = np.array([*SIZES, 88.875, 710, *map(float, edges)])
    return np.concatenate([sizes, -sizes]).astype(dtype)


def sweep(unary, binary, x, y):
    return {name: f(x) for name, f in unary.items()} | {
        name: f(x, y) for name, f in binary.items()
    }


def on_xla(x, y):
    unary = dict(UNARY)
    if x.itemsize == 1:  # XLA has these two only for wider types.
        unary["digamma"] = lambda x: lax.digamma(x.astype("f")).astype(x.dtype)
        unary["lgamma"] = lambda x: lax.lgamma(x.astype("f")).astype(x.dtype)
    return sweep(unary, BINARY, x, y)


def identical(a, b):
    both_nan = np.isnan(a) & np.isnan(b)
    return both_nan | ((a == b) & (np.signbit(a) == np.signbit(b)))


def is_right(actual, peer, truth):
    """Whether each value is XLA's, or the true one, or nearly as good as XLA's.

    Where the true value is a number of the type and XLA finds it, only that
    will do. So it is with infinities, NaN and the sign of zero.
    """
    if actual.dtype == bool:
        return actual == peer
    facts = ml_dtypes.finfo(actual.dtype)
    rounded = truth.astype(actual.dtype).astype(float)
    actual, peer = actual.astype(float), peer.astype(float)
    # XLA flushes subnormal results to zero.
    is_flushed = (truth == 0) & (actual != 0)
    is_short = truth == truth.astype(np.float16)
    is_exact = (
        identical(peer, truth) & (is_short | np.isnan(truth)) & ~is_flushed
    )
    units = 4 if facts.bits >= 32 else 1
    slack = np.maximum(units * float(facts.eps) * abs(truth), float(facts.tiny))
    peer_error = np.nan_to_num(abs(peer - truth), posinf=0)
    is_near = ~is_exact & (abs(actual - truth) <= peer_error + slack)
    return identical(actual, peer) | identical(actual, rounded) | is_near


@pytest.mark.parametrize("dtype", REALS)
def test_real_functions_are_as_right_as_xlas(dtype):
    x, y = (grid.ravel() for grid in np.meshgrid(*[values(dtype)] * 2))

    with jax.enable_x64():
        actual = on("sluice", lambda x, y: sweep(UNARY, BINARY, x, y), x, y)
        peer = on("cpu", on_xla, x, y)
        truth = on("cpu", on_xla, x.astype(float), y.astype(float))
    wrong = {
        f"{name}({x[i]}{f', {y[i]}' * (name in BINARY)}) is {actual[name][i]}, "
        f"not {peer[name][i]} or {truth[name][i]}"
        for name in actual
        for i in np.flatnonzero(
            ~is_right(actual[name], peer[name], truth[name])
        )
    }
    assert not wrong, "\n".join(sorted(wrong))


@pytest.mark.parametrize("dtype", [np.complex64, np.complex128])
def test_complex_functions_are_as_right_as_xlas(dtype):
    parts = np.array([0, 0.5, 1, -1, -3, 8, 1e-10, 30])
    x = (parts + 1j * parts[:, None]).ravel().astype(dtype)

    def everything(x):
        binary = named(lax, "add div mul pow sub")
        return sweep(OF_COMPLEX, binary, x, x[::-1] / 16)

    with jax.enable_x64():
        actual, peer = (on(p, everything, x) for p in ("sluice", "cpu"))
        truth = on("cpu", everything, x.astype(complex))
    # XLA loses digits of these two, even in the wider type.
    truth |= {
        "log2": np.log2(x.astype(complex)),
        "sinh": np.sinh(x.astype(complex)),
    }
    for name, exact in truth.items():
        finite = np.isfinite(peer[name]) & np.isfinite(exact)
        slack = 64 * np.finfo(dtype).eps * abs(exact) + np.finfo(dtype).tiny
        is_near = abs(actual[name] - exact) <= abs(peer[name] - exact) + slack
        assert x[finite & ~is_near].tolist() == [], name


@pytest.mark.parametrize("dtype", REALS[2:])
def test_powers_of_two_are_exact_over_the_whole_range(dtype):
    facts = ml_dtypes.finfo(dtype)
    whole = np.arange(facts.minexp - facts.nmant, facts.maxexp)
    exponents, powers = whole.astype(dtype), (2.0**whole).astype(dtype)
    with jax.enable_x64():
        results = on(
            "sluice", lambda n, x: (jnp.exp2(n), jnp.log2(x)), exponents, powers
        )
    jax.tree.map(same, results, (powers, exponents))


def test_f64_rsqrt_is_the_nearest_number():
    spread = 10.0 ** np.random.default_rng(0).uniform(-300, 300, 61)
    x = np.array([1 - 2.0**-53, 5e-324, np.finfo(float).max, *spread])
    with localcontext(prec=50):
        nearest = [float(1 / Decimal(value).sqrt()) for value in x]
    with jax.enable_x64():
        same(on("sluice", lax.rsqrt, x), np.array(nearest))


def test_f64_is_rounded_once_to_a_narrow_type():
    def narrow(xs):
        return [x.astype(t) for x, t in zip(xs, REALS, strict=False)]

    steps = [float(ml_dtypes.finfo(t).eps) for t in REALS[:4]]
    # In f32, the first three are all the tie between 1 and the next number.
    nudges = np.array([-1e-12, 0, 1e-12, np.nan])
    with jax.enable_x64():
        results = on("sluice", narrow, [1 + s / 2 + nudges for s in steps])
    for result, step in zip(results, steps, strict=True):
        same(result.astype(float), np.array([1, 1, 1 + step, np.nan]))
