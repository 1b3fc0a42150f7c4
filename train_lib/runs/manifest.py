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
from randms.train_lib.config.settings import UNJUDGED
from randms.train_lib.runs.formats import FORMAT_VERSION, check_version, stored_settings

PACKAGES = ("jax", "jaxlib", "flax", "optax", "orbax-checkpoint", "dm-pix", "numpy", "pillow")
LOCATIONS = {"source": "location", "unlabelled": "unlabelled_location"}  # Their keys in the file.


@dataclasses.dataclass(frozen=True)
class Manifest:
    settings: Settings  # As the run settled them.
    decided: tuple[str, ...]  # The fields that the user left to the run.
    brought: dict[str, Any]  # The fields of the run or export that `model.weights` named.
    class_names: tuple[str, ...]
    preprocessing: data.Preprocessing
    fingerprint: dict[str, str]
    locations: dict[str, str | None]  # Where "source" and "unlabelled" were, as absolute paths.
    environment: dict[str, Any]
    version: int = FORMAT_VERSION

    @classmethod
    def of(
        cls,
        settings: Settings,
        dataset: data.Dataset,
        decided: tuple[str, ...] = (),
        brought: dict[str, Any] | None = None,
    ) -> "Manifest":
        locations = {field: _location(settings.data[field]) for field in LOCATIONS}
        facts = dataset.class_names, dataset.preprocessing, data.fingerprint(dataset), locations
        return cls(settings, decided, brought or {}, *facts, environment())

    @classmethod
    def read(cls, path: Path) -> "Manifest":
        stored = outputs.read_json(path)
        check_version(version := stored.get("format_version"), path.parent)
        settings, dataset = stored_settings(stored, version), stored["dataset"]
        usual = (field for field, value in UNJUDGED.items() if settings.fields()[field] == value)
        return cls(
            settings,
            tuple(stored.get("decided", (*usual, "data.fit", "train.balance"))),
            stored.get("brought", {}),
            tuple(dataset["class_names"]),
            pydantic.TypeAdapter(data.Preprocessing).validate_python(dataset["preprocessing"]),
            dataset["splits"],
            {field: dataset.get(key) for field, key in LOCATIONS.items()},
            {name: stored[name] for name in ("versions", "devices")},
            version,
        )

    def write(self, path: Path) -> None:
        dataset = {
            "class_names": self.class_names,
            "preprocessing": dataclasses.asdict(self.preprocessing),
            "splits": self.fingerprint,
            **{key: self.locations[field] for field, key in LOCATIONS.items()},
        }
        origins = {"decided": self.decided, "brought": self.brought, "dataset": dataset}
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
