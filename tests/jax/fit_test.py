"""What `offload.fit` promises of memory and of values."""

import functools

import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest
from fitting import all_close, least_budget, measuring_peak, on_xla
from support import noise

from sluice import offload

LAYERS, WIDTH = 48, 96
STACK = noise(LAYERS, WIDTH, WIDTH) / np.float32(WIDTH**0.5)
ADAMW = optax.chain(optax.clip_by_global_norm(1.0), optax.adamw(1e-3, eps=1e-4))


def layer(x, w):
    return x + 0.2 * jnp.tanh(x @ w)


def scanned(stack, x):
    return jax.lax.scan(lambda x, w: (layer(x, w), None), x, stack)[0]


def unrolled(layers, x):
    return functools.reduce(layer, layers, x)


def training(model, optimizer=ADAMW):
    def train(weights, state, x):
        loss, gradients = jax.value_and_grad(
            lambda w: jnp.square(model(w, x)).mean()
        )(weights)
        updates, state = optimizer.update(gradients, state, weights)
        return optax.apply_updates(weights, updates), state, loss

    return train


def abstract_arguments(weights, tokens):
    x = jax.ShapeDtypeStruct(
        (tokens, jax.tree.leaves(weights)[0].shape[-1]), "f4"
    )
    return weights, jax.eval_shape(ADAMW.init, weights), x


def entry(plan, name):
    (found,) = (x for x in plan.entries if x.name == name)
    return found


@pytest.mark.parametrize(
    ("model", "weights"), [(scanned, STACK), (unrolled, list(STACK))]
)
def test_equal_layers_train_in_a_tenth_of_their_weights(model, weights):
    budget, x = STACK.nbytes // 10, noise(4, WIDTH)
    train = training(model)
    expected = weights, on_xla(ADAMW.init, weights), None
    step = offload.fit(train, device_memory=budget, donate_argnums=(0, 1))
    with measuring_peak() as peak:
        state = offload.fit(ADAMW.init, device_memory=budget)(weights)
        for _ in range(3):
            weights, state, loss = step(weights, state, x)
            expected = on_xla(train, *expected[:2], x)
        all_close((weights, state, loss), expected)
    assert budget / 4 < peak() <= budget


@pytest.mark.parametrize("machine", ["cpu", "gh200"])
def test_state_is_updated_where_it_lies(machine):
    weights, x = STACK[:12], noise(4, WIDTH)
    step = offload.fit(
        training(scanned),
        device_memory="300kB",
        donate_argnums=(0, 1),
        machine=machine,
    )
    with measuring_peak("pinned_host") as peak:
        weights, state, _ = step.place(weights, on_xla(ADAMW.init, weights), x)
        plan = step.plan(weights, state, x)
        jax.block_until_ready(step(weights, state, x))
    # The weights and two moments, and at most the gradients beside them.
    assert (
        3 * weights.nbytes <= peak() <= plan.host_bytes < 4.3 * weights.nbytes
    )
    assert weights.is_deleted()


def test_the_machine_decides_which_side_runs_the_update():
    arguments = abstract_arguments(
        jax.ShapeDtypeStruct((8, 1024, 1024), "f4"), 8
    )
    made_on_host = {
        machine: entry(
            offload.fit(
                training(scanned),
                device_memory="64MB",
                donate_argnums=(0, 1),
                machine=machine,
            ).plan(*arguments),
            "weights",
        ).made_on_host
        for machine in ("cpu", "gh200")
    }
    assert made_on_host["cpu"] == 32 << 20
    # With cores to spare, the host and the link each take a share.
    assert 0 < made_on_host["gh200"] < 32 << 20


