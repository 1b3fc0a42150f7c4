"""The network and recipe that `compare` trains with, unless it is given another config."""

from ml_collections import ConfigDict

from randms.configs import own_data
from randms.configs.shipped import shipped


@shipped
def get_config() -> ConfigDict:
    return own_data.get_config()  # `compare` takes fewer steps on large images, to stay in budget.
