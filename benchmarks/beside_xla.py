"""The same JAX programs on Sluice and on XLA's CPU backend."""

import functools
from collections.abc import Callable, Iterator
from typing import Any

import gpt2
import jax
import jax.numpy as jnp
import numpy as np
import resnet
from numpy.typing import NDArray
from timing import Row, agree, interleave

from sluice.jax import host_call

_PLATFORMS = "sluice", "cpu"
_VECTOR = np.float32([1, 2, 3, 4])
_SMALL = gpt2.Config(
    n_layer=4, n_head=4, n_embd=256, n_positions=128, vocab_size=1024
)

Call = Callable[[], Any]


def _bind(platform: str, function: Callable[..., Any], *arguments: Any) -> Call:
    """A call that waits for its last result, and so for all of them."""
    placed = jax.device_put(arguments, jax.devices(platform)[0])
    run = functools.partial(jax.jit(function), *placed)
    if isinstance(run(), jax.Array):
        return lambda: run().block_until_ready()
    return lambda: jax.block_until_ready(run())


def _row(
    name: str, target: float, ours: Call, theirs: Call, peer: str = "XLA CPU"
) -> Row:
    agree(ours(), theirs())
    a, b = interleave(ours, theirs)
    return Row(name, a, b, peer, target)


def _same(
    name: str, target: float, function: Callable[..., Any], *arguments: Any
) -> Row:
    ours, theirs = (_bind(p, function, *arguments) for p in _PLATFORMS)
    return _row(name, target, ours, theirs)


def dispatch() -> Iterator[Row]:
    """Calls that do next to nothing."""
    yield _same("x + 1", 0.9, lambda x: x + 1, _VECTOR)
    vectors = [_VECTOR * i for i in range(100)]
    yield _same(
        "100 arguments and results",
        0.8,
        lambda *xs: [x + 1 for x in xs],
        *vectors,
    )


def loop() -> Iterator[Row]:
    """Each step does a few operations on four numbers."""

    def relax(x: jax.Array) -> Any:
        return jax.lax.fori_loop(
            0, 2000, lambda i, x: x * 0.999 + 1 / (i + 1), x
        )

    def orbit(y: jax.Array) -> Any:
        def step(state: Any) -> Any:
            i, y = state
            moved = y + 0.001 * jnp.stack([y[1], -y[0]])
            is_near = jnp.abs(moved).max() < 9
            return i + 1, jax.lax.cond(is_near, lambda: moved, lambda: y / 2)

        return jax.lax.while_loop(
            lambda state: (state[0] < 20000) & (state[1][0] < 99), step, (0, y)
        )[1]

    yield _same("a loop of 2,000 steps", 1, relax, _VECTOR)
    yield _same("a data-dependent loop", 1, orbit, _VECTOR[:2])


def transformer_step() -> tuple[Callable[..., Any], Any, NDArray[np.int32]]:
    """A function and its arguments: four layers of width 256, on 512 tokens."""
    tokens = np.random.default_rng(0).integers(
        1024, size=(4, 129), dtype=np.int32
    )
    gradient = jax.value_and_grad(functools.partial(gpt2.loss, _SMALL))
    return gradient, gpt2.random_weights(_SMALL), tokens


def transformer() -> Iterator[Row]:
    """The loss and its gradient."""
    yield _same("a transformer's gradient", 0.65, *transformer_step())


def convolutions() -> Iterator[Row]:
    """ResNet-18's loss and its gradient, on four images of 224 by 224."""
    images = np.random.default_rng(0).standard_normal(
        (4, 224, 224, 3), np.float32
    )
    given = resnet.random_weights(), images, np.arange(4, dtype=np.int32)
    gradient = jax.value_and_grad(resnet.loss)
    ours, theirs = (_bind(p, gradient, *given) for p in _PLATFORMS)
    (loss, slopes), (their_loss, their_slopes) = ours(), theirs()
    agree((loss, slopes["head"]), (their_loss, their_slopes["head"]))
    # Rounding tips a few units across a ReLU's corner, which moves the
    # gradients of all layers before them.
    agree(slopes, their_slopes, tolerance=0.1)
    a, b = interleave(ours, theirs, rounds=7)
    yield Row("a ResNet-18 gradient", a, b, "XLA CPU", 1)


def decoding() -> Iterator[Row]:
    """One token of distilgpt2's architecture, with a donated cache of 128."""
    config = gpt2.Config()
    weights = gpt2.random_weights(config)

    def bind(platform: str) -> Call:
        step = jax.jit(
            functools.partial(gpt2.decode, config, None), donate_argnums=1
        )
        given = (
            weights,
            gpt2.empty_cache(config, 128, np.float32),
            np.int32([[7]]),
            64,
        )
        placed = list(jax.device_put(given, jax.devices(platform)[0]))

        def call() -> Any:
            token, placed[1] = step(*placed)
            return token.block_until_ready(), placed[1]

        return call

    ours, theirs = map(bind, _PLATFORMS)
    yield _row("a GPT-2 decoding step", 0.7, ours, theirs)


def transposed() -> Iterator[Row]:
    """An upload of 36 MB."""
    array = np.arange(9e6, dtype=np.float32).reshape(3000, 3000).T

    def bind(platform: str) -> Call:
        device = jax.devices(platform)[0]
        return lambda: jax.device_put(array, device).block_until_ready()

    ours, theirs = map(bind, _PLATFORMS)
    yield _row("device_put, transposed", 0.5, ours, theirs)


def callbacks() -> Iterator[Row]:
    """A scan of 100 steps, each of which calls NumPy."""

    def scan(call: Callable[[jax.Array], jax.Array], x: jax.Array) -> Any:
        return jax.lax.scan(
            lambda x, _: (call(x) + 1, jnp.sum(x)), x, length=100
        )

    shape = jax.ShapeDtypeStruct(_VECTOR.shape, _VECTOR.dtype)
    pure = functools.partial(
        scan, lambda x: jax.pure_callback(np.sqrt, shape, x)
    )
    direct = functools.partial(scan, lambda x: host_call(np.sqrt, shape, x))
    yield _same("pure_callback in a scan", 1, pure, _VECTOR)
    ours, theirs = _bind("sluice", direct, _VECTOR), _bind("cpu", pure, _VECTOR)
    yield _row(
        "host_call in a scan", 0.1, ours, theirs, "pure_callback on XLA CPU"
    )


CASES = [
    dispatch,
    loop,
    transformer,
    convolutions,
    decoding,
    transposed,
    callbacks,
]
