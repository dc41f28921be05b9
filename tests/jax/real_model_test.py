"""The experiment's models on their published weights, beside `transformers`."""

import dataclasses
import functools
from pathlib import Path

import gpt2
import jax
import llama
import models
import numpy as np
import pytest
import torch
import transformers
import trial
from fitting import measuring_peak
from support import close

NAME = "distilbert/distilgpt2"
FOLDER = models.find(NAME)
CONFIG = gpt2.Config.read(FOLDER)
TOKENIZER = transformers.AutoTokenizer.from_pretrained(NAME)
TOKENS = TOKENIZER.encode(Path("README.md").read_text()[:2500])
BASE = trial.Trial(CONFIG, FOLDER, TOKENS, batch=1, length=48, steps=10)


@pytest.fixture(scope="module")
def reference():
    return transformers.GPT2LMHeadModel.from_pretrained(NAME).eval()


def test_logits(reference):
    tokens = np.int32(TOKENS[:128]).reshape(2, 64)
    expected = reference(torch.tensor(tokens)).logits.detach().numpy()
    forward = jax.jit(functools.partial(gpt2.logits, CONFIG))
    actual = forward(gpt2.load_weights(CONFIG, FOLDER), tokens)
    np.testing.assert_allclose(actual, expected, rtol=0, atol=1e-3)


def test_a_llama_style_model():
    name = "HuggingFaceTB/SmolLM2-135M"
    folder = models.find(name)
    config = models.read_config(folder)
    reference = (
        transformers.LlamaForCausalLM.from_pretrained(name).float().eval()
    )
    tokens = models.tokenise(folder, Path("README.md").read_text())[:32]
    expected = reference(torch.tensor([tokens])).logits.detach().numpy()
    forward = jax.jit(functools.partial(llama.logits, config))
    actual = forward(llama.load_weights(config, folder), np.int32([tokens]))
    np.testing.assert_allclose(actual, expected, rtol=0, atol=1e-3)
    (text,) = reference.generate(
        torch.tensor([tokens]), max_new_tokens=8, do_sample=False
    )
    generated = trial.generate(trial.Trial(config, folder, tokens, 1, 32, 8))
    assert list(generated) == text[32:].tolist()


@pytest.mark.parametrize("ahead", [None, 1])
def test_greedy_generation(reference, ahead):
    prompt = torch.tensor([TOKENS[: BASE.length]])
    (expected,) = reference.generate(prompt, max_new_tokens=30, do_sample=False)
    tokens = trial.generate(dataclasses.replace(BASE, steps=30, ahead=ahead))
    assert list(tokens) == expected[BASE.length :].tolist()


@functools.cache
def losses(strategy):
    return list(
        trial.train(dataclasses.replace(BASE, strategy=strategy, bucket_mb=16))
    )


@pytest.mark.parametrize("strategy", ["optax", "adamw", "activations"])
def test_ten_steps_of_fine_tuning(strategy):
    close(losses(strategy), losses("plain"), 1e-4)


@pytest.mark.parametrize(
    ("run", "plain", "fitted", "budget_mb"),
    [
        (trial.train, "plain", "fit", 384),
        (trial.generate, "resident", "fit_decoding", 160),
    ],
)
def test_a_llama_style_model_fits(run, plain, fitted, budget_mb):
    folder = models.find("HuggingFaceTB/SmolLM2-135M")
    tokens = models.tokenise(folder, Path("README.md").read_text())
    work = trial.Trial(
        models.read_config(folder), folder, tokens, 1, 64, 8, strategy=plain
    )
    expected = list(run(work))
    with measuring_peak() as peak:
        actual = list(
            run(dataclasses.replace(work, strategy=fitted, budget_mb=budget_mb))
        )
    np.testing.assert_allclose(actual, expected, rtol=1e-5)
    assert peak() <= 1e6 * budget_mb
