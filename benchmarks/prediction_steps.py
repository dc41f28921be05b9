"""The steps on which `sluice predict` is checked, and those that shaped it.

The model's formulas were chosen by looking at TUNING. Change the model by that
set alone, or CHECKS stops being a fair test of it.
"""

import dataclasses
import itertools
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax

from sluice import offload


@dataclasses.dataclass(frozen=True)
class Step:
    """A function and its arguments."""

    function: Callable[..., Any]
    arguments: tuple[Any, ...]
    carried: int = 0  # This many arguments are donated, and come back first.


def _normal(*dims: int, dtype: Any = np.float32) -> Any:
    values = np.random.default_rng(dims).standard_normal(dims, np.float32)
    fan_in = dims[-2] if len(dims) > 1 else 1
    return jax.device_put((values / fan_in**0.5).astype(dtype))


def _integers(limit: int, *dims: int) -> Any:
    rng = np.random.default_rng(dims)
    return jax.device_put(rng.integers(limit, size=dims, dtype=np.int32))


def _training(loss: Any, optimizer: Any, weights: Any, *batch: Any) -> Step:
    def step(weights: Any, state: Any, *batch: Any) -> Any:
        value, gradients = jax.value_and_grad(loss)(weights, *batch)
        updates, state = optimizer.update(gradients, state, weights)
        return optax.apply_updates(weights, updates), state, value

    return Step(step, (weights, optimizer.init(weights), *batch), carried=2)


def _mlp(
    widths: list[int],
    batch: int,
    optimizer: Any,
    activation: Any = jax.nn.relu,
    dtype: Any = np.float32,
    wrap: Any = lambda layer: layer,
) -> Step:
    layer = wrap(lambda w, x: activation(x @ w[0] + w[1]))

    def loss(weights: Any, x: Any) -> Any:
        for w in weights:
            x = layer(w, x)
        return jnp.square(x - 0.5).mean()

    weights = [
        (_normal(m, n, dtype=dtype), _normal(n, dtype=dtype))
        for m, n in itertools.pairwise(widths)
    ]
    x = _normal(batch, widths[0], dtype=dtype)
    return _training(loss, optimizer, weights, x)


def _norm(x: Any) -> Any:
    return x * jax.lax.rsqrt(jnp.square(x).mean(-1, keepdims=True) + 1e-6)


def _attend(query: Any, key: Any, value: Any) -> Any:
    scores = query @ key.mT / query.shape[-1] ** 0.5
    is_seen = jnp.tri(scores.shape[-1], dtype=bool)
    return jax.nn.softmax(jnp.where(is_seen, scores, -1e9)) @ value


def _block(x: Any, w: Any, head: int) -> Any:
    heads = (
        part.reshape(*x.shape[:2], -1, head).swapaxes(1, 2)
        for part in jnp.split(_norm(x) @ w[0], 3, -1)
    )
    x += _attend(*heads).swapaxes(1, 2).reshape(x.shape) @ w[1]
    return x + jax.nn.gelu(_norm(x) @ w[2]) @ w[3]


def _transformer(
    layers: int, width: int, head: int, tokens: Any, scanned: bool
) -> Step:
    def loss(weights: Any, tokens: Any) -> Any:
        table, blocks = weights
        x = table[tokens]
        if scanned:
            x, _ = jax.lax.scan(lambda x, w: (_block(x, w, head), 0), x, blocks)
        else:
            for w in blocks:
                x = _block(x, w, head)
        return optax.softmax_cross_entropy_with_integer_labels(
            _norm(x) @ table.T, jnp.roll(tokens, -1, 1)
        ).mean()

    def block(*stack: int) -> Any:
        sides = [(1, 3), (1, 1), (1, 4), (4, 1)]
        return [_normal(*stack, m * width, n * width) for m, n in sides]

    blocks = block(layers) if scanned else [block() for _ in range(layers)]
    tx = optax.chain(optax.clip_by_global_norm(1.0), optax.adamw(1e-5))
    return _training(loss, tx, (_normal(2000, width), blocks), tokens)


def _decoding(layers: int, width: int, rows: int) -> Step:
    def step(weights: Any, x: Any) -> Any:
        for gate, up, down in weights:
            x += (jax.nn.silu(_norm(x) @ gate) * (_norm(x) @ up)) @ down
        return x.argmax(-1)

    sides = [(width, 3 * width), (width, 3 * width), (3 * width, width)]
    weights = [[_normal(*each) for each in sides] for _ in range(layers)]
    return Step(step, (weights, _normal(rows, width)))


def _lstm() -> Step:
    def loss(w: Any, xs: Any) -> Any:
        def cell(state: Any, x: Any) -> Any:
            gates = jnp.concatenate([x, state[0]], -1) @ w
            i, f, o, g = jnp.split(gates, 4, -1)
            c = jax.nn.sigmoid(f) * state[1] + jax.nn.sigmoid(i) * jnp.tanh(g)
            h = jax.nn.sigmoid(o) * jnp.tanh(c)
            return (h, c), h

        zeros = jnp.zeros((32, 256))
        return jnp.square(jax.lax.scan(cell, (zeros, zeros), xs)[1] - 1).mean()

    xs = _normal(64, 32, 128)
    return _training(loss, optax.adam(1e-5), _normal(384, 1024), xs)


