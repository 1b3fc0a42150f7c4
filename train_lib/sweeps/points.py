"""From a config's sweep, and the user's changes to it, to the list of runs."""

import dataclasses
import hashlib
import inspect
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from randms.train_lib import folders
from randms.train_lib.config import Settings, override, resolve
from randms.train_lib.config.files import Config
from randms.train_lib.errors import UsageError
from randms.train_lib.training import manifest
from randms.train_lib.training.run import RESULT

Changes = Mapping[str, Any]  # Values by dotted path, as `override` takes them.
Grid = Mapping[str, Sequence[Any]]

MOST_POINTS = 10_000


@dataclasses.dataclass(frozen=True)
class Point:
    changes: Changes
    settings: Settings

    @classmethod
    def of(cls, config: Config, changes: Changes) -> "Point":
        return cls(changes, resolve(override(config, changes)))

    @property
    def name(self) -> str:
        """Its folder. The same settings have the same name in every sweep."""
        settings = self.settings
        objective = settings.objective.name if settings.objective.name != "plain" else None
        words = (settings.augment.name, objective, settings.data["per_class"])
        slug = re.sub(r"[^\w-]", "_", "-".join(map(str, filter(None, words))), flags=re.ASCII)
        return f"{slug[:80]}-{self.family[:8]}-seed{settings.seed}"

    @property
    def family(self) -> str:
        """What the points that differ only by seed have in common."""
        unseeded = {**manifest.deciding_settings(self.settings), "seed": None}
        return hashlib.sha256(repr(sorted(unseeded.items())).encode()).hexdigest()


class _Waiting(Exception):
    """The rest of a sweep depends on runs that are not finished."""


@dataclasses.dataclass(frozen=True)
class Sweep:
    """A config's sweep, as the user asked for it.

    Attributes:
      config: What every point starts from.
      get_sweep: Gives each point's changes. If it has a parameter, it receives `best`: from a list
        of changes that it has given, to the one whose seeds score highest on validation.
      grid: The user's values for some fields; see `_restrict`.
    """

    config: Config
    get_sweep: Callable[..., Iterable[Changes]]
    grid: Grid = dataclasses.field(default_factory=dict)

    def points(self, workdir: Path) -> tuple[list[Point], bool]:
        """The points that are known so far, and whether they are all. Seeds are adjacent."""

        def best(candidates: Iterable[Changes]) -> Changes:
            return _best(self._resolve(list(candidates)), workdir).changes

        given: list[Changes] = []
        try:
            takes_best = inspect.signature(self.get_sweep).parameters
            for changes in self.get_sweep(best) if takes_best else self.get_sweep():
                given.append(dict(changes))
                _check_size(len(given))
        except _Waiting:
            return self._resolve(given), False
        except UsageError:
            raise
        except Exception as error:
            raise UsageError(
                f"get_sweep() must give dicts of overrides, and failed with {error!r}."
            ) from error
        return self._resolve(given), True

    def _resolve(self, sweep: list[Changes]) -> list[Point]:
        for path in sorted(self.grid, key=lambda path: not path.endswith((".name", ".source"))):
            _check_size(len(sweep))
            sweep = [c for value in self.grid[path] for c in _restrict(sweep, path, value)]
        _check_size(len(sweep))
        if not sweep:
            raise UsageError("The sweep has no points.")
        families: dict[str, dict[int, Point]] = {}
        for changes in sweep:
            try:
                point = Point.of(self.config, changes)
            except UsageError as error:
                raise UsageError(f"{error} The sweep's point is {changes}.") from None
            families.setdefault(point.family, {}).setdefault(point.settings.seed, point)
        return [point for family in families.values() for point in family.values()]


def _restrict(sweep: list[Changes], path: str, value: Any) -> list[Changes]:
    """Sets a field in every point. If they all set it, those that have this value are enough."""
    is_axis = all(path in changes for changes in sweep)
    if is_axis and (matching := [changes for changes in sweep if changes[path] == value]):
        return matching

    def follows_old_value(field: str) -> bool:
        if path == "data.source":
            return field in ("data.mean", "data.std")
        return path.endswith(".name") and field.startswith(path.removesuffix("name"))

    def changed(changes: Changes) -> Changes:
        kept = {k: v for k, v in changes.items() if not (path in changes and follows_old_value(k))}
        return {**kept, path: value}

    return [*map(changed, sweep)]


def _best(candidates: list[Point], workdir: Path) -> Point:
    if any(point.settings.data["score_on"] != "validation" for point in candidates):
        raise UsageError("A sweep may choose only among points with data.score_on='validation'.")
    scores: dict[str, list[float]] = {}
    for point in candidates:
        if not (result := workdir / point.name / RESULT).exists():
            raise _Waiting
        scores.setdefault(point.family, []).append(folders.read_json(result)["accuracy"])
    return max(candidates, key=lambda point: float(np.mean(scores[point.family])))


def _check_size(count: int) -> None:
    if count > MOST_POINTS:
        raise UsageError(f"A sweep may have at most {MOST_POINTS:,} points.")
