"""Random training steps, for the tests of `offload.fit`."""

import random

import jax
import jax.numpy as jnp
import numpy as np
import optax

WORDS = 200


class RandomStep:
    """A small language model with an optimiser. Every choice is a field."""

    def __init__(self, seed):
        rng = random.Random(seed)
        self.width = rng.choice([48, 64, 100])
        self.depth = rng.randint(2, 7)
        self.tokens = rng.choice([4, 24, 96])
        self.layout = rng.choice(
            ["list", "scan", "reversed", "indexed", "shared"]
        )
        self.block = rng.choice(["plain", "residual", "gated", "normed"])
        self.checkpointed = rng.random() < 0.2
        self.tied = rng.random() < 0.5
        self.frozen = rng.random() < 0.2
        self.microbatches = rng.choice([1, 1, 1, 2])
        self.dtype = rng.choice([np.float32] * 4 + [jnp.bfloat16])
        self.rule = rng.choice(
            ["adamw", "adamw", "momentum", "lamb", "adafactor"]
        )
        self.wrapper = rng.choice([None, None, "skip", "accumulate"])
        self.clipped = rng.random() < 0.6
        self.extra = rng.choice([None, None, "gradients", "old", "twice"])
        self.donated = rng.choice([(0, 1), (0, 1), (0, 1), (1,), ()])
        # Where the budget lies between the least and the plain step's peak.
        self.share = rng.choice(
            [0, rng.random() ** 2, rng.random() ** 2, rng.random()]
        )
        self.machine = rng.choice(["cpu", "h100", "gh200"])
        self.seed = seed

    def __repr__(self):
        return f"RandomStep({vars(self)})"

    def weights(self):
        data = np.random.default_rng(self.seed)

        def noise(*dims):
            return (data.standard_normal(dims) / dims[-1] ** 0.5).astype(
                self.dtype
            )

        def layer(*stack):
            square = *stack, self.width, self.width
            return {
                "a": noise(*square),
                "b": noise(*square),
                "c": noise(*square[:-1]),
            }

        weights = {"words": noise(WORDS, self.width)}
        if self.layout == "list":
            weights["layers"] = [layer() for _ in range(self.depth)]
        else:
            weights["layers"] = (
                layer() if self.layout == "shared" else layer(self.depth)
            )
        if not self.tied:
            weights["head"] = noise(WORDS, self.width)
        return weights

    def batch(self, number):
        """The second has a weight of NaN, if the optimiser can skip a step."""
        data = np.random.default_rng([self.seed, number])
        words = data.integers(
            0, WORDS, (self.microbatches, self.tokens + 1), np.int32
        )
        is_bad = self.wrapper == "skip" and number == 1
        return words, np.float32(np.nan if is_bad else 1)

    def optimizer(self):
        rate = optax.linear_schedule(0.02, 0.01, 4)
        rule = {
            # A large epsilon keeps rounding in a tiny gradient from growing.
            "adamw": lambda: optax.adamw(rate, eps=1e-2),
            "momentum": lambda: optax.sgd(rate, momentum=0.9),
            "lamb": lambda: optax.lamb(rate, eps=1e-2),
            "adafactor": lambda: optax.adafactor(
                rate, min_dim_size_to_factor=32, eps=1e-4
            ),
        }[self.rule]()
        if self.frozen:
            rule = optax.partition(
                {True: optax.set_to_zero(), False: rule},
                lambda weights: {name: name == "words" for name in weights},
            )
        if self.clipped:
            rule = optax.chain(optax.clip_by_global_norm(0.5), rule)
        if self.wrapper == "skip":
            return optax.apply_if_finite(rule, 3)
        if self.wrapper == "accumulate" and self.dtype == np.float32:
            return optax.MultiSteps(rule, 2)
        return rule

    def _layer(self, x, w):
        inner = x
        if self.block == "normed":
            inner = x * jax.lax.rsqrt(
                jnp.square(x).mean(-1, keepdims=True) + 0.1
            )
        hidden = jnp.tanh(inner @ w["a"] + w["c"])
        if self.block == "gated":
            return x + hidden * jax.nn.sigmoid(x @ w["b"])
        return hidden @ w["b"] + (0 if self.block == "plain" else x)

    def _loss(self, weights, words):
        layer = (
            jax.checkpoint(self._layer) if self.checkpointed else self._layer
        )
        x, layers = weights["words"][words[:-1]], weights["layers"]
        if self.layout in ("scan", "reversed"):
            x, _ = jax.lax.scan(
                lambda x, w: (layer(x, w), None),
                x,
                layers,
                reverse=self.layout == "reversed",
            )
        else:
            for i in range(self.depth):
                if self.layout == "indexed":
                    x = layer(x, {name: w[i] for name, w in layers.items()})
                else:
                    x = layer(
                        x, layers if self.layout == "shared" else layers[i]
                    )
        scores = (x @ weights.get("head", weights["words"]).T).astype(
            np.float32
        )
        return optax.softmax_cross_entropy_with_integer_labels(
            scores, words[1:]
        ).mean()

    def step(self, weights, state, batch):
        words, scale = batch
        of = jax.value_and_grad(lambda w, words: scale * self._loss(w, words))
        if self.microbatches == 1:
            loss, gradients = of(weights, words[0])
        else:
            (loss, gradients), _ = jax.lax.scan(
                lambda total, words: (
                    jax.tree.map(jnp.add, total, of(weights, words)),
                    None,
                ),
                (np.float32(0), jax.tree.map(jnp.zeros_like, weights)),
                words,
            )
        updates, state = self.optimizer().update(gradients, state, weights)
        new = optax.apply_updates(weights, updates)
        extra = {
            None: None,
            "gradients": gradients,
            "old": weights,
            "twice": new,
        }
        return new, state, (loss, extra[self.extra])
