"""Decides whether and how much to tune a pretrained network, from its frozen features."""

import numpy as np

from randms.configs import choices
from randms.train_lib import data, scores
from randms.train_lib.features import calibration
from randms.train_lib.features.backbone import Backbone
from randms.train_lib.features.gaussian_process import MOST_IMAGES, Kernel, out_of_fold

A_CLASS = 3  # Images, however many classes there are.


def why_not_tune(backbone: Backbone, train: data.Split) -> str:
    """The reason to leave it frozen, or nothing."""
    some, layout = _sample(train), backbone.classifier.layout
    kernel, scored = _frozen_folds(backbone, some)
    logits, labels, _ = scored
    if not len(labels):
        return "no class has two different images"
    accuracy = np.average(scored.right, weights=scored.weights(balanced=True))
    if accuracy >= choices.GOOD_ENOUGH:
        return "its frozen features tell these classes apart well"
    # With two folds, each head has one image a class, and may be at chance whatever the labels.
    can_tell = data.suitable_folds(some.labels, some.groups) > 2
    if can_tell and scores.wilson(accuracy, len(labels))[0] <= 1 / logits.shape[1]:
        return "the labels show no clear pattern yet, and it would only memorise them"
    if kernel.shares[np.cumsum(layout.blocks) <= layout.pooled].sum() >= choices.MOSTLY:
        return "these classes are of the kind that it was pretrained to tell apart"
    return ""


def frozen_temperature(backbone: Backbone, train: data.Split) -> float:
    """That of a quick cross-validation. It is high where the labels are too few or too noisy."""
    _, scored = _frozen_folds(backbone, _sample(train))
    return calibration.temperature(scored) if len(scored.labels) else 1.0


def variety(backbone: Backbone, train: data.Split) -> float:
    """The share of the last layer's energy in which the images differ. No label enters it."""
    pooled = backbone.embed(_sample(train)).pooled
    return float(pooled.var(0).sum() / (np.square(pooled).mean(0).sum() + 1e-12))


def _frozen_folds(backbone: Backbone, some: data.Split) -> tuple[Kernel, scores.Scored]:
    features, classes = backbone.embed(some).features, some.labels.max() + 1
    kernel = Kernel.learn(features, backbone.classifier.layout.blocks, some.labels)
    return kernel, out_of_fold(kernel, features, some.labels, some.groups, classes).counted


def _sample(train: data.Split) -> data.Split:
    return train.evenly(max(MOST_IMAGES, A_CLASS * (train.labels.max() + 1)))
