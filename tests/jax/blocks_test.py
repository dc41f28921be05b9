"""Chains of operations that run block by block, beside XLA.

The target limits the device to 8 MiB, under which a value of 2 MiB is huge.
"""

import functools

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from support import close, on


def attention(x):
    """One head is still too large, and its 523 rows have no divisor."""
    return jax.nn.dot_product_attention(x, -x, x + 1, is_causal=True)


def batch_in_the_middle(x):
    """The products merge the axis that is cut with the one before it."""
    scores = jnp.einsum("abtd,absd->abts", x, x)
    top = scores.argmax(-1)
    mixed = jnp.einsum("abts,absd->abtd", jnp.tanh(scores - scores.mean(0)), x)
    return top, mixed - scores.max((2, 3), keepdims=True)


def picked_log_probabilities(x):
    """A gather reads the huge value, and other work lies amid the chain."""
    logits = x @ x[:211].T
    greatest = logits.max(1)
    unrelated = jnp.cumsum(greatest)
    labels = jnp.arange(len(x))[:, None] * 7 % 211
    picked = jnp.take_along_axis(jax.nn.log_softmax(logits), labels, 1)
    return picked, unrelated


def kernel_regression(x):
    """The huge value comes from broadcasts, and is summed along its rows."""
    weights = jnp.exp(-((x[:, :1] - x[:, 1]) ** 2))
    earlier = jnp.pad(weights.cumsum(1), ((0, 0), (1, 0)))[:, :-1]
    return earlier @ x / len(x)


@pytest.mark.parametrize(
    ("function", "dims", "path"),
    [
        (attention, (1, 523, 2, 4), "loop/loop/gemm"),
        (batch_in_the_middle, (2, 29, 101, 2), "loop/gemm"),
        (picked_log_probabilities, (2503, 3), "loop/gemm"),
        (kernel_regression, (733, 2), "loop/gemm"),
    ],
)
def test_blocks_give_what_xla_gives(function, dims, path, dump):
    # Quarters have exact products, so that ties fall the same way.
    x = np.random.default_rng(0).integers(-8, 9, dims).astype(np.float32) / 4
    results = (on(p, function, x) for p in ("sluice", "cpu"))
    jax.tree.map(functools.partial(close, tolerance=1e-4), *results)
    assert path in dump.thunks(function)
