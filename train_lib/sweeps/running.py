"""A sweep's folder: `sweep.json`, a run folder a point, and a note for each point that failed."""

import logging
from collections.abc import Sequence
from pathlib import Path

from randms.train_lib import data, outputs
from randms.train_lib.config import Settings
from randms.train_lib.errors import RandmsError, UsageError
from randms.train_lib.runs import manifest
from randms.train_lib.runs.formats import FORMAT_VERSION, check_version
from randms.train_lib.sweeps.points import Point, Sweep
from randms.train_lib.training.run import RESULT, train_and_evaluate
from randms.train_lib.training.signals import Interrupted

logger = logging.getLogger(__name__)

FILE = "sweep.json"

Failures = dict[str, Exception]  # By the point's name.


def write_plan(workdir: Path, points: Sequence[Point], *, append: bool = False) -> None:
    """Lists the points, so that a report can show the missing ones. Many jobs may call at once."""
    with outputs.claim(workdir, FILE, wait=True):
        listed = (read_plan(workdir) if append else {}) | {p.name: p.settings for p in points}
        plan = {name: settings.model_dump(mode="json") for name, settings in listed.items()}
        versions = manifest.environment()["versions"]
        outputs.write_json(
            workdir / FILE, {"format_version": FORMAT_VERSION, "versions": versions, "points": plan}
        )


def read_plan(workdir: Path) -> dict[str, Settings]:
    if not outputs.is_ours(workdir / FILE):
        return {}
    stored = outputs.read_json(workdir / FILE)
    check_version(stored.get("format_version"), workdir)
    return {name: Settings.model_validate(fields) for name, fields in stored["points"].items()}


def failure_note(run: Path) -> Path:
    return run.with_name(f"{run.name}.failed.txt")


def unfinished(workdir: Path, points: Sequence[Point]) -> list[Point]:
    """Those left to run. Refuses if the data has changed under one that was started."""
    datasets: dict[str, data.Dataset] = {}
    for point in points:
        if (workdir / point.name / manifest.FILE).exists():
            if (key := repr(point.settings.data)) not in datasets:
                datasets[key] = data.load(**point.settings.data)
            manifest.write_or_check(workdir / point.name, point.settings, datasets[key])
    return [point for point in points if not (workdir / point.name / RESULT).exists()]


def run_points(workdir: Path, points: Sequence[Point]) -> Failures:
    """Trains each point, or goes on with it. Only a signal stops the others."""
    failures: Failures = {}
    for number, point in enumerate(points, 1):
        logger.info("Run %d of %d: %s", number, len(points), point.name)
        note = failure_note(workdir / point.name)
        note.unlink(missing_ok=True)
        try:
            train_and_evaluate(point.settings.model_dump(), workdir / point.name)
        except Interrupted:
            raise
        except Exception as error:
            expected = isinstance(error, RandmsError)
            logger.error("%s failed: %s", point.name, error, exc_info=not expected)
            outputs.write_whole(note, (str(error) if expected else repr(error)).encode())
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
