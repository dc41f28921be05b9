"""Equinox, whose models hold functions and flags beside their arrays."""

import equinox as eqx
import jax
from fitting import all_close
from support import noise

from sluice import offload


def test_an_equinox_model_goes_in_whole():
    def create():
        layers = eqx.nn.MLP(96, 96, 96, 3, key=jax.random.key(0))
        return eqx.nn.Sequential([eqx.nn.Lambda(layers), eqx.nn.Dropout(0.1)])

    def train(model, x):
        def loss(model):
            return model(x, key=jax.random.key(1)).sum()

        return eqx.apply_updates(model, eqx.filter_grad(loss)(model))

    x = noise(96)
    with jax.default_device(jax.devices("cpu")[0]):
        model = create()
        expected = eqx.filter_jit(train)(model, x)
    step = offload.fit(train, device_memory=90_000, donate_argnums=0)
    trained = step(model, x)
    assert not step.plan(trained, x).is_left_alone
    all_close(*eqx.filter((trained, expected), eqx.is_array))
