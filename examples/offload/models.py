"""Finds a model's files, and the code for its architecture."""

import json
from pathlib import Path
from typing import Any

import gpt2
import llama

Config = gpt2.Config | llama.Config

# The sizes that are known without a download.
BUILT_IN: dict[str, Config] = {
    "distilbert/distilgpt2": gpt2.Config(),
    "HuggingFaceTB/SmolLM2-135M": llama.Config(),
}

_FILES = ["config.json", "model*.safetensors", "tokenizer.json"]


def code_for(config: Config) -> Any:
    """The module with the model's functions."""
    return llama if isinstance(config, llama.Config) else gpt2


def find(name: str) -> Path:
    """A folder, or the folder of a download from Hugging Face."""
    folder = Path(name)
    if not folder.is_dir():
        from huggingface_hub import snapshot_download

        folder = Path(snapshot_download(name, allow_patterns=_FILES))
    for pattern in _FILES:
        if not any(folder.glob(pattern)):
            raise ValueError(f"{name} has no {pattern.replace('*', '')}")
    return folder


def read_config(folder: Path) -> Config:
    """Refuses a model of any other architecture."""
    fields = json.loads((folder / "config.json").read_text())
    kind = fields.get("model_type", "gpt2")
    if kind not in ("gpt2", "llama"):
        raise ValueError(f"its model_type is {kind}, not gpt2 or llama")
    return (llama.Config if kind == "llama" else gpt2.Config).read(folder)


def sizes_of(name: str) -> Config:
    """A folder's configuration or a built-in one, with no download."""
    if Path(name).is_dir():
        return read_config(Path(name))
    if name not in BUILT_IN:
        raise ValueError(
            f"{name} is not a folder, nor one of {' and '.join(BUILT_IN)}"
        )
    return BUILT_IN[name]


def tokenise(folder: Path, text: str) -> list[int]:
    """With the model's own tokeniser."""
    from tokenizers import Tokenizer

    tokeniser = Tokenizer.from_file(str(folder / "tokenizer.json"))
    if hasattr(tokeniser, "compile"):  # It must be, from version 1 on.
        tokeniser = tokeniser.compile()
    return list(tokeniser.encode(text).ids)
