"""The RandMSAugment paper's 13 methods on CIFAR-100, with WRN-28-10.

Cost: 156 runs, of 2e20 operations in all, and more for the extra passes of AugMix and AutoMix.
"""

from ml_collections import ConfigDict

from randms.configs import papers
from randms.configs.papers import Changes, method
from randms.configs.shipped import shipped

ROWS = [
    (method("basic"), "9.93±1.36 41.57±0.08 63.30±0.10 81.16±0.03"),
    (method("cutmix"), "14.50±0.04 44.27±0.28 69.80±0.06 84.95±0.15"),
    (method("resizemix"), "13.84±0.18 45.74±0.47 70.09±0.23 85.25±0.19"),
    (method("mixup"), "17.31±0.17 47.87±0.10 67.21±0.04 82.93±0.20"),
    (method("preset_randaugment"), "19.74±0.25 48.21±0.18 67.69±0.04 83.43±0.10"),
    (method("augmix", per_step=False), "14.58±0.44 40.53±0.55 64.02±0.16 81.29±0.06"),
    (method("hmix"), "18.57±0.13 50.06±0.05 69.20±0.09 84.31±0.10"),
    (method("gmix"), "20.02±0.11 48.34±0.04 68.89±0.24 84.24±0.12"),
    (method("automix"), "16.16±0.01 48.02±1.29 69.03±0.02 85.03±0.24"),
    (method("ft_rp"), "22.21±0.05 53.29±0.17 72.19±0.08 86.13±0.13"),
    (method("ft_ip"), "21.58±0.19 51.45±0.07 69.64±0.15 84.14±0.29"),
    (method("randmsaugment_minus"), "25.07±0.10 53.87±0.02 72.04±0.07 85.87±0.03"),
    (method("randmsaugment"), "24.27±0.26 54.44±0.06 72.67±0.03 86.28±0.24"),
]
PUBLISHED = list(papers.cells("cifar100", ROWS))


@shipped
def get_config() -> ConfigDict:
    return papers.randmsaugment_config("cifar100")


def get_sweep() -> list[Changes]:
    return papers.sweep(PUBLISHED)
