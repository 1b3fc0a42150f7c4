"""What a `data.source` gets without a `--config`: a small `wavelet_cnn`, with Muon."""

from ml_collections import ConfigDict

from randms.configs import default, fast
from randms.configs.shipped import shipped


@shipped
def get_config() -> ConfigDict:
    config = default.get_config()
    config.model.update(name="wavelet_cnn", width=32)
    config.train.update(steps=2000, **fast.MUON)
    return config
