"""From scratch on a small set, at a chosen cost: `fast:minute`, `fast` (a CPU) or `fast:gpu`.

`docs/results.md` has what each size reaches.
"""

from typing import Any

from ml_collections import ConfigDict

from randms.configs import default
from randms.configs.shipped import shipped

MUON = {"optimizer": "muon", "learning_rate": 0.02, "schedule": "linear", "weight_decay": 0.15}

BLEND = {"augment": {"name": "randblend"}, "objective": {"name": "decoupled", "drop": 0.9}}
SIZES: dict[str, dict[str, Any]] = {
    "minute": {
        **BLEND,
        "model": {"name": "wavelet_fan", "width": 64},
        "train": {"steps": 1380, "learning_rate": 0.01, "weight_decay": 1.0},
    },
    "cpu": {
        **BLEND,
        "model": {"name": "wavelet_fan", "width": 80, "depth": 1, "members": 4},
        "train": {"steps": 2900, "learning_rate": 0.01, "weight_decay": 0.7},
    },
    "gpu": {
        "objective": {"name": "augdrop", "drop": 0.99},  # Many more clean steps overfit.
        "model": {
            "name": "wavelet_cnn",
            "width": 192,
            "depth": 2,
            "members": 4,
            "dtype": "bfloat16",
        },
        "train": {"steps": 30_000},
    },
}


@shipped
def get_config(size: str = "cpu") -> ConfigDict:
    if size not in SIZES:
        raise ValueError(f"the sizes are {', '.join(SIZES)}, and not {size!r}")
    config = default.get_config()
    config.data.image_size = 32  # So that a size costs the same on any data.
    config.train.update(MUON)
    config.update(SIZES[size])
    return config
