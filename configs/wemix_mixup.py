"""WeMix's experiment with Mixup: ResNet-18 on CIFAR-10 and -100, tuned on validation.

Cost: 190 runs, of about 9e18 operations in all.
"""

from ml_collections import ConfigDict

from randms.configs import papers
from randms.configs.shipped import shipped

get_sweep = papers.wemix_sweep


@shipped
def get_config() -> ConfigDict:
    return papers.wemix_config("resnet18", "mixup")
