"""WeMix's experiment with Mixup: ResNet-18 on CIFAR-10 and -100, tuned on validation.

Cost: 190 runs, of about 9e18 operations in all.
"""

from ml_collections import ConfigDict

from randms.configs import papers

get_sweep = papers.wemix_sweep


def get_config() -> ConfigDict:
    return papers.wemix_config("resnet18", "mixup")
