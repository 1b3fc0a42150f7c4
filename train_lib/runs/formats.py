"""The version of what a run stores. Every release opens all earlier versions.

A setting that an earlier version lacks is filled in by `config/history.py`. Beyond that:

- Before version 3 a run had no `images.npz`, its `logits.npz` had no groups, and a `fill` at its
  default stood for the data's mean.
- Before version 4 the model was in the last checkpoint, and `images.npz` had thumbnails. See
  `migration.py` for a run that goes on.
"""

import contextlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from randms.train_lib.config import factories, history
from randms.train_lib.errors import UsageError

FORMAT_VERSION = 4


def check_version(version: object, path: Path) -> None:
    if version not in range(1, FORMAT_VERSION + 1):
        raise UsageError(
            f"{path} has format version {version}, and this release of randms reads versions up "
            f"to {FORMAT_VERSION}. Upgrade randms."
        )


def stored_settings(stored: Mapping[str, Any], version: int) -> dict[str, Any]:
    """The settings in a `config.json`, or in a point of a `sweep.json`."""
    if version < 3:
        augment = _opened_fill(stored["augment"])
        stored = {**stored, "augment": augment | {"then": [*map(_opened_fill, augment["then"])]}}
    return history.upgrade(stored)


def _opened_fill(choice: Mapping[str, Any]) -> dict[str, Any]:
    if "fill" in choice:
        with contextlib.suppress(UsageError):  # Without a method's code, a run can only predict.
            default = factories.parameters(factories.find("augment", choice["name"]))[
                "fill"
            ].default
            if choice["fill"] == (list(default) if isinstance(default, tuple) else default):
                return {**choice, "fill": None}
    return dict(choice)
