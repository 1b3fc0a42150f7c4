"""`model.onnx`: a run's model with all that its use needs, checked against the run."""

import json
import logging
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import jax
import numpy as np
import onnx
import onnxruntime
from jax import Array

from randms.train_lib.errors import RandmsError, UsageError
from randms.train_lib.inference.model import Model
from randms.train_lib.inference.onnx.tracing import to_onnx
from randms.train_lib.inference.predictor import distribution
from randms.train_lib.runs.folder import Run
from randms.train_lib.scores import softmax

logger = logging.getLogger(__name__)

CHECKED = 32  # Images.
TOLERANCE = 0.01  # Of a probability, in float32.


def standalone(run: Run, model: Model, about: Mapping[str, Any], *, int8: bool) -> bytes:
    """Each entry of `about` becomes one of its metadata, as JSON."""
    known = distribution(run, model)

    def answer(images: Array) -> tuple[Array, ...]:
        logits, pooled, _, texture = model.traced(images)
        familiar = [known.novelty(pooled, texture) <= 1] if known else []
        return logits, jax.nn.softmax(logits), *familiar

    names = ("logits", "probabilities", "familiar") if known else ("logits", "probabilities")
    proto = to_onnx(answer, model.preprocessing.shape, names)
    proto = _quantised(proto, model) if int8 else proto
    onnx.helper.set_model_props(proto, {name: json.dumps(value) for name, value in about.items()})
    _check(content := proto.SerializeToString(), run, model, exact=not int8)
    return content


def _quantised(proto: onnx.ModelProto, model: Model) -> onnx.ModelProto:
    """The networks' dense layers, but for the heads, which are small and sensitive."""
    from onnxruntime import quantization  # Slow to import.

    kernels = {x.shape for name, x in model.arrays().items() if "block" in name and x.ndim == 2}
    dense = {x.name for x in proto.graph.initializer if tuple(x.dims) in kernels}
    products = [x.name for x in proto.graph.node if x.op_type == "MatMul" and x.input[1] in dense]
    if not products:
        raise UsageError("--int8 is for transformers, whose dense layers it quantises.")
    with tempfile.TemporaryDirectory() as scratch:
        # Seven bits, since a processor without VNNI would overflow with eight.
        options = {"per_channel": True, "reduce_range": True, "nodes_to_quantize": products}
        logging.disable(logging.WARNING)  # It advises a step that this graph does not need.
        try:
            quantization.quantize_dynamic(proto, file := Path(scratch, "model.onnx"), **options)
        finally:
            logging.disable(logging.NOTSET)
        return onnx.load(file)


def _check(content: bytes, run: Run, model: Model, *, exact: bool) -> None:
    try:
        dataset = run.dataset()
        images, kind = dataset.held_out(dataset.scored_on).evenly(CHECKED).images(), "of its images"
    except UsageError:
        shape, kind = (4, *model.preprocessing.shape), "images of noise, since its own are gone"
        images = np.random.RandomState(0).randint(256, size=shape, dtype=np.uint8)
    session = onnxruntime.InferenceSession(content, providers=["CPUExecutionProvider"])
    theirs = np.vstack([session.run(["probabilities"], {"images": x[None]})[0] for x in images])
    ours = softmax(model.logits(images))
    gap, changed = np.abs(theirs - ours).max(), np.sum(theirs.argmax(1) != ours.argmax(1))
    finding = (
        f"On {len(images)} {kind}, model.onnx and the run differ by at most {gap:.2g} in a "
        f"probability, and in {changed} labels."
    )
    if exact and not gap <= TOLERANCE:
        raise RandmsError(f"{finding} That is a fault, so nothing was written.")
    logger.info(finding)
