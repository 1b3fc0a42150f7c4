"""The network and recipe that `compare` trains with, unless it is given another config."""

from ml_collections import ConfigDict

from randms.configs import default


def get_config() -> ConfigDict:
    config = default.get_config()
    config.model.width = 16
    config.train.steps = 1500  # `compare` takes fewer on large images, to stay within its budget.
    return config
