"""ResNet-18 from its ImageNet weights, for your own photos: a few minutes on 2 cores.

randms train --config=finetune --config.data.source=my_photos --workdir=runs/photos
"""

from ml_collections import ConfigDict

from randms.configs import choices, default
from randms.configs.shipped import shipped


@shipped
def get_config() -> ConfigDict:
    config = default.get_config()
    config.model.name = "pretrained_resnet18"
    config.augment.name = "basic"  # In so short a run, RandMSAugment did no better.
    config.data.update(channels=None, mean=None, std=None)
    config.update_from_flattened_dict(choices.PRETRAINED_RESNET.brings)
    config.train.learning_rate, config.train.weight_decay = choices.PRETRAINED_RESNET.rates["sgd"]
    return config
