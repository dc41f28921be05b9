"""Tells the arrays of a pytree from the rest, which JAX must not trace."""

import dataclasses
from collections.abc import Sequence
from typing import Any

import jax
import numpy as np


@dataclasses.dataclass(frozen=True)
class Static:
    """A pytree without its arrays."""

    structure: Any
    # None for each array. The types are there because 1 equals True and 1.0.
    leaves: tuple[tuple[type, Any] | None, ...]

    def fill(self, arrays: Sequence[Any]) -> Any:
        """The pytree again, with these arrays."""
        remaining = iter(arrays)
        return self.structure.unflatten(
            next(remaining) if leaf is None else leaf[1] for leaf in self.leaves
        )


def split(tree: Any) -> tuple[list[Any], Static]:
    """Gives the arrays in order, and all else."""
    leaves, structure = jax.tree.flatten(tree)
    rest = tuple(
        None if isinstance(x, jax.Array | np.ndarray) else (type(x), x)
        for x in leaves
    )
    arrays = [x for x, other in zip(leaves, rest, strict=True) if not other]
    return arrays, Static(structure, rest)
