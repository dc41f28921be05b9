"""The ways of placing the work. Add your own to TRAINING."""

import dataclasses
from collections.abc import Callable
from typing import Any

import jax
import optax
from jax.experimental.compute_on import compute_on

from sluice import offload

RATE = 5e-5


def _in_one_computation(
    inner: optax.GradientTransformation,
) -> optax.GradientTransformation:
    """What JAX alone offers, and so what XLA is compared on."""
    on_host = compute_on(
        inner.update,
        compute_type="device_host",
        out_memory_spaces=jax.memory.Space.Host,
    )

    def update(gradients: Any, state: Any, params: Any = None) -> Any:
        gradients, params = offload.to_host((gradients, params))
        updates, state = on_host(gradients, state, params)
        return jax.device_put(updates, jax.memory.Space.Device), state

    init = jax.jit(lambda params: offload.to_host(inner.init(params)))
    return optax.GradientTransformation(init, update)


def training_step(
    loss: Callable[[Any, Any], Any], optimizer: optax.GradientTransformation
) -> Any:
    """Compiles (weights, state, batch) -> (weights, state, loss).

    The step consumes the weights and the optimiser's state that it is given.
    """

    def step(weights: Any, state: Any, batch: jax.Array) -> Any:
        value, gradients = jax.value_and_grad(loss)(weights, batch)
        updates, state = optimizer.update(gradients, state, weights)
        return optax.apply_updates(weights, updates), state, value

    return jax.jit(step, donate_argnums=(0, 1))


@dataclasses.dataclass(frozen=True)
class Training:
    """An optimiser, made from a bucket size in bytes."""

    make: Callable[[int], optax.GradientTransformation]
    has_buckets: bool = True
    parks_activations: bool = False


def _adamw(bucket_bytes: int) -> optax.GradientTransformation:
    return offload.adamw(RATE, bucket_bytes=bucket_bytes)


TRAINING = {
    "plain": Training(lambda _: optax.adamw(RATE), has_buckets=False),
    "compute_on": Training(
        lambda _: _in_one_computation(optax.adamw(RATE)), has_buckets=False
    ),
    "optax": Training(
        lambda size: offload.optimizer(optax.adamw(RATE), bucket_bytes=size)
    ),
    "adamw": Training(_adamw),
    "delayed": Training(
        lambda size: offload.adamw(RATE, bucket_bytes=size, delayed=True)
    ),
    "activations": Training(
        lambda _: optax.adamw(RATE), has_buckets=False, parks_activations=True
    ),
    "adamw+activations": Training(_adamw, parks_activations=True),
}

GENERATION = ["resident", "streamed"]

# Those that another JAX platform can run.
PORTABLE = ["plain", "compute_on", "resident"]
