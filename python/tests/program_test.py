"""Building, saving, loading and running programs."""

import ml_dtypes
import numpy as np
import pytest
from support import VALUES, VECTOR, doubling, same

import sluice
from sluice import Donate, ProgramBuilder, Shape

MATRIX = np.array([[3, 1, 2], [0, 5, 4]], np.float32)


def evaluate(client, build, *arrays):
    """Runs `build(builder, *parameters)`, and gives the values it returns."""
    b = ProgramBuilder("test")
    values = build(
        b,
        *(
            b.parameter(f"p{i}", Shape(a.dtype, a.shape), donatable=True)
            for i, a in enumerate(arrays)
        ),
    )
    for i, value in enumerate(values):
        b.result(f"r{i}", value)
    run = client.load(b.build())(*map(client.from_numpy, arrays))
    return [result.to_numpy().tolist() for result in run]


def test_kernels(client):
    def build(b, x):
        ones = b.constant(np.ones(4, np.float32))
        return [
            b.add(x, ones),
            b.subtract(x, ones),
            b.multiply(x, x),
            b.map("scale", [x], scalars=[0.5]),
        ]

    assert evaluate(client, build, VALUES) == [
        [2, 3, 4, 5],
        [0, 1, 2, 3],
        [1, 4, 9, 16],
        [0.5, 1, 1.5, 2],
    ]


def test_matrix_products(client):
    def build(b, x):
        bias = b.constant(np.array([1, 2], np.float32))
        gram = b.gemm(x, x, transpose_b=True, alpha=2, bias=bias)
        twice = b.gemm(x, x, transpose_a=True, precision="tf32")
        b.gemm(x, x, transpose_a=True, beta=1, out=twice)
        return gram, twice

    assert evaluate(client, build, MATRIX) == [
        (2 * MATRIX @ MATRIX.T + [1, 2]).tolist(),
        (2 * MATRIX.T @ MATRIX).tolist(),
    ]


def test_sorts_reductions_and_scans(client):
    def build(b, x, v):
        positions = b.constant(np.int32([[0, 1, 2]] * 2))
        return [
            b.sort(x, descending=True),
            b.sort_pairs(x, positions)[1],
            b.reduce("sum", x),
            b.reduce("maximum", x, batch_rank=1),
            b.reduce("minimum", v, offsets=b.constant(np.int32([0, 1, 4]))),
            b.scan("product", v, exclusive=True),
        ]

    assert evaluate(client, build, MATRIX, VALUES) == [
        [[3, 2, 1], [5, 4, 0]],
        [[1, 2, 0], [0, 2, 1]],
        15,
        [3, 5],
        [1, 2],
        [1, 1, 2, 6],
    ]


def test_routines(client):
    def build(b, x, v):
        a = b.constant(np.float32([[4, 2], [2, 2]]))
        small = b.constant(np.int8([[1, -2]]))
        spectrum = b.fft(v, 0, kind="from_real")
        return [
            *b.top_k(x, 2),
            spectrum,
            b.fft(spectrum, 0, kind="to_real", length=4),
            b.cholesky(a),
            b.triangular_solve(a, a, lower=False, op="transpose"),
            b.integer_product(small, small, transpose_b=True),
        ]

    assert evaluate(client, build, MATRIX, VALUES) == [
        [[3, 2], [5, 4]],
        [[0, 2], [1, 2]],
        [10, -2 + 2j, -2],
        [1, 2, 3, 4],
        [[2, 0], [1, 1]],
        [[1, 0.5], [0, 0.5]],
        [[5]],
    ]


def test_memory_thunks(client):
    def build(b, x):
        pinned = b.temporary(VECTOR, memory="pinned_host")
        assert (pinned.shape, pinned.memory) == (VECTOR, "pinned_host")
        b.copy_done(b.copy_start(x, pinned))
        window = b.dynamic_slice(x, [b.constant(np.int32(2))], [2])
        b.dynamic_update_slice(x, window, [b.constant(np.int32(0))])
        b.memset(b.slice(x, 12, Shape("float32")))
        return pinned, x

    assert evaluate(client, build, VALUES) == [[1, 2, 3, 4], [3, 4, 3, 0]]


