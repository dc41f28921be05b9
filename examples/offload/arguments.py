"""The experiment's command line."""

import argparse
from collections.abc import Callable
from pathlib import Path

import strategies
from trial import WARM_UP


def _at_least(
    least: float, kind: Callable[[str], float]
) -> Callable[[str], float]:
    def number(text: str) -> float:
        if not least <= kind(text) < 1e9:
            raise argparse.ArgumentTypeError(
                f"{text} is not from {least} to 1e9"
            )
        return kind(text)

    return number


def make_parser(description: str | None) -> argparse.ArgumentParser:
    """It checks each option on its own."""
    parser = argparse.ArgumentParser(
        description=description,
        formatter_class=argparse.ArgumentDefaultsHelpFormatter,
    )
    add = parser.add_argument
    names = [*strategies.TRAINING, *strategies.GENERATION]
    count = _at_least(1, int)
    add(
        "text",
        type=Path,
        nargs="?",
        help="a UTF-8 file to train on and continue",
    )
    add(
        "--model",
        default="distilbert/distilgpt2",
        help="a GPT-2 or a Llama-style model: a Hugging Face name, or a folder",
    )
    add(
        "--random-weights",
        action="store_true",
        help="download nothing, and take bytes as tokens. The sizes are those "
        "of a folder's config.json, of distilgpt2 or of SmolLM2-135M",
    )
    add(
        "--out",
        type=Path,
        default="offload-results",
        help="the folder to write",
    )
    add(
        "--strategies",
        nargs="+",
        choices=names,
        default=names,
        metavar="NAME",
        help="which to run",
    )
    add(
        "--bucket-mb",
        nargs="+",
        type=_at_least(1e-6, float),
        default=[16],
        help="sizes of gradient buckets",
    )
    add(
        "--ahead",
        nargs="+",
        type=_at_least(0, int),
        default=[1],
        help="layers to prefetch",
    )
    add(
        "--budget-mb",
        nargs="+",
        type=_at_least(1e-6, float),
        help="budgets for fit. Without any, it gets the peak of each other "
        "strategy, and two budgets below those",
    )
    add(
        "--machine",
        help="the profile that fit plans with, as `sluice predict` takes it. "
        "Without one, this machine is measured first",
    )
    add(
        "--predict-for", default="h100", help="the profile to predict times for"
    )
    add("--batch", type=count, default=2, help="sequences in a step")
    add(
        "--length",
        type=count,
        default=128,
        help="tokens in a sequence, or in the prompt",
    )
    add(
        "--steps",
        type=_at_least(WARM_UP + 1, int),
        default=5,
        help="of training; generation takes four times as many",
    )
    add(
        "--dtype",
        choices=["float32", "bfloat16"],
        default="float32",
        help="of the device's weights",
    )
    add("--limit", help="of device memory, such as 1.2GB")
    add(
        "--xla",
        choices=["cuda", "cpu"],
        help="also run what it can on this backend of XLA's",
    )
    return parser
