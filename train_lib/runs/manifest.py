"""`config.json`: what a run was made from, and whether a later command means the same run."""

import dataclasses
import hashlib
import importlib.metadata
import json
import logging
import platform
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import jax
import pydantic

import randms
from randms.train_lib import data, outputs
from randms.train_lib.config import Settings
from randms.train_lib.errors import UsageError
from randms.train_lib.runs.formats import FORMAT_VERSION, check_version

logger = logging.getLogger(__name__)

FILE = "config.json"
PACKAGES = ("jax", "jaxlib", "flax", "optax", "orbax-checkpoint", "dm-pix", "numpy", "pillow")

# These do not change what is computed, so they may differ when a run goes on.
FREE = (
    "train.log_every",
    "train.eval_every",
    "train.checkpoint_every",
    "train.resident_mb",
    "train.steps_per_call",
)


@dataclasses.dataclass(frozen=True)
class Manifest:
    settings: Settings
    class_names: tuple[str, ...]
    preprocessing: data.Preprocessing


def read(workdir: Path) -> Manifest:
    if not outputs.is_ours(workdir / FILE):
        raise UsageError(f"{workdir} is not a run folder: it has no {FILE} that randms wrote.")
    stored = outputs.read_json(workdir / FILE)
    check_version(stored.get("format_version"), workdir)
    return Manifest(
        _settings(stored),
        tuple(stored["dataset"]["class_names"]),
        pydantic.TypeAdapter(data.Preprocessing).validate_python(
            stored["dataset"]["preprocessing"]
        ),
    )


def write_or_check(workdir: Path, settings: Settings, dataset: data.Dataset) -> None:
    """Starts the manifest of a new run. Refuses settings or data that would change an old one."""
    facts = {
        "class_names": dataset.class_names,
        "preprocessing": dataclasses.asdict(dataset.preprocessing),
        "splits": data.fingerprint(dataset),
    }
    now = {**settings.model_dump(mode="json"), "dataset": json.loads(json.dumps(facts))}
    if not (workdir / FILE).exists():
        outputs.write_json(
            workdir / FILE, {"format_version": FORMAT_VERSION, **now, **environment()}
        )
        return

    stored = outputs.read_json(workdir / FILE)
    check_version(stored.get("format_version"), workdir)
    # The data is judged by its content, so it may move or be described in another way.
    free = FREE if stored["dataset"] != now["dataset"] else (*FREE, "data.")
    before = {**_settings(stored).model_dump(mode="json"), "dataset": stored["dataset"]}
    if changes := [c for c in _differences(before, now) if not c.startswith(free)]:
        raise UsageError(
            f"{workdir} holds a run with other settings or data:\n  " + "\n  ".join(changes)
            + "\nGo on with those, or choose a new workdir."
        )  # fmt: skip
    here = environment()
    if changes := list(_differences({name: stored[name] for name in here}, here)):
        logger.info("Results may differ by rounding from an unbroken run: %s.", "; ".join(changes))


def deciding_settings(settings: Settings) -> dict[str, Any]:
    """The settings that decide a run's result, by dotted path."""
    return _deciding(settings.model_dump(mode="json"))


def digest(settings: Settings, **instead: Any) -> str:
    """Of the deciding settings, with some replaced. It names folders, so it must never change.

    A field that stored runs may lack counts only when it differs from what those runs did.
    """
    deciding = _deciding(settings.model_dump(mode="json", exclude_defaults=True)) | instead
    return hashlib.sha256(repr(sorted(deciding.items())).encode()).hexdigest()


def environment() -> dict[str, Any]:
    versions = {name: importlib.metadata.version(name) for name in PACKAGES}
    return {
        "versions": {"randms": randms.__version__, "python": platform.python_version(), **versions},
        "devices": {
            "kind": jax.devices()[0].device_kind,
            "count": jax.device_count(),
            "hosts": jax.process_count(),
        },
    }


def _deciding(fields: Mapping[str, Any]) -> dict[str, Any]:
    return {path: value for path, value in _flatten(fields) if path not in FREE}


def _settings(stored: Mapping[str, Any]) -> Settings:
    return Settings.model_validate({name: stored[name] for name in Settings.model_fields})


def _differences(before: Mapping[str, Any], now: Mapping[str, Any]) -> Iterator[str]:
    old, new = dict(_flatten(before)), dict(_flatten(now))
    for path in old | new:
        if old.get(path) != new.get(path):
            yield f"{path} was {old.get(path, 'unset')}, and is now {new.get(path, 'unset')}"


def _flatten(fields: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for name, value in fields.items():
        if isinstance(value, Mapping):
            yield from _flatten(value, f"{prefix}{name}.")
        else:
            yield prefix + name, value
