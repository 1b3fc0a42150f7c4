"""The paper's protocol for `analyze`: CIFAR-100, with 50 images a class held out to validate.

Cost: 45 runs of 1e18 operations each, and 9 more for `realism`.
"""

from ml_collections import ConfigDict

from randms.configs import papers
from randms.configs.shipped import shipped

METHODS = ("basic", "mixup", "cutmix", "preset_randaugment", "randmsaugment")


@shipped
def get_config() -> ConfigDict:
    config = papers.randmsaugment_config("cifar100")
    config.data.score_on = "validation"
    return config


def get_sweep() -> list[papers.Changes]:
    data = {**papers.data("cifar100"), "data.validation_per_class": 50}
    points = (
        {**data, "augment.name": name, "data.per_class": per_class}
        for name in METHODS
        for per_class in (4, 25, 450)
    )
    return papers.seeded(points, 3)
