"""From scratch, with unlabelled images too: FreeMatch on `fast:minute`. A few minutes on 2 cores.

randms train --config=semi --config.data.source=my_photos --config.data.unlabelled=more_photos
"""

from ml_collections import ConfigDict

from randms.configs import fast
from randms.configs.shipped import shipped


@shipped
def get_config() -> ConfigDict:
    config = fast.get_config("minute")
    config.data.unlabelled = "spare"
    del config.objective.drop
    config.objective.update(
        name="freematch", ratio=2, start=0.25, augment_labelled=True, averaged=True
    )
    config.train.update(batch_size=32, steps=1600)
    return config
