"""Selections, FFTs, factorisations and products of bytes, beside XLA CPU."""

import functools
from collections.abc import Iterator
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from beside_xla import _same
from numpy.typing import NDArray
from timing import Row


def _noise(*dims: int) -> NDArray[np.float32]:
    return np.random.default_rng(0).standard_normal(dims, np.float32)


def _positive_definite(*dims: int) -> NDArray[Any]:
    x = _noise(*dims, dims[-1])
    identity = np.eye(dims[-1], dtype=np.float32)
    return np.asarray(x @ x.swapaxes(-1, -2) / dims[-1] + identity)


def top_k() -> Iterator[Row]:
    """The likeliest tokens of a batch, and the experts for each token."""
    for rows, length, k in [(8, 49152, 50), (4096, 64, 4)]:
        yield _same(
            f"top_k, {k} of {rows} x {length}",
            1,
            functools.partial(jax.lax.top_k, k=k),
            _noise(rows, length),
        )


def fft() -> Iterator[Row]:
    """Many short lines, a few long ones, a prime length, and an image."""
    yield _same("rfft, 3000 x 400", 1, jnp.fft.rfft, _noise(3000, 400))
    yield _same("rfft, 16 x 65536", 1, jnp.fft.rfft, _noise(16, 65536))
    for rows, length in [(1, 1 << 20), (32, 10007)]:
        z = _noise(rows, 2 * length).view(np.complex64)
        yield _same(f"fft, {rows} x {length}", 1, jnp.fft.fft, z)
    z = _noise(512, 514).view(np.complex64)
    yield _same("irfft2, 512 x 512", 1, jnp.fft.irfft2, z)


def triangular() -> Iterator[Row]:
    """One large matrix, and a batch of small ones."""
    solve = functools.partial(jax.scipy.linalg.solve_triangular, lower=True)
    for dims in [(512,), (1000, 16)]:
        a = _positive_definite(*dims)
        size = " x ".join(map(str, a.shape))
        yield _same(
            f"a triangular solve, {size}", 1, solve, a, _noise(*a.shape)
        )
        yield _same(f"Cholesky, {size}", 1, jnp.linalg.cholesky, a)


def int8_product() -> Iterator[Row]:
    """A quantised layer, on many tokens and on a few."""
    multiply = functools.partial(jax.lax.dot, preferred_element_type=np.int32)
    weights = (_noise(1024, 1024) * 20).astype(np.int8)
    for rows in (256, 8):
        name = f"an int8 product, {rows} x 1024 x 1024"
        yield _same(name, 1, multiply, weights[:rows], weights)


CASES = [top_k, fft, triangular, int8_product]
