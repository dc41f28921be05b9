"""Differentiates a streamed layer without keeping its weights on the device."""

import functools
from collections.abc import Callable
from typing import Any

import jax
from jax.custom_derivatives import SymbolicZero
from jax.extend.core import ClosedJaxpr, Jaxpr, jaxpr_as_fun

from sluice.offload import _static
from sluice.offload._memory import to_device

Arrays = list[jax.Array]


def run_layer(function: Callable[[Any], Any], stored: Any, fetched: Any) -> Any:
    """Gives `function(fetched)`, where `fetched` is a copy of `stored`.

    A backward pass makes a copy of its own, and computes the layer again.
    """
    stored_arrays, _ = _static.split(stored)
    fetched_arrays, layer = _static.split(fetched)
    results = []

    def on_arrays(arrays: Arrays) -> Arrays:
        outputs, rest = _static.split(function(layer.fill(arrays)))
        results.append(rest)
        return outputs

    # What the function closes over becomes an argument, and so may have a
    # derivative too.
    traced = jax.make_jaxpr(on_arrays)(fetched_arrays)
    if traced.effects:  # They must not happen twice.
        outputs = jaxpr_as_fun(traced)(*fetched_arrays)
    else:
        captured = list(traced.consts)
        outputs = _run(traced.jaxpr, captured, stored_arrays, fetched_arrays)
    return results[0].fill(outputs)


def _evaluate(jaxpr: Jaxpr, captured: Arrays, weights: Arrays) -> Any:
    return jaxpr_as_fun(ClosedJaxpr(jaxpr, captured))(*weights)


@functools.partial(jax.custom_jvp, nondiff_argnums=(0,))
def _run(jaxpr: Jaxpr, captured: Arrays, _: Arrays, fetched: Arrays) -> Any:
    return _evaluate(jaxpr, captured, fetched)


def _differentiate(jaxpr: Jaxpr, primals: Any, tangents: Any) -> Any:
    captured, stored, _ = primals
    inputs, changes = [*captured, *stored], [*tangents[0], *tangents[1]]
    # Frozen weights get no tangent, so that no product is made with zeros.
    moving = {
        i: change
        for i, change in enumerate(changes)
        if not isinstance(change, SymbolicZero)
    }

    @jax.checkpoint
    def again(chosen: dict[int, jax.Array]) -> Any:
        values = [chosen.get(i, x) for i, x in enumerate(inputs)]
        count = len(captured)
        return _evaluate(jaxpr, values[:count], to_device(values[count:]))

    _, output_changes = jax.jvp(
        again, [{i: inputs[i] for i in moving}], [moving]
    )
    return _run(jaxpr, *primals), output_changes


_run.defjvp(_differentiate, symbolic_zeros=True)
