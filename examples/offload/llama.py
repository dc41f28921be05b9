"""A Llama-style model in plain JAX, with the names of its published weights.

It has the same functions as gpt2.py.
"""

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
    """The fields of config.json that matter. By default, SmolLM2-135M's."""

    num_hidden_layers: int = 30
    num_attention_heads: int = 9
    num_key_value_heads: int = 3
    hidden_size: int = 576
    head_dim: int = 64
    intermediate_size: int = 1536
    max_position_embeddings: int = 8192
    vocab_size: int = 49152
    rms_norm_eps: float = 1e-5
    rope_theta: float = 1e5
    tie_word_embeddings: bool = True

    @property
    def n_positions(self) -> int:
        """The longest text, under GPT-2's name for it."""
        return self.max_position_embeddings

    @classmethod
    def read(cls, folder: Path) -> "Config":
        """Refuses a model of another architecture."""
        fields = json.loads((folder / "config.json").read_text())
        fields |= fields.get("rope_parameters") or {}
        needed = {
            "model_type": "llama",
            "hidden_act": "silu",
            "attention_bias": False,
            "mlp_bias": False,
            "rope_scaling": None,
            "rope_type": "default",
        }
        for name, value in needed.items():
            if fields.get(name, value) != value:
                raise ValueError(f"its {name} is {fields[name]}, not {value}")
        heads = fields.get("num_attention_heads", cls.num_attention_heads)
        # What the format means by leaving these out.
        known = {
            "num_key_value_heads": heads,
            "head_dim": fields.get("hidden_size", cls.hidden_size) // heads,
            "rope_theta": 1e4,
            "rms_norm_eps": 1e-6,
            "tie_word_embeddings": False,
        }
        names = [field.name for field in dataclasses.fields(cls)]
        known |= {n: fields[n] for n in names if fields.get(n) is not None}
        return cls(**known)


def _build(config: Config, get: Callable[..., Any]) -> Weights:
    width, inner = config.hidden_size, config.intermediate_size
    queries = config.num_attention_heads * config.head_dim
    keys = config.num_key_value_heads * config.head_dim
    parts = {
        "input_layernorm": (width,),
        "self_attn.q_proj": (queries, width),
        "self_attn.k_proj": (keys, width),
        "self_attn.v_proj": (keys, width),
        "self_attn.o_proj": (width, queries),
        "post_attention_layernorm": (width,),
        "mlp.gate_proj": (inner, width),
        "mlp.up_proj": (inner, width),
        "mlp.down_proj": (width, inner),
    }
    weights = {
        "embed_tokens": get("embed_tokens", config.vocab_size, width),
        "norm": get("norm", width),
        "h": [
            {n: get(f"layers.{i}.{n}", *dims) for n, dims in parts.items()}
            for i in range(config.num_hidden_layers)
        ],
    }
    if not config.tie_word_embeddings:
        weights["lm_head"] = get("lm_head", config.vocab_size, width)
    return weights


def load_weights(config: Config, folder: Path) -> Weights:
    """Reads the folder's safetensors files into NumPy arrays of f32."""
    from safetensors.numpy import load_file

    arrays = {
        name.removeprefix("model.").removesuffix(".weight"): array
        for file in sorted(folder.glob("model*.safetensors"))
        for name, array in load_file(file).items()
    }

    def get(name: str, *dims: int) -> Any:
        if name not in arrays or arrays[name].shape != dims:
            raise ValueError(f"{folder} has no {name} of the shape {dims}")
        return arrays.pop(name).astype(np.float32, copy=False)

    return _build(config, get)


def random_weights(config: Config) -> Weights:
    """The same NumPy arrays on every call."""
    generator = np.random.default_rng(0)

    def get(name: str, *dims: int) -> Any:
        is_scale = name.endswith("norm")
        return is_scale + 0.02 * generator.standard_normal(dims, np.float32)

    return _build(config, get)


def _linear(matrix: jax.Array, x: jax.Array) -> Any:
    return jnp.einsum("...i,oi->...o", x, matrix)


def _normalise(config: Config, scale: jax.Array, x: jax.Array) -> Any:
    wide = x.astype(jnp.float32)
    power = jnp.square(wide).mean(-1, keepdims=True)
    unit = wide * jax.lax.rsqrt(power + config.rms_norm_eps)
    return unit.astype(x.dtype) * scale


def _rotate(config: Config, x: jax.Array, start: jax.Array | int) -> Any:
    """Turns each pair of features, half a head apart, by its token's place."""
    half = config.head_dim // 2
    speeds = np.float32(config.rope_theta ** (-np.arange(half) / half))
    angles = (start + jnp.arange(x.shape[-2]))[:, None] * speeds
    cos, sin = jnp.cos(angles).astype(x.dtype), jnp.sin(angles).astype(x.dtype)
    low, high = x[..., :half], x[..., half:]
    return jnp.concatenate([low * cos - high * sin, high * cos + low * sin], -1)


def _layer(
    config: Config,
    weights: Weights,
    x: jax.Array,
    cache: Cache | None = None,
    start: jax.Array | int = 0,
) -> tuple[jax.Array, Cache]:
    batch, length, _ = x.shape
    unit = _normalise(config, weights["input_layernorm"], x)
    query, key, value = (
        _linear(weights[f"self_attn.{name}_proj"], unit)
        .reshape(batch, length, -1, config.head_dim)
        .swapaxes(1, 2)
        for name in "qkv"
    )
    key, value = decoder.remember(
        cache, (_rotate(config, key, start), value), start
    )
    # Each head of keys serves a group of neighbouring heads of queries.
    groups = _rotate(config, query, start).reshape(
        batch, config.num_key_value_heads, -1, length, config.head_dim
    )
    scores = jnp.einsum("bhgqd,bhkd->bhgqk", groups, key)
    shares = decoder.attention(scores * config.head_dim**-0.5, start)
    attended = jnp.einsum("bhgqk,bhkd->bqhgd", shares, value)
    x += _linear(
        weights["self_attn.o_proj"], attended.reshape(batch, length, -1)
    )
    unit = _normalise(config, weights["post_attention_layernorm"], x)
    gate = jax.nn.silu(_linear(weights["mlp.gate_proj"], unit))
    hidden = gate * _linear(weights["mlp.up_proj"], unit)
    return x + _linear(weights["mlp.down_proj"], hidden), (key, value)


def _unembed(config: Config, weights: Weights, x: jax.Array) -> Any:
    head = weights.get("lm_head", weights["embed_tokens"])
    unit = _normalise(config, weights["norm"], x)
    return _linear(head, unit).astype(jnp.float32)


def logits(
    config: Config, weights: Weights, tokens: jax.Array, *, parks: bool = False
) -> Any:
    """With `parks`, the layers' saved activations go to the host."""
    layer = functools.partial(_layer, config)
    x = weights["embed_tokens"][tokens]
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
    dims = 1, config.num_key_value_heads, length, config.head_dim
    return decoder.empty_caches(config.num_hidden_layers, dims, dtype)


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
    x = weights["embed_tokens"][tokens]
    x, caches = decoder.decode_layers(layer, weights["h"], x, caches, ahead)
    return _unembed(config, weights, x[:, -1:]).argmax(-1), caches