def test_control_flow(client):
    def build(b, x, count, flag, index):
        one = b.constant(np.int32(1))

        def double():
            b.kernel("add", [x, x], [x])

        def count_down():
            double()
            b.kernel("subtract", [count, one], [count])

        b.loop(2, double)
        b.while_loop(lambda: count, count_down)
        b.if_else(flag, double)
        b.if_else(flag, double, lambda: b.memset(x))
        b.switch(index, [lambda: b.memset(x), double])
        return [x]

    scalars = np.array(3, np.int32), np.array(True), np.array(1, np.int32)
    assert evaluate(client, build, VALUES, *scalars) == [list(VALUES * 2**8)]


def test_a_carried_cuda_kernel(client):
    def build(b, x):
        module = b.add_module(
            cuda_source="""
            extern "C" __global__ void axpy(const float* x, float* y, float* z,
                                            float a, long n) {
              int i = threadIdx.x;
              if (i < n) z[i] = y[i] += a * x[i];
            }"""
        )
        y, z = b.add(x, x), b.temporary(VECTOR)
        arguments = [sluice.In(x), sluice.InOut(y), sluice.Out(z)]
        arguments += [np.float32(0.5), np.int64(4)]
        b.launch(module, "axpy", arguments, grid=[1], block=[32])
        return y, z

    assert evaluate(client, build, VALUES) == [[2.5, 5, 7.5, 10]] * 2


def test_a_nested_program_and_a_pipeline(client):
    def build(b, x):
        call = b.host_execute_start(doubling(), [x], depth=2, pure=True)
        b.kernel("add", [x, x], [x])
        b.host_execute_start_again(call)
        first = b.map("scale", b.host_execute_done(call), scalars=[1])
        return first, *b.host_execute_done(call)

    assert evaluate(client, build, VALUES) == [[2, 4, 6, 8], [4, 8, 12, 16]]


def test_a_builders_mistakes():
    b = ProgramBuilder("wrong")
    x = b.parameter("x", VECTOR)
    with pytest.raises(ValueError, match="'sum', 'product'"):
        b.reduce("mean", x)
    with pytest.raises(ValueError, match="'pinned_host'"):
        b.temporary(VECTOR, memory="host")
    with pytest.raises(TypeError, match=r"numpy\.int32"):
        b.launch(b.add_module(ptx="x"), "f", [3])
    with pytest.raises(TypeError):
        b.host_execute_start(None, [x])
    with pytest.raises(TypeError, match="must return a Value"):
        b.while_loop(lambda: 1, lambda: None)
    b = ProgramBuilder("foreign")
    b.result("x", x)
    with pytest.raises(ValueError, match="not from this builder"):
        b.build()


def test_an_exception_in_a_body_leaves_the_builder_outside_it(client):
    def build(b, x):
        with pytest.raises(ZeroDivisionError):
            b.loop(5, lambda: 1 / 0)
        b.kernel("add", [x, x], [x])
        return [x]

    assert evaluate(client, build, VALUES) == [[2, 4, 6, 8]]


def test_a_program_describes_itself():
    program = doubling(memory="pinned_host")
    (parameter,) = program.parameters
    assert (program.name, parameter.name) == ("double", "x")
    assert (parameter.shape, parameter.memory) == (VECTOR, "pinned_host")
    assert parameter.donatable
    assert [result.name for result in program.results] == ["x"]
    assert program.peak_bytes("pinned_host") == 16
    assert "add" in str(program)
    assert "digraph" in program.to_dot()
    assert "pinned_host" in program.memory_plan()


@pytest.mark.parametrize("name", ["p.binpb", "p.txtpb"])
def test_save_and_load(client, tmp_path, name):
    program, path = doubling(), tmp_path / name
    program.save(path)
    text = name.endswith(".txtpb")
    saved = program.to_text().encode() if text else program.to_bytes()
    assert path.read_bytes() == saved
    loaded = sluice.Program.load(str(path))
    assert {loaded, sluice.Program.parse(saved), program} == {program}
    assert sluice.Program.parse(program.to_text()) == program
    assert program != doubling(memory="pinned_host")
    step = client.load(loaded)
    assert step.program == program
    same(step(client.from_numpy(VALUES))[0], 2 * VALUES)


