"""`config.json`: what a run was made from."""

import dataclasses
import importlib.metadata
import platform
from pathlib import Path
from typing import Any

import pydantic

import randms
from randms.train_lib import data, outputs
from randms.train_lib.config import Settings
from randms.train_lib.config.overrides import flatten
from randms.train_lib.config.settings import USUAL
from randms.train_lib.runs.formats import FORMAT_VERSION, check_version, stored_settings

PACKAGES = ("jax", "jaxlib", "flax", "optax", "orbax-checkpoint", "dm-pix", "numpy", "pillow")
LOCATIONS = {"source": "location", "unlabelled": "unlabelled_location"}  # Their keys in the file.
_NOT_SCORED = {"train", "unlabelled"}
_BACKBONES = {  # What every pretrained network got before format 4, unless the user said otherwise.
    "data.image_size": (112, 160),
    "data.mean": ([0.485, 0.456, 0.406], 0.449),
    "data.std": ([0.229, 0.224, 0.225], 0.226),
    "model.trained_blocks": (6,),
}


@dataclasses.dataclass(frozen=True)
class Manifest:
    settings: Settings  # As the run resolved them.
    class_names: tuple[str, ...]
    preprocessing: data.Preprocessing
    fingerprint: dict[str, str]
    locations: dict[str, str | None]  # Where "source" and "unlabelled" were, as absolute paths.
    environment: dict[str, Any]
    decided: tuple[str, ...] = ()  # The fields that the user left to the run.
    # The fields of the run or export that `model.weights` named.
    brought: dict[str, Any] = dataclasses.field(default_factory=dict)
    program: str | None = None  # The digest of its step, if that has a user's own code.
    version: int = FORMAT_VERSION

    @classmethod
    def of(cls, settings: Settings, dataset: data.Dataset) -> "Manifest":
        locations = {field: _location(settings.data[field]) for field in LOCATIONS}
        facts = dataset.class_names, dataset.preprocessing, data.fingerprint(dataset), locations
        return cls(settings, *facts, environment())

    @classmethod
    def read(cls, path: Path) -> "Manifest":
        stored = outputs.read_json(path)
        check_version(version := stored.get("format_version"), path.parent)
        fields, dataset = stored_settings(stored, version), stored["dataset"]
        flat, train = flatten(fields), fields["train"]
        usual = (field for field, value in USUAL.items() if flat[field] == value)
        decided = [*stored.get("decided", (*usual, "data.fit", "train.balance"))]
        if version < 4:  # These followed from the config, and now a run decides them.
            count = int(dataset["splits"]["train"].split()[0])
            is_short = (
                train["epochs"] == "auto" and train["steps"] * train["batch_size"] < 12 * count
            )
            if train["probe"] and is_short and "refit" not in train["stages"]:
                train["stages"] = [*train["stages"][:2], "refit", *train["stages"][2:]]
            if flat["data.folds"] == "auto":
                fields["data"]["folds"] = 3 if dataset["splits"].keys() <= _NOT_SCORED else None
            fields["data"]["group"] = flat["data.group"] or ""
            decided += ["data.near_duplicates", "objective.class_prior"]
            decided += [] if flat["data.group"] else ["data.group"]
            if flat["model.name"].startswith("pretrained_"):
                decided += [path for path, usual in _BACKBONES.items() if flat.get(path) in usual]
        return cls(
            Settings.model_validate(fields),
            tuple(dataset["class_names"]),
            pydantic.TypeAdapter(data.Preprocessing).validate_python(dataset["preprocessing"]),
            dataset["splits"],
            {field: dataset.get(key) for field, key in LOCATIONS.items()},
            {name: stored[name] for name in ("versions", "devices")},
            tuple(decided),
            stored.get("brought", {}),
            stored.get("program"),
            version,
        )

    def write(self, path: Path) -> None:
        dataset = {
            "class_names": self.class_names,
            "preprocessing": dataclasses.asdict(self.preprocessing),
            "splits": self.fingerprint,
            **{key: self.locations[field] for field, key in LOCATIONS.items()},
        }
        origins: dict[str, Any] = {
            "decided": self.decided,
            "brought": self.brought,
            "program": self.program,
        }
        origins["dataset"] = dataset
        settings = self.settings.model_dump(mode="json")
        outputs.write_json(
            path, {"format_version": self.version, **settings, **origins, **self.environment}
        )


def _location(source: str | None) -> str | None:
    path = Path(source or "").expanduser()
    return str(path.absolute()) if source not in (None, data.SPARE) and path.exists() else None


def versions() -> dict[str, str]:
    installed = {name: importlib.metadata.version(name) for name in PACKAGES}
    return {"randms": randms.__version__, "python": platform.python_version(), **installed}


def environment() -> dict[str, Any]:
    from randms.train_lib import parallel  # Reading a manifest needs no JAX.

    return {"versions": versions(), "devices": parallel.describe_devices()}
