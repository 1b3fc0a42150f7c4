"""`randms sweep`."""

import argparse
import logging
from pathlib import Path

from randms.train_lib.commands import process
from randms.train_lib.commands.arguments import config_name, grid_from
from randms.train_lib.config import files
from randms.train_lib.errors import UsageError
from randms.train_lib.reports.report import write_report
from randms.train_lib.sweeps import running
from randms.train_lib.sweeps.points import Sweep
from randms.train_lib.training.programs import Programs

logger = logging.getLogger(__name__)

LATER = "Later points depend on the results of these."


def run(arguments: argparse.Namespace) -> None:
    name = config_name(arguments)
    config, get_sweep, _ = files.read(name)
    if not get_sweep and not arguments.grid:
        raise UsageError(
            f"The config {name} has no get_sweep(). Add one, or give values to try, "
            "as in --grid augment.name=mixup,randmsaugment --grid seed=0,1,2."
        )
    sweep = Sweep(config, get_sweep or (lambda: [{}]), grid_from(arguments))
    workdir = arguments.workdir or Path("runs", f"{files.stem(name)}-sweep")
    if arguments.list:
        _list(sweep, workdir)
    elif arguments.index is not None:
        _run_one(sweep, workdir, arguments.index)
    else:
        failures = running.run_sweep(workdir, sweep, jobs=arguments.jobs, prepare=process.init_job)
        print(write_report(workdir, images=not arguments.no_images))
        running.raise_if_any(failures)


def _list(sweep: Sweep, workdir: Path) -> None:
    points, complete = sweep.points(workdir)
    for index, point in enumerate(points):
        changes = " ".join(
            f"{path}={value}"
            for path, value in point.changes.items()
            if any(other.changes.get(path) != value for other in points)
        )
        print(index, point.run(workdir).status, point.name, changes, sep="\t")
    if not complete:
        logger.info(LATER)


def _run_one(sweep: Sweep, workdir: Path, index: int) -> None:
    points, complete = sweep.points(workdir)
    if not 0 <= index < len(points):
        later = "" if complete else f" {LATER}"
        raise UsageError(f"--index must be from 0 to {len(points) - 1}, not {index}.{later}")
    running.write_plan(workdir, points)
    left = running.unfinished(workdir, [points[index]], programs := Programs())
    running.raise_if_any(running.run_points(workdir, left, programs))
    print(f"Point {index} is complete, in {workdir / points[index].name}.")
