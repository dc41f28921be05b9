"""How long the offload planner takes, and how well its plans hide their copies.

Nothing runs. Each step is in f32, with clipping and AdamW, and gets a quarter of
the memory that it would take with no plan. The steps' times are unchecked
predictions for an H100. It exits with 1 if a target is missed.
"""

import functools
import sys
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import llama
import numpy as np
import optax

from sluice import offload

_TOKENS = 8192
_MOST_RATIO = 1.15
_OPTIMIZER = optax.chain(optax.clip_by_global_norm(1.0), optax.adamw(1e-4))

type Model = tuple[Callable[..., Any], Any, Any]  # A loss, weights and a batch.


def _array(*dims: int) -> jax.ShapeDtypeStruct:
    return jax.ShapeDtypeStruct(dims, np.float32)


def _equal_layers(count: int, width: int, *, scans: bool) -> Model:
    def layer(x: jax.Array, w: jax.Array) -> tuple[jax.Array, None]:
        return x + jnp.tanh(x @ w), None

    def loss(weights: Any, x: jax.Array) -> jax.Array:
        if scans:
            x, _ = jax.lax.scan(layer, x, weights)
        for w in () if scans else weights:
            x, _ = layer(x, w)
        return jnp.square(x).mean()

    weights = (
        _array(count, width, width) if scans else [_array(width, width)] * count
    )
    return loss, weights, _array(_TOKENS, width)


def _smollm(length: int) -> Model:
    config = llama.Config()
    weights = jax.tree.map(
        lambda x: _array(*x.shape), llama.random_weights(config)
    )
    tokens = np.zeros((_TOKENS // length, length + 1), np.int32)
    return functools.partial(llama.loss, config), weights, tokens


def _plan(
    model: Model, repeats: int = 1
) -> tuple[int, offload.Plan, offload.Plan]:
    """The operations of the step, its plain plan, and the soonest found."""
    loss, weights, batch = model

    def train(weights: Any, state: Any, batch: Any) -> Any:
        value, gradients = jax.value_and_grad(loss)(weights, batch)
        updates, state = _OPTIMIZER.update(gradients, state, weights)
        return optax.apply_updates(weights, updates), state, value

    arguments = weights, jax.eval_shape(_OPTIMIZER.init, weights), batch
    fit = functools.partial(
        offload.fit, train, donate_argnums=(0, 1), machine="h100"
    )
    plain = fit(device_memory="1TB").plan(*arguments)
    plans = (
        fit(device_memory=plain.device_bytes // 4).plan(*arguments)
        for _ in range(repeats)
    )
    operations = (
        jax.jit(train).lower(*arguments).as_text().count(" = stablehlo.")
    )
    return operations, plain, min(plans, key=lambda plan: plan.planning_seconds)


def main() -> int:
    """Prints two tables in Markdown."""
    misses = 0
    print(
        "| Step | Plain, MB | Plain, ms | Fitted, ms | Device | Link | Host | Over the longest |"
    )
    print("|---" * 8 + "|")
    models = {
        f"SmolLM2-135M, texts of {n}": _smollm(n) for n in (256, 1024)
    } | {
        f"48 layers of {width}, {'scanned' if scans else 'unrolled'}": _equal_layers(
            48, width, scans=scans
        )
        for width in (512, 1024, 2048)
        for scans in (True, False)
    }
    for name, model in models.items():
        _, plain, plan = _plan(model)
        busy = plan.device_seconds, plan.link_seconds, plan.host_seconds
        ratio = plan.seconds / max(busy)
        misses += ratio > _MOST_RATIO
        times = " | ".join(
            f"{1e3 * s:.1f}" for s in (plain.seconds, plan.seconds, *busy)
        )
        print(
            f"| {name} | {plain.device_bytes / 1e6:,.0f} | {times} | {ratio:.2f} |"
        )

    print("\n| StableHLO operations | Planning, s |\n|---|---|")
    for count in (16, 160, 1600):
        operations, _, plan = _plan(_equal_layers(count, 512, scans=False), 3)
        print(f"| {operations:,} | {plan.planning_seconds:.2f} |", flush=True)
    return int(misses > 0)


if __name__ == "__main__":
    sys.exit(main())
