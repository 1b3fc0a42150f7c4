"""The values that belong to a network or an optimiser, and come along when it is chosen."""

from typing import Any, NamedTuple

import numpy as np


class Family(NamedTuple):
    """Networks that train alike."""

    defaults: dict[str, Any]
    rates: dict[str, tuple[float, float]]  # By optimiser: the learning rate and the weight decay.
    finetune: dict[str, Any] | None = None  # What the config of that name adds.


SCHEDULES = {"muon": "linear"}  # The others have the cosine.
OWN_OPTIMIZER = (1e-3, 0.0)  # For `package.module:factory`.
LONGEST_CLEAN_END = 400  # In steps. Many more than these overfit.

FROZEN = ("readout", "propagate", "cross_validate", "calibrate")
TUNED = ("readout", "probe", "tune", "refit", *FROZEN[1:])
# A pretrained network is left frozen if its head is already this accurate, or if its last layer
# explains this share of the labels. Tuning then gains little, and can spoil what it knows.
GOOD_ENOUGH, MOSTLY = 0.9, 0.5
SIGLIP = "google/siglip2-base-patch16-224"  # The network that can read the classes' names.
MOST_TAUGHT = 10_000  # Of a pool, the images that a teacher labels.
WITH_POOL = {  # How `finetune` tunes on a pool too.
    "objective.name": "freematch",
    "objective.ratio": 1,
    "objective.augment_labelled": True,
    "objective.start": None,  # At once or never, by the data.
}

SCRATCH = Family({}, {"sgd": (0.08, 3e-3), "muon": (0.02, 0.15), "adamw": (1e-3, 0.05)})

VIT = Family(
    {"train.optimizer": "adamw", "train.clip": 1.0},
    {"sgd": (0.03, 1e-4), "muon": (5e-3, 0.05), "adamw": (1e-3, 0.05)},
)
PRETRAINED = {
    "data.image_size": None,  # These three are the backbone's own.
    "data.mean": None,
    "data.std": None,
    "data.channels": 3,
    "train.keep_checkpoints": False,
}
PRETRAINED_RESNET = Family(
    {
        **PRETRAINED,
        "train.steps": 150,
        "train.batch_size": 32,
        "train.optimizer": "sgd",
    },
    {"sgd": (0.03, 1e-4), "muon": (3e-3, 0.01), "adamw": (1e-3, 0.01)},
    {
        "augment.name": "basic",
        "augment.flip": None,
        "data.folds": None,
        "data.unusual": None,
        "model.scales": (1.0,),
    },
)
PRETRAINED_VIT = Family(
    {
        **PRETRAINED,
        "objective.label_smoothing": 0.1,
        "train.epochs": "auto",
        "train.batch_size": 8,
        "train.optimizer": "adamw",
        "train.warmup": 0.1,
        "train.clip": 1.0,
        "train.probe": 4,
        "train.stages": TUNED,
        "train.eval_every": 1000,  # Scoring and saving cost as much as many steps.
        "train.checkpoint_every": 200,
    },
    {"sgd": (3e-3, 0.0), "muon": (3e-4, 0.01), "adamw": (1e-4, 0.01)},
    {
        "augment.name": "preset_randaugment",
        "augment.probability": 0.5,
        "augment.flip": False,  # To it a photo and its mirror image are alike; letters differ.
        "data.folds": "auto",
        "data.unusual": "unusual",
        "model.scales": None,  # The backbone's own.
        "train.learning_rate": None,  # By `rate_factor`.
        "train.stages": None,  # `TUNED` or `FROZEN`, by the data.
    },
)

FAMILIES = {  # Any other network is `SCRATCH`.
    "vit_tiny": VIT,
    "vit_small": VIT,
    "pretrained_resnet18": PRETRAINED_RESNET,
    "pretrained_resnet50": PRETRAINED_RESNET,
    "pretrained_vit": PRETRAINED_VIT,
}


def epochs_for(images: int) -> float:
    """What `train.epochs="auto"` starts from: 32 epochs for 50 images, and fewer for more."""
    return max(32 * (50 / images) ** 0.6, 1)


def rate_factor(variety: float) -> float:
    """For a pretrained network, by the variety of its features: from 0.2 on hands to 0.8 on CIFAR.

    Where they already tell the images apart, a high rate only spoils them.
    """
    return float(np.interp(variety, (0.2, 0.45, 0.8), (1.5, 0.85, 0.3)))


def length_factor(variety: float) -> float:
    """Where the images all look alike to it, it has more to learn."""
    return round(float(np.interp(variety, (0.2, 0.45), (2, 1))), 1)
