"""DINOv2-S for your own photos: a linear probe, then tuning. A minute or two on 2 cores.

randms train --config=finetune --config.data.source=my_photos --workdir=runs/photos

`finetune:resnet18` makes a smaller model, and a less accurate one.
"""

from ml_collections import ConfigDict

from randms.configs import choices, default
from randms.configs.shipped import shipped


@shipped
def get_config(network: str = "vit") -> ConfigDict:
    if network not in ("vit", "resnet18"):
        raise ValueError(f"the networks are vit and resnet18, and not {network!r}")
    config = default.get_config()
    config.model.name = f"pretrained_{network}"
    family = choices.FAMILIES[config.model.name]
    config.data.update(channels=None, mean=None, std=None)
    rate, decay = family.rates[family.brings["train.optimizer"]]
    rates = {"train.learning_rate": rate, "train.weight_decay": decay}
    for path, value in (family.brings | rates | (family.finetune or {})).items():
        section, _, field = path.partition(".")
        config[section][field] = value
    return config
