"""A tree of arrays as one safetensors file, which is verified when it is read."""

import hashlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy

from randms.train_lib import outputs
from randms.train_lib.errors import RandmsError

Arrays = dict[str, np.ndarray]  # By dotted path.


class Damaged(RandmsError):
    pass


def sha256(arrays: Mapping[str, Any]) -> str:
    sha = hashlib.sha256()
    for name, array in sorted(arrays.items()):
        sha.update(f"{name} {array.dtype} {array.shape}".encode())
        sha.update(np.ascontiguousarray(array).reshape(-1).view(np.uint8).data)
    return sha.hexdigest()


def write(path: Path, arrays: Arrays) -> None:
    path.parent.mkdir(exist_ok=True)
    # safetensors writes an array's memory as it lies, whatever its strides.
    arrays = {name: np.asarray(array, order="C") for name, array in arrays.items()}
    outputs.write_whole(path, safetensors.numpy.save(arrays, {"sha256": sha256(arrays)}))


def read(path: Path) -> Arrays:
    try:
        with safetensors.safe_open(path, "numpy") as file:
            names, about = file.keys(), file.metadata() or {}
            arrays = {name: file.get_tensor(name) for name in names}
    except safetensors.SafetensorError as error:
        raise Damaged(f"{path} is damaged: {error}.") from None
    if about.get("sha256") != sha256(arrays):
        raise Damaged(f"{path} is damaged: its arrays are not as saved.")
    return arrays
