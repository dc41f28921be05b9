"""ResNet-18 in plain JAX, with batch statistics and channels last."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

CLASSES = 1000
_WIDTHS = 64, 64, 128, 128, 256, 256, 512, 512

Weights = dict[str, Any]


def random_weights() -> Weights:
    """He's initialisation."""
    random = np.random.default_rng(0)

    def layer(side: int, inputs: int, outputs: int) -> Weights:
        shape = side, side, inputs, outputs
        scale = (2 / (side * side * inputs)) ** 0.5
        return {
            "kernel": random.standard_normal(shape, np.float32) * scale,
            "scale": np.ones(outputs, np.float32),
            "bias": np.zeros(outputs, np.float32),
        }

    def block(inputs: int, outputs: int) -> Weights:
        layers = {
            "first": layer(3, inputs, outputs),
            "second": layer(3, outputs, outputs),
        }
        if inputs != outputs:
            layers["shortcut"] = layer(1, inputs, outputs)
        return layers

    return {
        "stem": layer(7, 3, 64),
        "blocks": list(map(block, (64, *_WIDTHS), _WIDTHS)),
        "head": random.standard_normal((512, CLASSES), np.float32) / 32,
    }


def _layer(weights: Weights, x: jax.Array, stride: int) -> Any:
    x = lax.conv_general_dilated(
        x,
        weights["kernel"],
        (stride, stride),
        "SAME",
        dimension_numbers=("NHWC", "HWIO", "NHWC"),
    )
    normal = (x - x.mean((0, 1, 2))) * lax.rsqrt(x.var((0, 1, 2)) + 1e-5)
    return normal * weights["scale"] + weights["bias"]


def loss(weights: Weights, images: jax.Array, labels: jax.Array) -> Any:
    """The mean cross-entropy."""
    x = jax.nn.relu(_layer(weights["stem"], images, 2))
    x = lax.reduce_window(
        x, -np.inf, lax.max, (1, 3, 3, 1), (1, 2, 2, 1), "SAME"
    )
    for block in weights["blocks"]:
        stride = 2 if "shortcut" in block else 1
        y = jax.nn.relu(_layer(block["first"], x, stride))
        y = _layer(block["second"], y, 1)
        if "shortcut" in block:
            x = _layer(block["shortcut"], x, stride)
        x = jax.nn.relu(x + y)
    scores = jax.nn.log_softmax(x.mean((1, 2)) @ weights["head"])
    return -jnp.take_along_axis(scores, labels[:, None], 1).mean()
