"""Real numbers through each schedule, beside the same work in f64."""

import gpu_programs
import jax
import jax.numpy as jnp
import ml_dtypes
import numpy as np
import pytest
from jax import lax
from support import close, noise, on, same

import sluice


def in_f64(function, *arguments):
    def widened(x):
        return x if x.dtype.kind in "iu" else x.astype(float)

    with jax.enable_x64():
        return on("cpu", function, *jax.tree.map(widened, arguments))


def check(function, *arguments, tolerance=1e-5):
    """Relative to each result's largest element."""
    for actual, expected in zip(
        jax.tree.leaves(on("sluice", function, *arguments)),
        jax.tree.leaves(in_f64(function, *arguments)),
        strict=True,
    ):
        scale = np.abs(expected).max() or 1
        close(actual.astype(float) / scale, expected / scale, tolerance)


def samples(arguments):
    generator = np.random.default_rng(0)
    return jax.tree.map(
        lambda x: (
            generator.integers(50, size=x.shape, dtype=x.dtype)
            if x.dtype == np.int32
            else generator.standard_normal(x.shape).astype(x.dtype)
        ),
        arguments,
    )


@pytest.mark.parametrize(
    ("dtype", "rows", "columns", "tolerance"),
    [(np.float32, 576, 1001, 1e-5), (ml_dtypes.bfloat16, 640, 840, 3e-2)],
)
def test_the_counted_programs(dtype, rows, columns, tolerance):
    programs = [
        program
        for program in gpu_programs.kernels(jnp.dtype(dtype), rows, columns)
        # JAX itself adds this one's rows in bf16.
        if dtype == np.float32 or program.name != "layer norm's gradient"
    ]
    check(
        lambda given: [
            p.function(*xs) for p, xs in zip(programs, given, strict=True)
        ],
        samples([program.arguments for program in programs]),
        tolerance=tolerance,
    )


def test_a_softmax_along_rows_of_any_length_and_down_columns():
    arrays = [
        noise(*dims) for dims in [(70, 3), (40, 37), (3, 5003), (2, 60_000)]
    ]
    check(
        lambda xs, y: ([jax.nn.softmax(x) for x in xs], jax.nn.softmax(y, 1)),
        arrays,
        noise(2, 300, 44),
    )


def test_a_long_chain():
    def chain(x):
        first = jnp.tanh(x)
        for i in range(40):
            x = jnp.where(x > 0, jnp.tanh(x), x / 2) + i / 100
        return x + first, x.sum(1)

    check(chain, noise(5, 700))


def test_products_with_a_bias_and_transposed():
    def products(x, y, bias):
        heads = jnp.einsum(
            "bmk,bkn->bmn", x.reshape(2, 3, 5), y.reshape(2, 5, 6)
        )
        return (
            x @ y + jnp.exp(bias),
            x[:1] @ y + bias,
            (x @ -y).T,
            heads.transpose(2, 0, 1)[1:],
            (2 * x @ y).reshape(2, 3, 3, 4).transpose(2, 3, 0, 1),
        )

    check(products, noise(6, 5), noise(5, 12), noise(12))


@pytest.mark.parametrize("length", [100, 5000, 70_000])
def test_argmax_finds_the_first_of_equals_and_the_first_nan(length):
    x = np.zeros((3, length), np.float32)
    x[0, [length // 3, length // 2, -1]] = 1
    x[1, [length // 4, length // 2 + 1, -2]] = np.nan
    x[2] = -np.inf
    found = on("sluice", lambda x, y: (x.argmax(1), y.argmin(0)), x, -x.T)
    for indices in found:
        same(indices, x.argmax(1).astype(np.int32))


def test_the_gradient_of_a_cross_entropy_is_one_kernel(dump):
    def loss(x, labels):
        chosen = jnp.take_along_axis(
            jax.nn.log_softmax(x),
            labels[..., None],
            -1,
            mode="fill",
            fill_value=0,
        )
        return -chosen.sum()

    labels = np.int32([[0, 49, 7], [-1, 50, -51]])
    check(jax.grad(loss), noise(2, 3, 50), labels)
    assert dump.thunks(loss) == ["launch"]


def test_the_gradients_of_poolings():
    poolings = [
        ((1, 3, 3, 1), (1, 2, 2, 1), "SAME"),
        ((1, 2, 2, 1), (1, 2, 2, 1), "VALID"),
        ((2, 5, 1, 2), (1, 1, 4, 3), "VALID"),
        ((1, 9, 4, 1), (1, 9, 3, 1), [(0, 0), (2, 0), (3, 2), (0, 0)]),
    ]

    def gradients(x):
        def loss(x, pooling):
            return jnp.square(
                lax.reduce_window(x, -jnp.inf, lax.max, *pooling)
            ).sum()

        return [jax.grad(loss)(x, pooling) for pooling in poolings]

    x = np.abs(noise(2, 9, 14, 5)).round(1)
    jax.tree.map(close, on("sluice", gradients, x), on("cpu", gradients, x))


def test_a_short_scatter_into_many_rows_keeps_updates_that_collide():
    def add(x, updates):
        return x.at[:, np.int32([0, 2, 2, 1, 0, 2, 4, 4])].add(updates)

    check(add, noise(70_000, 5), noise(70_000, 8))


def test_an_argmax_over_one_element():
    x, y = noise(300, 129, 1), noise(300, 1, 1)
    found = on("sluice", lambda x, y: jnp.argmax(x * y, 2), x, y)
    same(found, np.zeros((300, 129), np.int32))


def test_totals_of_a_few_columns_go_on_to_the_next_pass():
    def twice(x):
        x = (x - x.sum(0)) * 3 ^ x
        return x - x.max(0)

    x = np.random.default_rng(0).integers(9000, size=(496, 3), dtype=np.int32)
    same(on("sluice", twice, x), on("cpu", twice, x))


def test_running_totals_keep_infinities():
    x = np.ones((2, 300), np.float32)
    x[0, 70], x[1, 40], x[1, 200] = np.inf, np.inf, -np.inf
    rows, columns = on(
        "sluice", lambda x, y: (x.cumsum(1), y.cumsum(0)), x, x.T
    )
    with np.errstate(invalid="ignore"):
        same(rows, x.cumsum(1))
    same(columns.T, rows)


def test_sums_repeat_exactly_under_any_order_of_threads(dump):
    def sums(x):
        places = (x[:3000, 0] * 4).astype(int)
        return (
            x.sum(),
            x.sum(0),
            lax.cumsum(x.ravel()),
            x.at[places].add(x[:3000]),
        )

    x = noise(4000, 70)
    on("sluice", sums, x)
    results = []
    for seed in range(3):
        simulator = sluice.Simulator(seed=seed, check_kernels=False)
        with sluice.Client(simulator=simulator) as client:
            outputs = client.load(dump.program(sums))(client.from_numpy(x))
            results.append([output.to_numpy() for output in outputs])
    for other in results[1:]:
        jax.tree.map(same, other, results[0])
