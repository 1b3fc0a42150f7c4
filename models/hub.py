"""Reads pretrained weights from a local path or the Hugging Face hub.

A source is a folder, a safetensors file with its configs beside it, or a repository on the hub,
as `owner/name` or `owner/name@revision`.
"""

import contextlib
import hashlib
import json
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import safetensors

FILE = "model.safetensors"

# The commits that these names stand for, wherever their `main` branches move.
PINNED = {
    "facebook/dinov2-small": "ed25f3a31f01632728cabb09d1542f84ab7b0056",
    "facebook/dinov2-base": "f9e44c814b77203eaa57a6bdbbd535f21ede1415",
    "google/siglip2-base-patch16-224": "75de2d55ec2d0b4efc50b3e9ad70dba96a7b2fa2",
    "timm/resnet18.a1_in1k": "491b427b45c94c7fb0e78b5474cc919aff584bbf",
    "timm/resnet50.a1_in1k": "767268603ca0cb0bfe326fa87277f19c419566ef",
}
LICENCE = "Apache-2.0"  # Of each of those.


def revision(source: str) -> str:
    """The commit of a repository's weights, or the SHA-256 of a local file of them."""
    path = path_of(source, FILE)
    if not _is_local(source):
        return path.parent.name  # The hub's cache keeps a file in snapshots/COMMIT/.
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def at_revision(source: str, wanted: str) -> str:
    """The source that gives exactly the weights whose `revision` was `wanted`."""
    if not _is_local(source):
        return f"{source.partition('@')[0]}@{wanted}"
    if revision(source) != wanted:
        raise ValueError(f"{source} has changed since its card was read")
    return source


def load_safetensors(source: str, wanted: Callable[[str], object] = bool) -> dict[str, np.ndarray]:
    with _opened(source) as file:
        return {name: file.get_tensor(name) for name in filter(wanted, file.keys())}


def load_rows(source: str, name: str, rows: Iterable[int]) -> np.ndarray:
    """Of one array, of which no more is read."""
    with _opened(source) as file:
        return np.concatenate([file.get_slice(name)[row : row + 1] for row in rows])


def load_shapes(source: str) -> dict[str, tuple[int, ...]]:
    """The arrays' shapes, from the file's header."""
    with _opened(source) as file:
        names = file.keys()
        return {name: tuple(file.get_slice(name).get_shape()) for name in names}


def load_json(source: str, name: str) -> dict[str, Any]:
    path = path_of(source, name)
    try:
        return dict(json.loads(path.read_bytes()))
    except (OSError, TypeError, ValueError) as error:
        raise ValueError(f"cannot read {path}, which describes the weights: {error}") from error


def has(source: str, name: str) -> bool:
    return _find(source, name) is not None


@contextlib.contextmanager
def _opened(source: str) -> Iterator[Any]:
    path = path_of(source, FILE)
    try:
        with safetensors.safe_open(path, "numpy") as file:
            yield file
    except (OSError, safetensors.SafetensorError) as error:
        raise ValueError(f"cannot read {path} as safetensors: {error}") from error


def _is_local(source: str) -> bool:
    return Path(source).expanduser().exists()


def path_of(source: str, name: str) -> Path:
    if path := _find(source, name):
        return path
    advice = ". Weights in a .bin or .pt file must first be saved as safetensors"
    raise ValueError(f"cannot read {source}: it has no {name}{advice if name == FILE else ''}")


def _find(source: str, name: str) -> Path | None:
    if not _is_local(source):
        return _download(source, name)
    path = Path(source).expanduser()
    if path.is_file() and name == FILE:
        return path
    path = (path if path.is_dir() else path.parent) / name
    return path if path.is_file() else None


def _download(source: str, name: str) -> Path | None:
    """Asks the network only for what the cache lacks, or for a branch that the source names."""
    import huggingface_hub as hub  # Slow to import.
    from huggingface_hub import errors

    repository, _, named = source.partition("@")
    wanted = named or PINNED.get(repository)
    try:
        is_branch = named and len(named) != 40
        cached = not is_branch and hub.try_to_load_from_cache(repository, name, revision=wanted)
        if cached:  # A path, or the hub's note that there is no such file.
            return Path(cached) if isinstance(cached, str) else None
        return Path(hub.hf_hub_download(repository, name, revision=wanted))
    except errors.RemoteEntryNotFoundError:
        return None
    except errors.GatedRepoError:
        problem = "is gated. Accept its terms on the hub, and log in with `hf auth login`"
    except errors.RevisionNotFoundError:
        problem = f"has no revision {wanted} on the Hugging Face hub"
    except (errors.RepositoryNotFoundError, errors.HFValidationError):
        problem = (
            "is neither a local path nor a repository on the Hugging Face hub. Check its "
            "spelling, and if it is private, log in with `hf auth login`"
        )
    except Exception as error:  # The hub's other errors, and those of its HTTP client.
        problem = (
            f"is not a local path, and the Hugging Face hub could not be reached for its {name} "
            f"({type(error).__name__}). Without a network, fetch that file elsewhere and set "
            "model.weights to its folder"
        )
    raise ValueError(f"{repository} {problem}")
