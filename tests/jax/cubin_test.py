"""The sm_90 code that the assembler makes of the simulator's PTX."""

import os
import struct
import subprocess

import jax
import numpy as np
import pytest
from jax import lax
from support import on, same

import sluice
import sluice.jax

# The low nine bits of FFMA and DFMA. An instruction has 16 bytes.
FUSED_OPCODES = {0x023, 0x02B}
FRAME_SIZE_ATTRIBUTE = 0x11
# What the driver gives each thread unless a kernel needs more.
DEFAULT_STACK_BYTES = 1024


def sections(elf):
    (table,) = struct.unpack_from("<Q", elf, 0x28)
    pitch, count, names = struct.unpack_from("<3H", elf, 0x3A)
    headers = [
        struct.unpack_from("<I20xQQ", elf, table + i * pitch)
        for i in range(count)
    ]
    for name, start, size in headers:
        text = elf[headers[names][1] + name :].partition(b"\0")[0]
        yield text.decode(), elf[start : start + size]


class Cubins:
    """Of the PTX in a kernel cache, where a checksum precedes each text."""

    def __init__(self, folder):
        self._folder = folder

    def _assemble(self, entry):
        ptx, cubin = (self._folder.parent / n for n in ("k.ptx", "k.cubin"))
        ptx.write_bytes(entry.read_bytes()[64:].rstrip(b"\0"))
        command = [os.environ["NVCC"], "--cubin", "-arch=sm_90", ptx]
        subprocess.run([*command, "-o", cubin], check=True)
        return cubin.read_bytes()

    def _sections(self, prefix):
        found = [
            data
            for entry in self._folder.glob("*.code")
            for name, data in sections(self._assemble(entry))
            if name.startswith(prefix)
        ]
        assert found
        return found

    def fused_multiply_adds(self):
        return sum(
            (word & 0x1FF) in FUSED_OPCODES
            for code in self._sections(".text.")
            for (word,) in struct.iter_unpack("<H14x", code)
        )

    def largest_frame(self):
        start = bytes([4, FRAME_SIZE_ATTRIBUTE, 8, 0])
        return max(
            struct.unpack_from("<4xI", entry)[0]
            for info in self._sections(".nv.info")
            for entry in info.split(start)[1:]
        )


@pytest.fixture
def cubins(tmp_path, monkeypatch):
    monkeypatch.setenv("SLUICE_CACHE_DIR", str(tmp_path))
    return Cubins(tmp_path / "kernels")


def test_carried_source_gets_the_fusion_and_the_stack_that_it_asks_for(cubins):
    b = sluice.ProgramBuilder("p")
    module = b.add_module(
        cuda_source="""
        extern "C" __global__ void f(float* x) {
          volatile float many[1000];
          for (int i = 0; i < 1000; ++i) many[i] = x[1];
          x[0] = fmaf(x[0], x[1], x[2]) + many[int(x[3])];
          x[1] = x[1] * x[2] + x[3];
          x[2] = fma(double(x[0]), double(x[1]), 0.1) * 0.3 + 0.7;
        }"""
    )
    x = b.temporary(sluice.Shape("float32", [4]))
    b.launch(module, "f", [sluice.Out(x)])
    b.result("x", x)
    sluice.jax.client().load(b.build())
    assert cubins.fused_multiply_adds() == 2
    assert cubins.largest_frame() >= 4000


def test_a_value_that_two_kernels_compute_is_rounded_alike(cubins, dump):
    def shifted_scores(scores, mask):
        scaled = (scores + mask) * np.float32(128**-0.5)
        # The barrier keeps the two kernels apart.
        return scaled - lax.optimization_barrier(scaled.max(1, keepdims=True))

    mask = np.full((64, 128), -1e30, np.float32)
    same(on("sluice", shifted_scores, mask * 0, mask), np.zeros_like(mask))
    assert dump.thunks(shifted_scores) == ["launch"] * 2
    assert cubins.fused_multiply_adds() == 0


def test_a_loop_in_one_thread_needs_no_more_than_the_default_stack(
    cubins, dump
):
    def shuffle(rows):
        def rotate(i, rows):
            return [row.at[row[i] % 100].set(i) for row in rows]

        return lax.fori_loop(0, 50, rotate, rows)

    rows = list(np.arange(800, dtype=np.int32).reshape(8, 100))
    jax.tree.map(same, *(on(p, shuffle, rows) for p in ("sluice", "cpu")))
    assert "loop" not in dump.thunks(shuffle)
    assert cubins.largest_frame() <= DEFAULT_STACK_BYTES
