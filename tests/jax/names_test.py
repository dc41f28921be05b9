"""Views of a program, errors and reports use the user's own names."""

import subprocess
import sys

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import sluice
from sluice import offload


def _compiled(dump, function, *arguments):
    jax.jit(function).lower(*arguments).compile()
    return dump.program(function)


def test_ports_are_labelled_and_keep_their_names(dump, tmp_path):
    def scale(weights, x):
        return {"y": weights["gain"] * x}

    x = np.arange(4, dtype="float32")
    program = _compiled(dump, scale, {"gain": x}, x)
    ports = [(p.name, p.label) for p in program.parameters + program.results]
    assert ports == [
        ("argument0", "weights['gain']"),
        ("argument1", "x"),
        ("result0", "result['y']"),
    ]
    assert sluice.Program.parse(program.to_text().encode()) == program
    assert "weights['gain'] f32[4]" in program.memory_plan()

    np.save(tmp_path / "x.npy", x)
    command = [sys.executable, "-m", "sluice", "run", dump.path(scale)]
    inputs = ["--input=weights['gain']=x.npy", "--input=argument1=x.npy"]
    subprocess.run(
        [*command, *inputs, "--output-dir=.", "--backend=cpu"],
        cwd=tmp_path,
        check=True,
    )
    np.testing.assert_array_equal(np.load(tmp_path / "result0.npy"), x * x)


def _stack(layers, x):
    def layer(x, w):
        return jnp.tanh(x @ w), None

    with jax.named_scope("encoder"):
        return jax.lax.scan(layer, x, layers)[0].sum()


def test_the_peak_lists_saved_activations_by_scope(dump):
    arguments = np.ones((7, 8, 8), "float32"), np.ones((900, 8), "float32")
    program = _compiled(dump, jax.grad(_stack), *arguments)
    peak = program.memory_plan().partition("alive at their peak")[2]
    largest = peak.splitlines()[1]
    assert "f32[7,900,8]" in largest
    assert "encoder" in largest
    assert "offload.fit" in peak


def test_running_out_of_memory_names_values_and_arguments(dump):
    arguments = np.ones((7, 8, 8), "float32"), np.ones((9000, 8), "float32")
    program = _compiled(dump, jax.grad(_stack), *arguments)
    client = sluice.Client("cpu", device_memory_limit=1 << 20)
    run = client.load(program)(*map(client.from_numpy, arguments))
    with pytest.raises(Exception, match="encoder") as error:
        run.wait()
    assert "above all x f32[9000,8]" in str(error.value)
    assert "offload.fit" in str(error.value)


def test_a_host_call_is_named_after_its_weights(dump):
    optimizer = offload.adamw(1e-3, bucket_bytes=1)
    weights = jax.device_put({"bias": np.ones(2), "table": np.ones((4, 4))})

    def update(weights, state):
        return optimizer.update(weights, state, weights)

    program = _compiled(dump, update, weights, optimizer.init(weights))
    calls = [
        line.partition(": start host execute")[0]
        for line in str(program).splitlines()
        if ": start host execute" in line
    ]
    assert sorted(call.rpartition("[")[2] for call in calls) == [
        "'bias']",
        "'table']",
    ]
