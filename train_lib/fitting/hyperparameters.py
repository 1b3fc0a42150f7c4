"""Decides whether to tune a pretrained network, from a head on its frozen features."""

import numpy as np

from randms.configs import choices
from randms.train_lib import data, scores
from randms.train_lib.features.backbone import Backbone
from randms.train_lib.features.gaussian_process import MOST_IMAGES, Kernel, out_of_fold

A_CLASS = 3  # Images, however many classes there are.


def why_not_tune(backbone: Backbone, train: data.Split) -> str:
    """The reason to leave it frozen, or nothing."""
    classes, layout = train.labels.max() + 1, backbone.classifier.layout
    some = train.evenly(max(MOST_IMAGES, A_CLASS * classes))
    features = backbone.embed(some).features
    kernel = Kernel.learn(features, layout.blocks, some.labels)
    logits, labels, _ = scored = out_of_fold(
        kernel, features, some.labels, some.groups, classes
    ).counted
    if not len(labels):
        return "no class has two different images"
    accuracy = np.average(scored.right, weights=scored.weights(balanced=True))
    if accuracy >= choices.GOOD_ENOUGH:
        return "its frozen features tell these classes apart well"
    if scores.wilson(accuracy, len(labels))[0] <= 1 / logits.shape[1]:
        return "the labels show no clear pattern yet, and it would only memorise them"
    if kernel.shares[np.cumsum(layout.blocks) <= layout.pooled].sum() >= choices.MOSTLY:
        return "these classes are of the kind that it was pretrained to tell apart"
    return ""
