"""What an analysis is given, and what it gives back."""

import dataclasses
import functools
import logging
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import jax
import numpy as np
from matplotlib.figure import Figure

from randms.core.augmentation import Augmentation
from randms.core.combinators import chain
from randms.train_lib import data
from randms.train_lib.config import Request
from randms.train_lib.errors import UsageError
from randms.train_lib.fitting.resolving import resolve
from randms.train_lib.reports.labels import row_labels
from randms.train_lib.reports.table import Table
from randms.train_lib.runs.folder import Run
from randms.train_lib.sweeps import running
from randms.train_lib.sweeps.points import Point, placed
from randms.train_lib.training import build
from randms.train_lib.training.programs import Programs

logger = logging.getLogger(__name__)


class Findings(NamedTuple):
    values: dict[str, Any]  # For NAME.json.
    rows: list[list[str]]  # To print, with the heading first.
    figures: list[Figure]  # The first is NAME.png.


@dataclasses.dataclass(eq=False)
class Study:
    """Methods, subset sizes and seeds to analyse, and the folder where their runs are or will be.

    Attributes:
      given: A finished run that stands for all the points' runs.
    """

    points: Sequence[Point]
    folder: Path
    given: Run | None = None
    programs: Programs = dataclasses.field(default_factory=Programs)

    @property
    def key(self) -> jax.Array:
        return jax.random.key(self.points[0].settings.seed)

    def resolved(self, request: Request) -> tuple[Request, data.Dataset]:
        if self.given:
            return request, self.given.dataset()
        return resolve(request, programs=self.programs)

    @functools.cached_property
    def dataset(self) -> data.Dataset:
        """The points' largest subset."""
        if len(sources := {point.settings.data["source"] for point in self.points}) > 1:
            raise UsageError(f"Choose one --config.data.source of {', '.join(sorted(sources))}.")
        sizes = {point.settings.data["per_class"] or 2**63: point for point in self.points}
        return self.resolved(sizes[max(sizes)].settings)[1]

    @functools.cached_property
    def augmentations(self) -> dict[str, Augmentation]:
        """Each method that needs no network, with its flip and crop, by its label."""
        first, preprocessing = self.points[0].settings, self.dataset.preprocessing
        sections = {p.settings.augment.model_dump_json(): p.settings.augment for p in self.points}
        alike = [
            Run(self.folder, first.model_copy(update={"augment": a})) for a in sections.values()
        ]
        found: dict[str, Augmentation] = {}
        for run, label in row_labels(alike).items():
            augment = self.resolved(run.settings)[0].augment
            method = build.build_method(augment, preprocessing)
            if isinstance(method, Augmentation):
                name = label.removesuffix(f", {first.objective.name}")
                before = build.build_before(augment, preprocessing)
                found[name] = chain(build.build_crop(augment, preprocessing), *before, method)
            else:
                logger.warning("Leaving out %s, which has no images apart from a network.", label)
        if not found:
            raise UsageError("This analysis needs a method that does not use the network.")
        return found

    def one_hot(self, split: data.Split) -> np.ndarray:
        return np.eye(len(self.dataset.class_names), dtype=np.float32)[split.labels]

    def runs(self) -> Table:
        """The points' runs as they stand. Refuses them if their data has changed."""
        if self.given:
            return Table([self.given])
        running.unfinished(self.folder, self.points, self.programs)
        return self._table(self.points)

    def trained(self, points: Sequence[Point] | None = None) -> Table:
        """The complete runs of these points, or of the study's. Trains those that are not."""
        if points is None and self.given:
            return self.runs()
        points = placed(points or self.points, self.folder)
        if left := running.unfinished(self.folder, points, self.programs):
            running.write_plan(self.folder, points, append=True)
            running.raise_if_any(running.run_points(self.folder, left, self.programs))
        return self._table(points)

    def _table(self, points: Sequence[Point]) -> Table:
        return Table([point.run(self.folder) for point in points])


def watched_split(dataset: data.Dataset) -> data.Split:
    if dataset.watched_on is None:
        raise UsageError("This analysis needs held-out images. Set data.folds=None.")
    return dataset.splits[dataset.watched_on]
