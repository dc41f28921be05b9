"""What the tests of `offload.fit` share."""

import contextlib
import gc

import jax
import numpy as np
import pytest

import sluice.jax
from sluice import offload


def least_budget(function, *arguments, **options):
    with pytest.raises(offload.BudgetError) as refusal:
        offload.fit(function, device_memory=1, **options).plan(*arguments)
    return refusal.value.least_bytes


@contextlib.contextmanager
def measuring_peak(kind="device"):
    """Gives a function for the most bytes in use, beyond those at the start."""
    gc.collect()
    memory = sluice.jax.client().devices[0].memory(kind)
    memory.reset_peak()
    before = memory.stats().bytes_in_use
    yield lambda: memory.stats().peak_bytes_in_use - before


def on_xla(function, *arguments):
    """The plain step's results, in NumPy."""
    with jax.default_device(jax.devices("cpu")[0]):
        return jax.tree.map(np.array, jax.jit(function)(*arguments))


def all_close(actual, expected, tolerance=1e-4):
    """Each array is within that share of its own largest element."""
    assert jax.tree.structure(actual) == jax.tree.structure(expected)
    for a, b in zip(
        jax.tree.leaves(actual), jax.tree.leaves(expected), strict=True
    ):
        assert (a.shape, a.dtype) == (b.shape, b.dtype)
        a, b = np.array(a, np.float64), np.array(b, np.float64)
        scale = np.nan_to_num(np.abs(b)).max(initial=0)
        np.testing.assert_allclose(a, b, rtol=0, atol=tolerance * scale)