@pytest.mark.parametrize("model", [scanned, unrolled])
def test_copies_hide_behind_a_large_batch(model):
    one = jax.ShapeDtypeStruct((512, 512), "f4")
    stack = jax.ShapeDtypeStruct((LAYERS, 512, 512), "f4")
    arguments = abstract_arguments(
        stack if model is scanned else [one] * LAYERS, 8192
    )
    fit = functools.partial(
        offload.fit, training(model), donate_argnums=(0, 1), machine="h100"
    )
    plain = fit(device_memory="80GB").plan(*arguments)
    plan = fit(device_memory=plain.device_bytes // 4).plan(*arguments)
    assert plan.device_bytes <= plain.device_bytes // 4
    busiest = max(plan.device_seconds, plan.link_seconds, plan.host_seconds)
    assert plan.seconds <= 1.15 * busiest
    assert plan.seconds <= 1.5 * plain.seconds
    assert entry(plan, "activations").recomputed > 0


def test_a_step_that_fits_is_left_alone(dump):
    def step(w, x):
        return jnp.tanh(x @ w)

    arguments = noise(8, 8), noise(2, 8)
    jax.jit(step)(*arguments)
    plain = dump.thunks(step)
    dump.path(step).unlink()
    fitted = offload.fit(step, device_memory="1MB")
    assert fitted(*arguments).sharding.memory_kind == "device"
    assert dump.thunks(step) == plain
    assert fitted.plan(*arguments).is_left_alone


def test_an_impossible_budget_names_the_floor_and_runs_nothing():
    def step(weights, x):
        jax.debug.callback(calls.append, x[0, 0])
        x = layer(x, weights["small"])
        with jax.named_scope("wide_layer"):
            x = jnp.tanh(x @ weights["wide"])
        return jax.tree.map(lambda w: w * x.mean(), weights)

    calls, x = [], noise(4, 64)
    numbers = {
        "small": noise(64, 64),
        "wide": noise(64, 512),
        "idle": noise(256, 256),
    }
    weights = jax.device_put(numbers)
    with pytest.raises(
        offload.BudgetError, match=r"wide_layer.*f32\[64,512\]"
    ) as refusal:
        offload.fit(step, device_memory="100kB", donate_argnums=0)(weights, x)
    assert not calls and not weights["wide"].is_deleted()

    least = refusal.value.least_bytes
    assert str(least) in str(refusal.value)
    assert 64 * 512 * 4 < least < 1.2 * 64 * 512 * 4
    with pytest.raises(offload.BudgetError):
        offload.fit(step, device_memory=least - 1, donate_argnums=0)(weights, x)
    result = offload.fit(step, device_memory=least, donate_argnums=0)(
        weights, x
    )
    assert weights["wide"].is_deleted()
    all_close(result, on_xla(step, numbers, x))


@pytest.mark.parametrize("stacked", [False, True])
def test_a_model_is_initialised_in_pieces(stacked):
    def init(key):
        draw = functools.partial(jax.random.uniform, shape=(WIDTH, WIDTH))
        keys = jax.random.split(key, 16)
        weights = jax.vmap(draw)(keys) if stacked else [draw(k) for k in keys]
        return weights, ADAMW.init(weights)

    key, budget = np.uint32([0, 7]), 100_000
    with measuring_peak() as peak:
        result = offload.fit(init, device_memory=budget)(key)
    assert peak() <= budget
    all_close(result, on_xla(init, key), tolerance=0)


def test_a_lookup_leaves_its_table_on_the_host():
    table, rows = noise(4096, 64), np.int32([5, 900, 17, 4000])
    step = offload.fit(
        lambda table, rows: table[rows] + 1, device_memory="16kB"
    )
    all_close(step(table, rows), table[rows] + 1)
    assert entry(step.plan(table, rows), "table").uploaded == 0


@pytest.mark.parametrize("loop", ["while", "fori"])
def test_a_loop_over_the_whole_model_has_its_own_plan(loop):
    def generate(stack, x, count):
        def body(state):
            i, x, history = state
            x = scanned(stack, x) / 2
            return i + 1, x, history.at[i].set(x[0])

        start = 0, x, jnp.zeros((3, WIDTH))
        if loop == "fori":
            return jax.lax.fori_loop(0, 3, lambda _, state: body(state), start)
        return jax.lax.while_loop(lambda state: state[0] < count, body, start)

    arguments = STACK[:12], noise(2, WIDTH), np.int32(3)
    with measuring_peak() as peak:
        result = offload.fit(generate, device_memory=120_000)(*arguments)
    all_close(result, on_xla(generate, *arguments))
    assert peak() <= 120_000


def test_a_scan_too_long_to_unroll_moves_one_row_at_a_time():
    def gradient(w, xs):
        def loss(w):

            def cell(h, x):
                return (jnp.tanh(h @ w + x), None)

            return jax.lax.scan(cell, xs[0], xs)[0].sum()

        return jax.grad(loss)(w)

    arguments = noise(32, 32) / 8, noise(600, 4, 32)
    with measuring_peak() as peak:
        result = offload.fit(gradient, device_memory=64_000)(*arguments)
    all_close(result, on_xla(gradient, *arguments))
    assert peak() <= 64_000


def test_results_may_swap_repeat_or_keep_their_arguments():
    def shuffle(a, b, c, d):
        new = a + c
        return b, a, c, new, new, new[:100], jnp.ones_like(a), d[::-1]

    arguments = [noise(256, 64) + i for i in range(4)]
    expected = on_xla(shuffle, *arguments)
    options = {"donate_argnums": range(4)}
    budget = least_budget(shuffle, *arguments, **options)
    assert budget < 4 * arguments[0].nbytes
    step = offload.fit(shuffle, device_memory=budget, **options)
    all_close(step(*arguments), expected, tolerance=0)
    all_close(arguments, [noise(256, 64) + i for i in range(4)], tolerance=0)


def test_effects_keep_their_order():
    def model(layers, x):
        for i, w in enumerate(layers):
            x = layer(x, w)
            jax.debug.callback(
                lambda _, i=i: order.append(i), x[0, 0], ordered=True
            )
        return x

    order, weights, x = [], list(STACK[:6]), noise(4, WIDTH)
    arguments = weights, on_xla(ADAMW.init, weights), x
    step = offload.fit(
        training(model), device_memory=160_000, donate_argnums=(0, 1)
    )
    all_close(step(*arguments), on_xla(training(unrolled), *arguments))
    jax.effects_barrier()
    assert order == list(range(6))


@pytest.mark.parametrize("budget", [160_000, "1GB"])
def test_a_step_may_use_the_wrappers_too(budget):
    def model(layers, x):
        for w in layers:
            x = offload.activations(lambda w, x: layer(x, w))(w, x)
        return x

    weights, x = list(STACK[:6]), noise(4, WIDTH)
    plain = optax.adamw(1e-3, eps=1e-4)
    expected = on_xla(
        training(unrolled, plain), weights, on_xla(plain.init, weights), x
    )
    optimizer = offload.adamw(1e-3, eps=1e-4, bucket_bytes=1)
    step = offload.fit(
        training(model, optimizer), device_memory=budget, donate_argnums=(0, 1)
    )
    state = optimizer.init(weights)
    assert (
        entry(step.plan(weights, state, x), "state.mu[0]").memory
        == "pinned_host"
    )
    weights, _, loss = step(weights, state, x)
    all_close((weights, loss), (expected[0], expected[2]))


def test_a_lookup_before_the_layers_does_not_raise_the_floor():
    def infer(stack, table, words):
        return scanned(stack, table[words])

    least = least_budget(infer, STACK, noise(300, WIDTH), np.int32([1, 7]))
    assert least < 1.5 * STACK[0].nbytes


def test_layers_may_be_taken_from_a_stack_by_their_number():
    def model(stack, x):
        return jax.lax.fori_loop(0, 16, lambda i, x: layer(x, stack[i]), x)

    arguments = STACK[:16], on_xla(ADAMW.init, STACK[:16]), noise(4, WIDTH)
    step = offload.fit(
        training(model),
        device_memory=2 * STACK[0].nbytes,
        donate_argnums=(0, 1),
    )
    all_close(step(*arguments), on_xla(training(model), *arguments))


@pytest.mark.parametrize("form", ["scan", "python"])
@pytest.mark.parametrize("rows", [3, 20])
def test_a_stacked_cache_is_updated_layer_by_layer(form, rows):
    def decode(cache, stack, x, place):
        def one(state, i):
            cache, x = state
            if form == "python":
                cache = cache.at[i, place].set(x @ stack[i])
            else:
                new = (x @ stack[i])[None, None]
                cache = jax.lax.dynamic_update_slice(cache, new, (i, place, 0))
            return (cache, jnp.tanh(cache[i].mean(0) + cache[i, place])), None

        if form == "python":
            return functools.reduce(
                lambda s, i: one(s, i)[0], range(12), (cache, x)
            )
        return jax.lax.scan(one, (cache, x), jnp.arange(12))[0]

    arguments = noise(12, WIDTH, WIDTH), STACK[:12], noise(WIDTH), np.int32(5)
    step = offload.fit(
        decode, device_memory=rows * STACK[0].nbytes, donate_argnums=0
    )
    all_close(step(*arguments), on_xla(decode, *arguments))


def test_the_gradient_of_a_shared_weight_is_summed_as_it_comes():
    def loss(w, xs):
        h, _ = jax.lax.scan(lambda h, x: (layer(h, w) + x, None), xs[0], xs)
        return h.sum()

    gradient = jax.grad(loss)
    assert (
        least_budget(gradient, STACK[0], noise(80, 8, WIDTH))
        < 9 * STACK[0].nbytes
    )
