"""Pretrained networks as they are, for uses that have no labelled images yet."""

from collections.abc import Sequence

import numpy as np

from randms.configs.choices import SIGLIP
from randms.train_lib import data
from randms.train_lib.config import Request, load_config
from randms.train_lib.errors import UsageError
from randms.train_lib.features.backbone import prompt
from randms.train_lib.fitting import resolving
from randms.train_lib.fitting.initial_weights import initial_model
from randms.train_lib.inference.model import Model
from randms.train_lib.inference.predictor import Predictor


def frozen_model(request: Request, class_names: Sequence[str] = ("", "")) -> Model:
    """Its `backbones` embed images just as a run of these settings would, and share its cache."""
    request = resolving.with_backbone(request)
    fields = request.data
    if not request.model.options.get("weights") or None in (fields["image_size"], fields["mean"]):
        raise UsageError("This needs a pretrained network, as in --config=finetune:quick.")
    shape = (*np.broadcast_to(fields["image_size"], 2).tolist(), fields["channels"])
    mean, std = (tuple(np.broadcast_to(fields[x], shape[-1]).tolist()) for x in ("mean", "std"))
    preprocessing = data.Preprocessing(shape, mean, std, fields["fit"] or "whole")
    nothing = data.Split.whole(np.zeros((0, *shape), np.uint8))
    dataset = data.Dataset(nothing, None, None, tuple(class_names), preprocessing)
    return initial_model(request, dataset)


class ZeroShotPredictor(Predictor):
    """Labels pictures from the classes' names alone, with SigLIP 2."""

    def __init__(self, class_names: Sequence[str], weights: str = SIGLIP) -> None:
        if len({*class_names}) != len(class_names) or len(class_names) < 2 or "" in class_names:
            raise UsageError("Give two different names or more, as in --classes=ant,bee.")
        request = resolving.ask(load_config("finetune:quick"), {"model.weights": weights})
        model = frozen_model(request, class_names)
        if (head := model.backbone.text_head([*map(prompt, class_names)])) is None:
            raise UsageError(f"{weights} has no text tower, and so cannot read the names.")
        self._model = model.with_readouts([head])
        self.class_names, self.preprocessing = model.class_names, model.preprocessing

    def _logits(self, images: np.ndarray) -> np.ndarray:
        found = self._model.embed(images)
        return found.logits / np.linalg.norm(found.pooled, axis=1, keepdims=True)
