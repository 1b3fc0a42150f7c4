"""Writes a finished run's model in forms that need none of this package."""

import contextlib
import dataclasses
import importlib.util
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import pydantic
import safetensors.numpy

import randms
from randms.models import hub
from randms.train_lib import data, outputs
from randms.train_lib.errors import UsageError
from randms.train_lib.features.decisions import Decision
from randms.train_lib.inference.model import Model, load_model
from randms.train_lib.inference.promises import Promise
from randms.train_lib.runs import weight_files
from randms.train_lib.runs.folder import Run

DESCRIPTION = "model.json"
WEIGHTS = "model.safetensors"
PROGRAM = "model.jaxexport"
ONNX = "model.onnx"
TRAINED_ON = "trained_on.safetensors"
PLATFORMS = ("cpu", "cuda", "rocm", "tpu")
_ANONYMOUS = ("digests", "signatures", "labels")  # Of an identity: no names, and no pictures.


def export(
    workdir: str | Path,
    out: str | Path,
    *,
    onnx: bool = False,
    int8: bool = False,
    catch: tuple[str, float] | None = None,
    max_error: float | None = None,
) -> list[str]:
    """Fills the folder `out`, which must be new, empty or an earlier export. Names the files.

    `int8` quantises the ONNX model. `catch` and `max_error` are as for `Predictor`.
    """
    run, out = Run(Path(workdir)), Path(out)
    taken = out.is_file() or any(out.glob("[!.]*"))
    if taken and not outputs.is_ours(out / DESCRIPTION):
        raise UsageError(f"{out} exists, and is not an export. Choose a new or empty folder.")
    if int8 and not onnx:
        raise UsageError("--int8 is for --format=onnx.")
    decision = Promise(catch, max_error).decision(run) or Decision()
    network = run.settings.model.model_dump(mode="json", exclude={"weights"})
    network["partner"] = network["partner"] and Path(network["partner"]).name
    network["dtype"] = "float32" if onnx else network["dtype"]  # So that the two programs agree.
    model = load_model(workdir, dtype=network["dtype"])
    preprocessing, arrays = model.preprocessing, model.arrays()

    images = jax.ShapeDtypeStruct(
        (*jax.export.symbolic_shape("batch"), *preprocessing.shape), jnp.uint8
    )
    program = jax.export.export(jax.jit(model.__call__), platforms=PLATFORMS)(images)
    files = {WEIGHTS: safetensors.numpy.save(arrays), PROGRAM: bytes(program.serialize())}
    with contextlib.suppress(UsageError):  # A run of format 1 or 2 whose images are gone.
        identity = run.trained_on()
        files[TRAINED_ON] = safetensors.numpy.save({name: identity[name] for name in _ANONYMOUS})
    for_use = {
        "class_names": model.class_names,
        "preprocessing": {**dataclasses.asdict(preprocessing), "steps": data.steps(preprocessing)},
        "thresholds": decision._asdict(),
        "origins": _origins(run),
    }
    if onnx:
        files[ONNX] = _to_onnx(run, model, for_use, int8=int8)
    description: dict[str, Any] = {
        **for_use,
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

    free = [name for name in {*files, ONNX, TRAINED_ON} if outputs.is_free(out / name)]
    if theirs := [name for name in files if name not in free]:
        raise UsageError(f"{out / theirs[0]} is not as randms wrote it. Choose another folder.")
    out.mkdir(parents=True, exist_ok=True)
    for name in set(free) - {DESCRIPTION}:  # So that none outlives its model.
        (out / name).unlink(missing_ok=True)
    for name, content in files.items():
        outputs.write_listed(out / name, content)
    return [*files]


def _to_onnx(run: Run, model: Model, about: dict[str, Any], *, int8: bool) -> bytes:
    if not all(map(importlib.util.find_spec, ["onnx", "onnxruntime"])):
        raise UsageError("ONNX needs the extra `onnx`. In a checkout: pip install '.[onnx]'.")
    from randms.train_lib.inference.onnx.standalone import standalone

    return standalone(run, model, about, int8=int8)


def _origins(run: Run) -> list[dict[str, str]]:
    """The pretrained weights that the model owes something to. A private path is left out."""
    network, known = run.settings.model, {commit: name for name, commit in hub.PINNED.items()}
    given = [(network.options.get("weights"), network.options.get("card"))]
    origins = []
    for weights, card in [*given, (network.partner, network.partner_card)]:
        revision = (card or {}).get("revision") or hub.PINNED.get(str(weights), "")
        if revision in known:
            origins.append({"name": known[revision], "revision": revision, "licence": hub.LICENCE})
        elif weights:
            name = weights if len(revision) == 40 else Path(weights).name  # A commit is the hub's.
            origins.append({"name": name, "revision": revision, "licence": "that of its source"})
    return origins


def describe(folder: Path) -> tuple[dict[str, Any], list[str], data.Preprocessing] | None:
    """The network's settings, the classes and the preprocessing, if `folder` is an export."""
    if not outputs.is_ours(folder / DESCRIPTION):
        return None
    about = outputs.read_json(folder / DESCRIPTION)
    preprocessing = pydantic.TypeAdapter(data.Preprocessing).validate_python(about["preprocessing"])
    return about["model"], about["class_names"], preprocessing


def read_identity(folder: Path) -> data.Identity:
    """The images that it was trained on. Empty if it does not say."""
    if not (folder / TRAINED_ON).exists():
        return {}
    stored = read_weights(folder, TRAINED_ON)
    return stored | dict.fromkeys(
        ["names", "files", "group_names"], np.full(len(stored["labels"]), "")
    )


def read_weights(folder: Path, name: str = WEIGHTS) -> weight_files.Arrays:
    try:
        return safetensors.numpy.load_file(folder / name)
    except (OSError, safetensors.SafetensorError) as error:
        raise UsageError(f"Cannot read {folder / name}: {error}") from error
