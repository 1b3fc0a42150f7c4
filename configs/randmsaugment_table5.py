"""The RandMSAugment paper's 13 methods on STL-10, with the four-stage WRN-28-2.

Cost: 156 runs, of 2.5e19 operations in all, and more for the extra passes of AugMix and AutoMix.
"""

from ml_collections import ConfigDict

from randms.configs import papers
from randms.configs.papers import Changes, method
from randms.configs.shipped import shipped

ROWS = [
    (method("basic"), "22.28±0.70 37.03±0.56 66.37±0.26 85.77±0.20"),
    (method("cutmix"), "24.17±0.52 47.88±0.34 68.01±0.54 90.62±0.12"),
    (method("resizemix"), "23.59±0.49 47.78±0.35 70.23±0.26 91.25±0.07"),
    (method("mixup"), "29.40±0.16 55.35±0.35 73.06±0.15 89.88±0.07"),
    (method("preset_randaugment"), "39.77±0.17 63.40±0.43 77.88±0.14 91.21±0.13"),
    (method("augmix", per_step=False), "29.35±0.43 50.10±0.37 66.50±0.09 87.05±0.10"),
    (method("hmix"), "30.43±0.39 57.26±0.06 75.99±0.19 91.58±0.09"),
    (method("gmix"), "31.66±0.19 57.39±0.23 74.04±0.46 90.82±0.03"),
    (method("automix"), "33.39±0.19 56.05±0.26 74.21±0.14 90.74±0.05"),
    (method("ft_rp"), "42.56±0.70 67.97±0.42 82.70±0.15 93.24±0.16"),
    (method("ft_ip"), "43.70±0.37 64.32±0.24 80.47±0.21 92.55±0.17"),
    (method("randmsaugment_minus"), "45.01±0.28 70.14±0.51 83.81±0.12 94.02±0.06"),
    (method("randmsaugment"), "43.50±0.35 68.83±0.07 83.67±0.17 94.05±0.05"),
]
PUBLISHED = list(papers.cells("stl10", ROWS))


@shipped
def get_config() -> ConfigDict:
    return papers.randmsaugment_config("stl10")


def get_sweep() -> list[Changes]:
    return papers.sweep(PUBLISHED)
