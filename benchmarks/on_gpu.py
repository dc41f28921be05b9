"""Kernels and offloads on a GPU, beside XLA CUDA, PyTorch and the driver."""

import functools
import os
import time
from collections.abc import Callable, Iterator
from typing import Any

import gpu_programs
import jax
import jax.numpy as jnp
import numpy as np
import strategies
from jax.experimental.compute_on import compute_on
from timing import Row, agree, interleave, output_of, seconds_of

from sluice import offload

_IS_REAL = os.environ["SLUICE_BACKEND"] == "cuda"
_XLA = "cuda" if _IS_REAL else "cpu"
_PEER = f"XLA {_XLA.upper()}"
# Eight square layers. A rehearsal makes do with small ones.
_WIDTH, _BATCH = (4096, 8192) if _IS_REAL else (256, 64)
_STEP = "a training step"

Call = Callable[[], Any]


def _offloaded(
    platform: str, work: Callable[..., Any], *arguments: Any
) -> Call:
    """Starts a run that has a kernel on each side of `work`."""
    on_host = compute_on(
        work,
        compute_type="device_host",
        out_memory_spaces=jax.memory.Space.Device,
    )
    run = jax.jit(lambda x, *rest: on_host(x * 2, *rest) + 1)
    return functools.partial(
        run, *jax.device_put(arguments, jax.devices(platform)[0])
    )


def _waiting(start: Call) -> Call:
    return lambda: jax.block_until_ready(start())


