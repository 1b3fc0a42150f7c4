"""WeMix's experiment with Contrast: WRN-28-10 on CIFAR-10 and -100, tuned on validation.

Cost: 190 runs, of about 8e19 operations in all.
"""

from ml_collections import ConfigDict

from randms.configs import papers
from randms.configs.shipped import shipped

get_sweep = papers.wemix_sweep


@shipped
def get_config() -> ConfigDict:
    return papers.wemix_config("wrn_28_10", "contrast")
