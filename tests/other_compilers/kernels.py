"""Kernels that other compilers generate, with inputs and right answers."""

import functools
import mmap
import re
import tempfile
from dataclasses import dataclass, field
from pathlib import Path

import jax
import jax_plugins.xla_cuda13 as plugin
import numpy as np
import triton
import triton.language as tl
from jax.experimental import topologies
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


@functools.cache
def _xla_h100():
    """A device to compile for, from the description in XLA's own library."""
    library = Path(plugin.__file__).with_name("xla_cuda_plugin.so")
    last = b'device_description_str: "NVIDIA H100 80GB HBM3"'
    with (
        library.open("rb") as file,
        mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ) as data,
    ):
        end = data.find(last) + len(last)
        text = data[data.rfind(b"gpu_device_info {", 0, end) : end].decode()
    return topologies.get_topology_desc(
        "h100", "cuda", target_config=text, topology="1x1x1"
    ).devices[0]


def _from_xla(function, x, expected):
    sharding = jax.sharding.make_single_device_sharding(_xla_h100())
    argument = jax.ShapeDtypeStruct(x.shape, x.dtype, sharding=sharding)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        # Triton brings the two parts of the CUDA toolkit that XLA needs.
        tools = Path(triton.__file__).parent / "backends/nvidia"
        (folder / "nvvm").mkdir()
        (folder / "nvvm/libdevice").symlink_to(tools / "lib")
        (folder / "bin").symlink_to(tools / "bin")
        jax.jit(function).lower(argument).compile(
            {
                "xla_gpu_autotune_level": 0,
                "xla_gpu_cuda_data_dir": name,
                "xla_dump_to": name,
                "xla_dump_emitter_re": "ptx",
            }
        )
        (ptx,) = (file.read_text() for file in folder.glob("*.ptx"))
        (thunks,) = folder.glob("*.thunk_sequence.txt")
        ((kernel, grid, block, shared),) = re.findall(
            r"kernel=(\w+).*blocks: {(.*?)}.*block: {(.*?)}.*shmem_bytes=(\d+)",
            thunks.read_text(),
        )
    grid, block = ([int(n) for n in text.split(",")] for text in (grid, block))
    return Kernel(ptx, kernel, grid, block, int(shared), [x], expected)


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
