"""What a `data.source` gets without a `--config`: a narrower `fast:minute`, at up to 64 px."""

from ml_collections import ConfigDict

from randms.configs import fast
from randms.configs.shipped import shipped


@shipped
def get_config() -> ConfigDict:
    config = fast.get_config("minute")
    config.data.image_size = None
    config.model.width = 48
    config.train.steps = 1500
    return config
