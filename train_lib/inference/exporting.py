"""Writes a finished run's model in forms that need none of this package."""

import dataclasses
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
PLATFORMS = ("cpu", "cuda", "rocm", "tpu")


def export(workdir: str | Path, out: str | Path) -> None:
    """Fills the folder `out`, which must be new, empty or an earlier export."""
    out = Path(out)
    taken = out.is_file() or any(out.glob("[!.]*"))
    if taken and not outputs.is_ours(out / DESCRIPTION):
        raise UsageError(f"{out} exists, and is not an export. Choose a new or empty folder.")
    trained = load_trained(workdir)
    classifier, preprocessing = trained.classifier, trained.classifier.preprocessing

    images = jax.ShapeDtypeStruct(
        (*jax.export.symbolic_shape("batch"), *preprocessing.shape), jnp.uint8
    )
    logits = jax.jit(lambda images: classifier.logits(trained.weights, images))
    program = jax.export.export(logits, platforms=PLATFORMS)(images).serialize()
    arrays = checkpoints.flatten(trained.weights)
    description = {
        "class_names": trained.class_names,
        "preprocessing": {**dataclasses.asdict(preprocessing), "steps": data.steps(preprocessing)},
        "program": {
            "file": PROGRAM,
            "input": "uint8, (batch, height, width, channels). The program standardises it.",
            "output": "float32 logits, (batch, classes)",
            "platforms": PLATFORMS,
        },
        "weights": {
            "file": WEIGHTS,
            "input": "(pixels / 255 - mean) / std",
            "sha256_of_arrays": checkpoints.sha256(arrays),
        },
        # Less the starting weights' place, which may be a private path.
        "model": trained.settings.model.model_dump(mode="json", exclude={"weights"}),
        "versions": {"randms": randms.__version__, "jax": jax.__version__},
    }
    out.mkdir(parents=True, exist_ok=True)
    outputs.write_json(out / DESCRIPTION, description)  # First, since it marks the folder as ours.
    outputs.write_whole(out / WEIGHTS, safetensors.numpy.save(arrays))
    outputs.write_whole(out / PROGRAM, bytes(program))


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
