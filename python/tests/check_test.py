"""What `sluice.check` says about kernels, values and branches."""

import itertools
from typing import Any

import numpy as np
import pytest
from support import VALUES, VECTOR, assert_answers_ctrl_c, offloading

import sluice

SOURCE = """#include <stdint.h>
extern "C" __global__ void shifted(const float* x, float* y) {
  y[threadIdx.x] = x[threadIdx.x + 1];
}
extern "C" __global__ void first(const float* x, float* y) { *y = *x; }
"""

SEVEN = """.version 8.0
.target sm_75
.address_size 64
.visible .entry seven(.param .u64 x, .param .u64 y) {
  .reg .u64 address;
  ld.param.u64 address, [y];
  st.global.v4.u32 [address], {7, 7, 7, 7};
  ret;
}"""


def launching(kernel: str, threads: int, **code: Any) -> sluice.Program:
    b = sluice.ProgramBuilder("p")
    x, y = b.parameter("x", VECTOR), b.temporary(VECTOR)
    arguments = [sluice.In(x), sluice.Out(y)]
    b.launch(b.add_module(**code), kernel, arguments, block=[threads])
    b.result("y", y)
    return b.build()


def test_a_finding_in_a_kernel_has_its_place() -> None:
    (found,) = sluice.check(launching("shifted", 4, cuda_source=SOURCE))
    assert (found.kind, found.kernel) == ("out_of_range", "shifted")
    assert (found.buffer, found.argument) == ("x", 0)
    assert (found.begin, found.end) == (16, 20)
    assert (found.block, found.thread) == ((0, 0, 0), (3, 0, 0))
    assert (found.source_file, found.source_line) == ("source.cu", 3)
    assert found.ptx_line > 0


def test_an_output_left_unwritten_has_no_thread() -> None:
    (found,) = sluice.check(launching("first", 1, cuda_source=SOURCE))
    assert (found.kind, found.begin, found.end) == ("unwritten_output", 4, 16)
    assert '"y" (argument 1)' in str(found)
    assert (found.thread, found.source_line) == (None, None)


def test_ptx_alone_runs_and_is_not_compared() -> None:
    report = sluice.check(launching("seven", 1, ptx=SEVEN))
    assert report == []
    assert (report.kernels_not_run, report.values_compared) == ((), False)
    assert "host form" in report.not_compared_because


def test_the_instruction_limit_ends_a_kernel() -> None:
    loop = "L: add.u64 address, address, 1; bra L;"
    program = launching("seven", 1, ptx=SEVEN.replace("ret;", loop))
    (found,) = sluice.check(program, instruction_limit=1000)
    assert found.kind == "limit"


@pytest.mark.parametrize("waits", [True, False])
def test_threads_that_spin_are_kept_from_the_cpu(waits: bool) -> None:
    source = f"""extern "C" __global__ void k(volatile int* y) {{
      if (threadIdx.x == 0) y[0] = 0;
      __syncthreads();
      if (threadIdx.x == 1) y[0] = 1;
      {"while (y[0] == 0);" if waits else ""}
    }}"""
    b = sluice.ProgramBuilder("p")
    y = b.temporary(sluice.Shape("int32"))
    b.launch(b.add_module(cuda_source=source), "k", [sluice.Out(y)], block=[2])
    b.result("y", y)
    report = sluice.check(b.build())
    assert report == []
    assert report.values_compared != waits
    assert ("may spin" in str(report)) == waits


def test_values_are_generated_and_compared_with_the_cpu() -> None:
    calls = itertools.count()
    inputs = []

    def drift(x: Any, out: Any) -> None:
        inputs.append(x.copy())
        out[...] = x + next(calls)

    program, functions = offloading("drift"), {"drift": drift}
    (found,) = sluice.check(program, functions=functions)
    assert found.kind == "mismatch"
    assert found.buffer in str(found)
    assert np.array_equal(*inputs) and np.all(np.abs(inputs[0]) >= 1 / 16)
    assert sluice.check(program, functions=functions, compare=False) == []


def test_a_branch_that_never_ran_is_a_warning() -> None:
    b = sluice.ProgramBuilder("p")
    x = b.parameter("x", VECTOR)
    choice = b.parameter("choice", sluice.Shape("bool"))
    out = b.add(x, x)
    b.name_next("maybe")
    b.if_else(choice, lambda: b.copy(b.multiply(x, x), out))
    b.result("out", out)
    program = b.build()
    with pytest.warns(sluice.CoverageWarning, match="branch 0 of 'maybe'"):
        report = sluice.check(program, VALUES, np.False_)
    assert report == []
    assert report.kernels_not_run == ("multiply",)
    assert repr(report).endswith("but 1 branch and 1 kernel never ran")
    report = sluice.check(program, VALUES, np.True_)
    assert (report.branches_not_run, report.seeds_run) == ((), 8)


def test_channels_take_callbacks_or_generated_values() -> None:
    b = sluice.ProgramBuilder("echo")
    value = b.temporary(VECTOR)
    b.receive(1, value)
    b.receive_done(1)
    b.send(2, value)
    b.send_done(2)
    program = b.build()
    assert sluice.check(program).values_compared
    sent = []
    sluice.check(
        program,
        sends={2: lambda x: sent.append(x.tolist())},
        receives={1: lambda out: out.fill(3)},
        seeds=1,
    )
    assert sent == [[3, 3, 3, 3]] * 2


def test_ctrl_c_ends_a_check() -> None:
    def copy(x: Any, out: Any) -> None:
        out[...] = x

    assert_answers_ctrl_c(
        sluice.check, offloading("copy"), functions={"copy": copy}, seeds=10**6
    )