def _gru() -> Step:
    def loss(w: Any, xs: Any) -> Any:
        def cell(h: Any, x: Any) -> Any:
            keep, reset = jnp.split(jax.nn.sigmoid(x @ w[0] + h @ w[1]), 2, -1)
            new = jnp.tanh(x @ w[2] + (reset * h) @ w[3])
            return (keep * h + (1 - keep) * new,) * 2

        return jnp.abs(jax.lax.scan(cell, jnp.zeros((48, 320)), xs)[1]).mean()

    weights = [_normal(m, n) for n in (640, 320) for m in (96, 320)]
    return _training(loss, optax.rmsprop(1e-5), weights, _normal(40, 48, 96))


def _mixer() -> Step:
    def loss(weights: Any, x: Any) -> Any:
        for across, up, down in weights:
            x += jax.nn.gelu(_norm(x).mT @ across).mT
            x += jax.nn.gelu(_norm(x) @ up) @ down
        return jnp.square(x.mean(1)).mean()

    sides = [(196, 196), (192, 576), (576, 192)]
    weights = [[_normal(*each) for each in sides] for _ in range(3)]
    return _training(loss, optax.adamw(1e-5), weights, _normal(6, 196, 192))


def _contrastive() -> Step:
    def loss(w: Any, left: Any, right: Any) -> Any:
        scores = _norm(jnp.tanh(left @ w[0])) @ _norm(right @ w[1]).T / 16
        both = jax.nn.log_softmax(scores, 0) + jax.nn.log_softmax(scores, 1)
        return -jnp.trace(both)

    weights = _normal(512, 128), _normal(300, 128)
    pairs = _normal(1536, 512), _normal(1536, 300)
    return _training(loss, optax.adam(1e-5), weights, *pairs)


def _experts() -> Step:
    def loss(w: Any, x: Any) -> Any:
        hidden = jax.nn.silu(jnp.einsum("td,edh->eth", x, w[1]))
        outputs = jnp.einsum("eth,ehd->etd", hidden, w[2])
        mixed = jnp.einsum("te,etd->td", jax.nn.softmax(x @ w[0]), outputs)
        return jnp.square(mixed - x).mean()

    weights = _normal(256, 6), _normal(6, 256, 640), _normal(6, 640, 256)
    return _training(loss, optax.adamw(1e-5), weights, _normal(400, 256))


def _adapters() -> Step:
    def loss(adapters: Any, base: Any, x: Any) -> Any:
        for (down, up), w in zip(adapters, base, strict=True):
            x = _norm(x + jax.nn.gelu(x @ w + x @ down @ up))
        return jnp.square(x[:, 0] - 1).mean()

    adapters = [(_normal(768, 8), _normal(8, 768)) for _ in range(8)]
    base = [_normal(768, 768) for _ in range(8)]
    return _training(loss, optax.adam(1e-5), adapters, base, _normal(320, 768))


def _recurrence() -> Step:
    def loss(w: Any, xs: Any) -> Any:
        def cell(h: Any, x: Any) -> Any:
            return (jnp.tanh(h @ w[0] + x @ w[1]),) * 2

        return jax.lax.scan(cell, jnp.zeros((16, 192)), xs)[1].var()

    weights = _normal(192, 192), _normal(64, 192)
    return _training(loss, optax.sgd(1e-5), weights, _normal(200, 16, 64))


def _convolutions(batch: int, side: int, channels: list[int]) -> Step:
    def loss(weights: Any, x: Any) -> Any:
        for w in weights:
            layout = "NHWC", "HWIO", "NHWC"
            x = jax.lax.conv_general_dilated(
                x, w, (1, 1), "SAME", dimension_numbers=layout
            )
            x = jax.nn.relu(x)
        return jnp.square(x.mean((1, 2)) - 1).mean()

    pairs = itertools.pairwise(channels)
    weights = [_normal(3, 3, m, n) / 3 for m, n in pairs]
    x = _normal(batch, side, side, channels[0])
    return _training(loss, optax.sgd(1e-5, momentum=0.9), weights, x)


def _streaming(layers: int, width: int, rows: int) -> Step:
    def step(layers: Any, x: Any) -> Any:
        return offload.stream(lambda x, w: (jnp.tanh(x @ w), None), x, layers)

    weights = offload.to_host([_normal(width, width) for _ in range(layers)])
    return Step(step, (weights, _normal(rows, width)))


def _diffusion() -> Step:
    def smooth(_: Any, u: Any) -> Any:
        p = jnp.pad(u, 1)
        around = p[:-2, 1:-1] + p[2:, 1:-1] + p[1:-1, :-2] + p[1:-1, 2:]
        return 0.6 * u + 0.1 * around

    return Step(
        lambda u: jax.lax.fori_loop(0, 50, smooth, u), (_normal(1024, 1024),)
    )


