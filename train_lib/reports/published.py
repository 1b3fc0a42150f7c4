"""The figures that a paper printed, for a run that has exactly the paper's settings."""

import functools
from typing import Any

from randms.train_lib.config import Request, files, override
from randms.train_lib.config.overrides import flatten
from randms.train_lib.reports.labels import REPEATS
from randms.train_lib.runs.folder import Run


def published(run: Run) -> dict[str, str]:
    """Each table's figure, by the name of its config. The seeds may be any."""
    decided = run.manifest.decided if run.is_started else ()

    def is_same(theirs: dict[str, Any]) -> bool:
        return all(
            path in REPEATS or value == run.fields.get(path) or (value is None and path in decided)
            for path, value in theirs.items()
        )

    candidates = _figures(run.settings.data["source"], run.settings.model.name)
    return {config: figure for config, theirs, figure in candidates if is_same(theirs.deciding())}


@functools.cache
def _figures(source: str, model: str) -> list[tuple[str, Request, str]]:
    found = []
    for name in files.shipped():
        config, _, figures = files.read(name)
        for changes, figure in figures:
            if changes["data.source"] == source and figure != "-":
                fields = override(config, changes)
                if fields["model"]["name"] == model:
                    found.append((name, Request.of(flatten(fields)), figure))
    return found
