"""USB's protocol for learning with unlabelled images (arXiv 2208.07204): WRN-28-2 on CIFAR.

The figures are USB's own, of the best checkpoint on the test set. Cost: 36 runs, of 2e19 operations
in all.
"""

from ml_collections import ConfigDict

from randms.configs import papers
from randms.configs.papers import Changes, method
from randms.configs.shipped import shipped

STRONG = method("preset_randaugment", n=3, cutout=True) | {"data.unlabelled": "spare"}
ROWS = method("basic"), *(STRONG | {"objective.name": name} for name in ("fixmatch", "freematch"))
FIGURES = {  # For each row, at 4 and at 25 labels a class.
    "cifar10": ("22.42 44.04", "91.67 95.03", "95.03 95.15"),
    "cifar100": ("10.13 38.75", "46.63 65.71", "50.76 67.21"),
}
DECAYS = {"cifar10": 5e-4, "cifar100": 1e-3}
IMAGENET = {"data.mean": (0.485, 0.456, 0.406), "data.std": (0.229, 0.224, 0.225)}
STATISTICS = {"cifar10": IMAGENET, "cifar100": {}}  # As USB has them.
PUBLISHED = [
    (cell | {"train.weight_decay": DECAYS[source]} | STATISTICS[source], figure)
    for source, figures in FIGURES.items()
    for cell, figure in papers.cells(source, zip(ROWS, figures, strict=True), columns=(4, 25))
]


@shipped
def get_config() -> ConfigDict:
    config = papers.randmsaugment_config("cifar100")
    config.model.name = "wrn_28_2"
    config.augment.update(name="basic", per_step=False)
    config.train.update(steps=2**20, schedule="fixmatch", sampling="epochs", eval_every=5120)
    return config


def get_sweep() -> list[Changes]:
    return papers.sweep(PUBLISHED)
