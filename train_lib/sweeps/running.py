"""Trains a sweep's points."""

import logging
from collections.abc import Sequence
from pathlib import Path

from randms.train_lib.errors import RandmsError, UsageError
from randms.train_lib.fitting.in_folder import train
from randms.train_lib.fitting.resolving import manifest_of, resolve
from randms.train_lib.runs import matching, plan
from randms.train_lib.sweeps.points import Point, Sweep
from randms.train_lib.training.programs import Programs
from randms.train_lib.training.signals import Interrupted

logger = logging.getLogger(__name__)

Failures = dict[str, Exception]  # By the point's name.


def write_plan(workdir: Path, points: Sequence[Point], *, append: bool = False) -> None:
    plan.write_plan(workdir, {point.name: point.settings for point in points}, append=append)


def unfinished(workdir: Path, points: Sequence[Point], programs: Programs) -> list[Point]:
    """Those left to run. Refuses if one was started on other data or other code."""
    for point in points:
        if (run := point.run(workdir)).is_bound:
            resolved = resolve(point.settings, run, programs=programs)
            matching.check_same(
                run.folder, run.manifest, manifest_of(point.settings, *resolved, programs)
            )
    return [point for point in points if not point.run(workdir).is_complete]


def run_points(workdir: Path, points: Sequence[Point], programs: Programs) -> Failures:
    """Trains each point, or goes on with it. Only a signal stops the others."""
    failures: Failures = {}
    for number, point in enumerate(points, 1):
        logger.info("Run %d of %d: %s", number, len(points), point.name)
        (run := point.run(workdir)).note_failure(None)
        try:
            train(point.settings, run.folder, programs=programs)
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
    programs = Programs()
    while True:
        points, complete = sweep.points(workdir)
        left = unfinished(workdir, points, programs)
        write_plan(workdir, points)
        logger.info("%d of %d runs are complete.", len(points) - len(left), len(points))
        failures = run_points(workdir, left, programs)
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
