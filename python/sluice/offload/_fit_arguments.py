"""Tells the arrays that a fitted step takes and gives from all the rest."""

import inspect
import sys
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import jax
import numpy as np

_ARRAYS = jax.Array, jax.Ref, np.ndarray, np.generic, jax.ShapeDtypeStruct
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


class Signature:
    """The names of a function's parameters."""

    def __init__(self, function: Callable[..., Any]) -> None:
        try:
            known = list(inspect.signature(function).parameters.values())
        except ValueError:  # Some built-in functions have no signature.
            known = [
                inspect.Parameter("args", inspect.Parameter.VAR_POSITIONAL)
            ]
        self._names = [
            p.name for p in known if p.kind <= p.POSITIONAL_OR_KEYWORD
        ]
        self._takes_more = any(p.kind == p.VAR_POSITIONAL for p in known)

    def name(self, position: int) -> str:
        """That of a positional argument."""
        is_named = position < len(self._names)
        return self._names[position] if is_named else f"args[{position}]"

    def check(self, option: str, argnums: Sequence[int]) -> None:
        """Refuses the number of an argument that cannot exist."""
        count = len(self._names)
        for i in argnums:
            if not (self._takes_more or -count <= i < count):
                raise ValueError(
                    f"`{option}` has {i}, but the function takes {count} "
                    "positional arguments"
                )

    def names(self, argnums: Sequence[int], count: int) -> set[str]:
        """Those of these arguments, in a call with `count` positional ones."""
        return {
            self.name(i % count if i < 0 < count else i)
            for i in argnums
            if i >= -count
        }


class Arguments:
    """Those of one call."""

    def __init__(
        self,
        signature: Signature,
        args: Sequence[Any],
        kwargs: dict[str, Any],
        static_argnums: Sequence[int],
    ) -> None:
        self._signature = signature
        static = signature.names(static_argnums, len(args))

        def hide(name: str, x: Any) -> Any:
            return _Static(x) if name in static else x

        self.tree = (
            tuple(hide(signature.name(i), x) for i, x in enumerate(args)),
            {name: hide(name, x) for name, x in kwargs.items()},
        )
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

    def paths(self) -> list[Path]:
        """For each array, a path that starts at the name of a parameter."""
        return [
            (key.key if group.idx else self._signature.name(key.idx), *rest)
            for group, key, *rest in self.skeleton.paths(self.tree)
        ]

    def find(self, argnums: Sequence[int]) -> set[int]:
        """The positions of the arrays that those arguments hold."""
        names = self._signature.names(argnums, len(self.tree[0]))
        return {i for i, path in enumerate(self.paths()) if path[0] in names}
