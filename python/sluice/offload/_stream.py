"""Brings layers to the device just ahead of their use."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
from jax.core import ShapedArray
from jax.extend.core import Primitive
from jax.extend.mlir import ir
from jax.extend.mlir.dialects import stablehlo
from jax.interpreters import ad, batching, mlir

from sluice.jax import _plugin, _private
from sluice.offload import _refetch, _static
from sluice.offload._memory import beside, to_device

_primitive = Primitive("sluice_prefetch")


def prefetch[Tree](tree: Tree, *, after: jax.Array) -> Tree:
    """Copies arrays to the device, starting as soon as `after` is computed.

    The device waits for each only at its first use. A gradient goes back to the
    memory that its array came from.
    """
    arrays, rest = _static.split(tree)
    fetched: Tree = rest.fill([_primitive.bind(x, after) for x in arrays])
    return fetched


def stream[Carry](
    function: Callable[..., tuple[Carry, Any]],
    carry: Carry,
    layers: Any,
    *others: Any,
    ahead: int = 1,
) -> tuple[Carry, Any]:
    """Runs `carry, output = function(carry, layer, *other)` for each layer.

    While one layer runs, the next `ahead` are on their way, so the device holds
    `ahead + 1` of them. Call it inside `jit`. A backward pass fetches each
    layer again and recomputes it, so that only the layers' inputs are kept.

    Args:
      function: It gets its layer in device memory.
      carry: A pytree. Its first array marks how far the layers have got.
      layers: The weights, as `to_host` gives them. A list or a tuple has a
        pytree for each layer. Any other pytree has the layers stacked along the
        first axis of each array, as for `jax.lax.scan`.
      others: More with an item for each layer, such as its cache. They may be
        listed or stacked too.
      ahead: With 0, the device waits for every copy.

    Returns:
      The last carry, and the outputs: a list, or stacked if the layers are.
    """
    if ahead < 0:
        raise ValueError(f"`ahead` must not be negative, but is {ahead}")
    if not jax.tree.leaves(carry):
        raise ValueError("`carry` must hold an array")
    stored, *columns = map(_each_layer, (layers, *others))
    if any(len(column) != len(stored) for column in columns):
        raise ValueError(
            f"there are {len(stored)} layers, but the other arguments have "
            f"{', '.join(str(len(column)) for column in columns)} items"
        )
    fetched: list[Any] = []
    outputs = []
    for i, (layer, *other) in enumerate(zip(stored, *columns, strict=True)):
        progress = jax.tree.leaves(carry)[0]
        fetched += prefetch(
            stored[len(fetched) : i + ahead + 1], after=progress
        )
        run = functools.partial(_call, function, carry, other)
        carry, output = _refetch.run_layer(run, layer, fetched[i])
        outputs.append(output)
    if _is_listed(layers) or not outputs:
        return carry, outputs
    return carry, jax.tree.map(lambda *x: jnp.stack(x), *outputs)


def _call(
    function: Callable[..., Any], carry: Any, other: list[Any], layer: Any
) -> Any:
    return function(carry, layer, *other)


def _is_listed(layers: Any) -> bool:
    return isinstance(layers, Sequence) and not hasattr(layers, "_fields")


def _each_layer(layers: Any) -> list[Any]:
    if _is_listed(layers):
        return list(layers)
    arrays, rest = _static.split(layers)
    counts = {x.shape[:1] for x in arrays}
    if len(counts) != 1 or () in counts:
        raise ValueError(
            "stacked layers need arrays that agree in their first dimension, "
            f"but the shapes are {[x.shape for x in arrays]}"
        )
    # Each part lies within its stack, so this copies nothing.
    parts = [[beside(p, x) for p in jnp.unstack(x)] for x in arrays]
    return [rest.fill(layer) for layer in zip(*parts, strict=True)]


def _describe(x: ShapedArray, _: ShapedArray) -> ShapedArray:
    return x.update(memory_space=jax.memory.Space.Device)


def _lower(ctx: mlir.LoweringRuleContext, x: ir.Value, after: ir.Value) -> Any:
    if tuple(ctx.module_context.platforms) != (_plugin.PLATFORM,):
        plain = mlir.lower_fun(lambda x, _: [to_device(x)])
        return plain(ctx, x, after)
    target = ir.StringAttr.get("sluice.prefetch")
    return stablehlo.CustomCallOp([x.type], [x, after], target).results


def _batch(arguments: Sequence[jax.Array], axes: Sequence[Any]) -> Any:
    return _primitive.bind(*arguments), axes[0]


_primitive.def_impl(lambda *x: _private.apply_primitive(_primitive, *x))
_primitive.def_abstract_eval(_describe)
mlir.register_lowering(_primitive, _lower)
ad.defjvp(_primitive, lambda tangent, *_: to_device(tangent), None)
batching.primitive_batchers[_primitive] = _batch
