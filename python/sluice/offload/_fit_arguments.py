"""Tells the arrays that a fitted step takes and gives from all the rest."""

import inspect
import sys
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import jax
import numpy as np

_ARRAYS = jax.Array, np.ndarray, np.generic, jax.ShapeDtypeStruct
_NUMBERS = bool, int, float, complex

# A name, and then the keys of a pytree.
type Path = tuple[Any, ...]


def name_of(path: Path) -> str:
    """The path as Python would spell it."""
    return "".join(map(str, path))


def _are_traced(tree: Any) -> Iterator[bool]:
    """A number is traced, as by `jax.jit`, unless an Equinox module has it."""
    module = getattr(sys.modules.get("equinox"), "Module", ())
    for node in jax.tree.leaves(tree, lambda x: isinstance(x, module)):
        if isinstance(node, module):
            yield from (isinstance(x, _ARRAYS) for x in jax.tree.leaves(node))
        else:
            yield isinstance(node, _ARRAYS + _NUMBERS)


def type_of(x: Any) -> tuple[Any, ...]:
    """It leaves out the kind of memory, which the plan chooses."""
    known = jax.typeof(x)
    return known.shape, known.dtype, known.weak_type


class _Static:
    """Hides an argument from `jax.tree`."""

    def __init__(self, value: Any) -> None:
        self.value = value


class Skeleton:
    """A pytree without its arrays. Equal ones trace alike."""

    def __init__(self, tree: Any) -> None:
        leaves, self._structure = jax.tree.flatten(tree)
        self._is_traced = tuple(_are_traced(tree))
        self._others = tuple(
            leaf.value if isinstance(leaf, _Static) else leaf
            for leaf, is_traced in zip(leaves, self._is_traced, strict=True)
            if not is_traced
        )

    def key(self) -> Any:
        """What tells it from others. 1 and 1.0 are equal, but trace apart."""
        types = tuple(map(type, self._others))
        return self._structure, self._is_traced, self._others, types

    def pick(self, leaves: Sequence[Any]) -> list[Any]:
        """Of one item for each leaf, those that belong to arrays."""
        pairs = zip(leaves, self._is_traced, strict=True)
        return [leaf for leaf, is_traced in pairs if is_traced]

    def paths(self, tree: Any) -> list[tuple[Any, ...]]:
        """The keys that lead to each array."""
        return self.pick([path for path, _ in jax.tree.leaves_with_path(tree)])

    def fill(self, arrays: Sequence[Any]) -> Any:
        """The pytree, with these as its arrays."""
        sources = iter(self._others), iter(arrays)
        return self._structure.unflatten(
            [next(sources[is_traced]) for is_traced in self._is_traced]
        )


class Arguments:
    """Those of one call."""

    def __init__(
        self,
        args: Sequence[Any],
        kwargs: dict[str, Any],
        static_argnums: Sequence[int],
    ) -> None:
        static = _positions(static_argnums, len(args))
        hidden = (_Static(x) if i in static else x for i, x in enumerate(args))
        self.tree = tuple(hidden), kwargs
        self.skeleton = Skeleton(self.tree)
        self.arrays = self.skeleton.pick(jax.tree.leaves(self.tree))

    def kind(self) -> Any:
        """Arguments of one kind share a compiled step."""
        kind = self.skeleton.key(), tuple(map(type_of, self.arrays))
        try:
            hash(kind)
        except TypeError as error:
            raise TypeError(
                f"whatever is no array is static, and must be hashable: {error}"
            ) from None
        return kind

    def paths(self, function: Callable[..., Any]) -> list[Path]:
        """For each array, a path that starts at the name of a parameter."""
        try:
            known = list(inspect.signature(function).parameters.values())
        except ValueError:  # Some built-in functions have no signature.
            known = []
        names = [p.name for p in known if p.kind <= p.POSITIONAL_OR_KEYWORD]
        names += [f"args[{i}]" for i in range(len(names), len(self.tree[0]))]
        return [
            (key.key if group.idx else names[key.idx], *rest)
            for group, key, *rest in self.skeleton.paths(self.tree)
        ]

    def find(self, argnums: Sequence[int]) -> set[int]:
        """The positions of the arrays that those arguments hold."""
        chosen = _positions(argnums, len(self.tree[0]))
        return {
            i
            for i, (group, key, *_) in enumerate(self.skeleton.paths(self.tree))
            if not group.idx and key.idx in chosen
        }


def _positions(argnums: Sequence[int], count: int) -> set[int]:
    return {i + count if i < 0 else i for i in argnums}
