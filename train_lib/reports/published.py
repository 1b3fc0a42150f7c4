"""The figures that a paper printed, for a run that has exactly the paper's settings."""

import functools
from typing import Any

from randms.train_lib.config import Settings, files, override, resolve
from randms.train_lib.runs import manifest


def published(settings: Settings) -> dict[str, str]:
    """Each table's mean±spread, by the name of its config. The seeds may be any."""
    fields = _unseeded(settings)
    candidates = _figures(settings.data["source"], settings.model.name)
    return {config: figure for config, theirs, figure in candidates if theirs == fields}


@functools.cache
def _figures(source: str, model: str) -> list[tuple[str, dict[str, Any], str]]:
    found = []
    for name in files.shipped():
        for changes, figure in files.namespace(name).get("PUBLISHED", ()):
            if changes["data.source"] == source and figure != "-":
                config = override(files.load_config(name), changes)
                if config["model"]["name"] == model:
                    found.append((name, _unseeded(resolve(config)), figure))
    return found


def _unseeded(settings: Settings) -> dict[str, Any]:
    return manifest.deciding_settings(settings) | {"seed": None, "data.subset_seed": None}
