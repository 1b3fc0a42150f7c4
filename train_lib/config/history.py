"""How settings have grown, so that a new one never disturbs a stored run.

Whoever adds a field, an argument of `data.load`, or an option of a network, method or objective
lists it in `ADDED`. `tests/train_lib/config/test_history.py` fails until they do.
"""

import hashlib
import re
from collections.abc import Mapping
from typing import Any

from randms.train_lib import data
from randms.train_lib.config.overrides import CHOICES, flatten, nest, override
from randms.train_lib.config.settings import USUAL, Request

# The value that a run from before each setting in effect had. "model[resnet18].x" is an option of
# that network alone.
ADDED: dict[str, Any] = {
    "augment.before": [],
    "augment.crop": "shift",
    "augment.crop_area": [0.08, 1.0],
    "augment[preset_randaugment].probability": 1.0,
    "augment.turn": False,
    "data.fit": "crop",
    "data.folds": None,
    "data.group": "",
    "data.near_duplicates": False,
    "data.train_list": None,
    "data.unlabelled": None,
    "data.unusual": None,
    "model.partner": None,
    "model.partner_card": None,
    "model.scales": [1.0],
    "model[pretrained_resnet18].card": None,
    "model[pretrained_resnet50].card": None,
    "objective.class_prior": [],
    "objective.label_smoothing": 0.0,
    "train.accumulate": 1,
    "train.balance": False,
    "train.clip": None,
    "train.epochs": None,
    "train.keep_checkpoints": True,
    "train.layer_decay": 1.0,
    "train.optimizer": "sgd",
    "train.probe": 0,
    "train.stages": ["probe", "tune", "propagate", "cross_validate", "calibrate"],
    "train.teacher": None,
    "train.teacher_views": 256,
    "train.temperature": 1.0,
}
# These once had a default in place of None, and an unset one is still named by it.
SPELT = {**USUAL, "augment.fill": [0.5]}


def upgrade(stored: Mapping[str, Any]) -> dict[str, Any]:
    """The sections of a stored run of any release, with the fields that it lacks."""
    fields = flatten({section: stored[section] for section in Request.model_fields})
    for chain in ("augment.before", "augment.then"):
        fields[chain] = [_added("augment", c["name"]) | c for c in fields.get(chain, ())]
    return nest(_added_fields(fields) | fields)


def digest(settings: Request, **instead: Any) -> str:
    """Of the settings that a user asked for, with some replaced. It names new folders.

    A setting that was added counts only if it is set, and to something that runs could not do
    before. So the names stay the same from release to release.
    """
    fields = settings.deciding()
    usual = USUAL if data.is_named(fields["data.source"]) else {}
    for path, value in SPELT.items():
        if path in fields and fields[path] is None:
            fields[path] = value
        elif fields.get(path) == value and path not in usual:
            fields[f"stated {path}"] = True
    for chain in ("augment.before", "augment.then"):
        fields[chain] = [_without(c, _added("augment", c["name"])) for c in fields[chain]]
    # Where the default leaves it to the run, no value that is set means the same.
    open_by_default = {p: None for p, v in flatten(override({}, {})).items() if v is None}
    added = {p: open_by_default.get(p, v) for p, v in _added_fields(fields).items()}
    named = _without(fields, added) | instead
    return hashlib.sha256(repr(sorted(named.items())).encode()).hexdigest()


def _added(section: str, name: str) -> dict[str, Any]:
    """The options that one factory has gained."""
    prefix = f"{section}[{re.sub(r'_[0-9]+_[0-9]+$', '_D_K', name)}]."
    return {path.removeprefix(prefix): v for path, v in ADDED.items() if path.startswith(prefix)}


def _added_fields(fields: dict[str, Any]) -> dict[str, Any]:
    added = {path: value for path, value in ADDED.items() if "[" not in path}
    for section, _, key in (choice.partition(".") for choice in CHOICES):
        added |= flatten({section: _added(section, (added | fields)[f"{section}.{key}"])})
    return added


def _without(fields: Mapping[str, Any], added: Mapping[str, Any]) -> dict[str, Any]:
    return {k: v for k, v in fields.items() if k not in added or v != added[k]}
