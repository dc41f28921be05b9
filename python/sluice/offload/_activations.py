"""Keeps what the backward pass needs in host memory."""

import dataclasses
import functools
from collections.abc import Callable, Sequence
from typing import Any

import jax
from jax.ad_checkpoint import Offloadable, checkpoint_name

from sluice.offload import _static

_INPUT = "sluice.offload.input"


@dataclasses.dataclass(frozen=True, eq=False)
class _Sealed:
    """Hides a static argument from JAX, even if it is an array."""

    value: Any


def activations[Result](
    layer: Callable[..., Result],
    *,
    products: bool = True,
    static_argnums: int | Sequence[int] = (),
) -> Callable[..., Result]:
    """Wraps `layer(weights, *inputs)` so that it saves nothing on the device.

    Under differentiation, its inputs go to pinned memory in the forward pass.
    They come back ahead of the backward pass, which recomputes the rest.

    Args:
      layer: Its first argument stays where it is. The others may be passed by
        keyword. All are pytrees, and whatever in them is not an array, such as
        a flag or a count of heads, is static.
      products: Whether matrix products without a batch are saved as well. That
        copies more, and recomputes far less.
      static_argnums: Further static arguments, as for `jax.checkpoint`.
    """
    numbers = (
        [static_argnums] if isinstance(static_argnums, int) else static_argnums
    )
    policies = jax.checkpoint_policies
    route = {"offload_src": "device", "offload_dst": "pinned_host"}
    of_inputs = policies.save_and_offload_only_these_names(
        names_which_can_be_saved=[],
        names_which_can_be_offloaded=[_INPUT],
        **route,
    )
    of_products = policies.offload_dot_with_no_batch_dims(**route)

    def policy(*arguments: Any, **parameters: Any) -> Any:
        choice = of_inputs(*arguments, **parameters)
        if isinstance(choice, Offloadable) or not products:
            return choice
        return of_products(*arguments, **parameters)

    @functools.partial(jax.checkpoint, policy=policy, static_argnums=0)
    def named(rest: _static.Static, weights: Any, inputs: Any) -> Result:
        marked = [checkpoint_name(x, _INPUT) for x in inputs]
        arguments, keywords = rest.fill([*weights, *marked])
        opened = (x.value if isinstance(x, _Sealed) else x for x in arguments)
        return layer(*opened, **keywords)

    @functools.wraps(layer)
    def wrapped(weights: Any, /, *inputs: Any, **keywords: Any) -> Result:
        arguments = [weights, *inputs]
        for i in numbers:
            if not -len(arguments) <= i < len(arguments):
                raise ValueError(
                    f"`static_argnums` has {i}, but the layer was given "
                    f"{len(arguments)} positional arguments"
                )
            arguments[i] = _Sealed((weights, *inputs)[i])
        arrays, rest = _static.split((arguments, keywords))
        count = len(_static.split(arguments[0])[0])
        result: Result = named(rest, arrays[:count], arrays[count:])
        return result

    return wrapped
