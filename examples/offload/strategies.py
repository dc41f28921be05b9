"""The ways of placing the work. Add your own to TRAINING."""

import dataclasses
from collections.abc import Callable
from typing import Any

import jax
import optax
from jax.experimental.compute_on import compute_on

from sluice import offload

RATE = 5e-5
CLIP = optax.clip_by_global_norm(1.0)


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
    loss: Callable[[Any, Any], Any],
    optimizer: optax.GradientTransformation,
    compiler: Callable[..., Any] = jax.jit,
) -> Any:
    """Compiles (weights, state, batch) -> (weights, state, loss).

    The step consumes the weights and the optimiser's state that it is given.
    """

    def step(weights: Any, state: Any, batch: jax.Array) -> Any:
        value, gradients = jax.value_and_grad(loss)(weights, batch)
        updates, state = optimizer.update(gradients, state, weights)
        return optax.apply_updates(weights, updates), state, value

    return compiler(step, donate_argnums=(0, 1))


@dataclasses.dataclass(frozen=True)
class Training:
    """An optimiser, made from a bucket size in bytes."""

    make: Callable[[int], optax.GradientTransformation]
    has_buckets: bool = True
    parks_activations: bool = False
    clips_itself: bool = False
    keeps_algorithm: bool = True

    def with_clipping(self, bucket_bytes: int) -> optax.GradientTransformation:
        """Unless the optimiser does so itself, the device clips for it."""
        made = self.make(bucket_bytes)
        return made if self.clips_itself else optax.chain(CLIP, made)


def _adamw(bucket_bytes: int) -> optax.GradientTransformation:
    return offload.adamw(RATE, bucket_bytes=bucket_bytes)


# No gradient waits on the device for the norm, but no update starts before it.
_ALL_ON_HOST = Training(
    lambda _: offload.optimizer(optax.chain(CLIP, optax.adamw(RATE))),
    has_buckets=False,
    clips_itself=True,
)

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
        lambda size: offload.adamw(RATE, bucket_bytes=size, delayed=True),
        keeps_algorithm=False,
    ),
    "activations": Training(
        lambda _: optax.adamw(RATE), has_buckets=False, parks_activations=True
    ),
    "adamw+activations": Training(_adamw, parks_activations=True),
    "optax+clip": _ALL_ON_HOST,
    "optax+clip+activations": dataclasses.replace(
        _ALL_ON_HOST, parks_activations=True
    ),
    "fit": Training(lambda _: optax.adamw(RATE), has_buckets=False),
}

GENERATION = ["resident", "streamed", "fit_decoding"]

# These give the plain step to `offload.fit`, with a budget.
FITTED = ["fit", "fit_decoding"]

# Those that another JAX platform can run.
PORTABLE = ["plain", "compute_on", "resident"]
