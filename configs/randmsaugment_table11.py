"""Mixup and RandMSAugment at two values of α, on Tiny-ImageNet.

Cost: 48 runs, of 6.5e18 operations in all.
"""

from ml_collections import ConfigDict

from randms.configs import papers
from randms.configs.papers import Changes, method
from randms.configs.shipped import shipped

ROWS = [
    (method("mixup", alpha=0.2), "5.39±3.52 27.30±0.46 47.91±0.24 66.02±0.25"),
    (method("mixup", alpha=1.0), "7.79±0.19 25.18±0.30 45.85±0.69 65.89±0.17"),
    (method("randmsaugment", alpha=0.2), "14.48±0.27 34.61±0.23 52.37±0.08 69.96±0.27"),
    (method("randmsaugment", alpha=1.0), "13.12±0.47 33.90±0.35 52.22±0.16 70.64±0.16"),
]
PUBLISHED = list(papers.cells("tiny_imagenet", ROWS))


@shipped
def get_config() -> ConfigDict:
    return papers.randmsaugment_config("tiny_imagenet")


def get_sweep() -> list[Changes]:
    return papers.sweep(PUBLISHED)
