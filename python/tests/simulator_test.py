"""The race checker, and what its gates show about streams."""

import numpy as np
import pytest
from support import (
    CPU,
    IS_COPIED,
    VALUES,
    VECTOR,
    Legacy,
    assert_answers_ctrl_c,
    doubling,
    inside,
    offloading,
    same,
)

import sluice


def two_streams(wait):
    b = sluice.ProgramBuilder("two_streams")
    x = b.parameter("x", VECTOR)
    b.set_stream(1)
    b.name_next("produce")
    square = b.multiply(x, x)
    b.set_stream(0)
    if wait:
        b.wait_for_stream(1)
    b.name_next("consume")
    b.result("out", b.add(square, x))
    return b.build()


@pytest.fixture(params=range(4))
def simulator(request):
    simulator = sluice.Simulator(seed=request.param, device_count=2)
    yield simulator
    assert [str(finding) for finding in simulator.findings()] == []


@pytest.fixture
def client(simulator):
    with sluice.Client(simulator=simulator, max_runs_in_flight=2) as client:
        yield client


def test_check_finds_a_race():
    (finding,) = sluice.check(two_streams(wait=False))
    assert (finding.kind, finding.seed) == ("race", 0)
    assert "consume" in finding.operation
    assert "produce" in finding.earlier
    assert finding.buffer in str(finding)
    assert finding.fix in str(finding)
    assert sluice.check(two_streams(wait=True), VALUES) == []


def test_check_calls_host_functions_for_each_seed():
    seen = []

    def note(x, out):
        seen.append(x.tolist())
        out[...] = x

    program = offloading("note")
    assert not sluice.check(program, VALUES, functions={"note": note}, seeds=40)
    # The CPU backend makes one more call.
    assert seen == [[1, 2, 3, 4]] * 41


def test_check_raises_what_is_no_finding():
    with pytest.raises(LookupError, match="absent"):
        sluice.check(offloading("absent"))
    with pytest.raises(ZeroDivisionError):
        sluice.check(offloading("f"), functions={"f": lambda x, out: 1 / 0})
    with pytest.raises(ValueError, match="takes 1 arguments, but got 2"):
        sluice.check(doubling(), VALUES, VALUES)
    with pytest.raises(ValueError, match="at least 1"):
        sluice.check(doubling(), seeds=0)


def test_a_race_fails_the_run():
    simulator = sluice.Simulator(seed=3)
    client = sluice.Client(simulator=simulator)
    with pytest.raises(sluice.Error, match="consume"):
        client.load(two_streams(wait=False))(client.from_numpy(VALUES)).wait()
    assert [(f.kind, f.seed) for f in simulator.findings()] == [("race", 3)]


def test_an_unknown_stream_cannot_be_held(client, simulator):
    with pytest.raises(sluice.Error, match="nonsense"):
        simulator.hold("nonsense")


def test_devices_and_replicas(client):
    b = sluice.ProgramBuilder("which")
    b.result(
        "id", b.add(b.parameter("x", sluice.Shape("int32")), b.replica_id())
    )
    step = client.load(b.build())
    tens = [
        client.from_numpy(np.int32(10), memory=device.memory())
        for device in client.devices
    ]
    runs = step.call_replicas([tens[0]], [tens[1]])
    assert [run[0].to_numpy() for run in runs] == [10, 11]
    assert tuple(run[0].memory.device for run in runs) == client.devices
    with pytest.raises(ValueError, match="sim:1"):
        step(tens[0], device=client.devices[1])


def test_an_export_makes_the_stream_wait_and_not_the_thread(client, simulator):
    step, x = client.load(doubling()), client.from_numpy(VALUES)
    with simulator.hold("compute"):
        (y,) = step(x)
        # The import's stream is the consumer, so only its wait orders the copy.
        imported = client.from_dlpack(y, copy=False)
        download = imported.to_numpy_async()
        with pytest.raises(TimeoutError):
            imported.wait(0)
        assert not y.when_ready().done()
        del y, imported
    same(download.result(), 2 * VALUES)
    same(step(x)[0], 2 * VALUES)


