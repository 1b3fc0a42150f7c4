"""Writes a finished run's model in forms that need none of this package."""

import dataclasses
import functools
import hashlib
import importlib.util
from collections.abc import Callable, Collection
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import pydantic
import safetensors.numpy

import randms
from randms.train_lib import data, outputs
from randms.train_lib.errors import UsageError
from randms.train_lib.inference.trained import load_trained
from randms.train_lib.runs import checkpoints

DESCRIPTION = "model.json"
WEIGHTS = "model.safetensors"
PROGRAM = "model.jaxexport"
ONNX = "model.onnx"
PLATFORMS = ("cpu", "cuda", "rocm", "tpu")


def export(workdir: str | Path, out: str | Path, *, onnx: bool = False) -> None:
    """Fills the folder `out`, which must be new, empty or an earlier export."""
    out = Path(out)
    taken = out.is_file() or any(out.glob("[!.]*"))
    if taken and not outputs.is_ours(out / DESCRIPTION):
        raise UsageError(f"{out} exists, and is not an export. Choose a new or empty folder.")
    trained = load_trained(workdir, dtype="float32" if onnx else None)  # So that the two agree.
    classifier, preprocessing = trained.classifier, trained.classifier.preprocessing

    images = jax.ShapeDtypeStruct(
        (*jax.export.symbolic_shape("batch"), *preprocessing.shape), jnp.uint8
    )
    logits = functools.partial(classifier.logits, trained.weights)
    arrays = checkpoints.flatten(trained.weights)
    files = {ONNX: _to_onnx(logits, preprocessing.shape)} if onnx else {}
    files[PROGRAM] = bytes(
        jax.export.export(jax.jit(logits), platforms=PLATFORMS)(images).serialize()
    )
    files[WEIGHTS] = safetensors.numpy.save(arrays)
    _clear(out, files)
    description: dict[str, Any] = {
        "class_names": trained.class_names,
        "preprocessing": {**dataclasses.asdict(preprocessing), "steps": data.steps(preprocessing)},
        "program": {
            "file": PROGRAM,
            "input": "uint8, (batch, height, width, channels). The program standardises it.",
            "output": "float32 logits, (batch, classes)",
            "platforms": PLATFORMS,
        },
        "temperature": classifier.temperature,  # Each program has divided its logits by it.
        "weights": {
            "file": WEIGHTS,
            "input": "(pixels / 255 - mean) / std",
            "sha256_of_arrays": checkpoints.sha256(arrays),
        },
        # Less the starting weights' place, which may be a private path.
        "model": trained.settings.model.model_dump(mode="json", exclude={"weights"}),
        "sha256": {name: hashlib.sha256(content).hexdigest() for name, content in files.items()},
        "versions": {"randms": randms.__version__, "jax": jax.__version__},
    }
    description["sha256"][DESCRIPTION] = _own_digest(description)
    out.mkdir(parents=True, exist_ok=True)
    outputs.write_json(out / DESCRIPTION, description)  # First, since it marks the folder as ours.
    for name, content in files.items():
        outputs.write_whole(out / name, content)


def _to_onnx(logits: Callable[[jax.Array], jax.Array], shape: tuple[int, int, int]) -> bytes:
    if not importlib.util.find_spec("onnx"):
        raise UsageError("ONNX needs the extra `onnx`. In a checkout: pip install '.[onnx]'.")
    from randms.train_lib.inference.onnx import to_onnx

    return to_onnx(logits, shape)


def _clear(out: Path, wanted: Collection[str]) -> None:
    """Removes an earlier export's files, so that none outlives its model. Refuses any of theirs."""
    about = outputs.read_json(out / DESCRIPTION) if (out / DESCRIPTION).exists() else {}
    digests = about.get("sha256", dict.fromkeys([WEIGHTS, PROGRAM]))  # None was kept at first.

    if digests.get(DESCRIPTION) not in (None, about and _own_digest(about)):
        raise UsageError(f"{out / DESCRIPTION} has been edited. Choose another folder.")

    def is_ours(name: str) -> bool:
        digest = hashlib.sha256((out / name).read_bytes()).hexdigest()
        return name in digests and digests[name] in (None, digest)

    present = {name: is_ours(name) for name in (WEIGHTS, PROGRAM, ONNX) if (out / name).exists()}
    if theirs := [name for name in wanted if not present.get(name, True)]:
        raise UsageError(f"{out / theirs[0]} is not as randms wrote it. Choose another folder.")
    for name in filter(present.get, present):
        (out / name).unlink()


def _own_digest(description: dict[str, Any]) -> str:
    return hashlib.sha256(outputs.json_bytes(description | {"sha256": None})).hexdigest()


def describe(folder: Path) -> tuple[dict[str, Any], list[str], data.Preprocessing] | None:
    """The network's settings, the classes and the preprocessing, if `folder` is an export."""
    if not outputs.is_ours(folder / DESCRIPTION):
        return None
    about = outputs.read_json(folder / DESCRIPTION)
    preprocessing = pydantic.TypeAdapter(data.Preprocessing).validate_python(about["preprocessing"])
    return about["model"], about["class_names"], preprocessing


def read_weights(folder: Path) -> checkpoints.Arrays:
    try:
        return safetensors.numpy.load_file(folder / WEIGHTS)
    except (OSError, safetensors.SafetensorError) as error:
        raise UsageError(f"Cannot read {folder / WEIGHTS}: {error}") from error
