"""The two ways to pair interpolation with pasting, on Tiny-ImageNet.

Cost: 24 runs, of 3.3e18 operations in all.
"""

from ml_collections import ConfigDict

from randms.configs import papers
from randms.configs.papers import Changes, method
from randms.configs.shipped import shipped

ROWS = [
    (method("ip_rp", alpha=0.2), "11.81±0.12 32.16±0.21 49.59±0.49 69.50±0.19"),
    (method("ip_rp", alpha=0.2, alternate=True), "12.01±0.25 31.97±0.47 50.19±0.18 69.28±0.21"),
]
PUBLISHED = list(papers.cells("tiny_imagenet", ROWS))


@shipped
def get_config() -> ConfigDict:
    return papers.randmsaugment_config("tiny_imagenet")


def get_sweep() -> list[Changes]:
    return papers.sweep(PUBLISHED)