@pytest.mark.parametrize("stream", [1, 2])
def test_a_donation_follows_the_default_stream_of_an_export(
    client: sluice.Client, simulator: sluice.Simulator, stream: int
) -> None:
    b = sluice.ProgramBuilder("in_place")
    x = b.parameter("x", VECTOR, donatable=True)
    b.kernel("add", [x, x], [x])
    b.result("x", x)
    step = client.load(b.build())
    # The thread's own context is the first device's.
    client.from_numpy(VALUES).wait()
    with simulator.hold("upload", device=1):
        y = client.from_numpy(VALUES, memory=client.devices[1].memory())
        y.__dlpack__(stream=1)
        capsule = y.__dlpack__(stream=stream)
        assert not y.when_ready().done()
    with simulator.hold("legacy", device=1):
        del capsule
        (doubled,) = step(sluice.Donate(y))
        with pytest.raises(TimeoutError):
            doubled.wait(0.05)
    same(doubled, 2 * VALUES)


def test_an_export_waits_until_its_event_is_recorded(client, blocker):
    (y,) = blocker.start()
    assert_answers_ctrl_c(y.__dlpack__, stream=-1)
    blocker.release()
    same(client.from_dlpack(Legacy(y)), VALUES)


def test_stream_minus_one_waits_for_nothing_more(client, simulator):
    step, x = client.load(doubling()), client.from_numpy(VALUES)
    with simulator.hold("compute"):
        (y,) = step(x)
        exported = inside(y.__dlpack__(stream=-1, max_version=(1, 0)))
        assert tuple(exported.tensor.device) == y.__dlpack_device__()
        assert not y.when_ready().done()


@pytest.mark.parametrize("stream", [0, -2])
def test_forbidden_streams(client, stream):
    with pytest.raises(ValueError, match="handle of a stream"):
        client.from_numpy(VALUES).__dlpack__(stream=stream)


def test_dl_device_copies_unless_that_is_forbidden(client):
    x = client.from_numpy(VALUES)
    second = x.copy_to(client.devices[1].memory()).__dlpack_device__()
    for device in (CPU, second):
        exported = inside(x.__dlpack__(dl_device=device, max_version=(1, 0)))
        assert (tuple(exported.tensor.device), exported.flags) == (
            device,
            IS_COPIED,
        )
        with pytest.raises(BufferError, match="needs a copy"):
            x.__dlpack__(dl_device=device, copy=False)
    with pytest.raises(ValueError, match="needs a copy"):
        np.asarray(x, copy=False)


def test_device_tensors_are_shared_or_copied_as_asked(client):
    def pointer(buffer):
        return inside(buffer.__dlpack__(max_version=(1, 0))).tensor.data

    x = client.from_numpy(VALUES)
    assert pointer(client.from_dlpack(x)) == pointer(x)
    copied = client.from_dlpack(x, copy=True)
    assert pointer(copied) != pointer(x)
    same(copied, VALUES)
    elsewhere = client.devices[1].memory()
    same(client.from_dlpack(x, memory=elsewhere), VALUES)
    with pytest.raises(BufferError, match="needs a copy"):
        client.from_dlpack(x, memory=elsewhere, copy=False)


def test_a_tensor_on_a_foreign_device_comes_through_the_host(client):
    x = client.from_numpy(VALUES)
    for other in (sluice.Client("cpu"), sluice.Client("sim")):
        same(other.from_dlpack(x), VALUES)
        with pytest.raises(BufferError, match="needs a copy"):
            other.from_dlpack(x, copy=False)


def test_ctrl_c_ends_back_pressure_behind_the_device(client, simulator):
    step, x = client.load(doubling()), client.from_numpy(VALUES)
    with simulator.hold("compute"):
        runs = [step(x), step(x)]
        assert_answers_ctrl_c(step, x)
    for run in [*runs, step(x)]:
        same(run[0], 2 * VALUES)


def test_ctrl_c_ends_a_large_upload():
    simulator = sluice.Simulator()
    with sluice.Client(simulator=simulator, staging_limit=1 << 20) as client:
        array = np.ones(2 << 20, np.float32)
        with simulator.hold("upload"):
            assert_answers_ctrl_c(client.from_numpy, array)
        same(client.from_numpy(array), array)
    assert simulator.findings() == []


def test_kept_views_cause_no_finding(client):
    kept = []

    def keep(x, out):
        out[...] = x
        kept.append(out)

    client.register(keep)
    step, x = client.load(offloading("keep")), client.from_numpy(VALUES)
    for _ in range(5):
        (x,) = step(x)
        x.wait()
        kept.clear()
    same(x, VALUES)
