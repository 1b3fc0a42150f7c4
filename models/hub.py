"""Reads pretrained weights from a local path or the Hugging Face hub."""

from pathlib import Path

import numpy as np
import safetensors.numpy

FILE = "model.safetensors"


def load_safetensors(source: str) -> dict[str, np.ndarray]:
    """The arrays of a safetensors file, of a folder with one, or of a repository on the hub."""
    path = Path(source).expanduser()
    if not path.exists():
        import huggingface_hub  # Slow to import.

        try:
            path = Path(huggingface_hub.hf_hub_download(source, FILE))
        except Exception as error:  # The hub's own errors, and those of its HTTP client.
            raise ValueError(
                f"{source} is not a local path, and the Hugging Face hub did not give its {FILE} "
                f"({type(error).__name__}). Without a network, fetch that file elsewhere and set "
                "model.weights to its folder"
            ) from error
    path = path / FILE if path.is_dir() else path
    try:
        return safetensors.numpy.load_file(path)
    except (OSError, safetensors.SafetensorError) as error:
        raise ValueError(f"cannot read {path} as safetensors: {error}") from error
