"""Orbax checkpoints that are verified when read and tied to no devices.

`checkpoints/STEP/` holds `state`, a flat mapping from dotted paths to arrays, and `record`, JSON
with the format version, the run's progress, and a digest of both.
"""

import functools
import hashlib
import json
import logging
import shutil
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import jax
import numpy as np
import orbax.checkpoint as ocp

from randms.train_lib.errors import RandmsError
from randms.train_lib.training import parallel
from randms.train_lib.training.formats import FORMAT_VERSION, check_version

logger = logging.getLogger(__name__)

KEEP = 2  # So that there is one to fall back on.

Arrays = dict[str, np.ndarray]


class Checkpoint(NamedTuple):
    arrays: Arrays
    progress: dict[str, Any]


class DamagedCheckpoint(RandmsError):
    pass


def flatten(tree: Any) -> Arrays:
    """A copy of `tree` on the host, by path."""
    return {_name(path): np.array(leaf) for path, leaf in jax.tree.leaves_with_path(tree)}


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


def sha256(arrays: Mapping[str, np.ndarray], text: str = "") -> str:
    sha = hashlib.sha256(text.encode())
    for name, array in sorted(arrays.items()):
        sha.update(f"{name} {array.dtype} {array.shape}".encode())
        sha.update(array.tobytes())
    return sha.hexdigest()


class Checkpoints:
    """A run's checkpoints. Every host makes the same calls."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder.absolute()

    def steps(self) -> list[int]:
        """Oldest first. Orbax gives a checkpoint its name only once it is whole."""
        return sorted(int(path.name) for path in self.folder.glob("*") if path.name.isdecimal())

    def save(self, step: int, checkpoint: Checkpoint) -> None:
        record = {
            "format_version": FORMAT_VERSION,
            "progress": checkpoint.progress,
            "sha256": _seal(checkpoint),
        }
        items = ocp.args.Composite(
            state=ocp.args.PyTreeSave(checkpoint.arrays), record=ocp.args.JsonSave(record)
        )
        try:
            with _checkpointer() as checkpointer:
                checkpointer.save(self.folder / str(step), args=items)
        except (OSError, ValueError) as error:  # TensorStore reports a full disk as a ValueError.
            self._tidy()
            last = f"that of step {self.steps()[-1]}" if self.steps() else "the start"
            raise RandmsError(
                f"Cannot save the checkpoint of step {step} in {self.folder}: {_cause(error)}. "
                f"Once that is mended, the same command goes on from {last}."
            ) from error
        parallel.on_first_host(self._tidy)

    def load(self, step: int) -> Checkpoint:
        path = self.folder / str(step)
        items = ocp.args.Composite(state=ocp.args.PyTreeRestore(), record=ocp.args.JsonRestore())
        try:
            with _checkpointer() as checkpointer:
                restored = checkpointer.restore(path, args=items)
            version, seal = restored.record["format_version"], restored.record["sha256"]
            arrays = {name: np.asarray(array) for name, array in restored.state.items()}
            checkpoint = Checkpoint(arrays, restored.record["progress"])
        except MemoryError:
            raise
        except Exception as error:  # Each layer of Orbax has its own way to fail on bad bytes.
            raise DamagedCheckpoint(
                f"The checkpoint {path} is damaged: {_cause(error)}."
            ) from error
        check_version(version, path)
        if seal != _seal(checkpoint):
            raise DamagedCheckpoint(f"The checkpoint {path} is damaged: its digest does not match.")
        return checkpoint

    def latest(self) -> Checkpoint | None:
        """The newest checkpoint that is sound. Any newer one is renamed, and not deleted."""
        parallel.on_first_host(self._tidy)
        for step in reversed(self.steps()):
            try:
                return self.load(step)
            except DamagedCheckpoint as error:
                logger.warning("%s Going on from the last good state before it.", error)
                parallel.on_first_host(functools.partial(self._set_aside, step))
        return None

    def _tidy(self) -> None:
        """Removes unfinished checkpoints, and all but the newest few."""
        old = (self.folder / str(step) for step in self.steps()[:-KEEP])
        for path in [*self.folder.glob("*.orbax-checkpoint-tmp*"), *old]:
            shutil.rmtree(path, ignore_errors=True)

    def _set_aside(self, step: int) -> None:
        (self.folder / str(step)).rename(
            tempfile.mkdtemp(prefix=f"{step}.damaged.", dir=self.folder)
        )


def _checkpointer() -> ocp.Checkpointer:
    return ocp.Checkpointer(ocp.CompositeCheckpointHandler())


def _name(path: Any) -> str:
    return jax.tree_util.keystr(path, simple=True, separator=".")


def _seal(checkpoint: Checkpoint) -> str:
    return sha256(checkpoint.arrays, json.dumps(checkpoint.progress, sort_keys=True))


def _cause(error: Exception) -> str:
    """The message, less the source locations that TensorStore appends in brackets."""
    return str(error).partition(" [source locations")[0].strip().rstrip(".") or type(error).__name__
