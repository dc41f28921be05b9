"""Convolutions and both of their gradients, beside XLA.

The numbers are small integers, so that any order of adding gives the same sums.
"""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax
from support import on, same

LAST = "NHWC", "HWIO", "NHWC"
FIRST = "NCHW", "OIHW", "NCHW"
LINE = "NWC", "WIO", "NWC"


def check(input_dims, kernel_dims, layout, dtype=np.float32, **attributes):
    """Returns the function that was compiled."""
    spatial = len(input_dims) - 2
    defaults = {"window_strides": (1,) * spatial, "padding": [(1, 2)] * spatial}

    def convolve(x, kernel):
        return lax.conv_general_dilated(
            x, kernel, dimension_numbers=layout, **defaults | attributes
        )

    def with_gradients(x, kernel):
        y, back = jax.vjp(convolve, x, kernel)
        return y, back(jnp.sign(y))

    random = np.random.default_rng(0)
    arguments = [
        random.integers(-1, 2, dims).astype(dtype)
        for dims in (input_dims, kernel_dims)
    ]
    results = (on(p, with_gradients, *arguments) for p in ("sluice", "cpu"))
    jax.tree.map(same, *results)
    return with_gradients


SMALL = {
    "strides beyond the window": (
        ((2, 11, 10, 3), (2, 3, 3, 5), LAST),
        {"window_strides": (3, 2), "padding": [(-1, 2), (2, 0)]},
    ),
    "dilations and groups": (
        ((3, 4, 5, 6), (6, 2, 3, 2), FIRST),
        {
            "lhs_dilation": (2, 3),
            "rhs_dilation": (1, 2),
            "feature_group_count": 2,
        },
    ),
    "groups in the batch": (
        ((7, 2, 6, 5), (3, 6, 2, 2), ("WCNH", "HOIW", "CWHN")),
        {"window_strides": (1, 2), "batch_group_count": 3},
    ),
    "depthwise": (
        ((2, 9, 5), (4, 1, 5), LINE),
        {"window_strides": (2,), "feature_group_count": 5},
    ),
}


@pytest.mark.parametrize("name", SMALL)
def test_a_small_convolution_needs_no_loop(name, dump):
    arguments, attributes = SMALL[name]
    assert "loop" not in dump.thunks(check(*arguments, **attributes))


def test_blocks_of_a_batch_that_has_no_divisor(dump):
    function = check(
        (7, 4, 41, 43), (4, 2, 11, 13), FIRST, feature_group_count=2
    )
    assert dump.thunks(function).count("loop/gemm") >= 2


def test_blocks_within_one_image(dump):
    function = check((2, 16411, 2), (131, 2, 1), LINE, jnp.bfloat16)
    assert "loop/loop/gemm" in dump.thunks(function)
