"""Runs one configuration, in a process of its own so that its peak is its own.

It reads a pickled Trial from the file that is its argument, and replaces that
with the Outcome.
"""

import contextlib
import dataclasses
import functools
import pickle
import statistics
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import gpt2
import jax
import jax.numpy as jnp
import numpy as np
import strategies

import sluice
import sluice.jax
from sluice import offload

# The first step compiles, and the second is the first to reuse memory.
WARM_UP = 2


@dataclasses.dataclass(frozen=True)
class Trial:
    """One row of the experiment."""

    config: gpt2.Config
    folder: Path | None  # Of the weights. Without one they are random.
    tokens: list[int]
    batch: int
    length: int
    steps: int
    dtype: str = "float32"
    strategy: str = "plain"
    platform: str = "sluice"
    bucket_mb: float | None = None
    ahead: int | None = None
    trace: Path | None = None

    @property
    def trains(self) -> bool:
        """Otherwise it generates."""
        return self.strategy in strategies.TRAINING

    @property
    def name(self) -> str:
        """For people, and for files."""
        parts = [
            f"xla-{self.platform}" * (self.platform != "sluice"),
            self.strategy,
            "" if self.bucket_mb is None else f"{self.bucket_mb:g}MB",
            "" if self.ahead is None else f"ahead{self.ahead}",
        ]
        return "-".join(filter(None, parts))


@dataclasses.dataclass
class Outcome:
    """What a trial measured, or why it could not."""

    problem: str = ""
    step_ms: float | None = None
    device_mb: float | None = None
    pinned_mb: float | None = None
    values: list[Any] = dataclasses.field(
        default_factory=list
    )  # Losses or tokens.


def _weights(trial: Trial) -> Any:
    if trial.folder:
        weights = gpt2.load_weights(trial.config, trial.folder)
    else:
        weights = gpt2.random_weights(trial.config)
    dtype = jnp.dtype(trial.dtype)
    return jax.tree.map(lambda x: x.astype(dtype, copy=False), weights)


def train(trial: Trial) -> Iterator[float]:
    """Fine-tunes on consecutive pieces of the text, and yields each loss."""
    training = strategies.TRAINING[trial.strategy]
    optimizer = training.make(int((trial.bucket_mb or 1) * 1e6) or 1)
    loss = functools.partial(
        gpt2.loss, trial.config, parks=training.parks_activations
    )
    step = strategies.training_step(loss, optimizer)
    weights = jax.device_put(_weights(trial), jax.devices()[0])
    state = jax.jit(optimizer.init)(weights)
    dims = trial.steps, trial.batch, trial.length + 1
    for tokens in np.resize(np.int32(trial.tokens), dims):
        weights, state, value = jax.block_until_ready(
            step(weights, state, tokens)
        )
        yield float(value)


def generate(trial: Trial) -> Iterator[int]:
    """Goes on from the start of the text, and yields each token."""
    weights = _weights(trial)
    layers = weights.pop("h")
    weights = jax.device_put(weights)
    weights["h"] = (jax.device_put if trial.ahead is None else offload.to_host)(
        layers
    )
    step = jax.jit(
        functools.partial(gpt2.decode, trial.config, trial.ahead),
        donate_argnums=1,
    )
    tokens = np.int32([trial.tokens[: trial.length]])
    dtype = jnp.dtype(trial.dtype)
    caches = gpt2.empty_cache(trial.config, tokens.size + trial.steps, dtype)
    start = 0
    for _ in range(trial.steps):
        following, caches = step(weights, caches, tokens, np.int32(start))
        start, tokens = start + tokens.size, np.asarray(following)
        yield tokens.item()


def run(trial: Trial) -> Outcome:
    """Times each step after the warm-up, and traces the last."""
    outcome = Outcome()
    steps = train(trial) if trial.trains else generate(trial)
    seconds = []
    try:
        for i in range(1, trial.steps + 1):
            path = trial.trace if i == trial.steps else None
            with sluice.trace(path) if path else contextlib.nullcontext():
                start = time.perf_counter()
                outcome.values.append(next(steps))
                seconds.append(time.perf_counter() - start)
            print(".", end="", file=sys.stderr, flush=True)
    except (jax.errors.JaxRuntimeError, ValueError) as error:
        if "RESOURCE_EXHAUSTED" not in str(error):
            raise
        return Outcome(f"does not fit: {str(error).splitlines()[0]}")
    outcome.step_ms = 1e3 * statistics.median(seconds[WARM_UP:])
    if stats := jax.devices()[0].memory_stats():
        outcome.device_mb = stats["peak_bytes_in_use"] / 1e6
    if trial.platform == "sluice":
        pinned = sluice.jax.client().devices[0].memory("pinned_host")
        outcome.pinned_mb = pinned.stats().peak_bytes_in_use / 1e6
    return outcome


def main() -> None:
    """See the top of this file."""
    file = Path(sys.argv[1])
    file.write_bytes(pickle.dumps(run(pickle.loads(file.read_bytes()))))
