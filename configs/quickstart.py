"""RandMSAugment on 25 Fashion-MNIST images a class: offline, about a minute on 2 cores."""

from ml_collections import ConfigDict

from randms.configs import default, fast
from randms.configs.shipped import shipped


@shipped
def get_config() -> ConfigDict:
    config = default.get_config()
    config.model.width = 16
    config.train.update(steps=2000, **fast.MUON)
    return config
