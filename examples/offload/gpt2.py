"""GPT-2 in plain JAX, with the names of its published weights."""

import dataclasses
import functools
import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

import decoder
import jax
import jax.numpy as jnp
import numpy as np
from decoder import Cache, Weights


@dataclasses.dataclass(frozen=True)
class Config:
    """The fields of config.json that matter. By default, distilgpt2's."""

    n_layer: int = 6
    n_head: int = 12
    n_embd: int = 768
    n_positions: int = 1024
    vocab_size: int = 50257
    layer_norm_epsilon: float = 1e-5

    @classmethod
    def read(cls, folder: Path) -> "Config":
        """Refuses a model of another architecture."""
        fields = json.loads((folder / "config.json").read_text())
        needed = {"model_type": "gpt2", "activation_function": "gelu_new"}
        for name, value in needed.items():
            if fields.get(name, value) != value:
                raise ValueError(f"its {name} is {fields[name]}, not {value}")
        names = [field.name for field in dataclasses.fields(cls)]
        return cls(**{name: fields[name] for name in names if name in fields})


def _build(config: Config, get: Callable[..., Any]) -> Weights:
    width = config.n_embd

    def pair(name: str, *dims: int) -> Weights:
        return {
            "weight": get(f"{name}.weight", *dims),
            "bias": get(f"{name}.bias", dims[-1]),
        }

    parts = {
        "ln_1": (width,),
        "attn.c_attn": (width, 3 * width),
        "attn.c_proj": (width, width),
        "ln_2": (width,),
        "mlp.c_fc": (width, 4 * width),
        "mlp.c_proj": (4 * width, width),
    }
    return {
        "wte": get("wte.weight", config.vocab_size, width),
        "wpe": get("wpe.weight", config.n_positions, width),
        "ln_f": pair("ln_f", width),
        "h": [
            {name: pair(f"h.{i}.{name}", *dims) for name, dims in parts.items()}
            for i in range(config.n_layer)
        ],
    }


def load_weights(config: Config, folder: Path) -> Weights:
    """Reads model.safetensors into NumPy arrays."""
    from safetensors.numpy import load_file

    stored = load_file(folder / "model.safetensors")
    arrays = {k.removeprefix("transformer."): v for k, v in stored.items()}

    def get(name: str, *dims: int) -> Any:
        if name not in arrays or arrays[name].shape != dims:
            raise ValueError(f"{folder} has no {name} of the shape {dims}")
        return arrays[name].astype(np.float32, copy=False)

    return _build(config, get)


def random_weights(config: Config) -> Weights:
    """The same NumPy arrays on every call."""
    generator = np.random.default_rng(0)

    def get(name: str, *dims: int) -> Any:
        is_scale = "ln_" in name and name.endswith("weight")
        return is_scale + 0.02 * generator.standard_normal(dims, np.float32)

    return _build(config, get)


def _linear(weights: Weights, x: jax.Array) -> Any:
    return x @ weights["weight"] + weights["bias"]


def _normalise(config: Config, weights: Weights, x: jax.Array) -> Any:
    wide = x.astype(jnp.float32)
    centred = wide - wide.mean(-1, keepdims=True)
    variance = jnp.square(centred).mean(-1, keepdims=True)
    unit = centred * jax.lax.rsqrt(variance + config.layer_norm_epsilon)
    return unit.astype(x.dtype) * weights["weight"] + weights["bias"]


def _layer(
    config: Config,
    weights: Weights,
    x: jax.Array,
    cache: Cache | None = None,
    start: jax.Array | int = 0,
) -> tuple[jax.Array, Cache]:
    batch, length, width = x.shape
    mixed = _linear(
        weights["attn.c_attn"], _normalise(config, weights["ln_1"], x)
    )
    query, key, value = (
        part.reshape(batch, length, config.n_head, -1).swapaxes(1, 2)
        for part in jnp.split(mixed, 3, -1)
    )
    key, value = decoder.remember(cache, (key, value), start)
    scores = query @ key.mT * (width // config.n_head) ** -0.5
    attended = decoder.attention(scores, start) @ value
    x += _linear(
        weights["attn.c_proj"], attended.swapaxes(1, 2).reshape(x.shape)
    )
    hidden = _linear(
        weights["mlp.c_fc"], _normalise(config, weights["ln_2"], x)
    )
    return x + _linear(weights["mlp.c_proj"], jax.nn.gelu(hidden)), (key, value)


def _embed(weights: Weights, tokens: jax.Array, start: jax.Array | int) -> Any:
    places = jax.lax.dynamic_slice_in_dim(
        weights["wpe"], start, tokens.shape[1]
    )
    return weights["wte"][tokens] + places


def _unembed(config: Config, weights: Weights, x: jax.Array) -> Any:
    x = _normalise(config, weights["ln_f"], x)
    return jnp.einsum("...w,vw->...v", x, weights["wte"]).astype(jnp.float32)


def logits(
    config: Config, weights: Weights, tokens: jax.Array, *, parks: bool = False
) -> Any:
    """With `parks`, the layers' saved activations go to the host."""
    layer = functools.partial(_layer, config)
    x = _embed(weights, tokens, 0)
    x = decoder.run_layers(layer, weights["h"], x, parks=parks)
    return _unembed(config, weights, x)


def loss(
    config: Config, weights: Weights, tokens: jax.Array, *, parks: bool = False
) -> jax.Array:
    """The mean cross-entropy of each token, given those before it."""
    scores = logits(config, weights, tokens[:, :-1], parks=parks)
    return decoder.cross_entropy(scores, tokens[:, 1:])


def empty_cache(config: Config, length: int, dtype: Any) -> list[Cache]:
    """For one sequence of up to `length` tokens."""
    dims = 1, config.n_head, length, config.n_embd // config.n_head
    return decoder.empty_caches(config.n_layer, dims, dtype)


def decode(
    config: Config,
    ahead: int | None,
    weights: Weights,
    caches: list[Cache],
    tokens: jax.Array,
    start: jax.Array,
) -> tuple[jax.Array, list[Cache]]:
    """Takes in `tokens` at `start`, and gives the likeliest next one.

    With `ahead`, the layers' weights are on the host, and are streamed.
    """
    layer = functools.partial(_layer, config, start=start)
    x = _embed(weights, tokens, start)
    x, caches = decoder.decode_layers(layer, weights["h"], x, caches, ahead)
    return _unembed(config, weights, x[:, -1:]).argmax(-1), caches
