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
    {"augment.name": "basic", "augment.flip": None, "augment.turn": False, "data.folds": None},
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
        "train.refit": None,
        "train.temperature": 0.6,
        "train.eval_every": 1000,  # Scoring and saving cost as much as many steps.
        "train.checkpoint_every": 200,
    },
    {"sgd": (3e-3, 0.0), "muon": (3e-4, 0.01), "adamw": (1e-4, 0.01)},
    {
        "augment.name": "preset_randaugment",
        "augment.probability": None,
        "augment.flip": False,  # To it a photo and its mirror image are alike; letters differ.
        "augment.turn": None,
        "data.folds": "auto",
        "train.learning_rate": None,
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
    """What `train.epochs="auto"` comes to: 32 passes over 50 images, and fewer over more."""
    return max(32 * (50 / images) ** 0.6, 1)


def rate_factor(variety: float) -> float:
    """For a pretrained network, by the variety of its features: from 0.2 on hands to 0.8 on CIFAR.

    Where they already tell the images apart, a high rate only spoils them.
    """
    return float(np.interp(variety, (0.2, 0.45, 0.8), (1.5, 0.85, 0.3)))


def length_factor(variety: float) -> float:
    """Likewise."""
    return float(np.interp(variety, (0.2, 0.45), (2, 1)))


def ops_probability(margin: float) -> float:
    """By how far the features set the classes apart. If they do it well, ops only blur that."""
    return round(float(np.interp(margin, (0.38, 0.48), (0.5, 0.1))), 1)
