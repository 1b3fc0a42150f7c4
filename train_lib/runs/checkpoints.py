"""Orbax checkpoints that are verified when read and tied to no devices.

`checkpoints/STEP/` is an Orbax checkpoint of a flat mapping from dotted paths to arrays. Its
`record.json` holds the format version, the run's progress, and a digest of it all. It has
no frozen weights. Format 3 kept those in `checkpoints/fixed.safetensors`, which is still read.
"""

import functools
import hashlib
import json
import logging
import re
import shutil
import tempfile
from pathlib import Path
from typing import Any, NamedTuple

import jax
import numpy as np
import safetensors.numpy

from randms.train_lib import outputs, parallel
from randms.train_lib.errors import RandmsError
from randms.train_lib.runs.formats import FORMAT_VERSION, check_version
from randms.train_lib.runs.weight_files import Arrays, Damaged

logger = logging.getLogger(__name__)

RECORD = "record.json"
KEEP = 2  # So that there is one to fall back on.


class Checkpoint(NamedTuple):
    arrays: Arrays
    progress: dict[str, Any]


def flatten(tree: Any) -> Arrays:
    """`tree` on the host, by path."""
    return {
        _name(path): np.asarray(leaf, order="C") for path, leaf in jax.tree.leaves_with_path(tree)
    }


def unflatten(arrays: Arrays, like: Any) -> Any:
    """The tree of the structure and shapes of `like`, filled from `arrays`."""

    def find(path: Any, leaf: Any) -> np.ndarray:
        array = arrays.get(_name(path))
        if array is None or array.shape != leaf.shape:
            raise RandmsError(
                f"The checkpoint has no {_name(path)} of shape {leaf.shape}. "
                "Has the code of the model or the method changed since it was saved?"
            )
        return array

    return jax.tree.map_with_path(find, like)


def averaged(arrays: Arrays) -> Arrays:
    """The model in a checkpoint of format 1, 2 or 3, by its Flax paths."""
    prefixes = "weights.fixed.", "average."
    return {path.partition(".")[2]: x for path, x in arrays.items() if path.startswith(prefixes)}


class Checkpoints:
    """A run's checkpoints. Every host makes the same calls."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder.absolute()
        self._fixed = self.folder / "fixed.safetensors"

    def steps(self) -> list[int]:
        """Oldest first. A checkpoint gets its name only once it is whole."""
        return sorted(int(path.name) for path in self.folder.glob("*") if path.name.isdecimal())

    def save(self, step: int, checkpoint: Checkpoint) -> None:
        draft = self.folder / f"{step}.draft"

        def commit() -> None:
            record = {"format_version": FORMAT_VERSION, "progress": checkpoint.progress}
            record["sha256"] = _seal(draft, checkpoint.progress)
            outputs.write_json(draft / RECORD, record)
            draft.rename(self.folder / str(step))
            self._tidy()

        try:
            with _checkpointer() as checkpointer:
                checkpointer.save(draft, checkpoint.arrays)
            parallel.on_first_host(commit)
        except (OSError, ValueError) as error:  # TensorStore reports a full disk as a ValueError.
            self._tidy()
            cause = re.sub(
                r".*: (.*?) \[.*", r"\1", str(error), flags=re.DOTALL
            )  # Its last clause.
            last = f"that of step {self.steps()[-1]}" if self.steps() else "the start"
            raise RandmsError(
                f"Cannot save the checkpoint of step {step} in {self.folder}: {cause}. "
                f"Once that is mended, the same command goes on from {last}."
            ) from error

    def load(self, step: int) -> Checkpoint:
        path = self.folder / str(step)
        try:
            record = json.loads((path / RECORD).read_bytes())
            check_version(record["format_version"], path)
            sound = record["sha256"] == _seal(path, record["progress"])
            if fixed := "fixed_sha256" in record and self._fixed.read_bytes():
                sound &= record["fixed_sha256"] == hashlib.sha256(fixed).hexdigest()
            else:
                sound &= "fixed_sha256" not in record
        except (FileNotFoundError, ValueError, LookupError):
            sound = False
        if not sound:
            raise Damaged(f"The checkpoint {path} is damaged: its files are not as saved.")
        with _checkpointer() as checkpointer:
            arrays = checkpointer.restore(path) | (safetensors.numpy.load(fixed) if fixed else {})
        return Checkpoint({k: np.asarray(v) for k, v in arrays.items()}, record["progress"])

    def latest(self) -> Checkpoint | None:
        """The newest checkpoint that is sound. Any newer one is renamed, and not deleted."""
        parallel.on_first_host(self._tidy)
        for step in reversed(self.steps()):
            try:
                return self.load(step)
            except Damaged as error:
                logger.warning("%s Going on from the last good state before it.", error)
                parallel.on_first_host(functools.partial(self._set_aside, step))
        return None

    def _tidy(self) -> None:
        """Removes unfinished checkpoints, and all but the newest few."""
        old = (self.folder / str(step) for step in self.steps()[:-KEEP])
        for path in [*self.folder.glob("*.draft*"), *old]:
            shutil.rmtree(path, ignore_errors=True)

    def _set_aside(self, step: int) -> None:
        (self.folder / str(step)).rename(
            tempfile.mkdtemp(prefix=f"{step}.damaged.", dir=self.folder)
        )


def _checkpointer() -> Any:
    import orbax.checkpoint as ocp  # Slow to import.

    return ocp.Checkpointer(ocp.PyTreeCheckpointHandler())


def _name(path: Any) -> str:
    return jax.tree_util.keystr(path, simple=True, separator=".")


def _seal(folder: Path, progress: dict[str, Any]) -> str:
    """A digest of `progress` and of Orbax's files, not all of which have checksums."""
    sha = hashlib.sha256(json.dumps(progress, sort_keys=True).encode())
    for path in sorted(folder.rglob("[!.]*")):
        if path.is_file() and path != folder / RECORD:
            with path.open("rb") as file:
                sha.update(hashlib.file_digest(file, "sha256").digest())
    return sha.hexdigest()
