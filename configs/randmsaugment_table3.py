"""CutMix against CutMix-Faster, whose first 10,000 steps are clean, at 4 images a class.

Cost: 6 runs, of 6e18 operations in all.
"""

from ml_collections import ConfigDict

from randms.configs import papers
from randms.configs.papers import Changes, method
from randms.configs.shipped import shipped

ROWS = [
    (method("cutmix"), "14.50±0.04"),
    (method("cutmix") | {"objective.clean_first": 10_000 / 500_000}, "15.32±0.39"),
]
PUBLISHED = list(papers.cells("cifar100", ROWS, columns=[4]))


@shipped
def get_config() -> ConfigDict:
    return papers.randmsaugment_config("cifar100")


def get_sweep() -> list[Changes]:
    return papers.sweep(PUBLISHED)
