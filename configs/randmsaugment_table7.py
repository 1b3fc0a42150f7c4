"""RandMSAugment's components alone, in pairs and emphasised, on CIFAR-100 at 25 a class.

Our copy of the table does not show for certain which figures belong to the rows marked "-".

Cost: 30 runs, of 3e19 operations in all.
"""

from ml_collections import ConfigDict

from randms.configs import papers
from randms.configs.papers import Changes, method
from randms.configs.shipped import shipped

ROWS = [
    (method("preset_randaugment"), "48.32±0.36"),
    (method("resizemix", scale=(0.2, 0.8)), "46.62±0.30"),
    (method("mixup"), "47.85±0.19"),
    (method("ft_rp"), "53.29±0.17"),
    (method("ft_ip"), "51.45±0.07"),
    (method("ip_rp"), "-"),
    (method("randmsaugment", weights=(1, 1, 0)), "-"),
    (method("randmsaugment", weights=(0, 1, 1)), "-"),
    (method("randmsaugment", weights=(1, 0, 1)), "-"),
    (method("randmsaugment"), "54.46±0.05"),
]
PUBLISHED = list(papers.cells("cifar100", ROWS, columns=[25]))


@shipped
def get_config() -> ConfigDict:
    return papers.randmsaugment_config("cifar100")


def get_sweep() -> list[Changes]:
    return papers.sweep(PUBLISHED)
