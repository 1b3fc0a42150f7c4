"""Writes a finished run's model in forms that need none of this package."""

import dataclasses
import hashlib
import importlib.util
from collections.abc import Callable
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import pydantic
import safetensors.numpy

import randms
from randms.train_lib import data, outputs
from randms.train_lib.errors import UsageError
from randms.train_lib.inference.model import load_model
from randms.train_lib.runs import weight_files
from randms.train_lib.runs.folder import Run

DESCRIPTION = "model.json"
WEIGHTS = "model.safetensors"
PROGRAM = "model.jaxexport"
ONNX = "model.onnx"
PLATFORMS = ("cpu", "cuda", "rocm", "tpu")


def export(workdir: str | Path, out: str | Path, *, onnx: bool = False) -> list[str]:
    """Fills the folder `out`, which must be new, empty or an earlier export. Names the files."""
    out = Path(out)
    taken = out.is_file() or any(out.glob("[!.]*"))
    if taken and not outputs.is_ours(out / DESCRIPTION):
        raise UsageError(f"{out} exists, and is not an export. Choose a new or empty folder.")
    network = Run(Path(workdir)).settings.model.model_dump(mode="json", exclude={"weights"})
    network["dtype"] = "float32" if onnx else network["dtype"]  # So that the two programs agree.
    model = load_model(workdir, dtype=network["dtype"])
    preprocessing, arrays = model.preprocessing, model.arrays()

    images = jax.ShapeDtypeStruct(
        (*jax.export.symbolic_shape("batch"), *preprocessing.shape), jnp.uint8
    )
    program = jax.export.export(jax.jit(model.__call__), platforms=PLATFORMS)(images)
    files = {WEIGHTS: safetensors.numpy.save(arrays), PROGRAM: bytes(program.serialize())}
    if onnx:
        files[ONNX] = _to_onnx(model, preprocessing.shape)
    description: dict[str, Any] = {
        "class_names": model.class_names,
        "preprocessing": {**dataclasses.asdict(preprocessing), "steps": data.steps(preprocessing)},
        "program": {
            "file": PROGRAM,
            "input": "uint8, (batch, height, width, channels). The program standardises it.",
            "output": "float32 logits, (batch, classes)",
            "platforms": PLATFORMS,
        },
        "temperature": model.temperature,  # Each program has divided its logits by it.
        "weights": {
            "file": WEIGHTS,
            "input": "(pixels / 255 - mean) / std",
            "sha256_of_arrays": weight_files.sha256(arrays),
        },
        "model": network,  # Less the initial weights' place, which may be a private path.
        "versions": {"randms": randms.__version__, "jax": jax.__version__},
    }
    files = {DESCRIPTION: outputs.json_bytes(description), **files}  # It marks the folder as ours.

    free = [name for name in (*files, ONNX) if outputs.is_free(out / name, _is_of_earlier_release)]
    if theirs := [name for name in files if name not in free]:
        raise UsageError(f"{out / theirs[0]} is not as randms wrote it. Choose another folder.")
    out.mkdir(parents=True, exist_ok=True)
    for name in set(free) - {DESCRIPTION}:  # So that none outlives its model.
        (out / name).unlink(missing_ok=True)
    for name, content in files.items():
        outputs.write_listed(out / name, content)
    return [*files]


def _to_onnx(logits: Callable[[jax.Array], jax.Array], shape: tuple[int, int, int]) -> bytes:
    if not importlib.util.find_spec("onnx"):
        raise UsageError("ONNX needs the extra `onnx`. In a checkout: pip install '.[onnx]'.")
    from randms.train_lib.inference.onnx import to_onnx

    return to_onnx(logits, shape)


def _is_of_earlier_release(path: Path) -> bool:
    """Up to 0.3.0, an export had no ledger. That release listed digests in its description."""
    about = outputs.read_json(described := path.with_name(DESCRIPTION))
    if "sha256" not in about:
        return path.name != ONNX and outputs.is_unlisted(described)
    if (content := path.read_bytes()) == described.read_bytes():
        content = outputs.json_bytes(about | {"sha256": None})
    return hashlib.sha256(content).hexdigest() in about["sha256"].values()


def describe(folder: Path) -> tuple[dict[str, Any], list[str], data.Preprocessing] | None:
    """The network's settings, the classes and the preprocessing, if `folder` is an export."""
    if not outputs.is_ours(folder / DESCRIPTION):
        return None
    about = outputs.read_json(folder / DESCRIPTION)
    preprocessing = pydantic.TypeAdapter(data.Preprocessing).validate_python(about["preprocessing"])
    return about["model"], about["class_names"], preprocessing


def read_weights(folder: Path) -> weight_files.Arrays:
    try:
        return safetensors.numpy.load_file(folder / WEIGHTS)
    except (OSError, safetensors.SafetensorError) as error:
        raise UsageError(f"Cannot read {folder / WEIGHTS}: {error}") from error
