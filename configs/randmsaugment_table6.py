"""The RandMSAugment paper's 13 methods on Tiny-ImageNet, with PreAct-ResNet-18.

Cost: 156 runs, of 2.1e19 operations in all, and more for the extra passes of AugMix and AutoMix.
"""

from ml_collections import ConfigDict

from randms.configs import papers
from randms.configs.papers import Changes, method
from randms.configs.shipped import shipped

ROWS = [
    (method("basic"), "6.08±0.23 25.79±0.14 45.03±0.13 64.40±0.17"),
    (method("cutmix"), "8.13±0.08 25.85±0.05 45.20±0.83 67.52±0.04"),
    (method("resizemix"), "7.80±0.10 25.69±0.13 46.06±0.57 67.77±0.22"),
    (method("mixup", alpha=0.2), "7.92±0.16 27.30±0.46 47.91±0.24 66.02±0.25"),
    (method("preset_randaugment"), "10.54±0.13 29.43±0.10 49.00±0.15 67.47±0.10"),
    (method("augmix", per_step=False), "9.51±0.10 26.51±0.26 45.29±0.47 64.57±0.28"),
    (method("hmix"), "7.96±0.31 26.80±0.89 46.11±0.34 67.71±0.42"),
    (method("gmix"), "10.05±0.17 26.21±0.20 46.49±0.40 67.61±0.34"),
    (method("automix"), "8.14±0.36 23.30±0.29 45.75±0.50 66.81±0.20"),
    (method("ft_rp"), "11.62±0.15 31.94±0.15 49.70±0.25 69.36±0.33"),
    (method("ft_ip", alpha=0.2), "11.53±0.10 32.03±0.41 50.82±0.10 67.81±0.29"),
    (method("randmsaugment_minus", alpha=0.2), "14.63±0.31 33.88±0.13 52.11±0.50 69.70±0.05"),
    (method("randmsaugment", alpha=0.2), "14.48±0.27 34.61±0.22 52.37±0.09 69.96±0.27"),
]
PUBLISHED = list(papers.cells("tiny_imagenet", ROWS))


@shipped
def get_config() -> ConfigDict:
    return papers.randmsaugment_config("tiny_imagenet")


def get_sweep() -> list[Changes]:
    return papers.sweep(PUBLISHED)
