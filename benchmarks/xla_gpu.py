"""XLA's GPU compiler, which needs no device if it is told of one."""

import dataclasses
import functools
import math
import mmap
import re
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import jax
import jax_plugins.xla_cuda13 as plugin
import triton
from jax.experimental import topologies

_ARRAY = re.compile(r"\b(pred|[a-z]+\d+)\[([\d,]*)\]")
_INSTRUCTION = re.compile(r"%(\S+) = (.*?) ([a-z-]+)\(([^)]*)\)")
_LAUNCH = re.compile(
    r"kernel=(\w+), profile_annotation=([^,]+),"
    r".*blocks: {(.*?)}.*block: {(.*?)}.*shmem_bytes=(\d+)"
)


@dataclasses.dataclass(frozen=True)
class Launch:
    """One of XLA's own kernels."""

    ptx: str
    name: str
    grid: list[int]
    block: list[int]
    shared_bytes: int
    inputs: list[int]  # The bytes of each.
    outputs: list[int]


@dataclasses.dataclass(frozen=True)
class Compiled:
    """Its thunks include copies and library calls, besides the launches."""

    launches: list[Launch]
    thunks: int
    operand_bytes: int


@functools.cache
def _h100() -> Any:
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


def _integers(text: str) -> list[int]:
    return [int(n) for n in re.findall(r"\d+", text)]


def _operands(hlo: str) -> dict[str, tuple[list[int], list[int]]]:
    """The bytes of each working instruction's inputs and outputs."""
    sizes: dict[str, list[int]] = {}
    found = {}
    for name, shape, kind, operands in _INSTRUCTION.findall(
        re.sub(r"/\*.*?\*/", "", hlo[hlo.index("\nENTRY") :])
    ):
        sizes[name] = [
            math.prod(_integers(dims)) * (_integers(element) or [8])[0] // 8
            for element, dims in _ARRAY.findall(shape)
        ]
        if kind in ("fusion", "custom-call", "copy"):
            names = dict.fromkeys(re.findall(r"%([^\s,]+)", operands))
            # A library's last result is its workspace.
            outputs = sizes[name][:-1] if kind == "custom-call" else sizes[name]
            found[name] = [n for each in names for n in sizes[each]], outputs
    return found


def compile_for_h100(function: Callable[..., Any], *arguments: Any) -> Compiled:
    """Nothing is autotuned, so a real run may choose other kernels."""
    sharding = jax.sharding.make_single_device_sharding(_h100())
    arguments = jax.tree.map(
        lambda x: jax.ShapeDtypeStruct(x.shape, x.dtype, sharding=sharding),
        arguments,
    )
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        # Triton brings the two parts of the CUDA toolkit that XLA needs.
        tools = Path(triton.__file__).parent / "backends/nvidia"
        (folder / "nvvm").mkdir()
        (folder / "nvvm/libdevice").symlink_to(tools / "lib")
        (folder / "bin").symlink_to(tools / "bin")
        options: dict[str, Any] = {
            "xla_gpu_autotune_level": 0,
            "xla_gpu_cuda_data_dir": name,
            "xla_gpu_enable_triton_gemm": False,
            "xla_dump_to": name,
            "xla_dump_emitter_re": "ptx",
        }
        hlo = jax.jit(function).lower(*arguments).compile(options).as_text()
        texts = [file.read_text() for file in folder.glob("*.ptx")]
        (sequence,) = folder.glob("*.thunk_sequence.txt")
        thunks = sequence.read_text()
    operands = _operands(hlo or "")
    launches = [
        Launch(
            next(text for text in texts if f".entry {kernel}(" in text),
            kernel,
            _integers(grid),
            _integers(block),
            int(shared),
            *operands[instruction],
        )
        for kernel, instruction, grid, block, shared in _LAUNCH.findall(thunks)
    ]
    total = sum(sum(ins) + sum(outs) for ins, outs in operands.values())
    return Compiled(launches, len(thunks.splitlines()), total)
