"""DINOv2-S for your own photos: a linear probe, then tuning. A minute or two on 2 cores.

randms train --config=finetune --config.data.source=my_photos --workdir=runs/photos

`finetune:quick` stops at the probe, and takes seconds. `finetune:resnet18` makes a smaller model,
and a less accurate one.
"""

from ml_collections import ConfigDict

from randms.configs import choices, default
from randms.configs.shipped import shipped

QUICK = {
    "train.stages": ("probe", "propagate", "cross_validate", "calibrate"),
    "augment.probability": 0.0,  # No step is taken, so nothing is left for the data to choose.
    "augment.exclude": (),
    "augment.turn": False,
    "train.learning_rate": 1e-4,
    "train.epochs": 1,
}
SIZES = {
    "vit": ("pretrained_vit", {}),
    "quick": ("pretrained_vit", QUICK),
    "resnet18": ("pretrained_resnet18", {}),
}


@shipped
def get_config(size: str = "vit") -> ConfigDict:
    if size not in SIZES:
        raise ValueError(f"the sizes are {', '.join(SIZES)}, and not {size!r}")
    config = default.get_config()
    config.model.name, changes = SIZES[size]
    family = choices.FAMILIES[config.model.name]
    rate, decay = family.rates[family.defaults["train.optimizer"]]
    rates = {"train.learning_rate": rate, "train.weight_decay": decay}
    for path, value in (family.defaults | rates | (family.finetune or {}) | changes).items():
        section, _, field = path.partition(".")
        config[section][field] = value
    return config
