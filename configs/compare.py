"""The network and recipe that `compare` trains with, unless it is given another config."""

from ml_collections import ConfigDict

from randms.configs import own_data
from randms.configs.shipped import shipped


@shipped
def get_config() -> ConfigDict:
    config = own_data.get_config()
    config.train.steps = 1500  # `compare` takes fewer on large images, to stay within its budget.
    return config