def _clustering() -> Step:
    def step(centres: Any, points: Any) -> Any:
        distances = jnp.square(centres).sum(1) - 2 * points @ centres.T
        nearest = distances.argmin(1)
        totals = jax.ops.segment_sum(points, nearest, 256)
        return totals / (jnp.bincount(nearest, length=256)[:, None] + 1)

    return Step(step, (_normal(256, 64), _normal(50_000, 64)))


def _factorisation() -> Step:
    def loss(w: Any, users: Any, items: Any) -> Any:
        return jnp.square((w[0][users] * w[1][items]).sum(-1) - 1).mean()

    weights = _normal(40_000, 96), _normal(10_000, 96)
    pairs = _integers(40_000, 30_000), _integers(10_000, 30_000)
    return _training(loss, optax.sgd(1e-2), weights, *pairs)


def _gravity() -> Step:
    def step(x: Any) -> Any:
        apart = x[:, :, None] - x[:, None]
        pull = jax.lax.rsqrt(jnp.square(apart).sum(0) + 0.01) ** 3
        return (apart * pull).sum(-1)

    return Step(step, (_normal(3, 1500),))


def _on(function: Callable[..., Any], *shapes: tuple[int, ...]) -> Step:
    return Step(function, tuple(_normal(*dims) for dims in shapes))


Steps = dict[str, Callable[[], Step]]

CHECKS: Steps = {
    "mlp": lambda: _mlp([784, 1024, 1024, 1024, 10], 256, optax.sgd(1e-5)),
    "transformer": lambda: _transformer(
        4, 256, 64, _integers(2000, 2, 256), scanned=True
    ),
    "convolutions": lambda: _convolutions(16, 32, [3, 32, 64, 64]),
    "host_adamw": lambda: _mlp([1536] * 5, 64, offload.adamw(1e-5), jnp.tanh),
    "streaming": lambda: _streaming(16, 1024, 96),
    "clustering": _clustering,
    "prompt": lambda: _decoding(6, 896, 48),
    "gru": _gru,
    "mixer": _mixer,
    "contrastive": _contrastive,
    "experts": _experts,
    "adapters": _adapters,
}

TUNING: Steps = {
    "decoding": lambda: _decoding(8, 768, 1),
    "lstm": _lstm,
    "attention": lambda: _on(_attend, *[(8, 1024, 64)] * 3),
    "diffusion": _diffusion,
    "autoencoder": lambda: _mlp(
        [2000, 500, 100, 500, 2000], 500, optax.adam(1e-5), jax.nn.sigmoid
    ),
    "tiny_mlp": lambda: _mlp([64] * 9, 32, optax.adam(1e-5), jnp.tanh),
    "wide_mlp": lambda: _mlp([2048] * 4, 16, optax.lion(1e-6), jax.nn.gelu),
    "bf16_mlp": lambda: _mlp(
        [512] * 4, 512, optax.sgd(1e-5), dtype=jnp.bfloat16
    ),
    "host_momentum": lambda: _mlp(
        [1200] * 4, 200, offload.optimizer(optax.sgd(1e-5, momentum=0.9))
    ),
    "host_adam": lambda: _mlp([900] * 9, 24, offload.adamw(1e-5)),
    "activations": lambda: _mlp(
        [256] * 7, 4096, optax.sgd(1e-5), jnp.tanh, wrap=offload.activations
    ),
    "unrolled_blocks": lambda: _transformer(
        3, 384, 32, _integers(2000, 4, 64), scanned=False
    ),
    "small_blocks": lambda: _transformer(
        6, 96, 48, _integers(2000, 8, 96), scanned=True
    ),
    "batched_decoding": lambda: _decoding(5, 1024, 8),
    "cached_decoding": lambda: _decoding(3, 320, 1),
    "wide_decoding": lambda: _decoding(2, 1600, 1),
    "recurrence": _recurrence,
    "narrow_convolutions": lambda: _convolutions(4, 56, [16, 16, 48]),
    "thin_streaming": lambda: _streaming(40, 640, 8),
    "factorisation": _factorisation,
    "gravity": _gravity,
    "softmax": lambda: _on(jax.nn.softmax, (6000, 1000)),
    "moments": lambda: _on(lambda x: (x.mean(0), x.var(1)), (3000, 3000)),
    "largest": lambda: _on(lambda x: x.argmax(0), (500, 9000)),
    "smallest": lambda: _on(lambda x: x.argmin(1), (3000, 1500)),
    "differences": lambda: _on(
        lambda x: jnp.diff(jnp.pad(x, 2), 2, 0)[:, 1:] * 3, (700, 900)
    ),
    "transpose": lambda: _on(lambda x, y: x.T + y, (1500, 2000), (2000, 1500)),
    "waves": lambda: _on(lambda x: jnp.sin(x) * jnp.cos(2 * x), (1_000_000,)),
    "running_totals": lambda: _on(lambda x: x.cumsum(1), (2000, 2000)),
    "sorting": lambda: _on(jnp.sort, (200, 4000)),
}
