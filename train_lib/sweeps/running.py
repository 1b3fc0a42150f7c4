"""Trains a sweep's points."""

import logging
from collections.abc import Sequence
from pathlib import Path

from randms.train_lib.errors import RandmsError, UsageError
from randms.train_lib.runs import matching, plan
from randms.train_lib.sweeps.points import Point, Sweep
from randms.train_lib.training.run import train_and_evaluate
from randms.train_lib.training.settling import settle
from randms.train_lib.training.signals import Interrupted

logger = logging.getLogger(__name__)

Failures = dict[str, Exception]  # By the point's name.


def write_plan(workdir: Path, points: Sequence[Point], *, append: bool = False) -> None:
    plan.write_plan(workdir, {point.name: point.settings for point in points}, append=append)


def unfinished(workdir: Path, points: Sequence[Point]) -> list[Point]:
    """Those left to run. Refuses if the data has changed under one that was started."""
    for point in points:
        if (run := point.run(workdir)).is_bound:
            matching.check_same(run.folder, run.manifest, settle(point.settings, run)[0])
    return [point for point in points if not point.run(workdir).is_complete]


def run_points(workdir: Path, points: Sequence[Point]) -> Failures:
    """Trains each point, or goes on with it. Only a signal stops the others."""
    failures: Failures = {}
    for number, point in enumerate(points, 1):
        logger.info("Run %d of %d: %s", number, len(points), point.name)
        (run := point.run(workdir)).note_failure(None)
        try:
            train_and_evaluate(point.settings.model_dump(), run.folder)
        except Interrupted:
            raise
        except Exception as error:
            expected = isinstance(error, RandmsError)
            logger.error("%s failed: %s", point.name, error, exc_info=not expected)
            run.note_failure(str(error) if expected else repr(error))
            failures[point.name] = error
    return failures


def run_sweep(workdir: Path, sweep: Sweep) -> Failures:
    """Runs every point, stage by stage where some depend on the results of others."""
    while True:
        points, complete = sweep.points(workdir)
        left = unfinished(workdir, points)
        write_plan(workdir, points)
        logger.info("%d of %d runs are complete.", len(points) - len(left), len(points))
        failures = run_points(workdir, left)
        if failures or complete:
            return failures


def raise_if_any(failures: Failures) -> None:
    """One error for them all, which is a `UsageError` if each of them is."""
    if not failures:
        return
    by_reason: dict[str, list[str]] = {}
    for name, error in failures.items():
        by_reason.setdefault(str(error), []).append(name)
    lines = (f"\n  {', '.join(names)}: {reason}" for reason, names in by_reason.items())
    mistakes = all(isinstance(error, UsageError) for error in failures.values())
    raise (UsageError if mistakes else RandmsError)(
        f"{len(failures)} of the runs failed. The same command tries them again.{''.join(lines)}"
    )
