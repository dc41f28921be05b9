"""How long the offload planner takes, and how well its plans hide their copies.

Nothing runs. Each step is in f32, with AdamW, and gets a quarter of the memory
that it would take with no plan. The steps' times are unchecked predictions for
an H100.
"""

import functools
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import llama
import numpy as np
import optax

from sluice import offload

_TOKENS = 8192
_ADAMW = optax.adamw(1e-4)
_CLIPPED = optax.chain(optax.clip_by_global_norm(1.0), _ADAMW)

Model = tuple[Callable[..., Any], Any, Any]  # A loss, weights and a batch.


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
    model: Model, optimizer: Any = _CLIPPED, repeats: int = 1
) -> tuple[int, offload.Plan, offload.Plan]:
    """The operations of the step, its plain plan, and the soonest found."""
    loss, weights, batch = model

    def train(weights: Any, state: Any, batch: Any) -> Any:
        value, gradients = jax.value_and_grad(loss)(weights, batch)
        updates, state = optimizer.update(gradients, state, weights)
        return optax.apply_updates(weights, updates), state, value

    arguments = weights, jax.eval_shape(optimizer.init, weights), batch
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


def _print_row(name: str, model: Model, optimizer: Any = _CLIPPED) -> None:
    _, plain, plan = _plan(model, optimizer)
    busy = plan.device_seconds, plan.link_seconds, plan.host_seconds
    cells = [
        name,
        f"{plain.device_bytes / 1e6:,.0f}",
        *(f"{1e3 * s:.1f}" for s in (plain.seconds, plan.seconds, *busy)),
        f"{plan.seconds / max(busy):.2f}",
    ]
    print("|", " | ".join(cells), "|", flush=True)


def main() -> None:
    """Prints two tables in Markdown."""
    print("| Step | Plain, MB | Plain, ms | Fitted, ms |", end=" ")
    print("Device | Link | Host | Over the longest |")
    print("|---" * 8 + "|")
    for length in (64, 256, 1024, 4096):
        _print_row(f"SmolLM2-135M, texts of {length:,}", _smollm(length))
    for width in (512, 1024):
        for scans, form in ((True, "scanned"), (False, "unrolled")):
            model = _equal_layers(48, width, scans=scans)
            _print_row(f"48 layers of {width:,}, {form}", model)
    _print_row("The same, without clipping", model, _ADAMW)

    print("\n| StableHLO operations | Planning, s |\n|---|---|")
    for count in (16, 160, 1600):
        model = _equal_layers(count, 512, scans=False)
        operations, _, plan = _plan(model, repeats=3)
        print(f"| {operations:,} | {plan.planning_seconds:.2f} |", flush=True)


if __name__ == "__main__":
    main()
