"""Four methods at two learning rates, on Tiny-ImageNet.

Cost: 96 runs, of 1.3e19 operations in all.
"""

from ml_collections import ConfigDict

from randms.configs import papers
from randms.configs.papers import Changes, method
from randms.configs.shipped import shipped

ROWS = [
    (
        method("preset_randaugment") | {"train.learning_rate": 0.1},
        "11.63±0.16 32.62±0.03 49.05±0.05 66.59±0.30",
    ),
    (
        method("preset_randaugment") | {"train.learning_rate": 0.03},
        "10.54±0.13 29.43±0.10 49.20±0.15 67.47±0.10",
    ),
    (
        method("resizemix") | {"train.learning_rate": 0.1},
        "8.53±0.05 24.16±0.12 45.97±0.04 66.56±0.43",
    ),
    (
        method("resizemix") | {"train.learning_rate": 0.03},
        "7.80±0.10 25.69±0.13 46.06±0.57 67.77±0.22",
    ),
    (
        method("mixup", alpha=0.2) | {"train.learning_rate": 0.1},
        "7.79±0.11 25.38±0.64 44.30±0.03 65.52±0.08",
    ),
    (
        method("mixup", alpha=0.2) | {"train.learning_rate": 0.03},
        "7.92±0.16 27.30±0.46 47.91±0.24 66.02±0.25",
    ),
    (
        method("randmsaugment", alpha=0.2) | {"train.learning_rate": 0.1},
        "14.21±0.00 34.30±0.34 52.42±0.41 69.15±1.36",
    ),
    (
        method("randmsaugment", alpha=0.2) | {"train.learning_rate": 0.03},
        "14.48±0.27 34.61±0.22 52.37±0.09 69.96±0.27",
    ),
]
PUBLISHED = list(papers.cells("tiny_imagenet", ROWS))


@shipped
def get_config() -> ConfigDict:
    return papers.randmsaugment_config("tiny_imagenet")


def get_sweep() -> list[Changes]:
    return papers.sweep(PUBLISHED)
