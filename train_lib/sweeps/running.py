"""Trains a sweep's points."""

import contextlib
import functools
import logging
import os
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import BrokenExecutor, Executor
from pathlib import Path
from typing import Any

from randms.train_lib.config import Changes, Config
from randms.train_lib.errors import RandmsError, UsageError
from randms.train_lib.fitting.in_folder import train
from randms.train_lib.fitting.resolving import manifest_of, resolve
from randms.train_lib.runs import matching, plan
from randms.train_lib.sweeps import workers
from randms.train_lib.sweeps.points import Point, Sweep
from randms.train_lib.training.programs import SHARED, Programs
from randms.train_lib.training.signals import Interrupted

logger = logging.getLogger(__name__)

Failures = dict[str, Exception]  # By the point's name.
Callback = Callable[[str, dict[str, Any]], object]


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


def run_points(
    workdir: Path,
    points: Sequence[Point],
    programs: Programs,
    *,
    callback: Callback | None = None,
    executor: Executor | None = None,
) -> Failures:
    """Trains each point, or goes on with it. Only a signal stops the others."""
    titles = [f"Run {number} of {len(points)}" for number in range(1, len(points) + 1)]
    if executor:
        failures = executor.map(
            functools.partial(_run_in_worker, workdir, callback), titles, points
        )
    else:
        failures = map(functools.partial(_run_point, workdir, callback, programs), titles, points)
    try:
        return {point.name: x for point, x in zip(points, failures, strict=True) if x}
    except BrokenExecutor:
        raise RandmsError(
            "A job was stopped. The same command goes on with the sweep. A script that runs jobs "
            'must do so under `if __name__ == "__main__":`.'
        ) from None


def run_sweep(
    workdir: Path,
    sweep: Sweep,
    *,
    jobs: int = 1,
    callback: Callback | None = None,
    prepare: Callable[[], object] | None = None,
) -> Failures:
    """Runs every point, stage by stage where some depend on the results of others.

    With several `jobs`, the process of each calls `prepare` first.
    """
    programs = Programs()
    with workers.executor(jobs, prepare) if jobs != 1 else contextlib.nullcontext() as executor:
        while True:
            points, complete = sweep.points(workdir)
            left = unfinished(workdir, points, programs)
            write_plan(workdir, points)
            logger.info("%d of %d runs are complete.", len(points) - len(left), len(points))
            failures = run_points(workdir, left, programs, callback=callback, executor=executor)
            if failures or complete:
                return failures


def sweep(
    config: Config,
    workdir: str | Path,
    points: Iterable[Changes],
    *,
    jobs: int = 1,
    callback: Callback | None = None,
) -> None:
    """Trains `config` with each of these overrides, as `randms sweep` does.

    `callback` gets a run's name and each line of its metrics. With several `jobs` it is called in
    that run's own process, and so must be a function that can be pickled.
    """
    listed = Sweep(config, [*points].copy)
    raise_if_any(run_sweep(Path(workdir), listed, jobs=jobs, callback=callback))


def _run_point(
    workdir: Path, callback: Callback | None, programs: Programs, title: str, point: Point
) -> Exception | None:
    logger.info("%s: %s", title, point.name)
    (run := point.run(workdir)).note_failure(None)
    try:
        own = callback and functools.partial(callback, point.name)
        train(point.settings, run.folder, programs=programs, callback=own)
    except Interrupted:
        raise
    except Exception as error:
        expected = isinstance(error, RandmsError)
        logger.error("%s failed: %s", point.name, error, exc_info=not expected)
        run.note_failure(reason := str(error) if expected else repr(error))
        return UsageError(reason) if isinstance(error, UsageError) else RandmsError(reason)
    return None


def _run_in_worker(workdir: Path, callback: Callback | None, title: str, point: Point) -> Any:
    try:
        return _run_point(workdir, callback, SHARED, title, point)
    except (Interrupted, KeyboardInterrupt):
        os._exit(1)  # The run is saved, and this process must begin no other.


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
