"""Programs whose kernels are counted with no GPU, and timed on one."""

import dataclasses
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import jax
import jax.numpy as jnp

Dims = tuple[int, ...]

SIZE = 12288, 1000  # Rows and columns, unless others are asked for.


@dataclasses.dataclass(frozen=True)
class Program:
    """A function, the shapes of its arguments, and its targets."""

    name: str
    function: Callable[..., Any]
    arguments: Sequence[Any]  # Pytrees of ShapeDtypeStruct.
    most_bytes: float | None = None  # Over each input and output once.
    most_launches: int | None = None

    @property
    def least_bytes(self) -> int:
        """Those of each argument and each result, once."""
        results = jax.eval_shape(self.function, *self.arguments)
        leaves = jax.tree.leaves((self.arguments, results))
        return sum(x.size * x.dtype.itemsize for x in leaves)

    def is_met_by(self, profile: Any) -> bool:
        """Whether what `sluice profile` counts is within the targets."""
        ratio = profile["sector_bytes"] / self.least_bytes
        launches = len(profile["launches"])
        return bool(
            ratio <= (self.most_bytes or ratio)
            and launches <= (self.most_launches or launches)
        )


def _layer_norm(x: jax.Array, scale: jax.Array, shift: jax.Array) -> Any:
    wide = x.astype(jnp.float32)
    centred = wide - wide.mean(-1, keepdims=True)
    unit = centred * jax.lax.rsqrt(wide.var(-1, keepdims=True) + 1e-5)
    return unit.astype(x.dtype) * scale + shift


def _rms_norm(x: jax.Array, scale: jax.Array) -> Any:
    square = jnp.square(x.astype(jnp.float32)).mean(-1, keepdims=True)
    return (x * jax.lax.rsqrt(square + 1e-6)).astype(x.dtype) * scale


def _layer_norm_gradient(x: Any, scale: Any, shift: Any, slope: Any) -> Any:
    return jax.vjp(_layer_norm, x, scale, shift)[1](slope)


def _embedding_gradient(slope: jax.Array, tokens: jax.Array) -> Any:
    table = jnp.zeros((8 * tokens.size // 64, slope.shape[-1]), slope.dtype)
    return table.at[tokens].add(slope)


def kernels(dtype: Any, rows: int, columns: int) -> Iterator[Program]:
    """Work on a matrix of that size, which memory bounds."""

    def program(
        name: str,
        function: Callable[..., Any],
        most_bytes: float | None,
        most_launches: int | None = None,
        dims: Sequence[Dims] = ((rows, columns),),
    ) -> Program:
        arguments = [jax.ShapeDtypeStruct(each, dtype) for each in dims]
        return Program(name, function, arguments, most_bytes, most_launches)

    matrix, row = (rows, columns), (columns,)
    cube = [(rows // 64, 64, columns)]
    yield program("GELU", jax.nn.gelu, 1.05, 1)
    yield program(
        "a gate with a bias",
        lambda x, y, bias: jax.nn.silu(x + bias) * y,
        1.05,
        1,
        [matrix, matrix, row],
    )
    yield program("softmax", jax.nn.softmax, 1.15, 1)
    yield program("log-softmax", jax.nn.log_softmax, 1.15, 1)
    yield program("layer norm", _layer_norm, 1.15, 1, [matrix, row, row])
    yield program("RMS norm", _rms_norm, 1.15, 1, [matrix, row])
    yield program(
        "layer norm's gradient",
        _layer_norm_gradient,
        1.8,
        dims=[matrix, row, row, matrix],
    )
    yield program("sum of squares", lambda x: (x * x).sum(), 1.25)
    yield program("row sums", lambda x: x.sum(1), 1.25)
    yield program("column sums", lambda x: x.sum(0), 1.25)
    yield program(
        "outer axes' maxima", lambda x: x.max((0, 2)), 1.25, dims=cube
    )
    yield program("argmax", jnp.argmax, 1.25)
    yield program("argmax of rows", lambda x: x.argmax(1), 1.25)
    yield program("any of columns", lambda x: (x > 4).any(0), 1.25)
    yield program(
        "a transpose and a sum",
        lambda x, y: jnp.tanh(x).T + y,
        1.15,
        1,
        [matrix, matrix[::-1]],
    )
    yield program("running rows", lambda x: x.cumsum(1), 1.5)
    yield program("running columns", lambda x: x.cumsum(0), 1.5)
    yield program("one running total", jnp.cumsum, 1.5)
    yield Program(
        "an embedding's gradient",
        _embedding_gradient,
        [
            jax.ShapeDtypeStruct(matrix, dtype),
            jax.ShapeDtypeStruct((rows,), jnp.int32),
        ],
    )


def _block(weights: Any, x: jax.Array) -> Any:
    def linear(name: str, x: jax.Array) -> Any:
        return x @ weights[name][0] + weights[name][1]

    batch, tokens, _ = x.shape
    mixed = linear("mix", _layer_norm(x, *weights["first"]))
    query, key, value = (
        part.reshape(batch, tokens, -1, 64).swapaxes(1, 2)
        for part in jnp.split(mixed, 3, -1)
    )
    is_seen = jnp.tri(tokens, dtype=bool)
    scores = jnp.where(is_seen, query @ key.mT / 8, -jnp.inf)
    attended = (jax.nn.softmax(scores) @ value).swapaxes(1, 2)
    x += linear("join", attended.reshape(x.shape))
    hidden = linear("widen", _layer_norm(x, *weights["second"]))
    return x + linear("narrow", jax.nn.gelu(hidden))


def block_gradient(
    dtype: Any, batch: int, tokens: int, width: int = 768
) -> Program:
    """That of one of GPT-2's blocks, by its weights and its input."""

    def pair(*dims: int) -> Any:
        return [jax.ShapeDtypeStruct(each, dtype) for each in (dims, dims[-1:])]

    def loss(weights: Any, x: jax.Array) -> Any:
        return jnp.square(_block(weights, x)).mean()

    weights = {
        "first": pair(width),
        "mix": pair(width, 3 * width),
        "join": pair(width, width),
        "second": pair(width),
        "widen": pair(width, 4 * width),
        "narrow": pair(4 * width, width),
    }
    x = jax.ShapeDtypeStruct((batch, tokens, width), dtype)
    return Program(
        "a GPT-2 block's gradient", jax.grad(loss, (0, 1)), [weights, x]
    )
