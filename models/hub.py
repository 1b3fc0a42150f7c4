"""Reads pretrained weights from a local path or the Hugging Face hub.

A source is a repository on the hub, a folder, or a safetensors file with its configs beside it.
"""

import contextlib
import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import safetensors

FILE = "model.safetensors"


def load_safetensors(source: str) -> dict[str, np.ndarray]:
    with _opened(source) as file:
        names = file.keys()
        return {name: file.get_tensor(name) for name in names}


def load_shapes(source: str) -> dict[str, tuple[int, ...]]:
    """The arrays' shapes, from the file's header."""
    with _opened(source) as file:
        names = file.keys()
        return {name: tuple(file.get_slice(name).get_shape()) for name in names}


def load_json(source: str, name: str) -> dict[str, Any]:
    path = _local(source, name) or _download(source, name)
    try:
        return dict(json.loads(path.read_bytes()))
    except (OSError, TypeError, ValueError) as error:
        raise ValueError(f"cannot read {path}, which describes the weights: {error}") from error


def lacks(source: str, name: str) -> bool:
    """Whether the source is local, and has no such file."""
    return (path := _local(source, name)) is not None and not path.exists()


@contextlib.contextmanager
def _opened(source: str) -> Iterator[Any]:
    path = _local(source, FILE) or _download(source, FILE)
    try:
        with safetensors.safe_open(path, "numpy") as file:
            yield file
    except (OSError, safetensors.SafetensorError) as error:
        raise ValueError(f"cannot read {path} as safetensors: {error}") from error


def _local(source: str, name: str) -> Path | None:
    path = Path(source).expanduser()
    if path.is_file():
        return path if name == FILE else path.with_name(name)
    return path / name if path.exists() else None


def _download(repository: str, name: str) -> Path:
    import huggingface_hub  # Slow to import.

    try:
        return Path(huggingface_hub.hf_hub_download(repository, name))
    except Exception as error:  # The hub's own errors, and those of its HTTP client.
        raise ValueError(
            f"{repository} is not a local path, and the Hugging Face hub did not give its {name} "
            f"({type(error).__name__}). Without a network, fetch that file elsewhere and set "
            "model.weights to its folder"
        ) from error
