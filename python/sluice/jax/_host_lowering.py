"""Writes the StableHLO that calls a host function."""

import itertools
import secrets
from collections.abc import Callable, Sequence
from typing import Any

from jax.core import ShapedArray
from jax.extend.mlir import ir
from jax.extend.mlir.dialects import stablehlo
from jax.interpreters import mlir

from sluice import Client

# A saved executable must not find another process's function under its name.
_PROCESS = secrets.token_hex(4)
_serials = itertools.count()


def register(
    ctx: mlir.LoweringRuleContext,
    client: Client,
    function: Callable[..., object],
    label: str,
) -> str:
    """Gives the function a name, and keeps it as long as the executable."""
    ctx.module_context.add_keepalive(function)
    name = f"{label}.{_PROCESS}.{next(_serials)}"
    client._register_weakly(function, name)
    return name


def emit(
    ctx: mlir.LoweringRuleContext,
    name: str,
    operands: Sequence[ir.Value],
    results: Sequence[ShapedArray],
    *,
    has_side_effect: bool = False,
    in_place: int = 0,
) -> Any:
    """Returns the results of a call of the function that has this name."""
    call = stablehlo.CustomCallOp(
        [mlir.aval_to_ir_type(ctx.module_context, aval) for aval in results],
        list(operands),
        call_target_name=ir.StringAttr.get("sluice.host_call"),
        backend_config=ir.StringAttr.get(name),
        has_side_effect=ir.BoolAttr.get(has_side_effect),
    )
    call.attributes["mhlo.frontend_attributes"] = ir.DictAttr.get(
        {"sluice.in_place": ir.StringAttr.get(str(in_place))}
    )
    return call.results
