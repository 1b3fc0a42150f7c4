"""What mixing gains over Preset-RandAugment, by the length of a run: see `docs/results.md`."""

from ml_collections import ConfigDict

from randms.configs import fast, papers
from randms.configs.shipped import shipped

STEPS = (140, 440, 1380, 4400, 13_800)
PLAIN: papers.Changes = {"objective.name": "plain"}
RECIPES = (
    papers.method("preset_randaugment") | PLAIN,
    papers.method("randmsaugment") | PLAIN,
    papers.method("randblend") | {"objective.name": "decoupled"},
)
# The best that we found without mixing, at 4 images a class and 1,380 steps.
TUNED = papers.method("preset_randaugment") | {
    "objective.name": "augdrop",
    "objective.label_smoothing": 0.2,
    "train.weight_decay": 3.0,
}
FAN: papers.Changes = {"model.name": "wavelet_fan"}
SGD: papers.Changes = {  # With the RandMSAugment paper's rate and decay.
    "train.optimizer": "sgd",
    "train.learning_rate": 0.03,
    "train.weight_decay": 5e-4,
}
NETWORKS = (
    FAN,
    SGD | {"model.name": "small_cnn", "model.width": 32},
    SGD | {"model.name": "wrn_10_2"},
)


@shipped
def get_config() -> ConfigDict:
    config = fast.get_config("minute")
    config.data.source = "cifar100"
    config.train.eval_every = max(STEPS)
    return config


def get_sweep() -> list[papers.Changes]:
    rows = [
        network | recipe | {"data.per_class": per_class, "train.steps": steps}
        for network in NETWORKS
        for per_class in (4, 25)
        for steps in STEPS
        for recipe in RECIPES
    ]
    return papers.seeded([*rows, FAN | TUNED | {"data.per_class": 4, "train.steps": 1380}], 3)
