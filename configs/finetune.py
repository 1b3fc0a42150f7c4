"""A pretrained network for your own photos, tuned if that helps. A few minutes on one core.

randms train --config=finetune --config.data.source=my_photos --workdir=runs/photos

`finetune:quick` fits only a head on DINOv2-S, in seconds. `finetune:best` adds SigLIP 2 and the
classes' names. `finetune:resnet18` makes a smaller model, and a less accurate one.
"""

from ml_collections import ConfigDict

from randms.configs import choices, default
from randms.configs.shipped import shipped

SIZES: dict[str, tuple[str, dict[str, object]]] = {
    "vit": ("pretrained_vit", {}),
    "quick": ("pretrained_vit", {"train.stages": choices.FROZEN, "model.scales": (1.0,)}),
    "best": ("pretrained_vit", {"model.partner": choices.SIGLIP}),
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
