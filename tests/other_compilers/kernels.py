"""Kernels that other compilers generate, with inputs and right answers."""

import tempfile
from dataclasses import dataclass, field

import jax
import numpy as np
import triton
import triton.language as tl
import xla_gpu
from triton.backends.compiler import GPUTarget

_RANDOM = np.random.default_rng(0)


@dataclass
class Kernel:
    """Its parameters are the inputs, the output and then the scalars."""

    ptx: str
    name: str
    grid: list[int]
    block: list[int]
    shared_bytes: int
    inputs: list[np.ndarray]
    expected: np.ndarray
    scalars: list[np.generic] = field(default_factory=list)


def _normal(*shape, dtype=np.float32):
    return _RANDOM.standard_normal(shape).astype(dtype)


def _softmax(x):
    powers = np.exp(x.astype(float) - x.max(-1, keepdims=True))
    return powers / powers.sum(-1, keepdims=True)


@triton.jit
def _add(x, y, out, n, width: tl.constexpr):
    i = tl.program_id(0) * width + tl.arange(0, width)
    tl.store(out + i, tl.load(x + i, i < n) + tl.load(y + i, i < n), i < n)


@triton.jit
def _row_softmax(x, out, n, width: tl.constexpr):
    column = tl.arange(0, width)
    i = tl.program_id(0) * n + column
    row = tl.load(x + i, column < n, other=-float("inf"))
    powers = tl.exp(row - tl.max(row))
    tl.store(out + i, powers / tl.sum(powers), column < n)


@triton.jit
def _product(a, b, out, k, n, tile: tl.constexpr, step: tl.constexpr):
    rows = (tl.program_id(0) * tile + tl.arange(0, tile))[:, None]
    columns = (tl.program_id(1) * tile + tl.arange(0, tile))[None, :]
    total = tl.zeros((tile, tile), tl.float32)
    for first in range(0, k, step):
        inner = first + tl.arange(0, step)
        left = tl.load(a + rows * k + inner[None, :])
        right = tl.load(b + inner[:, None] * n + columns)
        total = tl.dot(left, right, total)
    tl.store(out + rows * n + columns, total)


def _from_triton(function, grid, inputs, expected, sizes, constants, sm=90):
    types = [f"*fp{8 * x.itemsize}" for x in inputs] + ["*fp32"]
    types += ["i32"] * len(sizes) + ["constexpr"] * len(constants)
    # As at a launch, Triton is told what is a multiple of 16.
    values = [0] * (len(inputs) + 1) + sizes
    source = triton.compiler.ASTSource(
        function,
        dict(zip(function.arg_names, types, strict=True)),
        constants,
        {
            (i,): [["tt.divisibility", 16]]
            for i, value in enumerate(values)
            if value % 16 == 0
        },
    )
    with tempfile.TemporaryDirectory() as triton.knobs.cache.dir:
        compiled = triton.compile(source, GPUTarget("cuda", sm, 32))
        facts = compiled.metadata
        return Kernel(
            compiled.asm["ptx"],
            facts.name,
            grid,
            [32 * facts.num_warps],
            facts.shared,
            inputs,
            expected,
            [*map(np.int32, sizes), np.uint64(0), np.uint64(0)],
        )


def triton_add():
    x, y = _normal(2, 2500)
    return _from_triton(_add, [3], [x, y], x + y, [2500], {"width": 1024})


def triton_softmax():
    x = _normal(5, 781)
    return _from_triton(
        _row_softmax, [5], [x], _softmax(x), [781], {"width": 1024}
    )


def triton_product(sm=80):
    a, b = (
        _normal(128, 192, dtype=np.float16),
        _normal(192, 64, dtype=np.float16),
    )
    expected = a.astype(float) @ b.astype(float)
    constants = {"tile": 64, "step": 32}
    return _from_triton(
        _product, [2, 1], [a, b], expected, [192, 64], constants, sm
    )


def _from_xla(function, x, expected):
    (k,) = xla_gpu.compile_for_h100(function, x).launches
    return Kernel(k.ptx, k.name, k.grid, k.block, k.shared_bytes, [x], expected)


def xla_softmax():
    x = _normal(6, 5000)
    return _from_xla(jax.nn.softmax, x, _softmax(x))


def xla_layer_norm():
    def normalise(x):
        return (x - x.mean(-1, keepdims=True)) / (
            x.var(-1, keepdims=True) + 1e-5
        ) ** 0.5

    x = _normal(6, 5000)
    return _from_xla(normalise, x, normalise(x.astype(float)))


def xla_transpose():
    x = _normal(200, 300)
    return _from_xla(lambda x: x.T, x, x.T)
