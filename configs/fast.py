"""From scratch on a small set, at a chosen cost: `fast:minute`, `fast` (a CPU) or `fast:gpu`.

`docs/results.md` has what each size reaches, and how the recipe was chosen.
"""

from ml_collections import ConfigDict

from randms.configs import default
from randms.configs.shipped import shipped

MUON = {"optimizer": "muon", "learning_rate": 0.02, "schedule": "linear", "weight_decay": 0.15}

# The network's options, the steps, and AugDrop's drop. Many more clean steps than these overfit.
SIZES: dict[str, tuple[dict[str, object], int, float]] = {
    "minute": ({"width": 64}, 1000, 0.9),
    "cpu": ({"width": 96, "members": 3}, 3750, 0.9),
    "gpu": ({"width": 192, "depth": 2, "members": 4, "dtype": "bfloat16"}, 30_000, 0.99),
}


@shipped
def get_config(size: str = "cpu") -> ConfigDict:
    if size not in SIZES:
        raise ValueError(f"the sizes are {', '.join(SIZES)}, and not {size!r}")
    network, steps, drop = SIZES[size]
    config = default.get_config()
    config.data.image_size = 32  # So that a size costs the same on any data.
    config.model.update(name="wavelet_cnn", **network)
    config.objective.update(name="augdrop", drop=drop)
    config.train.update(steps=steps, **MUON)
    return config