def round_trip() -> Iterator[Row]:
    """The host only negates."""
    for name, size in [("8 bytes", 8), ("8 KiB", 8 << 10), ("1 MiB", 1 << 20)]:
        x = np.arange(size // 4, dtype=np.float32)
        calls = [
            _waiting(_offloaded(p, jnp.negative, x)) for p in ("sluice", _XLA)
        ]
        agree(calls[0](), calls[1]())
        ours, theirs = interleave(*calls)
        yield Row(f"offload of {name}", ours, theirs, _PEER, 0.5)


def time_to_return() -> Iterator[Row]:
    """The host's loop is sized to take 10 ms under XLA."""

    def work(x: jax.Array, passes: jax.Array) -> Any:
        return jax.lax.fori_loop(0, passes, lambda _, x: jnp.tanh(x + 1), x)

    x = np.ones(16384, np.float32)
    probe = _waiting(_offloaded(_XLA, work, x, 1000))
    probe()
    passes = round(1000 * 0.01 / seconds_of(probe))
    starts = [_offloaded(p, work, x, passes) for p in ("sluice", _XLA)]
    agree(starts[0](), starts[1]())
    ours: list[float] = []
    theirs: list[float] = []
    for _ in range(31):
        for start, samples in zip(starts, (ours, theirs), strict=True):
            before = time.perf_counter()
            result = start()
            samples.append(time.perf_counter() - before)
            result.block_until_ready()
    yield Row("until Execute returns", ours, theirs, _PEER, 0.05)


def _loss(weights: Any, x: jax.Array) -> Any:
    return jnp.square(
        functools.reduce(lambda x, w: jnp.tanh(x @ w), weights, x)
    ).mean()


def _jax_step(platform: str, strategy: str, weights: Any, x: Any) -> Call:
    optimizer = strategies.TRAINING[strategy].make(1)
    step = strategies.training_step(_loss, optimizer)
    with jax.default_device(jax.devices(platform)[0]):
        weights, x = jax.device_put((weights, x), jax.devices(platform)[0])
        state = jax.jit(optimizer.init)(weights)

    def call() -> float:
        nonlocal weights, state
        weights, state, loss = jax.block_until_ready(step(weights, state, x))
        return float(loss)

    return call


def _torch_step(weights: Any, x: Any) -> Call:
    import torch

    device, pins = _XLA, _IS_REAL
    torch.backends.cuda.matmul.allow_tf32 = True  # As JAX does.
    layers = [
        torch.tensor(w, device=device, requires_grad=True) for w in weights
    ]
    masters = [torch.tensor(w, pin_memory=False) for w in weights]
    masters = [w.pin_memory() if pins else w for w in masters]
    for master in masters:
        master.grad = torch.empty(master.shape, pin_memory=pins)
    optimizer = torch.optim.AdamW(
        masters, strategies.RATE, weight_decay=1e-4, fused=True
    )
    batch = torch.tensor(x, device=device)

    def call() -> float:
        loss = (
            functools.reduce(lambda x, w: torch.tanh(x @ w), layers, batch)
            .square()
            .mean()
        )
        for master, gradient in zip(
            masters, torch.autograd.grad(loss, layers), strict=True
        ):
            master.grad.copy_(gradient)
        optimizer.step()
        for layer, master in zip(layers, masters, strict=True):
            layer.data.copy_(master)
        return float(loss.item())

    return call


def _parts(weights: Any, x: Any) -> list[Call]:
    """The step's work on the device, on one link, and on the host."""
    placed = jax.device_put((weights, x))
    optimizer = offload.adamw(strategies.RATE, bucket_bytes=1)
    state, gradients = optimizer.init(placed[0]), offload.to_host(weights)

    @jax.jit(donate_argnums=0)
    def update(state: Any, gradients: Any) -> Any:
        gradients = jax.device_put(gradients, jax.memory.Space.Device)
        return optimizer.update(gradients, state, gradients)[1]

    def host() -> None:
        nonlocal state
        state = jax.block_until_ready(update(state, gradients))

    gradient = functools.partial(jax.jit(jax.grad(_loss)), *placed)
    return [
        _waiting(gradient),
        _waiting(lambda: offload.to_host(placed[0])),
        host,
    ]


def _problem() -> tuple[Any, Any]:
    """The weights and a batch."""
    generator = np.random.default_rng(0)
    *weights, _ = (
        generator.standard_normal((9, _WIDTH, _WIDTH), np.float32) / _WIDTH**0.5
    )
    return weights, generator.standard_normal((_BATCH, _WIDTH), np.float32)


def _beside(peer: str, other: Call, weights: Any, x: Any) -> Row:
    step = _jax_step("sluice", "adamw", weights, x)
    agree([step() for _ in range(3)], [other() for _ in range(3)], 1e-2)
    ours, theirs = interleave(step, other)
    return Row(_STEP, ours, theirs, peer, 0.8)


def training() -> Iterator[Row]:
    """AdamW on the host, with a bucket for each layer."""
    weights, x = _problem()
    ours, *parts = interleave(
        _jax_step("sluice", "adamw", weights, x), *_parts(weights, x)
    )
    longest = [max(each) for each in zip(*parts, strict=True)]
    yield Row(_STEP, ours, longest, "its device, copy or host time", 1.1)
    yield _beside(_PEER, _jax_step(_XLA, "compute_on", weights, x), weights, x)


def training_beside_torch() -> Iterator[Row]:
    """The same step. It is a case of its own, since PyTorch may be missing."""
    weights, x = _problem()
    peer = "PyTorch, with AdamW on the CPU"
    yield _beside(peer, _torch_step(weights, x), weights, x)


def direct() -> Iterator[Row]:
    """Transfers and library thunks, beside the calls that they come down to."""
    rounds = [
        output_of("direct", "256" if _IS_REAL else "1").splitlines()
        for _ in range(3)
    ]
    for lines in zip(*rounds, strict=True):
        names, ours, theirs, peers = zip(
            *(line.split("\t") for line in lines), strict=True
        )
        target = 1.25 if "pageable" in names[0] else 1.02
        yield Row(
            names[0],
            list(map(float, ours)),
            list(map(float, theirs)),
            peers[0],
            target,
        )


def kernels() -> Iterator[Row]:
    """The programs that gpu_counts.py counts."""
    generator = np.random.default_rng(0)

    def sample(x: Any) -> Any:
        if x.dtype == np.int32:
            return generator.integers(x.size // 8, size=x.shape, dtype=x.dtype)
        scale = x.shape[0] ** -0.5 if x.ndim == 2 else 1
        return (scale * generator.standard_normal(x.shape, np.float32)).astype(
            x.dtype
        )

    size, block = (
        (gpu_programs.SIZE, (8, 1024))
        if _IS_REAL
        else ((128, 100), (1, 16, 64))
    )
    for dtype, tolerance in [("float32", 1e-2), ("bfloat16", 0.2)][
        : 1 + _IS_REAL
    ]:
        for program in [
            *gpu_programs.kernels(jnp.dtype(dtype), *size),
            gpu_programs.block_gradient(jnp.dtype(dtype), *block),
        ]:
            arguments = jax.tree.map(sample, program.arguments)
            calls = [
                _waiting(
                    functools.partial(
                        jax.jit(program.function),
                        *jax.device_put(arguments, jax.devices(platform)[0]),
                    )
                )
                for platform in ("sluice", _XLA)
            ]
            first, second = (jax.tree.map(np.float32, call()) for call in calls)
            agree(first, second, tolerance)
            ours, theirs = interleave(*calls, rounds=5 if _IS_REAL else 1)
            yield Row(f"{program.name}, {dtype}", ours, theirs, _PEER, 1)


CASES = [
    kernels,
    round_trip,
    time_to_return,
    training,
    training_beside_torch,
    direct,
]
