"""What GPT-2 and Llama have in common: a list of layers, and a loss."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from sluice import offload

Weights = dict[str, Any]
Cache = tuple[jax.Array, jax.Array]  # One layer's keys and values.
# From its weights, its input and any cache, to its output and its cache.
Layer = Callable[..., tuple[jax.Array, Cache]]


def remember(cache: Cache | None, new: Cache, start: jax.Array | int) -> Cache:
    """Writes the keys and values of the tokens at `start` into the cache."""
    if cache is None:
        return new
    write = jax.lax.dynamic_update_slice_in_dim
    return write(cache[0], new[0], start, 2), write(cache[1], new[1], start, 2)


def attention(scores: jax.Array, start: jax.Array | int) -> Any:
    """The share of each key, for queries that see no later token."""
    queries, keys = scores.shape[-2:]
    seen = jnp.arange(keys) <= start + jnp.arange(queries)[:, None]
    return jax.nn.softmax(jnp.where(seen, scores, -jnp.inf))


def run_layers(
    layer: Layer, layers: list[Weights], x: jax.Array, *, parks: bool
) -> jax.Array:
    """With `parks`, the layers' saved activations go to the host."""

    def output(weights: Weights, x: jax.Array) -> jax.Array:
        return layer(weights, x)[0]

    apply = offload.activations(output) if parks else output
    for each in layers:
        x = apply(each, x)
    return x


def decode_layers(
    layer: Layer,
    layers: list[Weights],
    x: jax.Array,
    caches: list[Cache],
    ahead: int | None,
) -> tuple[jax.Array, list[Cache]]:
    """With `ahead`, the layers' weights are on the host, and are streamed."""
    if ahead is not None:
        x, caches = offload.stream(
            lambda x, w, c: layer(w, x, c), x, layers, caches, ahead=ahead
        )
        return x, caches
    caches = list(caches)
    for i, each in enumerate(layers):
        x, caches[i] = layer(each, x, caches[i])
    return x, caches


def cross_entropy(scores: jax.Array, tokens: jax.Array) -> jax.Array:
    """The mean, over the tokens that the scores are meant to predict."""
    is_next = tokens[..., None] == jnp.arange(scores.shape[-1])
    right = jnp.where(is_next, scores, 0).sum(-1)
    return jnp.mean(jax.nn.logsumexp(scores, -1) - right)


def empty_caches(layers: int, dims: tuple[int, ...], dtype: Any) -> list[Cache]:
    """Zeros on the device."""
    zeros = np.zeros(dims, dtype)
    return [jax.device_put((zeros, zeros)) for _ in range(layers)]