def test_bad_files(tmp_path):
    with pytest.raises(FileNotFoundError):
        sluice.Program.load(tmp_path / "absent")
    with pytest.raises(IsADirectoryError):
        doubling().save(tmp_path)
    with pytest.raises(TypeError):
        sluice.Program.parse(3)
    for contents in (b"", b"name: \xff", doubling().to_bytes()[:-3]):
        (tmp_path / "bad").write_bytes(contents)
        with pytest.raises(ValueError, match="bad'"):
            sluice.Program.load(tmp_path / "bad")


def test_an_unknown_name_is_a_lookup_error(client):
    with pytest.raises(LookupError, match="no_such_kernel") as caught:
        evaluate(client, lambda b, x: [b.map("no_such_kernel", [x])], VALUES)
    assert isinstance(caught.value, sluice.NotFoundError)


def test_a_newer_format_is_not_implemented():
    text = doubling().to_text().replace("version: 1", "version: 99", 1)
    with pytest.raises(NotImplementedError, match="format version 99"):
        sluice.Program.parse(text)


def test_a_step_limit(client):
    b = ProgramBuilder("endless")
    b.while_loop(lambda: b.constant(True), lambda: None)
    with pytest.raises(sluice.Error) as caught:
        client.load(b.build(), step_limit=10)().wait()
    assert caught.value.code == "OUT_OF_RANGE"


def test_an_execution_is_a_sequence_of_results(client):
    b = ProgramBuilder("pair")
    b.result("a", b.constant(np.int32(1)))
    b.result("b", b.constant(np.int32(2)))
    run = client.load(b.build())()
    assert len(run) == 2
    results = [*run, run[0], run[-1], run["a"], run["b"]]
    assert [result.to_numpy() for result in results] == [1, 2] * 3
    for key, error in [(2, IndexError), (-3, IndexError), ("c", KeyError)]:
        with pytest.raises(error):
            run[key]


def test_a_donation_reuses_the_memory(client):
    step = client.load(doubling(memory="pinned_host"))
    memory = client.devices[0].memory("pinned_host")
    x = client.from_numpy(VALUES, memory=memory)
    y = x
    for _ in range(10):
        (y,) = step(Donate(y), strict_donation=True)
    same(y, VALUES * 1024)
    assert memory.stats().allocations == 1
    assert x.deleted
    with pytest.raises(ValueError, match="has been donated"):
        step(x)


def test_an_argument_that_is_not_donated_stays(client):
    x = client.from_numpy(VALUES)
    same(client.load(doubling())(x)[0], 2 * VALUES)
    same(x, VALUES)


def test_an_unused_donation(client, blocker):
    blocker.release()
    x = client.from_numpy(VALUES)
    assert blocker.executable(Donate(x)).unused_donations == (0,)
    with pytest.raises(ValueError, match="not donatable"):
        blocker.executable(Donate(x), strict_donation=True)
    same(x, VALUES)


def test_bad_arguments(client):
    step, x = client.load(doubling()), client.from_numpy(VALUES)
    with pytest.raises(ValueError, match="takes 1 arguments, but got 2"):
        step(x, x)
    with pytest.raises(ValueError, match=r"must have shape f32\[4\]"):
        step(client.from_numpy(MATRIX))
    for argument in (VALUES, None):
        with pytest.raises(TypeError, match="from_numpy"):
            step(argument)
    with pytest.raises(TypeError):
        step.call_replicas(x)
    with pytest.raises(TypeError):
        Donate(None)


def test_scalars_of_16_bits_arrive_as_their_bits(client: sluice.Client) -> None:
    source = """#include <stdint.h>
    extern "C" __global__ void bits(uint16_t* y, uint16_t a, uint16_t b) {
      y[0] = a;
      y[1] = b;
    }"""
    b = sluice.ProgramBuilder("p")
    y = b.temporary(sluice.Shape("uint16", [2]))
    arguments = [sluice.Out(y), np.float16(1.5), ml_dtypes.bfloat16(-2)]
    b.launch(b.add_module(cuda_source=source), "bits", arguments)
    b.result("y", y)
    (out,) = client.load(b.build())()
    assert out.to_numpy().tolist() == [0x3E00, 0xC000]
