"""A small, fast network that learns from a finished run and a pool of unlabelled photos.

randms train --config=distil --config.train.teacher=runs/photos --config.data.unlabelled=more_photos
"""

from ml_collections import ConfigDict

from randms.configs import fast
from randms.configs.shipped import shipped


@shipped
def get_config() -> ConfigDict:
    config = fast.get_config("minute")
    config.train.update(teacher="", stages=("tune", "cross_validate", "calibrate"), steps=2400)
    return config
