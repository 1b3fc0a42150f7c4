"""From a config's sweep, and the user's changes to it, to the list of runs."""

import dataclasses
import inspect
import logging
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from randms.train_lib.config import Changes, Config, Request, history
from randms.train_lib.errors import UsageError
from randms.train_lib.fitting.resolving import ask
from randms.train_lib.runs import matching
from randms.train_lib.runs.folder import Run
from randms.train_lib.runs.formats import FORMAT_VERSION
from randms.train_lib.runs.manifest import Manifest

logger = logging.getLogger(__name__)

Grid = Mapping[str, Sequence[Any]]
Edit = tuple[Changes, Changes]  # A point as the sweep gave it, and as the user has it.

MOST_POINTS = 10_000
LENGTHS = {"train.steps", "train.epochs"}  # Either replaces the other.

_UNTUNED = object()


@dataclasses.dataclass(frozen=True)
class Point:
    changes: Changes
    settings: Request
    name: str  # Of its folder.

    @classmethod
    def of(cls, config: Config, changes: Changes) -> "Point":
        """The same settings get the same name in every sweep."""
        settings = ask(config, changes)
        objective = settings.objective.name if settings.objective.name != "plain" else None
        words = (settings.augment.name, objective, settings.data["per_class"])
        slug = re.sub(r"[^\w-]", "_", "-".join(map(str, filter(None, words))), flags=re.ASCII)
        return cls(changes, settings, f"{slug[:80]}-{_family(settings)[:8]}-seed{settings.seed}")

    @property
    def family(self) -> str:
        """What the points that differ only by seed have in common."""
        return _family(self.settings)

    def run(self, workdir: Path) -> Run:
        return Run(workdir / self.name, self.settings)


def placed(points: Iterable[Point], workdir: Path) -> list[Point]:
    """The points, each with the name of its run if `workdir` has that under another.

    In a sweep of an earlier release, those that are left go on as the others did.
    """
    runs = matching.stored_runs(workdir.glob("*"))
    find, early = matching.finder(runs), [x for x in runs if x.manifest.version < FORMAT_VERSION]
    by_source = {run.settings.data["source"]: _shared(run.manifest) for run in early}

    def place(point: Point) -> Point:
        if not point.run(workdir).is_started and (found := find(point.settings)):
            point = dataclasses.replace(point, name=found.name)
        if earlier := by_source.get(point.settings.data["source"]):
            point = dataclasses.replace(
                point, settings=matching.with_decisions(point.settings, earlier)
            )
        return point

    found = [*map(place, points)]
    if early and not {run.folder.name for run in early} & {point.name for point in found}:
        asked = matching.with_decisions(found[0].settings, early[0].manifest)
        changes = matching.setting_differences(early[0].settings, asked)
        logger.warning(
            "None of the %d runs that an earlier release left in %s has these settings, so all "
            "train anew. To go on with those, set what differs. For %s: %s.",
            *(len(early), workdir, early[0].folder.name, "; ".join(changes)),
        )
    return found


def _shared(manifest: Manifest) -> Manifest:
    """With only the decisions that followed from its release, and so hold for its whole sweep."""
    splits = ("data.group", "data.near_duplicates")
    kept = (path for path in manifest.decided if manifest.version < 3 or path in splits)
    return dataclasses.replace(manifest, decided=tuple(kept))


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

        given: list[Changes] = []

        def best(trials: Iterable[Changes]) -> Changes:
            trials = list(trials)
            if not trials or any(trial not in given for trial in trials):
                raise UsageError("get_sweep() must yield points before it asks for their best.")
            if kept := [new for old, new in self._restricted(given) if old in trials]:
                return _best(placed(self._resolve(kept), workdir), workdir).changes
            # The user has left these out, and so must also leave out whatever depends on them.
            shared = (k for k, v in trials[0].items() if all(t.get(k) == v for t in trials))
            return dict.fromkeys(trials[0], _UNTUNED) | {k: trials[0][k] for k in shared}

        complete = True
        try:
            takes_best = inspect.signature(self.get_sweep).parameters
            for changes in self.get_sweep(best) if takes_best else self.get_sweep():
                given.append(dict(changes))
                _check_size(len(given))
        except _Waiting:
            complete = False
        except UsageError:
            raise
        except Exception as error:
            raise UsageError(
                f"get_sweep() must give dicts of overrides, and failed with {error!r}."
            ) from error
        points = self._resolve([new for _, new in self._restricted(given)])
        return placed(points, workdir), complete

    def _restricted(self, sweep: list[Changes]) -> list[Edit]:
        edits = [(changes, changes) for changes in sweep]
        for path in sorted(self.grid, key=lambda path: not path.endswith((".name", ".source"))):
            _check_size(len(self.grid[path]))
            edits = [edit for value in self.grid[path] for edit in _restrict(edits, path, value)]
            _check_size(len(edits))
        return edits

    def _resolve(self, sweep: list[Changes]) -> list[Point]:
        if not sweep:
            raise UsageError("The sweep has no points.")
        families: dict[str, dict[int, Point]] = {}
        for changes in sweep:
            if untuned := [path for path, value in changes.items() if value is _UNTUNED]:
                raise UsageError(f"The overrides leave out the points that tune {untuned[0]}.")
            try:
                point = Point.of(self.config, changes)
            except UsageError as error:
                raise UsageError(f"{error} The sweep's point is {changes}.") from None
            families.setdefault(point.family, {}).setdefault(point.settings.seed, point)
        return [point for family in families.values() for point in family.values()]


def _restrict(edits: list[Edit], path: str, value: Any) -> list[Edit]:
    """Sets a field in every point. If they all set it, those that have this value are enough."""
    is_axis = all(path in new for _, new in edits)
    if is_axis and (matching := [(old, new) for old, new in edits if new[path] == value]):
        return matching

    def follows_old_value(field: str) -> bool:
        if path == "data.source":
            return field in ("data.mean", "data.std")
        return path.endswith(".name") and field.startswith(path.removesuffix("name"))

    def changed(changes: Changes) -> Changes:
        kept = {k: v for k, v in changes.items() if not (path in changes and follows_old_value(k))}
        return {k: v for k, v in kept.items() if {k, path} != LENGTHS} | {path: value}

    return [(old, changed(new)) for old, new in edits]


def _best(candidates: list[Point], workdir: Path) -> Point:
    if any(point.settings.data["score_on"] != "validation" for point in candidates):
        raise UsageError("A sweep may choose only among points with data.score_on='validation'.")
    scores: dict[str, list[float]] = {}
    for point in candidates:
        if not (run := point.run(workdir)).is_complete:
            raise _Waiting
        scores.setdefault(point.family, []).append(run.result[run.headline])
    return max(candidates, key=lambda point: float(np.mean(scores[point.family])))


def _family(settings: Request) -> str:
    return history.digest(settings, seed=None)


def _check_size(count: int) -> None:
    if count > MOST_POINTS:
        raise UsageError(f"A sweep may have at most {MOST_POINTS:,} points.")
