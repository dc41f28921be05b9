"""Traces a step for `fit`, as if all of its arrays were on the device."""

import inspect
import sys
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import jax
import numpy as np

from sluice.offload._fit_device import sharding

_ARRAYS = jax.Array, np.ndarray, np.generic, jax.ShapeDtypeStruct
_NUMBERS = bool, int, float, complex

# A larger array that the step closes over becomes an argument, so that the
# plan can place it.
_LARGEST_CONSTANT = 4096

type Path = tuple[Any, ...]


def _are_traced(tree: Any) -> Iterator[bool]:
    """A number is traced, as by `jax.jit`, unless an Equinox module has it."""
    module = getattr(sys.modules.get("equinox"), "Module", ())
    for node in jax.tree.leaves(tree, lambda x: isinstance(x, module)):
        if isinstance(node, module):
            yield from (isinstance(x, _ARRAYS) for x in jax.tree.leaves(node))
        else:
            yield isinstance(node, _ARRAYS + _NUMBERS)


def _type_of(x: Any) -> tuple[Any, ...]:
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
        static = {
            i % len(args) for i in static_argnums if -len(args) <= i < len(args)
        }
        hidden = (_Static(x) if i in static else x for i, x in enumerate(args))
        self.tree = tuple(hidden), kwargs
        self.skeleton = Skeleton(self.tree)
        self.arrays = self.skeleton.pick(jax.tree.leaves(self.tree))

    def kind(self) -> Any:
        """Arguments of one kind share a compiled step."""
        kind = self.skeleton.key(), tuple(map(_type_of, self.arrays))
        try:
            hash(kind)
        except TypeError as error:
            raise TypeError(
                f"whatever is no array is static, and must be hashable: {error}"
            ) from None
        return kind


class Trace:
    """A step for arguments of one kind, lowered but not compiled.

    Its parameters are the arguments' arrays, and then `constants`.
    """

    def __init__(
        self,
        function: Callable[..., Any],
        arguments: Arguments,
        donate_argnums: Sequence[int],
        device: jax.Device,
    ) -> None:
        self.device = device
        self.name: str = getattr(function, "__name__", "step")
        skeleton = arguments.skeleton

        def flat(*arrays: Any) -> list[Any]:
            args, kwargs = skeleton.fill(arrays)
            result = function(*args, **kwargs)
            self.results = Skeleton(result)
            self.result_paths = _paths(self.results, result)
            return self.results.pick(jax.tree.leaves(result))

        closed = jax.make_jaxpr(flat)(*self._describe(arguments.arrays))
        consts = list(closed.consts)
        large = [
            i for i, x in enumerate(consts) if np.size(x) > _LARGEST_CONSTANT
        ]
        self.constants = [consts[i] for i in large]
        count = len(arguments.arrays)

        def step(*arrays: Any) -> Any:
            given = dict(zip(large, arrays[count:], strict=True))
            values = [given.get(i, x) for i, x in enumerate(consts)]
            return jax.core.eval_jaxpr(closed.jaxpr, values, *arrays[:count])

        step.__name__ = self.name
        paths = _paths(skeleton, arguments.tree)
        positional = len(arguments.tree[0])
        chosen = {i + positional * (i < 0) for i in donate_argnums}
        self.donated = {
            i
            for i, path in enumerate(paths)
            if path[0].idx == 0 and path[1].idx in chosen
        }
        self.parameters = self._describe(arguments.arrays + self.constants)
        self.result_types = closed.out_avals
        self.parameter_paths = [_named(function, path) for path in paths]
        self.parameter_paths += [
            ("closure", jax.tree_util.SequenceKey(i)) for i in range(len(large))
        ]
        self.feeds = self._match_results()
        # JAX drops a donation that no result could use, so only these are made.
        reused = self.donated & set(self.feeds.values())
        jitted = jax.jit(step, donate_argnums=tuple(reused), keep_unused=True)
        with jax.default_device(device):
            self.lowered = jitted.lower(*self.parameters)

    def _describe(self, arrays: Sequence[Any]) -> list[jax.ShapeDtypeStruct]:
        place = sharding(self.device)
        return [
            jax.ShapeDtypeStruct(shape, dtype, sharding=place, weak_type=weak)
            for shape, dtype, weak in map(_type_of, arrays)
        ]

    def _match_results(self) -> dict[int, int]:
        """For each result that is new state, the parameter that it replaces.

        That has its shape and type, and as much of its path as can be. Among
        equals, a donated one goes first, and then the order decides.
        """
        feeds: dict[int, int] = {}
        count = len(self.parameters) - len(self.constants)
        free = sorted(range(count), key=lambda i: i not in self.donated)
        for length in range(
            max(map(len, self.result_paths), default=0), -1, -1
        ):
            waiting = defaultdict(list)
            for i in reversed(free):
                x, path = self.parameters[i], self.parameter_paths[i][1:]
                if len(path) >= length and (
                    length > 0 or not path or i in self.donated
                ):
                    waiting[
                        x.shape, x.dtype, path[len(path) - length :]
                    ].append(i)
            for i, path in enumerate(self.result_paths):
                x = self.result_types[i]
                if i in feeds or len(path) < length:
                    continue
                if found := waiting[
                    x.shape, x.dtype, path[len(path) - length :]
                ]:
                    feeds[i] = found.pop()
            taken = set(feeds.values())
            free = [i for i in free if i not in taken]
        return feeds


def _paths(skeleton: Skeleton, tree: Any) -> list[Path]:
    return skeleton.pick([path for path, _ in jax.tree.leaves_with_path(tree)])


def _named(function: Callable[..., Any], path: Path) -> Path:
    """A path into `(args, kwargs)`, as one that starts at a parameter's name."""
    if path[0].idx == 1:
        return path[1].key, *path[2:]
    try:
        parameters = inspect.signature(function).parameters.values()
    except ValueError:  # Some built-in functions have none.
        parameters = {}.values()
    names = [p.name for p in parameters if p.kind <= p.POSITIONAL_OR_KEYWORD]
    position = path[1].idx
    name = names[position] if position < len(names) else f"args[{position}]"
    return name, *path[2:]
