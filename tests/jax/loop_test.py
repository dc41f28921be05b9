"""Loops that are small enough to be one kernel, and those that are not."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax
from support import PATIENCE, on, same

import sluice
import sluice.jax

SMALL = np.int32([1, 2, 3, 4])
LARGE = np.arange(4000, dtype=np.int32).reshape(1000, 4)


def swapping(x, _):
    return lax.fori_loop(0, 9, lambda i, s: (s[1], s[0] + s[1] * i), (x, -x))


def scanning(x, rows):
    return lax.scan(lambda x, row: (x + row, x.sum() - row), x, rows)


def reading_what_it_then_overwrites(x, rows):
    def step(i, state):
        x, rows = state
        return x + rows[i], rows.at[i].set(rows[i - 1] - x)

    return lax.fori_loop(1, 1000, step, (x, rows)), rows[3]


def nested_and_branching(x, _):
    def inner(j, x):
        return lax.switch(x[0] % 3, [lambda: x + j, lambda: x[::-1], lambda: x])

    def outer(i, x):
        x = lax.fori_loop(0, 3, inner, x + i)
        return lax.cond(x[1] > 9, lambda: x // 2, lambda: x * 3)

    return lax.fori_loop(0, 20, outer, x)


def uncounted(x, _):
    return lax.while_loop(lambda x: x.sum() < 999, lambda x: x * 2, x)


def with_large_steps(_, rows):
    return lax.fori_loop(0, 5, lambda i, rows: rows * 2 + i, rows)


def swapping_large_arrays(_, rows):
    def step(i, state):
        return state[1], state[0].at[i].set(jnp.full(4, i))

    return lax.fori_loop(0, 5, step, (rows, -rows))


@pytest.mark.parametrize(
    ("function", "is_one_kernel"),
    [
        (swapping, True),
        (scanning, True),
        (reading_what_it_then_overwrites, True),
        (nested_and_branching, True),
        (uncounted, False),
        (with_large_steps, False),
        (swapping_large_arrays, False),
    ],
)
def test_a_loop_gives_what_xla_gives(function, is_one_kernel, dump):
    results = (on(p, function, SMALL, LARGE) for p in ("sluice", "cpu"))
    jax.tree.map(same, *results)
    has_loop = {"loop", "while_loop"} & set(dump.thunks(function))
    assert bool(has_loop) != is_one_kernel


def collatz(x, rows):
    """It takes more steps than one kernel does, and has a table of its own."""

    def step(state):
        i, x, rows = state
        x = lax.cond(x[0] % 2 == 0, lambda: x // 2, lambda: 3 * x + 1)
        x = (x + np.int32([5, -7, 0, 11])) % 1009
        return i + 1, x, rows.at[i % 1000].add(x)

    def goes_on(state):
        i, x, rows = state
        # The condition's own update must not reach the loop's state.
        return (i < 5000) | (rows.at[0].set(x)[i % 2, 0] % 7 != 0)

    def in_one_kernel(state):
        return (state[0] < 12000) | (state[1][1] % 7 != 0)

    state = lax.while_loop(in_one_kernel, step, (0, x, rows))
    never = lax.while_loop(lambda s: s[0] < 0, step, state)
    return lax.while_loop(goes_on, step, (never[0] - 7010, *never[1:]))


def test_an_uncounted_loop_takes_many_steps_in_each_kernel(dump):
    results = (on(p, collatz, SMALL, LARGE) for p in ("sluice", "cpu"))
    jax.tree.map(same, *results)
    thunks = dump.thunks(collatz)
    assert thunks.count("while_loop") == 3
    assert thunks.count("while_loop/conditional") == 1


def test_a_tiny_loop_that_never_ends_can_be_cancelled(dump):
    def endless(x):
        return lax.while_loop(lambda x: x[0] > 0, lambda x: x[::-1], x)

    jax.jit(endless).lower(SMALL).compile()
    client, program = sluice.jax.client(), dump.program(endless)
    x = client.from_numpy(SMALL)
    # Only a run that comes back from its kernels can reach a limit of steps.
    with pytest.raises(sluice.Error, match="limit of 9 steps"):
        client.load(program, step_limit=9)(x).wait(PATIENCE)
    run = client.load(program)(x)
    run.cancel()
    with pytest.raises(sluice.CancelledError):
        run.wait(PATIENCE)
