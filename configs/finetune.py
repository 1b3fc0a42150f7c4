"""ResNet-18 from its ImageNet weights, for your own photos: a few minutes on 2 cores.

randms train --config=finetune --config.data.source=my_photos --workdir=runs/photos
"""

from ml_collections import ConfigDict

from randms.configs import default


def get_config() -> ConfigDict:
    config = default.get_config()
    config.model.name = "pretrained_resnet18"
    config.augment.name = "basic"  # In so short a run, RandMSAugment did no better.

    config.data.image_size = 160
    config.data.channels = 3
    config.data.mean = (0.485, 0.456, 0.406)  # ImageNet's, which the weights expect.
    config.data.std = (0.229, 0.224, 0.225)

    config.train.steps = 150
    config.train.batch_size = 32
    config.train.learning_rate = 0.03
    config.train.weight_decay = 1e-4
    return config
