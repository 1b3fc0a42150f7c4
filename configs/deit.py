"""DeiT-S from scratch on CIFAR-100 at 224 px, by OpenMixup's recipe, with its baselines.

Cost: 27 runs, of 3e17 operations each and more for the methods with extra passes.
"""

from ml_collections import ConfigDict

from randms.configs import default, papers
from randms.configs.papers import Changes, method
from randms.configs.shipped import shipped

DEIT_MIX = ({"name": "mixup", "alpha": 0.8}, {"name": "cutmix", "alpha": 1.0})
OURS = method("randmsaugment", then=(), before=())  # It has ops of its own.

# With OpenMixup's figures at 200 epochs, each the best of the last ten.
ROWS = [
    (method("basic", then=()), "65.81"),
    (method("mixup", then=()), "69.98"),
    (method("cutmix", then=()), "74.12"),
    (method("basic", then=DEIT_MIX), "75.92"),
    (method("resizemix", then=()), "68.45"),
    (method("puzzlemix", then=()), "73.60"),
    (method("automix", then=()), "-"),  # Its 76.24 is from another recipe.
    (OURS, "-"),
    (OURS | {"objective.name": "wemix"}, "-"),
]
PUBLISHED = [(papers.data("cifar100") | row, figure) for row, figure in ROWS]


@shipped
def get_config() -> ConfigDict:
    config = default.get_config()
    config.data.update(source="cifar100", image_size=224)
    config.model.update(
        name="vit_small", drop_path=0.0
    )  # OpenMixup's setting never reaches its ViT.
    config.augment.update(
        name="basic",
        flip=True,
        exclude=(),
        crop="resized",
        crop_area=(0.8, 1.0),
        before=(
            {"name": "randaugment", "n": 1, "m": 27},
            {"name": "random_erasing", "probability": 0.25, "area": (0.02, 1 / 3)},
        ),
        then=DEIT_MIX,
        per_step=True,
    )
    config.objective.label_smoothing = 0.1
    config.train.update(
        epochs=200,
        batch_size=100,
        optimizer="adamw",
        learning_rate=1e-3,
        warmup=0.1,
        weight_decay=0.05,
        clip=5.0,
        average_decay=0.0,
    )
    return config


def get_sweep() -> list[Changes]:
    return papers.sweep(PUBLISHED)
